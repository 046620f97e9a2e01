//! Array expressions: their sources, and what there is to know of one.

mod evaluate;
mod moves;
mod operations;

use crate::{
    boundary::{free, get, get_mut, guarded, list, making},
    buffer::trefoil_buffer,
    data::{Copied, Host, Lent},
    enums::{Code, trefoil_type},
    status::trefoil_status,
};
use ::trefoil_array::{Data, Expr, HostData, Origin};
use std::{ffi::c_void, mem::MaybeUninit, sync::Arc};
use trefoil_ir::Result;

/// An array of any rank, which is computed only when its elements are asked for. It never changes, and does not
/// need the handles that it was built from. See docs/arrays.md.
pub struct trefoil_array(Expr);

unsafe fn built(out: *mut *mut trefoil_array, build: impl FnOnce(Origin) -> Result<Expr>) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { making(out, |origin| build(origin).map(trefoil_array)) }
}

unsafe fn derived(
    array: *const trefoil_array,
    out: *mut *mut trefoil_array,
    build: impl FnOnce(&Expr, Origin) -> Result<Expr>,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { built(out, |origin| build(expr(array, "array")?, origin)) }
}

unsafe fn expr<'a>(array: *const trefoil_array, name: &str) -> Result<&'a Expr> {
    // SAFETY: the caller's promise.
    Ok(&unsafe { get(array, name) }?.0)
}

fn on_host(
    origin: Origin,
    ty: MaybeUninit<trefoil_type>,
    data: *const c_void,
    shape: &[usize],
    hold: impl FnOnce(Host) -> Result<Arc<dyn HostData>>,
) -> Result<Expr> {
    let (ty, len) =
        (Code::meaning(ty)?, shape.iter().fold(1_usize, |len, &extent| len.saturating_mul(extent)));
    let line = Expr::load(origin, ty, Data::Host(hold(Host::new(ty, data, len, "data")?)?));
    if shape.len() == 1 { Ok(line) } else { line.reshape(origin, shape) }
}

/// An array with a copy of the elements at `data`, which lie row by row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_from_host(
    r#type: MaybeUninit<trefoil_type>,
    data: *const c_void,
    shape: *const usize,
    rank: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        built(out, |origin| {
            on_host(origin, r#type, data, list(shape, rank, "shape")?, |host| {
                Ok(Arc::new(Copied::new(host.slice())?))
            })
        })
    }
}

/// The same without a copy. Each evaluation reads `data` anew, so that must be valid then, and not be written meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_borrow(
    r#type: MaybeUninit<trefoil_type>,
    data: *const c_void,
    shape: *const usize,
    rank: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        built(out, |origin| {
            on_host(origin, r#type, data, list(shape, rank, "shape")?, |host| Ok(Arc::new(Lent(host))))
        })
    }
}

/// An array of rank 1 with what the buffer holds now, without a copy. If the buffer is written while an array refers
/// to its memory, it first moves to a copy on its device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_from_buffer(
    buffer: *const trefoil_buffer,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        built(out, |origin| {
            let buffer = get(buffer, "buffer")?;
            Ok(Expr::load(origin, buffer.ty, Data::Device(buffer.block.clone())))
        })
    }
}

/// An array of rank 0, with the element at `value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_scalar(
    r#type: MaybeUninit<trefoil_type>,
    value: *const c_void,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        built(out, |origin| {
            Ok(Expr::scalar(origin, Host::new(Code::meaning(r#type)?, value, 1, "value")?.value()))
        })
    }
}

/// The numbers from 0 up to `len`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_range(
    r#type: MaybeUninit<trefoil_type>,
    len: usize,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { built(out, |origin| Expr::range(origin, Code::meaning(r#type)?, len)) }
}

/// Another handle to the same array.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_clone(
    array: *const trefoil_array,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe { derived(array, out, |array, _| Ok(array.clone())) }
}

/// Reads the type of the elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_type(
    array: *const trefoil_array,
    out: *mut MaybeUninit<trefoil_type>,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    guarded(|_| unsafe {
        get_mut(out, "out")?.write(trefoil_type::of(expr(array, "array")?.ty()));
        Ok(())
    })
}

/// The number of axes, or 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_rank(array: *const trefoil_array) -> usize {
    // SAFETY: the caller's promise.
    unsafe { array.as_ref() }.map_or(0, |array| array.0.shape().len())
}

/// The extent of each axis. They last as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_shape(array: *const trefoil_array) -> *const usize {
    // SAFETY: the caller's promise.
    unsafe { array.as_ref() }.map_or(std::ptr::null(), |array| array.0.shape().as_ptr())
}

/// The number of elements, or 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_len(array: *const trefoil_array) -> usize {
    // SAFETY: the caller's promise.
    unsafe { array.as_ref() }.map_or(0, |array| array.0.count())
}

/// Frees the handle, unless it is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_free(array: *mut trefoil_array) {
    // SAFETY: the caller's promise.
    unsafe { free(array) }
}
