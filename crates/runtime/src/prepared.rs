//! What a device has made of each program, found without a lock.
//!
//! The code belongs to a pair, and must go when either the program or the device does. So a program
//! holds a short list of slots, one for each live device that has run it, and a device remembers the
//! programs weakly, to empty its slots when it is dropped. Other devices then reuse them.
#![allow(unsafe_code)]

use crate::Program;
use std::{
    any::Any,
    cell::UnsafeCell,
    marker::PhantomData,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak,
        atomic::{AtomicU64, Ordering},
    },
};
use trefoil_ir::Result;

/// The owner of a free slot.
const NOBODY: u64 = 0;

/// A program's list of slots, which only grows.
#[derive(Default)]
pub(crate) struct Slots {
    first: Slot,
    claiming: Mutex<()>,
}

#[derive(Default)]
struct Slot {
    owner: AtomicU64,
    /// Only the owner touches this: shared while it lives, and exclusively as it is dropped.
    value: UnsafeCell<OnceLock<Box<dyn Any + Send + Sync>>>,
    making: Mutex<()>,
    next: OnceLock<Box<Slot>>,
}

// SAFETY: see `value`. All else is `Sync`.
unsafe impl Sync for Slot {}

// A slot is filled in one step, so a panic leaves none half made.
impl std::panic::RefUnwindSafe for Slot {}

impl Slots {
    #[inline]
    fn find(&self, owner: u64) -> Option<&Slot> {
        std::iter::successors(Some(&self.first), |slot| slot.next.get().map(|next| &**next))
            .find(|slot| slot.owner.load(Ordering::Acquire) == owner)
    }
}

/// One device's `T` for each program.
pub struct Prepared<T> {
    id: u64,
    programs: Mutex<Vec<Weak<Slots>>>,
    values: PhantomData<T>,
}

impl<T> Default for Prepared<T> {
    fn default() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(NOBODY + 1);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), programs: Mutex::default(), values: PhantomData }
    }
}

impl<T: Send + Sync + 'static> Prepared<T> {
    /// The program's value. Of the threads that ask first, one makes it while the others wait.
    /// A failure is not kept.
    #[inline]
    pub fn get_or_make<'a>(
        &'a self,
        program: &'a Program,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<&'a T> {
        let slot = program.slots.find(self.id).unwrap_or_else(|| self.claim(&program.slots));
        // SAFETY: `self` owns the slot, and is not dropped while the result borrows it.
        let cell = unsafe { &*slot.value.get() };
        let value = match cell.get() {
            Some(value) => value,
            None => {
                let _making = lock(&slot.making);
                match cell.get() {
                    Some(value) => value,
                    None => {
                        let value = Box::new(make()?);
                        cell.get_or_init(|| value)
                    }
                }
            }
        };
        Ok(value.downcast_ref().expect("only the owner fills a slot"))
    }

    #[cold]
    fn claim<'a>(&self, slots: &'a Arc<Slots>) -> &'a Slot {
        let _claiming = lock(&slots.claiming);
        if let Some(slot) = slots.find(self.id) {
            return slot;
        }
        let mut slot = &slots.first;
        while slot.owner.load(Ordering::Acquire) != NOBODY {
            slot = slot.next.get_or_init(Box::default);
        }
        slot.owner.store(self.id, Ordering::Release);

        let mut programs = lock(&self.programs);
        if programs.len() == programs.capacity() {
            programs.retain(|program| program.strong_count() > 0);
            // Room for as many again keeps the sweeps rare.
            let live = programs.len();
            programs.reserve(live);
        }
        programs.push(Arc::downgrade(slots));
        slot
    }
}

impl<T> Drop for Prepared<T> {
    fn drop(&mut self) {
        for slots in lock(&self.programs).iter().filter_map(Weak::upgrade) {
            let slot = slots.find(self.id).expect("a claimed slot stays claimed");
            // SAFETY: `self` owns the slot, and `&mut self` proves that no borrow of the value is left.
            drop(unsafe { &mut *slot.value.get() }.take());
            slot.owner.store(NOBODY, Ordering::Release);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
