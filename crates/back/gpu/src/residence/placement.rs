//! Decides which arrays of a chain lie on the device whole, and which pass through in batches.

use super::{
    Run,
    batches::Batches,
    pipeline::OVERLAPPING_BLOCKS,
    stage::{Need, Stage},
};
use crate::datum::{View, entry_of};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};
use trefoil_ir::{Constant, Error, Result};

/// Beyond this, the host's arrays go in batches even if they fit, so that copies overlap the work.
const OVERLAP_BYTES: u64 = 128 << 20;

/// Unless the user sets it, a batch is an eighth of the data, within these bounds. Filling and emptying
/// the pipeline then takes little time, and so does starting each copy.
const BATCH_BYTES: RangeInclusive<u64> = 32 << 20..=256 << 20;

/// A device without a cap that cannot spare blocks of this size is full.
const LEAST_BLOCK_BYTES: u64 = 1 << 20;

/// How often data may pass through if a loop runs one iteration at a time.
const MAX_PASSES: u64 = 4;

/// An array's reason to lie on the device whole, from the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// A few iterations touch much of it.
    Indivisible,
    Resident,
    /// The program uses it after the chain.
    Wanted,
    /// It needs no copying.
    Temporary,
    None,
}

/// One way to run stages together.
#[derive(Clone, Copy)]
struct Attempt {
    /// The weakest claim that is granted.
    grants: Claim,
    /// Whether all other arrays leave the device.
    evicts: bool,
    blocks: u64,
}

impl<'r> Run<'r, '_> {
    /// Gives a stage's arrays whole copies, if they are too small to gain by batches, and leave room.
    pub(super) fn place_if_modest(&mut self, stage: &Stage) -> Result<bool> {
        let stages = std::slice::from_ref(stage);
        let absent = self.absent(stages);
        let is_modest = self.need_no_overlap(&absent) && self.bytes_of(&absent) <= self.call.headroom() / 2;
        Ok(is_modest && self.try_place(&absent, stages)?)
    }

    /// Runs the chain, and gives the results of its last stage.
    pub(super) fn flush(&mut self) -> Result<Vec<Constant>> {
        let (mut stages, mut results) = (std::mem::take(&mut self.chain), Vec::new());
        let mut count = stages.len();
        while !stages.is_empty() {
            self.asides.join(self.call)?;
            self.arrays.forget_unwanted();
            let finished: Vec<usize> =
                self.arrays.residents().filter(|&entry| self.arrays[entry].views() == 0).collect();
            self.evict(finished)?;
            results = match self.try_together(&stages[..count])? {
                Some(results) => results,
                None if count == 1 => self.run_somehow(&stages[0])?,
                None => {
                    count = count.div_ceil(2);
                    continue;
                }
            };
            assert!(self.chain.is_empty(), "a later stage would overtake these");
            stages.drain(..count);
            count = stages.len().min(2 * count);
        }
        Ok(results)
    }

    fn try_together(&mut self, stages: &[Stage<'r>]) -> Result<Option<Vec<Constant>>> {
        let absent = self.absent(stages);
        if self.need_no_overlap(&absent) && self.try_place(&absent, stages)? {
            return self.run_all_in_place(stages).map(Some);
        }
        let claims = self.claims(stages, OVERLAPPING_BLOCKS);
        let is_claimed = |claim: Claim| claims.values().any(|&other| other == claim);
        let has_residents = self.arrays.residents().next().is_some();
        let attempts = [
            (Claim::Temporary, false, is_claimed(Claim::Temporary) && self.call.batch_bytes().is_none()),
            (Claim::Wanted, false, is_claimed(Claim::Wanted)),
            (Claim::Resident, false, true),
            (Claim::Resident, true, has_residents),
            (Claim::Indivisible, true, is_claimed(Claim::Resident)),
        ];
        for (grants, evicts, _) in attempts.into_iter().filter(|&(_, _, is_new)| is_new) {
            let results =
                self.attempt(stages, &claims, Attempt { grants, evicts, blocks: OVERLAPPING_BLOCKS })?;
            if results.is_some() {
                return Ok(results);
            }
        }
        Ok(None)
    }

    /// For a stage that has no room for overlapping batches.
    fn run_somehow(&mut self, stage: &Stage<'r>) -> Result<Vec<Constant>> {
        let stages = std::slice::from_ref(stage);
        for grants in [Claim::None, Claim::Indivisible] {
            let claims = self.claims(stages, 1);
            if let Some(results) =
                self.attempt(stages, &claims, Attempt { grants, evicts: true, blocks: 1 })?
            {
                return Ok(results);
            }
        }
        self.evict(self.arrays.residents().collect())?;
        if self.call.wait_for_others()? {
            return self.try_together(stages)?.map_or_else(|| self.run_somehow(stage), Ok);
        }
        let each: u64 = stage.needs().iter().map(|(_, need)| need.alone).sum();
        let all: u64 = stage.movable_usages(&stage.reach).map(|(_, usage)| usage.touched().bytes()).sum();
        let is_seldom_revisited = each.saturating_mul(stage.iterations()) <= all.saturating_mul(MAX_PASSES);
        match stage.callee.peeled()?.filter(|_| is_seldom_revisited) {
            Some(peeled) => {
                let results = peeled.run(&stage.arguments, |plan, arguments| plan.run(self, arguments))?;
                // Its last inner loops may still wait in a chain of their own.
                self.flush().map(|_| results)
            }
            None => self.refuse(stage),
        }
    }

    /// Says which array is in the way, unless memory has come free after all.
    fn refuse(&mut self, stage: &Stage<'r>) -> Result<Vec<Constant>> {
        let stages = std::slice::from_ref(stage);
        let limit = match self.place(&self.absent(stages)) {
            Err(Error::OutOfMemory { reason, .. }) => reason,
            placed => return placed.and_then(|()| self.run_in_place(stage)),
        };
        let (param, Need { alone, usually }) =
            stage.needs().into_iter().max_by_key(|(_, need)| need.usually).expect("some array did not fit");
        let (bytes, name, loc) =
            (stage.arguments[param].array().bytes(), stage.callee.name_of(param), stage.callee.loc());
        let why = match stage.iterations() {
            1 => {
                format!(
                    "the code at {loc} runs in order, in one thread, and reaches over {alone} bytes of it"
                )
            }
            _ if alone == bytes => format!("one iteration of the loop at {loc} may touch any part of it"),
            _ if alone < usually / 2 && usually > bytes / 2 => format!("the loop at {loc} jumps about in it"),
            _ => format!("one iteration of the loop at {loc} reaches over {alone} bytes of it"),
        };
        let reason =
            format!("{name} does not fit on the device, and cannot go in batches, since {why}; {limit}");
        Err(Error::OutOfMemory { bytes, reason })
    }

    fn attempt(
        &mut self,
        stages: &[Stage<'r>],
        claims: &BTreeMap<usize, Claim>,
        Attempt { grants, evicts, blocks }: Attempt,
    ) -> Result<Option<Vec<Constant>>> {
        let (kept, windowed): (BTreeSet<usize>, BTreeSet<usize>) =
            claims.keys().partition(|entry| claims[entry] <= grants);
        let absent: Vec<usize> =
            kept.iter().copied().filter(|&entry| !self.arrays[entry].is_resident()).collect();
        let residents: Vec<usize> = self.arrays.residents().collect();
        let evicted: Vec<usize> =
            residents.iter().copied().filter(|entry| evicts && !kept.contains(entry)).collect();
        let needed = self.bytes_of(&absent) + self.snapshot_bytes(stages, |entry| kept.contains(&entry));
        let headroom = self.call.headroom();
        let Some(room) = headroom.saturating_add(self.bytes_of(&evicted)).checked_sub(needed) else {
            return Ok(None);
        };
        if windowed.is_empty() {
            self.evict(evicted)?;
            return self.try_place(&absent, &[])?.then(|| self.run_all_in_place(stages)).transpose();
        }

        // Kernels need some room of their own, and those that print a copy of what they write.
        let mut limit = (room - room / 8) / (blocks + u64::from(stages[0].callee.prints()));
        let windowed_bytes = windowed.iter().map(|&entry| self.arrays[entry].bytes).sum::<u64>();
        let wanted = self
            .call
            .batch_bytes()
            .unwrap_or((windowed_bytes / 8).clamp(*BATCH_BYTES.start(), *BATCH_BYTES.end()));
        let all_room = headroom.saturating_add(self.bytes_of(&residents));
        let is_optional = grants > Claim::Resident || !evicts && !residents.is_empty();
        if is_optional && limit < wanted.min(all_room / 32) {
            return Ok(None);
        }
        let disposable =
            |&entry: &usize| self.arrays[entry].is_temporary() && !self.is_wanted_after(stages, entry);
        let disposable: BTreeSet<usize> = windowed.iter().copied().filter(disposable).collect();
        loop {
            let batches = Batches { stages, windowed: &windowed, target: wanted.min(limit) };
            let Some((cuts, bytes)) = batches.cuts(limit) else { return Ok(None) };
            self.evict(evicted.clone())?;
            let fresh: Vec<usize> =
                absent.iter().copied().filter(|&entry| !self.arrays[entry].is_resident()).collect();
            if !self.try_place(&fresh, &[])? {
                return Ok(None);
            }
            let count = if cuts.len() > 2 { blocks } else { 1 };
            match (0..count).map(|_| self.call.block(bytes)).collect::<Result<Vec<View>>>() {
                Err(Error::OutOfMemory { .. }) if bytes > LEAST_BLOCK_BYTES => limit = bytes / 2,
                Err(Error::OutOfMemory { .. }) => return self.evict(absent).map(|()| None),
                blocks => return self.stream(&batches, &cuts, &blocks?, &disposable).map(Some),
            }
        }
    }

    fn claims(&self, stages: &[Stage], blocks: u64) -> BTreeMap<usize, Claim> {
        let mut claims = BTreeMap::new();
        for (entry, _) in stages.iter().flat_map(|stage| stage.movable_usages(&stage.reach)) {
            claims.entry(entry).or_insert_with(|| match &self.arrays[entry] {
                array if array.is_resident() => Claim::Resident,
                _ if self.is_wanted_after(stages, entry) => Claim::Wanted,
                array if array.is_temporary() => Claim::Temporary,
                _ => Claim::None,
            });
        }
        for stage in stages {
            for (param, need) in stage.needs() {
                let array = stage.arguments[param].array();
                // Its windows would take more than it does, or bring the same bytes again and again.
                if let Some(entry) =
                    array.entry().filter(|_| need.usually.saturating_mul(blocks.max(2)) > array.bytes())
                {
                    claims.entry(entry).and_modify(|claim| *claim = Claim::Indivisible);
                }
            }
        }
        claims
    }

    fn is_wanted_after(&self, stages: &[Stage], entry: usize) -> bool {
        let views = stages
            .iter()
            .flat_map(|stage| &stage.arguments)
            .filter(|&argument| entry_of(argument) == Some(entry));
        self.arrays[entry].views() > views.count()
    }

    fn run_all_in_place(&mut self, stages: &[Stage<'r>]) -> Result<Vec<Constant>> {
        stages.iter().try_fold(Vec::new(), |_, stage| self.run_in_place(stage))
    }

    /// The arrays that stages touch, and that have no copy.
    fn absent(&self, stages: &[Stage]) -> Vec<usize> {
        let touched =
            stages.iter().flat_map(|stage| stage.movable_usages(&stage.reach)).map(|(entry, _)| entry);
        let mut absent: Vec<usize> = touched.filter(|&entry| !self.arrays[entry].is_resident()).collect();
        absent.sort_unstable();
        absent.dedup();
        absent
    }

    fn need_no_overlap(&self, entries: &[usize]) -> bool {
        let arrays = entries.iter().map(|&entry| &self.arrays[entry]);
        let host_bytes: u64 = arrays.filter(|array| !array.is_temporary()).map(|array| array.bytes).sum();
        host_bytes <= self.call.batch_bytes().unwrap_or(OVERLAP_BYTES)
    }

    fn bytes_of(&self, entries: &[usize]) -> u64 {
        entries.iter().map(|&entry| self.arrays[entry].bytes).sum()
    }

    /// What a stage that prints needs for undoing its writes to these arrays.
    fn snapshot_bytes(&self, stages: &[Stage], counts: impl Fn(usize) -> bool) -> u64 {
        let printing = stages.iter().filter(|stage| stage.callee.prints());
        let written = printing
            .flat_map(|stage| stage.movable_usages(&stage.reach))
            .filter(|(_, usage)| !usage.written.is_empty());
        written.filter(|&(entry, _)| counts(entry)).map(|(entry, _)| self.arrays[entry].bytes).sum()
    }

    /// Gives all these arrays copies, with room for the stages to run, or none.
    fn try_place(&mut self, entries: &[usize], stages: &[Stage]) -> Result<bool> {
        if self.bytes_of(entries) + self.snapshot_bytes(stages, |_| true) > self.call.headroom() {
            return Ok(false);
        }
        match self.place(entries) {
            Err(Error::OutOfMemory { .. }) => Ok(false),
            placed => placed.map(|()| true),
        }
    }

    fn place(&mut self, entries: &[usize]) -> Result<()> {
        let placed = entries.iter().try_for_each(|&entry| self.arrays[entry].place(self.call));
        if placed.is_err() {
            self.evict(entries.into())?;
        }
        placed
    }

    fn evict(&mut self, entries: Vec<usize>) -> Result<()> {
        entries.into_iter().try_for_each(|entry| self.arrays[entry].evict(self.call))
    }
}
