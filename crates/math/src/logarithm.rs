//! Logarithms: `ln(x) = e ln(2) + ln(1 + f)`, where `x = 2^e (1 + f)`, and a polynomial gives the last term.

use crate::{
    coefficients::{ATANH, LN, LN_2, LN_FAST, LOG2_E, LOG10_2, LOG10_E, THIRD},
    expr::Expr,
    format::{Numbers, two_to},
    wide::Wide,
};
use std::f64::consts;
use trefoil_ir::Scalar;

/// Where the octave of `1 + f` starts. With this one, `ln_1p` seldom has to round its `f`.
pub const OCTAVE: f64 = 0.75;

pub fn ln(x: Expr) -> Expr {
    let (e, f) = decompose(x, OCTAVE);
    with_special_cases(x, x.eq(0.0), natural(e, f, None))
}

pub fn log2(x: Expr) -> Expr {
    let (e, f) = decompose(x, OCTAVE);
    let (lead, rest) = octave_in_base(f, &LOG2_E);
    with_special_cases(x, x.eq(0.0), (e + lead) + rest)
}

pub fn log10(x: Expr) -> Expr {
    let (e, f) = decompose(x, OCTAVE);
    let (lead, rest) = octave_in_base(f, &LOG10_E);
    let [step, step_low] = x.parts(&LOG10_2);
    let high = e.fma(step, lead);
    let lost = e.fma(step, -high) + lead;
    with_special_cases(x, x.eq(0.0), high + (lost + e.fma(step_low, rest)))
}

pub fn ln_fast(x: Expr) -> Expr {
    fast(x, |e, rest| e.fma(consts::LN_2, rest))
}

pub fn log2_fast(x: Expr) -> Expr {
    fast(x, |e, rest| rest.fma(consts::LOG2_E, e))
}

pub fn log10_fast(x: Expr) -> Expr {
    fast(x, |e, rest| e.fma(consts::LOG10_2, rest * consts::LOG10_E))
}

pub fn ln_1p(x: Expr) -> Expr {
    let sum = x + 1.0;
    let (e, f) = decompose_1p(x, sum);
    with_special_cases(sum, sum.eq(0.0), natural(e, f, None).copy_sign(x))
}

pub fn ln_1p_fast(x: Expr) -> Expr {
    let sum = x + 1.0;
    with_special_cases(sum, sum.eq(0.0), finite_ln_1p_fast(x).copy_sign(x))
}

/// `ln(1 + x) + doublings * ln(2)`, for a finite `x` that is not negative.
pub fn ln_1p_wide<'a>(x: Wide<'a>, doublings: Option<Expr<'a>>) -> Expr<'a> {
    let sum = x.high + 1.0;
    let (e, f) = decompose_1p(x.high, sum);
    natural(doublings.map_or(e, |doublings| e + doublings), f, Some(x.low / sum))
}

/// `ln(1 + x)`, for a finite `x` above -1.
pub fn finite_ln_1p_fast(x: Expr) -> Expr {
    let (e, f) = decompose_1p(x, x + 1.0);
    e.fma(consts::LN_2, octave_fast(f))
}

/// The logarithm of a positive, finite number, with enough extra bits for any power of it.
///
/// It sums the series of `ln(1 + f) = 2 atanh(f / (2 + f))`, where only two terms need those bits.
pub fn ln_wide(x: Expr) -> Wide {
    let (e, f) = decompose(x, consts::FRAC_1_SQRT_2);
    let s = Wide::quotient(f, Wide::ordered_sum(2.0, f));
    let square = s.square();
    let third = Wide::constant(x, &THIRD);
    let z = square.rounded();
    let series = Wide::fma(z, z.polynomial(&ATANH), third.high).plus_small(third.low);
    let tail = square * s * series;
    let atanh = Wide::ordered_sum(s.high, tail.high).plus_small(s.low + tail.low);
    let octaves = Wide::constant(x, &LN_2) * e;
    Wide::ordered_sum(octaves.high, atanh.high * 2.0).plus_small(atanh.low.fma(2.0, octaves.low))
}

/// The floats `e` and `f` of a positive, finite `x`, with `1 + f` in `octave..2 * octave`.
pub fn decompose(x: Expr, octave: f64) -> (Expr, Expr) {
    let format = x.format();
    let subnormal = x.lt(format.min_normal());
    let (e, f) = decompose_normal(x.unless(subnormal, x * two_to(format.precision())), octave);
    (e.unless(subnormal, e - format.precision() as f64), f)
}

fn decompose_normal(x: Expr, octave: f64) -> (Expr, Expr) {
    let format = x.format();
    let offset = x.bits() - format.bits_of(octave);
    (exponent_field(offset), ((offset & format.fraction_mask()) + format.bits_of(octave)).float() - 1.0)
}

/// `e` and `f` of `1 + x`. Only `e` comes from the rounded `sum`: `f = x 2^-e - (1 - 2^-e)`.
fn decompose_1p<'a>(x: Expr<'a>, sum: Expr<'a>) -> (Expr<'a>, Expr<'a>) {
    let format = x.format();
    let offset = sum.bits() - format.bits_of(OCTAVE);
    let field = offset & !format.fraction_mask();
    let scale = (format.bits_of(1.0) - field).at_least(0).float();
    (exponent_field(offset), (x.bits() - field).float() - (1.0 - scale))
}

/// The signed number above the fraction's bits, as a float.
fn exponent_field(bits: Expr) -> Expr {
    if bits.ty() == Scalar::I32 {
        (bits >> 23).cast(Scalar::F32)
    } else {
        // AVX2 can neither shift nor convert signed 64-bit integers.
        ((bits >> 32).cast(Scalar::I32) >> 20).cast(Scalar::F64)
    }
}

/// `e ln(2) + ln(1 + f) + correction`.
fn natural<'a>(e: Expr<'a>, f: Expr<'a>, correction: Option<Expr<'a>>) -> Expr<'a> {
    let [ln_2, ln_2_low] = f.parts(&LN_2);
    // The `f32` nearest to ln(2) happens to be within a thirtieth of its last place.
    let small = match correction {
        Some(correction) => Some(e.fma(ln_2_low, correction)),
        None if f.format().is_single() => None,
        None => Some(e * ln_2_low),
    };
    let (square, polynomial) = (f * f, f.polynomial(&LN));
    e.fma(ln_2, small.map_or_else(|| square.fma(polynomial, f), |small| f + square.fma(polynomial, small)))
}

/// `factor * ln(1 + f)` in two terms. Where the first cancels against the octaves, their sum is exact.
fn octave_in_base<'a>(f: Expr<'a>, factor: &Numbers) -> (Expr<'a>, Expr<'a>) {
    let [factor, factor_low] = f.parts(factor);
    let lead = Wide::product(f, factor);
    let tail = f * f * f.polynomial(&LN);
    (lead.high, tail.fma(factor, f.fma(factor_low, lead.low)))
}

/// A logarithm that `combine` makes of `e` and `ln(1 + f)`. Subnormals count as zero.
fn fast<'a>(x: Expr<'a>, combine: impl FnOnce(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Expr<'a> {
    let (e, f) = decompose_normal(x, OCTAVE);
    with_special_cases(x, x.lt(x.format().min_normal()), combine(e, octave_fast(f)))
}

/// `ln(1 + f)`.
fn octave_fast(f: Expr) -> Expr {
    (f * f).fma(f.polynomial(&LN_FAST), f)
}

fn with_special_cases<'a>(x: Expr<'a>, is_zero: Expr<'a>, result: Expr<'a>) -> Expr<'a> {
    x.lt(f64::INFINITY).select(result, x).unless(is_zero, f64::NEG_INFINITY).unless(x.lt(0.0), f64::NAN)
}
