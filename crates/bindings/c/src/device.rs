//! Devices.

use crate::{
    boundary::{free, get, get_mut, guarded, making, text},
    enums::{Code, trefoil_stat},
    status::trefoil_status,
};
use std::{
    ffi::{CString, c_char},
    mem::MaybeUninit,
    sync::Arc,
};
use trefoil_runtime::Device;

/// A place to run programs and to evaluate arrays.
pub struct trefoil_device {
    pub(crate) device: Arc<dyn Device>,
    name: CString,
}

/// The library's version, such as "0.1.0". Later releases only add to the interface.
#[unsafe(no_mangle)]
pub extern "C" fn trefoil_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Opens the device that a string such as "auto" or "cuda,math=fast" names. See docs/devices.md.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_device_open(
    name: *const c_char,
    out: *mut *mut trefoil_device,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        making(out, |_| {
            let device = trefoil_devices::open(&text(name, "name")?)?;
            Ok(trefoil_device { name: CString::new(device.state().name()).unwrap_or_default(), device })
        })
    }
}

/// The device string of what was opened. It lasts as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_device_name(device: *const trefoil_device) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { device.as_ref() }.map_or(c"", |device| &device.name).as_ptr()
}

/// Reads one of the device's totals.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_device_stat(
    device: *const trefoil_device,
    stat: MaybeUninit<trefoil_stat>,
    out: *mut u64,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    guarded(|_| unsafe {
        let total = Code::meaning(stat)?(get(device, "device")?.device.stats());
        get_mut(out.cast::<MaybeUninit<u64>>(), "out")?.write(total);
        Ok(())
    })
}

/// Frees the handle, unless it is NULL. The device closes when its buffers have gone too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_device_free(device: *mut trefoil_device) {
    // SAFETY: the caller's promise.
    unsafe { free(device) }
}
