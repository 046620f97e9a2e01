//! Powers. In general `|x|^y = e^(y ln|x|)`, where the logarithm needs extra bits because `y` magnifies its error.

use crate::{
    exponential::{exp_wide, exp2_fast},
    expr::Expr,
    logarithm::{ln_wide, log2_fast},
    wide::Wide,
};
use trefoil_ir::Scalar;

/// Up to this exponent, `powi` multiplies.
const MOST_FACTORS: i64 = 32;

pub fn powf<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    with_special_cases(x, y, exp_wide(ln_of_size(x) * y))
}

pub fn powf_fast<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    with_special_cases(x, y, exp2_fast(log2_fast(x.abs()) * y))
}

/// A constant exponent leaves one of the three ways, without its branches and loops.
pub fn powi<'a>(x: Expr<'a>, n: Expr<'a>) -> Expr<'a> {
    let many = || factor_count(n).le(MOST_FACTORS).branch(|| wide_product(x, n), || by_logarithm(x, n));
    has_few_factors(n).branch(|| short_product(x, n), many)
}

pub fn powi_fast<'a>(x: Expr<'a>, n: Expr<'a>) -> Expr<'a> {
    let many = || {
        let base = base(x, n);
        let [power] = for_each_bit(n, [base], |bit, [power]| {
            let square = power * power;
            [square.unless(bit, square * base)]
        });
        power
    };
    has_few_factors(n).branch(|| short_product(x, n), many)
}

/// `ln|x|`, whose high part is also right for zero, infinity and NaN.
fn ln_of_size(x: Expr) -> Wide {
    let size = x.abs();
    let Wide { high, low } = ln_wide(size);
    Wide { high: size.lt(f64::INFINITY).select(high, size).unless(size.eq(0.0), f64::NEG_INFINITY), low }
}

/// `x^y`, given `e^(y ln|x|)`.
fn with_special_cases<'a>(x: Expr<'a>, y: Expr<'a>, size: Expr<'a>) -> Expr<'a> {
    let is_integer = y.trunc().eq(y);
    let half = y * 0.5;
    let size = size.unless(y.eq(0.0) | x.abs().eq(1.0), 1.0);
    let signed = size.unless(is_integer & half.trunc().ne(half), size.copy_sign(x));
    signed.unless(x.lt(0.0) & x.gt(f64::NEG_INFINITY) & !is_integer, f64::NAN)
}

/// Whether plain products stay within 2 ULP. The worst, a rounded number's square, errs by `√2 + 1/2`.
fn has_few_factors(n: Expr) -> Expr {
    n.ge(-2) & n.le(4)
}

fn factor_count(n: Expr) -> Expr {
    n.abs().cast(Scalar::U32)
}

fn base<'a>(x: Expr<'a>, n: Expr<'a>) -> Expr<'a> {
    x.unless(n.lt(0), 1.0 / x)
}

fn short_product<'a>(x: Expr<'a>, n: Expr<'a>) -> Expr<'a> {
    let (base, count) = (base(x, n), factor_count(n));
    let square = base * base;
    let powers = [base, square, square * base, square * square];
    (1..).zip(powers).fold(x.constant(1.0), |result, (at, power)| result.unless(count.eq(at), power))
}

/// Squares and multiplies with extra bits.
fn wide_product<'a>(x: Expr<'a>, n: Expr<'a>) -> Expr<'a> {
    let format = x.format();
    // Moving `x` three octaves towards 1 keeps the products clear of overflow and underflow.
    let large = x.abs().gt(1.0);
    let scaled = x * large.select(x.constant(0.125), 8.0);
    let octaves = n.cast(format.int) * 3;
    let scale = ((large.select(octaves, -octaves) + format.bias) << format.fraction_bits).float();

    let inverse = 1.0 / scaled;
    let inverse = Wide { high: inverse, low: (-inverse).fma(scaled, 1.0) * inverse };
    let base = Wide::from(scaled).unless(n.lt(0), inverse);
    let [high, low] = for_each_bit(n, [base.high, base.low], |bit, [high, low]| {
        let square = Wide { high, low }.square();
        let power = square.unless(bit, square * base);
        [power.high, power.low]
    });
    (high.ne(0.0) & high.abs().lt(f64::INFINITY)).select(high + low, high) * scale
}

fn by_logarithm<'a>(x: Expr<'a>, n: Expr<'a>) -> Expr<'a> {
    let ln = ln_of_size(x);
    let product = if x.format().is_single() {
        // An `f32` cannot hold every `i32`.
        let last_byte = n & 0xff;
        ln * Wide::ordered_sum((n - last_byte).cast(x.ty()), last_byte.cast(x.ty()))
    } else {
        ln * n.cast(x.ty())
    };
    let size = exp_wide(product);
    size.unless((n & 1).ne(0), size.copy_sign(x))
}

/// Runs `step` on each bit of `|n|` after the leading one, from the top down.
fn for_each_bit<'a, const N: usize>(
    n: Expr<'a>,
    initial: [Expr<'a>; N],
    step: impl FnOnce(Expr<'a>, [Expr<'a>; N]) -> [Expr<'a>; N],
) -> [Expr<'a>; N] {
    let count = factor_count(n);
    let steps = 31 - (count | 1).leading_zeros();
    steps.times(initial, |at, carried| step(((count >> (steps - 1 - at)) & 1).ne(0), carried))
}
