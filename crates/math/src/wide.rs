//! Numbers of about twice the precision, as the sum of two floats.

use crate::{
    expr::{Expr, Operand},
    format::Numbers,
};
use std::ops::Mul;

/// `high + low`, where `low` is far smaller. An infinite `high` makes `low` a NaN.
#[derive(Clone, Copy)]
pub struct Wide<'a> {
    pub high: Expr<'a>,
    pub low: Expr<'a>,
}

impl<'a> Wide<'a> {
    /// The first two parts of a constant, in the type of `like`.
    pub fn constant(like: Expr<'a>, numbers: &Numbers) -> Self {
        let [high, low] = like.parts(numbers).map(|part| like.constant(part));
        Self { high, low }
    }

    /// `a + b`, exactly.
    pub fn sum(a: Expr<'a>, b: impl Operand<'a>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b.beside(a) - from_b) }
    }

    /// `large + small`, exactly, if `large` is a multiple of the last place of `small`.
    pub fn ordered_sum(large: impl Operand<'a>, small: Expr<'a>) -> Self {
        let large = large.beside(small);
        let high = large + small;
        Self { high, low: (large - high) + small }
    }

    /// `a * b`, exactly.
    pub fn product(a: Expr<'a>, b: impl Operand<'a>) -> Self {
        let high = a * b;
        Self { high, low: a.fma(b, -high) }
    }

    /// `a * b + addend`, where the product is at most half the addend in size.
    pub fn fma(a: Expr<'a>, b: Expr<'a>, addend: Expr<'a>) -> Self {
        let high = a.fma(b, addend);
        Self { high, low: a.fma(b, addend - high) }
    }

    /// `numerator / denominator`.
    pub fn quotient(numerator: Expr<'a>, denominator: Self) -> Self {
        Self::divide(numerator, None, denominator)
    }

    /// `self / denominator`.
    pub fn over(self, denominator: Self) -> Self {
        Self::divide(self.high, Some(self.low), denominator)
    }

    fn divide(numerator: Expr<'a>, low: Option<Expr<'a>>, denominator: Self) -> Self {
        let inverse = 1.0 / denominator.high;
        let high = numerator * inverse;
        let negated = -high;
        let rest = negated.fma(denominator.low, negated.fma(denominator.high, numerator));
        Self { high, low: low.map_or(rest, |low| rest + low) * inverse }
    }

    pub fn square(self) -> Self {
        let Self { high, low } = Self::product(self.high, self.high);
        Self { high, low: (self.high + self.high).fma(self.low, low) }
    }

    /// The root of a positive number.
    pub fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        Self { high, low: ((-high).fma(high, self.high) + self.low) / (high + high) }
    }

    /// Adds a term that is far smaller than `high`.
    pub fn plus_small(self, small: impl Operand<'a>) -> Self {
        Self { low: self.low + small, ..self }
    }

    /// The same number, with `low` at most half the last place of `high`.
    pub fn normalized(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    /// Applies an exact, linear operation to both parts.
    pub fn map(self, operation: impl Fn(Expr<'a>) -> Expr<'a>) -> Self {
        Self { high: operation(self.high), low: operation(self.low) }
    }

    /// This number, but `replacement` where the condition holds.
    pub fn unless(self, condition: Expr<'a>, replacement: Self) -> Self {
        Self {
            high: self.high.unless(condition, replacement.high),
            low: self.low.unless(condition, replacement.low),
        }
    }

    pub fn rounded(self) -> Expr<'a> {
        self.high + self.low
    }
}

impl<'a> From<Expr<'a>> for Wide<'a> {
    fn from(high: Expr<'a>) -> Self {
        Self { high, low: high.constant(0.0) }
    }
}

impl<'a> Mul<Expr<'a>> for Wide<'a> {
    type Output = Self;

    fn mul(self, factor: Expr<'a>) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        Self { high, low: self.low.fma(factor, low) }
    }
}

impl Mul for Wide<'_> {
    type Output = Self;

    fn mul(self, factor: Self) -> Self {
        let Self { high, low } = self * factor.high;
        Self { high, low: self.high.fma(factor.low, low) }
    }
}
