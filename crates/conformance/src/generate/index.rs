//! Integer expressions whose bounds the generator knows.
//!
//! The generator picks the arguments, so it knows every size. That lets it make an array just long
//! enough, and compute an index in any type that the result fits, however the steps between wrap.

use std::{ops, rc::Rc};
use trefoil_ir::{Binary, Builder, Op, Scalar, Value};

/// An expression, which is emitted anew at each use. A *size* is one whose bounds are equal.
#[derive(Clone)]
pub struct Index {
    pub least: i128,
    pub most: i128,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Constant,
    Value(Value),
    Len(Value),
    /// The hole that [`Index::at`] fills.
    Slot,
    Binary(Binary, Rc<[Index; 2]>),
}

impl Index {
    pub const SLOT: Self = Self { least: 0, most: 0, form: Form::Slot };

    /// A value of any integer type.
    pub fn within(value: Value, least: i128, most: i128) -> Self {
        Self { least, most: most.max(least), form: Form::Value(value) }
    }

    pub fn len(array: Value, len: i128) -> Self {
        Self { least: len, most: len, form: Form::Len(array) }
    }

    pub fn is_slot(&self) -> bool {
        matches!(self.form, Form::Slot)
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.form, Form::Constant)
    }

    pub fn fits(&self, ty: Scalar) -> bool {
        ty.min_int() <= self.least && self.most <= ty.max_int()
    }

    /// The expression with `slot` in its hole.
    pub fn at(&self, slot: &Self) -> Self {
        match &self.form {
            Form::Slot => slot.clone(),
            Form::Binary(op, operands) => Self::binary(*op, operands[0].at(slot), operands[1].at(slot)),
            _ => self.clone(),
        }
    }

    /// The expression modulo the size of `ty`.
    pub fn emit(&self, b: &mut Builder, ty: Scalar) -> Value {
        match &self.form {
            Form::Constant => b.int(ty, self.least),
            Form::Value(value) => b.cast(ty, *value),
            Form::Len(array) => {
                let len = b.op(Op::Len, &[*array]);
                b.cast(ty, len)
            }
            Form::Slot => unreachable!("the hole is filled first"),
            Form::Binary(op, operands) => {
                let [left, right] = [operands[0].emit(b, ty), operands[1].emit(b, ty)];
                b.binary(*op, left, right)
            }
        }
    }

    fn binary(op: Binary, a: Self, b: Self) -> Self {
        let neutral = |x: &Self| x.is_constant() && x.least == i128::from(op == Binary::Mul);
        if neutral(&b) {
            return a;
        }
        if neutral(&a) && op != Binary::Sub {
            return b;
        }
        let apply = |x: i128, y: i128| match op {
            Binary::Add => x + y,
            Binary::Sub => x - y,
            _ => x * y,
        };
        let mut corners =
            [apply(a.least, b.least), apply(a.least, b.most), apply(a.most, b.least), apply(a.most, b.most)];
        corners.sort_unstable();
        let is_constant = a.is_constant() && b.is_constant();
        let form = if is_constant { Form::Constant } else { Form::Binary(op, Rc::new([a, b])) };
        Self { least: corners[0], most: corners[3], form }
    }
}

impl From<i128> for Index {
    fn from(number: i128) -> Self {
        Self { least: number, most: number, form: Form::Constant }
    }
}

impl From<&Index> for Index {
    fn from(index: &Index) -> Self {
        index.clone()
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Index>> ops::$name<T> for Index {
            type Output = Index;

            fn $method(self, other: T) -> Index {
                Index::binary(Binary::$name, self, other.into())
            }
        }

        impl<T: Into<Index>> ops::$name<T> for &Index {
            type Output = Index;

            fn $method(self, other: T) -> Index {
                Index::binary(Binary::$name, self.clone(), other.into())
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul);
