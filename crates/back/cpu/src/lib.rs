//! Trefoil's CPU device. Internal: depend on `trefoil` instead.
//!
//! `codegen` writes a program as LLVM text, `llvm` makes an object of that, and `compiler` keeps the
//! objects on disk. `loader` maps one into memory and `executable` calls it. While it runs, it calls back
//! into `frame` for threads (`pool`), memory (`heap`) and `tasks`, by the rules in `abi`.

mod abi;
mod codegen;
mod compiler;
mod device;
mod executable;
mod frame;
mod heap;
mod isa;
mod llvm;
mod loader;
mod pool;
mod target;
mod tasks;
#[cfg(test)]
mod tests;

pub use device::Cpu;
pub use isa::Isa;
pub use llvm::{has_llvm, offer_llvm};
