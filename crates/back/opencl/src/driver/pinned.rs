//! Pinned host memory, through which large copies reach a discrete GPU at the link's rate.
//!
//! OpenCL has no call that pins. But drivers pin the buffers that they allocate on the host, and
//! recognise a mapping of one as the source or the target of a copy.
#![allow(unsafe_code)]

use super::{
    api::{Id, Owned, Status},
    context::{Context, MEM_READ_WRITE},
};
use std::{
    ffi::c_void,
    ptr::{null, null_mut},
};
use trefoil_ir::Result;
use trefoil_runtime::Link;

const MEM_ALLOC_HOST_PTR: u64 = 1 << 4;
const MAP_READ_AND_WRITE: u64 = 0b11;

/// A buffer that is mapped for all its life.
pub struct Pinned {
    context: &'static Context,
    buffer: Owned,
    start: *mut c_void,
    bytes: usize,
    /// The event of the copy that is using it.
    transit: Option<Owned>,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Pinned {}

impl Pinned {
    fn settle(&mut self) -> Result<()> {
        let Some(event) = self.transit.take() else { return Ok(()) };
        // SAFETY: there is one event.
        let status = unsafe { (self.context.api.clWaitForEvents)(1, &event.id) };
        status.result().map_err(|status| self.context.lose(status))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let _ = self.settle();
        let (unmap, queue) = (self.context.api.clEnqueueUnmapMemObject, self.context.own_queue.id);
        // SAFETY: this is the buffer's one mapping, and no copy uses it.
        let _ = unsafe { unmap(queue, self.buffer.id, self.start, 0, null(), null_mut()) };
    }
}

/// One copy to or from a place in a buffer.
pub struct Transfer<'a> {
    pub context: &'static Context,
    pub queue: &'a Owned,
    pub buffer: Id,
    pub start: usize,
}

impl Transfer<'_> {
    /// Starts the copy of `bytes` that `enqueue` makes, given the host's address and room for an event.
    fn start(
        &self,
        pinned: &mut Pinned,
        bytes: usize,
        enqueue: impl FnOnce(*mut c_void, *mut Id) -> Status,
    ) -> Result<()> {
        assert!(bytes <= pinned.bytes && pinned.transit.is_none());
        let (api, failed) =
            (self.context.api, |status| self.context.error("copy memory", bytes as u64, status));
        // SAFETY: a command that is accepted has an event.
        let event = unsafe {
            Owned::create(api.clReleaseEvent, |status| {
                let mut event = Id::NULL;
                *status = enqueue(pinned.start, &mut event);
                event
            })
        };
        pinned.transit = Some(event.map_err(failed)?);
        // SAFETY: the queue is alive.
        unsafe { (api.clFlush)(self.queue.id) }.result().map_err(failed)
    }
}

impl Link for Transfer<'_> {
    type Buffer = Pinned;

    /// A command with its event takes far longer than in CUDA.
    const LEAST_PIECE_BYTES: usize = 512 << 10;

    fn pin(&self, bytes: usize) -> Result<Pinned> {
        let context = self.context;
        let failed = |status| context.error("pin memory", bytes as u64, status);
        let buffer = context.buffer(MEM_READ_WRITE | MEM_ALLOC_HOST_PTR, bytes).map_err(failed)?;
        let (map, queue, mut status) =
            (context.api.clEnqueueMapBuffer, context.own_queue.id, Status::SUCCESS);
        // SAFETY: the call blocks, and gives that many bytes. They are initialised before they are lent out.
        unsafe {
            let start =
                map(queue, buffer.id, 1, MAP_READ_AND_WRITE, 0, bytes, 0, null(), null_mut(), &mut status);
            status.result().map_err(failed)?;
            start.cast::<u8>().write_bytes(0, bytes);
            Ok(Pinned { context, buffer, start, bytes, transit: None })
        }
    }

    fn send(&self, pinned: &mut Pinned, offset: u64, bytes: usize) -> Result<()> {
        let (write, at) = (self.context.api.clEnqueueWriteBuffer, self.start + offset as usize);
        // SAFETY: the memory is large enough, and is not touched until the event has come.
        self.start(pinned, bytes, |host, event| unsafe {
            write(self.queue.id, self.buffer, 0, at, bytes, host, 0, null(), event)
        })
    }

    fn fetch(&self, pinned: &mut Pinned, offset: u64, bytes: usize) -> Result<()> {
        let (read, at) = (self.context.api.clEnqueueReadBuffer, self.start + offset as usize);
        // SAFETY: as for `send`.
        self.start(pinned, bytes, |host, event| unsafe {
            read(self.queue.id, self.buffer, 0, at, bytes, host, 0, null(), event)
        })
    }

    fn settle<'a>(&self, pinned: &'a mut Pinned) -> Result<&'a mut [u8]> {
        pinned.settle()?;
        // SAFETY: the mapping is initialised, and no copy uses it.
        Ok(unsafe { std::slice::from_raw_parts_mut(pinned.start.cast(), pinned.bytes) })
    }
}
