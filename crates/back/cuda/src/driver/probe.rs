//! The fastest copies that the link allows, as a measure for those of a queue.

use super::{Cuda, api::Api, memory::Pinned, queue::Stream};
use trefoil_ir::Result;
use trefoil_runtime::{Address, Driver, Queue};

/// Pinned memory and a block of the same size, with nothing but the link between them.
pub struct PinnedProbe {
    stream: Stream,
    host: Pinned,
    block: Address,
    bytes: usize,
}

impl PinnedProbe {
    /// For the GPU with this index.
    pub fn new(index: usize, bytes: usize) -> Result<Self> {
        let cuda = Cuda::open(Api::load()?, index, None)?;
        Ok(Self {
            stream: Stream::new(&cuda.context, cuda.staging.clone())?,
            host: Pinned::new(&cuda.context, bytes)?,
            block: Address { block: cuda.allocate(bytes as u64)?, offset: 0 },
            bytes,
        })
    }

    /// Copies all to the GPU, and waits.
    pub fn upload(&mut self) -> Result<()> {
        self.stream.transfer(&self.block, self.bytes)?.start_upload(&self.host, 0, 0, self.bytes)?;
        self.stream.wait()
    }

    /// Copies all from the GPU, and waits.
    pub fn download(&mut self) -> Result<()> {
        self.stream.transfer(&self.block, self.bytes)?.start_download(&self.host, 0, self.bytes)?;
        self.stream.wait()
    }
}
