//! A buffer's memory, which expressions may share.

use std::{
    panic::{RefUnwindSafe, UnwindSafe},
    sync::{Arc, LazyLock},
};
use trefoil_ir::{Module, Result, text};
use trefoil_runtime::{Argument, ArrayRef, Device, Memory, Program};

/// Bytes on a device. Clones share them until one is written.
#[derive(Clone)]
pub struct Block {
    memory: Arc<Memory>,
    device: Arc<dyn Device>,
}

// A device keeps no half-made state across a panic.
impl UnwindSafe for Block {}
impl RefUnwindSafe for Block {}

impl Block {
    /// Allocates zeros.
    pub fn zeros(device: &Arc<dyn Device>, bytes: u64) -> Result<Self> {
        Ok(Self { memory: Arc::new(device.allocate(bytes)?), device: device.clone() })
    }

    /// Whether `device` allocated it.
    pub fn is_on(&self, device: &Arc<dyn Device>) -> bool {
        Arc::ptr_eq(&self.device, device)
    }

    /// The bytes, for reading.
    #[inline]
    pub fn bytes(&self) -> ArrayRef<'_> {
        ArrayRef::device(&self.memory)
    }

    /// The bytes, for reading and writing. If a clone shares them, they are first copied on the device.
    #[inline]
    pub fn bytes_mut(&mut self) -> Result<ArrayRef<'_>> {
        if Arc::strong_count(&self.memory) > 1 {
            *self = self.duplicate()?;
        }
        Ok(ArrayRef::device_mut(Arc::get_mut(&mut self.memory).expect("no clone is left")))
    }

    #[cold]
    fn duplicate(&self) -> Result<Self> {
        static COPY: LazyLock<Result<Program>> = LazyLock::new(|| {
            let source = "version 1 fn @copy(%from: [u8], %to: mut [u8]) {
                %n = len %to
                parallel %i in 0..%n { %byte = load %from[%i] store %to[%i], %byte }
            }";
            let module: Module = text::parse("copy", source)?;
            Program::from_untrusted(&module, module.find("copy").expect("it is defined above"))
        });
        let mut copy = Self::zeros(&self.device, self.memory.size() as u64)?;
        let arrays = [self.bytes(), copy.bytes_mut()?];
        self.device.run(COPY.as_ref().map_err(Clone::clone)?, &mut arrays.map(Argument::Array))?;
        Ok(copy)
    }
}
