//! Runs a function's sequential control flow on the host, and its loops in parts. Internal: depend on `trefoil` instead.
//!
//! [`split`] leaves an *envelope*, which the host replays as a [`routine`], and a *nest* for each outermost parallel loop:
//! a function of pure instructions and then that loop. A [`Tally`] gives a nest that runs in parts the results of the
//! whole. A [`Nest`] makes a call of each part, and [`Batches`] does all that over any device that runs whole functions.

mod batches;
mod datum;
mod locals;
mod nest;
mod outline;
pub mod routine;
pub mod segments;
mod stretches;
mod tally;
#[cfg(test)]
mod tests;
mod windows;

pub use batches::{Batches, Runner};
pub use datum::{Array, Data, Datum};
pub use nest::{ordered, the_loop, with_stored_terms};
pub use tally::{Part, Tally};
pub use windows::{Cut, Layout, Nest, cut};

use trefoil_ir::{Function, Module};

/// The nests, and last the envelope. It needs a large stack.
pub fn split(f: &Function) -> Module {
    let mut module = Module::default();
    let envelope = outline::outline(&stretches::offload_stretches(f), &mut module);
    module.functions.push(envelope);
    module
}
