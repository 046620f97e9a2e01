//! Copies the version of a loop's body that a proof allows.

use super::{
    guard,
    proof::{Change, Proof},
};
use crate::analysis::{Atom, Poly};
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
        for &load in self.proof.loads_ahead_of(inst) {
            let operands = self.rewriter.values(&old[load].operands);
            self.rewriter.new.op(old[load].op.clone(), &operands);
        }
        let value = match self.proof.change(inst) {
            None => return self.copy(inst),
            Some(Change::Drop) => return,
            Some(Change::BothArms) => {
                let condition = self.rewriter.value(data.operands[0]);
                let [then, otherwise] = [0, 1].map(|arm| self.splice(data.regions[arm], &[]));
                let chosen: Values = then
                    .iter()
                    .zip(otherwise)
                    .map(|(&a, b)| self.rewriter.new.select(condition, a, b))
                    .collect();
                return self.rewriter.bind_all(&data.results, &chosen);
            }
            Some(&Change::Truth(holds)) if data.op == Op::If => {
                let results = self.splice(data.regions[usize::from(!holds)], &[]);
                return self.rewriter.bind_all(&data.results, &results);
            }
            Some(&Change::Truth(holds)) => self.rewriter.new.literal(holds),
            Some(Change::Number(poly)) => self.wrapping(poly, old.scalar(data.results[0])),
            Some(Change::Window { start, trips }) => return self.window(inst, start, trips),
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
    /// Emits a polynomial of plain values in one integer type.
    fn wrapping(&mut self, poly: &Poly, ty: Scalar) -> Value {
        let mut sum = self.rewriter.new.int(ty, 0);
        for (atoms, factor) in guard::in_order_of_definition(poly) {
            let mut product = self.rewriter.new.int(ty, factor);
            for atom in atoms {
                let &Atom::Value(old) = atom else { unreachable!("only bounds hold other atoms") };
                let (value, new) = (self.rewriter.value(old), &mut self.rewriter.new);
                // A window's index is narrowed from a number in which it is plainly linear.
                let value = match new.expression(value) {
                    Some((Op::Cast(_), &[wide])) if self.proof.is_in_window(self.rewriter.old, old) => wide,
                    _ => value,
                };
                let value = new.cast(ty, value);
                product = new.binary(Binary::Mul, value, product);
            }
            sum = self.rewriter.new.binary(Binary::Add, sum, product);
        }
        sum
    }

    /// It counts in `i64`, in which the guard keeps both bounds.
    fn window(&mut self, inst: Inst, start: &Poly, trips: &Poly) {
        let data = &self.rewriter.old[inst];
        let start = self.wrapping(start, Scalar::I64);
        let mut operands = self.rewriter.values(&data.operands);
        (operands[0], operands[1]) = (self.rewriter.new.literal(0i64), self.wrapping(trips, Scalar::I64));
        let (ty, new) = (self.rewriter.old.scalar(data.operands[0]), &mut self.rewriter.new);
        let mut arguments = new.begin(&new.types(&operands[1..]));
        let index = new.binary(Binary::Add, start, arguments[0]);
        arguments[0] = new.cast(ty, index);
        let yields = self.splice(data.regions[0], &arguments);
        let body = self.rewriter.new.end(&yields);
        self.rewriter.imitate(inst);
        let results = self.rewriter.new.push(Op::For, &operands, &[body]);
        self.rewriter.bind_all(&data.results, &results);
    }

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
