//! Sums, products, quotients and roots, rounded to the nearest and ties to even.

use super::{
    long::Long,
    parts::{Float, signed},
};
use crate::expr::Expr;

/// Bits below a sum's operands. With three, a sticky bit never moves up into those that decide the rounding.
const GUARD: i64 = 3;

/// An exponent below that of any product, for a zero.
const NO_EXPONENT: i64 = -4096;

pub fn add<'a>(a: Float<'a>, b: Float<'a>) -> Expr<'a> {
    let (format, subtracts) = (a.format, a.is_negative ^ b.is_negative);
    let [large, small] = a.sorted(b);
    let ((exponent, x), (small_exponent, y)) = (large.parts(), small.parts());
    let bits = format.precision() + GUARD + 1;
    let aligned = (y << GUARD).lower_sticky((exponent - small_exponent).at_most(bits - 1));
    let sum = (x << GUARD).add_or_subtract(subtracts, aligned).low_bits(bits);

    // A subnormal sum stops short of the leading bit's place.
    let distance = sum.zeros_within(bits).at_most(exponent);
    let magnitude =
        format.round(exponent + 1 - distance, sum.raise(distance).low_bits(bits).shorten(GUARD - 1));
    let is_nan = large.is_nan() | small.is_infinite() & subtracts;
    let magnitude = magnitude.unless(sum.eq(0), 0).unless(large.is_infinite(), format.infinity());
    signed(large.is_negative & !(sum.eq(0) & subtracts), magnitude.unless(is_nan, format.nan()))
}

impl<'a> Float<'a> {
    /// The product of the significands, which has one of its two highest bits set, and the exponent if that is the lower.
    ///
    /// Only one factor is normalised, and a constant `other` is not. If both are subnormal, the product is too small for
    /// the place of its leading bit to matter.
    fn times(self, other: Self) -> (Long<'a>, Expr<'a>) {
        let ((own_exponent, own), (other_exponent, theirs)) = (self.parts(), other.parts());
        let precision = self.format.precision();
        let is_normal = theirs.bit(precision - 1);
        let (kept, raised) = (is_normal.select(theirs, own), is_normal.select(own, theirs));
        let zeros = raised.zeros_within(precision);
        (
            Long::product(kept, raised.raise(zeros).low_bits(precision)),
            own_exponent + other_exponent - self.format.bias - zeros,
        )
    }
}

pub fn multiply<'a>(a: Float<'a>, b: Float<'a>) -> Expr<'a> {
    let (format, precision) = (a.format, a.format.precision());
    let (product, exponent) = a.times(b);
    let product = product.shorten(precision - 3).cast(a.magnitude.ty());
    let is_long = product.bit(precision + 2);
    let exponent = exponent + is_long.cast(exponent.ty());
    let magnitude =
        format.round_any(exponent, product.low_bits(precision + 2).unless(is_long, product.shorten(1)));

    let (has_zero, has_infinity) = (a.is_zero() | b.is_zero(), a.is_infinite() | b.is_infinite());
    let is_nan = a.is_nan() | b.is_nan() | has_zero & has_infinity;
    let magnitude = magnitude.unless(has_zero, 0).unless(has_infinity, format.infinity());
    signed(a.is_negative ^ b.is_negative, magnitude.unless(is_nan, format.nan()))
}

pub fn multiply_add<'a>(a: Float<'a>, b: Float<'a>, c: Float<'a>) -> Expr<'a> {
    let (format, precision) = (a.format, a.format.precision());
    let ((product, exponent), (term_exponent, term)) = (a.times(b), c.normal_parts());
    let (is_long, is_negative) = (product.bit(2 * precision - 1), a.is_negative ^ b.is_negative);
    let exponent = exponent + is_long.cast(exponent.ty());
    let (has_zero, has_infinity) = (a.is_zero() | b.is_zero(), a.is_infinite() | b.is_infinite());

    // From here on it is a sum of two numbers with twice the precision.
    let exponents = [exponent.unless(has_zero, NO_EXPONENT), term_exponent.unless(c.is_zero(), NO_EXPONENT)];
    let product = product.lengthen(GUARD + 1).unless(is_long, product.lengthen(GUARD));
    let term = Long::new(term).lengthen(precision + GUARD);
    let swaps = exponents[0].lt(exponents[1]) | exponents[0].eq(exponents[1]) & product.is_below(term);
    let [exponent, lesser] = [0, 1].map(|nth| exponents[nth].unless(swaps, exponents[1 - nth]));
    let (bits, subtracts) = (2 * precision + GUARD + 1, is_negative ^ c.is_negative);
    let aligned = term.unless(swaps, product).lower_sticky((exponent - lesser).at_most(bits - 1));
    let sum = product.unless(swaps, term).add_or_subtract(subtracts, aligned, bits);
    let (normal, zeros) = sum.normalize(bits);
    let magnitude =
        format.round_any(exponent + 1 - zeros, normal.shorten(bits - precision - 2).cast(a.magnitude.ty()));

    let is_nan =
        a.is_nan() | b.is_nan() | c.is_nan() | has_infinity & (has_zero | c.is_infinite() & subtracts);
    let is_infinite = has_infinity | c.is_infinite();
    let magnitude = magnitude.unless(sum.is_zero(), 0).unless(is_infinite, format.infinity());
    let finite_sign = is_negative.unless(swaps, c.is_negative) & !(sum.is_zero() & subtracts);
    let sign = finite_sign.unless(has_infinity, is_negative).unless(c.is_infinite(), c.is_negative);
    signed(sign, magnitude.unless(is_nan, format.nan()))
}

pub fn divide<'a>(a: Float<'a>, b: Float<'a>) -> Expr<'a> {
    let (format, precision) = (a.format, a.format.precision());
    let ((a_exponent, dividend), (b_exponent, divisor)) = (a.normal_parts(), b.normal_parts());
    let is_short = dividend.lt(divisor);
    let (mut rest, mut quotient) = (dividend.unless(is_short, dividend << 1), dividend.constant(0));
    for _ in 0..=precision {
        let (fits, less) = try_subtracting(rest, divisor, precision + 1);
        (rest, quotient) = (less.low_bits(precision) << 1, (quotient << 1).sticky(fits));
    }
    let exponent = a_exponent - b_exponent + format.bias - is_short.cast(a_exponent.ty());
    let magnitude = format.round_any(exponent, (quotient << 1).sticky(rest.ne(0)));

    let is_nan = a.is_nan() | b.is_nan() | a.is_zero() & b.is_zero() | a.is_infinite() & b.is_infinite();
    let magnitude = magnitude.unless(a.is_zero() | b.is_infinite(), 0);
    let magnitude = magnitude.unless(a.is_infinite() | b.is_zero(), format.infinity());
    signed(a.is_negative ^ b.is_negative, magnitude.unless(is_nan, format.nan()))
}

pub fn square_root(a: Float) -> Expr {
    let (format, precision) = (a.format, a.format.precision());
    let (exponent, significand) = a.normal_parts();
    // The bias is odd, so an even exponent is an odd power.
    let (mut rest, mut root) =
        ((significand << 2).unless(exponent.bit(0), significand << 1), significand.constant(0));
    for position in (0..=precision).rev() {
        let (fits, less) = try_subtracting(rest, root << 1 | 1 << position, precision + 3);
        (rest, root) = (less.low_bits(precision + 2) << 1, root | fits.cast(root.ty()) << position);
    }
    let magnitude = format.round((exponent + format.bias) >> 1, (root << 1).sticky(rest.ne(0)));

    let is_nan = a.is_nan() | a.is_negative & !a.is_zero();
    let magnitude = magnitude.unless(a.is_zero() | a.is_infinite(), a.magnitude);
    signed(a.is_negative, magnitude.unless(is_nan, format.nan()))
}

/// One step of long division, on numbers of so many bits: whether `part` fits, and what is then left.
fn try_subtracting<'a>(rest: Expr<'a>, part: Expr<'a>, bits: i64) -> (Expr<'a>, Expr<'a>) {
    let difference = rest - part;
    let fits = !difference.bit(bits);
    (fits, rest.unless(fits, difference))
}
