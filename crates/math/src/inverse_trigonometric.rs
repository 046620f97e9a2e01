//! Inverse sine, cosine and tangent: each is a number of quarter turns plus an odd polynomial of a small value.

use crate::{
    coefficients::{ASIN, ASIN_FAST, ATAN, ATAN_FAST, HALF_PI},
    expr::Expr,
    wide::Wide,
};

pub fn asin(x: Expr, fast: bool) -> Expr {
    let size = x.abs();
    let (steep, square, root) = half_angle(size);
    arcsine(steep.indicator(x), steep.select(root * -2.0, size), square, fast).copy_sign(x)
}

pub fn acos(x: Expr, fast: bool) -> Expr {
    let (steep, square, root) = half_angle(x.abs());
    let quarters = steep.select(x.lt(0.0).select(x.constant(2.0), 0.0), 1.0);
    arcsine(quarters, steep.select((root + root).copy_sign(x), -x), square, fast)
}

pub fn atan(x: Expr, fast: bool) -> Expr {
    let size = x.abs();
    let steep = size.gt(1.0);
    arctangent(steep.indicator(x), steep.select(-1.0 / size, size), fast).copy_sign(x)
}

pub fn atan2<'a>(y: Expr<'a>, x: Expr<'a>, fast: bool) -> Expr<'a> {
    let (rise, run) = (y.abs(), x.abs());
    let steep = rise.gt(run);
    let ratio = steep.select(-run, rise) / steep.select(rise, run);
    // Two infinities lie on a diagonal, and two zeros on the axis.
    let ratio = ratio.unless(rise.eq(run), run.eq(0.0).select(run, 1.0));
    let quarters = steep.select(x.constant(1.0), 1.0 - x.constant(1.0).copy_sign(x));
    arctangent(quarters, ratio.flip_sign(x.bits()), fast).copy_sign(y)
}

/// Above 1/2 the polynomial is for `acos(size) = 2 asin(sqrt((1 - size) / 2))`. Gives whether that is so,
/// the square of the polynomial's argument, and the root.
fn half_angle(size: Expr) -> (Expr, Expr, Expr) {
    let steep = size.gt(0.5);
    let half = size.fma(-0.5, 0.5);
    (steep, steep.select(half, size * size), half.sqrt())
}

/// `quarters * π/2 + lead * asin(s) / s`, where `s²` is `square`, at most 1/4.
fn arcsine<'a>(quarters: Expr<'a>, lead: Expr<'a>, square: Expr<'a>, fast: bool) -> Expr<'a> {
    angle(quarters, lead, square, square.polynomial(if fast { &ASIN_FAST } else { &ASIN }), fast)
}

/// `quarters * π/2 + atan(ratio)`, for a ratio in `-1..=1`.
fn arctangent<'a>(quarters: Expr<'a>, ratio: Expr<'a>, fast: bool) -> Expr<'a> {
    let square = ratio * ratio;
    let coefficients = if fast { ATAN_FAST } else { ATAN }.get(ratio.format());
    angle(quarters, ratio, square, square.horner(&coefficients), fast)
}

/// `quarters * π/2 + lead * (1 + square * series)`, for 0, 1 or 2 quarters.
fn angle<'a>(quarters: Expr<'a>, lead: Expr<'a>, square: Expr<'a>, series: Expr<'a>, fast: bool) -> Expr<'a> {
    let [half_pi, half_pi_low] = lead.parts(&HALF_PI);
    if fast {
        return quarters.fma(half_pi, (lead * square).fma(series, lead));
    }
    let sum = Wide::ordered_sum(quarters * half_pi, lead);
    sum.high + (lead * square).fma(series, quarters.fma(half_pi_low, sum.low))
}
