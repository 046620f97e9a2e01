//! Buffers.

use crate::{
    boundary::{check_size, free, get, get_mut, guarded, making, mistake},
    data::Host,
    device::trefoil_device,
    enums::{Code, trefoil_type},
    status::trefoil_status,
};
use std::{ffi::c_void, mem::MaybeUninit, ops::Range};
use trefoil_array::Block;
use trefoil_ir::{Result, Scalar};

/// Elements of one type in a device's memory.
pub struct trefoil_buffer {
    pub(crate) block: Block,
    pub(crate) ty: Scalar,
}

impl trefoil_buffer {
    pub(crate) fn len(&self) -> usize {
        self.block.bytes().size() / self.ty.bytes() as usize
    }

    fn bytes_of(&self, first: usize, count: usize) -> Result<Range<usize>> {
        let (len, each) = (self.len(), self.ty.bytes() as usize);
        match first.checked_add(count) {
            Some(end) if end <= len => Ok(first * each..end * each),
            _ => {
                Err(mistake(format!("{count} elements from {first} are not within a buffer of length {len}")))
            }
        }
    }
}

/// Makes a buffer of `len` elements: a copy of `data`, or zeros if that is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_buffer_new(
    device: *const trefoil_device,
    r#type: MaybeUninit<trefoil_type>,
    data: *const c_void,
    len: usize,
    out: *mut *mut trefoil_buffer,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        making(out, |_| {
            let ty = Code::meaning(r#type)?;
            let bytes = check_size(len, ty.bytes() as usize, "data")?;
            let mut block = Block::zeros(&get(device, "device")?.device, bytes as u64)?;
            if !data.is_null() {
                block.bytes_mut()?.copy_from(&Host::new(ty, data, len, "data")?.shared())?;
            }
            Ok(trefoil_buffer { block, ty })
        })
    }
}

/// The number of elements, or 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_buffer_len(buffer: *const trefoil_buffer) -> usize {
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ref() }.map_or(0, trefoil_buffer::len)
}

/// Copies `count` elements, from the position `first`, to `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_buffer_read(
    buffer: *const trefoil_buffer,
    first: usize,
    data: *mut c_void,
    count: usize,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    guarded(|_| unsafe {
        let buffer = get(buffer, "buffer")?;
        let from = buffer.block.bytes().slice(buffer.bytes_of(first, count)?);
        Host::new(buffer.ty, data, count, "data")?.mutable().copy_from(&from)
    })
}

/// Overwrites `count` elements, from the position `first`, with those of `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_buffer_write(
    buffer: *mut trefoil_buffer,
    first: usize,
    data: *const c_void,
    count: usize,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    guarded(|_| unsafe {
        let buffer = get_mut(buffer, "buffer")?;
        let (range, from) = (buffer.bytes_of(first, count)?, Host::new(buffer.ty, data, count, "data")?);
        buffer.block.bytes_mut()?.slice(range).copy_from(&from.shared())
    })
}

/// Frees the handle, unless it is NULL. The memory goes when no array refers to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_buffer_free(buffer: *mut trefoil_buffer) {
    // SAFETY: the caller's promise.
    unsafe { free(buffer) }
}
