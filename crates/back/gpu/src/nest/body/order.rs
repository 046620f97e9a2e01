//! Which axis neighbouring threads walk along.

use super::{is_scattered, wide::widen_indices, writes};
use crate::nest::domain::Domain;
use trefoil_ir::{Function, Inst};
use trefoil_passes::{
    analysis::{Lanes, Ranges},
    simplify,
};

/// What a scattered access costs, where a load outside all loops costs 1. A cache serves the neighbours
/// of a load, but a store of part of a sector goes to memory by itself.
const WRITE_COST: u64 = 2;
const LOOP_COST: u64 = 8;

/// The order in which bodies, schedules and layouts have the axes. Positions keep that of the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Source,
    /// The last two axes trade places.
    Exchanged,
}

impl Order {
    /// The one in which neighbouring iterations touch memory closer together.
    pub fn densest(iteration: &Function, axes: usize) -> Self {
        if axes < 2 {
            return Self::Source;
        }
        let f = &simplify(&widen_indices(iteration, axes, Self::Source));
        let ranges = Ranges::new(f);
        let [across, down] = [1, 2].map(|from_end| {
            let lanes = Lanes::along(f, &ranges, f.params()[f.params().len() - from_end]);
            f.walk(f.body)
                .filter(|&inst| is_scattered(&f[inst], &lanes))
                .map(|inst| cost(f, inst))
                .sum::<u64>()
        });
        if down < across { Self::Exchanged } else { Self::Source }
    }

    /// Takes something for each axis from the source's order to this one, or back.
    pub fn arrange<T>(self, per_axis: &mut [T]) {
        if let (Self::Exchanged, [.., rows, columns]) = (self, per_axis) {
            std::mem::swap(rows, columns);
        }
    }

    /// As [`arrange`](Self::arrange).
    pub fn arranged(self, mut domain: Domain) -> Domain {
        self.arrange(&mut domain.0);
        domain
    }
}

fn cost(f: &Function, access: Inst) -> u64 {
    let mut owners = f.ancestors(f[access].parent).filter_map(|region| f[region].owner);
    let trips = if owners.any(|owner| f[owner].op.is_loop()) { LOOP_COST } else { 1 };
    trips * if writes(&f[access].op) { WRITE_COST } else { 1 }
}
