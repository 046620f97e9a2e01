//! A stream of commands. Small copies pass through its own pinned buffer, and large ones through shared ones.

use super::{
    api::{Pointer, Ref},
    bursts::Bursts,
    code::{Launch, Words},
    context::{Context, Object},
    memory::{Pinned, base, locate},
};
use crate::ptx::register_bits;
use std::{ffi::c_uint, sync::Arc};
use trefoil_ir::Result;
use trefoil_runtime::{Address, Handle, Link, Operand, Queue, Staging};

/// The size of a queue's own buffer, and so of the largest small copy.
pub const BOUNCE_BYTES: usize = 256 << 10;

const STREAM_NON_BLOCKING: c_uint = 1;
const EVENT_DISABLE_TIMING: c_uint = 2;

/// A queue.
pub struct Stream {
    stream: Object,
    staging: Arc<Staging<Stage>>,
    bursts: Bursts,
    bounce: Pinned,
    /// How much of `bounce` holds writes that may not have run yet.
    bounce_used: usize,
}

impl Stream {
    pub fn new(context: &Arc<Context>, staging: Arc<Staging<Stage>>) -> Result<Self> {
        // SAFETY: the two calls belong together.
        let stream = unsafe {
            let destroy = context.api.cuStreamDestroy_v2;
            Object::new(
                context,
                "make a stream",
                |api, new| (api.cuStreamCreate)(new, STREAM_NON_BLOCKING),
                destroy,
            )?
        };
        let bounce = Pinned::new(context, BOUNCE_BYTES)?;
        Ok(Self { stream, staging, bursts: Bursts::default(), bounce, bounce_used: 0 })
    }

    fn context(&self) -> &Context {
        &self.stream.context
    }

    pub fn transfer(&self, at: &Address, bytes: usize) -> Result<Transfer<'_>> {
        Ok(Transfer { stream: &self.stream, start: locate(at, bytes as u64)? })
    }
}

impl Queue for Stream {
    fn clear(&mut self, at: &Address, bytes: u64) -> Result<()> {
        self.submit()?;
        let at = locate(at, bytes)?;
        if bytes == 0 {
            return self.context().usable();
        }
        // SAFETY: the range lies in a block.
        self.context().call("clear memory", |api| unsafe {
            (api.cuMemsetD8Async)(at, 0, bytes as usize, self.stream.handle())
        })
    }

    fn copy(&mut self, to: &Address, from: &Address, bytes: u64) -> Result<()> {
        self.submit()?;
        let (to, from) = (locate(to, bytes)?, locate(from, bytes)?);
        if bytes == 0 {
            return self.context().usable();
        }
        // SAFETY: the ranges lie in blocks.
        self.context().call("copy within the GPU", |api| unsafe {
            (api.cuMemcpyDtoDAsync_v2)(to, from, bytes as usize, self.stream.handle())
        })
    }

    fn write(&mut self, to: &Address, from: &[u8]) -> Result<()> {
        self.submit()?;
        let bytes = from.len();
        if bytes == 0 {
            return self.context().usable();
        }
        if self.bounce_used + bytes > BOUNCE_BYTES {
            self.wait()?;
        }
        if bytes > BOUNCE_BYTES {
            return self.staging.upload(&self.transfer(to, bytes)?, from);
        }
        let offset = self.bounce_used;
        // SAFETY: no copy under way uses this part of the buffer.
        unsafe { self.bounce.at(offset, bytes).copy_from_nonoverlapping(from.as_ptr(), bytes) };
        self.bounce_used = (offset + bytes).next_multiple_of(256);
        self.transfer(to, bytes)?.start_upload(&self.bounce, offset, 0, bytes)
    }

    fn read(&mut self, to: &mut [u8], from: &Address) -> Result<()> {
        self.submit()?;
        let bytes = to.len();
        if bytes > BOUNCE_BYTES {
            self.wait()?;
            return self.staging.download(&self.transfer(from, bytes)?, to);
        }
        if bytes > 0 {
            // Earlier writes are done with the buffer by the time that this runs. Later ones must wait.
            self.bounce_used = BOUNCE_BYTES;
            self.transfer(from, bytes)?.start_download(&self.bounce, 0, bytes)?;
        }
        self.wait()?;
        // SAFETY: the stream is idle.
        to.copy_from_slice(unsafe { &self.bounce.contents()[..bytes] });
        Ok(())
    }

    fn launch(&mut self, code: &Handle, groups: u32, operands: &[Operand]) -> Result<()> {
        let mut words = Words::new();
        for operand in operands {
            words.push(match *operand {
                Operand::Scalar(constant) => register_bits(constant),
                Operand::Array(address) => base(address)?,
            });
        }
        self.bursts.launch(&self.stream, Launch::new(code, groups, words)?)
    }

    fn submit(&mut self) -> Result<()> {
        self.bursts.end(&self.stream)
    }

    fn wait(&mut self) -> Result<()> {
        // Even if that fails, the commands before it must have ended.
        let (submitted, stream) = (self.submit(), self.stream.handle());
        // SAFETY: the stream is ours.
        self.context().call("wait for the GPU", |api| unsafe { (api.cuStreamSynchronize)(stream) })?;
        self.bounce_used = 0;
        submitted
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}

/// A shared pinned buffer, and the event that follows its last copy.
pub struct Stage {
    memory: Pinned,
    copied: Object,
}

impl Stage {
    fn wait(&self) -> Result<()> {
        // SAFETY: the event is ours. One that was never recorded counts as complete.
        self.copied
            .context
            .call("wait for a copy", |api| unsafe { (api.cuEventSynchronize)(self.copied.handle()) })
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}

/// A copy to or from a range of a block. Offsets are within that range.
pub struct Transfer<'a> {
    stream: &'a Object,
    start: Pointer,
}

impl Transfer<'_> {
    pub fn start_upload(&self, from: &Pinned, from_offset: usize, offset: u64, bytes: usize) -> Result<()> {
        // SAFETY: both ranges were checked.
        self.stream.context.call("copy to the GPU", |api| unsafe {
            (api.cuMemcpyHtoDAsync_v2)(self.start + offset, from.at(from_offset, bytes), bytes, self.handle())
        })
    }

    pub fn start_download(&self, to: &Pinned, offset: u64, bytes: usize) -> Result<()> {
        // SAFETY: both ranges were checked.
        self.stream.context.call("copy from the GPU", |api| unsafe {
            (api.cuMemcpyDtoHAsync_v2)(to.at(0, bytes), self.start + offset, bytes, self.handle())
        })
    }

    fn record(&self, stage: &Stage) -> Result<()> {
        // SAFETY: the event and the stream are of this context.
        self.stream.context.call("record an event", |api| unsafe {
            (api.cuEventRecord)(stage.copied.handle(), self.handle())
        })
    }

    fn handle(&self) -> Ref {
        self.stream.handle()
    }
}

impl Link for Transfer<'_> {
    type Buffer = Stage;

    const LEAST_PIECE_BYTES: usize = 256 << 10;

    fn pin(&self, bytes: usize) -> Result<Stage> {
        let context = &self.stream.context;
        // SAFETY: the two calls belong together.
        let copied = unsafe {
            let destroy = context.api.cuEventDestroy_v2;
            Object::new(
                context,
                "make an event",
                |api, new| (api.cuEventCreate)(new, EVENT_DISABLE_TIMING),
                destroy,
            )?
        };
        Ok(Stage { memory: Pinned::new(context, bytes)?, copied })
    }

    fn send(&self, stage: &mut Stage, offset: u64, bytes: usize) -> Result<()> {
        self.start_upload(&stage.memory, 0, offset, bytes)?;
        self.record(stage)
    }

    fn fetch(&self, stage: &mut Stage, offset: u64, bytes: usize) -> Result<()> {
        self.start_download(&stage.memory, offset, bytes)?;
        self.record(stage)
    }

    fn settle<'a>(&self, stage: &'a mut Stage) -> Result<&'a mut [u8]> {
        stage.wait()?;
        // SAFETY: the event follows the last copy.
        Ok(unsafe { stage.memory.contents() })
    }
}
