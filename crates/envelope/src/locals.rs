//! Small arrays that only the envelope uses, such as the matrix of a solver between two loops. The host keeps them as it keeps scalars.

use std::collections::HashSet;
use trefoil_ir::{Function, Inst, Op, Value};

/// The largest array that may be local: to the host, or on the device to a thread.
const MAX_LOCAL_BYTES: i128 = 4096;

/// The size of what an instruction allocates, if that is constant and small.
pub fn local_bytes(f: &Function, inst: Inst) -> Option<u64> {
    let Op::Alloc(element) = f[inst].op else { return None };
    let bytes = f.int_constant(f[inst].operands[0])? * i128::from(element.bytes());
    (bytes <= MAX_LOCAL_BYTES).then_some(bytes as u64)
}

/// The small arrays that are only ever accessed, and never in a parallel loop.
pub fn host_arrays(f: &Function) -> HashSet<Value> {
    let small = f.walk(f.body).filter(|&inst| local_bytes(f, inst).is_some());
    let mut arrays: HashSet<Value> = small.map(|inst| f[inst].results[0]).collect();
    let mut pending = vec![f.body];
    while let Some(region) = pending.pop().filter(|_| !arrays.is_empty()) {
        let mut escaping = f[region].yields.to_vec();
        for inst in f[region].insts.iter().map(|&inst| &f[inst]) {
            escaping.extend(inst.operands.iter().filter(|_| !inst.op.is_access()));
            match inst.op {
                Op::Parallel(_) => escaping.extend(f.uses(inst.regions[0])),
                _ => pending.extend(&inst.regions),
            }
        }
        escaping.iter().for_each(|value| _ = arrays.remove(value));
    }
    arrays
}
