//! A SIMD processor for FPGAs, and the `simd` device. Internal: depend on `trefoil` instead.
//!
//! The table in `isa` defines the instructions. `compile` and the parser in `assembly` both give an [`Assembly`], which is
//! linked when a call knows its address. `hardware` runs that, and so does `emulator`.

mod assembly;
mod compile;
mod config;
mod device;
mod emulator;
mod hardware;
mod isa;
#[cfg(test)]
mod tests;

pub use assembly::Assembly;
pub use config::Config;
pub use device::Simd;
pub use hardware::Processor;
