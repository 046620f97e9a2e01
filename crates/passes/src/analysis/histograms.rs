//! The arrays that a parallel loop only accumulates into, of which workers may keep private copies.

use super::Roots;
use std::collections::BTreeMap;
use trefoil_ir::{Binary, Function, Inst, Op, Reducer, Value};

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
    let loops_around =
        f.ancestors(first.parent).filter_map(|region| f[region].owner).filter(|&owner| f[owner].op.is_loop());
    let is_once = accesses.len() == 1 && loops_around.take(1).eq([parallel]);
    let is_fast = accesses.iter().all(|&access| f[access].fast);
    (are_alike && (!Reducer::Fold(*op).rounds(ty) || is_once || is_fast)).then_some(*op)
}
