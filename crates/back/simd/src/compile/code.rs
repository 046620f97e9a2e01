//! Appends steps. It folds constants, shares equal computations, and puts operands where instructions take them.
//!
//! An instruction is a vector's if an operand is a vector. A *variable* is a register that is written more than once. Whatever
//! is computed from one must be in a [scope](Code::open_scope) that ends before the variable is read anew.

use super::{
    floats::SoftFloats,
    routines::Routines,
    step::{Area, Step},
};
use crate::{
    Assembly,
    assembly::{Datum, is_name},
    isa::{Instr, Label, Opcode, Operand, Reg},
};
use foldhash::HashMap;
use std::mem::take;

pub const ZERO: Operand = Operand::Number(0);
pub const ONE: Operand = Operand::Number(1);
pub const LANE: Operand = Operand::Reg(Reg::LANE);

type Computation = (Opcode, [Operand; 3]);

#[derive(Default)]
pub struct Code {
    /// All but its code.
    pub assembly: Assembly,
    pub steps: Vec<Step>,
    /// The indices of all registers lie below this.
    pub registers: usize,
    pub has_floats: bool,
    pub soft_floats: SoftFloats,
    pub routines: Routines,
    known: HashMap<Computation, Reg>,
    /// The keys of `known`, from the oldest.
    learnt: Vec<Computation>,
    /// The names that are taken, each with the last number that was put after it.
    names: HashMap<String, u32>,
}

impl Code {
    pub fn new(assembly: Assembly, has_floats: bool) -> Self {
        Self { assembly, has_floats, registers: 2, ..Self::default() }
    }

    pub fn register(&mut self, is_vector: bool) -> Reg {
        self.registers += 2;
        Reg::new(self.registers as u32 / 2 - 1, is_vector)
    }

    /// A new symbol, with this name if that is free and can be one.
    pub fn label(&mut self, wanted: &str) -> Label {
        let stem = if is_name(wanted) { wanted } else { "value" };
        let mut name = stem.to_owned();
        while self.names.contains_key(&name) {
            let count = self.names.entry(stem.into()).and_modify(|count| *count += 1).or_default();
            name = format!("{stem}.{count}");
        }
        self.names.insert(name.clone(), 0);
        self.assembly.label(name)
    }

    /// Puts a datum under a label, aligned for any type.
    pub fn define(&mut self, label: Label, datum: Datum) {
        self.assembly.data.extend([Datum::Align(8), Datum::Label(label), datum]);
    }

    pub fn place(&mut self, label: Label) {
        self.steps.push(Step::Label(label));
    }

    /// Give the result to [`close_scope`](Self::close_scope), which forgets all computations since.
    pub fn open_scope(&self) -> usize {
        self.learnt.len()
    }

    pub fn close_scope(&mut self, scope: usize) {
        self.learnt.drain(scope..).for_each(|computation| _ = self.known.remove(&computation));
    }

    /// Gives the steps that `make` appends, which share nothing with the others.
    pub fn aside(&mut self, make: impl FnOnce(&mut Self)) -> Vec<Step> {
        let outer = (take(&mut self.steps), take(&mut self.known), take(&mut self.learnt));
        make(self);
        let steps = take(&mut self.steps);
        (self.steps, self.known, self.learnt) = outer;
        steps
    }

    /// Appends an instruction as it is. `c` is a mask for one that takes any, and else 0 if it is not used.
    pub fn push(&mut self, op: Opcode, d: Reg, [a, b, c]: [Operand; 3], area: Area) {
        let c = match c {
            ONE if op.takes_mask() => Reg::ZERO,
            ZERO if op.takes_mask() => self.copy(ZERO, false),
            _ => self.in_register(c),
        };
        let (a, uses_b) =
            (self.in_register(a), op.definition().operands.iter().any(|spec| spec.ends_with(['b', 't'])));
        self.steps
            .push(Step::Instr(Instr { op, d, a, b: if uses_b { b } else { Reg::ZERO.into() }, c }, area));
    }

    /// One without a result.
    pub fn effect(&mut self, op: Opcode, operands: [Operand; 3], area: Area) {
        self.push(op, Reg::ZERO, operands, area);
    }

    /// One whose result is never shared.
    pub fn fetch(&mut self, op: Opcode, is_vector: bool, operands: [Operand; 3], area: Area) -> Operand {
        let d = self.register(is_vector);
        self.push(op, d, operands, area);
        d.into()
    }

    pub fn copy(&mut self, word: Operand, is_vector: bool) -> Reg {
        let d = self.register(is_vector);
        self.push(Opcode::Mov, d, [ZERO, word, ZERO], Area::Nowhere);
        d
    }

    pub fn in_register(&mut self, word: Operand) -> Reg {
        match word {
            ZERO => Reg::ZERO,
            Operand::Reg(reg) => reg,
            _ => self.shared(Opcode::Mov, [ZERO, word, ZERO]),
        }
    }

    fn shared(&mut self, op: Opcode, operands: [Operand; 3]) -> Reg {
        if let Some(&reg) = self.known.get(&(op, operands)) {
            return reg;
        }
        let d = self.register(op != Opcode::Any && operands.iter().any(|operand| operand.is_vector()));
        self.push(op, d, operands, Area::Nowhere);
        self.known.insert((op, operands), d);
        self.learnt.push((op, operands));
        d
    }

    /// The result of an instruction that computes from `a` and `b`.
    pub fn op(&mut self, op: Opcode, a: Operand, b: impl Into<Operand>) -> Operand {
        use {Opcode::*, Operand::*};
        let b = b.into();
        if let (Number(_) | Symbol(..), Reg(_)) | (Number(_), Symbol(..)) = (a, b)
            && let Some(op) = swapped(op)
        {
            return self.op(op, b, a);
        }
        match (op, a, b) {
            (_, Number(a), Number(b)) => Number(op.compute(a, b, 0).expect("it computes")),

            (Add, Symbol(label, offset), Number(more)) => Symbol(label, offset.wrapping_add(more)),
            (Add | Sub | Or | Xor | AndNot, _, ZERO) | (And, _, Number(u32::MAX)) | (Mul, _, ONE) => a,
            (Shl | Shr | Sar, _, Number(count)) if count % 32 == 0 => a,
            (And | Mul | LtU, _, ZERO) | (MulHigh, _, ZERO | ONE) | (Shl | Shr | Sar | AndNot, ZERO, _) => {
                ZERO
            }
            (GeU, _, ZERO) => ONE,
            (Mul, _, Number(factor)) if factor.is_power_of_two() => self.op(Shl, a, factor.ilog2()),
            (And | Or, ..) if a == b => a,
            (Sub | Xor | AndNot | Eq | Ne | Lt | Le | Gt | Ge | LtU | LeU | GtU | GeU, ..) if a == b => {
                self.op(op, ZERO, ZERO)
            }
            _ => self.shared(op, [a, b, ZERO]).into(),
        }
    }

    pub fn multiply_add(&mut self, [a, b, c]: [Operand; 3]) -> Operand {
        self.shared(Opcode::FMulAdd, if a.reg().is_some() { [a, b, c] } else { [b, a, c] }).into()
    }

    /// By the condition's lowest bit.
    pub fn select(&mut self, condition: Operand, a: Operand, b: Operand) -> Operand {
        match (condition, a) {
            (Operand::Number(number), _) => [b, a][number as usize & 1],
            _ if a == b => a,
            (_, Operand::Reg(_) | ZERO) => self.shared(Opcode::Select, [a, b, condition]).into(),
            _ => self.shared(Opcode::Unless, [b, a, condition]).into(),
        }
    }

    /// For truth values, which are 0 or 1.
    pub fn both(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (ONE, other) | (other, ONE) => other,
            _ => self.op(Opcode::And, a, b),
        }
    }

    /// Whether a truth value holds in any element.
    pub fn any(&mut self, holds: Operand) -> Operand {
        if holds.is_vector() { self.shared(Opcode::Any, [ZERO, ZERO, holds]).into() } else { holds }
    }

    /// Goes to the target if a scalar truth value is `when`.
    pub fn jump_when(&mut self, condition: Operand, when: bool, target: Label) {
        let (op, condition) = match condition {
            Operand::Number(number) if (number & 1 == 1) != when => return,
            Operand::Number(_) => (Opcode::Jump, ZERO),
            _ => (if when { Opcode::If } else { Opcode::IfNot }, condition),
        };
        self.effect(op, [ZERO, target.into(), condition], Area::Nowhere);
    }

    /// Gives all variables their words at once.
    pub fn assign(&mut self, pairs: impl IntoIterator<Item = (Reg, Operand)>) {
        let mut pairs = Vec::from_iter(pairs.into_iter().filter(|&(variable, word)| word != variable.into()));
        let written = foldhash::HashSet::from_iter(pairs.iter().map(|&(variable, _)| variable));
        for (_, word) in
            pairs.iter_mut().filter(|(_, word)| word.reg().is_some_and(|reg| written.contains(&reg)))
        {
            *word = self.copy(*word, word.is_vector()).into();
        }
        for (variable, word) in pairs {
            debug_assert!(variable.is_vector() || !word.is_vector(), "a scalar cannot take a vector");
            self.push(Opcode::Mov, variable, [ZERO, word, ZERO], Area::Nowhere);
        }
    }

    /// Ends a trip of a loop.
    pub fn assign_and_repeat(&mut self, pairs: Vec<(Reg, Operand)>, mut again: Operand, head: Label) {
        if pairs.iter().any(|&(variable, _)| again == variable.into()) {
            again = self.copy(again, false).into();
        }
        self.assign(pairs);
        self.jump_when(again, true, head);
    }
}

/// The instruction that gives the same with `a` and `b` exchanged.
fn swapped(op: Opcode) -> Option<Opcode> {
    use Opcode::*;
    let pairs = [(Lt, Gt), (Le, Ge), (LtU, GtU), (LeU, GeU)].into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
    let commutes = matches!(op, Add | And | Or | Xor | Eq | Ne | Mul | MulHigh | FAdd | FMul | FEq);
    pairs.chain(commutes.then_some((op, op))).find(|&(own, _)| own == op).map(|(_, other)| other)
}
