//! Powers. In general `|x|^y = e^(y ln|x|)`, where the logarithm needs extra bits because `y` magnifies its error.

use crate::{
    exponential::{exp_wide, exp2_fast},
    expr::Expr,
    logarithm::{ln_wide, log2_fast},
    wide::Wide,
};
use trefoil_ir::Scalar;

/// Up to this exponent, plain products are enough.
const FEW_FACTORS: i64 = 4;
/// Up to this exponent, the exact `powi` multiplies.
const MOST_FACTORS: i64 = 32;

/// Squares and square roots are common, cheap and correctly rounded. As in all the functions here, a
/// constant exponent leaves one of the ways, without its branches and loops.
pub fn powf<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let size = x.abs();
    let power = (y.eq(2.0) | y.eq(0.5)).branch(
        || y.eq(2.0).select(size * size, size.sqrt()),
        || keep_one(size, y, exp_wide(ln_of_size(size) * y)),
    );
    with_sign(x, y, power)
}

/// A small multiple of 1/2 takes a few products and a root.
pub fn powf_fast<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let (size, factors) = (x.abs(), y.abs());
    let by_products = || {
        let whole = factors.trunc();
        let power = short_product(size, whole);
        let power = power.unless(whole.ne(factors), power * size.sqrt());
        power.unless(y.lt(0.0), 1.0 / power)
    };
    let is_simple = is_integer(y + y) & factors.le(FEW_FACTORS);
    let power = is_simple.branch(by_products, || keep_one(size, y, exp2_fast(log2_fast(size) * y)));
    with_sign(x, y, power)
}

pub fn powi<'a>(x: Expr<'a>, n: Expr<'a>) -> Expr<'a> {
    let count = factor_count(n);
    // These stay within 2 ULP. The worst, a rounded number's square, errs by `√2 + 1/2`.
    let is_short = n.ge(-2) & n.le(FEW_FACTORS);
    is_short.branch(
        || short_product(x.unless(n.lt(0), 1.0 / x), count),
        || count.le(MOST_FACTORS).branch(|| wide_product(x, n), || by_logarithm(x, n)),
    )
}

pub fn powi_fast<'a>(x: Expr<'a>, n: Expr<'a>) -> Expr<'a> {
    let count = factor_count(n);
    let long_product = || {
        let [power] = for_each_bit(n, [x], |bit, [power]| {
            let square = power * power;
            [square.unless(bit, square * x)]
        });
        power
    };
    let power = count.le(FEW_FACTORS).branch(|| short_product(x, count), long_product);
    power.unless(n.lt(0), 1.0 / power)
}

/// The logarithm, whose high part is also right for zero, infinity and NaN.
fn ln_of_size(size: Expr) -> Wide {
    let Wide { high, low } = ln_wide(size);
    Wide { high: size.lt(f64::INFINITY).select(high, size).unless(size.eq(0.0), f64::NEG_INFINITY), low }
}

/// `size^y`, given `e^(y ln(size))`, which is a NaN where a zero meets an infinity or a NaN.
fn keep_one<'a>(size: Expr<'a>, y: Expr<'a>, power: Expr<'a>) -> Expr<'a> {
    power.unless(y.eq(0.0) | size.eq(1.0), 1.0)
}

/// `x^y`, given `|x|^y`.
fn with_sign<'a>(x: Expr<'a>, y: Expr<'a>, power: Expr<'a>) -> Expr<'a> {
    let is_whole = is_integer(y);
    let signed = power.unless(is_whole & !is_integer(y * 0.5), power.copy_sign(x));
    signed.unless(x.lt(0.0) & x.gt(f64::NEG_INFINITY) & !is_whole, f64::NAN)
}

fn is_integer(x: Expr) -> Expr {
    x.trunc().eq(x)
}

fn factor_count(n: Expr) -> Expr {
    n.abs().cast(Scalar::U32)
}

/// `base^count`, for a count of any type up to [`FEW_FACTORS`].
fn short_product<'a>(base: Expr<'a>, count: Expr<'a>) -> Expr<'a> {
    let square = base * base;
    let powers: [_; FEW_FACTORS as usize] = [base, square, square * base, square * square];
    (1..).zip(powers).fold(base.constant(1.0), |result, (at, power)| result.unless(count.eq(at), power))
}

/// Squares and multiplies with extra bits.
fn wide_product<'a>(x: Expr<'a>, n: Expr<'a>) -> Expr<'a> {
    let format = x.format();
    // Moving `x` three octaves towards 1 keeps the products clear of overflow and underflow.
    let large = x.abs().gt(1.0);
    let scaled = x * large.select(x.constant(0.125), 8.0);
    let octaves = n.cast(format.int) * 3;
    let scale = (large.select(octaves, -octaves) + format.bias).power_of_two();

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
    let ln = ln_of_size(x.abs());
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
