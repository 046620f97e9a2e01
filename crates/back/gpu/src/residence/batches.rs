//! Cuts a chain into batches, and lays out the windows of each.
//!
//! A batch takes each stage some iterations further. An earlier stage runs ahead, until nothing that it
//! has left to do conflicts with what the later ones do in this batch. So no iteration runs twice, and
//! a temporary between two stencils needs only a window.

use super::stage::Stage;
use crate::datum::{Identity, View, entry_of};
use smallvec::SmallVec;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
};
use trefoil_passes::analysis::{ByteRanges, Reach, Usage};

/// Windows keep their array's alignment up to this, or up to the widest access where room is short.
const ALIGNMENTS: [u64; 2] = [128, 16];
const ROOMY_BYTES: u64 = 64 << 10;

/// For each stage, the index that it has come to.
pub type Cut = SmallVec<[i128; 4]>;

/// Neighbouring bytes of an array, and where they lie in a batch's block.
pub struct Window {
    pub entry: usize,
    pub bytes: Range<u64>,
    pub offset: u64,
}

#[derive(Default)]
pub struct Batch {
    /// For each stage.
    pub parts: Vec<(Range<i128>, Reach)>,
    /// Of all stages together, for the arrays that pass through windows.
    pub usages: BTreeMap<usize, Usage>,
    /// By entry and then by position.
    pub windows: Vec<Window>,
    /// What they take together.
    pub bytes: u64,
}

impl Batch {
    /// The position of the window that holds a byte.
    pub fn window_of(&self, entry: usize, byte: u64) -> usize {
        self.windows.partition_point(|window| (window.entry, window.bytes.end) <= (entry, byte))
    }
}

pub struct Batches<'s, 'r> {
    pub stages: &'s [Stage<'r>],
    /// The entries of the arrays that pass through windows.
    pub windowed: &'s BTreeSet<usize>,
    /// The most that a batch should take.
    pub target: u64,
}

impl Batches<'_, '_> {
    /// The start and then the end of each batch, and the size of the largest. Only a single iteration of
    /// a single stage may pass the target. There are none if that passes the limit, or if the stages
    /// would do better one after another.
    pub fn cuts(&self, limit: u64) -> Option<(Vec<Cut>, u64)> {
        let [first, last] = [false, true].map(|is_end| {
            self.stages
                .iter()
                .map(|stage| if is_end { stage.indices.end } else { stage.indices.start })
                .collect::<Cut>()
        });
        let (whole, is_chain) = (self.between(&first, &last).bytes, self.stages.len() > 1);
        // Progress counts the iterations of the longest stage.
        let goal = self.stages.iter().map(Stage::iterations).max()?;
        let usual = match whole > self.target {
            true => share(goal, self.target - self.target / 16, whole).max(1),
            false => goal,
        };
        let (mut cuts, mut largest, mut progress, mut stride) = (vec![first], 0, 0u64, usual);
        while progress < goal {
            let from = &cuts[cuts.len() - 1];
            let advance = |stride: u64| {
                let to = self.cut_at(from, progress.saturating_add(stride).min(goal), goal);
                (self.between(from, &to).bytes, to)
            };
            let (mut bytes, mut to) = advance(stride);
            if bytes > self.target && advance(1).0 > if is_chain { self.target } else { limit } {
                return None;
            }
            while bytes > self.target && stride > 1 {
                stride /= 2;
                (bytes, to) = advance(stride);
            }
            if to != *from {
                cuts.push(to);
            }
            (largest, progress) = (largest.max(bytes), progress.saturating_add(stride));
            stride = stride.saturating_mul(4).min(usual);
            if is_chain && cuts.len() as u64 > (goal / usual).saturating_mul(8).saturating_add(64) {
                return None;
            }
        }
        Some((cuts, largest))
    }

    fn cut_at(&self, from: &Cut, progress: u64, goal: u64) -> Cut {
        let (mut cut, mut later) = (from.clone(), HashMap::<Identity, Usage>::new());
        for (at, stage) in self.stages.iter().enumerate().rev() {
            let Range { start, end } = stage.indices;
            // Rounding up lets sequential code run first, on whose checks the later stages may rely.
            let mut due = i128::from(stage.iterations() - share(stage.iterations(), goal - progress, goal));
            // Round numbers suit wide accesses, and are few subtrees of the fixed order.
            if let (true, Some(bits)) = (progress < goal, ((start + due - from[at]) / 8).checked_ilog2()) {
                due = due >> bits << bits;
            }
            let is_clear = |index: i128| {
                let conflicts = |(array, usage): (&View, &Usage)| {
                    later.get(&array.identity()).is_some_and(|other| usage.conflicts_with(other))
                };
                later.is_empty() || !stage.usages(&stage.reach_of(index..end)).any(conflicts)
            };
            cut[at] = first_where((start + due).max(from[at])..end, is_clear);
            if at > 0 {
                for (array, usage) in stage.usages(&stage.reach_of(from[at]..cut[at])) {
                    later.entry(array.identity()).or_default().include(usage);
                }
            }
        }
        cut
    }

    pub fn between(&self, from: &Cut, to: &Cut) -> Batch {
        let (mut batch, mut spans) = (Batch::default(), BTreeMap::<usize, ByteRanges>::new());
        for (at, stage) in self.stages.iter().enumerate() {
            let reach = stage.reach_of(from[at]..to[at]);
            let mut own = BTreeMap::<usize, Usage>::new();
            for (entry, usage) in
                stage.movable_usages(&reach).filter(|(entry, _)| self.windowed.contains(entry))
            {
                own.entry(entry).or_default().include(usage);
            }
            own.iter().for_each(|(&entry, usage)| batch.usages.entry(entry).or_default().append(usage));
            for touch in &reach.touches {
                let Some(entry) =
                    entry_of(&stage.arguments[touch.param]).filter(|entry| self.windowed.contains(entry))
                else {
                    continue;
                };
                // Where an access chooses its array, each parameter can only stand for one window.
                let bytes = match stage.callee.is_direct(touch) {
                    true => touch.bytes.clone(),
                    false => hull(
                        reach
                            .touches
                            .iter()
                            .filter(|other| other.param == touch.param)
                            .map(|other| other.bytes.clone()),
                    ),
                };
                spans.entry(entry).or_default().insert(bytes);
            }
            batch.parts.push((from[at]..to[at], reach));
        }
        let alignment = ALIGNMENTS[usize::from(self.target < ROOMY_BYTES)];
        for (entry, spans) in spans {
            for bytes in bridged(&spans, alignment) {
                let offset = batch.bytes + bytes.start % alignment;
                batch.bytes = (offset + (bytes.end - bytes.start)).next_multiple_of(alignment);
                batch.windows.push(Window { entry, bytes, offset });
            }
        }
        batch
    }
}

/// `amount * part / whole`
fn share(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole)) as u64
}

fn hull(ranges: impl Iterator<Item = Range<u64>>) -> Range<u64> {
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

/// Joins ranges across small gaps, since an array with several windows needs other kernels.
fn bridged(ranges: &ByteRanges, small: u64) -> Vec<Range<u64>> {
    let mut windows: Vec<Range<u64>> = ranges.iter().collect();
    windows.dedup_by(|next, window| {
        let is_near = next.start - window.end <= small.max((next.end - window.start) / 8);
        window.end = if is_near { next.end } else { window.end };
        is_near
    });
    windows
}

/// An index at which a test holds that is taken to hold at the end. It is the first if the test holds
/// for all later ones, and is found in few tries if it is near the start.
fn first_where(indices: Range<i128>, test: impl Fn(i128) -> bool) -> i128 {
    let (mut failing, mut holding, mut leap) = (indices.start - 1, indices.end, 1);
    while holding - failing > 1 {
        let index = (failing + leap).min(failing.midpoint(holding));
        if test(index) {
            holding = index;
        } else {
            (failing, leap) = (index, 2 * leap);
        }
    }
    holding
}
