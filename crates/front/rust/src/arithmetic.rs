//! Operators on numbers.
//!
//! Constants fold at once, since lowering itself depends on them: lengths, indices and conditions.

use crate::{
    Shape, Type,
    lowerer::{Flow, Lowerer},
    syntax::Literal,
    val::Val,
};
use trefoil_ir::{Binary, Compare, Constant, FaultKind, Math, Op, Scalar, Unary, Value, eval};

impl Lowerer {
    pub fn truth(&self, condition: Value) -> Option<bool> {
        self.b.int_constant(condition).map(|bit| bit != 0)
    }

    pub fn size(&mut self, size: usize) -> Value {
        self.b.literal(size as u64)
    }

    /// A constant of `x`'s type.
    pub fn like(&mut self, x: Value, number: i128) -> Value {
        self.b.int(self.b.scalar(x), number)
    }

    pub fn literal(&mut self, literal: Literal, ty: Scalar) -> Value {
        self.b.literal(match literal {
            Literal::Int(number) => Constant::int(ty, number),
            Literal::Float(single, _) if ty == Scalar::F32 => Constant::from_bits(ty, single.into()),
            Literal::Float(_, double) => Constant::from_bits(ty, double),
        })
    }

    pub fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        let constants: Option<Vec<_>> = operands.iter().map(|&operand| self.b.constant(operand)).collect();
        match constants.and_then(|constants| eval::pure(&op, &constants)) {
            Some(constant) => self.b.literal(constant),
            None => self.b.op(op, operands),
        }
    }

    pub fn unary(&mut self, op: Unary, x: Value) -> Value {
        self.op(Op::Unary(op), &[x])
    }

    pub fn not(&mut self, x: Value) -> Value {
        self.unary(Unary::Not, x)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = self.b.scalar(a);
        let identity =
            if op == Binary::Sub { Binary::Add } else { op }.identity(ty).filter(|_| !ty.is_float());
        match identity {
            Some(_) if self.b.constant(b) == identity => a,
            Some(_) if self.b.constant(a) == identity && op != Binary::Sub => b,
            _ => self.op(Op::Binary(op), &[a, b]),
        }
    }

    /// With a constant as the second operand.
    pub fn binary_int(&mut self, op: Binary, a: Value, b: i128) -> Value {
        let b = self.like(a, b);
        self.binary(op, a, b)
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Add, a, b)
    }

    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Sub, a, b)
    }

    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Mul, a, b)
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::And, a, b)
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Or, a, b)
    }

    pub fn xor(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Xor, a, b)
    }

    /// `a - b`, or zero if `b` is the greater.
    pub fn excess(&mut self, a: Value, b: Value) -> Value {
        let greater = self.binary(Binary::Max, a, b);
        self.sub(greater, b)
    }

    /// `a / b` rounded up, for unsigned numbers.
    pub fn div_ceil(&mut self, a: Value, b: Value) -> Value {
        let [quotient, remainder] = [Binary::Div, Binary::Rem].map(|op| self.binary(op, a, b));
        let is_partial = self.compare_int(Compare::Ne, remainder, 0);
        let one_more = self.cast(self.b.scalar(a), is_partial);
        self.add(quotient, one_more)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.op(Op::Compare(op), &[a, b])
    }

    /// With a constant as the second operand.
    pub fn compare_int(&mut self, op: Compare, a: Value, b: i128) -> Value {
        let b = self.like(a, b);
        self.compare(op, a, b)
    }

    pub fn is_negative(&mut self, x: Value) -> Value {
        self.compare_int(Compare::Lt, x, 0)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        match self.truth(condition) {
            Some(true) => a,
            Some(false) => b,
            None => self.b.select(condition, a, b),
        }
    }

    pub fn cast(&mut self, ty: Scalar, x: Value) -> Value {
        match self.b.scalar(x) {
            from if from == ty => x,
            Scalar::Bool if ty.is_float() => {
                let number = self.cast(Scalar::U8, x);
                self.cast(ty, number)
            }
            _ => self.op(Op::Cast(ty), &[x]),
        }
    }

    /// The integer's bits, as the unsigned type of its size.
    pub fn unsigned(&mut self, x: Value) -> Value {
        self.cast(self.b.scalar(x).unsigned(), x)
    }

    /// Rust's binary operators, with their checks.
    pub fn operator(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = self.b.scalar(a);
        match op {
            Binary::Rem if ty.is_float() => self.b.op(Op::Math(Math::Fmod), &[a, b]),
            Binary::Div | Binary::Rem if ty.is_int() => {
                self.check_divisor(op, b);
                self.check_quotient(op, a, b);
                self.binary(op, a, b)
            }
            _ => {
                // Only a shift count may have another type.
                let b = self.cast(ty, b);
                self.binary(op, a, b)
            }
        }
    }

    pub fn check_divisor(&mut self, op: Binary, divisor: Value) {
        let text = match op {
            Binary::Div => "attempt to divide by zero",
            _ => "attempt to calculate the remainder with a divisor of zero",
        };
        let is_divisor = self.compare_int(Compare::Ne, divisor, 0);
        self.check(FaultKind::Division, is_divisor, &[text], &[]);
    }

    pub fn check_quotient(&mut self, op: Binary, a: Value, b: Value) {
        let text = match op {
            Binary::Div => "attempt to divide with overflow",
            _ => "attempt to calculate the remainder with overflow",
        };
        let overflows = self.quotient_overflows(a, b);
        let fits = self.not(overflows);
        self.check(FaultKind::Division, fits, &[text], &[]);
    }

    /// Whether this is `MIN / -1`.
    pub fn quotient_overflows(&mut self, a: Value, b: Value) -> Value {
        let ty = self.b.scalar(a);
        if !ty.is_signed() || self.b.int_constant(b).is_some_and(|divisor| divisor != -1) {
            return self.b.literal(false);
        }
        let (is_least, negates) =
            (self.compare_int(Compare::Eq, a, ty.min_int()), self.compare_int(Compare::Eq, b, -1));
        self.and(is_least, negates)
    }

    /// The number or `bool` that a value is, or refers to.
    pub fn scalar(&mut self, val: Val) -> Flow<Value> {
        match self.referent(val)? {
            Val::Scalar(value) => Ok(value),
            _ => self.unexpected(),
        }
    }

    /// `val as ty`.
    pub fn convert(&mut self, val: Val, ty: &Type) -> Flow {
        Ok(match (self.referent(val)?, ty.shape) {
            (Val::Scalar(x), Shape::Scalar) => self.cast(ty.unit, x).into(),
            (Val::Enum(from, position), Shape::Scalar) => self.discriminant(from, position, ty.unit).into(),
            (val, _) => val,
        })
    }

    /// An enum's discriminant, as an integer of the type `to`.
    pub fn discriminant(&mut self, ty: &Type, position: Value, to: Scalar) -> Value {
        let Shape::Enum(variants) = ty.shape else { unreachable!("only enums have discriminants") };
        let first = variants[0].discriminant;
        if (first..).zip(variants).all(|(expected, variant)| variant.discriminant == expected) {
            let position = self.cast(to, position);
            return self.binary_int(Binary::Add, position, first);
        }
        let constants = variants.iter().map(|variant| Constant::int(to, variant.discriminant));
        let bytes = constants
            .flat_map(|constant| constant.bits().to_le_bytes().into_iter().take(to.bytes() as usize));
        let (table, index) = (self.table(to, bytes.collect()), self.cast(Scalar::U64, position));
        // A race may leave any bits in memory, and no load may leave its array.
        let index = self.binary_int(Binary::Min, index, variants.len() as i128 - 1);
        self.b.load(to, table.array, index)
    }
}
