//! Casts, and rounding to whole numbers.

use super::parts::{Float, signed};
use crate::{expr::Expr, format::Format};
use trefoil_ir::{Scalar, Unary};

pub fn from_integer(number: Expr, to: Scalar) -> Expr {
    let (format, bits, is_negative) = (Format::of(to), number.width(), number.lt(0));
    let magnitude = number.unless(is_negative, -number).cast(number.ty().unsigned());
    let zeros = magnitude.zeros_within(bits);
    let unrounded = as_unrounded(magnitude.raise(zeros), bits, format);
    signed(is_negative, format.round(format.bias + bits - 1 - zeros, unrounded).unless(number.eq(0), 0))
}

/// Saturates, and gives 0 for a NaN.
pub fn to_integer(a: Float, to: Scalar) -> Expr {
    let (exponent, significand) = a.parts();
    let (power, bits) = (exponent - a.format.bias, i64::from(to.bits()));
    let leading = resized(significand, a.format.precision(), bits, to.unsigned());
    let magnitude = leading.lower(bits - 1 - power).cast(to).unless(power.lt(0), 0);
    let [least, greatest] = [to.min_int(), to.max_int()].map(|limit| magnitude.constant(limit as i64));
    let is_beyond = power.ge(bits - i64::from(to.is_signed()));
    let negative = if to.is_signed() { (-magnitude).unless(is_beyond, least) } else { least };
    magnitude.unless(is_beyond, greatest).unless(a.is_negative, negative).unless(a.is_nan(), 0)
}

pub fn to_other_format(a: Float, to: Scalar) -> Expr {
    let format = Format::of(to);
    // A subnormal `f32` is a normal `f64`, and a subnormal `f64` rounds to zero wherever its leading bit is.
    let (exponent, significand) = if format.is_single() { a.parts() } else { a.normal_parts() };
    let exponent = exponent + (format.bias - a.format.bias);
    let unrounded = as_unrounded(significand, a.format.precision(), format);
    let magnitude = match format.is_single() {
        true => format.round_any(exponent, unrounded),
        false => format.round(exponent, unrounded).unless(a.is_zero(), 0),
    };
    signed(
        a.is_negative,
        magnitude.unless(a.is_infinite(), format.infinity()).unless(a.is_nan(), format.nan()),
    )
}

/// `Floor`, `Ceil`, `Trunc` or `RoundEven`.
pub fn to_whole_number(a: Float, rounding: Unary) -> Expr {
    let (format, magnitude) = (a.format, a.magnitude);
    let power = a.parts().0 - format.bias;
    let fraction = magnitude.constant(format.fraction_mask()).lower(power);
    let (increment, reaches_one) = match rounding {
        Unary::Trunc => (magnitude.constant(0), magnitude.lt(0)),
        // For the power 0, the last whole bit is the exponent's, which is set.
        Unary::RoundEven => {
            let is_odd = (magnitude & (fraction + 1)).ne(0);
            ((fraction >> 1) + is_odd.cast(magnitude.ty()), magnitude.gt(format.bits_of(0.5)))
        }
        _ => {
            let is_outwards = if rounding == Unary::Floor { a.is_negative } else { !a.is_negative };
            (is_outwards.select(fraction, 0), is_outwards & !a.is_zero())
        }
    };
    let small = reaches_one.select(magnitude.constant(format.bits_of(1.0)), 0);
    let whole = ((magnitude + increment) & !fraction).unless(power.lt(0), small);
    signed(a.is_negative, whole.unless(power.ge(format.fraction_bits), magnitude))
}

/// A significand of so many bits as an unrounded one.
fn as_unrounded(significand: Expr, bits: i64, format: Format) -> Expr {
    let (wanted, ty) = (format.precision() + 2, format.int.unsigned());
    if bits > wanted {
        significand.shorten(bits - wanted).cast(ty)
    } else {
        resized(significand, bits, wanted, ty)
    }
}

/// The leading bits of a number, with zeros after them if they are too few.
fn resized(number: Expr, bits: i64, wanted: i64, ty: Scalar) -> Expr {
    if bits > wanted { (number >> (bits - wanted)).cast(ty) } else { number.cast(ty) << (wanted - bits) }
}
