//! A function as dataflow: one graph of gates, and the *steps* that wait for something or have an effect.
//!
//! Branches are gone: each step has a bit that enables it. A failed check clears those bits, and its site and values
//! travel on as data. An *item* is one run through a [`Body`].

mod accesses;
mod faults;
mod locals;
mod loops;
mod lower;
mod narrow;
mod parallel;
mod recurrences;
mod routes;
mod sizes;
mod stores;
mod strides;
mod tasks;
mod windows;

pub use lower::{Setting, lower};

use crate::interface::Interface;
use foldhash::HashMap;
use std::cell::RefCell;
use trefoil_ir::{Binary, End, Inst, Loc, Scalar, Value};
use trefoil_netlist::{Gate, Graph, Net, Wire};

pub struct Flow<'g> {
    pub body: Body<'g>,
    /// The source of each of the interface's arguments.
    pub arguments: Vec<Wire<'g>>,
    /// How many of its bits are read.
    pub argument_bits: Vec<u32>,
    /// The accelerator's number.
    pub number: Wire<'g>,
    /// For each task, what each of the settings of its copies counts from.
    pub settings: Vec<Vec<Wire<'g>>>,
    pub sources: Sources<'g>,
    pub names: HashMap<Net, String>,
    pub interface: Interface,
}

/// Knows how deeply nested the body is that each source belongs to.
pub struct Sources<'g> {
    pub graph: &'g Graph,
    depths: Vec<u32>,
    of_nets: RefCell<Vec<u32>>,
}

impl<'g> Sources<'g> {
    fn add(&mut self, depth: u32, width: u32) -> Wire<'g> {
        self.depths.push(depth);
        self.graph.source(self.depths.len() as u32 - 1, width)
    }

    /// That of the deepest source that a wire depends on. It is computed in that body, and so out of all the loops it can be.
    pub fn depth(&self, wire: Wire) -> u32 {
        let depths = &mut *self.of_nets.borrow_mut();
        for net in depths.len() as u32..=wire.net.as_u32() {
            let node = self.graph.node(Net::from_u32(net));
            depths.push(match node.gate {
                Gate::Source(number) => self.depths[number as usize],
                _ => node.args.iter().map(|arg| depths[arg.as_u32() as usize]).max().unwrap_or(0),
            });
        }
        depths[wire.net.as_u32() as usize]
    }
}

#[derive(Default)]
pub struct Body<'g> {
    /// Each after those that it needs.
    pub steps: Vec<Step<'g>>,
    pub carries: Vec<Carry<'g>>,
    /// Sets of steps that one iteration must end before the next may start any, and what they share.
    pub exclusive: Vec<(Vec<usize>, String)>,
    /// One for each output of the step that owns the body, up to those of its sums.
    pub results: Vec<Wire<'g>>,
}

/// A source that has what `next` was in the iteration before. In the first it is unspecified.
#[derive(Clone, Copy)]
pub struct Carry<'g> {
    pub previous: Wire<'g>,
    pub next: Wire<'g>,
}

pub struct Step<'g> {
    pub action: Action<'g>,
    pub inputs: Vec<Wire<'g>>,
    /// Sources.
    pub outputs: Vec<Wire<'g>>,
    /// The steps that must have had their effect first.
    pub after: Vec<usize>,
    pub loc: Loc,
}

pub enum Action<'g> {
    /// Takes an enable, an address and a datum for each *site*, and gives what each loads.
    Access(Access),
    /// `(enable, words...)`. Tells the host something, and gives its reply if it has an output.
    Message,
    /// Waits until memory has all that was written, and makes the caches forget.
    Sync,
    /// Gives the number of one of so many frames for local arrays, which the item holds until it releases it.
    Acquire(u32),
    /// Frees the frame of the `Acquire` at this position.
    Release(usize),
    Joint(Joint),
    Loop(Box<Loop<'g>>),
    /// Runs a body in several copies, which each take `group` items in turn.
    Lanes {
        body: Body<'g>,
        group: u32,
    },
}

/// What an accelerator does with others. A *level* is the number of scopes around a scope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Joint {
    /// `(enable, parameters...)`. Gives whether a task has failed, so that its creator should stop.
    Start { task: usize, level: usize },
    /// `(has failed itself)`. Waits for a level's tasks. Gives whether one's fault is the one that counts, and its words.
    Wait(usize),
    /// `(has failed itself)`. If so, closes all channels.
    Abort,
    /// `(enable)`. Empties a queue, and opens its ends.
    Open { queue: u32, capacity: u32 },
    /// `(enable, whether it waits, fields...)`. Sends or receives. Gives whether it has, and the fields received.
    Use(u32, End),
    /// `(enable)`.
    Close(u32, End),
    /// Gives the cycles since the reset.
    Clock,
}

#[derive(Clone)]
pub struct Access {
    /// What the user calls the array.
    pub array: String,
    pub route: Route,
    /// The type at each site.
    pub types: Vec<Scalar>,
}

/// A line buffer belongs to a nest and a class of arrays.
pub type LineBuffer = (Inst, Value);

/// The way to memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// Loads through a cache of their own. What they read does not change meanwhile.
    Cached {
        pattern: Pattern,
        /// What the cache fills from, if not from memory.
        line_buffer: Option<LineBuffer>,
        /// Whether nothing writes the array during the whole call.
        is_constant: bool,
    },
    /// Stores that are gathered into bursts. Nothing reads them before the next `Sync`.
    Streamed(Order),
    /// Updates that meet in a table on the chip first.
    Combined { op: Binary, entries: u32 },
    /// Through the cache in which each access sees all earlier ones. Lanes have one each, unless it is shared.
    Coherent { effect: Effect, is_shared: bool },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effect {
    Load,
    Store,
    Update(Binary),
}

/// How a load's address moves.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pattern {
    /// Along memory, either way, and over each part once.
    Stream,
    /// Along memory, and over the same parts again.
    Reused,
    /// Across memory in long strides, or by data.
    Scattered,
}

/// How a store's address moves.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Along memory, or without any rule.
    Forwards,
    Backwards,
    /// In long strides, and later beside the same places again.
    Across,
}

/// Its step takes `(start, is_single, penultimate)`: the first index, whether there is only one trip, and else the
/// index before the last. It always makes one trip, though that may be disabled.
pub struct Loop<'g> {
    pub kind: Kind,
    pub is_parallel: bool,
    pub body: Body<'g>,
    /// The sources that the loop's head supplies.
    pub index: Wire<'g>,
    pub is_first: Wire<'g>,
    /// For a sweep, whether the item is the last. For a ring, its place among those that have entered.
    pub mark: Wire<'g>,
    /// Whether another trip may follow. A sweep only uses it to give up.
    pub again: Wire<'g>,
    pub next_index: Wire<'g>,
    /// How many of the results, from the first, describe a fault.
    pub fault_results: usize,
    pub sums: Vec<Sum<'g>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Counts through the trips of one outer item, and then of the next.
    Sweep,
    /// Sends an item round again once it knows that it goes on, and interleaves other outer items meanwhile.
    Ring {
        /// Whether there are others.
        has_threads: bool,
        /// Whether all make the same number of trips.
        is_uniform: bool,
    },
    /// Starts a trip when the last has ended, so that its values can simply stay where they are.
    Solo,
}

/// A float sum or product in the fixed order, without its initial value.
#[derive(Clone, Copy)]
pub struct Sum<'g> {
    pub op: Binary,
    pub ty: Scalar,
    pub term: Wire<'g>,
    /// Whether each term is the total of a run already.
    pub is_of_runs: bool,
}

impl<'g> Step<'g> {
    pub fn body(&self) -> Option<&Body<'g>> {
        match &self.action {
            Action::Loop(nest) => Some(&nest.body),
            Action::Lanes { body, .. } => Some(body),
            _ => None,
        }
    }
}
