//! Computes arrays on a device.

use super::{derived, expr, trefoil_array};
use crate::{
    boundary::{get, guarded, list, making},
    buffer::trefoil_buffer,
    data::{Host, borrow_all, trefoil_data},
    device::trefoil_device,
    status::trefoil_status,
};
use ::trefoil_array::{evaluate, keep};
use std::ffi::c_void;

/// Computes the elements into `data`, row by row. `len` must be their number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_read(
    device: *const trefoil_device,
    array: *const trefoil_array,
    data: *mut c_void,
    len: usize,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    guarded(|origin| unsafe {
        let array = expr(array, "array")?;
        let output = (array, Host::new(array.ty(), data, len, "data")?.mutable());
        evaluate(&get(device, "device")?.device, origin, [output])
    })
}

/// Computes the elements, and leaves them on the device. Expressions that use the result start from there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_eval(
    device: *const trefoil_device,
    array: *const trefoil_array,
    out: *mut *mut trefoil_array,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        derived(array, out, |array, origin| {
            Ok(keep(&get(device, "device")?.device, origin, &[array], [])?.remove(0).1)
        })
    }
}

/// Computes the elements into a new buffer, row by row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_to_buffer(
    device: *const trefoil_device,
    array: *const trefoil_array,
    out: *mut *mut trefoil_buffer,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        making(out, |origin| {
            let array = expr(array, "array")?;
            let (block, _) = keep(&get(device, "device")?.device, origin, &[array], [])?.remove(0);
            Ok(trefoil_buffer { block, ty: array.ty() })
        })
    }
}

/// Computes `count` arrays at once, each into its result. What they share is computed once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_array_evaluate(
    device: *const trefoil_device,
    arrays: *const *const trefoil_array,
    results: *const trefoil_data,
    count: usize,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    guarded(|origin| unsafe {
        let (mut exprs, mut written) = (Vec::new(), Vec::new());
        let pairs = list(arrays, count, "arrays")?.iter().zip(list(results, count, "results")?);
        for (nth, (&array, result)) in pairs.enumerate() {
            let array = expr(array, "arrays[i]")?;
            result.check_type(array.ty(), &format!("results[{nth}]"))?;
            exprs.push(array);
            written.push((result, array.ty(), true));
        }
        evaluate(&get(device, "device")?.device, origin, exprs.into_iter().zip(borrow_all(&written)?))
    })
}
