//! Cuts a region into the instructions that hold parallel loops, and the stretches between them.

use std::collections::HashMap;
use trefoil_ir::{Function, Inst, Op, Region, Value};

/// Instructions that follow each other.
pub struct Segment<'a> {
    pub insts: &'a [Inst],
    /// Their results that the rest of the region uses.
    pub outputs: Vec<Value>,
}

/// Whether an instruction is a parallel loop or holds one.
pub fn holds_parallel(f: &Function, inst: Inst) -> bool {
    f[inst].op.is_parallel() || f[inst].regions.iter().any(|&region| f.contains(region, Op::is_parallel))
}

/// All of a region, in order. Each instruction that `stands_alone` is a segment of its own.
pub fn segments(f: &Function, region: Region, stands_alone: impl Fn(Inst) -> bool) -> Vec<Segment<'_>> {
    let insts = &f[region].insts;
    let mut last_use = HashMap::new();
    for (at, &inst) in insts.iter().enumerate() {
        let inside = f[inst].regions.iter().flat_map(|&inner| f.uses(inner));
        last_use.extend(f[inst].operands.iter().copied().chain(inside).map(|value| (value, at)));
    }
    last_use.extend(f[region].yields.iter().map(|&value| (value, insts.len())));

    let mut end = 0;
    let segment = |insts: &'_ [Inst]| {
        end += insts.len();
        let is_output = |value: &Value| last_use.get(value).is_some_and(|&at| at >= end);
        insts.iter().flat_map(|&inst| &f[inst].results).copied().filter(is_output).collect()
    };
    let stretches: Vec<&[Inst]> = insts.chunk_by(|&a, &b| !stands_alone(a) && !stands_alone(b)).collect();
    let outputs: Vec<Vec<Value>> = stretches.iter().copied().map(segment).collect();
    stretches.into_iter().zip(outputs).map(|(insts, outputs)| Segment { insts, outputs }).collect()
}
