//! Takes floats apart, and rounds results back into them.
//!
//! Exponents are `i32`, and biased. An *unrounded* significand has two more bits than a float's: the first that
//! is cut off, and a *sticky* one that says whether any after that is set.

use crate::{expr::Expr, format::Format};
use trefoil_ir::Scalar;

#[derive(Clone, Copy)]
pub struct Float<'a> {
    pub format: Format,
    pub is_negative: Expr<'a>,
    /// All bits but the sign, unsigned. They order as the magnitudes do, with NaN last.
    pub magnitude: Expr<'a>,
}

impl<'a> Float<'a> {
    pub fn new(float: Expr<'a>) -> Self {
        let (format, bits) = (float.format(), float.bits());
        let magnitude = bits.cast(format.int.unsigned()) & !format.sign_mask();
        Self { format, is_negative: bits.lt(0), magnitude }
    }

    pub fn with_sign(self, is_negative: Expr<'a>) -> Expr<'a> {
        signed(is_negative, self.magnitude)
    }

    pub fn is_zero(self) -> Expr<'a> {
        self.magnitude.eq(0)
    }

    pub fn is_infinite(self) -> Expr<'a> {
        self.magnitude.eq(self.format.infinity())
    }

    pub fn is_nan(self) -> Expr<'a> {
        self.magnitude.gt(self.format.infinity())
    }

    /// The exponent and the significand. A subnormal number has the exponent 1, and no leading bit.
    pub fn parts(self) -> (Expr<'a>, Expr<'a>) {
        let field = (self.magnitude >> self.format.fraction_bits).cast(Scalar::I32);
        let leading = field.ne(0).cast(self.magnitude.ty()) << self.format.fraction_bits;
        (field | field.eq(0).cast(Scalar::I32), self.magnitude & self.format.fraction_mask() | leading)
    }

    /// The same, with the leading bit in its place unless the number is zero.
    pub fn normal_parts(self) -> (Expr<'a>, Expr<'a>) {
        let ((exponent, significand), precision) = (self.parts(), self.format.precision());
        let zeros = significand.zeros_within(precision);
        (exponent - zeros, significand.raise(zeros).low_bits(precision))
    }

    /// The two in the order of their magnitudes, the greater first.
    pub fn sorted(self, other: Self) -> [Self; 2] {
        let swaps = self.magnitude.lt(other.magnitude);
        [(self, other), (other, self)].map(|(kept, swapped)| Self {
            is_negative: swaps.select(swapped.is_negative, kept.is_negative),
            magnitude: swaps.select(swapped.magnitude, kept.magnitude),
            ..self
        })
    }
}

impl Format {
    /// The magnitude of infinity.
    pub fn infinity(self) -> i64 {
        (2 * self.bias + 1) << self.fraction_bits
    }

    /// The magnitude of a quiet NaN.
    pub fn nan(self) -> i64 {
        self.infinity() | 1 << (self.fraction_bits - 1)
    }

    /// The magnitude nearest to an unrounded significand. Only with the exponent 1 may it lack its leading bit.
    pub fn round<'a>(self, exponent: Expr<'a>, unrounded: Expr<'a>) -> Expr<'a> {
        let rounds_up = (unrounded & 2).ne(0) & (unrounded & 5).ne(0);
        // The leading bit, and a carry out of the fraction, add to the exponent's field.
        let field = (exponent - 1).cast(unrounded.ty()) << self.fraction_bits;
        let magnitude = field + (unrounded >> 2) + rounds_up.cast(unrounded.ty());
        magnitude.low_bits(self.width() - 1).unless(exponent.gt(2 * self.bias), self.infinity())
    }

    /// The same for a significand with its leading bit, and any exponent.
    pub fn round_any<'a>(self, exponent: Expr<'a>, unrounded: Expr<'a>) -> Expr<'a> {
        let is_subnormal = exponent.lt(1);
        let distance = is_subnormal.select((1 - exponent).at_most(self.precision() + 2), 0);
        self.round(exponent.unless(is_subnormal, 1), unrounded.lower_sticky(distance))
    }
}

/// The float with a sign and a magnitude.
pub fn signed<'a>(is_negative: Expr<'a>, magnitude: Expr<'a>) -> Expr<'a> {
    (is_negative.cast(magnitude.ty()) << (magnitude.width() - 1) | magnitude).float()
}

/// Idioms of unsigned integers. Distances are `i32`, from 0 to less than the width.
impl<'a> Expr<'a> {
    pub fn width(self) -> i64 {
        self.ty().bits().into()
    }

    pub fn low_bits(self, count: i64) -> Self {
        if count >= self.width() { self } else { self & ((1_u64 << count) - 1) as i64 }
    }

    pub fn bit(self, position: i64) -> Self {
        (self >> position & 1).ne(0)
    }

    /// The leading zeros of a number that has this many bits.
    pub fn zeros_within(self, bits: i64) -> Self {
        let unused = self.width() - bits;
        let aligned = if unused == 0 { self } else { self << unused | 1 << (unused - 1) };
        aligned.leading_zeros().cast(Scalar::I32)
    }

    pub fn raise(self, distance: Self) -> Self {
        self << distance.cast(self.ty())
    }

    pub fn lower(self, distance: Self) -> Self {
        self >> distance.cast(self.ty())
    }

    /// The bits below a position.
    pub fn below(self, position: Self) -> Self {
        self & !self.constant(-1).raise(position)
    }

    /// Sets the last bit if the condition holds.
    pub fn sticky(self, is_inexact: Self) -> Self {
        self | is_inexact.cast(self.ty())
    }

    pub fn lower_sticky(self, distance: Self) -> Self {
        self.lower(distance).sticky(self.below(distance).ne(0))
    }

    /// Drops so many bits, but for a sticky one.
    pub fn shorten(self, bits: i64) -> Self {
        (self >> bits).sticky(self.low_bits(bits).ne(0))
    }
}
