//! Comparisons, and the lesser and greater of two floats.

use super::parts::Float;
use crate::expr::Expr;
use trefoil_ir::{Binary, Compare};

pub fn compare<'a>(op: Compare, a: Float<'a>, b: Float<'a>) -> Expr<'a> {
    let (are_numbers, are_zeros) = (!(a.is_nan() | b.is_nan()), a.is_zero() & b.is_zero());
    match op {
        Compare::Eq => are_numbers & (are_zeros | rank(a).eq(rank(b))),
        Compare::Ne => !compare(Compare::Eq, a, b),
        Compare::Lt => are_numbers & !are_zeros & rank(a).lt(rank(b)),
        Compare::Le => are_numbers & (are_zeros | rank(a).le(rank(b))),
        Compare::Gt | Compare::Ge => compare(op.swapped(), b, a),
    }
}

pub fn extreme<'a>(op: Binary, a: Float<'a>, b: Float<'a>) -> Expr<'a> {
    let is_beyond =
        if matches!(op, Binary::Min | Binary::MinNan) { rank(b).lt(rank(a)) } else { rank(b).gt(rank(a)) };
    let [for_b, against_b] = match op {
        Binary::MinNan | Binary::MaxNan => [b.is_nan(), a.is_nan()],
        _ => [a.is_nan(), b.is_nan()],
    };
    (for_b | is_beyond & !against_b).select(b.with_sign(b.is_negative), a.with_sign(a.is_negative))
}

/// A signed integer that orders as the numbers do, with -0 below +0.
fn rank(x: Float) -> Expr {
    let magnitude = x.magnitude.cast(x.format.int);
    magnitude.unless(x.is_negative, !magnitude)
}
