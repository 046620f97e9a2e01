//! Large copies between ordinary host memory and an accelerator.
//!
//! The link reaches its rate only from pinned memory, and one thread fills that at a fifth of the rate.
//! So several threads take pieces in turn. Each has a pair of pinned buffers, and works on one while
//! the other is in transit.

use crate::with_helpers;
use std::{
    num::NonZero,
    sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
};
use trefoil_ir::Result;

/// The most threads that copy at once in each direction, over all of a driver's queues.
const MAX_THREADS: usize = 12;
/// The smallest piece, as a share of a buffer. Smaller ones would spend more time in the driver than
/// they gain by overlapping.
const MAX_PIECES_IN_BUFFER: usize = 16;
/// A thread is woken for at least so many of the smallest pieces.
const MIN_PIECES_EACH: usize = 4;

/// A driver's side of one copy. Offsets count from the start of the copy's range on the accelerator.
pub trait Link: Sync {
    /// Pinned memory. Dropping it must be safe even while it is in transit.
    type Buffer: Send;

    /// The size of a buffer: a power of two, whose transit dwarfs the driver's calls.
    const BUFFER_BYTES: usize;

    /// A new buffer.
    fn pin(&self, bytes: usize) -> Result<Self::Buffer>;

    /// Starts to copy the buffer's first bytes to the accelerator.
    fn send(&self, buffer: &mut Self::Buffer, offset: u64, bytes: usize) -> Result<()>;

    /// Starts to fill the buffer's first bytes from the accelerator.
    fn fetch(&self, buffer: &mut Self::Buffer, offset: u64, bytes: usize) -> Result<()>;

    /// Waits until the buffer is no longer in transit, and gives its contents.
    fn settle<'a>(&self, buffer: &'a mut Self::Buffer) -> Result<&'a mut [u8]>;
}

/// The pinned buffers that a driver's queues share: 24 at most for each direction, made when first needed.
///
/// A copy is complete when it returns. It may keep others waiting, so its queue should be idle first.
pub struct Staging<B> {
    uploading: Crew<B>,
    downloading: Crew<B>,
}

impl<B: Send> Default for Staging<B> {
    fn default() -> Self {
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        Self { uploading: Crew::new(threads), downloading: Crew::new(threads) }
    }
}

impl<B: Send> Staging<B> {
    /// Copies to the accelerator.
    pub fn upload<L: Link<Buffer = B>>(&self, link: &L, mut from: &[u8]) -> Result<()> {
        let (threads, cuts) = self.uploading.divide(from.len(), L::BUFFER_BYTES);
        let pieces = Mutex::new(cuts.map_while(|(offset, bytes)| Some((offset, from.split_off(..bytes)?))));
        self.uploading.share_out(link, threads, |pair| {
            while let Some((offset, piece)) = next(&pieces) {
                link.settle(&mut pair[0])?[..piece.len()].copy_from_slice(piece);
                link.send(&mut pair[0], offset, piece.len())?;
                pair.swap(0, 1);
            }
            pair.iter_mut().try_for_each(|buffer| link.settle(buffer).map(drop))
        })
    }

    /// Copies from the accelerator.
    pub fn download<L: Link<Buffer = B>>(&self, link: &L, mut to: &mut [u8]) -> Result<()> {
        let (threads, cuts) = self.downloading.divide(to.len(), L::BUFFER_BYTES);
        let pieces = Mutex::new(cuts.map_while(|(offset, bytes)| Some((offset, to.split_off_mut(..bytes)?))));
        self.downloading.share_out(link, threads, |pair| {
            let request = |buffer: &mut B| match next(&pieces) {
                Some((offset, piece)) => link.fetch(buffer, offset, piece.len()).map(|()| Some(piece)),
                None => Ok(None),
            };
            let mut arriving = request(&mut pair[0])?;
            while let Some(piece) = arriving {
                arriving = request(&mut pair[1])?;
                piece.copy_from_slice(&link.settle(&mut pair[0])?[..piece.len()]);
                pair.swap(0, 1);
            }
            Ok(())
        })
    }
}

/// The buffers for one direction.
struct Crew<B> {
    threads: usize,
    /// The pairs that are not in use. `None` stands for one that is yet to be pinned.
    idle: Mutex<Vec<Option<[B; 2]>>>,
    returned: Condvar,
}

impl<B: Send> Crew<B> {
    fn new(threads: usize) -> Self {
        Self { threads, idle: Mutex::new((0..threads).map(|_| None).collect()), returned: Condvar::new() }
    }

    /// The threads for a copy, and the offsets and sizes of its pieces. Those at both ends are small, since
    /// the link waits for the first to be filled, and the caller for the last.
    fn divide(
        &self,
        bytes: usize,
        buffer_bytes: usize,
    ) -> (usize, impl Iterator<Item = (u64, usize)> + use<B>) {
        let least = buffer_bytes / MAX_PIECES_IN_BUFFER;
        let (threads, mut done) = ((bytes / (MIN_PIECES_EACH * least)).clamp(1, self.threads), 0);
        let cut = move || {
            let (offset, left) = (done, bytes - done);
            let size = (done.min(left / 2) / threads / least * least).clamp(least, buffer_bytes).min(left);
            done += size;
            (size > 0).then_some((offset as u64, size))
        };
        (threads, std::iter::from_fn(cut))
    }

    /// Runs `work` on this thread, and on more up to `threads` as far as they and their buffers can be had.
    fn share_out<L: Link<Buffer = B>>(
        &self,
        link: &L,
        threads: usize,
        work: impl Fn(&mut [B; 2]) -> Result<()> + Sync,
    ) -> Result<()> {
        let pin = |pair: Option<[B; 2]>| match pair {
            Some(pair) => Ok(pair),
            None => Ok([link.pin(L::BUFFER_BYTES)?, link.pin(L::BUFFER_BYTES)?]),
        };
        // After a failure the buffers may still be in transit, so they are not kept.
        let run = |mut pair, slot: &mut Option<[B; 2]>| work(&mut pair).map(|()| *slot = Some(pair));

        let mut loan = self.borrow(threads);
        let (own, others) = loan.pairs.split_last_mut().expect("a loan is never empty");
        let (pair, helpers) = (pin(own.take())?, others.len());
        let (slots, failure) = (Mutex::new(others.iter_mut().rev()), OnceLock::new());
        let help = || {
            let Some(slot) = next(&slots) else { return };
            if let Ok(Err(error)) = pin(slot.take()).map(|pair| run(pair, slot)) {
                failure.get_or_init(|| error);
            }
        };
        with_helpers(helpers, &help, || run(pair, own))?;
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// From one to `most` pairs, the pinned ones first.
    fn borrow(&self, most: usize) -> Loan<'_, B> {
        let waited = self.returned.wait_while(lock(&self.idle), |idle| idle.is_empty());
        let mut idle = waited.unwrap_or_else(PoisonError::into_inner);
        idle.sort_by_key(Option::is_some);
        let kept = idle.len().saturating_sub(most);
        Loan { crew: self, pairs: idle.split_off(kept) }
    }
}

struct Loan<'a, B> {
    crew: &'a Crew<B>,
    pairs: Vec<Option<[B; 2]>>,
}

impl<B> Drop for Loan<'_, B> {
    fn drop(&mut self) {
        lock(&self.crew.idle).append(&mut self.pairs);
        self.crew.returned.notify_all();
    }
}

fn next<I: Iterator>(shared: &Mutex<I>) -> Option<I::Item> {
    lock(shared).next()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
