//! The host's half of one staged copy: chunks between ordinary and pinned memory, which any thread may take.
#![allow(unsafe_code)]

use super::RING;
use crate::helpers::relax;
use std::{
    marker::PhantomData,
    sync::atomic::{
        AtomicBool, AtomicPtr, AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
    time::{Duration, Instant},
};

/// Small enough that many threads finish a piece together.
const CHUNK_BYTES: usize = 64 << 10;

const FIRST_PIECE_BYTES: usize = 1 << 20;

pub struct Belt<'a> {
    host: *mut u8,
    bytes: usize,
    is_upload: bool,
    piece_bytes: usize,
    /// How often the first piece is halved, so that the link need not wait long for it.
    halvings: usize,
    /// A piece uses the one at its number modulo theirs.
    slots: [Slot; RING],
    /// The offsets up to which chunks may be taken, and have been.
    released: Padded<AtomicUsize>,
    taken: Padded<AtomicUsize>,
    is_over: AtomicBool,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: each chunk is taken by one thread.
unsafe impl Sync for Belt<'_> {}

#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

#[derive(Default)]
#[repr(align(128))]
struct Slot {
    pinned: AtomicPtr<u8>,
    bytes_left: AtomicUsize,
}

impl<'a> Belt<'a> {
    /// The size of a piece is a power of two, and whole chunks.
    pub fn upload(from: &'a [u8], piece_bytes: usize) -> Self {
        Self::new(from.as_ptr().cast_mut(), from.len(), true, piece_bytes)
    }

    pub fn download(to: &'a mut [u8], piece_bytes: usize) -> Self {
        Self::new(to.as_mut_ptr(), to.len(), false, piece_bytes)
    }

    fn new(host: *mut u8, bytes: usize, is_upload: bool, piece_bytes: usize) -> Self {
        assert!(piece_bytes.is_power_of_two() && piece_bytes >= CHUNK_BYTES);
        let halvings = (piece_bytes / FIRST_PIECE_BYTES).checked_ilog2().unwrap_or(0) as usize;
        let (slots, released, taken, is_over) = Default::default();
        Self {
            host,
            bytes,
            is_upload,
            piece_bytes,
            halvings,
            slots,
            released,
            taken,
            is_over,
            borrow: PhantomData,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn pieces(&self) -> usize {
        self.bytes.checked_sub(1).map_or(0, |last| self.piece_at(last) + 1)
    }

    /// Its offset and its size.
    pub fn extent(&self, piece: usize) -> (u64, usize) {
        let [start, end] = [piece, piece + 1].map(|piece| self.start_of(piece).min(self.bytes));
        (start as u64, end - start)
    }

    fn start_of(&self, piece: usize) -> usize {
        match piece.checked_sub(self.halvings) {
            Some(whole @ 1..) => whole * self.piece_bytes,
            _ if piece == 0 => 0,
            _ => self.piece_bytes >> (self.halvings + 1 - piece),
        }
    }

    fn piece_at(&self, offset: usize) -> usize {
        match offset / self.piece_bytes {
            0 => (offset / (self.piece_bytes >> self.halvings))
                .checked_ilog2()
                .map_or(0, |log| log as usize + 1),
            whole => whole + self.halvings,
        }
    }

    /// Lets threads copy the next piece. One thread releases and finishes all pieces.
    ///
    /// # Safety
    /// `pinned` lives, and nothing else uses it, until the piece is finished or all helpers have returned.
    pub unsafe fn release(&self, piece: usize, pinned: &mut [u8]) {
        let ((offset, bytes), slot) = (self.extent(piece), &self.slots[piece % RING]);
        assert!(self.released.0.load(Relaxed) as u64 == offset && slot.bytes_left.load(Acquire) == 0);
        slot.pinned.store(pinned[..bytes].as_mut_ptr(), Relaxed);
        slot.bytes_left.store(bytes, Relaxed);
        self.released.0.store(offset as usize + bytes, Release);
    }

    /// Copies along until a released piece is complete.
    pub fn finish(&self, piece: usize) {
        let mut waits = 0;
        while self.slots[piece % RING].bytes_left.load(Acquire) > 0 {
            if !self.copy_chunk() {
                relax(&mut waits);
            }
        }
    }

    /// Sends the helpers away.
    pub fn end(&self) {
        self.is_over.store(true, Relaxed);
    }

    /// Copies until all is taken, or this helper is not wanted. Where the link is far slower than the
    /// threads, it also leaves once it has been idle for so much longer than it should.
    pub fn help(&self, patience: Duration, is_wanted: impl Fn() -> bool) {
        let (start, mut busy, mut waits) = (Instant::now(), Duration::ZERO, 0);
        while self.taken.0.load(Relaxed) < self.bytes && !self.is_over.load(Relaxed) && is_wanted() {
            let now = Instant::now();
            if self.copy_chunk() {
                (busy, waits) = (busy + now.elapsed(), 0);
            } else if now - start > 3 * busy + patience {
                return;
            } else {
                relax(&mut waits);
            }
        }
    }

    fn copy_chunk(&self) -> bool {
        let released = self.released.0.load(Acquire);
        let take = |offset: usize| (offset < released).then_some(offset + CHUNK_BYTES);
        let Ok(offset) = self.taken.0.fetch_update(Relaxed, Relaxed, take) else { return false };
        let (piece, bytes) = (self.piece_at(offset), CHUNK_BYTES.min(released - offset));
        let slot = &self.slots[piece % RING];
        // SAFETY: the chunk lies in the borrowed bytes and in a released piece, and no other thread has it.
        unsafe {
            let (host, pinned) =
                (self.host.add(offset), slot.pinned.load(Relaxed).add(offset - self.start_of(piece)));
            let (to, from) = if self.is_upload { (pinned, host) } else { (host, pinned) };
            to.copy_from_nonoverlapping(from, bytes);
        }
        slot.bytes_left.fetch_sub(bytes, Release);
        true
    }
}
