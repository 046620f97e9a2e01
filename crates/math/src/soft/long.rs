//! Integers with room for the product of two significands: one `u64` for `f32`, and two for `f64`.

use crate::expr::Expr;
use trefoil_ir::Scalar;

#[derive(Clone, Copy)]
pub struct Long<'a> {
    high: Option<Expr<'a>>,
    low: Expr<'a>,
}

impl<'a> Long<'a> {
    pub fn new(significand: Expr<'a>) -> Self {
        let high = (significand.width() == 64).then(|| significand.constant(0));
        Self { high, low: significand.cast(Scalar::U64) }
    }

    pub fn product(a: Expr<'a>, b: Expr<'a>) -> Self {
        Self {
            high: (a.width() == 64).then(|| a.mul_high(b)),
            low: a.cast(Scalar::U64) * b.cast(Scalar::U64),
        }
    }

    pub fn bit(self, position: i64) -> Expr<'a> {
        match self.high {
            Some(high) if position >= 64 => high.bit(position - 64),
            _ => self.low.bit(position),
        }
    }

    pub fn is_zero(self) -> Expr<'a> {
        self.high.map_or(self.low, |high| high | self.low).eq(0)
    }

    pub fn is_below(self, other: Self) -> Expr<'a> {
        let is_lower = self.low.lt(other.low);
        self.high.zip(other.high).map_or(is_lower, |(a, b)| a.lt(b) | a.eq(b) & is_lower)
    }

    pub fn unless(self, condition: Expr<'a>, other: Self) -> Self {
        let high = self.high.zip(other.high).map(|(kept, other)| kept.unless(condition, other));
        Self { high, low: self.low.unless(condition, other.low) }
    }

    /// The sum, or where the condition holds the difference, in so many bits.
    pub fn add_or_subtract(self, subtracts: Expr<'a>, other: Self, bits: i64) -> Self {
        let low = self.low.add_or_subtract(subtracts, other.low);
        let high = self.high.zip(other.high).map(|(a, b)| {
            let carries = subtracts.select(self.low.lt(other.low), low.lt(self.low));
            a.add_or_subtract(subtracts, b + carries.cast(Scalar::U64)).low_bits(bits - 64)
        });
        Self { high, low: low.low_bits(bits) }
    }

    /// Shifts left by 1 to 63 bits.
    pub fn lengthen(self, bits: i64) -> Self {
        Self { high: self.high.map(|high| high << bits | self.low >> (64 - bits)), low: self.low << bits }
    }

    /// Drops 1 to 63 bits, but for a sticky one. The rest must fit a `u64`.
    pub fn shorten(self, bits: i64) -> Expr<'a> {
        self.high.map_or(self.low.shorten(bits), |high| high << (64 - bits) | self.low.shorten(bits))
    }

    /// Shifts a number of so many bits left until the first is set, and tells how far.
    pub fn normalize(self, bits: i64) -> (Self, Expr<'a>) {
        let Some(high) = self.high else {
            let zeros = self.low.zeros_within(bits);
            return (Self { high: None, low: self.low.raise(zeros).low_bits(bits) }, zeros);
        };
        let zeros = high.eq(0).select(self.low.zeros_within(64) + (bits - 64), high.zeros_within(bits - 64));
        let (is_far, within) = (zeros.ge(64), zeros & 63);
        let (low, crossing) = (self.low.raise(within), (self.low >> 1).lower(63 - within));
        let high = (high.raise(within) | crossing).unless(is_far, low).low_bits(bits - 64);
        (Self { high: Some(high), low: low.unless(is_far, 0) }, zeros)
    }

    pub fn lower_sticky(self, distance: Expr<'a>) -> Self {
        let Some(high) = self.high else { return Self { high: None, low: self.low.lower_sticky(distance) } };
        let (is_far, within) = (distance.ge(64), distance & 63);
        let near = self.low.lower_sticky(within) | (high << 1).raise(63 - within);
        let far = high.lower_sticky(within).sticky(self.low.ne(0));
        Self { high: Some(high.lower(within).unless(is_far, 0)), low: near.unless(is_far, far) }
    }
}

impl Expr<'_> {
    /// The sum, or where the condition holds the difference, by one adder.
    pub fn add_or_subtract(self, subtracts: Self, other: Self) -> Self {
        self + other.unless(subtracts, !other) + subtracts.cast(self.ty())
    }
}
