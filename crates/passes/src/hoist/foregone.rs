//! Tests and clamps that come out one way in all iterations of any sensible call. Inclusive ranges bring these.

use crate::analysis::{Bounds, Claim, Edge, Footprints, Poly};
use std::collections::BTreeSet;
use trefoil_ir::{Binary, Compare, Function, Inst, Op, Region, Value};

/// No number that a guard lets pass is greater.
const HUGE: i128 = 1 << 60;

/// What an instruction comes to, if it is such a one.
pub(super) fn foregone(
    f: &Function,
    bounds: &Bounds,
    range_tests: &BTreeSet<Value>,
    inst: Inst,
) -> Option<Edge> {
    let &[a, b] = &f[inst].operands[..] else { return None };
    if f.ty(a).is_array() || !f.scalar(a).is_int() {
        return None;
    }
    match f[inst].op {
        Op::Binary(Binary::Min) if f.int_constant(b)? > HUGE => {
            let Claim { poly, needs } = bounds.exact(a);
            Some(Edge { outcome: true, needs: Claim { poly: -&poly + HUGE, needs }.into_needs() })
        }
        Op::Compare(Compare::Le) => {
            let slack = bounds.slack(Compare::Le, a, b)?;
            // Only wrapping could change a constant's sign.
            let is_likely = slack
                .poly
                .as_constant()
                .map_or(range_tests.contains(&f[inst].results[0]), |slack| slack >= 0);
            is_likely.then(|| Edge { outcome: true, needs: slack.into_needs() })
        }
        _ => None,
    }
}

/// The tests in front of the loops over inclusive ranges: `if first <= last { for _ in 0..last - first + 1 }`.
pub(super) fn range_tests(f: &Function, footprints: &Footprints, scope: Region) -> BTreeSet<Value> {
    let test_of = |inst: Inst| {
        let branch = &f[f[f[inst].parent].owner.filter(|&owner| f[owner].op == Op::If)?];
        let (Op::Compare(Compare::Le), &[first, last]) = f.expression(branch.operands[0])? else {
            return None;
        };
        let length = &footprints.poly(last) - &footprints.poly(first);
        let is_length = |trips: &Poly| matches!((trips - &length).as_constant(), Some(0 | 1));
        let is_test = branch.regions[0] == f[inst].parent
            && footprints.clamped(f[inst].operands[1]).iter().any(is_length);
        is_test.then_some(branch.operands[0])
    };
    f.walk(scope).filter(|&inst| f[inst].op == Op::For).filter_map(test_of).collect()
}
