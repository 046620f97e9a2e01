//! Writes IR as Rust expressions: `x * x + 1.0` appends two instructions.

use crate::format::{Format, Numbers, two_to};
use std::{cell::RefCell, ops, sync::Arc};
use trefoil_ir::{
    Binary, Builder, Compare, Constant, Function, Loc, Module, Op, Scalar, Table, Type, Unary, Value,
};

/// A function being written, and the module that it will join.
struct Writer<'m> {
    builder: RefCell<Builder>,
    module: &'m RefCell<Module>,
}

/// A value of the function being written.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    writer: &'a Writer<'a>,
    value: Value,
}

/// A module whose last function returns what `body` makes of its parameters.
pub fn module(name: String, params: &[Scalar], body: impl for<'a> FnOnce(&[Expr<'a>]) -> Expr<'a>) -> Module {
    let module = RefCell::default();
    let entry = function(&module, name, params, body);
    let mut module = module.into_inner();
    module.functions.push(entry);
    module
}

fn function(
    module: &RefCell<Module>,
    name: String,
    params: &[Scalar],
    body: impl for<'a> FnOnce(&[Expr<'a>]) -> Expr<'a>,
) -> Function {
    let writer = Writer { builder: RefCell::new(Builder::new(name, Loc::default())), module };
    let param = |&ty: &Scalar| Expr { writer: &writer, value: writer.builder.borrow_mut().param(ty, false) };
    let result = body(&params.iter().map(param).collect::<Vec<_>>()).value;
    writer.builder.into_inner().finish(&[result])
}

/// An expression, or a Rust number that takes the type of the expression beside it.
pub trait Operand<'a>: Copy {
    fn beside(self, other: Expr<'a>) -> Expr<'a>;
}

impl<'a> Operand<'a> for Expr<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Expr<'a>) -> Expr<'a> {
        other.literal(Constant::float(other.ty(), self))
    }
}

impl<'a> Operand<'a> for i64 {
    fn beside(self, other: Expr<'a>) -> Expr<'a> {
        other.literal(Constant::int(other.ty(), self.into()))
    }
}

macro_rules! binary_methods {
    ($($method:ident => $op:expr;)*) => {$(
        pub fn $method(self, other: impl Operand<'a>) -> Self {
            self.op($op, &[self, other.beside(self)])
        }
    )*};
}

macro_rules! unary_methods {
    ($($method:ident => $op:ident;)*) => {$(
        pub fn $method(self) -> Self {
            self.op(Op::Unary(Unary::$op), &[self])
        }
    )*};
}

/// Single instructions.
impl<'a> Expr<'a> {
    binary_methods! {
        eq => Op::Compare(Compare::Eq);
        ne => Op::Compare(Compare::Ne);
        lt => Op::Compare(Compare::Lt);
        le => Op::Compare(Compare::Le);
        gt => Op::Compare(Compare::Gt);
        ge => Op::Compare(Compare::Ge);
        mul_high => Op::Binary(Binary::MulHigh);
        copy_sign => Op::Binary(Binary::CopySign);
    }

    unary_methods! {
        abs => Abs;
        sqrt => Sqrt;
        trunc => Trunc;
        leading_zeros => LeadingZeros;
    }

    pub fn ty(self) -> Scalar {
        self.writer.builder.borrow().scalar(self.value)
    }

    /// A constant of this value's type.
    pub fn constant(self, number: impl Operand<'a>) -> Self {
        number.beside(self)
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        self.op(Op::Fma, &[self, factor.beside(self), addend.beside(self)])
    }

    /// `then` where this condition holds, else `otherwise`.
    pub fn select(self, then: Self, otherwise: impl Operand<'a>) -> Self {
        self.op(Op::Select, &[self, then, otherwise.beside(then)])
    }

    /// This value, but `replacement` where the condition holds.
    pub fn unless(self, condition: Self, replacement: impl Operand<'a>) -> Self {
        condition.select(replacement.beside(self), self)
    }

    pub fn cast(self, ty: Scalar) -> Self {
        self.emit(|builder| builder.cast(ty, self.value))
    }

    /// A float's representation, as a signed integer.
    pub fn bits(self) -> Self {
        self.op(Op::Bitcast(self.format().int), &[self])
    }

    /// The float that this integer represents.
    pub fn float(self) -> Self {
        self.op(Op::Bitcast(Format::as_wide_as(self.ty()).float), &[self])
    }

    /// The words of `table` from this index on.
    pub fn look_up<const N: usize>(self, table: &[u64]) -> [Self; N] {
        let bytes = table.iter().flat_map(|word| word.to_le_bytes()).collect();
        let table = self.op(Op::Table(Arc::new(Table { element: Scalar::U64, bytes })), &[]);
        std::array::from_fn(|at| self.op(Op::Load(Scalar::U64), &[table, self + at as i64]))
    }

    fn literal(self, constant: Constant) -> Self {
        self.emit(|builder| builder.literal(constant))
    }

    fn op(self, op: Op, operands: &[Self]) -> Self {
        self.emit(|builder| builder.op(op, &values(operands)))
    }

    fn emit(self, emit: impl FnOnce(&mut Builder) -> Value) -> Self {
        Self { value: emit(&mut self.writer.builder.borrow_mut()), ..self }
    }
}

/// Idioms that many functions share.
impl<'a> Expr<'a> {
    pub fn format(self) -> Format {
        Format::of(self.ty())
    }

    /// The first `N` of the numbers for this value's type.
    pub fn parts<const N: usize>(self, numbers: &Numbers) -> [f64; N] {
        let numbers = numbers.get(self.format());
        std::array::from_fn(|at| numbers[at])
    }

    /// Keeps a NaN, and unlike `Min` is one instruction on every processor.
    pub fn at_most(self, limit: impl Operand<'a>) -> Self {
        self.unless(self.gt(limit), limit)
    }

    /// Keeps a NaN, and unlike `Max` is one instruction on every processor.
    pub fn at_least(self, limit: impl Operand<'a>) -> Self {
        self.unless(self.lt(limit), limit)
    }

    /// 1 where this condition holds, else 0, in the type of `like`.
    pub fn indicator(self, like: Self) -> Self {
        self.select(like.constant(1.0), 0.0)
    }

    /// Negates this float where the top bit of the integer `sign` is set.
    pub fn flip_sign(self, sign: Self) -> Self {
        (self.bits() ^ (sign & self.format().sign_mask())).float()
    }

    /// The power of two whose stored exponent is in the low bits of this integer.
    pub fn power_of_two(self) -> Self {
        (self << Format::as_wide_as(self.ty()).fraction_bits).float()
    }

    /// The integer nearest to `self * factor`, if that is below `2^(precision - 2)` in size. It comes
    /// as a float, and as an integer whose low bits hold it plus `offset`.
    ///
    /// Adding a number whose last place is 1 does the rounding, and is cheaper than a cast.
    pub fn nearest_integer(self, factor: f64, offset: i64) -> (Self, Self) {
        let shift = 1.5 * two_to(self.format().fraction_bits) + offset as f64;
        let shifted = if factor == 1.0 { self + shift } else { self.fma(factor, shift) };
        (shifted - shift, shifted.bits())
    }

    /// The polynomial's value here.
    pub fn polynomial(self, coefficients: &Numbers) -> Self {
        self.evaluate(&coefficients.get(self.format()))
    }

    /// The value of the polynomial with these coefficients, from the constant one up. Its terms must
    /// shrink quickly, or the even ones and the odd ones may cancel.
    pub fn evaluate(self, coefficients: &[f64]) -> Self {
        const LONGEST_CHAIN: usize = 10;
        if coefficients.len() <= LONGEST_CHAIN {
            return self.horner(coefficients);
        }
        // Two chains halve the latency. The leading terms, which decide the error, stay in one.
        let square = self * self;
        let [even, odd] = even_and_odd(&coefficients[2..]).map(|half| square.horner(&half));
        odd.fma(self, even).fma(self, coefficients[1]).fma(self, coefficients[0])
    }

    /// As `evaluate`, for any polynomial, in one chain.
    pub fn horner(self, coefficients: &[f64]) -> Self {
        let (&last, rest) = coefficients.split_last().expect("a polynomial has a coefficient");
        rest.iter().rfold(self.constant(last), |sum, &next| sum.fma(self, next))
    }
}

/// The coefficients of a polynomial's even powers, and those of its odd ones.
pub fn even_and_odd(coefficients: &[f64]) -> [Vec<f64>; 2] {
    [0, 1].map(|first| coefficients[first..].iter().step_by(2).copied().collect())
}

/// Control flow.
impl<'a> Expr<'a> {
    /// An `If` on this condition.
    pub fn branch(self, then: impl FnOnce() -> Self, otherwise: impl FnOnce() -> Self) -> Self {
        let regions = [self.region(&[], |_| vec![then()]), self.region(&[], |_| vec![otherwise()])];
        self.emit(|builder| builder.push(Op::If, &[self.value], &regions)[0])
    }

    /// This value, but where the condition holds the result of a `cold` function with that `body`.
    pub fn unless_rarely(
        self,
        condition: Self,
        arguments: &[Self],
        body: impl for<'b> FnOnce(&[Expr<'b>]) -> Expr<'b>,
    ) -> Self {
        let name = format!("{}.cold", self.writer.builder.borrow().name);
        let params: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let mut cold = function(self.writer.module, name, &params, body);
        cold.cold = true;
        let results = cold.result_types();
        let callee = self.writer.module.borrow_mut().functions.push(cold);
        condition
            .branch(|| self.emit(|builder| builder.call(callee, &values(arguments), &results)[0]), || self)
    }

    /// A `For` over `0..self`. `body` turns the index and the carried values into the next ones.
    pub fn times<const N: usize>(
        self,
        initial: [Self; N],
        body: impl FnOnce(Self, [Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let types: Vec<Type> = [self].iter().chain(&initial).map(|value| value.ty().into()).collect();
        let region = self.region(&types, |params| {
            let next = body(params[0], std::array::from_fn(|at| params[at + 1]));
            [&[self.literal(true.into())], &next[..]].concat()
        });
        let operands = values(&[&[self.constant(0), self], &initial[..]].concat());
        let results = self.writer.builder.borrow_mut().push(Op::For, &operands, &[region]);
        std::array::from_fn(|at| Self { value: results[at], ..self })
    }

    fn region(self, params: &[Type], body: impl FnOnce(&[Self]) -> Vec<Self>) -> trefoil_ir::Region {
        let params = self.writer.builder.borrow_mut().begin(params);
        let yields = body(&params.iter().map(|&value| Self { value, ..self }).collect::<Vec<_>>());
        self.writer.builder.borrow_mut().end(&values(&yields))
    }
}

fn values(exprs: &[Expr]) -> trefoil_ir::Values {
    exprs.iter().map(|expr| expr.value).collect()
}

macro_rules! operators {
    ($($operator:ident $method:ident => $op:ident $(, after $number:ty)*;)*) => {$(
        impl<'a, T: Operand<'a>> ops::$operator<T> for Expr<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.op(Op::Binary(Binary::$op), &[self, other.beside(self)])
            }
        }

        $(impl<'a> ops::$operator<Expr<'a>> for $number {
            type Output = Expr<'a>;

            fn $method(self, other: Expr<'a>) -> Expr<'a> {
                ops::$operator::$method(self.beside(other), other)
            }
        })*
    )*};
}

operators! {
    Add add => Add;
    Sub sub => Sub, after f64, after i64;
    Mul mul => Mul;
    Div div => Div, after f64;
    Rem rem => Rem;
    BitAnd bitand => And;
    BitOr bitor => Or;
    BitXor bitxor => Xor;
    Shl shl => Shl;
    Shr shr => Shr;
}

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.op(Op::Unary(Unary::Neg), &[self])
    }
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.op(Op::Unary(Unary::Not), &[self])
    }
}
