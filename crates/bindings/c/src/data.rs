//! The caller's memory, and the borrows of it that a call needs.

use crate::{
    boundary::{check_pointer, check_size, get, get_mut, mistake},
    buffer::trefoil_buffer,
    enums::{Code, trefoil_type},
};
use std::{ffi::c_void, mem::MaybeUninit, ops::Range, ptr::NonNull, slice};
use trefoil_array::HostData;
use trefoil_ir::{Constant, Result, Scalar};
use trefoil_runtime::ArrayRef;

/// An argument or a result: `len` elements of a `type` at `host`, or else a whole `buffer`. A scalar is one element.
#[repr(C)]
pub struct trefoil_data {
    pub r#type: MaybeUninit<trefoil_type>,
    pub host: *mut c_void,
    pub len: usize,
    /// Unless it is NULL, the other fields are not read.
    pub buffer: *mut trefoil_buffer,
}

impl trefoil_data {
    /// Makes sure that the elements have the type `ty`.
    ///
    /// # Safety
    /// The fields are what their comments say.
    pub(crate) unsafe fn check_type(&self, ty: Scalar, name: &str) -> Result<()> {
        // SAFETY: the caller's promise.
        let given = unsafe { self.buffer.as_ref() }
            .map_or_else(|| Code::meaning(self.r#type), |buffer| Ok(buffer.ty))?;
        if given == ty {
            Ok(())
        } else {
            Err(mistake(format!("{name} must have the type {ty}, but has {given}")))
        }
    }

    /// The host's memory for one value.
    pub(crate) fn single(&self, ty: Scalar, name: &str) -> Result<Host> {
        if !self.buffer.is_null() || self.len != 1 {
            return Err(mistake(format!("{name} is a scalar, so it must be one element on the host")));
        }
        Host::new(ty, self.host, 1, "host")
    }
}

/// Borrows arrays for a call, each with whether it is written. One that is written may overlap no other.
///
/// # Safety
/// The fields are what their comments say, and nothing else touches what is written, or writes what is read.
pub unsafe fn borrow_all<'a>(arrays: &[(&trefoil_data, Scalar, bool)]) -> Result<Vec<ArrayRef<'a>>> {
    let host = |data: &trefoil_data, ty| Host::new(ty, data.host, data.len, "host");
    let mut ranges = Vec::with_capacity(arrays.len());
    for &(data, ty, is_written) in arrays {
        // A buffer's handle stands for its memory.
        let handle = data.buffer.addr();
        let range = if data.buffer.is_null() { host(data, ty)?.addresses() } else { handle..handle + 1 };
        ranges.extend((!range.is_empty()).then_some((range, is_written)));
    }
    ranges.sort_by_key(|(range, _)| range.start);
    let (mut end_of_all, mut end_of_written) = (0, 0);
    for (range, is_written) in ranges {
        if range.start < if is_written { end_of_all } else { end_of_written } {
            return Err(mistake("an array that is written overlaps another one of this call"));
        }
        end_of_all = end_of_all.max(range.end);
        end_of_written = if is_written { range.end } else { end_of_written };
    }
    // SAFETY: the caller's promise, and the test above.
    let borrow = |&(data, ty, is_written): &(&trefoil_data, Scalar, bool)| unsafe {
        match (data.buffer.is_null(), is_written) {
            (true, true) => Ok(host(data, ty)?.mutable()),
            (true, false) => Ok(host(data, ty)?.shared()),
            (false, true) => get_mut(data.buffer, "buffer")?.block.bytes_mut(),
            (false, false) => Ok(get(data.buffer, "buffer")?.block.bytes()),
        }
    };
    arrays.iter().map(borrow).collect()
}

/// Elements in the caller's memory.
pub struct Host {
    ty: Scalar,
    start: NonNull<u8>,
    bytes: usize,
}

impl Host {
    pub fn new(ty: Scalar, data: *const c_void, len: usize, name: &str) -> Result<Self> {
        let bytes = check_size(len, ty.bytes() as usize, name)?;
        if bytes > 0 {
            check_pointer(data.cast::<u8>(), name)?;
            if !data.addr().is_multiple_of(ty.bytes() as usize) {
                return Err(mistake(format!("`{name}` is not aligned to the {} bytes of {ty}", ty.bytes())));
            }
        }
        Ok(Self { ty, start: NonNull::new(data.cast_mut().cast()).unwrap_or(NonNull::dangling()), bytes })
    }

    fn addresses(&self) -> Range<usize> {
        self.start.addr().get()..self.start.addr().get().saturating_add(self.bytes)
    }

    /// # Safety
    /// The memory is valid, and nothing writes it meanwhile.
    pub unsafe fn slice<'a>(&self) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.bytes) }
    }

    /// # Safety
    /// As for [`slice`](Self::slice).
    pub unsafe fn shared<'a>(&self) -> ArrayRef<'a> {
        // SAFETY: the caller's promise.
        ArrayRef::host(unsafe { self.slice() })
    }

    /// # Safety
    /// The memory is valid, and nothing else touches it meanwhile.
    pub unsafe fn mutable<'a>(&self) -> ArrayRef<'a> {
        // SAFETY: the caller's promise.
        ArrayRef::host_mut(unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.bytes) })
    }

    /// The value of one element.
    ///
    /// # Safety
    /// As for [`slice`](Self::slice).
    pub unsafe fn value(&self) -> Constant {
        // SAFETY: the caller's promise.
        let bits = unsafe { self.slice() }.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        if self.ty == Scalar::Bool { (bits != 0).into() } else { Constant::from_bits(self.ty, bits) }
    }

    /// Overwrites one element.
    ///
    /// # Safety
    /// As for [`mutable`](Self::mutable).
    pub unsafe fn set(&self, value: Constant) {
        // SAFETY: the caller's promise.
        unsafe {
            self.start
                .as_ptr()
                .copy_from_nonoverlapping(value.bits().to_le_bytes().as_ptr(), self.bytes.min(8))
        }
    }
}

/// Memory that the caller keeps valid for as long as an array refers to it.
pub struct Lent(pub Host);

// SAFETY: the bytes are only read.
unsafe impl Send for Lent {}
// SAFETY: as above.
unsafe impl Sync for Lent {}

impl HostData for Lent {
    fn bytes(&self) -> ArrayRef<'_> {
        // SAFETY: the promise of `trefoil_array_borrow`.
        unsafe { self.0.shared() }
    }
}

/// A copy of the caller's memory, in words so that any element is aligned.
pub struct Copied {
    words: Vec<u64>,
    bytes: usize,
}

impl Copied {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let mut words: Vec<u64> = Vec::new();
        words.try_reserve_exact(bytes.len().div_ceil(8)).map_err(|_| trefoil_ir::Error::OutOfMemory {
            bytes: bytes.len() as u64,
            reason: "the host has no room for the copy".into(),
        })?;
        let (whole, rest) = bytes.as_chunks::<8>();
        words.extend(whole.iter().map(|&word| u64::from_ne_bytes(word)));
        if !rest.is_empty() {
            words.push(u64::from_ne_bytes(std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))));
        }
        Ok(Self { words, bytes: bytes.len() })
    }
}

impl HostData for Copied {
    fn bytes(&self) -> ArrayRef<'_> {
        // SAFETY: words have no padding.
        unsafe { ArrayRef::typed(&self.words) }.slice(0..self.bytes)
    }
}
