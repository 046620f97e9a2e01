//! A place to run kernels.

use crate::{Buffer, Error, Result, Stats, Value};
use std::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    sync::Arc,
};
use trefoil_array::Block;

/// A place to run kernels. Clones are the same device, and any number of threads may use it at once.
///
/// ```
/// let device = trefoil::Device::open("interp,memory=1MiB")?;
/// let buffer = device.upload(&[1.0_f32, 2.0])?;
/// assert_eq!(buffer.to_vec()?, [1.0, 2.0]);
/// assert_eq!(device.stats().bytes_to_device, 8);
/// # Ok::<(), trefoil::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<dyn trefoil_runtime::Device>);

// A device keeps no half-made state across a panic.
impl UnwindSafe for Device {}
impl RefUnwindSafe for Device {}

impl Device {
    /// Opens the device that `name` describes: `KIND[:INDEX][,KEY=VALUE]...`.
    ///
    /// | kind | what it is | keys |
    /// |---|---|---|
    /// | `cpu` | all cores and their vector units | `threads=N`, `isa=avx512\|avx2\|sse2\|neon` |
    /// | `cuda` | an NVIDIA GPU, through its driver alone; `cuda:1` is the second | `batch=300MB` |
    /// | `opencl` | any OpenCL device; discrete GPUs have the lowest indices | `batch=300MB` |
    /// | `interp` | the reference interpreter, which finds races | |
    /// | `auto` | the best device for each program and size; without keys, what `TREFOIL_DEVICE` names if that is set | `policy=end-to-end\|peak\|latency`, `among=cpu+cuda` |
    ///
    /// All take `math=exact|fast`, and a cap on buffers and temporaries such as `memory=1GiB`.
    /// Each call opens a new device, with threads, buffers and totals of its own.
    pub fn open(name: &str) -> Result<Self> {
        trefoil_devices::open(name).map(Self).map_err(Error::new)
    }

    /// The device string of what was opened. Where `auto` has only one device to choose, it names that.
    pub fn name(&self) -> &str {
        self.0.state().name()
    }

    /// A new buffer with a copy of `values`.
    pub fn upload<T: Value>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// A new buffer of `len` zeros. An option's zero is `None`, and an enum's is its first variant.
    pub fn zeros<T: Value>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = (len as u64).saturating_mul(T::TYPE.size as u64);
        Ok(Buffer::new(Block::zeros(&self.0, bytes).map_err(Error::new)?, len))
    }

    /// The totals since the device was opened.
    pub fn stats(&self) -> Stats {
        Stats::new(self.0.stats())
    }

    /// For Trefoil's own tests, which have devices that no string names.
    #[doc(hidden)]
    pub fn __from_back_end(device: Arc<dyn trefoil_runtime::Device>) -> Self {
        Self(device)
    }

    #[inline]
    pub(crate) fn inner(&self) -> &Arc<dyn trefoil_runtime::Device> {
        &self.0
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
