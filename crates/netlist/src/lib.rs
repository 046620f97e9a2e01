//! Circuits with one clock, and their text in Verilog and VHDL. Internal: depend on `trefoil` instead.
//!
//! A [`Graph`] holds logic on unsigned words, which [`Wire`]s build and fold. A [`Builder`] adds ports, registers,
//! memories and instances to one, and gives a [`Module`].

mod arithmetic;
mod builder;
mod graph;
mod logic;
mod module;
mod simulate;
mod text;
mod wiring;

pub use builder::{Builder, Library, Memory, Part};
pub use graph::{Gate, Graph, Net, Node, Operand, Wire, bits_for, ones};
pub use module::{Instance, Module, Port, Register, Source, Storage};
pub use simulate::Simulator;
pub use text::{identifier, verilog, vhdl};
