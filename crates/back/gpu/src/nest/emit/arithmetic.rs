//! Shorthands for the index arithmetic that schedules are made of.

use trefoil_ir::{Binary, Builder, Compare, Op, Scalar, Value};

/// A value, or a number that takes the other operand's type.
pub trait Operand: Copy {
    fn like(self, b: &mut Builder, other: Value) -> Value;
}

impl Operand for Value {
    fn like(self, _: &mut Builder, _: Value) -> Value {
        self
    }
}

impl Operand for u64 {
    fn like(self, b: &mut Builder, other: Value) -> Value {
        b.int(b.scalar(other), self.into())
    }
}

macro_rules! operations {
    ($($name:ident = $op:expr,)*) => {$(
        fn $name(&mut self, left: Value, right: impl Operand) -> Value {
            let b = self.builder();
            let right = right.like(b, left);
            b.op($op, &[left, right])
        }
    )*};
}

pub trait Arithmetic {
    fn builder(&mut self) -> &mut Builder;

    operations! {
        add = Op::Binary(Binary::Add),
        sub = Op::Binary(Binary::Sub),
        mul = Op::Binary(Binary::Mul),
        div = Op::Binary(Binary::Div),
        rem = Op::Binary(Binary::Rem),
        and = Op::Binary(Binary::And),
        shl = Op::Binary(Binary::Shl),
        lesser = Op::Binary(Binary::Min),
        is_below = Op::Compare(Compare::Lt),
        is_at_least = Op::Compare(Compare::Ge),
        equals = Op::Compare(Compare::Eq),
        differs = Op::Compare(Compare::Ne),
    }

    /// `a * b + c`.
    fn mul_add(&mut self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        let product = self.mul(a, b);
        self.add(product, c)
    }

    /// The quotient, rounded up, of numbers whose sum does not wrap.
    fn div_up(&mut self, a: Value, b: impl Operand) -> Value {
        let sum = self.add(a, b);
        let sum = self.sub(sum, 1);
        self.div(sum, b)
    }

    fn wide(&mut self, value: Value) -> Value {
        self.builder().cast(Scalar::U64, value)
    }

    fn narrow(&mut self, value: Value) -> Value {
        self.builder().cast(Scalar::U32, value)
    }

    /// The digits of a number in a mixed radix, from the most significant, which is not bounded.
    fn digits(&mut self, mut number: Value, radices: &[Value]) -> Vec<Value> {
        let mut digits = vec![number; radices.len()];
        for (at, &radix) in radices.iter().enumerate().skip(1).rev() {
            let quotient = self.div(number, radix);
            let whole = self.mul(quotient, radix);
            (digits[at], number) = (self.sub(number, whole), quotient);
        }
        digits[0] = number;
        digits
    }

    /// The bits of a scalar, as a `u64`.
    fn word_of(&mut self, value: Value) -> Value {
        let b = self.builder();
        let bits = match b.scalar(value) {
            Scalar::Bool => value,
            ty if ty.is_float() => b.op(Op::Bitcast(ty.unsigned()), &[value]),
            ty => b.cast(ty.unsigned(), value),
        };
        b.cast(Scalar::U64, bits)
    }

    /// Undoes [`word_of`](Self::word_of).
    fn value_of(&mut self, ty: Scalar, word: Value) -> Value {
        match ty {
            Scalar::Bool => self.differs(word, 0),
            _ if ty.is_float() => {
                let bits = self.builder().cast(ty.unsigned(), word);
                self.builder().op(Op::Bitcast(ty), &[bits])
            }
            _ => self.builder().cast(ty, word),
        }
    }
}

impl Arithmetic for Builder {
    fn builder(&mut self) -> &mut Builder {
        self
    }
}
