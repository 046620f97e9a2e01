//! The cube root and the hypotenuse. Both take the exponent out, so that nothing overflows on the way.

use crate::{
    coefficients::INVERSE_CBRT,
    expr::Expr,
    format::two_to,
    logarithm::{OCTAVE, decompose},
    wide::Wide,
};

/// Guesses the inverse root, which Newton's method can use without dividing.
pub fn cbrt(x: Expr) -> Expr {
    const CBRT_2: f64 = 1.259921049894873;
    let format = x.format();
    let size = x.abs();
    let (e, f) = decompose(size, OCTAVE);
    let (third, exponent) = e.nearest_integer(1.0 / 3.0, format.bias);
    let left_over = third.fma(-3.0, e);
    let (above, below) = (left_over.gt(0.0), left_over.lt(0.0));
    let power_of = |base: f64| x.constant(1.0).unless(above, base).unless(below, 1.0 / base);
    let cube = (f + 1.0) * power_of(2.0);

    let mut inverse = f.polynomial(&INVERSE_CBRT) * power_of(1.0 / CBRT_2);
    if !format.is_single() {
        let error = (inverse * inverse).fma(-(inverse * cube), 1.0);
        inverse = (inverse * (1.0 / 3.0)).fma(error, inverse);
    }
    let inverse_square = inverse * inverse;
    let root = cube * inverse_square;
    let square = Wide::product(root, root);
    let residual = (-root).fma(square.low, (-root).fma(square.high, cube));
    let root = residual.fma(inverse_square * (1.0 / 3.0), root) * exponent.power_of_two();
    (size.gt(0.0) & size.lt(f64::INFINITY)).select(root.copy_sign(x), x)
}

pub fn hypot<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let format = x.format();
    let (x, y) = (x.abs(), y.abs());
    let (large, small) = (x.at_least(y), y.at_most(x));
    let octave = large.at_least(format.min_normal()).at_most(two_to(format.bias - 1));
    let octave = octave.bits() & !format.fraction_mask();
    let inverse = (2 * format.bits_of(1.0) - octave).float();
    let (large, small) = (large * inverse, small * inverse);
    let result = large.fma(large, small * small).sqrt() * octave.float();
    result.unless(x.eq(f64::INFINITY) | y.eq(f64::INFINITY), f64::INFINITY)
}
