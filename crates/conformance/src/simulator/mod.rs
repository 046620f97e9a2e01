//! A GPU driver that interprets the thread form, and reports what real hardware would let pass.
//!
//! It tests the GPU lowering without a compiler's delay. `rules` checks a kernel, `code` decodes it,
//! `queue` holds its launches back, and `machine` runs them.

mod code;
mod machine;
mod queue;
mod rules;
mod scratch;

use crate::Ptxas;
use code::Code;
use queue::{Block, LazyQueue, misuse};
use std::sync::{Arc, Mutex, PoisonError};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Driver, Dump, Handle, Kernel, Queue, Shape, with_large_stack};

/// The kernels that a simulator has compiled.
pub type Recording = Arc<Mutex<Vec<Kernel>>>;

/// A simulated accelerator. Any breach of the driver's contract is an `Error::Internal`.
pub struct Simulator {
    shape: Shape,
    assembler: Option<Ptxas>,
    recording: Option<Recording>,
}

impl Simulator {
    /// A GPU so small that short loops fill it, and take several launches.
    pub const SMALL_GPU: Shape = Shape { units: 2, launch_iterations: 1 << 15, ..Shape::TYPICAL_GPU };

    /// A processor that runs one thread after another.
    pub const PROCESSOR: Shape =
        Shape { group_threads: 1, unit_threads: 1, approximates: false, ..Self::SMALL_GPU };

    /// The largest block, in bytes.
    pub const MAX_BLOCK: u64 = 1 << 30;

    /// An accelerator of this shape.
    pub fn new(shape: Shape) -> Self {
        Self { shape, assembler: None, recording: None }
    }

    /// One that also passes each kernel's PTX through the assembler.
    pub fn assembling(shape: Shape, assembler: Ptxas) -> Self {
        Self { assembler: Some(assembler), ..Self::new(shape) }
    }

    /// The same, but it adds each kernel that it compiles to the recording, if there is one.
    pub fn recording(self, recording: Option<Recording>) -> Self {
        Self { recording, ..self }
    }
}

impl Driver for Simulator {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn describe(&self) -> String {
        format!("a simulator with groups of {}", self.shape.group_threads)
    }

    fn allocate(&self, bytes: u64) -> Result<Handle> {
        if bytes == 0 || !bytes.is_multiple_of(256) {
            return Err(misuse(&format!("a block cannot have {bytes} bytes")));
        }
        match (bytes <= Self::MAX_BLOCK).then(|| Block::new(bytes as usize)).flatten() {
            Some(block) => Ok(Arc::new(block)),
            None => Err(Error::OutOfMemory { bytes, reason: "the simulator has no such block".into() }),
        }
    }

    fn compile(&self, kernel: &Kernel, dump: &Dump) -> Result<Handle> {
        if let Some(recording) = &self.recording {
            recording.lock().unwrap_or_else(PoisonError::into_inner).push(kernel.clone());
        }
        with_large_stack(|| {
            rules::check(kernel, self.shape).map_err(|what| defect(&kernel.entry().name, &what))?;
            if let Some(assembler) = &self.assembler {
                let ptx = trefoil_cuda::ptx(std::slice::from_ref(kernel));
                dump.write("kernel.ptx", &ptx);
                assembler.check(&ptx)?;
            }
            Ok(Arc::new(Code::new(kernel)) as Handle)
        })
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(LazyQueue::default()))
    }
}

fn defect(kernel: &str, what: &str) -> Error {
    Error::Internal(format!("the kernel `{kernel}` is wrong: {what}"))
}
