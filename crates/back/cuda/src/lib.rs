//! Trefoil's PTX writer and CUDA driver. Internal: depend on `trefoil` instead.

mod driver;
mod ptx;

pub use driver::{PinnedProbe, count, open};
pub use ptx::Target;

/// The kernels as one PTX module, for a typical GPU.
pub fn ptx(kernels: &[trefoil_runtime::Kernel]) -> String {
    Target::Ampere.ptx(kernels)
}
