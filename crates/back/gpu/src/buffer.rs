//! Arrays that stay on the device between calls.

use crate::{pool::Block, stream::Accelerator};
use std::sync::Arc;
use trefoil_ir::Result;
use trefoil_runtime::{Address, Memory, RemoteBlock};

/// Whatever uses it waits for its commands, so no queue does while it is not borrowed.
struct Buffer {
    accelerator: Arc<Accelerator>,
    block: Block,
    address: Address,
    size: usize,
}

pub fn zeros(accelerator: &Arc<Accelerator>, bytes: u64) -> Result<Memory> {
    let mut stream = accelerator.lend()?;
    let (block, reservation) = stream.block(bytes)?;
    let address = block.address();
    stream.commands.start().clear(&address, bytes)?;
    stream.commands.wait()?;
    let buffer = Buffer { accelerator: accelerator.clone(), block, address, size: bytes as usize };
    Ok(Memory::new(buffer, reservation))
}

impl Buffer {
    fn at(&self, offset: usize) -> Address {
        Address { offset: offset as u64, ..self.block.address() }
    }
}

impl RemoteBlock for Buffer {
    fn size(&self) -> usize {
        self.size
    }

    fn address(&self) -> &Address {
        &self.address
    }

    fn read(&self, offset: usize, to: &mut [u8]) -> Result<()> {
        self.accelerator.lend()?.commands.read(to, &self.at(offset))
    }

    fn write(&self, offset: usize, from: &[u8]) -> Result<()> {
        let mut stream = self.accelerator.lend()?;
        stream.commands.start().write(&self.at(offset), from)?;
        stream.commands.wait()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.accelerator.pool.recycle([self.block.clone()]);
    }
}
