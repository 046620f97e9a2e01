//! Loads NVIDIA's driver, and looks up the part of its interface that is needed.

use libloading::Library;
use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    sync::OnceLock,
};
use trefoil_ir::{Error, Result};

/// Any of the driver's opaque handles.
pub type Ref = *mut c_void;
/// An address in the GPU's memory.
pub type Pointer = u64;
/// A `CUresult`.
pub type Status = c_uint;

pub const SUCCESS: Status = 0;
pub const OUT_OF_MEMORY: Status = 2;
pub const NO_DEVICE: Status = 100;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
/// CUDA 9.0, the first to read PTX 6.0. Every driver that knows a later target also reads its version.
const OLDEST_VERSION: c_int = 9000;
const ADVICE: &str = "install NVIDIA's driver, version 384 or later; the CUDA toolkit is not needed";

/// `CUDA_KERNEL_NODE_PARAMS_v1`
#[repr(C)]
pub struct KernelNode {
    pub function: Ref,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: *mut Ref,
    pub extra: *mut Ref,
}

macro_rules! functions {
    ($(#[$doc:meta])* $table:ident $({ $more:ident: $optional:ident })? $($name:ident($($param:ty),*);)*) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub struct $table {
            $(pub $name: unsafe extern "system" fn($($param),*) -> Status,)*
            $(pub $more: Option<$optional>,)?
        }

        impl $table {
            /// # Safety
            /// The library is the CUDA driver, and stays loaded.
            unsafe fn look_up(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of `cuda.h`.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                        $($more: $optional::look_up(library).ok(),)?
                    })
                }
            }
        }
    };
}

functions! {
    /// Those for graphs, which came with CUDA 11.4, in their first versions.
    GraphApi
    cuGraphCreate(*mut Ref, c_uint);
    cuGraphAddKernelNode(*mut Ref, Ref, *const Ref, usize, *const KernelNode);
    cuGraphInstantiateWithFlags(*mut Ref, Ref, u64);
    cuGraphExecKernelNodeSetParams(Ref, Ref, *const KernelNode);
    cuGraphLaunch(Ref, Ref);
    cuGraphExecDestroy(Ref);
    cuGraphDestroy(Ref);
}

functions! {
    /// The driver's entry points, under the names that `cuda.h` maps the plain ones to.
    Api { graphs: GraphApi }
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorString(Status, *mut *const c_char);

    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_uint, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);

    cuDevicePrimaryCtxRetain(*mut Ref, c_int);
    cuCtxGetCurrent(*mut Ref);
    cuCtxPushCurrent_v2(Ref);
    cuCtxPopCurrent_v2(*mut Ref);

    cuMemAlloc_v2(*mut Pointer, usize);
    cuMemFree_v2(Pointer);
    cuMemHostAlloc(*mut Ref, usize, c_uint);
    cuMemFreeHost(Ref);
    cuMemsetD8Async(Pointer, u8, usize, Ref);
    cuMemcpyDtoDAsync_v2(Pointer, Pointer, usize, Ref);
    cuMemcpyHtoDAsync_v2(Pointer, *const u8, usize, Ref);
    cuMemcpyDtoHAsync_v2(*mut u8, Pointer, usize, Ref);

    cuStreamCreate(*mut Ref, c_uint);
    cuStreamSynchronize(Ref);
    cuStreamDestroy_v2(Ref);
    cuEventCreate(*mut Ref, c_uint);
    cuEventRecord(Ref, Ref);
    cuEventSynchronize(Ref);
    cuEventDestroy_v2(Ref);

    cuLinkCreate_v2(c_uint, *mut c_uint, *mut Ref, *mut Ref);
    cuLinkAddData_v2(Ref, c_uint, *mut u8, usize, *const c_char, c_uint, *mut c_uint, *mut Ref);
    cuLinkComplete(Ref, *mut *mut u8, *mut usize);
    cuLinkDestroy(Ref);
    cuModuleLoadData(*mut Ref, *const u8);
    cuModuleGetFunction(*mut Ref, Ref, *const c_char);
    cuModuleUnload(Ref);
    cuLaunchKernel(Ref, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Ref, *mut Ref, *mut Ref);
}

impl Api {
    /// Loads the driver, once in a process, and for good.
    pub fn load() -> Result<&'static Self> {
        static LOADED: OnceLock<Result<Api>> = OnceLock::new();
        LOADED.get_or_init(|| Self::open(LIBRARY)).as_ref().map_err(Error::clone)
    }

    pub fn open(file: &str) -> Result<Self> {
        // SAFETY: the system puts this file forward as the driver. It is never closed, as it starts threads.
        let api = unsafe {
            Library::new(file).and_then(|library| Self::look_up(&std::mem::ManuallyDrop::new(library)))
        };
        api.map_err(|error| Error::Unavailable(format!("the CUDA driver does not load ({error}): {ADVICE}")))
    }

    /// Starts the driver, unless it has started, and counts its GPUs.
    pub fn start(&self) -> Result<usize> {
        // SAFETY: the flags must be 0.
        match unsafe { (self.cuInit)(0) } {
            SUCCESS => {}
            NO_DEVICE => return Ok(0),
            status => {
                let cause = self.explain(status);
                return Err(Error::Unavailable(format!(
                    "the CUDA driver does not start ({cause}): {ADVICE}"
                )));
            }
        }
        if self.version()? < OLDEST_VERSION {
            return Err(Error::Unavailable(format!("the CUDA driver is too old: {ADVICE}")));
        }
        // SAFETY: the result goes to a local.
        self.query(|count| unsafe { (self.cuDeviceGetCount)(count) }).map(|count: c_int| count as usize)
    }

    /// The newest CUDA that the driver supports, such as 12040 for 12.4.
    pub fn version(&self) -> Result<c_int> {
        // SAFETY: the result goes to a local.
        self.query(|version| unsafe { (self.cuDriverGetVersion)(version) })
    }

    /// The answer of a call that needs no context.
    pub fn query<T: Default>(&self, call: impl FnOnce(&mut T) -> Status) -> Result<T> {
        let mut answer = T::default();
        match call(&mut answer) {
            SUCCESS => Ok(answer),
            status => Err(Error::Unavailable(format!("the CUDA driver failed: {}", self.explain(status)))),
        }
    }

    /// The driver's words for an error, and its number.
    pub fn explain(&self, status: Status) -> String {
        let mut text = std::ptr::null();
        // SAFETY: the driver gives a static string, or null for a number that it does not know.
        let text = unsafe {
            (self.cuGetErrorString)(status, &mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        format!("{}, CUDA error {status}", text.to_string_lossy())
    }
}

/// The text that the driver left in a buffer.
pub fn text_in(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or(buffer)).trim().into()
}
