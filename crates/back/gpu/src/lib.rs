//! Trefoil's GPU lowering, and the device that runs it over any driver. Internal: depend on `trefoil` instead.
//!
//! [`Gpu`] splits a program into an `envelope`, which the host replays, and a `nest` for
//! each outermost parallel loop. `residence` brings a nest the parts of the arrays that it needs, at once
//! or in batches. A nest maps its loop to threads, `tune` makes kernels of that, and a
//! `call` launches their `code` on a `stream`. Faults and prints come back through `report`.

mod annex;
mod buffer;
mod call;
mod code;
mod datum;
mod device;
mod envelope;
mod nest;
mod pool;
mod report;
mod residence;
mod stream;
#[cfg(test)]
mod tests;
mod tune;

pub use device::{Gpu, Writer};
