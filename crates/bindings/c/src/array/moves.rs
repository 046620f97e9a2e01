//! Operations that only pick elements.

use super::{built, derived, expr, trefoil_array};
use crate::{
    boundary::list,
    data::Host,
    enums::{Beyond, Code, trefoil_edge},
    status::trefoil_status,
};
use ::trefoil_array::{Edge, Expr, Span};
use std::{ffi::c_void, mem::MaybeUninit};
use trefoil_ir::Result;

/// Positions along an axis: every `step`th from `start` up to `end`. A negative step starts at `end - 1`, and goes down.
#[repr(C)]
pub struct trefoil_span {
    pub start: usize,
    /// `SIZE_MAX` stands for the extent.
    pub end: usize,
    pub step: isize,
}

/// How many elements to add before and after an axis.
#[repr(C)]
pub struct trefoil_padding {
    pub before: usize,
    pub after: usize,
}

unsafe fn beyond(array: &Expr, edge: MaybeUninit<trefoil_edge>, fill: *const c_void) -> Result<Edge> {
    Ok(match Code::meaning(edge)? {
        Beyond::Clamp => Edge::Clamp,
        Beyond::Wrap => Edge::Wrap,
        // SAFETY: the caller's promise.
        Beyond::Constant => Edge::Constant(unsafe { Host::new(array.ty(), fill, 1, "fill")?.value() }),
    })
}

/// The same elements, row by row, in another shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_reshape(
    array: *const trefoil_array,
    shape: *const usize,
    rank: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.reshape(origin, list(shape, rank, "shape")?)) }
}

/// Repeats the array along its axes of extent 1, and along new axes in front.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_broadcast(
    array: *const trefoil_array,
    shape: *const usize,
    rank: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.broadcast(origin, list(shape, rank, "shape")?)) }
}

/// The array with its axes in the opposite order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_transpose(
    array: *const trefoil_array,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, Expr::transpose) }
}

/// The array whose axis `n` is this one's axis `axes[n]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_permute(
    array: *const trefoil_array,
    axes: *const usize,
    rank: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.permute(origin, list(axes, rank, "axes")?)) }
}

/// The elements within a span on each axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_section(
    array: *const trefoil_array,
    spans: *const trefoil_span,
    rank: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        derived(array, out, |array, origin| {
            let span = |&trefoil_span { start, end, step }| Span {
                start,
                end: (end != usize::MAX).then_some(end),
                step,
            };
            array.section(origin, &list(spans, rank, "spans")?.iter().map(span).collect::<Vec<_>>())
        })
    }
}

/// The elements in the opposite order along an axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_reverse(
    array: *const trefoil_array,
    axis: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.reverse(origin, axis)) }
}

/// Moves the elements up each axis: element `i` of the result is element `i - offset`. Only `TREFOIL_EDGE_CONSTANT`
/// reads the element at `fill`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_shift(
    array: *const trefoil_array,
    offsets: *const isize,
    rank: usize,
    edge: MaybeUninit<trefoil_edge>,
    fill: *const c_void,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        derived(array, out, |array, origin| {
            array.shift(origin, list(offsets, rank, "offsets")?, beyond(array, edge, fill)?)
        })
    }
}

/// Adds elements before and after each axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_pad(
    array: *const trefoil_array,
    widths: *const trefoil_padding,
    rank: usize,
    edge: MaybeUninit<trefoil_edge>,
    fill: *const c_void,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        derived(array, out, |array, origin| {
            let widths = list(widths, rank, "widths")?.iter().map(|width| [width.before, width.after]);
            array.pad(origin, &widths.collect::<Vec<_>>(), beyond(array, edge, fill)?)
        })
    }
}

/// Repeats each element so many times along each axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_stretch(
    array: *const trefoil_array,
    factors: *const usize,
    rank: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.stretch(origin, list(factors, rank, "factors")?)) }
}

/// The arrays one after another along an axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_concat(
    parts: *const *const trefoil_array,
    count: usize,
    axis: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        built(out, |origin| {
            let parts = list(parts, count, "parts")?.iter().map(|&part| expr(part, "parts[i]"));
            Expr::concat(origin, axis, &parts.collect::<Result<Vec<_>>>()?)
        })
    }
}

/// The elements at `positions` along an axis, whose place the axes of `positions` take. A position outside the axis
/// is a fault.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_gather(
    array: *const trefoil_array,
    axis: usize,
    positions: *const trefoil_array,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, origin| array.gather(origin, axis, expr(positions, "positions")?)) }
}
