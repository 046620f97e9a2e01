//! Large copies between ordinary host memory and an accelerator.
//!
//! The link reaches its rate only from pinned memory, and one thread fills that at a fifth of the rate.
//! So several threads take pieces in turn. Each has a pair of pinned buffers, and works on one while
//! the other is in transit.

use std::{
    num::NonZero,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread,
};
use trefoil_ir::Result;

/// The most threads that copy at once, over all of a driver's queues.
const MAX_THREADS: usize = 12;
/// The smallest piece, as a share of a buffer. Smaller ones would spend more time in the driver than
/// they gain by overlapping.
const MAX_PIECES_IN_BUFFER: usize = 16;

/// A driver's side of one copy. Offsets count from the start of the copy's range on the accelerator.
pub trait Link: Sync {
    /// Pinned memory. Dropping it must be safe even while it is in transit.
    type Buffer: Send;

    /// The size of a buffer: a power of two, whose transit dwarfs the driver's calls and a thread's start.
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

/// The pinned buffers that a driver's queues share: 24 at most, made when first needed.
///
/// A copy is complete when it returns. It may keep others waiting, so its queue should be idle first.
pub struct Staging<B> {
    threads: usize,
    /// The pairs that are not in use. `None` stands for one that is yet to be pinned.
    idle: Mutex<Vec<Option<[B; 2]>>>,
    returned: Condvar,
}

impl<B: Send> Default for Staging<B> {
    fn default() -> Self {
        Self::with_threads(thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS))
    }
}

impl<B: Send> Staging<B> {
    fn with_threads(threads: usize) -> Self {
        Self { threads, idle: Mutex::new((0..threads).map(|_| None).collect()), returned: Condvar::new() }
    }

    /// Copies to the accelerator.
    pub fn upload<L: Link<Buffer = B>>(&self, link: &L, from: &[u8]) -> Result<()> {
        let (threads, piece_bytes) = self.divide(from.len(), L::BUFFER_BYTES);
        let pieces = Mutex::new((0..).step_by(piece_bytes).zip(from.chunks(piece_bytes)));
        self.share_out(link, threads, |pair| {
            while let Some((offset, piece)) = next(&pieces) {
                link.settle(&mut pair[0])?[..piece.len()].copy_from_slice(piece);
                link.send(&mut pair[0], offset, piece.len())?;
                pair.swap(0, 1);
            }
            pair.iter_mut().try_for_each(|buffer| link.settle(buffer).map(drop))
        })
    }

    /// Copies from the accelerator.
    pub fn download<L: Link<Buffer = B>>(&self, link: &L, to: &mut [u8]) -> Result<()> {
        let (threads, piece_bytes) = self.divide(to.len(), L::BUFFER_BYTES);
        let pieces = Mutex::new((0..).step_by(piece_bytes).zip(to.chunks_mut(piece_bytes)));
        self.share_out(link, threads, |pair| {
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

    /// The threads for a copy, and the size of its pieces.
    fn divide(&self, bytes: usize, buffer_bytes: usize) -> (usize, usize) {
        let threads = (bytes / buffer_bytes).clamp(1, self.threads);
        (
            threads,
            (bytes / threads / 4)
                .next_power_of_two()
                .clamp(buffer_bytes / MAX_PIECES_IN_BUFFER, buffer_bytes),
        )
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
        let help = |slot: &mut Option<[B; 2]>| pin(slot.take()).map_or(Ok(()), |pair| run(pair, slot));

        let mut loan = self.borrow(threads);
        let (own, others) = loan.pairs.split_last_mut().expect("a loan is never empty");
        let pair = pin(own.take())?;
        thread::scope(|scope| {
            let start = |slot| {
                thread::Builder::new()
                    .name("trefoil-copy".into())
                    .spawn_scoped(scope, move || help(slot))
                    .ok()
            };
            let helpers: Vec<_> = others.iter_mut().map_while(start).collect();
            helpers.into_iter().fold(run(pair, own), |outcome, helper| {
                outcome.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        })
    }

    /// From one to `most` pairs, the pinned ones first.
    fn borrow(&self, most: usize) -> Loan<'_, B> {
        let waited = self.returned.wait_while(lock(&self.idle), |idle| idle.is_empty());
        let mut idle = waited.unwrap_or_else(PoisonError::into_inner);
        idle.sort_by_key(Option::is_some);
        let kept = idle.len().saturating_sub(most);
        Loan { staging: self, pairs: idle.split_off(kept) }
    }
}

struct Loan<'a, B> {
    staging: &'a Staging<B>,
    pairs: Vec<Option<[B; 2]>>,
}

impl<B> Drop for Loan<'_, B> {
    fn drop(&mut self) {
        lock(&self.staging.idle).append(&mut self.pairs);
        self.staging.returned.notify_all();
    }
}

fn next<I: Iterator>(shared: &Mutex<I>) -> Option<I::Item> {
    lock(shared).next()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
