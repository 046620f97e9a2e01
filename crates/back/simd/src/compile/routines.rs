//! Soft float as routines, for a function that would be too long with a copy for each operation.
//!
//! Operands, the result and the place to return to pass through the last words of private memory. Routines have registers of
//! their own, so a call disturbs nothing.

use super::{
    code::{Code, ONE, ZERO},
    integers::Number,
    step::{Area, Step},
};
use crate::isa::{Label, Opcode, Operand, PRIVATE_WORDS};
use foldhash::{HashMap, HashSet};
use trefoil_ir::{Function, Op, Scalar};

/// The first private word that calls use. Three operands of two words follow it.
pub const RETURN_WORD: u32 = PRIVATE_WORDS - 7;
/// So many steps of soft float leave room for the rest in the cache of instructions.
const MAX_INLINED: usize = 1200;
/// A call takes about as long as this.
const MIN_ROUTINE: usize = 48;

#[derive(Default)]
pub struct Routines {
    /// The operations that are called, each with its first operand's type.
    chosen: HashSet<(Op, Scalar)>,
    /// Those made so far, for vectors or for scalars, each with the type of its result.
    made: HashMap<(Op, Scalar, bool), (Label, Scalar)>,
    pub steps: Vec<Step>,
}

fn operand_word(nth: usize) -> Operand {
    (RETURN_WORD + 1 + nth as u32).into()
}

impl Code {
    pub fn choose_routines(&mut self, f: &Function) {
        let mut uses = HashMap::<(Op, Scalar), (usize, usize)>::default();
        for inst in
            f.walk(f.body).map(|inst| &f[inst]).filter(|inst| inst.op.is_pure() && inst.op != Op::Select)
        {
            let is_float =
                |&value: &_| f.ty(value) == Scalar::F32.into() || f.ty(value) == Scalar::F64.into();
            if !inst.operands.is_empty() && inst.operands.iter().chain(&inst.results).any(is_float) {
                let types = || inst.operands.iter().map(|&operand| f.scalar(operand));
                let key = (inst.op.clone(), f.scalar(inst.operands[0]));
                uses.entry(key).or_insert_with(|| (0, self.size_inline(&inst.op, types()))).0 += 1;
            }
        }
        uses.retain(|_, &mut (_, size)| size >= MIN_ROUTINE);
        if uses.values().map(|(count, size)| count * size).sum::<usize>() > MAX_INLINED {
            self.routines.chosen =
                uses.into_iter().filter(|(_, (count, _))| *count > 1).map(|(key, _)| key).collect();
        }
    }

    fn size_inline(&mut self, op: &Op, types: impl Iterator<Item = Scalar>) -> usize {
        let operands = Vec::from_iter(types.map(|ty| self.variable(ty, false, true)));
        self.aside(|code| _ = code.compute(op, &operands)).len()
    }

    /// The result, if the operation is among those that are called.
    pub fn call_routine(&mut self, op: &Op, operands: &[Number]) -> Option<Number> {
        let (ty, is_vector) = (operands[0].ty, operands.iter().any(|operand| operand.is_vector()));
        if !self.routines.chosen.contains(&(op.clone(), ty)) {
            return None;
        }
        let known = self.routines.made.get(&(op.clone(), ty, is_vector)).copied();
        let (routine, result) = known.unwrap_or_else(|| self.make_routine(op, operands, is_vector));
        self.routines.made.insert((op.clone(), ty, is_vector), (routine, result));
        self.put_operands(operands, is_vector);
        let back = self.label("back");
        self.effect(Opcode::Put, [back.into(), RETURN_WORD.into(), ONE], Area::Call);
        self.jump_when(ONE, true, routine);
        self.place(back);
        Some(self.get_operand(result, 0, is_vector))
    }

    fn put_operands(&mut self, operands: &[Number], is_vector: bool) {
        let put = if is_vector { Opcode::PutEach } else { Opcode::Put };
        for (nth, operand) in operands.iter().enumerate() {
            operand
                .words()
                .zip(2 * nth..)
                .for_each(|(word, at)| self.effect(put, [word, operand_word(at), ONE], Area::Call));
        }
    }

    fn get_operand(&mut self, ty: Scalar, nth: usize, is_vector: bool) -> Number {
        let mut get = |at| self.fetch(Opcode::Get, is_vector, [ZERO, operand_word(at), ZERO], Area::Call);
        Number { ty, low: get(2 * nth), high: if ty.bits() > 32 { get(2 * nth + 1) } else { ZERO } }
    }

    fn make_routine(&mut self, op: &Op, like: &[Number], is_vector: bool) -> (Label, Scalar) {
        let (label, mut ty) = (self.label("soft_float"), like[0].ty);
        let steps = self.aside(|code| {
            code.place(label);
            let operands = Vec::from_iter(
                like.iter().enumerate().map(|(nth, like)| code.get_operand(like.ty, nth, is_vector)),
            );
            let result = code.in_software(op, &operands);
            code.put_operands(&[result], is_vector);
            let back = code.fetch(Opcode::Get, false, [ZERO, RETURN_WORD.into(), ZERO], Area::Call);
            code.effect(Opcode::Jump, [ZERO, back, ZERO], Area::Nowhere);
            ty = result.ty;
        });
        self.routines.steps.extend(steps);
        (label, ty)
    }
}
