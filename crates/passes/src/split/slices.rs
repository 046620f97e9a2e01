//! Shares out a loop with too few iterations: each part takes one, and a slice of its inner loop.

use crate::analysis::Roots;
use std::collections::HashSet;
use trefoil_ir::{Function, Inst, Op, Region, Value};

/// The inner loops that may be sliced, of which an iteration runs one at most, as its last act.
/// All before it must bear repeating for each slice. There are none if that does not hold.
pub(super) fn sliced_loops(f: &Function, roots: &Roots, parallel: Inst) -> Vec<Inst> {
    let (body, mut loops) = (f[parallel].regions[0], Vec::new());
    let can_slice =
        f[parallel].results.is_empty() && find(f, roots, &roots.written(f, body), body, &mut loops);
    if can_slice { loops } else { Vec::new() }
}

fn find(
    f: &Function,
    roots: &Roots,
    written: &HashSet<Value>,
    region: Region,
    loops: &mut Vec<Inst>,
) -> bool {
    let bears_repeating = |inst: Inst| match f[inst].op {
        Op::Load(_) => !written.contains(&roots.class(f[inst].operands[0])),
        ref op => op.is_pure() || matches!(op, Op::Check(..) | Op::If | Op::Call(_)),
    };
    let all_bear_repeating = |&inst: &Inst| {
        bears_repeating(inst) && f[inst].regions.iter().all(|&arm| f.walk(arm).all(bears_repeating))
    };
    let Some((&last, before)) = f[region].insts.split_last() else { return true };
    before.iter().all(all_bear_repeating)
        && match f[last].op {
            Op::Parallel(_) if f[last].results.is_empty() => {
                loops.push(last);
                true
            }
            Op::If => f[last].regions.iter().all(|&arm| find(f, roots, written, arm, loops)),
            _ => bears_repeating(last),
        }
}
