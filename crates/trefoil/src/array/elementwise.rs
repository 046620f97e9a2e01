//! The methods that work element by element.

use super::{Array, Element, scalar};
use crate::{Float, Int};
use std::ops::Add;
use trefoil_array::{Expr, Function};
use trefoil_ir::{Binary, Compare, Math, Unary};

/// Declares methods that apply a function to `self` and further operands.
macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*) -> $result:ty = $function:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self $(, $operand: impl Into<Self>)*) -> Array<$result> {
            Array::from_all([&self.expr $(, &$operand.into().expr)*], |operands, origin| {
                Expr::apply(origin, $function, operands)
            })
        }
    )*};
}

/// The same, for methods that Rust's numbers have too.
macro_rules! methods_of {
    ($owner:ident: $($name:ident($($operand:ident),*) -> $result:ty = $function:expr;)*) => {
        methods! {$(
            #[doc = concat!("[`", stringify!($owner), "::", stringify!($name), "`] of each element.")]
            $name($($operand),*) -> $result = $function;
        )*}
    };
}

impl<T: Element> Array<T> {
    methods! {
        /// `==` for each element.
        eq(other) -> bool = Function::Compare(Compare::Eq);
        /// `!=` for each element.
        ne(other) -> bool = Function::Compare(Compare::Ne);
        /// `<` for each element.
        lt(other) -> bool = Function::Compare(Compare::Lt);
        /// `<=` for each element.
        le(other) -> bool = Function::Compare(Compare::Le);
        /// `>` for each element.
        gt(other) -> bool = Function::Compare(Compare::Gt);
        /// `>=` for each element.
        ge(other) -> bool = Function::Compare(Compare::Ge);
        /// The lesser of each pair. A NaN wins, and -0 is below +0.
        minimum(other) -> T = Function::Binary(Binary::Min);
        /// The greater of each pair. A NaN wins, and -0 is below +0.
        maximum(other) -> T = Function::Binary(Binary::Max);
        /// `self.maximum(low).minimum(high)`.
        clamp(low, high) -> T = Function::Clamp;
    }

    /// `as U` for each element. `bool` gives 0 or 1, and a cast to it tests whether an element differs from zero.
    #[track_caller]
    pub fn cast<U: Element>(&self) -> Array<U> {
        self.then(|expr, origin| expr.cast(origin, scalar::<U>()))
    }
}

impl Array<bool> {
    /// The element of `then` where this array holds `true`, and else that of `otherwise`. Both are computed.
    #[track_caller]
    pub fn select<T: Element>(&self, then: impl Into<Array<T>>, otherwise: impl Into<Array<T>>) -> Array<T> {
        Array::from_all([&self.expr, &then.into().expr, &otherwise.into().expr], |operands, origin| {
            Expr::apply(origin, Function::Select, operands)
        })
    }
}

impl<T: Element + Add> Array<T> {
    methods! {
        /// The magnitude of each element. The least signed integer stays as it is.
        abs() -> T = Function::Unary(Unary::Abs);
        /// [`f32::signum`] or [`i32::signum`] of each element.
        signum() -> T = Function::Signum;
    }
    methods_of! { i32:
        div_euclid(divisor) -> T = Function::DivEuclid;
        rem_euclid(divisor) -> T = Function::RemEuclid;
    }
}

impl<T: Int> Array<T> {
    methods_of! { u32:
        count_ones() -> T = Function::Unary(Unary::CountOnes);
        leading_zeros() -> T = Function::Unary(Unary::LeadingZeros);
        trailing_zeros() -> T = Function::Unary(Unary::TrailingZeros);
    }

    /// [`i32::wrapping_pow`] of each element.
    #[track_caller]
    pub fn pow(&self, exponent: u32) -> Self {
        self.then(|expr, origin| expr.power(origin, exponent.into()))
    }
}

impl<T: Float> Array<T> {
    methods_of! { f32:
        sqrt() -> T = Function::Unary(Unary::Sqrt);
        cbrt() -> T = Function::Math(Math::Cbrt);
        recip() -> T = Function::Recip;
        floor() -> T = Function::Unary(Unary::Floor);
        ceil() -> T = Function::Unary(Unary::Ceil);
        trunc() -> T = Function::Unary(Unary::Trunc);
        round() -> T = Function::Math(Math::Round);
        round_ties_even() -> T = Function::Unary(Unary::RoundEven);
        fract() -> T = Function::Fract;
        to_degrees() -> T = Function::ToDegrees;
        to_radians() -> T = Function::ToRadians;
        exp() -> T = Function::Math(Math::Exp);
        exp2() -> T = Function::Math(Math::Exp2);
        exp_m1() -> T = Function::Math(Math::ExpM1);
        ln() -> T = Function::Math(Math::Ln);
        ln_1p() -> T = Function::Math(Math::Ln1p);
        log2() -> T = Function::Math(Math::Log2);
        log10() -> T = Function::Math(Math::Log10);
        log(base) -> T = Function::Log;
        powf(exponent) -> T = Function::Math(Math::Powf);
        sin() -> T = Function::Math(Math::Sin);
        cos() -> T = Function::Math(Math::Cos);
        tan() -> T = Function::Math(Math::Tan);
        asin() -> T = Function::Math(Math::Asin);
        acos() -> T = Function::Math(Math::Acos);
        atan() -> T = Function::Math(Math::Atan);
        atan2(other) -> T = Function::Math(Math::Atan2);
        sinh() -> T = Function::Math(Math::Sinh);
        cosh() -> T = Function::Math(Math::Cosh);
        tanh() -> T = Function::Math(Math::Tanh);
        asinh() -> T = Function::Math(Math::Asinh);
        acosh() -> T = Function::Math(Math::Acosh);
        atanh() -> T = Function::Math(Math::Atanh);
        hypot(other) -> T = Function::Math(Math::Hypot);
        copysign(sign) -> T = Function::Binary(Binary::CopySign);
        mul_add(factor, term) -> T = Function::MulAdd;
        is_nan() -> bool = Function::IsNan;
        is_finite() -> bool = Function::IsFinite;
        is_infinite() -> bool = Function::IsInfinite;
    }

    /// [`f32::powi`] of each element.
    #[track_caller]
    pub fn powi(&self, exponent: i32) -> Self {
        self.then(|expr, origin| expr.power(origin, exponent.into()))
    }
}
