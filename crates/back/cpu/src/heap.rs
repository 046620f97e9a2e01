//! A device's memory, which keeps a few large temporaries for the next call.
//!
//! Fresh pages cost a fault each, which is several times dearer than zeroing them. Spare blocks do not
//! count as in use, but give way to whatever does: together they stay within the device's cap.
#![allow(unsafe_code)]

use crate::pool::Pool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use trefoil_ir::Result;
use trefoil_runtime::{Binding, HostBlock, Ledger, Reservation, Storage};

const MAX_SPARE_BLOCKS: usize = 8;
const MAX_SPARE_BYTES: u64 = 1 << 30;
/// How much one thread zeroes at a time.
const PART_BYTES: usize = 1 << 20;

/// Zeros, and their entry in the device's accounts.
pub type Allocation = (HostBlock, Reservation);

pub struct Heap {
    ledger: Arc<Ledger>,
    binding: Option<Binding>,
    /// The oldest first.
    spares: Mutex<Vec<HostBlock>>,
}

impl Heap {
    pub fn new(ledger: Arc<Ledger>, binding: Option<Binding>) -> Self {
        Self { ledger, binding, spares: Mutex::default() }
    }

    pub fn allocate(&self, bytes: u64, pool: &Pool) -> Result<Allocation> {
        self.ledger.reserve(bytes, || {
            if let Some(block) = self.take_spare(bytes) {
                zero(&block, pool);
                return Ok(block);
            }
            if let Some(headroom) = self.ledger.headroom() {
                trim(&mut self.spares(), headroom);
            }
            let zeros = || {
                self.binding.as_ref().map_or_else(|| HostBlock::zeroed(bytes), |place| place.allocate(bytes))
            };
            zeros().or_else(|_| {
                self.spares().clear();
                zeros()
            })
        })
    }

    /// Frees a temporary, or keeps it for the next of its size.
    pub fn recycle(&self, (block, _reservation): Allocation) {
        if (HostBlock::LARGE..=MAX_SPARE_BYTES as usize).contains(&block.size()) {
            let mut spares = self.spares();
            spares.push(block);
            // A program whose sizes keep changing must not hoard more than it ever used.
            trim(&mut spares, self.ledger.stats().peak_bytes.min(MAX_SPARE_BYTES));
        }
    }

    fn take_spare(&self, bytes: u64) -> Option<HostBlock> {
        let mut spares = (bytes >= HostBlock::LARGE as u64).then(|| self.spares())?;
        let position = spares.iter().rposition(|block| block.size() as u64 == bytes)?;
        Some(spares.remove(position))
    }

    fn spares(&self) -> MutexGuard<'_, Vec<HostBlock>> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn trim(spares: &mut Vec<HostBlock>, bytes: u64) {
    while spares.len() > MAX_SPARE_BLOCKS
        || spares.iter().map(|block| block.size() as u64).sum::<u64>() > bytes
    {
        spares.remove(0);
    }
}

/// Zeroes a block that nothing else uses.
fn zero(block: &HostBlock, pool: &Pool) {
    pool.run(block.size().div_ceil(PART_BYTES) as u64, &|part| {
        let offset = part as usize * PART_BYTES;
        // SAFETY: the parts lie within the block, and do not overlap.
        unsafe { block.start().add(offset).write_bytes(0, PART_BYTES.min(block.size() - offset)) };
        true
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use trefoil_runtime::{DeviceState, Spec};

    const BYTES: u64 = 5 << 19;

    fn heap(device: &str) -> Heap {
        Heap::new(DeviceState::new(&Spec::parse(device).unwrap(), &[]).unwrap().ledger().clone(), None)
    }

    #[test]
    fn a_large_temporary_comes_back_zeroed() {
        let (heap, pool) = (heap("cpu"), Pool::new(2));
        let first = heap.allocate(BYTES, &pool).unwrap();
        // SAFETY: the block has this size.
        unsafe { first.0.start().write_bytes(7, BYTES as usize) };
        heap.recycle(first);
        assert_eq!(heap.spares().len(), 1);

        let (second, _) = heap.allocate(BYTES, &pool).unwrap();
        assert_eq!(heap.spares().len(), 0);
        // SAFETY: as above.
        let bytes = unsafe { std::slice::from_raw_parts(second.start().as_ptr(), BYTES as usize) };
        assert!(bytes.iter().all(|&byte| byte == 0));
    }

    #[test]
    fn spares_give_way_within_the_cap() {
        let (heap, pool) = (heap("cpu,memory=3MiB"), Pool::new(1));
        heap.recycle(heap.allocate(BYTES, &pool).unwrap());
        let _small = heap.allocate(100, &pool).unwrap();
        assert_eq!(heap.spares().len(), 1);
        let _large = heap.allocate(1 << 20, &pool).unwrap();
        assert_eq!(heap.spares().len(), 0);
    }
}
