//! Runs batches. While the kernels of one run, the next comes in and the last goes out.
//!
//! Each batch has a block, which the third after it gets again. What it shares with the one before,
//! such as a stencil's halo, is copied on the device, so no byte comes in twice.

use super::{
    Run,
    batches::{Batch, Batches, Cut},
    stage::Stage,
    transfer::{Move, alongside},
};
use crate::{
    call::Call,
    datum::{Data, Datum, View, entry_of},
    envelope::Variant,
};
use std::collections::{BTreeMap, BTreeSet};
use trefoil_envelope::Tally;
use trefoil_ir::{Constant, Result};
use trefoil_passes::analysis::{ByteRanges, Reach};
use trefoil_runtime::{Address, info};

/// The blocks that let all three overlap. With a single one, nothing does.
pub const OVERLAPPING_BLOCKS: u64 = 3;

/// A batch in its block.
struct Loaded<'b> {
    batch: Batch,
    block: &'b View,
    /// What the device does before the kernels: copies from the last block, and zeros.
    fills: Vec<(Address, Option<Address>, u64)>,
    /// For each array, what will be right only here.
    dirty: BTreeMap<usize, ByteRanges>,
}

impl<'r> Run<'r, '_> {
    /// Gives the last stage's results. What is written to the `disposable` arrays need not outlast the chain.
    pub(super) fn stream(
        &mut self,
        batches: &Batches<'_, 'r>,
        cuts: &[Cut],
        blocks: &[View],
        disposable: &BTreeSet<usize>,
    ) -> Result<Vec<Constant>> {
        let stages = batches.stages;
        let arguments =
            stages.iter().map(|stage| self.prepare_copies(stage)).collect::<Result<Vec<Data>>>()?;
        let mut tallies: Vec<Tally> =
            stages.iter().map(|stage| stage.callee.tally(&stage.arguments)).collect();
        self.call.wait()?;

        info!(
            "the loops at {} run on {} in {} batches of up to {} bytes",
            stages.iter().map(|stage| stage.callee.loc().to_string()).collect::<Vec<_>>().join(", "),
            self.call.device_name(),
            cuts.len() - 1,
            blocks[0].bytes(),
        );
        let overlaps = blocks.len() > 1;
        let (mut current, mut leaving) = (Loaded::new(Batch::default(), &blocks[0]), Vec::new());
        for (number, from) in cuts.iter().enumerate() {
            let batch = cuts.get(number + 1).map(|to| batches.between(from, to)).unwrap_or_default();
            let mut next = Loaded::new(batch, &blocks[number % blocks.len()]);
            let left_behind =
                self.hand_over(&current, &mut next, overlaps, disposable, || still_needed(stages, from))?;
            let uploads = self.fill(&current, &mut next, overlaps);
            let work = |call: &mut Call| current.run(call, stages, &arguments, &mut tallies);
            if overlaps {
                // What one batch has skipped, the next must find on the host.
                let meets = |up: &Move, down: &Move| {
                    up.entry == down.entry
                        && up.bytes.start < down.bytes.end
                        && down.bytes.start < up.bytes.end
                };
                if uploads.iter().any(|up| leaving.iter().any(|down| meets(up, down))) {
                    self.copy(&[], &std::mem::take(&mut leaving))?;
                }
                alongside(self.call, &mut self.arrays, &uploads, &leaving, work)?;
                leaving = left_behind;
            } else {
                alongside(self.call, &mut self.arrays, &[], &[], work)?;
                self.copy(&[], &left_behind)?;
                self.copy(&uploads, &[])?;
            }
            current = next;
        }
        self.copy(&[], &leaving)?;
        Ok(tallies.pop().map(Tally::finish).unwrap_or_default())
    }

    fn copy(&mut self, uploads: &[Move], downloads: &[Move]) -> Result<()> {
        alongside(self.call, &mut self.arrays, uploads, downloads, |_| Ok(()))
    }

    /// Passes on to the next batch what it needs of the current one's writes. Gives the downloads of the rest.
    fn hand_over(
        &mut self,
        current: &Loaded,
        next: &mut Loaded,
        carries: bool,
        disposable: &BTreeSet<usize>,
        still_needed: impl FnOnce() -> BTreeMap<usize, ByteRanges>,
    ) -> Result<Vec<Move>> {
        let (mut downloads, still_needed) = (Vec::new(), std::cell::LazyCell::new(still_needed));
        for (&entry, dirty) in &current.dirty {
            let usage = next.batch.usages.get(&entry).cloned().unwrap_or_default();
            let mut left = dirty - &(&usage.written - &usage.needed);
            if carries {
                *next.dirty.entry(entry).or_default() |= &(dirty & &usage.needed);
                left -= &usage.needed;
            }
            if disposable.contains(&entry) && !left.is_empty() {
                left = still_needed.get(&entry).map(|needed| &left & needed).unwrap_or_default();
            }
            self.arrays[entry].expect_download(&left)?;
            downloads.extend(current.moves(entry, &left));
        }
        Ok(downloads)
    }

    /// Works out where the next batch's bytes come from, and gives the uploads.
    fn fill(&self, current: &Loaded, next: &mut Loaded, carries: bool) -> Vec<Move> {
        let (mut uploads, mut fills) = (Vec::new(), Vec::new());
        for (&entry, usage) in &next.batch.usages {
            let earlier = current.batch.usages.get(&entry).filter(|_| carries);
            let carried = earlier.map(|earlier| &usage.needed & &earlier.touched()).unwrap_or_default();
            let (stored, zeros) = self.arrays[entry].sources(&(&usage.needed - &carried));
            uploads.extend(next.moves(entry, &stored));
            for (ranges, source) in [(carried, Some(current)), (zeros, None)] {
                fills.extend(ranges.iter().map(|bytes| {
                    let from = source.map(|source| source.address(entry, bytes.start));
                    (next.address(entry, bytes.start), from, bytes.end - bytes.start)
                }));
            }
        }
        next.fills = fills;
        uploads
    }
}

/// What the iterations from a cut on may need of each array.
fn still_needed(stages: &[Stage], cut: &Cut) -> BTreeMap<usize, ByteRanges> {
    let mut needed = BTreeMap::<usize, ByteRanges>::new();
    for (stage, &index) in stages.iter().zip(cut) {
        for (entry, usage) in stage.movable_usages(&stage.reach_of(index..stage.indices.end)) {
            *needed.entry(entry).or_default() |= &usage.needed;
        }
    }
    needed
}

impl<'b> Loaded<'b> {
    fn new(batch: Batch, block: &'b View) -> Self {
        let dirty = batch.usages.iter().map(|(&entry, usage)| (entry, usage.written.clone())).collect();
        Self { batch, block, fills: Vec::new(), dirty }
    }

    fn address(&self, entry: usize, byte: u64) -> Address {
        let window = &self.batch.windows[self.batch.window_of(entry, byte)];
        self.block.at(window.offset + (byte - window.bytes.start))
    }

    fn moves(&self, entry: usize, bytes: &ByteRanges) -> impl Iterator<Item = Move> {
        bytes.iter().map(move |bytes| Move { entry, at: self.address(entry, bytes.start), bytes })
    }

    fn run(
        &self,
        call: &mut Call,
        stages: &[Stage],
        arguments: &[Data],
        tallies: &mut [Tally],
    ) -> Result<()> {
        for (to, from, bytes) in &self.fills {
            match from {
                Some(from) => call.copy(to, from, *bytes)?,
                None => call.clear(to, *bytes)?,
            }
        }
        for (at, (indices, reach)) in
            self.batch.parts.iter().enumerate().filter(|(_, part)| !part.0.is_empty())
        {
            let (variant, arguments) = self.through_windows(&stages[at], &arguments[at], reach);
            tallies[at]
                .run(indices.clone(), |part| stages[at].callee.run_part(call, &variant, &arguments, part))?;
        }
        Ok(())
    }

    /// A stage's arguments with this batch's windows. An array's second window needs another parameter.
    fn through_windows(&self, stage: &Stage, resolved: &[Datum], reach: &Reach) -> (Variant, Data) {
        let (mut variant, mut arguments) = (Variant::default(), Data::from(resolved));
        let mut params = BTreeMap::<(usize, usize), usize>::new();
        for touch in &reach.touches {
            let Some(entry) = entry_of(&resolved[touch.param]) else { continue };
            let number = self.batch.window_of(entry, touch.bytes.start);
            let param = *params.entry((touch.param, number)).or_insert_with(|| {
                let window = &self.batch.windows[number];
                let view = stage.arguments[touch.param]
                    .array()
                    .window(self.block.at(window.offset), window.bytes.clone());
                if entry_of(&arguments[touch.param]).is_some() {
                    arguments[touch.param] = Datum::Array(view);
                    return touch.param;
                }
                variant.twins.push(touch.param);
                arguments.push(Datum::Array(view));
                arguments.len() - 1
            });
            if param != touch.param {
                variant.redirected.push((touch.access, param));
            }
        }
        (variant, arguments)
    }
}
