//! Cuts a region into the instructions that hold parallel loops, and the stretches between them.

use std::collections::HashMap;
use trefoil_ir::{Function, Inst, Region, Value};

/// Instructions that follow each other.
pub struct Segment<'a> {
    /// In order.
    pub insts: &'a [Inst],
    /// Their results that the rest of the region uses.
    pub outputs: Vec<Value>,
}

/// An instruction, and all inside it.
pub fn with_nested(f: &Function, inst: Inst) -> impl Iterator<Item = Inst> {
    std::iter::once(inst).chain(f[inst].regions.iter().flat_map(|&region| f.walk(region)))
}

/// Whether an instruction is a parallel loop or holds one.
pub fn holds_parallel(f: &Function, inst: Inst) -> bool {
    with_nested(f, inst).any(|inner| f[inner].op.is_parallel())
}

/// For each value that a region uses, the position of the last instruction that does, at any depth.
/// The yields stand after all instructions.
pub fn last_uses(f: &Function, region: Region) -> HashMap<Value, usize> {
    let insts = &f[region].insts;
    let mut last_use = HashMap::new();
    for (at, &inst) in insts.iter().enumerate() {
        let inside = f[inst].regions.iter().flat_map(|&inner| f.uses(inner));
        last_use.extend(f[inst].operands.iter().copied().chain(inside).map(|value| (value, at)));
    }
    last_use.extend(f[region].yields.iter().map(|&value| (value, insts.len())));
    last_use
}

/// All of a region, in order. Each instruction that `stands_alone` is a segment of its own.
pub fn segments(f: &Function, region: Region, stands_alone: impl Fn(Inst) -> bool) -> Vec<Segment<'_>> {
    let insts = &f[region].insts;
    let last_use = last_uses(f, region);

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
