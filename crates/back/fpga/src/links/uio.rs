//! A core on the same chip as the host, through Linux's UIO. The first map has its registers, and the second its memory.
#![allow(unsafe_code)]

use super::{Link, no_board};
use crate::platform::Memory;
use memmap2::{MmapOptions, MmapRaw};
use std::{fs::File, path::Path};
use trefoil_ir::{Error, Loc, Result};

pub struct Uio {
    registers: MmapRaw,
    memory: MmapRaw,
    base: u64,
}

pub fn page_bytes() -> u64 {
    // SAFETY: it only asks.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

impl Uio {
    pub fn open(path: &Path, memory: Memory) -> Result<Self> {
        let file =
            File::options().read(true).write(true).open(path).map_err(|error| no_board(path, error))?;
        let page = page_bytes();
        // The offset of a mapping is the number of its map, in pages.
        let map = |number: u64, bytes: u64| {
            MmapOptions::new()
                .offset(number * page)
                .len(bytes as usize)
                .map_raw(&file)
                .map_err(|error| no_board(path, error))
        };
        Ok(Self { registers: map(0, page)?, memory: map(1, memory.bytes)?, base: memory.base })
    }

    fn register(&self, offset: u32) -> Result<*mut u32> {
        let beyond = || {
            Error::invalid(&Loc::default(), "the function has more arguments than a page of registers holds")
        };
        (offset as usize + 4 <= self.registers.len())
            .then(|| self.registers.as_mut_ptr().wrapping_add(offset as usize).cast())
            .ok_or_else(beyond)
    }

    /// Cuts a range of memory into whole words and single bytes. Arm faults on any access to a device that is not aligned.
    fn pieces(&self, address: u64, length: usize) -> impl Iterator<Item = (*mut u8, std::ops::Range<usize>)> {
        let (offset, start) = ((address - self.base) as usize, self.memory.as_mut_ptr());
        assert!(offset + length <= self.memory.len());
        let piece = move |at: usize| {
            (at < length)
                .then(|| at..at + if (offset + at).is_multiple_of(8) && at + 8 <= length { 8 } else { 1 })
        };
        std::iter::successors(piece(0), move |before| piece(before.end))
            .map(move |range| (start.wrapping_add(offset + range.start), range))
    }
}

impl Link for Uio {
    fn read_register(&mut self, offset: u32) -> Result<u32> {
        // SAFETY: it lies in the mapping, and offsets are multiples of four.
        self.register(offset).map(|register| unsafe { register.read_volatile() })
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        // What went to memory must be there before the core starts.
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        // SAFETY: as above.
        self.register(offset).map(|register| unsafe { register.write_volatile(value) })
    }

    fn read_memory(&mut self, address: u64, to: &mut [u8]) -> Result<()> {
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        for (place, range) in self.pieces(address, to.len()) {
            // SAFETY: each piece lies in the mapping, and is aligned to its size.
            unsafe {
                match &mut to[range] {
                    [byte] => *byte = place.read_volatile(),
                    word => word.copy_from_slice(&place.cast::<u64>().read_volatile().to_ne_bytes()),
                }
            }
        }
        Ok(())
    }

    fn write_memory(&mut self, address: u64, from: &[u8]) -> Result<()> {
        for (place, range) in self.pieces(address, from.len()) {
            // SAFETY: as above.
            unsafe {
                match from[range.clone()].try_into() {
                    Ok(word) => place.cast::<u64>().write_volatile(u64::from_ne_bytes(word)),
                    Err(_) => place.write_volatile(from[range.start]),
                }
            }
        }
        Ok(())
    }
}
