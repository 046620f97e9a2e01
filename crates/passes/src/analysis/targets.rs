//! Which arrays the accesses in a region may reach, through selects, branches and loops.
//!
//! Unlike the classes of [`Roots`](super::Roots), this follows arrays in one direction only.

use std::collections::HashSet;
use trefoil_ir::{Definition, Function, Op, Region, Value};

/// The arrays that a write in a region may reach. Their classes may hold read-only ones too.
pub fn write_targets(f: &Function, region: Region) -> HashSet<Value> {
    targets(f, region, f.walk(region).flat_map(|inst| f[inst].written()).collect())
}

/// The arrays that a read or a write in a region may reach.
pub fn access_targets(f: &Function, region: Region) -> HashSet<Value> {
    let accesses = f.walk(region).filter(|&inst| f[inst].op.is_access());
    targets(f, region, accesses.map(|inst| f[inst].operands[0]).collect())
}

fn targets(f: &Function, region: Region, mut pending: Vec<Value>) -> HashSet<Value> {
    let mut targets = HashSet::new();
    while let Some(array) = pending.pop() {
        if !targets.insert(array) || !f.is_defined_in(array, region) {
            continue;
        }
        let (inst, from_end) = match f[array].definition {
            Definition::Result(inst, at) => (&f[inst], f[inst].results.len() - at),
            Definition::Param(body, at) => match f[body].owner {
                Some(owner) => (&f[owner], f[body].params.len() - at),
                None => continue,
            },
            Definition::Constant(_) => continue,
        };
        let position = |values: &[Value]| values[values.len() - from_end];
        pending.extend(inst.regions.iter().map(|&inner| position(&f[inner].yields)));
        match inst.op {
            Op::Select => pending.extend(&inst.operands[1..]),
            Op::Loop | Op::For => pending.push(position(&inst.operands)),
            _ => {}
        }
    }
    targets
}
