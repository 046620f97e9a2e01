//! A device's context: its memory, and what becomes of its failures.
#![allow(unsafe_code)]

use super::{
    api::{Api, Id, Owned, Status},
    pinned::Pinned,
    platforms::Device,
};
use std::{
    ptr::{null, null_mut},
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Resource, Staging};

const CONTEXT_PLATFORM: usize = 0x1084;
pub const MEM_READ_WRITE: u64 = 1 << 0;

pub struct Context {
    pub api: &'static Api,
    pub device: &'static Device,
    context: Owned,
    /// For first touches and mappings, which must not wait for anybody's kernels.
    pub own_queue: Owned,
    pub staging: Staging<Pinned>,
    /// Drivers promise more than they have, and fail or swap later.
    allocated_bytes: AtomicU64,
    lost: OnceLock<Status>,
}

/// A buffer that is counted as allocated.
pub struct Block {
    pub buffer: Owned,
    _claim: Claim,
}

impl Resource for Block {}

struct Claim {
    total: &'static AtomicU64,
    bytes: u64,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Context {
    pub fn new(device: &'static Device) -> Result<Self> {
        let api = device.api;
        let failed = |status| {
            Error::Unavailable(format!(
                "the OpenCL device {} does not open: {status}",
                device.properties.name
            ))
        };
        let list = [Id::number(CONTEXT_PLATFORM), device.platform, Id::NULL];
        // SAFETY: the list of properties ends in 0, and there is one device.
        let context = unsafe {
            Owned::create(api.clReleaseContext, |status| {
                (api.clCreateContext)(list.as_ptr(), 1, &device.id, null(), null(), status)
            })
        };
        let context = context.map_err(failed)?;
        let own_queue = create_queue(device, &context).map_err(failed)?;
        Ok(Self {
            api,
            device,
            context,
            own_queue,
            staging: Staging::default(),
            allocated_bytes: AtomicU64::new(0),
            lost: OnceLock::new(),
        })
    }

    pub fn id(&self) -> Id {
        self.context.id
    }

    /// A queue that runs its commands in order.
    pub fn queue(&self) -> Result<Owned> {
        self.check()?;
        create_queue(self.device, &self.context).map_err(|status| self.error("make a queue", 0, status))
    }

    pub fn buffer(&self, flags: u64, bytes: usize) -> Result<Owned, Status> {
        // SAFETY: no memory of the host is handed over.
        unsafe {
            Owned::create(self.api.clReleaseMemObject, |status| {
                (self.api.clCreateBuffer)(self.id(), flags, bytes, null_mut(), status)
            })
        }
    }

    pub fn allocate(&'static self, bytes: u64) -> Result<Block> {
        self.check()?;
        let properties = &self.device.properties;
        let refuse = |what: &str, limit: u64| Error::OutOfMemory {
            bytes,
            reason: format!("the OpenCL device {} has {limit} bytes {what}", properties.name),
        };
        let total = &self.allocated_bytes;
        let add = |total: u64| total.checked_add(bytes).filter(|&sum| sum <= properties.memory_bytes);
        total
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add)
            .map_err(|total| refuse("left", properties.memory_bytes - total))?;
        let claim = Claim { total, bytes };

        // Some drivers give more than their stated limit, so it is theirs to enforce.
        let size = usize::try_from(bytes).map_err(|_| Status::INVALID_BUFFER_SIZE);
        match size.and_then(|size| self.buffer(MEM_READ_WRITE, size)).and_then(|buffer| self.touch(buffer)) {
            Ok(buffer) => Ok(Block { buffer, _claim: claim }),
            Err(_) if bytes > properties.max_block_bytes => {
                Err(refuse("at most in one allocation", properties.max_block_bytes))
            }
            Err(status) => Err(self.error("allocate", bytes, status)),
        }
    }

    /// Many drivers allocate a buffer only when it is first used.
    ///
    /// A write that blocks has only read its source when it returns. Without the wait, it could land
    /// after what another queue writes.
    fn touch(&self, buffer: Owned) -> Result<Owned, Status> {
        let (api, queue) = (self.api, &self.own_queue);
        let zero = [0u8; 4];
        // SAFETY: the write blocks until it has read the bytes.
        unsafe {
            let (from, size) = (zero.as_ptr().cast(), zero.len());
            (api.clEnqueueWriteBuffer)(queue.id, buffer.id, 1, 0, size, from, 0, null(), null_mut())
                .result()?;
            (api.clFinish)(queue.id).result().map(|()| buffer)
        }
    }

    /// Fails if the context is lost.
    pub fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |&status| Err(self.lose(status)))
    }

    /// Records that a command failed while it ran. OpenCL promises nothing of the context after that.
    pub fn lose(&self, status: Status) -> Error {
        let (name, status) = (&self.device.properties.name, self.lost.get_or_init(|| status));
        Error::Unavailable(format!(
            "the OpenCL device {name} has lost its context ({status}); restart the process to use it again"
        ))
    }

    /// The error for a call that was refused, and that asked for this many bytes.
    pub fn error(&self, action: &str, bytes: u64, status: Status) -> Error {
        let reason =
            format!("the OpenCL device {} could not {action}: {status}", self.device.properties.name);
        match status {
            Status::DEVICE_NOT_AVAILABLE | Status::INVALID_CONTEXT | Status::INVALID_COMMAND_QUEUE => {
                self.lose(status)
            }
            _ if status.is_out_of_memory() => Error::OutOfMemory { bytes, reason },
            _ => Error::Internal(reason),
        }
    }
}

fn create_queue(device: &Device, context: &Owned) -> Result<Owned, Status> {
    let api = device.api;
    // SAFETY: the context is this device's.
    unsafe {
        Owned::create(api.clReleaseCommandQueue, |status| {
            (api.clCreateCommandQueue)(context.id, device.id, 0, status)
        })
    }
}
