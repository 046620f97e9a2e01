//! Copies of Java's arrays.
#![allow(unsafe_code)]

use crate::{
    failure::Outcome,
    jni::{Env, Object},
};
use std::ops::{Deref, DerefMut};
use trefoil_ir::{Result, Scalar};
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
pub fn write_changes(env: Env, array: &Object, ty: Scalar, [before, after]: [&[u8]; 2]) -> Outcome<()> {
    let size = ty.bytes() as usize;
    if env.pins_in_place()? {
        let write = [write_changed::<1>, write_changed::<2>, write_changed::<4>, write_changed::<8>];
        write[size.ilog2() as usize](env.pin(array, after.len())?.bytes_mut(), before, after);
        return Ok(());
    }
    let changes: Vec<bool> =
        before.chunks(size).zip(after.chunks(size)).map(|(old, new)| old != new).collect();
    let mut first = 0;
    for run in changes.chunk_by(PartialEq::eq) {
        if run[0] {
            env.set_region(array, ty, first as i32, &after[first * size..][..run.len() * size])?;
        }
        first += run.len();
    }
    Ok(())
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
