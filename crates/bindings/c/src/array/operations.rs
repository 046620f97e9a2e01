//! Operations on elements, and those that combine them.

use super::{built, derived, expr, trefoil_array};
use crate::{
    enums::{Code, trefoil_op, trefoil_reduction, trefoil_type},
    status::trefoil_status,
};
use ::trefoil_array::Expr;
use std::mem::MaybeUninit;

/// Applies an operation to each element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_unary(
    op: MaybeUninit<trefoil_op>,
    x: *const trefoil_array,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { built(out, |origin| Expr::apply(origin, Code::meaning(op)?, &[expr(x, "x")?])) }
}

/// Applies an operation to each pair of elements. The types must be equal, and the shapes broadcast as NumPy's do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_binary(
    op: MaybeUninit<trefoil_op>,
    a: *const trefoil_array,
    b: *const trefoil_array,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { built(out, |origin| Expr::apply(origin, Code::meaning(op)?, &[expr(a, "a")?, expr(b, "b")?])) }
}

/// The same for three: `select(condition, then, otherwise)`, `clamp(x, low, high)` or `mul_add(x, factor, term)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_ternary(
    op: MaybeUninit<trefoil_op>,
    a: *const trefoil_array,
    b: *const trefoil_array,
    c: *const trefoil_array,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        built(out, |origin| {
            Expr::apply(origin, Code::meaning(op)?, &[expr(a, "a")?, expr(b, "b")?, expr(c, "c")?])
        })
    }
}

/// Converts each element. Integers wrap, and a float saturates into an integer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_cast(
    array: *const trefoil_array,
    r#type: MaybeUninit<trefoil_type>,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.cast(origin, Code::meaning(r#type)?)) }
}

/// Each element to a whole power, which may be negative only for floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_pow(
    array: *const trefoil_array,
    exponent: i64,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.power(origin, exponent)) }
}

/// Combines all elements into an array of rank 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_reduce(
    array: *const trefoil_array,
    reduction: MaybeUninit<trefoil_reduction>,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.reduce(origin, Code::meaning(reduction)?)) }
}

/// Combines the elements along an axis, which the result lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_reduce_axis(
    array: *const trefoil_array,
    axis: usize,
    reduction: MaybeUninit<trefoil_reduction>,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.reduce_axis(origin, Code::meaning(reduction)?, axis)) }
}

/// The running results along an axis. Each includes its own element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_scan(
    array: *const trefoil_array,
    axis: usize,
    reduction: MaybeUninit<trefoil_reduction>,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.scan(origin, Code::meaning(reduction)?, axis)) }
}

/// The sums of products along `a`'s last axis and `b`'s first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_inner(
    a: *const trefoil_array,
    b: *const trefoil_array,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { built(out, |origin| expr(a, "a")?.inner(origin, expr(b, "b")?)) }
}

/// The products of all pairs of elements, with `a`'s axes first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_outer(
    a: *const trefoil_array,
    b: *const trefoil_array,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { built(out, |origin| expr(a, "a")?.outer(origin, expr(b, "b")?)) }
}
