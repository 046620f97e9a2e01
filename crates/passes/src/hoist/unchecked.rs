//! Copies the version of a loop's body that a proof allows.

use super::{
    guard,
    proof::{Change, Proof},
};
use trefoil_ir::{Binary, Inst, Op, Rewrite, Rewriter, Scalar, Value, Values};

/// How many operations deep arithmetic is redone in 32 bits.
const MAX_NARROWED_DEPTH: u32 = 4;

pub(crate) struct Unchecked<'a, 'r> {
    pub rewriter: &'r mut Rewriter<'a>,
    pub proof: &'r Proof,
}

impl<'a> Rewrite<'a> for Unchecked<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        let value = match self.proof.change(inst) {
            None => return self.copy(inst),
            Some(Change::Drop) => return,
            Some(&Change::Truth(holds)) => self.rewriter.new.literal(holds),
            Some(Change::Number(poly)) => guard::wrapping(self.rewriter, poly, old.scalar(data.results[0])),
            Some(Change::Narrow) => {
                let operands = self.rewriter.values(&data.operands);
                let operands: Values =
                    operands.iter().map(|&x| self.low_half(x, MAX_NARROWED_DEPTH)).collect();
                let result = self.rewriter.new.op(data.op.clone(), &operands);
                self.rewriter.new.cast(old.scalar(data.results[0]), result)
            }
        };
        self.rewriter.bind(data.results[0], value);
    }
}

impl Unchecked<'_, '_> {
    /// A new value as an `i32`. The low half of a sum or product depends only on its operands' low halves.
    fn low_half(&mut self, value: Value, depth: u32) -> Value {
        use Binary::{Add, And, Mul, Or, Sub, Xor};
        match self.rewriter.new.expression(value) {
            Some((&Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor)), &[a, b])) if depth > 0 => {
                let [a, b] = [a, b].map(|operand| self.low_half(operand, depth - 1));
                self.rewriter.new.binary(op, a, b)
            }
            _ => self.rewriter.new.cast(Scalar::I32, value),
        }
    }
}
