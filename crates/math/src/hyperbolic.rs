//! The hyperbolic functions, from the exponential's reduction, and their inverses, from `ln(1 + x)`.

use crate::{
    coefficients::EXP_M1,
    exponential::{Split, keep_tiny, moderate_exp_m1_fast},
    expr::{Expr, even_and_odd},
    format::two_to,
    logarithm::{finite_ln_1p_fast, ln_1p_wide},
    wide::Wide,
};
use std::f64::consts;

pub fn sinh(x: Expr) -> Expr {
    let Terms { up, down, head, odd, even } = Terms::new(x);
    let (sinh_k, cosh_k) = (up - down, up + down);
    let half = cosh_k.fma(head, sinh_k) + sinh_k.fma(even, cosh_k * odd);
    keep_tiny(x, (half + half).copy_sign(x))
}

pub fn cosh(x: Expr) -> Expr {
    let Terms { up, down, head, odd, even } = Terms::new(x);
    let half = up + (up - down).fma(head + odd, (up + down).fma(even, down));
    half + half
}

/// What the addition theorems need for `|x| = k ln(2) + r`. They spare a division.
struct Terms<'a> {
    /// `2^k / 4`, which is finite wherever the result is.
    up: Expr<'a>,
    /// `2^-k / 4`, or zero.
    down: Expr<'a>,
    /// The exact, leading part of `r`.
    head: Expr<'a>,
    /// `sinh(r) - head`.
    odd: Expr<'a>,
    /// `cosh(r) - 1`.
    even: Expr<'a>,
}

impl<'a> Terms<'a> {
    fn new(x: Expr<'a>) -> Self {
        let format = x.format();
        let limit = (format.bias as f64 + 2.25) * consts::LN_2;
        let split = Split::new(x.abs().at_most(limit), None, format.bias - 2);
        let up = split.power();
        let down = (2 * format.bits_of(0.25) - up.bits()).at_least(0).float();
        let r = split.head + split.correction;
        let square = r * r;
        let [even, odd] = even_and_odd(&EXP_M1.get(format)).map(|half| square.evaluate(&half));
        Self { up, down, head: split.head, odd: (r * square).fma(odd, split.correction), even: square * even }
    }
}

pub fn tanh(x: Expr) -> Expr {
    let split = Split::new(doubled_size(x), None, x.format().bias);
    let power = split.power();
    let numerator = Wide::ordered_sum(power.fma(split.head, power - 1.0), power * split.tail());
    let denominator = Wide::sum(numerator.high, 2.0).plus_small(numerator.low);
    keep_tiny(x, numerator.over(denominator).rounded().copy_sign(x))
}

pub fn tanh_fast(x: Expr) -> Expr {
    let numerator = moderate_exp_m1_fast(doubled_size(x));
    (numerator / (numerator + 2.0)).copy_sign(x)
}

/// `2 |x|`, which stops growing where `tanh(x)` rounds to 1.
fn doubled_size(x: Expr) -> Expr {
    (x.abs() * 2.0).at_most((x.format().precision() + 4) as f64 * consts::LN_2)
}

pub fn asinh(x: Expr) -> Expr {
    let size = x.abs();
    let root = root_of_square_plus(size, 1.0);
    let excess = Wide::sum(size, root.high - 1.0).plus_small(root.low);
    ln_of_sum_with_root(size, excess).copy_sign(x)
}

pub fn asinh_fast(x: Expr) -> Expr {
    let size = x.abs();
    let excess = size.fma(size / (x.fma(x, 1.0).sqrt() + 1.0), size);
    ln_of_sum_with_root_fast(size, excess).copy_sign(x)
}

pub fn acosh(x: Expr) -> Expr {
    let root = root_of_square_plus(x, -1.0);
    let excess = Wide::ordered_sum(root.high, x - 1.0).plus_small(root.low);
    ln_of_sum_with_root(x, excess).unless(x.eq(1.0), 0.0).unless(x.lt(1.0), f64::NAN)
}

pub fn acosh_fast(x: Expr) -> Expr {
    ln_of_sum_with_root_fast(x, (x - 1.0) + x.fma(x, -1.0).sqrt()).unless(x.lt(1.0), f64::NAN)
}

pub fn atanh(x: Expr) -> Expr {
    atanh_by(x, |size| ln_1p_wide(Wide::quotient(size + size, Wide::ordered_sum(1.0, -size)), None))
}

pub fn atanh_fast(x: Expr) -> Expr {
    atanh_by(x, |size| finite_ln_1p_fast((size + size) / (1.0 - size)))
}

/// `atanh(x)`, given a way to `ln((1 + size) / (1 - size))` for a size below 1.
fn atanh_by<'a>(x: Expr<'a>, ln_of_ratio: impl FnOnce(Expr<'a>) -> Expr<'a>) -> Expr<'a> {
    let size = x.abs();
    size.lt(1.0).select(ln_of_ratio(size) * 0.5, f64::NAN).unless(size.eq(1.0), f64::INFINITY).copy_sign(x)
}

/// `sqrt(x² + addend)`.
fn root_of_square_plus(x: Expr, addend: f64) -> Wide {
    let square = Wide::product(x, x);
    Wide::sum(square.high, addend).plus_small(square.low).normalized().sqrt()
}

/// Whether `x + sqrt(x² ± 1)` rounds to `2x`. The square of such an `x` may overflow.
fn is_large(x: Expr) -> Expr {
    x.gt(two_to(x.format().precision() / 2 + 2))
}

/// `ln(x + sqrt(x² ± 1))`, given that sum's excess over 1.
fn ln_of_sum_with_root<'a>(x: Expr<'a>, excess: Wide<'a>) -> Expr<'a> {
    let large = is_large(x);
    let result = ln_1p_wide(excess.unless(large, (x - 1.0).into()), Some(large.indicator(x)));
    x.lt(f64::INFINITY).select(result, x)
}

fn ln_of_sum_with_root_fast<'a>(x: Expr<'a>, excess: Expr<'a>) -> Expr<'a> {
    let large = is_large(x);
    let ln = finite_ln_1p_fast(excess.unless(large, x - 1.0));
    x.lt(f64::INFINITY).select(ln.unless(large, ln + consts::LN_2), x)
}
