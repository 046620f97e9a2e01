//! Zeroed, aligned host memory, whose allocation may fail.
#![allow(unsafe_code)]

use crate::Storage;
use memmap2::MmapMut;
use std::{
    alloc::Layout,
    ptr::NonNull,
    sync::atomic::{AtomicUsize, Ordering},
};
use trefoil_ir::{Error, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// Processors tell addresses apart by their place in a page first. So elements of one index in several arrays would hold
/// up each other's accesses, and crowd one set of a cache, if all large blocks started alike.
const STAGGER: usize = 55 * ALIGNMENT;
const PAGE: usize = 4096;

/// A block of the host's memory, aligned to 64 bytes.
pub struct HostBlock {
    start: NonNull<u8>,
    size: usize,
    /// The pages of a large block. A small one comes from the allocator.
    mapping: Option<MmapMut>,
}

// SAFETY: the block owns its bytes, and only unsafe code reaches them through `&self`.
unsafe impl Send for HostBlock {}
// SAFETY: as above.
unsafe impl Sync for HostBlock {}

impl HostBlock {
    /// From this size on, a block has pages of its own, which the system zeroes on first use.
    pub const LARGE: usize = 1 << 20;

    /// Allocates `bytes` zeros.
    pub fn zeroed(bytes: u64) -> Result<Self> {
        if bytes >= Self::LARGE as u64 {
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            return Self::mapped_from(NEXT.fetch_add(STAGGER, Ordering::Relaxed) % PAGE, bytes);
        }
        // SAFETY: the layout's size is not zero.
        let start = unsafe { std::alloc::alloc_zeroed(small_layout(bytes as usize)) };
        Ok(Self {
            start: NonNull::new(start).ok_or_else(|| refusal(bytes))?,
            size: bytes as usize,
            mapping: None,
        })
    }

    /// Allocates `bytes` zeros on pages of their own, from the start of the first.
    pub(crate) fn mapped(bytes: u64) -> Result<Self> {
        Self::mapped_from(0, bytes)
    }

    fn mapped_from(offset: usize, bytes: u64) -> Result<Self> {
        let size = isize::try_from(bytes).map_err(|_| refusal(bytes))? as usize;
        let mut mapping = MmapMut::map_anon(offset + size.max(1)).map_err(|_| refusal(bytes))?;
        // Only a hint: without huge pages the block works all the same.
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(memmap2::Advice::HugePage);
        Ok(Self { start: NonNull::from(&mut mapping[offset..]).cast(), size, mapping: Some(mapping) })
    }

    /// Gives the pages of a block that has its own back to the system. It stays valid.
    ///
    /// # Safety
    /// Nothing relies on what it holds.
    pub unsafe fn discard(&self) {
        // SAFETY: the caller's promise. If the system declines, the pages go with the block.
        let _ = self
            .mapping
            .as_ref()
            .map(|pages| unsafe { pages.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) });
    }

    /// The address of the first byte.
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

fn refusal(bytes: u64) -> Error {
    Error::OutOfMemory { bytes, reason: "the system has no such block to give".into() }
}

/// An empty block takes a byte too, so that all live blocks differ in address.
fn small_layout(size: usize) -> Layout {
    Layout::from_size_align(size.max(1), ALIGNMENT).expect("the size is small")
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        if self.mapping.is_none() {
            // SAFETY: `zeroed` allocated it with this layout.
            unsafe { std::alloc::dealloc(self.start.as_ptr(), small_layout(self.size)) }
        }
    }
}

// SAFETY: `zeroed` gives zeros, aligned to 64 bytes.
unsafe impl Storage for HostBlock {
    fn size(&self) -> usize {
        self.size
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        Some(self.start)
    }

    unsafe fn read(&self, offset: usize, to: NonNull<u8>, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(self.start.add(offset), size) };
        Ok(())
    }

    unsafe fn write(&self, offset: usize, from: NonNull<u8>, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { from.copy_to_nonoverlapping(self.start.add(offset), size) };
        Ok(())
    }
}
