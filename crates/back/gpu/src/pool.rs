//! A device's memory. Blocks are kept for the next array of about their size, since a driver takes
//! far longer to allocate or free one than to launch a kernel.
//!
//! Spare blocks do not count as in use, but give way to whatever does: together they stay within the
//! device's cap.

use std::{
    ops::RangeInclusive,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Address, Driver, Handle, Ledger, Reservation};

/// The sizes that drivers take are multiples of this.
const GRANULE: u64 = 256;
/// The sizes of blocks between two powers of two. So less than an eighth is wasted.
const CLASSES_PER_DOUBLING: u64 = 8;
/// No device has this much, and sizes below it do not overflow.
const MAX_BYTES: u64 = 1 << 60;

const MAX_SPARE_BLOCKS: usize = 256;
/// Spare blocks take twice what was ever in use at once, but within these bounds.
const SPARE_BYTES: RangeInclusive<u64> = 1 << 20..=4 << 30;

/// Memory from the driver, of unspecified contents.
#[derive(Clone)]
pub struct Block {
    handle: Handle,
    bytes: u64,
}

impl Block {
    pub fn address(&self) -> Address {
        Address { block: self.handle.clone(), offset: 0 }
    }
}

/// Blocks that hold no array, the oldest first.
#[derive(Default)]
pub struct Shelf(Mutex<Vec<Block>>);

impl Shelf {
    fn blocks(&self) -> MutexGuard<'_, Vec<Block>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks().is_empty()
    }

    fn take(&self, sizes: &RangeInclusive<u64>) -> Option<Block> {
        let mut blocks = self.blocks();
        let position = blocks.iter().rposition(|block| sizes.contains(&block.bytes))?;
        Some(blocks.remove(position))
    }

    /// Frees the oldest blocks until the rest take `bytes` at most.
    fn trim(&self, bytes: u64) {
        let mut blocks = self.blocks();
        let mut total = 0;
        let fits = |block: &&Block| {
            total += block.bytes;
            total <= bytes
        };
        let surplus = blocks.len() - blocks.iter().rev().take(MAX_SPARE_BLOCKS).take_while(fits).count();
        let freed: Vec<Block> = blocks.drain(..surplus).collect();
        // Freeing may wait for the device, which other threads should not.
        drop(blocks);
        drop(freed);
    }
}

/// The block of a temporary. Commands may still use it when this is dropped, so it then *retires* to
/// its queue's shelf, where only later commands of that queue can get it.
pub struct Lease {
    block: Block,
    retired: Arc<Shelf>,
    _reservation: Reservation,
}

impl Lease {
    pub fn new((block, reservation): (Block, Reservation), retired: &Arc<Shelf>) -> Self {
        Self { block, retired: retired.clone(), _reservation: reservation }
    }

    pub fn address(&self) -> Address {
        self.block.address()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.retired.blocks().push(self.block.clone());
    }
}

pub struct Pool {
    driver: Arc<dyn Driver>,
    ledger: Arc<Ledger>,
    /// No queue uses these.
    spares: Shelf,
}

impl Pool {
    pub fn new(driver: Arc<dyn Driver>, ledger: Arc<Ledger>) -> Self {
        Self { driver, ledger, spares: Shelf::default() }
    }

    /// A block for the queue that `retired` belongs to, and that `wait` waits for.
    pub fn allocate(
        &self,
        bytes: u64,
        retired: &Shelf,
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<(Block, Reservation)> {
        self.ledger.reserve(bytes, || {
            let sizes = self.sizes_for(bytes)?;
            if let Some(block) = retired.take(&sizes).or_else(|| self.spares.take(&sizes)) {
                return Ok(block);
            }
            // A loop whose sizes keep changing must not pile up retired blocks.
            if !retired.is_empty() {
                wait()?;
                self.reclaim(retired);
            }
            if let Some(headroom) = self.ledger.headroom() {
                self.spares.trim(headroom);
            }
            self.fresh(bytes, sizes)
        })
    }

    /// A block for Trefoil's own small needs, outside the accounts.
    pub fn allocate_uncounted(&self, bytes: u64) -> Result<Address> {
        Ok(self.fresh(bytes, self.sizes_for(bytes)?)?.address())
    }

    /// Takes back the retired blocks of a queue that has been waited for.
    pub fn reclaim(&self, retired: &Shelf) {
        let mut retired = retired.blocks();
        if !retired.is_empty() {
            self.recycle(retired.drain(..));
        }
    }

    /// Takes back blocks that no queue uses.
    pub fn recycle(&self, blocks: impl IntoIterator<Item = Block>) {
        let (least, most) = SPARE_BYTES.into_inner();
        self.spares.blocks().extend(blocks.into_iter().filter(|block| block.bytes <= most));
        self.spares.trim((2 * self.ledger.stats().peak_bytes).clamp(least, most));
    }

    /// The sizes of the blocks that suit an array.
    fn sizes_for(&self, bytes: u64) -> Result<RangeInclusive<u64>> {
        if bytes > MAX_BYTES {
            return Err(Error::OutOfMemory { bytes, reason: "no device has that much".into() });
        }
        let least = bytes.max(1).next_multiple_of(GRANULE);
        // What rounding wastes would not count against a cap.
        let may_round = self.ledger.headroom().is_none() && least <= *SPARE_BYTES.end();
        let step =
            if may_round { ((1 << least.ilog2()) / CLASSES_PER_DOUBLING).max(GRANULE) } else { GRANULE };
        Ok(least..=least.next_multiple_of(step))
    }

    fn fresh(&self, bytes: u64, sizes: RangeInclusive<u64>) -> Result<Block> {
        let attempt = |size| match self.driver.allocate(size) {
            Err(Error::OutOfMemory { reason, .. }) => Err(Error::OutOfMemory { bytes, reason }),
            handle => Ok(Block { handle: handle?, bytes: size }),
        };
        match attempt(*sizes.end()) {
            Err(Error::OutOfMemory { .. }) => {
                self.spares.trim(0);
                attempt(*sizes.start())
            }
            block => block,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{
        cell::Cell,
        sync::atomic::{AtomicU64, Ordering::Relaxed},
    };
    use trefoil_runtime::{DeviceState, Dump, Kernel, Queue, Resource, Shape, Spec};

    const MIB: u64 = 1 << 20;

    /// A driver that only counts the bytes that it has given out.
    struct Counter {
        capacity: u64,
        held: Arc<AtomicU64>,
    }

    struct Counted(u64, Arc<AtomicU64>);

    impl Resource for Counted {}

    impl Drop for Counted {
        fn drop(&mut self) {
            self.1.fetch_sub(self.0, Relaxed);
        }
    }

    impl Driver for Counter {
        fn shape(&self) -> Shape {
            Shape::TYPICAL_GPU
        }

        fn describe(&self) -> String {
            "counter".into()
        }

        fn allocate(&self, bytes: u64) -> Result<Handle> {
            assert!(bytes > 0 && bytes.is_multiple_of(GRANULE));
            if self.held.load(Relaxed) + bytes > self.capacity {
                return Err(Error::OutOfMemory { bytes, reason: "full".into() });
            }
            self.held.fetch_add(bytes, Relaxed);
            Ok(Arc::new(Counted(bytes, self.held.clone())))
        }

        fn compile(&self, _: &Kernel, _: &Dump) -> Result<Handle> {
            unreachable!("a pool only allocates")
        }

        fn queue(&self) -> Result<Box<dyn Queue>> {
            unreachable!("a pool only allocates")
        }
    }

    fn pool(device: &str, capacity: u64) -> (Pool, impl Fn() -> u64) {
        let state = DeviceState::new(&Spec::parse(device).unwrap(), &[]).unwrap();
        let held = Arc::<AtomicU64>::default();
        let driver = Arc::new(Counter { capacity, held: held.clone() });
        (Pool::new(driver, state.ledger().clone()), move || held.load(Relaxed))
    }

    fn lease(pool: &Pool, bytes: u64, retired: &Arc<Shelf>) -> Result<Lease> {
        Ok(Lease::new(pool.allocate(bytes, retired, || Ok(()))?, retired))
    }

    #[test]
    fn a_retired_block_stays_with_its_queue_until_it_is_reclaimed() {
        let ((pool, _), [own, other]) = (pool("gpu", u64::MAX), <[Arc<Shelf>; 2]>::default());
        let first = lease(&pool, 10_000, &own).unwrap().address().block;
        let is_first = |lease: &Lease| Arc::ptr_eq(&lease.address().block, &first);
        let held = lease(&pool, 10_000, &other).unwrap();
        assert!(!is_first(&held));
        assert!(is_first(&lease(&pool, 9_900, &own).unwrap()));
        pool.reclaim(&own);
        assert!(is_first(&lease(&pool, 10_000, &other).unwrap()));
    }

    #[test]
    fn retired_blocks_are_waited_for_before_they_can_be_freed() {
        let ((pool, held), retired, waited) = (pool("gpu", MIB), Arc::default(), Cell::new(false));
        drop(lease(&pool, MIB / 2, &retired));
        let wait = || {
            waited.set(held() == MIB / 2);
            Ok(())
        };
        assert!(pool.allocate(MIB, &retired, wait).is_ok() && waited.get());
    }

    #[test]
    fn growing_temporaries_waste_little_and_do_not_pile_up() {
        let ((pool, held), retired) = (pool("gpu", u64::MAX), Arc::default());
        for bytes in (1..1000).map(|step| MIB + step * 77_777) {
            let lease = lease(&pool, bytes, &retired).unwrap();
            assert!((bytes..=bytes + bytes / 8 + GRANULE).contains(&lease.block.bytes));
            assert!(held() <= 2 * bytes + lease.block.bytes);
        }
    }

    #[test]
    fn spares_give_way_to_the_cap_and_to_a_full_device() {
        for (device, capacity) in [("gpu,memory=1100kB", u64::MAX), ("gpu", 1_100_032)] {
            let ((pool, held), retired) = (pool(device, capacity), Arc::default());
            for bytes in [600_000, 700_000, 1_100_000, 5] {
                lease(&pool, bytes, &retired).unwrap();
                assert!(held() <= 1_100_032, "{device}");
            }
            for bytes in [1_200_000, u64::MAX] {
                let refused = lease(&pool, bytes, &retired);
                assert!(matches!(refused, Err(Error::OutOfMemory { bytes: named, .. }) if named == bytes));
            }
            lease(&pool, 1000, &retired).unwrap();
        }
    }
}
