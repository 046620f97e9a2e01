//! Trefoil's OpenCL C writer and OpenCL driver. Internal: depend on `trefoil` instead.

mod driver;
#[cfg(test)]
mod tests;
mod writer;

pub use driver::{count, open, open_with_bare_floats};

use trefoil_runtime::Kernel;
use writer::{Dialect, Needs};

/// The kernels as one program in OpenCL C 1.2, for any vendor's compiler.
pub fn source(kernels: &[Kernel]) -> String {
    writer::write(kernels, &Needs::of(kernels), Dialect::Portable)
}
