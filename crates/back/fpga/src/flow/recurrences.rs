//! Guesses from the IR whether a loop's iterations will wait for each other. That chooses the loop's head.

use foldhash::HashMap;
use petgraph::{algo::has_path_connecting, graphmap::DiGraphMap};
use trefoil_ir::{Binary, Function, Inst, Op, Value};

/// The carried values that a value depends on, one bit for each.
#[derive(Clone, Copy, Default)]
struct Origins {
    all: u128,
    /// Through more than the simplest integer operations.
    slow: u128,
}

/// Whether a carried value depends slowly on its own past.
pub fn has_slow_recurrence(f: &Function, inst: Inst) -> bool {
    let (region, count) = (&f[f[inst].regions[0]], f[inst].results.len());
    if count > u128::BITS as usize {
        return true;
    }
    let carried = &region.params[region.params.len() - count..];
    let mut origins: HashMap<Value, Origins> =
        carried.iter().enumerate().map(|(at, &param)| (param, Origins { all: 1 << at, slow: 0 })).collect();
    for data in region.insts.iter().map(|&inst| &f[inst]) {
        let is_slow = !data.op.is_cheap() || matches!(data.op, Op::Binary(Binary::Mul | Binary::MulHigh));
        let mut own = Origins::default();
        for value in data.operands.iter().copied().chain(data.regions.iter().flat_map(|&arm| f.uses(arm))) {
            let Some(used) = origins.get(&value) else { continue };
            own.all |= used.all;
            own.slow |= if is_slow || data.op != Op::Select && f.scalar(value).is_float() {
                used.all
            } else {
                used.slow
            };
        }
        origins.extend(data.results.iter().map(|&result| (result, own)));
    }

    let nexts = region.yields[1..].iter().map(|next| origins.get(next).copied().unwrap_or_default());
    let edges = nexts.enumerate().flat_map(|(to, next)| {
        (0..count)
            .filter(move |from| next.all >> from & 1 == 1)
            .map(move |from| (from, to, next.slow >> from & 1 == 1))
    });
    let graph = DiGraphMap::<usize, bool>::from_edges(edges);
    graph.all_edges().any(|(from, to, &is_slow)| is_slow && has_path_connecting(&graph, to, from, None))
}
