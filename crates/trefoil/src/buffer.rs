//! Arrays that stay on a device, and borrowed ranges of them.
#![allow(unsafe_code)]

use crate::{
    Error, Result, Value,
    value::{pack_slice, unpack_slice},
};
use std::{
    fmt,
    marker::PhantomData,
    ops::{Bound, Range, RangeBounds},
};
use trefoil_array::Block;
use trefoil_runtime::ArrayRef;

/// An array in a device's memory, made by [`Device::upload`](crate::Device::upload) or
/// [`Device::zeros`](crate::Device::zeros).
///
/// A kernel on that device takes `&buffer` for a `&[T]`, and `&mut buffer` for a `&mut [T]`, without a
/// copy. It takes references to sub-ranges likewise. Dropping the buffer frees its memory.
///
/// ```
/// let device = trefoil::Device::open("interp")?;
/// let mut buffer = device.zeros::<u8>(5)?;
/// buffer.slice_mut(1..3)?.write(&[7, 8])?;
/// assert_eq!(buffer.slice(..4)?.to_vec()?, [0, 7, 8, 0]);
/// # Ok::<(), trefoil::Error>(())
/// ```
pub struct Buffer<T> {
    block: Block,
    len: usize,
    element: PhantomData<T>,
}

/// A range of a [`Buffer`], for reading.
pub struct BufferSlice<'a, T> {
    bytes: ArrayRef<'a>,
    len: usize,
    element: PhantomData<T>,
}

/// A range of a [`Buffer`], for reading and writing.
pub struct BufferSliceMut<'a, T> {
    bytes: ArrayRef<'a>,
    len: usize,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    pub(crate) fn new(block: Block, len: usize) -> Self {
        Self { block, len, element: PhantomData }
    }

    pub(crate) fn block(&self) -> &Block {
        &self.block
    }

    #[inline]
    pub(crate) fn array(&self) -> ArrayRef<'_> {
        self.block.bytes()
    }

    #[inline]
    pub(crate) fn array_mut(&mut self) -> Result<ArrayRef<'_>> {
        self.block.bytes_mut().map_err(Error::new)
    }
}

impl<T> BufferSlice<'_, T> {
    #[inline]
    pub(crate) fn array(&self) -> ArrayRef<'_> {
        self.bytes.shared()
    }
}

impl<'a, T> BufferSliceMut<'a, T> {
    fn new(bytes: ArrayRef<'a>, len: usize) -> Self {
        Self { bytes, len, element: PhantomData }
    }

    #[inline]
    pub(crate) fn array(&self) -> ArrayRef<'_> {
        self.bytes.shared()
    }

    #[inline]
    pub(crate) fn array_mut(&mut self) -> Result<ArrayRef<'_>> {
        Ok(self.bytes.reborrow())
    }
}

macro_rules! readable {
    ($($name:ident $(<$lifetime:lifetime>)?),*) => {$(
        impl<T: Value> $name<$($lifetime,)? T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }

            /// Copies the elements to the host.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                let mut values = filled(T::unpack(&filled(0, T::TYPE.size)?), self.len)?;
                self.read(&mut values)?;
                Ok(values)
            }

            /// Copies the elements into `values`, which must be as many.
            pub fn read(&self, values: &mut [T]) -> Result<()> {
                check_lengths("read into", self.len, values.len())?;
                download(self.array(), values)
            }

            /// Borrows some of the elements. A range that is not among them is an error.
            pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<BufferSlice<'_, T>> {
                let range = resolve(range, self.len)?;
                let bytes = self.array().slice(in_bytes::<T>(&range));
                Ok(BufferSlice { bytes, len: range.len(), element: PhantomData })
            }
        }

        impl<T> fmt::Debug for $name<$($lifetime,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("len", &self.len).finish_non_exhaustive()
            }
        }
    )*};
}

macro_rules! writable {
    ($($name:ident $(<$lifetime:lifetime>)?),*) => {$(
        impl<T: Value> $name<$($lifetime,)? T> {
            /// Overwrites the elements with `values`, which must be as many.
            pub fn write(&mut self, values: &[T]) -> Result<()> {
                check_lengths("written from", self.len, values.len())?;
                upload(values, self.array_mut()?)
            }

            /// Borrows some of the elements for writing. A range that is not among them is an error.
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<BufferSliceMut<'_, T>> {
                let range = resolve(range, self.len)?;
                Ok(BufferSliceMut::new(self.array_mut()?.slice(in_bytes::<T>(&range)), range.len()))
            }

            /// Borrows the elements before `middle`, and the rest, for writing both at once.
            pub fn split_at_mut(&mut self, middle: usize) -> Result<(BufferSliceMut<'_, T>, BufferSliceMut<'_, T>)> {
                let rest = resolve(middle.., self.len)?.len();
                let (front, back) = self.array_mut()?.split_at(middle * T::TYPE.size);
                Ok((BufferSliceMut::new(front, middle), BufferSliceMut::new(back, rest)))
            }
        }
    )*};
}

readable!(Buffer, BufferSlice<'_>, BufferSliceMut<'_>);
writable!(Buffer, BufferSliceMut<'_>);

fn upload<T: Value>(values: &[T], mut to: ArrayRef) -> Result<()> {
    if T::TYPE.in_place {
        // SAFETY: values are plain data, and devices leave their padding alone.
        return to.copy_from(&unsafe { ArrayRef::typed(values) }).map_err(Error::new);
    }
    let mut bytes = filled(0, to.size())?;
    pack_slice(values, &mut bytes);
    to.copy_from(&ArrayRef::host(&bytes)).map_err(Error::new)
}

fn download<T: Value>(from: ArrayRef, values: &mut [T]) -> Result<()> {
    if T::TYPE.in_place {
        // SAFETY: values are plain data, and the buffer holds valid ones in the host's layout.
        return unsafe { ArrayRef::typed_mut(values) }.copy_from(&from).map_err(Error::new);
    }
    let mut bytes = filled(0, from.size())?;
    ArrayRef::host_mut(&mut bytes).copy_from(&from).map_err(Error::new)?;
    unpack_slice(&bytes, values);
    Ok(())
}

/// `vec![value; len]`, which would end the process if memory ran out.
pub(crate) fn filled<T: Copy>(value: T, len: usize) -> Result<Vec<T>> {
    let mut values = with_capacity(len)?;
    values.resize(len, value);
    Ok(values)
}

/// The same for `Vec::with_capacity`.
pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| Error::OutOfMemory {
        bytes: (len as u64).saturating_mul(size_of::<T>() as u64),
        reason: "the host has no room for the copy".into(),
    })?;
    Ok(values)
}

fn check_lengths(action: &str, buffer: usize, slice: usize) -> Result<()> {
    if buffer == slice {
        return Ok(());
    }
    Err(Error::invalid(format!("a buffer of length {buffer} cannot be {action} a slice of length {slice}")))
}

/// The positions that `range` stands for among `len` elements.
fn resolve(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&before) => before as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        return Err(Error::invalid(format!(
            "the range {start}..{end} is not within a buffer of length {len}"
        )));
    }
    Ok(start as usize..end as usize)
}

fn in_bytes<T: Value>(range: &Range<usize>) -> Range<usize> {
    range.start * T::TYPE.size..range.end * T::TYPE.size
}
