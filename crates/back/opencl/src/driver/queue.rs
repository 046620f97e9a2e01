//! A command queue.
#![allow(unsafe_code)]

use super::{
    api::{Owned, Status},
    code::Code,
    context::Context,
    downcast,
    pinned::Transfer,
    place,
};
use std::ptr::{null, null_mut};
use trefoil_ir::Result;
use trefoil_runtime::{Address, Handle, Operand, Queue};

/// Up to this size it is cheaper to copy what is written than to wait for the queue.
const SMALL_BYTES: usize = 64 << 10;
/// From this size on, pinned memory is worth the wait for an idle queue.
const STAGED_BYTES: usize = 1 << 20;
/// Drivers keep a record of each command until it is waited for, so their number is bounded.
const MAX_PENDING: usize = 512;
/// Some drivers count the bytes of a fill in 32 bits.
const MAX_FILL_BYTES: usize = 1 << 30;

pub struct Commands {
    context: &'static Context,
    queue: Owned,
    /// Whether large copies go through pinned memory.
    stages: bool,
    /// The commands since the last wait.
    pending: usize,
    /// What the small writes among them read.
    sources: Vec<Vec<u8>>,
}

impl Commands {
    pub fn new(context: &'static Context, stages: bool) -> Result<Self> {
        Ok(Self { context, queue: context.queue()?, stages, pending: 0, sources: Vec::new() })
    }

    /// Takes note of a command, or finds out why it was refused.
    fn enqueued(&mut self, action: &str, status: Status) -> Result<()> {
        self.pending += 1;
        // The failure of an earlier command may show in any later call. Only waiting tells them apart.
        if status != Status::SUCCESS || self.pending >= MAX_PENDING {
            self.wait()?;
        }
        status.result().map_err(|status| match status {
            Status::EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => self.context.lose(status),
            _ => self.context.error(action, 0, status),
        })
    }

    /// Makes the queue idle, for a copy through pinned memory.
    fn transfer(&mut self, address: &Address) -> Result<Transfer<'_>> {
        self.wait()?;
        let (buffer, start) = place(address)?;
        Ok(Transfer { context: self.context, queue: &self.queue, buffer, start })
    }

    fn all_done(&mut self) {
        self.pending = 0;
        self.sources.clear();
    }
}

impl Queue for Commands {
    fn clear(&mut self, at: &Address, bytes: u64) -> Result<()> {
        self.context.check()?;
        let (fill, (buffer, start), bytes) =
            (self.context.api.clEnqueueFillBuffer, place(at)?, bytes as usize);
        // The widest pattern that divides the range is the quickest.
        static ZERO: u128 = 0;
        let (zero, width) =
            ((&raw const ZERO).cast(), 1 << (start | bytes | size_of::<u128>()).trailing_zeros());
        (0..bytes).step_by(MAX_FILL_BYTES).try_for_each(|done| {
            let size = MAX_FILL_BYTES.min(bytes - done);
            // SAFETY: the pattern is wide enough, and the driver checks the range.
            let status = unsafe {
                fill(self.queue.id, buffer, zero, width, start + done, size, 0, null(), null_mut())
            };
            self.enqueued("clear memory", status)
        })
    }

    fn copy(&mut self, to: &Address, from: &Address, bytes: u64) -> Result<()> {
        self.context.check()?;
        if bytes == 0 {
            return Ok(());
        }
        let (copy, (to, to_offset), (from, from_offset)) =
            (self.context.api.clEnqueueCopyBuffer, place(to)?, place(from)?);
        // SAFETY: the driver checks the ranges.
        let status = unsafe {
            copy(self.queue.id, from, to, from_offset, to_offset, bytes as usize, 0, null(), null_mut())
        };
        self.enqueued("copy memory", status)
    }

    fn write(&mut self, to: &Address, from: &[u8]) -> Result<()> {
        self.context.check()?;
        if from.is_empty() {
            return Ok(());
        }
        if self.stages && from.len() >= STAGED_BYTES {
            return self.context.staging.upload(&self.transfer(to)?, from);
        }
        let (write, (buffer, offset)) = (self.context.api.clEnqueueWriteBuffer, place(to)?);
        let (mut source, blocks) = (from.as_ptr(), from.len() > SMALL_BYTES);
        if !blocks {
            self.sources.push(from.to_vec());
            source = self.sources[self.sources.len() - 1].as_ptr();
        }
        // SAFETY: the call blocks, or the bytes stay until the next wait. The driver checks the range.
        let status = unsafe {
            write(
                self.queue.id,
                buffer,
                blocks.into(),
                offset,
                from.len(),
                source.cast(),
                0,
                null(),
                null_mut(),
            )
        };
        self.enqueued("write memory", status)
    }

    fn read(&mut self, to: &mut [u8], from: &Address) -> Result<()> {
        self.context.check()?;
        if to.is_empty() {
            return self.wait();
        }
        if self.stages && to.len() >= STAGED_BYTES {
            return self.context.staging.download(&self.transfer(from)?, to);
        }
        let (read, (buffer, offset)) = (self.context.api.clEnqueueReadBuffer, place(from)?);
        // SAFETY: the call blocks, and the driver checks the range.
        let status = unsafe {
            read(self.queue.id, buffer, 1, offset, to.len(), to.as_mut_ptr().cast(), 0, null(), null_mut())
        };
        self.enqueued("read memory", status).map(|()| self.all_done())
    }

    fn launch(&mut self, code: &Handle, groups: u32, operands: &[Operand]) -> Result<()> {
        self.context.check()?;
        let status = downcast::<Code>(code)?.launch(self.context, &self.queue, groups, operands)?;
        // A wait mostly follows soon, and submits it. A flush before that would only add to the latency.
        self.enqueued("launch a kernel", status)
    }

    fn submit(&mut self) -> Result<()> {
        // SAFETY: the queue is alive.
        let status = unsafe { (self.context.api.clFlush)(self.queue.id) };
        self.enqueued("submit commands", status)
    }

    fn wait(&mut self) -> Result<()> {
        if self.pending > 0 {
            // SAFETY: the queue is alive.
            let status = unsafe { (self.context.api.clFinish)(self.queue.id) };
            status.result().map_err(|status| self.context.lose(status))?;
            self.all_done();
        }
        self.context.check()
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        if self.wait().is_err() {
            // Nothing says that the driver has stopped reading them.
            std::mem::forget(std::mem::take(&mut self.sources));
        }
    }
}
