//! The remainder and rounding, which have no error.

use crate::{expr::Expr, format::two_to};
use trefoil_ir::Scalar;

pub fn round(x: Expr) -> Expr {
    // A full half would carry the number just below 1/2 up to 1.
    let almost_half = 0.5 - two_to(-x.format().precision() - 1);
    (x + x.constant(almost_half).copy_sign(x)).trunc()
}

/// While the quotient fits the significand, it is right or one too large, and the rest is exact.
pub fn fmod<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let (dividend, divisor) = (x.abs(), y.abs());
    let quotient = (dividend / divisor).trunc();
    let rest = (-quotient).fma(divisor, dividend);
    let rest = rest.unless(rest.lt(0.0), rest + divisor).unless(dividend.lt(divisor), dividend);
    let too_large = quotient.ge(two_to(x.format().precision()));
    rest.unless_rarely(too_large, &[dividend, divisor], |sizes| long_division(sizes[0], sizes[1]))
        .copy_sign(x)
}

/// Divides the significands as integers, bringing down as many zeros at a time as a word has room for.
fn long_division<'a>(dividend: Expr<'a>, divisor: Expr<'a>) -> Expr<'a> {
    let format = dividend.format();
    let unpack = |size: Expr<'a>| {
        let bits = size.bits().cast(Scalar::U64);
        let exponent = (bits >> format.fraction_bits).at_least(1);
        (bits - ((exponent - 1) << format.fraction_bits), exponent)
    };
    let ((numerator, high), (modulus, low)) = (unpack(dividend), unpack(divisor));
    let (zeros, room) = (high.at_least(low) - low, 64 - format.precision());
    let first = (numerator << (zeros % room)) % modulus;
    let [rest] = (zeros / room).times([first], |_, [rest]| [(rest << room) % modulus]);
    let octave = low.cast(format.int).power_of_two();
    let rest = rest.cast(format.float) * two_to(-format.fraction_bits) * octave;
    rest.unless(divisor.eq(0.0) | dividend.eq(f64::INFINITY), f64::NAN)
}
