//! Large copies between ordinary host memory and an accelerator.
//!
//! The link reaches its rate only from pinned memory, and one thread fills that at a fifth of the rate.
//! So pieces pass through a ring of pinned buffers, of which half are in transit while several threads work
//! on the others, as a `belt`. Only the caller talks to the driver, whose lock would put the rest to sleep.
#![allow(unsafe_code)]

mod belt;

use crate::with_helpers;
use belt::Belt;
use std::{
    num::NonZero,
    sync::{
        Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};
use trefoil_ir::Result;

/// The buffers in a ring, and the copies that may be under way at once.
const RING: usize = 6;
const MAX_RINGS: usize = 3;

/// The most threads for all copies together.
const MAX_THREADS: usize = 16;
/// A thread is woken for at least so many bytes.
const BYTES_FOR_A_THREAD: usize = 256 << 10;

/// The size of a buffer, whose transit dwarfs the driver's calls.
const BUFFER_BYTES: usize = 8 << 20;

/// The copies of this process that are under way: to an accelerator, and from one.
static UNDER_WAY: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// A driver's side of one copy. Offsets count from the start of the copy's range on the accelerator.
pub trait Link {
    /// Pinned memory. Dropping it must be safe even while it is in transit.
    type Buffer: Send;

    /// A power of two. Smaller pieces would spend more time in the driver than they gain by overlapping.
    const LEAST_PIECE_BYTES: usize;

    /// A new buffer.
    fn pin(&self, bytes: usize) -> Result<Self::Buffer>;

    /// Starts to copy the buffer's first bytes to the accelerator.
    fn send(&self, buffer: &mut Self::Buffer, offset: u64, bytes: usize) -> Result<()>;

    /// Starts to fill the buffer's first bytes from the accelerator.
    fn fetch(&self, buffer: &mut Self::Buffer, offset: u64, bytes: usize) -> Result<()>;

    /// Waits until the buffer is no longer in transit, and gives its contents.
    fn settle<'a>(&self, buffer: &'a mut Self::Buffer) -> Result<&'a mut [u8]>;
}

/// The pinned buffers that a driver's queues share: 18 at most, made when first needed.
///
/// A copy is complete when it returns. It may keep others waiting, so its queue should be idle first.
pub struct Staging<B> {
    threads: usize,
    idle: Mutex<Vec<Vec<B>>>,
    returned: Condvar,
}

impl<B> Default for Staging<B> {
    fn default() -> Self {
        Self {
            threads: thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS),
            idle: Mutex::new((0..MAX_RINGS).map(|_| Vec::new()).collect()),
            returned: Condvar::new(),
        }
    }
}

impl<B> Staging<B> {
    /// Copies to the accelerator.
    pub fn upload<L: Link<Buffer = B>>(&self, link: &L, from: &[u8]) -> Result<()> {
        let belt = Belt::upload(from, piece_bytes::<L>(from.len()));
        self.convey(link, &belt, Direction::Up, |ring| {
            let (buffers, ahead) = (ring.len(), ring.len().div_ceil(2));
            for turn in 0..belt.pieces() + ahead {
                if let Some(piece) = turn.checked_sub(ahead) {
                    let (offset, bytes) = belt.extent(piece);
                    belt.finish(piece);
                    link.send(&mut ring[piece % buffers], offset, bytes)?;
                }
                if turn < belt.pieces() {
                    // SAFETY: the buffer is next used once the piece is finished, and outlives the helpers.
                    unsafe { belt.release(turn, link.settle(&mut ring[turn % buffers])?) };
                }
            }
            ring.iter_mut().take(belt.pieces()).try_for_each(|buffer| link.settle(buffer).map(drop))
        })
    }

    /// Copies from the accelerator.
    pub fn download<L: Link<Buffer = B>>(&self, link: &L, to: &mut [u8]) -> Result<()> {
        let piece_bytes = piece_bytes::<L>(to.len());
        let belt = Belt::download(to, piece_bytes);
        self.convey(link, &belt, Direction::Down, |ring| {
            let (buffers, ahead) = (ring.len(), ring.len().div_ceil(2));
            for turn in 0..belt.pieces() + buffers {
                if let Some(piece) = turn.checked_sub(ahead).filter(|&piece| piece < belt.pieces()) {
                    // SAFETY: as for an upload.
                    unsafe { belt.release(piece, link.settle(&mut ring[piece % buffers])?) };
                }
                turn.checked_sub(buffers).inspect(|&piece| belt.finish(piece));
                if turn < belt.pieces() {
                    let (offset, bytes) = belt.extent(turn);
                    link.fetch(&mut ring[turn % buffers], offset, bytes)?;
                }
            }
            Ok(())
        })
    }

    /// Gives `lead` a ring of as many buffers as can be had, and the belt its helpers.
    fn convey<L: Link<Buffer = B>>(
        &self,
        link: &L,
        belt: &Belt,
        direction: Direction,
        lead: impl FnOnce(&mut [B]) -> Result<()>,
    ) -> Result<()> {
        let mut loan = self.borrow();
        // After a failure the buffers may still be in transit, so they are not kept.
        let mut ring = std::mem::take(&mut loan.ring);
        while ring.len() < belt.pieces().clamp(1, RING) {
            match link.pin(BUFFER_BYTES) {
                Ok(buffer) => ring.push(buffer),
                Err(error) if ring.is_empty() => return Err(error),
                Err(_) => break,
            }
        }
        let (under_way, ranks) = (UnderWay::new(belt, direction), AtomicUsize::new(1));
        let threads = (belt.bytes() / BYTES_FOR_A_THREAD).clamp(1, direction.share_of(self.threads));
        let all_threads = self.threads;
        let help = || {
            let rank = ranks.fetch_add(1, Relaxed);
            let patience = Duration::from_millis((threads - rank) as u64);
            belt.help(patience, || rank < direction.share_of(all_threads));
        };
        with_helpers(threads - 1, &help, || {
            let _under_way = under_way;
            lead(&mut ring)
        })?;
        loan.ring = ring;
        Ok(())
    }

    /// The ring with the most buffers.
    fn borrow(&self) -> Loan<'_, B> {
        let waited = self.returned.wait_while(lock(&self.idle), |idle| idle.is_empty());
        let mut idle = waited.unwrap_or_else(PoisonError::into_inner);
        idle.sort_by_key(Vec::len);
        Loan { staging: self, ring: idle.pop().expect("one is idle") }
    }
}

fn piece_bytes<L: Link>(bytes: usize) -> usize {
    (bytes / 8).next_power_of_two().clamp(L::LEAST_PIECE_BYTES, BUFFER_BYTES)
}

#[derive(Clone, Copy)]
enum Direction {
    Up,
    Down,
}

impl Direction {
    /// The threads for one copy, by sixteenths of all. Programs mostly read more than they write.
    fn share_of(self, threads: usize) -> usize {
        let [up, down] = UNDER_WAY.each_ref().map(|count| count.load(Relaxed));
        let (own, weight, other) = match self {
            Self::Up => (up, 10, down),
            Self::Down => (down, 5, up),
        };
        let sixteenths = if other > 0 { weight } else { 12 };
        (threads * sixteenths).div_ceil(16 * own.max(1))
    }
}

/// Counts a copy. Dropping it ends the belt, also in a panic.
struct UnderWay<'a>(&'a Belt<'a>, Direction);

impl<'a> UnderWay<'a> {
    fn new(belt: &'a Belt<'a>, direction: Direction) -> Self {
        UNDER_WAY[direction as usize].fetch_add(1, Relaxed);
        Self(belt, direction)
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.end();
        UNDER_WAY[self.1 as usize].fetch_sub(1, Relaxed);
    }
}

struct Loan<'a, B> {
    staging: &'a Staging<B>,
    ring: Vec<B>,
}

impl<B> Drop for Loan<'_, B> {
    fn drop(&mut self) {
        lock(&self.staging.idle).push(std::mem::take(&mut self.ring));
        self.staging.returned.notify_one();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
