//! Java's operators and conversions.
//!
//! Java computes in `int` and, with `Math`, in `double`. Where a result is narrowed again at once, the
//! operation is made in the narrow type. So `bytes[k]++` is a reduction, and `(float) Math.sqrt(x)` is quick.

use super::{Lowerer, Lowering, value::Val};
use crate::{class::Arithmetic, descriptor::promoted};
use trefoil_ir::{Binary, Compare, Constant, FaultKind, Math, Op, Scalar, Unary, Value};

impl Lowerer<'_, '_> {
    pub(super) fn promote(&mut self, value: Value) -> Value {
        self.cast(promoted(self.b.scalar(value)), value)
    }

    /// A number in this type, which the JVM does not tell from its own.
    pub(super) fn number(&mut self, value: Value, ty: Scalar) -> Lowering<Value> {
        let own = self.b.scalar(value);
        if promoted(own) != promoted(ty) {
            return self.malformed(&format!("{own} stands for {ty}"));
        }
        Ok(self.convert(value, ty))
    }

    /// A value for a field, parameter or result with this primitive type, or with none.
    pub(super) fn typed(&mut self, val: Val, ty: Option<Scalar>) -> Lowering<Val> {
        match ty {
            Some(ty) => self.number(self.as_leaf(&val)?, ty).map(Val::Leaf),
            None => self.as_reference(&val).map(Val::Reference),
        }
    }

    /// The value, in this type if it is an `int`.
    pub(super) fn held_as(&mut self, val: Val, ty: Scalar) -> Lowering<Val> {
        match val {
            Val::Leaf(value) if promoted(self.b.scalar(value)) == Scalar::I32 => {
                self.number(value, ty).map(Val::Leaf)
            }
            _ => Ok(val),
        }
    }

    pub(super) fn convert(&mut self, value: Value, to: Scalar) -> Value {
        let from = self.b.scalar(value);
        match self.exactly(value, to).or_else(|| self.redone_in(to, value)) {
            Some(narrow) => narrow,
            None if to == Scalar::Bool => self.compute([value], |[int]| (int & 1).ne(0)),
            None if from == Scalar::Bool && to.is_float() => {
                let int = self.promote(value);
                self.cast(to, int)
            }
            None => self.cast(to, value),
        }
    }

    /// Notes which narrow types hold the operands of an instruction.
    pub(super) fn note_narrow_operands(&mut self, at: usize) {
        let flow = self.frame().flow.clone();
        for (val, &source) in self.state.stack.iter().rev().zip(flow.operands.of[at].iter().rev()) {
            if let &Val::Leaf(value) = val {
                self.fitting.extend(flow.narrow.holders(source).map(|ty| (value, ty)));
            }
        }
    }

    /// The same number in a narrower type, if that is known to hold it.
    fn exactly(&mut self, value: Value, narrow: Scalar) -> Option<Value> {
        let wide = self.b.scalar(value);
        if wide == narrow {
            return Some(value);
        }
        if wide.is_float() != narrow.is_float() || wide.bits() <= narrow.bits() {
            return None;
        }
        match (self.b.constant(value), self.b.expression(value)) {
            (Some(constant), _) if wide.is_float() => {
                let rounded = Constant::float(narrow, constant.as_float());
                (rounded.as_float() == constant.as_float()).then(|| self.b.literal(rounded))
            }
            (Some(constant), _) => (narrow.min_int()..=narrow.max_int())
                .contains(&constant.as_int())
                .then(|| self.b.int(narrow, constant.as_int())),
            (_, Some((Op::Cast(_), &[source]))) if self.b.scalar(source) == narrow => Some(source),
            (_, Some((Op::Cast(_), &[source]))) if narrow.is_int() && self.fits(source, narrow) => {
                Some(self.cast(narrow, source))
            }
            _ => (narrow.is_int() && self.fits(value, narrow)).then(|| self.cast(narrow, value)),
        }
    }

    fn fits(&self, value: Value, narrow: Scalar) -> bool {
        let own = self.b.scalar(value);
        !own.is_float() && narrow.min_int() <= own.min_int() && own.max_int() <= narrow.max_int()
            || self.fitting.contains(&(value, narrow))
    }

    /// Two `int`s to compare, in the narrow type of one, if it holds the other. So a `byte` can be a running best.
    pub(super) fn narrowest(&mut self, pair: [Value; 2]) -> [Value; 2] {
        let widened_from = pair.map(|value| match self.b.expression(value) {
            Some((Op::Cast(Scalar::I32), &[source])) => Some(self.b.scalar(source)),
            _ => None,
        });
        let own_types =
            [Scalar::I16, Scalar::U16, Scalar::I8].into_iter().filter(|&ty| widened_from.contains(&Some(ty)));
        let narrowed = |narrow| Some([self.exactly(pair[0], narrow)?, self.exactly(pair[1], narrow)?]);
        own_types.filter_map(narrowed).next().unwrap_or(pair)
    }

    /// The narrowed result of the operation that made a value, by the same operation in the narrow type.
    fn redone_in(&mut self, narrow: Scalar, value: Value) -> Option<Value> {
        use {Binary::*, Unary::*};
        let wide = self.b.scalar(value);
        let (op, operands) =
            self.b.expression(value).map(|(op, operands)| (op.clone(), operands.to_vec()))?;
        let (is_int, is_float) =
            (narrow.is_int() && wide.is_int(), (wide, narrow) == (Scalar::F64, Scalar::F32));
        // A double has over twice the digits of a float, so that rounding twice does no harm to these.
        let takes_low_bits = match op {
            Op::Binary(Add | Sub | Mul | And | Or | Xor) if is_int && narrow.bits() < wide.bits() => true,
            Op::Binary(Min | Max) if is_int => false,
            Op::Binary(Add | Sub | Mul | Div | MinNan | MaxNan)
            | Op::Unary(Neg | Abs | Sqrt | Floor | Ceil | RoundEven)
                if is_float =>
            {
                false
            }
            // These are inexact anyway. But Java promises that the logarithm of a power of ten is whole.
            Op::Math(function) if is_float && function != Math::Log10 => false,
            // `pow` has a special case around it.
            Op::Select if is_float && matches!(self.b.expression(operands[2]), Some((Op::Math(_), _))) => {
                let (special, usual) = (self.cast(narrow, operands[1]), self.redone_in(narrow, operands[2])?);
                return Some(self.select(operands[0], special, usual));
            }
            _ => return None,
        };
        let exact: Vec<Option<Value>> =
            operands.iter().map(|&operand| self.exactly(operand, narrow)).collect();
        let was_narrow = operands
            .iter()
            .zip(&exact)
            .any(|(&operand, exact)| exact.is_some() && self.b.constant(operand).is_none());
        if !was_narrow || !takes_low_bits && exact.contains(&None) {
            return None;
        }
        let operands: Vec<Value> = operands
            .iter()
            .zip(exact)
            .map(|(&wide, exact)| exact.unwrap_or_else(|| self.cast(narrow, wide)))
            .collect();
        Some(self.b.op(op, &operands))
    }

    /// The operand of a test for a special case, as a `float` if it is one.
    pub(super) fn as_written(&mut self, value: Value) -> Value {
        self.exactly(value, Scalar::F32).unwrap_or(value)
    }

    pub(super) fn arithmetic(&mut self, op: Arithmetic, ty: Scalar) -> Lowering<Value> {
        let (b, a) = (self.pop_leaf()?, self.pop_leaf()?);
        if let Arithmetic::Plain(op @ (Binary::And | Binary::Or | Binary::Xor)) = op
            && ty == Scalar::I32
            && let (Some(a), Some(b)) = (self.exactly(a, Scalar::Bool), self.exactly(b, Scalar::Bool))
        {
            return Ok(self.binary(op, a, b));
        }
        let is_shift = matches!(op, Arithmetic::ShiftUnsigned | Arithmetic::Plain(Binary::Shl | Binary::Shr));
        let (a, b) = (self.number(a, ty)?, self.number(b, if is_shift { Scalar::I32 } else { ty })?);
        let b = self.cast(ty, b);
        Ok(match op {
            Arithmetic::ShiftUnsigned => self.compute([a, b], |[a, b]| a.shift_down(b)),
            Arithmetic::Plain(Binary::Rem) if ty.is_float() => self.b.op(Op::Math(Math::Fmod), &[a, b]),
            Arithmetic::Plain(op @ (Binary::Div | Binary::Rem)) if ty.is_int() => {
                let is_divisor = self.compare_int(Compare::Ne, b, 0);
                self.check(FaultKind::Division, is_divisor, "ArithmeticException", &["/ by zero"], &[])?;
                self.binary(op, a, b)
            }
            Arithmetic::Plain(op) => self.binary(op, a, b),
        })
    }

    pub(super) fn order(&mut self, ty: Scalar, if_nan: i32) -> Lowering<Value> {
        let (b, a) = (self.pop_number(ty)?, self.pop_number(ty)?);
        Ok(self.compute([a, b], |[a, b]| {
            let order = a.gt(b).cast(Scalar::I32) - a.lt(b).cast(Scalar::I32);
            (a.le(b) | a.gt(b)).select(order, i64::from(if_nan))
        }))
    }
}
