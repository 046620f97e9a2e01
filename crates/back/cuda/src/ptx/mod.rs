//! Writes kernels as PTX, in one pass. The driver's compiler removes the copies and repeats that this leaves.

mod access;
mod accumulate;
mod control;
mod convert;
mod float;
mod function;
mod integer;
mod text;

pub(crate) use text::register_bits;

use function::{Symbol, Writer};
use trefoil_runtime::Kernel;

/// The generations of GPU that get different code. Each also runs on all later GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// Compute capability 5.0.
    Maxwell = 50,
    /// 6.0, which adds `f64` atomically.
    Pascal = 60,
    /// 7.0, which schedules the threads of a warp independently.
    Volta = 70,
    /// 8.0, which has a minimum and a maximum in which NaN wins.
    Ampere = 80,
}

impl Target {
    /// From the oldest to the newest.
    pub const ALL: [Self; 4] = [Self::Maxwell, Self::Pascal, Self::Volta, Self::Ampere];

    /// The best for a compute capability, such as 86 for 8.6.
    pub(crate) fn for_capability(capability: u32) -> Option<Self> {
        Self::ALL.into_iter().rfind(|&target| target as u32 <= capability)
    }

    /// The kernels as one PTX module.
    pub fn ptx(self, kernels: &[Kernel]) -> String {
        // The oldest versions that have `shfl.sync` and the target. A driver refuses newer ones than its own.
        let version = if self == Self::Ampere { "7.0" } else { "6.0" };
        let mut module = format!(".version {version}\n.target sm_{}\n.address_size 64\n", self as u32);
        for (position, kernel) in kernels.iter().enumerate() {
            for (id, f) in kernel.module.functions.iter() {
                let writer = Writer::new(f, Symbol { kernel: position, function: id }, self);
                module += &if std::ptr::eq(f, kernel.entry()) {
                    writer.entry(&entry_name(position, kernel), kernel.threads)
                } else {
                    writer.callee()
                };
            }
        }
        module
    }
}

/// The name of the kernel at this position of a module, which profilers show.
pub(crate) fn entry_name(position: usize, kernel: &Kernel) -> String {
    let safe = kernel.entry().name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    format!("trefoil{position}_{}", safe.collect::<String>())
}
