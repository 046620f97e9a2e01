//! The arrays that a parallel loop only accumulates into, of which workers may keep private copies.

use super::Roots;
use std::collections::{BTreeMap, HashSet};
use trefoil_ir::{Binary, Function, Inst, Op, Reducer, Region, Value};

/// Each such array from outside the loop, with its operation.
pub fn histograms(f: &Function, roots: &Roots, parallel: Inst) -> Vec<(Value, Binary)> {
    let (body, mut accesses) = (f[parallel].regions[0], BTreeMap::<Value, Vec<Inst>>::new());
    for inst in f.walk(body).filter(|&inst| f[inst].op.is_access()) {
        accesses.entry(f[inst].operands[0]).or_default().push(inst);
    }
    accesses.retain(|&array, _| !f.is_defined_in(array, body) && roots.is_alone(array));
    let with_operation =
        |(array, accesses): (Value, Vec<Inst>)| Some((array, sole_operation(f, parallel, &accesses)?));
    accesses.into_iter().filter_map(with_operation).collect()
}

/// The operation, if all these accesses accumulate whole elements by it, and may be regrouped.
fn sole_operation(f: &Function, parallel: Inst, accesses: &[Inst]) -> Option<Binary> {
    let first = &f[accesses[0]];
    let (Op::Accumulate(op), ty) = (&first.op, f.scalar(first.operands[0])) else { return None };
    let are_alike =
        accesses.iter().all(|&access| f[access].op == first.op && f.accessed_type(&f[access]) == ty);
    // Several updates of one float by one iteration keep their order, and start from the element.
    let is_once = || most_in_a_row(f, f[parallel].regions[0], &accesses.iter().copied().collect()) <= 1;
    let is_fast = accesses.iter().all(|&access| f[access].fast);
    (are_alike && (!Reducer::Fold(*op).rounds(ty) || is_fast || is_once())).then_some(*op)
}

/// How many of these may run one after another in a region, where a sequential loop counts as two trips.
fn most_in_a_row(f: &Function, region: Region, accesses: &HashSet<Inst>) -> usize {
    let of_inst = |inst: &Inst| {
        let inside = f[*inst].regions.iter().map(|&inner| most_in_a_row(f, inner, accesses)).max();
        let trips = if matches!(f[*inst].op, Op::For | Op::Loop) { 2 } else { 1 };
        inside.map_or(accesses.contains(inst).into(), |inside| (trips * inside).min(2))
    };
    f[region].insts.iter().map(of_inst).sum()
}
