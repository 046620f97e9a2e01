//! Blocks of the GPU's memory, and pinned memory of the host.

use super::{
    api::Pointer,
    context::{Context, Object, Purpose},
};
use std::{any::Any, sync::Arc};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Address, Resource};

/// A block of the GPU's memory.
pub struct Block {
    context: Arc<Context>,
    start: Pointer,
    bytes: u64,
}

impl Resource for Block {}

impl Block {
    pub fn new(context: &Arc<Context>, bytes: u64) -> Result<Self> {
        let mut start = 0;
        // SAFETY: the result goes to a local.
        context.call(Purpose::needing("allocate on the GPU", bytes), |api| unsafe {
            (api.cuMemAlloc_v2)(&mut start, bytes as usize)
        })?;
        Ok(Self { context: context.clone(), start, bytes })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block is ours, and no queue uses it any more.
        self.context.enter(|api| unsafe { (api.cuMemFree_v2)(self.start) });
    }
}

/// The start of a range, if it lies within a block of this driver.
pub fn locate(at: &Address, bytes: u64) -> Result<Pointer> {
    match (&*at.block as &dyn Any).downcast_ref::<Block>() {
        Some(block) if at.offset <= block.bytes && bytes <= block.bytes - at.offset => {
            Ok(block.start + at.offset)
        }
        _ => {
            Err(Error::Internal(format!("{bytes} bytes at offset {} lie in no block of the GPU", at.offset)))
        }
    }
}

/// Where an array starts, which for a window may be outside its block.
pub fn base(at: &Address) -> Result<Pointer> {
    match (&*at.block as &dyn Any).downcast_ref::<Block>() {
        Some(block) => Ok(block.start.wrapping_add(at.offset)),
        None => Err(Error::Internal("an array lies in no block of the GPU".into())),
    }
}

/// Host memory that the GPU can reach by itself.
pub struct Pinned {
    memory: Object,
    bytes: usize,
}

impl Pinned {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let purpose = Purpose::needing("pin host memory", bytes as u64);
        // SAFETY: the two calls belong together, and the zeros go to the new memory.
        unsafe {
            let free = context.api.cuMemFreeHost;
            let memory =
                Object::new(context, purpose, |api, start| (api.cuMemHostAlloc)(start, bytes, 0), free)?;
            memory.handle().cast::<u8>().write_bytes(0, bytes);
            Ok(Self { memory, bytes })
        }
    }

    /// The start of a range, which must lie within the memory.
    pub fn at(&self, offset: usize, bytes: usize) -> *mut u8 {
        assert!(offset + bytes <= self.bytes);
        self.memory.handle().cast::<u8>().wrapping_add(offset)
    }

    /// # Safety
    /// No copy that uses the memory is under way.
    pub unsafe fn contents(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised, and the GPU leaves them alone.
        unsafe { std::slice::from_raw_parts_mut(self.at(0, self.bytes), self.bytes) }
    }
}
