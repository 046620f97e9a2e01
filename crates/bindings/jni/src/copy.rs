//! Copies of Java's arrays.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use trefoil_ir::Result;
use trefoil_runtime::{HostBlock, Storage};

/// How many bytes are compared at a time.
const STRETCH: usize = 1024;

/// Zeros at first, aligned for any element.
pub struct Bytes(HostBlock);

impl Bytes {
    pub fn new(size: usize) -> Result<Self> {
        HostBlock::zeroed(size as u64).map(Self)
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut copy = Self::new(bytes.len())?;
        copy.copy_from_slice(bytes);
        Ok(copy)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the block is this one's alone, and its bytes are initialised.
        unsafe { std::slice::from_raw_parts(self.0.start().as_ptr(), self.0.size()) }
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.0.start().as_ptr(), self.0.size()) }
    }
}

/// Writes the elements that have changed, and no others: those may be another thread's.
pub fn write_changes(target: &mut [u8], before: &[u8], after: &[u8], element_size: usize) {
    match element_size {
        1 => write_changed::<1>(target, before, after),
        2 => write_changed::<2>(target, before, after),
        4 => write_changed::<4>(target, before, after),
        _ => write_changed::<8>(target, before, after),
    }
}

fn write_changed<const SIZE: usize>(target: &mut [u8], before: &[u8], after: &[u8]) {
    for ((target, before), after) in
        target.chunks_mut(STRETCH).zip(before.chunks(STRETCH)).zip(after.chunks(STRETCH))
    {
        let pairs = || before.as_chunks::<SIZE>().0.iter().zip(after.as_chunks::<SIZE>().0);
        match pairs().map(|(before, after)| u32::from(before != after)).sum::<u32>() as usize {
            0 => {}
            changed if changed * SIZE == after.len() => target.copy_from_slice(after),
            _ => {
                let elements = target.as_chunks_mut::<SIZE>().0.iter_mut().zip(pairs());
                elements
                    .filter(|(_, (before, after))| before != after)
                    .for_each(|(target, (_, after))| *target = *after);
            }
        }
    }
}
