//! Sizes one launch of a schedule.

use super::{
    domain::{Domain, Span},
    layout::Layout,
    schedule::{Columns, Mapping, Patch, Schedule, Situation},
};
use trefoil_ir::{Reducer, Scalar, ThreadOp};

/// The most terms that one launch stores.
const MAX_STORED: u64 = 1 << 23;

/// The most iterations of a launch that prints, whose lines wait for its end.
const MAX_PRINTING: u64 = 1 << 20;

/// In rows of at least so many columns, the core starts and ends with a whole warp's worth. High patches are
/// too quick for that to make up for the wider frame.
const LONG_ROW: u64 = 1024;

pub struct Launch {
    pub layout: Layout,
    pub groups: u32,
}

/// The most iterations in one launch: a power of two, and whole runs of the fixed order.
pub fn limit(situation: &Situation, schedule: Schedule, prints: bool, headroom: u64) -> u64 {
    let terms = situation.reduction.terms.len().max(1) as u64;
    let room = MAX_STORED.min(headroom / 2 / Scalar::U64.bytes());
    let stored = schedule.stores_terms.then(|| 1 << (room / terms).max(Reducer::RUN).ilog2());
    let limits = [stored, prints.then_some(MAX_PRINTING)];
    limits.into_iter().flatten().fold(situation.shape.launch_iterations.into(), u64::min)
}

impl Launch {
    /// `interior` is where the schedule's core may lie.
    pub fn new(situation: &Situation, schedule: Schedule, piece: &Domain, interior: &Domain) -> Self {
        let (positions, threads) = (piece.positions(), u64::from(schedule.threads));
        let units = u64::from(situation.shape.units);
        let histograms = || schedule.copied(&situation.histograms);
        // Several waves of groups even out their ends, but each group has its own state to hand in.
        let most_groups = match histograms().map(|(_, bins)| bins).max() {
            Some(bins) => (positions / (4 * bins)).clamp(1, 4 * units),
            None => units * (2 * u64::from(situation.shape.unit_threads) / threads).max(8),
        };
        let (mut layout, groups) = match schedule.mapping {
            Mapping::Flat(patch) => {
                let layout = flat_layout(patch, piece, interior, units);
                let groups = u64::from(layout.items).div_ceil(threads);
                (layout, if schedule.persists { groups.min(most_groups) } else { groups })
            }
            Mapping::Staged(tiling) => {
                let layout = Layout::new(piece, piece, [0, 1].map(|side| tiling.extent(side)));
                let groups = layout.items.into();
                (layout, groups)
            }
            // Starting a group takes longer than a short iteration does.
            Mapping::Team => (Layout::new(piece, piece, [1, 1]), positions.min(most_groups)),
            Mapping::Sweep => {
                let stretch = positions.div_ceil(most_groups).next_power_of_two().max(Reducer::RUN);
                (
                    Layout { stretch: stretch as u32, ..Layout::new(piece, piece, [1, 1]) },
                    positions.div_ceil(stretch),
                )
            }
        };
        layout.workers = (groups * threads) as u32;
        let copies = histograms().map(|(histogram, bins)| {
            let room = histogram.capacity(schedule.copy_bytes).min(positions / groups) / bins;
            room.clamp(1, threads.min(ThreadOp::WARP.into()))
        });
        layout.copies_shift = copies.min().map_or(0, u64::ilog2);
        Self { layout, groups: groups as u32 }
    }

    /// Lets no more threads than these take items, in a schedule that persists.
    pub fn limit_workers(&mut self, workers: u64, threads: u32) {
        self.layout.workers = workers.clamp(1, self.layout.workers.into()) as u32;
        self.groups = self.layout.workers.div_ceil(threads);
    }
}

fn flat_layout(patch: Patch, piece: &Domain, interior: &Domain, units: u64) -> Layout {
    let mut core = piece.intersection(interior);
    let size = match patch.columns {
        Columns::Looped => [1, (piece.positions() / (64 * units)).clamp(1, Reducer::RUN)],
        Columns::Neighbours(columns) | Columns::Spread(columns) => [patch.rows, columns].map(u64::from),
    };
    if patch.is_jammed() {
        let mut spans = core.0.iter_mut().rev();
        if let Some(span) = spans.next() {
            let unit = if span.count >= LONG_ROW && size[0] <= 2 {
                size[1].max(ThreadOp::WARP.into())
            } else {
                size[1]
            };
            let mask = i128::from(unit - 1);
            *span = Span::between((span.start + mask) & !mask, span.end() & !mask);
        }
        if let Some(span) = spans.next() {
            span.count -= span.count % size[0];
        }
    }
    if core.positions() == 0 {
        core = Domain(piece.0.iter().map(|&span| Span { count: 0, ..span }).collect());
    }
    Layout { stretch: size[1] as u32, ..Layout::new(piece, &core, size) }
}
