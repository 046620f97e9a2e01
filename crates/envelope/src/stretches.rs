//! Moves sequential code that works on arrays to the device, as parallel loops of one iteration.
//!
//! What stays on the host is scalar control flow, small arrays that the device never needs, allocation, lone loads and
//! stores, and host functions.

use crate::{
    locals::{host_arrays, local_bytes},
    segments::{holds_parallel, last_uses, with_nested},
};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Binary, Function, Inst, Op, Reducer, Region, Rewrite, Rewriter, Scalar, Value, Values};

/// Up to so many accesses take no longer as copies than as a launch, and need no compiling.
const MAX_LONE_ACCESSES: usize = 2;

/// The result has no `Accumulate` outside parallel loops. Do not simplify it.
pub fn offload_stretches(f: &Function) -> Function {
    let mut on_host = host_arrays(f);
    // A stretch takes the small arrays that it uses along, which may make others worth a launch.
    loop {
        let (count, rewriter) = (on_host.len(), Rewriter::new(f));
        let offloaded = Offloader { rewriter, is_on_device: false, on_host: &mut on_host }.run();
        if on_host.len() == count {
            return offloaded;
        }
    }
}

struct Offloader<'a> {
    rewriter: Rewriter<'a>,
    is_on_device: bool,
    on_host: &'a mut HashSet<Value>,
}

impl<'a> Rewrite<'a> for Offloader<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        self.rewriter.imitate(inst);
        match old[inst].op {
            Op::Parallel(_) => self.rewriter.copy(inst),
            // Nothing else runs meanwhile, so it need not be atomic.
            Op::Accumulate(op) => {
                let [array, index, term] = [0, 1, 2].map(|at| self.rewriter.value(old[inst].operands[at]));
                let new = &mut self.rewriter.new;
                let element = new.load(new.scalar(term), array, index);
                let combined = new.binary(op, element, term);
                new.store(array, index, combined);
            }
            _ => self.copy(inst),
        }
    }

    fn splice(&mut self, region: Region, arguments: &[Value]) -> Values {
        let old = self.rewriter.old;
        let insts = &old[region].insts;
        self.rewriter.bind_all(&old[region].params, arguments);
        if self.is_on_device {
            insts.iter().for_each(|&inst| self.inst(inst));
        } else {
            let (last_use, mut start) = (last_uses(old, region), 0);
            for end in host_positions(old, insts, &last_use) {
                self.stretch(&insts[start..end], |value| last_use.get(&value).is_some_and(|&at| at >= end));
                insts.get(end).inspect(|&&inst| self.inst(inst));
                start = end + 1;
            }
        }
        self.rewriter.values(&old[region].yields)
    }
}

impl Offloader<'_> {
    fn stretch(&mut self, insts: &[Inst], is_output: impl Fn(Value) -> bool) {
        let old = self.rewriter.old;
        if !is_worth_a_launch(old, insts, self.on_host) {
            return insts.iter().for_each(|&inst| self.inst(inst));
        }
        for inst in
            insts.iter().flat_map(|&inst| with_nested(old, inst)).filter(|&inst| old[inst].op.is_access())
        {
            self.on_host.remove(&old[inst].operands[0]);
        }
        // What the host can work out for itself, it need not wait for.
        let (mut offloaded, mut on_device) = (Vec::new(), HashSet::new());
        for &inst in insts {
            if old[inst].op.is_pure() && !old[inst].operands.iter().any(|operand| on_device.contains(operand))
            {
                self.inst(inst);
            } else {
                offloaded.push(inst);
                on_device.extend(old[inst].results.iter().copied());
            }
        }
        let results = offloaded.iter().flat_map(|&inst| &old[inst].results);
        let outputs: Values = results.copied().filter(|&result| is_output(result)).collect();
        self.offload(&offloaded, &outputs);
    }

    /// Each output is the only term of a reduction, which takes its bits as they are.
    fn offload(&mut self, insts: &[Inst], outputs: &[Value]) {
        let old = self.rewriter.old;
        self.rewriter.new.begin(&[Scalar::U32.into()]);
        self.is_on_device = true;
        insts.iter().for_each(|&inst| self.inst(inst));
        self.is_on_device = false;

        let values = self.rewriter.values(outputs);
        self.rewriter.imitate(insts[0]);
        let new = &mut self.rewriter.new;
        let to_bits = |value: Value| match new.scalar(value) {
            ty if ty.is_float() => new.op(Op::Bitcast(ty.unsigned()), &[value]),
            _ => value,
        };
        let terms: Values = values.into_iter().map(to_bits).collect();
        let body = new.end(&terms);
        let mut operands = vec![new.literal(0u32), new.literal(1u32)];
        operands.extend(terms.iter().map(|&term| new.identity(Binary::Or, new.scalar(term))));
        let results =
            new.push(Op::Parallel(vec![Reducer::Fold(Binary::Or); terms.len()]), &operands, &[body]);
        for (&output, bits) in outputs.iter().zip(results) {
            let ty = old.scalar(output);
            let value = if ty.is_float() { self.rewriter.new.op(Op::Bitcast(ty), &[bits]) } else { bits };
            self.rewriter.bind(output, value);
        }
    }
}

/// The positions of the instructions that no stretch can take, in order, and last the region's end.
fn host_positions(f: &Function, insts: &[Inst], last_use: &HashMap<Value, usize>) -> Vec<usize> {
    let mut positions = vec![insts.len()];
    // From the back, since a stretch that ends earlier has more outputs.
    for (at, &inst) in insts.iter().enumerate().rev() {
        let end = positions[positions.len() - 1];
        let is_array_output = |&result: &Value| {
            f.ty(result).is_array() && last_use.get(&result).is_some_and(|&used_at| used_at >= end)
        };
        let stays = match f[inst].op {
            Op::Alloc(_) => true,
            // The host makes it ahead of the stretch.
            Op::Table(_) => false,
            _ => {
                holds_parallel(f, inst)
                    || f[inst].results.iter().any(is_array_output)
                    || with_nested(f, inst).any(|inner| f[inner].op.is_concurrent() || needs_a_heap(f, inner))
            }
        };
        positions.extend(stays.then_some(at));
    }
    positions.reverse();
    positions
}

fn needs_a_heap(f: &Function, inst: Inst) -> bool {
    matches!(f[inst].op, Op::Alloc(_)) && local_bytes(f, inst).is_none()
}

fn is_worth_a_launch(f: &Function, insts: &[Inst], on_host: &HashSet<Value>) -> bool {
    let all = || insts.iter().flat_map(|&inst| with_nested(f, inst));
    let needs_device = |inst: Inst| f[inst].op.is_access() && !on_host.contains(&f[inst].operands[0]);
    all().filter(|&inst| needs_device(inst)).count() > MAX_LONE_ACCESSES
        || all().any(|inst| f[inst].op.is_loop() && f.walk(f[inst].regions[0]).any(needs_device))
}
