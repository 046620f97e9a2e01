//! What every function does on the way in and out: it checks pointers, and lets no panic through.

use crate::{
    float_mode::DefaultMode,
    status::{report, take_origin, trefoil_status},
};
use std::{
    borrow::Cow,
    ffi::{CStr, c_char},
    panic::{AssertUnwindSafe, catch_unwind},
};
use trefoil_array::Origin;
use trefoil_ir::{Error, Result};

/// Does a call's work.
pub fn guarded(work: impl FnOnce(Origin) -> Result<()>) -> trefoil_status {
    let (origin, _mode) = (take_origin(), DefaultMode::enter());
    let outcome = catch_unwind(AssertUnwindSafe(|| work(origin))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::Internal(text.unwrap_or("a panic").to_owned()))
    });
    outcome.map_or_else(|error| report(error, origin), |()| trefoil_status::TREFOIL_OK)
}

/// Does the work of a call that makes a handle.
///
/// # Safety
/// `out` is null or writable.
pub unsafe fn making<T>(out: *mut *mut T, make: impl FnOnce(Origin) -> Result<T>) -> trefoil_status {
    let mut handle = std::ptr::null_mut();
    let status = guarded(|origin| {
        check_pointer(out, "out")?;
        handle = Box::into_raw(Box::new(make(origin)?));
        Ok(())
    });
    if check_pointer(out, "out").is_ok() {
        // SAFETY: the caller's promise.
        unsafe { out.write(handle) };
    }
    status
}

/// # Safety
/// `handle` is null, or came from [`making`] and is not used again.
pub unsafe fn free<T>(handle: *mut T) {
    if !handle.is_null() {
        // SAFETY: the caller's promise.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(unsafe { Box::from_raw(handle) })));
    }
}

pub fn mistake(message: impl Into<String>) -> Error {
    Origin::NOWHERE.error(message)
}

pub fn check_pointer<T>(pointer: *const T, name: &str) -> Result<()> {
    match pointer {
        _ if pointer.is_null() => Err(mistake(format!("`{name}` is null"))),
        _ if !pointer.is_aligned() => Err(mistake(format!("`{name}` is not aligned"))),
        _ => Ok(()),
    }
}

/// # Safety
/// `pointer` is null, or points to a `T` that nothing writes meanwhile.
pub unsafe fn get<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    check_pointer(pointer, name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { &*pointer })
}

/// # Safety
/// `pointer` is null, or points to a `T` that nothing else touches meanwhile.
pub unsafe fn get_mut<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut T> {
    check_pointer(pointer, name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { &mut *pointer })
}

/// # Safety
/// `pointer` is null, or points to `count` items that nothing writes meanwhile.
pub unsafe fn list<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    check_pointer(pointer, name)?;
    check_size(count, size_of::<T>(), name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// The bytes of `count` items. A negative count that was cast ends here.
pub fn check_size(count: usize, each: usize, name: &str) -> Result<usize> {
    let bytes = count.checked_mul(each).filter(|&bytes| bytes < 1 << 56);
    bytes.ok_or_else(|| mistake(format!("`{name}` cannot have {count} elements")))
}

/// # Safety
/// `pointer` is null, or points to a string with a terminating zero.
pub unsafe fn c_string<'a>(pointer: *const c_char, name: &str) -> Result<&'a CStr> {
    check_pointer(pointer, name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(pointer) })
}

/// # Safety
/// As for [`c_string`].
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    unsafe { c_string(pointer, name) }.map(CStr::to_string_lossy)
}
