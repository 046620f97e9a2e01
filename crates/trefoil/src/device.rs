//! A place to run kernels.

use crate::{Buffer, Error, Receiver, Result, Sender, Stats, Value};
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
    /// | `cpu` | all cores and their vector units | `threads=N`, `isa=avx512\|avx2\|sse2\|neon`, `node=N`, `cores=0-3+8` |
    /// | `cuda` | an NVIDIA GPU, through its driver alone; `cuda:1` is the second | `batch=300MB` |
    /// | `opencl` | any OpenCL device; discrete GPUs have the lowest indices | `batch=300MB` |
    /// | `fpga` | a circuit made for the program, on a board or in Verilator | `platform=sim`, `lanes=N`, and those of `docs/fpga.md` |
    /// | `mpi` | all ranks of an MPI job; it needs the Cargo feature `mpi` | `each=cpu`, and that device's keys |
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

    /// Which of the processes that make up an `mpi` device this is, from 0. On other devices it is 0.
    pub fn rank(&self) -> usize {
        self.0.rank().0
    }

    /// How many processes make up an `mpi` device. On other devices it is 1.
    pub fn ranks(&self) -> usize {
        self.0.rank().1
    }

    /// Makes a [`channel`](crate::channel()) from one rank to another. All ranks call it, and each gets the ends that are
    /// its own. They go to the host, or to a call on one of that rank's own devices.
    ///
    /// ```
    /// let device = trefoil::Device::open("interp")?; // or `mpi`
    /// let (sender, receiver) = device.channel_between::<u32>(device.ranks() - 1, 0, 16)?;
    /// if let Some(sender) = sender {
    ///     sender.send(7);
    /// }
    /// if let Some(receiver) = receiver {
    ///     assert_eq!(Vec::from_iter(receiver), [7]);
    /// }
    /// # Ok::<(), trefoil::Error>(())
    /// ```
    #[allow(clippy::type_complexity)]
    pub fn channel_between<T: Value>(
        &self,
        sender: usize,
        receiver: usize,
        capacity: usize,
    ) -> Result<(Option<Sender<T>>, Option<Receiver<T>>)> {
        let ((rank, ranks), last) = (self.0.rank(), sender.max(receiver));
        if last >= ranks {
            return Err(Error::invalid(format!("there is no rank {last}: `{}` has {ranks}", self.name())));
        } else if capacity == 0 {
            return Err(Error::invalid("a channel's capacity must be at least 1".to_owned()));
        }
        let pipe = self.0.connect([sender, receiver], capacity as u64).map_err(Error::new)?;
        Ok((
            (rank == sender).then(|| Sender::new(pipe.clone())),
            (rank == receiver).then(|| Receiver::new(pipe)),
        ))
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
