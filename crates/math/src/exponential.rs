//! Exponentials: `e^x = 2^k e^r`, where `k` is the integer nearest to `x / ln(2)`, and a polynomial gives `e^r`.
//!
//! Clamping `x` first lets the scaling by `2^k` overflow and underflow by itself.

use crate::{
    coefficients::{EXP, EXP_FAST, EXP_M1, EXP_M1_FAST, EXP2, EXP2_FAST, LN_2},
    expr::Expr,
    format::{Format, Numbers, two_to},
    wide::Wide,
};
use std::f64::consts;

pub fn exp(x: Expr) -> Expr {
    let limit = saturating_exponent(x.format()) * consts::LN_2;
    let (r, exponent) = reduce(x.at_most(limit).at_least(-limit), 2 * x.format().bias);
    scale(r.polynomial(&EXP).fma(r, 1.0), exponent)
}

pub fn exp2(x: Expr) -> Expr {
    let limit = saturating_exponent(x.format());
    let x = x.at_most(limit).at_least(-limit);
    let (k, exponent) = x.nearest_integer(1.0, 2 * x.format().bias);
    let r = x - k;
    scale(r.polynomial(&EXP2).fma(r, 1.0), exponent)
}

pub fn exp_fast(x: Expr) -> Expr {
    let (r, exponent) = reduce_fast(clamp_fast(x, consts::LN_2), x.format().bias - 1);
    finish_fast(r, &EXP_FAST, exponent)
}

pub fn exp2_fast(x: Expr) -> Expr {
    let x = clamp_fast(x, 1.0);
    let (k, exponent) = x.nearest_integer(1.0, x.format().bias - 1);
    finish_fast(x - k, &EXP2_FAST, exponent)
}

pub fn exp_m1(x: Expr) -> Expr {
    let format = x.format();
    let lowest = -(format.precision() + 3) as f64 * consts::LN_2;
    let highest = (format.bias as f64 + 1.25) * consts::LN_2;
    // Working on half the result keeps the power of two finite.
    let split = Split::new(x.at_most(highest).at_least(lowest), None, format.bias - 1);
    let half = split.power();
    let result = half.fma(split.tail(), half.fma(split.head, half - 0.5));
    keep_tiny(x, result + result)
}

/// `e^x - 1`, where `e^x` is a normal number.
pub fn moderate_exp_m1_fast(x: Expr) -> Expr {
    let (r, exponent) = reduce_fast(x, x.format().bias);
    let power = exponent.power_of_two();
    power.fma((r * r).fma(r.polynomial(&EXP_M1_FAST), r), power - 1.0)
}

/// `e^x`, with an error before the last rounding so small that exact results come out exact.
pub fn exp_wide(x: Wide) -> Expr {
    let format = x.high.format();
    let limit = saturating_exponent(format) * consts::LN_2;
    let low = x.high.abs().lt(limit).select(x.low, 0.0);
    let split = Split::new(x.high.at_most(limit).at_least(-limit), Some(low), 2 * format.bias);
    scale(Wide::ordered_sum(1.0, split.head).plus_small(split.tail()).rounded(), split.exponent)
}

/// The result of a function that is `x` itself near zero, where the general formula may lose a
/// subnormal's last bit or a zero's sign.
pub fn keep_tiny<'a>(x: Expr<'a>, result: Expr<'a>) -> Expr<'a> {
    result.unless(x.abs().lt(two_to(-x.format().precision() - 1)), x)
}

/// `x = k ln(2) + head + correction`, where `head` is exact and the correction is tiny.
pub struct Split<'a> {
    /// The low bits hold `k` plus an offset.
    exponent: Expr<'a>,
    pub head: Expr<'a>,
    pub correction: Expr<'a>,
}

impl<'a> Split<'a> {
    /// Splits `x + low`.
    pub fn new(x: Expr<'a>, low: Option<Expr<'a>>, offset: i64) -> Self {
        let [ln_2, ln_2_low] = x.parts(&LN_2);
        let (k, exponent) = x.nearest_integer(consts::LOG2_E, offset);
        let correction = low.map_or_else(|| k * -ln_2_low, |low| k.fma(-ln_2_low, low));
        Self { exponent, head: k.fma(-ln_2, x), correction }
    }

    /// The power of two whose stored exponent is `k + offset`.
    pub fn power(&self) -> Expr<'a> {
        self.exponent.power_of_two()
    }

    /// `e^(head + correction) - 1 - head`.
    pub fn tail(&self) -> Expr<'a> {
        let r = self.head + self.correction;
        (r * r).fma(r.polynomial(&EXP_M1), self.correction)
    }
}

/// `r`, and an integer whose low bits hold `k + offset`.
fn reduce(x: Expr, offset: i64) -> (Expr, Expr) {
    let [ln_2, ln_2_low] = x.parts(&LN_2);
    let (k, exponent) = x.nearest_integer(consts::LOG2_E, offset);
    (k.fma(-ln_2_low, k.fma(-ln_2, x)), exponent)
}

/// As `reduce`. The `f32` nearest to ln(2) is so close that its error costs 4 ULP at most.
fn reduce_fast(x: Expr, offset: i64) -> (Expr, Expr) {
    if !x.format().is_single() {
        return reduce(x, offset);
    }
    let (k, exponent) = x.nearest_integer(consts::LOG2_E, offset);
    (k.fma(-consts::LN_2, x), exponent)
}

/// Two to this power is infinite, and to its negative zero.
fn saturating_exponent(format: Format) -> f64 {
    (format.bias + format.precision() + 2) as f64
}

/// `x * 2^k`, given `k + 2 * bias` in the low bits of `exponent`. It takes two factors to reach
/// both the subnormals and infinity.
fn scale<'a>(x: Expr<'a>, exponent: Expr<'a>) -> Expr<'a> {
    let shift = x.format().fraction_bits;
    let first = (exponent >> 1) << shift;
    x * first.float() * ((exponent << shift) - first).float()
}

/// Limits `x / unit` so that `2^(k - 1)` runs from the bits of zero to those of infinity.
fn clamp_fast(x: Expr, unit: f64) -> Expr {
    let bias = x.format().bias as f64;
    x.at_most((bias + 2.0) * unit).at_least((1.0 - bias) * unit)
}

/// `2 (1 + r P(r)) * 2^(k - 1)`. With `2^k` as the factor, the greatest results would overflow.
fn finish_fast<'a>(r: Expr<'a>, polynomial: &Numbers, exponent: Expr<'a>) -> Expr<'a> {
    let doubled: Vec<f64> = polynomial.get(r.format()).iter().map(|coefficient| 2.0 * coefficient).collect();
    r.evaluate(&doubled).fma(r, 2.0) * exponent.power_of_two()
}
