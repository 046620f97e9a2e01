//! Host memory that shows an access beyond its ends.
#![allow(unsafe_code)]

use memmap2::{MmapMut, MmapRaw};
use std::ops::{Deref, DerefMut, Range};

/// A multiple of every system's page size.
const PAGE: usize = 64 << 10;
const CANARY: u8 = 0xa5;
/// How many bytes at the open end are watched. That is more than any group of vectors.
const WATCHED: usize = 1024;

/// The end of an array that touches a page which may not be accessed.
#[derive(Clone, Copy, Debug)]
pub enum Fenced {
    /// The array starts on a page.
    Start,
    /// The array ends on a page, so its start is no more aligned than its size.
    End,
}

/// Bytes that start as zeros and cost nothing until they are touched. Any access just beyond the
/// fenced end kills the process, and a write beyond the other end leaves a trace.
pub struct Guarded {
    mapping: MmapRaw,
    bytes: Range<usize>,
    watched: Range<usize>,
}

impl Guarded {
    /// Maps `size` bytes. Panics if the system refuses.
    pub fn new(size: usize, fenced: Fenced) -> Self {
        let open = PAGE..PAGE + (size + WATCHED).next_multiple_of(PAGE);
        let (bytes, watched) = match fenced {
            Fenced::Start => (open.start..open.start + size, open.start + size),
            Fenced::End => (open.end - size..open.end, open.end - size - WATCHED),
        };
        let mapping = MmapMut::map_anon(open.end + PAGE).expect("there is room for the array").into();
        let mut guarded = Self { mapping, bytes, watched: watched..watched + WATCHED };
        guarded.part_mut(guarded.watched.clone()).fill(CANARY);
        #[cfg(unix)]
        for fence in [0, open.end] {
            // SAFETY: these pages lie in the mapping, and no reference to them is ever made.
            let status = unsafe { libc::mprotect(guarded.address(fence).cast(), PAGE, libc::PROT_NONE) };
            assert_eq!(status, 0, "mprotect: {}", std::io::Error::last_os_error());
        }
        guarded
    }

    /// Whether anything was written beyond the open end.
    pub fn is_overrun(&self) -> bool {
        self.part(self.watched.clone()).iter().any(|&byte| byte != CANARY)
    }

    fn address(&self, offset: usize) -> *mut u8 {
        self.mapping.as_mut_ptr().wrapping_add(offset)
    }

    fn part(&self, range: Range<usize>) -> &[u8] {
        // SAFETY: the range lies between the fences, and `self` is borrowed.
        unsafe { std::slice::from_raw_parts(self.address(range.start), range.len()) }
    }

    fn part_mut(&mut self, range: Range<usize>) -> &mut [u8] {
        // SAFETY: the range lies between the fences, and `self` is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.address(range.start), range.len()) }
    }
}

impl Deref for Guarded {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.part(self.bytes.clone())
    }
}

impl DerefMut for Guarded {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.part_mut(self.bytes.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_beyond_the_open_end_leaves_a_trace() {
        for (fenced, size) in
            [(Fenced::Start, 0), (Fenced::Start, PAGE), (Fenced::End, 3), (Fenced::End, PAGE)]
        {
            let mut guarded = Guarded::new(size, fenced);
            guarded.fill(1);
            assert!(guarded.len() == size && !guarded.is_overrun());
            let beyond = if let Fenced::Start = fenced { guarded.bytes.end } else { guarded.bytes.start - 1 };
            guarded.part_mut(beyond..beyond + 1).fill(0);
            assert!(guarded.is_overrun());
        }
    }
}
