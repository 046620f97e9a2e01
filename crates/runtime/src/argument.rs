//! What a call takes and gives.
#![allow(unsafe_code)]

use crate::{Address, DeviceState, Given, Memory};
use smallvec::SmallVec;
use std::{marker::PhantomData, ops::Range, ptr::NonNull};
use trefoil_ir::{Constant, Error, Loc, Result, Sketch};

/// What a call returns.
pub type Results = SmallVec<[Constant; 4]>;

/// One argument of a call.
#[derive(Debug)]
pub enum Argument<'a> {
    /// A number or a truth value.
    Scalar(Constant),
    /// An array.
    Array(ArrayRef<'a>),
    /// A channel. A call's channels follow the arguments for its parameters.
    Channel(Given),
}

impl Argument<'_> {
    /// What analyses need of those for parameters.
    pub fn sketches(arguments: &[Self]) -> Vec<Sketch> {
        let sketch = |argument: &Self| match argument {
            Self::Scalar(value) => Some(Sketch::Scalar(*value)),
            Self::Array(array) => Some(Sketch::Array(array.size() as u64)),
            Self::Channel(_) => None,
        };
        arguments.iter().filter_map(sketch).collect()
    }
}

/// A borrow of bytes on the host or in a device's [`Memory`].
///
/// It follows the rules of `&[u8]` or, if it is mutable, `&mut [u8]`. So a mutable array overlaps no other.
#[derive(Debug)]
pub struct ArrayRef<'a> {
    place: Place<'a>,
    size: usize,
    mutable: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

#[derive(Clone, Copy, Debug)]
enum Place<'a> {
    Host(NonNull<u8>),
    Device(&'a Memory, usize),
}

// SAFETY: it is a borrow of plain bytes, and writing takes `&mut self`.
unsafe impl Send for ArrayRef<'_> {}
// SAFETY: as above.
unsafe impl Sync for ArrayRef<'_> {}

impl<'a> ArrayRef<'a> {
    /// Host memory that a call may read.
    #[inline]
    pub fn host(bytes: &'a [u8]) -> Self {
        Self::new(Place::Host(NonNull::from(bytes).cast()), bytes.len(), false)
    }

    /// Host memory that a call may read and write.
    #[inline]
    pub fn host_mut(bytes: &'a mut [u8]) -> Self {
        let size = bytes.len();
        Self::new(Place::Host(NonNull::from(bytes).cast()), size, true)
    }

    /// The bytes of typed data, for reading.
    ///
    /// # Safety
    /// `T` has no interior mutability. Its padding is uninitialised, also in a copy on a device, and
    /// [`bytes`](Self::bytes) shows it. So the result may only go where padding is at most copied: to
    /// [`copy_from`](Self::copy_from), or to a program that knows `T`'s layout.
    #[inline]
    pub unsafe fn typed<T>(elements: &'a [T]) -> Self {
        Self::new(Place::Host(NonNull::from(elements).cast()), size_of_val(elements), false)
    }

    /// The bytes of typed data, for reading and writing.
    ///
    /// # Safety
    /// As for [`typed`](Self::typed), and whatever is written leaves valid values of `T`.
    #[inline]
    pub unsafe fn typed_mut<T>(elements: &'a mut [T]) -> Self {
        let size = size_of_val(elements);
        Self::new(Place::Host(NonNull::from(elements).cast()), size, true)
    }

    /// All of a device's memory block, for reading.
    #[inline]
    pub fn device(memory: &'a Memory) -> Self {
        Self::new(Place::Device(memory, 0), memory.size(), false)
    }

    /// All of a device's memory block, for reading and writing.
    #[inline]
    pub fn device_mut(memory: &'a mut Memory) -> Self {
        Self::new(Place::Device(memory, 0), memory.size(), true)
    }

    /// Some bytes of a block whose owner keeps track of the borrows. Panics if they are not among its bytes.
    ///
    /// # Safety
    /// While the result lives, nothing else writes these bytes or, if it is mutable, reads them.
    #[inline]
    pub unsafe fn shared_out(memory: &'a Memory, bytes: Range<usize>, mutable: bool) -> Self {
        Self::new(Place::Device(memory, 0), memory.size(), mutable).slice(bytes)
    }

    /// The device's block that holds the bytes, if any, and where they start in it.
    #[inline]
    pub fn memory(&self) -> Option<(&'a Memory, usize)> {
        if let Place::Device(memory, offset) = self.place { Some((memory, offset)) } else { None }
    }

    #[inline]
    fn new(place: Place<'a>, size: usize, mutable: bool) -> Self {
        Self { place, size, mutable, borrow: PhantomData }
    }

    /// The number of bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether the bytes may be written.
    #[inline]
    pub fn is_mutable(&self) -> bool {
        self.mutable
    }

    /// The same bytes, for reading.
    #[inline]
    pub fn shared(&self) -> ArrayRef<'_> {
        ArrayRef::new(self.place, self.size, false)
    }

    /// The same bytes with the same rights, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> ArrayRef<'_> {
        ArrayRef::new(self.place, self.size, self.mutable)
    }

    /// The bytes before `middle`, and the rest. Panics if `middle` is past the end.
    pub fn split_at(self, middle: usize) -> (Self, Self) {
        assert!(middle <= self.size);
        let rest = match self.place {
            // SAFETY: `middle` lies within the borrowed bytes.
            Place::Host(start) => Place::Host(unsafe { start.add(middle) }),
            Place::Device(memory, offset) => Place::Device(memory, offset + middle),
        };
        (Self::new(self.place, middle, self.mutable), Self::new(rest, self.size - middle, self.mutable))
    }

    /// Some of the bytes. Panics if the range is not among them.
    pub fn slice(self, range: Range<usize>) -> Self {
        self.split_at(range.end).0.split_at(range.start).1
    }

    /// The address of the first byte, if the host can reach it.
    #[inline]
    pub fn host_address(&self) -> Option<NonNull<u8>> {
        match self.place {
            Place::Host(start) => Some(start),
            // SAFETY: the offset lies within the block.
            Place::Device(memory, offset) => memory.host_address().map(|start| unsafe { start.add(offset) }),
        }
    }

    /// The address of the first byte, if it lies in a block that a driver allocated.
    #[inline]
    pub fn device_address(&self) -> Option<Address> {
        let Place::Device(memory, offset) = self.place else { return None };
        let start = memory.device_address()?;
        Some(Address { block: start.block.clone(), offset: start.offset + offset as u64 })
    }

    /// The bytes, if the host can reach them. A device copies them or reads those that its program
    /// does, and no others, which may be [padding](Self::typed).
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: `self` borrows these bytes, and cannot write them while the result lives.
        self.host_address().map(|start| unsafe { std::slice::from_raw_parts(start.as_ptr(), self.size) })
    }

    /// The bytes, if the host can reach them and they may be written.
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        let start = self.host_address().filter(|_| self.mutable)?;
        // SAFETY: a mutable `self` is the only borrow of these bytes.
        Some(unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), self.size) })
    }

    /// Copies an array of the same size between the host and a device, in either direction.
    pub fn copy_from(&mut self, source: &ArrayRef) -> Result<()> {
        assert!(self.mutable && self.size == source.size);
        // SAFETY: both borrows are of `size` bytes, and `self` is mutable, so it overlaps no other.
        unsafe {
            match (self.place, source.place) {
                (Place::Device(memory, offset), Place::Host(from)) => memory.write(offset, from, self.size),
                (Place::Host(to), Place::Device(memory, offset)) => memory.read(offset, to, self.size),
                _ => Err(Error::invalid(&Loc::default(), "a copy goes between the host and a device")),
            }
        }
    }

    /// The same, but both may lie where the host reaches them. Such a copy does not count in a device's totals.
    pub fn copy_plainly(&mut self, source: &ArrayRef) -> Result<()> {
        match (self.bytes_mut(), source.bytes()) {
            (Some(to), Some(from)) => to.copy_from_slice(from),
            _ => self.copy_from(source)?,
        }
        Ok(())
    }

    /// Whether both lie on the host and share a byte, which only a caller in another language can cause.
    pub fn overlaps(&self, other: &ArrayRef) -> bool {
        let (Place::Host(a), Place::Host(b)) = (self.place, other.place) else { return false };
        let [a, b] = [a, b].map(|start| start.addr().get());
        a.max(b) < (a + self.size).min(b + other.size)
    }

    /// Whether the bytes lie in memory that another device allocated.
    #[inline]
    pub fn is_foreign_to(&self, device: &DeviceState) -> bool {
        matches!(self.place, Place::Device(memory, _) if !memory.belongs_to(device))
    }

    /// Whether the first byte lies at a multiple of `alignment`, a power of two up to 64.
    #[inline]
    pub(crate) fn is_aligned_to(&self, alignment: usize) -> bool {
        let position = match self.place {
            Place::Host(start) => start.addr().get(),
            Place::Device(_, offset) => offset,
        };
        position & (alignment - 1) == 0
    }
}
