//! Trefoil's high-level synthesis, and the `fpga` device. Internal: depend on `trefoil` instead.
//!
//! A whole function becomes one core. `flow` turns it into gates and steps, `schedule` puts those into stations, and
//! `assemble` builds the stations from `logic` and `blocks`.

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
#[cfg(test)]
mod tests;
mod tool;

pub use circuit::{Circuit, Options};
pub use device::Fpga;
pub use platform::Platform;
pub use synth::{Goal, Synthesis};
