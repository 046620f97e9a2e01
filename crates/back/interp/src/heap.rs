//! The arrays of a call, by number, each with a count of the registers that hold it.

use crate::{code::NO_ARRAY, races::Shadow};
use std::sync::Arc;
use trefoil_ir::{Error, Result, Scalar};
use trefoil_runtime::{Ledger, Reservation};

pub(crate) enum Bytes<'a> {
    ReadOnly(&'a [u8]),
    Mutable(&'a mut [u8]),
    Temporary(Vec<u8>, #[expect(dead_code, reason = "it counts the bytes until it is dropped")] Reservation),
}

impl Bytes<'_> {
    #[inline]
    pub(crate) fn get(&self) -> &[u8] {
        match self {
            Self::ReadOnly(bytes) => bytes,
            Self::Mutable(bytes) => bytes,
            Self::Temporary(bytes, _) => bytes,
        }
    }

    /// The bytes that may be written: all or none.
    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut [u8] {
        match self {
            Self::ReadOnly(_) => &mut [],
            Self::Mutable(bytes) => bytes,
            Self::Temporary(bytes, _) => bytes,
        }
    }
}

pub(crate) struct Array<'a> {
    pub bytes: Bytes<'a>,
    /// What nothing can write has none.
    pub shadow: Option<Shadow>,
    holders: usize,
}

impl Array<'_> {
    fn vacant() -> Self {
        Self { bytes: Bytes::ReadOnly(&[]), shadow: None, holders: 0 }
    }
}

pub(crate) struct Heap<'a> {
    arrays: Vec<Array<'a>>,
    vacant: Vec<usize>,
    ledger: &'a Arc<Ledger>,
}

impl<'a> Heap<'a> {
    pub(crate) fn new(ledger: &'a Arc<Ledger>) -> Self {
        Self { arrays: vec![Array::vacant()], vacant: Vec::new(), ledger }
    }

    #[inline]
    pub(crate) fn array(&mut self, number: u64) -> &mut Array<'a> {
        &mut self.arrays[number as usize]
    }

    /// Adds an array, which has one holder, and returns its number.
    pub(crate) fn insert(&mut self, bytes: Bytes<'a>, element: Scalar, now: u64) -> u64 {
        let writable = !matches!(bytes, Bytes::ReadOnly(_));
        let shadow = writable.then(|| Shadow::new(element, bytes.get().len(), now));
        let number = self.vacant.pop().unwrap_or_else(|| {
            self.arrays.push(Array::vacant());
            self.arrays.len() - 1
        });
        self.arrays[number] = Array { bytes, shadow, holders: 1 };
        number as u64
    }

    /// Adds an array of zeros.
    pub(crate) fn allocate(&mut self, element: Scalar, length: u64, now: u64) -> Result<u64> {
        let bytes = length.saturating_mul(element.bytes());
        let (zeros, reservation) = self.ledger.reserve(bytes, || {
            let zeros = usize::try_from(bytes).ok().and_then(|size| bytemuck::try_zeroed_vec(size).ok());
            zeros.ok_or_else(|| Error::OutOfMemory {
                bytes,
                reason: "the system has no such block to give".into(),
            })
        })?;
        Ok(self.insert(Bytes::Temporary(zeros, reservation), element, now))
    }

    pub(crate) fn hold(&mut self, number: u64) {
        if number != NO_ARRAY {
            self.array(number).holders += 1;
        }
    }

    pub(crate) fn release(&mut self, number: u64) {
        if number == NO_ARRAY {
            return;
        }
        let array = self.array(number);
        array.holders -= 1;
        if array.holders == 0 {
            *array = Array::vacant();
            self.vacant.push(number as usize);
        }
    }
}
