//! Trefoil's high-level synthesis, and the `fpga` device. Internal: depend on `trefoil` instead.
//!
//! A whole program becomes one core. `tasks` cuts it into functions. `flow` turns each into gates and steps, `schedule`
//! puts those into stations, and `assemble` builds the stations from `logic` and `blocks`.

mod accelerator;
#[allow(missing_docs)]
mod area;
mod assemble;
#[allow(missing_docs)]
mod blocks;
mod board;
mod circuit;
#[allow(missing_docs)]
mod device;
#[allow(missing_docs)]
mod flow;
#[allow(missing_docs)]
mod interface;
#[allow(missing_docs)]
mod links;
#[allow(missing_docs)]
mod logic;
#[allow(missing_docs)]
mod platform;
mod report;
mod schedule;
#[allow(missing_docs)]
mod simulation;
mod synth;
mod tasks;
#[cfg(test)]
mod tests;
mod tool;

pub use circuit::{Circuit, Core, Options};
pub use device::Fpga;
pub use platform::Platform;
pub use synth::{Goal, Synthesis};

/// What another kind of core needs to have the same buses, platforms and links.
pub mod kit {
    pub use crate::{
        area::estimate,
        blocks::{
            Ports, Stream,
            bus::{Master, axi},
            coherent::{Shape as CacheShape, coherent},
            control::{Control, Outcome, Reply},
            interconnect::Bus,
        },
        device::{Block, Board, Buffer, Inbox, Way, padded},
        flow::Effect,
        interface::{
            Argument, BUS_ERROR, CONTROL, DONE, IDLE, Interface, Meaning, Message, Registers, START,
        },
        links::{Link, bus_error},
        logic::{Calculator, Number, Operator, Operators, Timing},
        platform::{Family, Memory, Resources},
        simulation::Pages,
    };
}
