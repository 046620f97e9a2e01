//! A GPU's primary context, the errors of calls in it, and the objects that it owns.

use super::api::{Api, OUT_OF_MEMORY, Ref, SUCCESS, Status};
use std::{
    ffi::c_int,
    ptr::null_mut,
    sync::{Arc, OnceLock},
};
use trefoil_ir::{Error, Result};

/// A handle that any thread may use, as the driver allows for all of its handles.
#[derive(Clone, Copy)]
pub struct Shared(pub Ref);

// SAFETY: see above.
unsafe impl Send for Shared {}
// SAFETY: see above.
unsafe impl Sync for Shared {}

/// The context that all users of a GPU in this process share. As with NVIDIA's own runtime, it is never
/// released: making it again would take a large part of a second.
pub struct Context {
    pub api: &'static Api,
    handle: Shared,
    /// Why no call can succeed any more.
    lost: OnceLock<String>,
}

/// What a call is for, to word its errors.
#[derive(Clone, Copy)]
pub struct Purpose {
    /// Follows "to".
    action: &'static str,
    /// The memory that it needs, where that is known.
    bytes: u64,
}

impl Purpose {
    pub fn needing(action: &'static str, bytes: u64) -> Self {
        Self { action, bytes }
    }
}

impl From<&'static str> for Purpose {
    fn from(action: &'static str) -> Self {
        Self::needing(action, 0)
    }
}

impl Context {
    pub fn retain(api: &'static Api, device: c_int) -> Result<Arc<Self>> {
        let mut context = Self { api, handle: Shared(null_mut()), lost: OnceLock::new() };
        // SAFETY: the result goes to a field.
        let status = unsafe { (api.cuDevicePrimaryCtxRetain)(&mut context.handle.0, device) };
        context.check("open the GPU".into(), status)?;
        Ok(Arc::new(context))
    }

    /// Makes a call of the driver in this context.
    pub fn call(&self, purpose: impl Into<Purpose>, call: impl FnOnce(&Api) -> Status) -> Result<()> {
        self.usable()?;
        self.check(purpose.into(), self.enter(call))
    }

    /// Fails once the context is lost.
    pub fn usable(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |message| Err(Error::Unavailable(message.clone())))
    }

    /// Makes a call with this context current, and leaves the thread with the one that it had.
    ///
    /// A `Drop` ignores the status. It fails only if the context is lost, or the driver has shut down as
    /// the process exits, and then nothing is left to free.
    pub fn enter(&self, call: impl FnOnce(&Api) -> Status) -> Status {
        let (api, mut current) = (self.api, null_mut());
        // SAFETY: the context is never released, and only what was pushed is popped.
        unsafe {
            if (api.cuCtxGetCurrent)(&mut current) == SUCCESS && current == self.handle.0 {
                return call(api);
            }
            let pushed = (api.cuCtxPushCurrent_v2)(self.handle.0);
            if pushed != SUCCESS {
                return pushed;
            }
            let status = call(api);
            (api.cuCtxPopCurrent_v2)(&mut current);
            status
        }
    }

    fn check(&self, Purpose { action, bytes }: Purpose, status: Status) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        let cause = self.api.explain(status);
        if is_sticky(status) {
            self.lost.get_or_init(|| {
                format!("the GPU's context is lost ({cause}); only a new process can use it")
            });
            return self.usable();
        }
        let message = format!("the CUDA driver failed to {action} ({cause})");
        Err(match status {
            OUT_OF_MEMORY => Error::OutOfMemory { bytes, reason: message },
            _ if is_our_fault(status) => Error::Internal(message),
            _ => Error::Unavailable(message),
        })
    }
}

/// Whether an error leaves the context unusable.
fn is_sticky(status: Status) -> bool {
    const SHUT_DOWN: [Status; 2] = [4, 709];
    const HARDWARE: [Status; 4] = [214, 220, 226, 911];
    const KERNEL_STOPPED: [Status; 11] = [700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810];
    [&SHUT_DOWN[..], &HARDWARE, &KERNEL_STOPPED].iter().any(|group| group.contains(&status))
}

/// Whether the driver was given a bad value, PTX, handle or symbol, or a kernel too large to launch.
fn is_our_fault(status: Status) -> bool {
    matches!(status, 1 | 218 | 400 | 500 | 701)
}

/// A stream, event, module or the like, which is destroyed on drop.
pub struct Object {
    pub context: Arc<Context>,
    handle: Shared,
    destroy: unsafe extern "system" fn(Ref) -> Status,
}

impl Object {
    /// # Safety
    /// If `create` succeeds, it leaves a handle that `destroy` takes.
    pub unsafe fn new(
        context: &Arc<Context>,
        purpose: impl Into<Purpose>,
        create: impl FnOnce(&Api, &mut Ref) -> Status,
        destroy: unsafe extern "system" fn(Ref) -> Status,
    ) -> Result<Self> {
        let mut handle = null_mut();
        context.call(purpose, |api| create(api, &mut handle))?;
        Ok(Self { context: context.clone(), handle: Shared(handle), destroy })
    }

    pub fn handle(&self) -> Ref {
        self.handle.0
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: by the promise to `new`.
        self.context.enter(|_| unsafe { (self.destroy)(self.handle.0) });
    }
}
