//! The IR's arithmetic on floats: by the elements' unit where that has it, and else by soft float.

use super::{
    code::{Code, ONE, ZERO},
    integers::Number,
};
use crate::isa::{Opcode, Operand};
use foldhash::HashMap;
use std::rc::Rc;
use trefoil_ir::{Binary, Compare, Function, Op, Scalar, Unary, Value};
use trefoil_passes::analysis::Ranges;

const SIGN: u32 = 1 << 31;

/// The definitions that were needed so far, by their operation and its first operand's type.
pub type SoftFloats = HashMap<(Op, Scalar), Rc<(Function, Ranges)>>;

impl Code {
    pub fn on_floats(&mut self, op: &Op, operands: &[Number]) -> Number {
        let built_in = self.on_sign(op, operands).or_else(|| self.in_hardware(op, operands));
        built_in.or_else(|| self.call_routine(op, operands)).unwrap_or_else(|| self.in_software(op, operands))
    }

    fn on_sign(&mut self, op: &Op, operands: &[Number]) -> Option<Number> {
        let (x, top) = (operands[0], |x: Number| if x.is_long() { x.high } else { x.low });
        let word = match op {
            Op::Unary(Unary::Neg) => self.op(Opcode::Xor, top(x), SIGN),
            Op::Unary(Unary::Abs) => self.op(Opcode::And, top(x), !SIGN),
            Op::Binary(Binary::CopySign) => {
                let (magnitude, sign) =
                    (self.op(Opcode::And, top(x), !SIGN), self.op(Opcode::And, top(operands[1]), SIGN));
                self.op(Opcode::Or, magnitude, sign)
            }
            _ => return None,
        };
        Some(if x.is_long() { Number { high: word, ..x } } else { Number { low: word, ..x } })
    }

    fn in_hardware(&mut self, op: &Op, operands: &[Number]) -> Option<Number> {
        let (x, word) = (operands[0], |at: usize| operands.get(at).map_or(ZERO, |operand| operand.low));
        let instruction =
            match op {
                _ if !self.has_floats => return None,
                Op::Cast(Scalar::F32) if x.ty.is_int() && x.high == ZERO => {
                    if x.ty.is_signed() && !x.is_long() { Opcode::FromSigned } else { Opcode::FromUnsigned }
                }
                _ if x.ty != Scalar::F32 => return None,
                Op::Unary(Unary::Sqrt) => Opcode::FSqrt,
                Op::Binary(Binary::Add) => Opcode::FAdd,
                Op::Binary(Binary::Sub) => Opcode::FSub,
                Op::Binary(Binary::Mul) => Opcode::FMul,
                Op::Binary(Binary::Div) => Opcode::FDiv,
                Op::Fma => return Some(Number::word(Scalar::F32, self.multiply_add([0, 1, 2].map(word)))),
                &Op::Compare(op) => return Some(Number::truth(self.compare_singles(op, word(0), word(1)))),
                _ => return None,
            };
        Some(Number::word(Scalar::F32, self.op(instruction, word(0), word(1))))
    }

    fn compare_singles(&mut self, op: Compare, a: Operand, b: Operand) -> Operand {
        match op {
            Compare::Eq => self.op(Opcode::FEq, a, b),
            Compare::Lt => self.op(Opcode::FLt, a, b),
            Compare::Le => self.op(Opcode::FLe, a, b),
            Compare::Gt | Compare::Ge => self.compare_singles(op.swapped(), b, a),
            Compare::Ne => {
                let is_equal = self.op(Opcode::FEq, a, b);
                self.op(Opcode::Xor, is_equal, ONE)
            }
        }
    }

    pub fn in_software(&mut self, op: &Op, operands: &[Number]) -> Number {
        let definition =
            self.soft_floats.entry((op.clone(), operands[0].ty)).or_insert_with_key(|(op, ty)| {
                let f = trefoil_math::soft_float(op, *ty).expect("it computes with floats");
                let ranges = Ranges::new(&f);
                Rc::new((f, ranges))
            });
        let (f, ranges) = &*definition.clone();
        let mut numbers = vec![Number::truth(ZERO); f.value_count()];
        let index = |value: Value| value.as_u32() as usize;
        let get =
            |numbers: &[Number], value: Value| f.constant(value).map_or(numbers[index(value)], Number::from);
        f.params().iter().zip(operands).for_each(|(&param, &operand)| numbers[index(param)] = operand);
        for inst in f[f.body].insts.iter().map(|&inst| &f[inst]) {
            let operands: smallvec::SmallVec<[Number; 3]> =
                inst.operands.iter().map(|&operand| get(&numbers, operand)).collect();
            numbers[index(inst.results[0])] =
                self.compute(&inst.op, &operands).within(|| ranges.of(f, inst.results[0]));
        }
        get(&numbers, f[f.body].yields[0])
    }
}
