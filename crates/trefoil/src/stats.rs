//! What a device has done.

/// A device's totals since it was opened. Its clones share them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Programs made ready to run on this device, whether or not the disk cache had them.
    pub compiles: u64,
    /// Kernels started: at least one for each call.
    pub launches: u64,
    /// Bytes copied from the host. `cpu` and `interp` use host slices in place, so only buffers count.
    pub bytes_to_device: u64,
    /// Bytes copied to the host.
    pub bytes_to_host: u64,
    /// The most memory that buffers and temporaries held at once.
    pub peak_bytes: u64,
    /// Clock cycles, on hardware that counts them. Elsewhere 0.
    pub cycles: u64,
    /// Instructions that `simd` has issued. Elsewhere 0.
    pub instructions: u64,
    /// Bytes that this rank of `mpi` has sent to others. There, the other totals are those of its own device.
    pub bytes_to_ranks: u64,
}

impl Stats {
    pub(crate) fn new(stats: trefoil_runtime::Stats) -> Self {
        let trefoil_runtime::Stats {
            compiles,
            launches,
            bytes_to_device,
            bytes_to_host,
            peak_bytes,
            cycles,
            instructions,
            bytes_to_ranks,
        } = stats;
        Self {
            compiles,
            launches,
            bytes_to_device,
            bytes_to_host,
            peak_bytes,
            cycles,
            instructions,
            bytes_to_ranks,
        }
    }
}
