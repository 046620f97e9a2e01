//! What a back end needs of an accelerator that has its own memory and runs groups of threads.

use crate::Dump;
use std::{any::Any, panic::RefUnwindSafe, sync::Arc};
use trefoil_ir::{Constant, Function, Module, Result, Value};

/// What schedules need to know of an accelerator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The most threads in a group, whatever the kernel: a power of two from 32, or 1 for a processor
    /// that runs a group's threads one after another.
    pub group_threads: u32,
    /// The multiprocessors or cores.
    pub units: u32,
    /// How many threads one of those holds at once.
    pub unit_threads: u32,
    /// The most that a kernel's `Shared` arrays may take together.
    pub shared_bytes: u32,
    /// The most parameters of a kernel, after its first two.
    pub parameters: u32,
    /// The most iterations that one launch should cover: a power of two from 2^13 to 2^30.
    pub launch_iterations: u32,
    /// Whether `Approximate` is one instruction, with the errors that NVIDIA states.
    pub approximates: bool,
}

impl Shape {
    /// A large GPU, for printing code where there is none.
    pub const TYPICAL_GPU: Self = Self {
        group_threads: 256,
        units: 128,
        unit_threads: 2048,
        shared_bytes: 48 << 10,
        parameters: 500,
        launch_iterations: 1 << 30,
        approximates: true,
    };
}

/// A function in [thread form](trefoil_ir::ThreadOp), ready to be written as a driver's source text.
///
/// Of the other operations it has neither `Math`, `Interior`, `Alloc`, `Len`, `Check`, `Print`, `Parallel`
/// nor `Launch`. It may have the source form, with scalar variables. Array parameters, and only
/// they, may meet in selects, branches and loops. Only a cold function has a `Table`.
#[derive(Clone, Debug, Hash)]
pub struct Kernel {
    /// The cold functions, and last the kernel.
    pub module: Module,
    /// The threads in a group.
    pub threads: u32,
}

impl Kernel {
    /// The parameters for the numbers of the group and of the thread, which come first.
    pub const NUMBERS: usize = 2;

    /// The parameters that a launch has operands for.
    pub fn params(&self) -> &[Value] {
        &self.entry().params()[Self::NUMBERS..]
    }

    /// The function that each thread runs.
    pub fn entry(&self) -> &Function {
        self.module.functions.values().next_back().expect("a kernel has a function")
    }
}

/// A driver's own handle, of a block of memory or of compiled code. Dropping the last clone frees it,
/// even after the driver was dropped. No queue may still be using it then.
pub type Handle = Arc<dyn Resource>;

/// What a [`Handle`] points to. A driver gets its own type back through `&dyn Any`.
pub trait Resource: Any + Send + Sync + RefUnwindSafe {}

/// A place in a block of an accelerator's memory.
#[derive(Clone)]
pub struct Address {
    /// From [`Driver::allocate`].
    pub block: Handle,
    /// In bytes.
    pub offset: u64,
}

/// The value of one of a kernel's parameters.
#[derive(Clone, Copy)]
pub enum Operand<'a> {
    /// For a scalar.
    Scalar(Constant),
    /// Where an array starts, at a multiple of its elements' size. If the block holds only a window of the
    /// array, the offset may lie outside the block, and wraps if it is negative.
    Array(&'a Address),
}

/// One accelerator. Any number of threads may use it at once.
///
/// No call panics. Running out of memory is `Error::OutOfMemory`, after which all still works. Once
/// the driver has lost its context, every call gives an `Error::Unavailable` that says so.
pub trait Driver: Send + Sync + RefUnwindSafe {
    /// Its properties.
    fn shape(&self) -> Shape;

    /// The model, its memory and the driver's version, on one line.
    fn describe(&self) -> String;

    /// The size of its memory, if that is known.
    fn memory_bytes(&self) -> u64 {
        u64::MAX
    }

    /// A block of unspecified bytes, at a multiple of 256. The size is a multiple of 256, and not 0.
    fn allocate(&self, bytes: u64) -> Result<Handle>;

    /// Compiles a kernel, by way of the disk cache, and writes its text to `dump`. A kernel that needs
    /// what the accelerator lacks is `Error::Unsupported`.
    fn compile(&self, kernel: &Kernel, dump: &Dump) -> Result<Handle>;

    /// A new queue. They are costly, so callers keep them.
    fn queue(&self) -> Result<Box<dyn Queue>>;
}

/// Commands that run in order, apart from those of other queues. Any range may be empty.
///
/// All that a queue did before a `wait` or `read` returned is there for every queue.
pub trait Queue: Send {
    /// Starts to fill bytes with zeros.
    fn clear(&mut self, at: &Address, bytes: u64) -> Result<()>;

    /// Starts to copy between ranges that do not overlap.
    fn copy(&mut self, to: &Address, from: &Address, bytes: u64) -> Result<()>;

    /// Starts to copy from ordinary host memory, which is no longer needed when this returns.
    fn write(&mut self, to: &Address, from: &[u8]) -> Result<()>;

    /// Copies to ordinary host memory, and so waits for all earlier commands.
    fn read(&mut self, to: &mut [u8], from: &Address) -> Result<()>;

    /// Starts from 1 to 2^30 groups, of 2^31 threads at most. `operands` are for the parameters
    /// after the first two.
    fn launch(&mut self, code: &Handle, groups: u32, operands: &[Operand]) -> Result<()>;

    /// Makes sure that the commands so far start without a wait. Most drivers start each at once.
    fn submit(&mut self) -> Result<()> {
        Ok(())
    }

    /// Waits for all commands.
    fn wait(&mut self) -> Result<()>;
}
