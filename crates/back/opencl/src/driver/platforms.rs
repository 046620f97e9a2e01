//! Finds the devices of all platforms, once in a process.
#![allow(unsafe_code)]

use super::{
    api::{Answer, Api, Id, Status},
    context::Context,
    properties::Properties,
    signals::{disarm_pocl, keeping_handlers},
};
use std::{
    ptr::null_mut,
    sync::{Mutex, OnceLock, PoisonError},
};
use trefoil_ir::{Error, Result};

const DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
const INSTALL_LOADER: &str =
    "install the OpenCL loader (on Debian or Ubuntu: `apt install ocl-icd-libopencl1`)";
const INSTALL_DRIVER: &str =
    "your GPU's OpenCL driver, or PoCL for the processor (`apt install pocl-opencl-icd`)";
/// Containers often get a driver's library, but not the file that names it.
const REGISTRY: &str =
    if cfg!(target_os = "linux") { "; a driver needs its `.icd` file in /etc/OpenCL/vendors" } else { "" };

/// A device that can compile and run kernels.
pub struct Device {
    pub api: &'static Api,
    pub platform: Id,
    pub id: Id,
    pub properties: Properties,
    context: Mutex<Option<&'static Context>>,
}

impl Device {
    /// All of them, GPUs first. There is at least one.
    pub fn all() -> Result<&'static [Self]> {
        static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();
        DEVICES.get_or_init(|| keeping_handlers(Self::find)).as_deref().map_err(Error::clone)
    }

    /// Its one context, which lasts as long as the process: a new one would start its compiler anew.
    pub fn context(&'static self) -> Result<&'static Context> {
        let mut context = self.context.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match *context {
            Some(context) => context,
            None => context.insert(Box::leak(Box::new(keeping_handlers(|| Context::new(self))?))),
        })
    }

    fn find() -> Result<Vec<Self>> {
        let api = Api::load().map_err(|error| {
            Error::Unavailable(format!(
                "OpenCL does not load ({error}): {INSTALL_LOADER}, and {INSTALL_DRIVER}"
            ))
        })?;
        let api = &*Box::leak(Box::new(api));
        let mut devices = Vec::new();
        // SAFETY: the objects come from the library, and `list` and `Answer` give room of the size they state.
        unsafe {
            // This loads the drivers, and asking for their devices starts them.
            let platforms = list(|room, ids, count| (api.clGetPlatformIDs)(room, ids, count));
            disarm_pocl();
            for platform in platforms {
                let of_platform =
                    |key| Answer::of(|n, to, size| (api.clGetPlatformInfo)(platform, key, n, to, size));
                for id in
                    list(|room, ids, count| (api.clGetDeviceIDs)(platform, DEVICE_TYPE_ALL, room, ids, count))
                {
                    let of_device =
                        |key| Answer::of(|n, to, size| (api.clGetDeviceInfo)(id, key, n, to, size));
                    if let Some(properties) = Properties::read(of_platform, of_device) {
                        devices.push(Self { api, platform, id, properties, context: Mutex::default() });
                    }
                }
            }
        }
        if devices.is_empty() {
            let cause = "no OpenCL driver has a device that compiles OpenCL C 1.2";
            return Err(Error::Unavailable(format!("{cause}: install {INSTALL_DRIVER}{REGISTRY}")));
        }
        devices.sort_by_key(|device| device.properties.kind);
        Ok(devices)
    }
}

/// Drivers report an empty list as an error, and one that is broken must not hide the others.
fn list(ask: impl Fn(u32, *mut Id, *mut u32) -> Status) -> Vec<Id> {
    let mut count = 0;
    let ids = ask(0, null_mut(), &mut count).result().and_then(|()| {
        let mut ids = vec![Id::NULL; count as usize];
        ask(count, ids.as_mut_ptr(), null_mut()).result().map(|()| ids)
    });
    ids.unwrap_or_default()
}
