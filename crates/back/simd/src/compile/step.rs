//! Code before it has real registers.
//!
//! Control flow is structured. A register is first named where it is written, and one that a loop carries is written before
//! that loop. So a register's life is one stretch of the code.

use crate::isa::{Instr, Label, Opcode, Operand, Reg, Unit};
use foldhash::HashMap;
use smallvec::SmallVec;

#[derive(Clone, Debug)]
pub enum Step {
    Label(Label),
    Instr(Instr, Area),
    Trap(Trap),
}

/// The memory that an instruction reads or writes. Two areas never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    Nowhere,
    /// The arrays of one class.
    Arrays(trefoil_ir::Value),
    FaultRecord,
    /// What the elements hand to the sequencer.
    Rows,
    /// Parameters and results.
    Slots,
    /// What passes to a routine and back.
    Call,
}

/// Sends a message and halts, unless a condition holds. Its code stands out of the way.
#[derive(Clone, Debug)]
pub struct Trap {
    pub holds: Reg,
    pub words: Vec<Operand>,
    /// Where to go instead if the first element has recorded a fault.
    pub earlier: Option<Label>,
}

impl Step {
    /// The registers that it reads, each once.
    pub fn sources(&self) -> SmallVec<[Reg; 4]> {
        let mut sources: SmallVec<_> = match self {
            Self::Label(_) => SmallVec::new(),
            Self::Instr(instr, _) => instr.sources().collect(),
            Self::Trap(trap) => trap
                .words
                .iter()
                .filter_map(|word| word.reg())
                .chain([trap.holds])
                .filter(|reg| reg.number() > 0)
                .collect(),
        };
        sources.sort_unstable();
        sources.dedup();
        sources
    }

    pub fn instr(&self) -> Option<&Instr> {
        if let Self::Instr(instr, _) = self { Some(instr) } else { None }
    }

    pub fn result(&self) -> Option<Reg> {
        self.instr()?.result()
    }

    /// Whether all that it does is to give a register a value.
    pub fn only_computes(&self) -> bool {
        self.instr().is_some_and(|instr| instr.result().is_some() && instr.op != Opcode::Receive)
    }

    /// Whether control may arrive or leave here, and go on.
    pub fn is_junction(&self) -> bool {
        matches!(self, Self::Label(_)) || self.instr().is_some_and(|instr| instr.op.unit() == Unit::Branch)
    }

    pub fn rename(&mut self, new: impl Fn(Reg) -> Reg) {
        let operand =
            |operand: &mut Operand| *operand = operand.reg().map_or(*operand, |reg| new(reg).into());
        match self {
            Self::Label(_) => {}
            Self::Instr(instr, _) => {
                [instr.d, instr.a, instr.c] = [instr.d, instr.a, instr.c].map(&new);
                operand(&mut instr.b);
            }
            Self::Trap(trap) => {
                trap.holds = new(trap.holds);
                trap.words.iter_mut().for_each(operand);
            }
        }
    }
}

/// From the step that first writes a register to the last after which it is needed.
#[derive(Clone, Copy, Debug)]
pub struct Life {
    pub first: usize,
    pub last: usize,
    /// Its uses, of which those in loops count more.
    pub weight: f32,
}

/// By [`Reg::index`], for the registers that are used.
pub fn lives(steps: &[Step], registers: usize) -> Vec<Option<Life>> {
    let (mut labels, mut ends) = (HashMap::default(), HashMap::default());
    for (at, step) in steps.iter().enumerate() {
        match *step {
            Step::Label(label) => _ = labels.insert(label, at),
            Step::Instr(Instr { b: Operand::Symbol(target, _), .. }, _) if step.is_junction() => {
                ends.extend(labels.get(&target).map(|&head| (head, at)));
            }
            _ => {}
        }
    }
    let (mut lives, mut loops) = (vec![None::<Life>; registers], Vec::<(usize, usize)>::new());
    for (at, step) in steps.iter().enumerate() {
        while loops.pop_if(|&mut (_, end)| end < at).is_some() {}
        if let Step::Label(_) = step {
            loops.extend(ends.get(&at).map(|&end| (at, end)));
        }
        let weight = 8_f32.powi(loops.len().min(16) as i32);
        for reg in step.sources().into_iter().chain(step.result()) {
            let life = lives[reg.index()].get_or_insert(Life { first: at, last: at, weight: 0.0 });
            // What was there before a loop must last through all its trips.
            let outermost = loops.get(loops.partition_point(|&(head, _)| head < life.first));
            life.last = life.last.max(outermost.map_or(at, |&(_, end)| end));
            life.weight += weight;
        }
    }
    lives
}
