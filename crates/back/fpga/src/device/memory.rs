//! The board's memory, in blocks.

use crate::{links::Link, platform::Memory};
use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};
use trefoil_ir::{Error, Function, Result};
use trefoil_runtime::{Address, DeviceState, Ledger, RemoteBlock, Reservation, Resource};

/// What a block of so many bytes takes.
pub fn padded(bytes: u64) -> u64 {
    bytes.max(1).checked_next_multiple_of(64).unwrap_or(u64::MAX)
}

/// What a device and its buffers share.
pub struct Board {
    link: Mutex<Box<dyn Link>>,
    memory: Memory,
    /// How long a call may take.
    timeout: Option<Duration>,
    /// What a large block takes more, so that equal ones do not meet in a cache.
    skew: u64,
    /// The end of each block, by its start.
    used: Mutex<BTreeMap<u64, u64>>,
}

impl Board {
    pub fn new(link: Box<dyn Link>, memory: Memory, timeout: Option<Duration>, skew: u64) -> Arc<Self> {
        Arc::new(Self { link: Mutex::new(link), memory, timeout, skew, used: Mutex::default() })
    }

    /// One call or copy has the link at a time.
    pub fn link(&self) -> MutexGuard<'_, Box<dyn Link>> {
        self.link.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails if a call has taken too long.
    pub fn check_time(&self, start: Instant, f: &Function, state: &DeviceState) -> Result<()> {
        if self.timeout.is_none_or(|timeout| start.elapsed() <= timeout) {
            return Ok(());
        }
        let (name, device) = (&f.name, state.name());
        Err(Error::Unavailable(format!(
            "`{name}` was not done in time on `{device}`; if it needs longer, raise `timeout`"
        )))
    }

    fn used(&self) -> MutexGuard<'_, BTreeMap<u64, u64>> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn free_bytes(&self) -> u64 {
        self.memory.bytes - self.used().iter().map(|(start, end)| end - start).sum::<u64>()
    }

    /// A block of unspecified bytes, in the first gap that it fits.
    pub fn allocate(self: &Arc<Self>, ledger: &Arc<Ledger>, bytes: u64) -> Result<(Block, Reservation)> {
        ledger.reserve(bytes, || {
            let (mut used, memory) = (self.used(), self.memory);
            let size = padded(bytes).saturating_add(if bytes >= 8 * self.skew { self.skew } else { 0 });
            let starts = [memory.base].into_iter().chain(used.values().copied());
            let mut gaps = starts.zip(used.keys().copied().chain([memory.base + memory.bytes]));
            let (start, _) =
                gaps.find(|(start, end)| end - start >= size).ok_or_else(|| Error::OutOfMemory {
                    bytes,
                    reason: format!("the platform's memory of {} bytes has no such gap", memory.bytes),
                })?;
            used.insert(start, start + size);
            Ok(Block { board: self.clone(), addresses: start..start + bytes })
        })
    }
}

/// Dropping it frees it.
pub struct Block {
    board: Arc<Board>,
    pub addresses: Range<u64>,
}

impl Drop for Block {
    fn drop(&mut self) {
        self.board.used().remove(&self.addresses.start);
    }
}

impl Resource for Block {}

/// A block as a user's buffer. The offset of its address counts from the start of the bus.
pub struct Buffer {
    block: Arc<Block>,
    address: Address,
}

impl Buffer {
    pub fn zeroed(block: Block) -> Result<Self> {
        block.board.link().clear_memory(block.addresses.clone())?;
        let block = Arc::new(block);
        Ok(Self { address: Address { block: block.clone(), offset: block.addresses.start }, block })
    }
}

impl RemoteBlock for Buffer {
    fn size(&self) -> usize {
        (self.block.addresses.end - self.block.addresses.start) as usize
    }

    fn address(&self) -> &Address {
        &self.address
    }

    fn read(&self, offset: usize, to: &mut [u8]) -> Result<()> {
        self.block.board.link().read_memory(self.address.offset + offset as u64, to)
    }

    fn write(&self, offset: usize, from: &[u8]) -> Result<()> {
        self.block.board.link().write_memory(self.address.offset + offset as u64, from)
    }
}
