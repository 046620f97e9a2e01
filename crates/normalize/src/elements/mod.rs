//! Reductions into the elements of arrays.
//!
//! Unlike a variable, an element that is no reduction is not refused: `parallel` promises that it
//! is private to one iteration.

mod accumulate;
mod arms;
mod copies;
mod grid;
mod in_order;
mod totals;
mod updates;

use crate::{sharing::Sharing, tidy};
use trefoil_ir::{Function, Inst, Op};
use trefoil_passes::{analysis::Ranges, unroll};
use updates::Updates;

/// Gives variables to the elements that all iterations reduce into, and accumulates into the others.
pub(crate) fn reduce_elements(mut f: Function) -> Function {
    let stages: [fn(&Sharing, &Updates) -> Option<Function>; 6] = [
        |sharing, _| arms::sink_stores(sharing).map(|f| tidy(&f)),
        |sharing, updates| gains_by_unrolling(sharing, updates).then(|| tidy(&unroll(sharing.f))),
        totals::promote,
        |sharing, _| copies::promote(sharing),
        |sharing, updates| in_order::order_contests(sharing, updates).map(|f| tidy(&f)),
        |sharing, updates| accumulate::accumulate(sharing, updates).map(|f| tidy(&f)),
    ];
    // Most stages change nothing, and then the next one can use the same analyses.
    let mut stages = stages.into_iter();
    loop {
        let ranges = Ranges::new(&f);
        let sharing = Sharing::new(&f, &ranges);
        let updates = Updates::new(&sharing);
        match stages.find_map(|stage| stage(&sharing, &updates)) {
            Some(changed) => f = changed,
            None => return f,
        }
    }
}

/// Whether a shared update's index counts through a loop of known length, as in
/// `for axis in 0..3 { sum[axis] += .. }`. Each copy of that has a fixed index.
fn gains_by_unrolling(sharing: &Sharing, updates: &Updates) -> bool {
    let f = sharing.f;
    let is_short = |owner: Inst| {
        f[owner].op == Op::For && f[owner].operands[..2].iter().all(|&v| f.constant(v).is_some())
    };
    let counts = |store: Inst| f[f.region_of(f[store].operands[1])].owner.is_some_and(is_short);
    updates.by_store.keys().any(|&store| counts(store))
        && accumulate::Shared::new(sharing, updates).stores.into_keys().any(counts)
}
