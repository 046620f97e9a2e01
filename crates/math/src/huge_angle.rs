//! Reduces an angle of any size by `π/2`, by the method of Payne and Hanek.
//!
//! The angle is an integer times a power of two. In its product with `2/π`, the early bits of `2/π` give
//! whole turns and the late ones give almost nothing, so a window of 192 bits is enough.

use crate::{
    coefficients::{HALF_PI, TWO_OVER_PI},
    expr::Expr,
    format::{Format, two_to},
    wide::Wide,
};
use trefoil_ir::Scalar::{I64, U64};

/// `r` and the last two bits of `k`, for `size = k π/2 + r` of at least 1. Infinity gives a NaN.
pub fn reduce(size: Expr) -> (Wide, Expr) {
    let format = size.format();
    let bits = size.bits().cast(I64);
    let significand = ((bits & format.fraction_mask()) | (1 << format.fraction_bits)).cast(U64);
    let exponent = (bits >> format.fraction_bits) - (format.bias + format.fraction_bits);

    // The window starts at the bit that the power of two moves to the place of 2.
    let start = (exponent + 62).at_least(0).cast(U64);
    let words: [_; 4] = (start >> 6).look_up(&TWO_OVER_PI);
    let window = [0, 1, 2].map(|at| shift_in(words[at], words[at + 1], start & 63));

    // The top 128 bits of the product, which has two bits before the point.
    let carried = significand.mul_high(window[2]);
    let low = significand * window[1] + carried;
    let high = significand * window[0] + significand.mul_high(window[1]) + low.lt(carried).cast(U64);

    let k = (high + (1 << 61)) >> 62;
    let quarter_turns = signed_fraction((high << 2) | (low >> 62), low << 2, format);
    let r = (quarter_turns * Wide::constant(size, &HALF_PI)).plus_small(size * 0.0);
    (r.normalized(), k.cast(format.int))
}

/// The number in `-0.5..0.5` that these two words stand for. No float is so close to a multiple of `π/2`
/// that the first has no significant bit.
fn signed_fraction<'a>(high: Expr<'a>, low: Expr<'a>, format: Format) -> Wide<'a> {
    let sign = high.cast(I64) >> 63;
    let [high, low] = [high, low].map(|word| word ^ sign.cast(U64));
    let zeros = high.leading_zeros();
    let top = shift_in(high, low, zeros);
    let spare = 64 - format.precision();
    let scale = (format.bias - zeros.cast(format.int)).power_of_two().flip_sign(sign.cast(format.int));
    let high = (top >> spare).cast(format.float) * two_to(-format.precision());
    let low = (top & ((1 << spare) - 1)).cast(format.float) * two_to(-64);
    Wide { high, low }.map(|part| part * scale)
}

/// The upper word of the two, after shifting them left by `count` in `0..64`.
fn shift_in<'a>(high: Expr<'a>, low: Expr<'a>, count: Expr<'a>) -> Expr<'a> {
    (high << count) | ((low >> 1) >> (63 - count))
}
