//! Arithmetic in the IR with operators. It folds constants, so that lowering can follow constant branches.

use super::Lowerer;
use smallvec::SmallVec;
use std::{cell::RefCell, ops};
use trefoil_ir::{Binary, Builder, Compare, Constant, Math, Op, Scalar, Unary, Value, eval};

fn fold(b: &mut Builder, op: Op, operands: &[Value]) -> Value {
    let constants: Option<SmallVec<[Constant; 3]>> =
        operands.iter().map(|&operand| b.constant(operand)).collect();
    if let Some(result) = constants.and_then(|constants| eval::pure(&op, &constants)) {
        return b.literal(result);
    }
    let int = |at: usize| b.int_constant(operands[at]);
    let is_truth = b.ty(operands[0]) == Scalar::Bool.into();
    match op {
        Op::Select if int(0).is_some() => operands[if int(0) == Some(0) { 2 } else { 1 }],
        Op::Cast(to) if b.scalar(operands[0]) == to => operands[0],
        Op::Binary(Binary::Add | Binary::Or) if int(0) == Some(0) => operands[1],
        Op::Binary(Binary::Add | Binary::Sub | Binary::Or) if int(1) == Some(0) => operands[0],
        Op::Binary(Binary::Mul | Binary::Div) if int(1) == Some(1) => operands[0],
        Op::Binary(op @ (Binary::And | Binary::Or)) if is_truth && (int(0).is_some() || int(1).is_some()) => {
            let known = usize::from(int(0).is_none());
            operands[if (int(known) == Some(1)) == (op == Binary::Or) { known } else { 1 - known }]
        }
        _ => b.op(op, operands),
    }
}

/// A value of the IR, which knows where to write its operations.
#[derive(Clone, Copy)]
pub(super) struct Number<'a> {
    b: &'a RefCell<Builder>,
    pub value: Value,
}

/// A second operand. A constant takes the first one's type.
pub(super) trait Operand<'a> {
    fn beside(self, first: Number<'a>) -> Number<'a>;
}

impl<'a> Operand<'a> for Number<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Operand<'a> for i64 {
    fn beside(self, first: Number<'a>) -> Number<'a> {
        first.like(self.into())
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, first: Number<'a>) -> Number<'a> {
        first.literal(Constant::float(first.ty(), self))
    }
}

impl<'a> Number<'a> {
    pub fn op(self, op: Op, others: &[Self]) -> Self {
        let operands: SmallVec<[Value; 3]> =
            [self].iter().chain(others).map(|operand| operand.value).collect();
        Self { value: fold(&mut self.b.borrow_mut(), op, &operands), ..self }
    }

    pub fn literal(self, constant: impl Into<Constant>) -> Self {
        Self { value: self.b.borrow_mut().literal(constant), ..self }
    }

    /// A constant of this one's type.
    pub fn like(self, value: i128) -> Self {
        self.literal(Constant::int(self.ty(), value))
    }

    pub fn ty(self) -> Scalar {
        self.b.borrow().scalar(self.value)
    }

    pub fn constant(self) -> Option<i128> {
        self.b.borrow().int_constant(self.value)
    }

    pub fn unary(self, op: Unary) -> Self {
        self.op(Op::Unary(op), &[])
    }

    pub fn binary(self, op: Binary, other: impl Operand<'a>) -> Self {
        self.op(Op::Binary(op), &[other.beside(self)])
    }

    pub fn compare(self, op: Compare, other: impl Operand<'a>) -> Self {
        self.op(Op::Compare(op), &[other.beside(self)])
    }

    pub fn math(self, function: Math, others: &[Self]) -> Self {
        self.op(Op::Math(function), others)
    }

    pub fn select(self, then: Self, otherwise: impl Operand<'a>) -> Self {
        self.op(Op::Select, &[then, otherwise.beside(then)])
    }

    pub fn cast(self, ty: Scalar) -> Self {
        self.op(Op::Cast(ty), &[])
    }

    pub fn bitcast(self, ty: Scalar) -> Self {
        self.op(Op::Bitcast(ty), &[])
    }

    pub fn unsigned(self) -> Self {
        self.cast(self.ty().unsigned())
    }

    /// `>>>`
    pub fn shift_down(self, count: impl Operand<'a>) -> Self {
        (self.unsigned() >> count.beside(self).unsigned()).cast(self.ty())
    }

    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub fn min(self, other: impl Operand<'a>) -> Self {
        self.binary(if self.ty().is_float() { Binary::MinNan } else { Binary::Min }, other)
    }

    pub fn max(self, other: impl Operand<'a>) -> Self {
        self.binary(if self.ty().is_float() { Binary::MaxNan } else { Binary::Max }, other)
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    /// Carries values through a loop over `0..count`, whose index has this one's type.
    pub fn fold<const N: usize>(
        self,
        count: u32,
        initial: [Self; N],
        step: impl FnOnce(Self, [Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let operands: Vec<Value> =
            [self.like(0), self.like(count.into())].iter().chain(&initial).map(|n| n.value).collect();
        let types = self.b.borrow().types(&operands[1..]);
        let params = self.b.borrow_mut().begin(&types);
        let wrap = |value| Self { value, ..self };
        let next = step(wrap(params[0]), std::array::from_fn(|at| wrap(params[1 + at])));
        let yields: Vec<Value> = [self.literal(true)].iter().chain(&next).map(|n| n.value).collect();
        let mut b = self.b.borrow_mut();
        let body = b.end(&yields);
        let results = b.push(Op::For, &operands, &[body]);
        std::array::from_fn(|at| wrap(results[at]))
    }
}

macro_rules! comparisons {
    ($($method:ident $op:ident,)*) => {
        impl<'a> Number<'a> {$(
            pub fn $method(self, other: impl Operand<'a>) -> Self {
                self.compare(Compare::$op, other)
            }
        )*}
    };
}

comparisons! { eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge, }

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Number<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr,
}

impl ops::Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl ops::Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

impl Lowerer<'_, '_> {
    /// Lends the builder to some arithmetic.
    pub(super) fn with_numbers<T>(&mut self, operands: &[Value], work: impl FnOnce(&[Number]) -> T) -> T {
        let b = RefCell::new(std::mem::replace(&mut self.b, Builder::new("", Default::default())));
        let result = work(&Vec::from_iter(operands.iter().map(|&value| Number { b: &b, value })));
        self.b = b.into_inner();
        result
    }

    pub(super) fn compute_all<const N: usize, const M: usize>(
        &mut self,
        operands: [Value; N],
        work: impl for<'n> FnOnce([Number<'n>; N]) -> [Number<'n>; M],
    ) -> [Value; M] {
        self.with_numbers(&operands, |numbers| {
            work(std::array::from_fn(|at| numbers[at])).map(|result| result.value)
        })
    }

    pub(super) fn compute<const N: usize>(
        &mut self,
        operands: [Value; N],
        work: impl for<'n> FnOnce([Number<'n>; N]) -> Number<'n>,
    ) -> Value {
        self.compute_all(operands, |numbers| [work(numbers)])[0]
    }

    pub(super) fn unary(&mut self, op: Unary, x: Value) -> Value {
        fold(&mut self.b, Op::Unary(op), &[x])
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        fold(&mut self.b, Op::Binary(op), &[a, b])
    }

    pub(super) fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        fold(&mut self.b, Op::Compare(op), &[a, b])
    }

    pub(super) fn compare_int(&mut self, op: Compare, a: Value, b: i128) -> Value {
        let b = self.b.int(self.b.scalar(a), b);
        self.compare(op, a, b)
    }

    pub(super) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        fold(&mut self.b, Op::Select, &[condition, a, b])
    }

    pub(super) fn cast(&mut self, ty: Scalar, x: Value) -> Value {
        fold(&mut self.b, Op::Cast(ty), &[x])
    }
}
