//! Takes out what lowering made in case it was wanted.

use super::step::Step;
use crate::isa::{Instr, Opcode, Operand, Reg};

/// Keeps the steps with an effect, and all that write a register which a kept one reads.
pub fn remove_unused(steps: &mut Vec<Step>) {
    // A list for each register, through the steps that write it.
    let (mut last_writer, mut earlier_writer) = (foldhash::HashMap::default(), vec![None; steps.len()]);
    let mut is_kept = Vec::from_iter(steps.iter().map(|step| !step.only_computes()));
    for (at, step) in steps.iter().enumerate().filter(|&(at, _)| !is_kept[at]) {
        earlier_writer[at] = step.result().and_then(|reg| last_writer.insert(reg, at));
    }
    let mut pending = Vec::from_iter((0..steps.len()).filter(|&at| is_kept[at]));
    while let Some(at) = pending.pop() {
        for reg in steps[at].sources() {
            for writer in std::iter::successors(last_writer.remove(&reg), |&writer| earlier_writer[writer]) {
                is_kept[writer] = true;
                pending.push(writer);
            }
        }
    }
    let mut is_kept = is_kept.into_iter();
    steps.retain(|_| is_kept.next() == Some(true));
}

/// Computes a value straight into the variable that it is copied to, where nothing between the two touches that.
pub fn merge_copies(steps: &mut Vec<Step>, registers: usize) {
    let (mut writers, mut last_use) = (vec![0_u32; registers], vec![0; registers]);
    for (at, step) in steps.iter().enumerate() {
        step.sources().into_iter().for_each(|reg| last_use[reg.index()] = at);
        step.result().into_iter().for_each(|reg| writers[reg.index()] += 1);
    }
    let mut names = Vec::from_iter((0..registers as u32).map(Reg));
    let (mut written, mut touched, mut junction) = (vec![0; registers], vec![0; registers], 0);
    for (at, step) in steps.iter().enumerate() {
        if let Some(&Instr { op: Opcode::Mov, d, b: Operand::Reg(from), .. }) = step.instr()
            && let source = from.index()
            && from.is_vector() == d.is_vector()
            && (writers[source], last_use[source]) == (1, at)
            && written[source] > junction
            && written[source] >= touched[d.index()]
        {
            names[source] = d;
            // So that `d` is not merged in turn.
            writers[d.index()] += 1;
        }
        junction = if step.is_junction() { at } else { junction };
        step.sources().into_iter().chain(step.result()).for_each(|reg| touched[reg.index()] = at);
        step.result().into_iter().for_each(|reg| written[reg.index()] = at);
    }
    steps.retain_mut(|step| {
        step.rename(|reg| names[reg.index()]);
        !step.instr().is_some_and(|instr| instr.op == Opcode::Mov && instr.b == instr.d.into())
    });
}
