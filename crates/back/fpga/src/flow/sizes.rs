//! Finds the arguments that indices are made of, such as the width of an image. A useful one is no greater than memory is
//! large. A circuit that insists on that has half the adders and a quarter of the multipliers for its indices.

use foldhash::HashSet;
use trefoil_ir::{Binary, Definition, Function, Op, Value};

/// The values that an index grows with. Past a mask or a remainder, a large one is no mistake.
pub fn parts_of_indices(f: &Function) -> HashSet<Value> {
    let accesses = f.walk(f.body).map(|inst| &f[inst]).filter(|inst| inst.op.is_access());
    let (mut pending, mut parts) =
        (Vec::from_iter(accesses.map(|access| access.operands[1])), HashSet::default());
    while let Some(value) = pending.pop() {
        if !parts.insert(value) {
            continue;
        }
        match (f[value].definition, f.expression(value)) {
            (_, Some((Op::Binary(Binary::Add | Binary::Sub | Binary::Mul), operands))) => {
                pending.extend(operands)
            }
            (Definition::Param(region, 0), _) => {
                let counted = f[region]
                    .owner
                    .map(|owner| &f[owner])
                    .filter(|owner| owner.op.is_parallel() || f.runs_every_trip(owner));
                pending.extend(counted.into_iter().flat_map(|counted| &counted.operands[..2]));
            }
            _ => {}
        }
    }
    parts
}
