//! Gives each register of the steps a real one, or a place in memory, and writes the instructions.
//!
//! One scan goes through the lives in order. When a file is full, the life that is used least for its length is spilled as a whole.

use super::{
    code::Code,
    routines::RETURN_WORD,
    step::{Life, Step, Trap, lives},
};
use crate::{
    Assembly, Config,
    assembly::{Datum, Line},
    isa::{Instr, Label, Opcode, Operand, Reg},
};
use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

/// The first registers of each file, after the one that cannot be written, are kept for operands that were spilled.
const SPARE: u32 = 3;

/// The numbers of the registers that hold the function's values, and those of its routines.
pub fn share_registers(config: &Config, has_routines: bool) -> [Range<u32>; 2] {
    let (first, end) = (1 + SPARE, config.registers());
    let border = if has_routines { end - (end - first) / 2 } else { end };
    [first..border, border..end]
}

#[derive(Clone, Copy)]
enum Home {
    Register(Reg),
    /// It is made again wherever it is used.
    Constant(Operand),
    Private(u32),
    /// So many bytes into the main memory for spills.
    Main(u32),
}

/// Each part has its steps and the numbers of its registers. They use the first `private_words` of the elements' private memory.
pub fn allocate(
    mut code: Code,
    parts: Vec<(Vec<Step>, Range<u32>)>,
    private_words: u32,
    config: &Config,
) -> Assembly {
    let homes = Vec::from_iter((0..code.registers as u32).map(|at| Home::Register(Reg(at))));
    let mut places =
        Places { homes, private_words: [0, private_words], main_bytes: 0, elements: config.elements };
    // Routines run most, and so are first to get private memory.
    parts.iter().rev().for_each(|(steps, numbers)| places.choose(steps, numbers));
    let Places { homes, main_bytes, .. } = places;
    let spills = code.label("spills");
    code.define(spills, Datum::Zeros(main_bytes.into()));
    let (mut writer, mut traps) = (Writer { homes, spills, lines: Vec::new() }, Vec::new());
    for step in parts.into_iter().flat_map(|(steps, _)| steps) {
        match step {
            Step::Label(label) => writer.label(label),
            Step::Instr(instr, _) => writer.instr(instr),
            Step::Trap(trap) => {
                let label = code.label("trap");
                writer.instr(Instr { b: label.into(), c: trap.holds, ..Instr::new(Opcode::IfNot) });
                traps.push((label, trap));
            }
        }
    }
    traps.into_iter().for_each(|(label, trap)| writer.trap(label, trap));
    Assembly { code: writer.lines, ..code.assembly }
}

struct Places {
    /// By [`Reg::index`].
    homes: Vec<Home>,
    /// What is taken of the sequencer's private memory, and of the elements'.
    private_words: [u32; 2],
    main_bytes: u32,
    elements: u32,
}

impl Places {
    fn choose(&mut self, steps: &[Step], numbers: &Range<u32>) {
        let (lives, mut constants) = (lives(steps, self.homes.len()), vec![None; self.homes.len()]);
        for (at, (instr, d)) in
            steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.instr().zip(step.result())?)))
        {
            let is_first = lives[d.index()].is_some_and(|life| life.first == at);
            constants[d.index()] =
                (is_first && instr.op == Opcode::Mov && instr.b.reg().is_none()).then_some(instr.b);
        }
        for (file, bytes) in [(0, 4), (1, 4 * self.elements)] {
            let mut own = Vec::from_iter(
                (file..lives.len()).step_by(2).filter_map(|index| Some((index, lives[index]?))),
            );
            own.sort_by_key(|(_, life)| life.first);
            let free = numbers.clone().rev().map(|number| Reg::new(number, file == 1)).collect();
            let mut spilled = scan(&own, free, |index| constants[index].is_some(), &mut self.homes);
            spilled.retain(|&(index, _)| {
                constants[index].map(|constant| self.homes[index] = Home::Constant(constant)).is_none()
            });
            let (slots, first_word, first_byte) =
                (slots(&mut spilled), self.private_words[file], self.main_bytes);
            for (&(index, _), word) in spilled.iter().zip(slots.into_iter().map(|slot| first_word + slot)) {
                self.private_words[file] = self.private_words[file].max(word + 1).min(RETURN_WORD);
                self.homes[index] = word.checked_sub(RETURN_WORD).map_or(Home::Private(word), |beyond| {
                    self.main_bytes = self.main_bytes.max(first_byte + (beyond + 1) * bytes);
                    Home::Main(first_byte + beyond * bytes)
                });
            }
        }
    }
}

/// Gives the lives that got no register.
fn scan(
    lives: &[(usize, Life)],
    mut free: Vec<Reg>,
    is_constant: impl Fn(usize) -> bool,
    homes: &mut [Home],
) -> Vec<(usize, Life)> {
    let worth = |(index, life): (usize, Life)| {
        life.weight / (life.last - life.first + 1) as f32 / if is_constant(index) { 4.0 } else { 1.0 }
    };
    let (mut active, mut spilled) = (Vec::<((usize, Life), Reg)>::new(), Vec::new());
    for &new in lives {
        // An instruction reads before it writes, so its result may take an operand's register.
        free.extend(active.extract_if(.., |((_, life), _)| life.last <= new.1.first).map(|(_, reg)| reg));
        let reg = free.pop().or_else(|| {
            let least = (0..active.len()).min_by(|&a, &b| worth(active[a].0).total_cmp(&worth(active[b].0)));
            let (evicted, reg) =
                active.swap_remove(least.filter(|&least| worth(active[least].0) < worth(new))?);
            spilled.push(evicted);
            Some(reg)
        });
        match reg {
            Some(reg) => {
                homes[new.0] = Home::Register(reg);
                active.push((new, reg));
            }
            None => spilled.push(new),
        }
    }
    spilled
}

/// Sorts the lives, and numbers them so that those which overlap differ.
fn slots(lives: &mut [(usize, Life)]) -> Vec<u32> {
    lives.sort_by_key(|(_, life)| life.first);
    let (mut taken, mut free) = (BinaryHeap::<Reverse<(usize, u32)>>::new(), BinaryHeap::new());
    let slot = |(_, life): &(usize, Life)| {
        while let Some(&Reverse((_, slot))) = taken.peek().filter(|Reverse((last, _))| *last <= life.first) {
            taken.pop();
            free.push(Reverse(slot));
        }
        let slot = free.pop().map_or(taken.len() as u32, |Reverse(slot)| slot);
        taken.push(Reverse((life.last, slot)));
        slot
    };
    lives.iter().map(slot).collect()
}

struct Writer {
    homes: Vec<Home>,
    spills: Label,
    lines: Vec<Line>,
}

impl Writer {
    fn push(&mut self, op: Opcode, d: Reg, a: Reg, b: impl Into<Operand>) {
        self.lines.push(Line::Instr(Instr { d, a, b: b.into(), ..Instr::new(op) }));
    }

    fn label(&mut self, label: Label) {
        self.lines.pop_if(
            |line| matches!(line, Line::Instr(instr) if instr.op == Opcode::Jump && instr.b == label.into()),
        );
        self.lines.push(Line::Label(label));
    }

    /// A real register with the value of this one. It may use the `nth` spare.
    fn read(&mut self, reg: Reg, nth: u32) -> Reg {
        let (op, b) = match self.homes[reg.index()] {
            Home::Register(real) => return real,
            Home::Constant(constant) => (Opcode::Mov, constant),
            Home::Private(word) => (Opcode::Get, word.into()),
            Home::Main(bytes) => (
                if reg.is_vector() { Opcode::LoadRow32 } else { Opcode::Load32 },
                Operand::Symbol(self.spills, bytes),
            ),
        };
        let spare = Reg::new(1 + nth, reg.is_vector());
        self.push(op, spare, Reg::ZERO, b);
        spare
    }

    fn instr(&mut self, instr: Instr) {
        let (is_vector, home) = (instr.d.is_vector(), self.homes[instr.d.index()]);
        let (d, saves) = match home {
            Home::Constant(_) => return,
            Home::Register(real) => (real, None),
            Home::Private(word) => {
                (Reg::new(1, is_vector), Some(([Opcode::Put, Opcode::PutEach], word.into())))
            }
            Home::Main(bytes) => (
                Reg::new(1, is_vector),
                Some(([Opcode::Store32, Opcode::StoreRow32], Operand::Symbol(self.spills, bytes))),
            ),
        };
        let (a, b) = (self.read(instr.a, 0), instr.b.reg().map_or(instr.b, |reg| self.read(reg, 1).into()));
        let c = self.read(instr.c, 2);
        if instr.op != Opcode::Mov || b != d.into() {
            self.lines.push(Line::Instr(Instr { op: instr.op, d, a, b, c }));
        }
        saves
            .into_iter()
            .for_each(|(ops, place)| self.push(ops[usize::from(is_vector)], Reg::ZERO, d, place));
    }

    fn trap(&mut self, label: Label, trap: Trap) {
        let [scalar, vector] = [false, true].map(|is_vector| Reg::new(1, is_vector));
        self.label(label);
        if let Some(report) = trap.earlier {
            self.push(Opcode::Get, vector, Reg::ZERO, 0);
            self.push(Opcode::First, scalar, vector, Reg::ZERO);
            self.push(Opcode::Ne, scalar, scalar, 0);
            self.lines.push(Line::Instr(Instr { b: report.into(), c: scalar, ..Instr::new(Opcode::If) }));
        }
        for word in trap.words {
            let reg = word.reg().map(|reg| self.read(reg, 0)).unwrap_or_else(|| {
                self.push(Opcode::Mov, scalar, Reg::ZERO, word);
                scalar
            });
            self.push(Opcode::Send, Reg::ZERO, reg, Reg::ZERO);
        }
        self.lines.push(Line::Instr(Instr::new(Opcode::Halt)));
    }
}
