//! Loads the OpenCL library, and looks up the part of version 1.2 that is needed.
#![allow(unsafe_code)]

use libloading::Library;
use std::{
    ffi::{c_char, c_void},
    fmt,
    mem::ManuallyDrop,
    ptr::null_mut,
};

const LIBRARY: &str = if cfg!(target_os = "macos") {
    "/System/Library/Frameworks/OpenCL.framework/OpenCL"
} else if cfg!(windows) {
    "OpenCL.dll"
} else {
    "libOpenCL.so.1"
};

/// Any of OpenCL's objects.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Id(*mut c_void);

impl Id {
    pub const NULL: Self = Self(null_mut());

    /// A key in a list of properties, whose values are objects.
    pub const fn number(key: usize) -> Self {
        Self(std::ptr::without_provenance_mut(key))
    }
}

// SAFETY: all of OpenCL's functions are thread-safe but `clSetKernelArg`, which is called under a lock.
unsafe impl Send for Id {}
// SAFETY: as above.
unsafe impl Sync for Id {}

/// An object, with the reference to it that its creation gave.
pub struct Owned {
    pub id: Id,
    release: unsafe extern "system" fn(Id) -> Status,
}

impl Owned {
    /// Calls a function that makes an object, and that says through its last parameter how that went.
    ///
    /// # Safety
    /// `release` is the function for that kind of object.
    pub unsafe fn create(
        release: unsafe extern "system" fn(Id) -> Status,
        create: impl FnOnce(*mut Status) -> Id,
    ) -> Result<Self, Status> {
        let mut status = Status::SUCCESS;
        let id = create(&mut status);
        status.result().map(|()| Self { id, release })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference. A failure leaves nothing to be done.
        let _ = unsafe { (self.release)(self.id) };
    }
}

/// What a function of OpenCL returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(i32);

macro_rules! statuses {
    ($($name:ident = $code:literal,)*) => {
        impl Status {
            $(pub const $name: Self = Self($code);)*
        }

        impl fmt::Display for Status {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    $(Self::$name => write!(f, "CL_{}", stringify!($name)),)*
                    Self(code) => write!(f, "OpenCL error {code}"),
                }
            }
        }
    };
}

statuses! {
    SUCCESS = 0,
    DEVICE_NOT_AVAILABLE = -2,
    COMPILER_NOT_AVAILABLE = -3,
    MEM_OBJECT_ALLOCATION_FAILURE = -4,
    OUT_OF_RESOURCES = -5,
    OUT_OF_HOST_MEMORY = -6,
    BUILD_PROGRAM_FAILURE = -11,
    EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST = -14,
    INVALID_VALUE = -30,
    INVALID_CONTEXT = -34,
    INVALID_COMMAND_QUEUE = -36,
    INVALID_WORK_GROUP_SIZE = -54,
    INVALID_BUFFER_SIZE = -61,
}

impl Status {
    pub fn result(self) -> Result<(), Self> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }

    pub fn is_out_of_memory(self) -> bool {
        matches!(
            self,
            Self::MEM_OBJECT_ALLOCATION_FAILURE | Self::OUT_OF_RESOURCES | Self::OUT_OF_HOST_MEMORY
        )
    }
}

type Bool = u32;
type Flags = u64;
type Text = *const c_char;
type Out = *mut c_void;
/// A callback or its data, which are always null here.
type Unused = *const c_void;

macro_rules! functions {
    ($($name:ident($($param:ty),*) -> $result:ty;)*) => {
        /// The loaded library.
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "system" fn($($param),*) -> $result,)*
        }

        impl Api {
            /// Loads the library for good.
            pub fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the system puts this file forward as OpenCL, whose headers give these signatures.
                unsafe {
                    let library = ManuallyDrop::new(Library::new(LIBRARY)?);
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* })
                }
            }
        }
    };
}

functions! {
    clGetPlatformIDs(u32, *mut Id, *mut u32) -> Status;
    clGetPlatformInfo(Id, u32, usize, Out, *mut usize) -> Status;
    clGetDeviceIDs(Id, Flags, u32, *mut Id, *mut u32) -> Status;
    clGetDeviceInfo(Id, u32, usize, Out, *mut usize) -> Status;
    clCreateContext(*const Id, u32, *const Id, Unused, Unused, *mut Status) -> Id;
    clReleaseContext(Id) -> Status;

    clCreateBuffer(Id, Flags, usize, Out, *mut Status) -> Id;
    clReleaseMemObject(Id) -> Status;

    clCreateProgramWithSource(Id, u32, *const Text, *const usize, *mut Status) -> Id;
    clCreateProgramWithBinary(Id, u32, *const Id, *const usize, *const *const u8, *mut Status, *mut Status) -> Id;
    clBuildProgram(Id, u32, *const Id, Text, Unused, Unused) -> Status;
    clGetProgramInfo(Id, u32, usize, Out, *mut usize) -> Status;
    clGetProgramBuildInfo(Id, Id, u32, usize, Out, *mut usize) -> Status;
    clReleaseProgram(Id) -> Status;
    clCreateKernel(Id, Text, *mut Status) -> Id;
    clGetKernelWorkGroupInfo(Id, Id, u32, usize, Out, *mut usize) -> Status;
    clSetKernelArg(Id, u32, usize, *const c_void) -> Status;
    clReleaseKernel(Id) -> Status;

    clCreateCommandQueue(Id, Id, Flags, *mut Status) -> Id;
    clFlush(Id) -> Status;
    clFinish(Id) -> Status;
    clReleaseCommandQueue(Id) -> Status;
    clWaitForEvents(u32, *const Id) -> Status;
    clReleaseEvent(Id) -> Status;

    // The last three parameters are the events to wait for, with their number, and the command's own.
    clEnqueueFillBuffer(Id, Id, *const c_void, usize, usize, usize, u32, *const Id, *mut Id) -> Status;
    clEnqueueCopyBuffer(Id, Id, Id, usize, usize, usize, u32, *const Id, *mut Id) -> Status;
    clEnqueueWriteBuffer(Id, Id, Bool, usize, usize, *const c_void, u32, *const Id, *mut Id) -> Status;
    clEnqueueReadBuffer(Id, Id, Bool, usize, usize, Out, u32, *const Id, *mut Id) -> Status;
    clEnqueueMapBuffer(Id, Id, Bool, Flags, usize, usize, u32, *const Id, *mut Id, *mut Status) -> Out;
    clEnqueueUnmapMemObject(Id, Id, Out, u32, *const Id, *mut Id) -> Status;
    clEnqueueNDRangeKernel(Id, Id, u32, *const usize, *const usize, *const usize, u32, *const Id, *mut Id) -> Status;
}

/// The answer of a `clGet…Info` function, of which `ask` supplies all but the last three arguments.
pub struct Answer(Vec<u8>);

impl Answer {
    /// An answer that the driver does not give is empty.
    pub fn of(ask: impl Fn(usize, Out, *mut usize) -> Status) -> Self {
        let mut size = 0;
        let bytes = ask(0, null_mut(), &mut size).result().and_then(|()| {
            // Drivers store whole numbers there, so it is aligned for them.
            let mut words = vec![0u64; size.div_ceil(8)];
            ask(size, words.as_mut_ptr().cast(), null_mut()).result()?;
            Ok(words.iter().flat_map(|word| word.to_ne_bytes()).take(size).collect())
        });
        Self(bytes.unwrap_or_default())
    }

    /// A number of either size, the first of several `size_t`, or else 0.
    pub fn number(&self) -> u64 {
        let narrow = || self.0.first_chunk().map_or(0, |&bytes| u32::from_ne_bytes(bytes).into());
        self.0.first_chunk().map_or_else(narrow, |&bytes| u64::from_ne_bytes(bytes))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim_matches(|c: char| c == '\0' || c.is_whitespace()).to_owned()
    }
}

#[cfg(test)]
impl From<&[u8]> for Answer {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}
