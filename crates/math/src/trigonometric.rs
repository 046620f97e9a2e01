//! Sine, cosine and tangent: `|x| = k π/2 + r`, polynomials give `sin(r)` and `cos(r)`, and `k` chooses.
//!
//! The sine and the cosine of one argument repeat the same instructions up to that choice, so that a
//! program that needs both pays for little more than one.

use crate::{
    coefficients::{COS, COS_FAST, HALF_PI, SIN, SIN_FAST},
    expr::Expr,
    format::two_to,
    huge_angle,
    wide::Wide,
};
use std::f64::consts;

pub fn sin(x: Expr) -> Expr {
    let (r, k) = reduce(x.abs());
    with_huge_angles(x, sine(r, k).flip_sign(x.bits()), |x, r, k| sine(r.high, k).flip_sign(x.bits()))
}

pub fn cos(x: Expr) -> Expr {
    let (r, k) = reduce(x.abs());
    with_huge_angles(x, cosine(r, k), |_, r, k| cosine(r.high, k))
}

pub fn tan(x: Expr) -> Expr {
    let (r, k) = reduce_wide(x.abs());
    with_huge_angles(x, tangent(x, r, k), tangent)
}

pub fn sin_fast(x: Expr) -> Expr {
    let (r, sign) = reduce_fast(x);
    let square = r * r;
    let sin = square.polynomial(&SIN_FAST).fma(square, 1.0) * (r.bits() ^ sign).float();
    // Rounding can overshoot 1, and the polynomial runs away on the `r` of a huge angle.
    sin.at_most(1.0).at_least(-1.0)
}

pub fn cos_fast(x: Expr) -> Expr {
    let (r, sign) = reduce_fast(x);
    // Only a huge angle reaches the limit, which keeps the result in `-1..=1`.
    let square = (r * r).at_most(4.0);
    (square.polynomial(&COS_FAST).fma(square, 1.0).bits() ^ sign).float()
}

pub fn tan_fast(x: Expr) -> Expr {
    let (r, k) = reduce(x.abs());
    let (sin, cos) = polynomials(r);
    let odd = is_odd(k);
    with_huge_angles(x, (odd.select(-cos, sin) / odd.select(sin, cos)).flip_sign(x.bits()), tangent)
}

/// `result`, unless `x` is too large for three parts of `π/2`. Then `finish` gets `x`, `r` and `k`.
fn with_huge_angles<'a>(
    x: Expr<'a>,
    result: Expr<'a>,
    finish: for<'b> fn(Expr<'b>, Wide<'b>, Expr<'b>) -> Expr<'b>,
) -> Expr<'a> {
    let limit = two_to(if x.format().is_single() { 17 } else { 30 });
    result.unless_rarely(x.abs().gt(limit), &[x], |arguments| {
        let (r, k) = huge_angle::reduce(arguments[0].abs());
        finish(arguments[0], r, k)
    })
}

/// `r`, and an integer whose low bits are those of `k`. The first step is exact.
fn reduce(size: Expr) -> (Expr, Expr) {
    let (k, bits) = size.nearest_integer(consts::FRAC_2_PI, 0);
    (size.parts::<3>(&HALF_PI).iter().fold(size, |rest, &part| k.fma(-part, rest)), bits)
}

fn reduce_wide(size: Expr) -> (Wide, Expr) {
    let [first, second, third] = size.parts(&HALF_PI);
    let (k, bits) = size.nearest_integer(consts::FRAC_2_PI, 0);
    let step = Wide::product(k, -second);
    (Wide::ordered_sum(k.fma(-first, size), step.high).plus_small(k.fma(-third, step.low)).normalized(), bits)
}

/// `r` of `x = k π + r`, and a sign bit that is set if `k` is odd. Half turns need no choice between
/// the polynomials, at the price of the relative error near the zeros.
fn reduce_fast(x: Expr) -> (Expr, Expr) {
    let (k, bits) = x.nearest_integer(consts::FRAC_1_PI, 0);
    let r = x.parts::<2>(&HALF_PI).iter().fold(x, |rest, &part| k.fma(-2.0 * part, rest));
    (r, bits << (x.format().width() - 1))
}

fn polynomials(r: Expr) -> (Expr, Expr) {
    let square = r * r;
    ((r * square).fma(square.polynomial(&SIN), r), square.polynomial(&COS).fma(square, 1.0))
}

fn is_odd(k: Expr) -> Expr {
    (k & 1).ne(0)
}

fn sine<'a>(r: Expr<'a>, k: Expr<'a>) -> Expr<'a> {
    let (sin, cos) = polynomials(r);
    is_odd(k).select(cos, sin).flip_sign(k << (r.format().width() - 2))
}

fn cosine<'a>(r: Expr<'a>, k: Expr<'a>) -> Expr<'a> {
    let (sin, cos) = polynomials(r);
    is_odd(k).select(sin, cos).flip_sign((k + 1) << (r.format().width() - 2))
}

/// The quotient of the two polynomials, whose roundings would add up to too much without extra bits.
fn tangent<'a>(x: Expr<'a>, r: Wide<'a>, k: Expr<'a>) -> Expr<'a> {
    let square = r.high * r.high;
    let cos = Wide::fma(square, square.polynomial(&COS), x.constant(1.0));
    let cos = Wide { low: (-r.high).fma(r.low, cos.low), ..cos };
    let sin = Wide::fma(r.high * square, square.polynomial(&SIN), r.high);
    let sin = Wide { low: cos.high.fma(r.low, sin.low), ..sin };
    let odd = is_odd(k);
    let sign = x.bits() ^ (k << (x.format().width() - 1));
    sin.unless(odd, cos).over(cos.unless(odd, sin)).rounded().flip_sign(sign)
}
