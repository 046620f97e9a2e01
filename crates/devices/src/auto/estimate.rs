//! What a call should take on a kind of device, before any has been timed. Being wrong by a factor of a few
//! only costs some trials.

use super::chooser::Estimate;
use trefoil_passes::analysis::Workload;

/// A typical device of a kind. Times are in seconds, and rates are for each second.
#[derive(Clone, Copy)]
pub struct Profile {
    pub starting: f64,
    pub compiling: f64,
    call: f64,
    launch: f64,
    /// In all, and in one thread.
    operations: f64,
    serial_operations: f64,
    memory_bytes: f64,
    /// Between the host and the device.
    link_bytes: f64,
}

const GPU: Profile = Profile {
    starting: 1.0,
    compiling: 0.05,
    call: 10e-6,
    launch: 4e-6,
    operations: 2e13,
    serial_operations: 1e9,
    memory_bytes: 1e12,
    link_bytes: 2e10,
};

/// The sizes of a call's arrays.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub bytes: f64,
    /// Of those that are no buffers.
    pub host_bytes: f64,
}

impl Profile {
    pub fn of(kind: &str) -> Self {
        let host = Self { starting: 0.0, call: 0.2e-6, launch: 0.1e-6, link_bytes: f64::INFINITY, ..GPU };
        match kind {
            "cpu" => {
                let cores = std::thread::available_parallelism().map_or(1.0, |cores| cores.get() as f64);
                let (operations, memory_bytes) = (cores * 2e10, cores.min(8.0) * 1e10);
                Self { compiling: 0.035, operations, serial_operations: 4e9, memory_bytes, ..host }
            }
            "interp" => Self { compiling: 1e-6, operations: 5e7, serial_operations: 5e7, ..host },
            // Most are built into a processor.
            "opencl" => Self { compiling: 0.15, operations: 2e12, memory_bytes: 1e11, ..GPU },
            _ => GPU,
        }
    }

    pub fn has_own_memory(&self) -> bool {
        self.link_bytes.is_finite()
    }

    pub fn estimate(&self, workload: &Workload, traffic: Traffic) -> Estimate {
        let limits = [
            workload.operations / self.operations,
            workload.depth / self.serial_operations,
            // A call may touch only a little of a large array.
            (traffic.bytes + workload.temporary_bytes).min(4.0 * workload.operations) / self.memory_bytes,
        ];
        let copying = traffic.host_bytes.min(4.0 * workload.operations) / self.link_bytes;
        let overhead = self.call + workload.launches * self.launch + copying;
        Estimate { overhead, total: overhead + limits.into_iter().fold(0.0, f64::max) }
    }
}

/// The seconds that moving so many bytes of a buffer takes.
pub fn moving(bytes: u64) -> f64 {
    if bytes == 0 { 0.0 } else { GPU.call + bytes as f64 / GPU.link_bytes }
}
