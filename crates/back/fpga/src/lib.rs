//! Trefoil's high-level synthesis, and the `fpga` device. Internal: depend on `trefoil` instead.
//!
//! A whole program becomes one core. `tasks` cuts it into functions. `flow` turns each into gates and steps, `schedule`
//! puts those into stations, and `assemble` builds the stations from `logic` and `blocks`.

mod accelerator;
mod area;
mod assemble;
mod blocks;
mod board;
mod circuit;
mod device;
mod flow;
mod interface;
mod links;
mod logic;
mod platform;
mod report;
mod schedule;
mod simulation;
mod synth;
mod tasks;
#[cfg(test)]
mod tests;
mod tool;

pub use circuit::{Circuit, Options};
pub use device::Fpga;
pub use platform::Platform;
pub use synth::{Goal, Synthesis};
