//! Puts each body's gates and steps into a row of *stations*, which items pass in order.
//!
//! Queues lie between stations, so one may wait while those after it go on.

mod arrange;
mod tasks;

use crate::{
    flow::{Action, Body, Effect, Flow, Kind, Loop, Pattern, Route, Step},
    logic::{Operators, Timetable, all_leaves},
    platform::Memory,
};
use std::cell::Cell;
use tasks::Tasks;
use trefoil_netlist::Wire;

/// The cycles of a load that hits, in a cache for reading and in a coherent one.
const HIT_CYCLES: u32 = 11;
pub const COHERENT_CYCLES: u32 = 8;

/// The cycles that a value takes from a `Give` to its `Take`, or an item from `Again` to the first station.
const RETURN_CYCLES: u32 = 3;

/// The most outer items that a ring interleaves, and that may have entered it and not left.
const MAX_THREADS: u32 = 512;
const MAX_WINDOW: u32 = 1024;

pub struct Schedule<'f, 'g> {
    pub stations: Vec<Station<'f, 'g>>,
    pub channels: Vec<Channel<'g>>,
    /// The values of outer bodies that it reads.
    pub needs: Vec<Wire<'g>>,
}

pub struct Station<'f, 'g> {
    pub work: Work<'f, 'g>,
    /// No other station of the design has it.
    pub number: u32,
    /// The leaves that it reads, and those that it makes.
    pub inputs: Vec<Wire<'g>>,
    pub outputs: Vec<Wire<'g>>,
    /// What else an item takes on from here.
    pub kept: Vec<Wire<'g>>,
    /// The cycles that an item usually takes, and how many items there is room for.
    pub latency: u32,
    pub room: u32,
}

pub enum Work<'f, 'g> {
    Logic(Timetable<'g>),
    /// Accesses, which run side by side.
    Accesses(Vec<&'f Step<'g>>),
    /// A step that is neither an access nor has a body, and its position.
    Step(&'f Step<'g>, usize),
    Nest(Box<Nest<'f, 'g>>),
    /// Unless the item is its loop's first, waits for what the one before has put into this channel.
    Take(usize),
    /// Unless the item is its loop's last, puts that in.
    Give(usize),
    /// Sends the item round its ring, or lets another in.
    Again,
    /// Hands a sweep's fault out early, so that no later station has to carry it.
    Fault,
    /// Hands the results out.
    End,
}

/// Values that pass from each iteration to the next through a queue. Without any, it only keeps their order.
pub struct Channel<'g> {
    pub previous: Vec<Wire<'g>>,
    pub next: Vec<Wire<'g>>,
    /// What the report calls it.
    pub name: String,
}

/// A step with a body.
pub struct Nest<'f, 'g> {
    pub step: &'f Step<'g>,
    pub schedule: Schedule<'f, 'g>,
    /// The outer values that its items take along.
    pub captured: Vec<Wire<'g>>,
    /// How many outer items a ring interleaves.
    pub threads: u32,
}

pub struct Scheduler<'f, 'g> {
    pub flow: &'f Flow<'g>,
    pub operators: &'f Operators<'f>,
    pub memory: Memory,
    pub lanes: u32,
    /// The least interval of pipelines.
    pub interval: u32,
    pub stations: Cell<u32>,
}

/// Where a body stands.
#[derive(Clone, Copy)]
struct Place<'f, 'g> {
    depth: u32,
    /// Values up to this depth stay where they are.
    steady_depth: u32,
    nest: Option<&'f Loop<'g>>,
}

impl<'f, 'g> Scheduler<'f, 'g> {
    pub fn schedule(&self) -> Schedule<'f, 'g> {
        self.body(&self.flow.body, Place { depth: 0, steady_depth: 0, nest: None })
    }

    fn body(&self, body: &'f Body<'g>, place: Place<'f, 'g>) -> Schedule<'f, 'g> {
        let nests =
            body.steps.iter().map(|step| step.body().map(|inner| self.nest(step, inner, place))).collect();
        let mut schedule = self.arrange(Tasks::new(self, body, place, nests), place);
        if place.nest.is_none_or(|nest| nest.kind == Kind::Sweep)
            && schedule.channels.is_empty()
            && schedule.is_paced()
        {
            for station in &mut schedule.stations {
                if let Work::Logic(timetable) = &mut station.work {
                    timetable.is_paced = true;
                    (station.latency, station.room) = self.measure(&station.work);
                }
            }
        }
        let is_outer = |leaf: &Wire| self.flow.sources.depth(*leaf) < place.depth;
        schedule.needs = all_leaves(
            schedule.stations.iter().flat_map(|station| &station.inputs).copied().filter(is_outer),
        );

        let mut live: Vec<Wire> = Vec::new();
        for station in schedule.stations.iter_mut().rev() {
            if matches!(station.work, Work::Again) {
                station.inputs.extend(&schedule.needs);
            }
            station.kept = live
                .iter()
                .copied()
                .filter(|leaf| !station.outputs.iter().any(|output| output.is(*leaf)))
                .collect();
            let moving =
                station.inputs.iter().filter(|&&leaf| self.flow.sources.depth(leaf) > place.steady_depth);
            live = all_leaves(moving.chain(&station.kept).copied());
        }
        schedule
    }

    fn nest(&self, step: &'f Step<'g>, body: &'f Body<'g>, outer: Place<'f, 'g>) -> Nest<'f, 'g> {
        let (depth, nest) =
            (outer.depth + 1, if let Action::Loop(nest) = &step.action { Some(&**nest) } else { None });
        let steady_depth =
            if nest.is_some_and(|nest| nest.kind == Kind::Solo) { depth } else { outer.steady_depth };
        let schedule = self.body(body, Place { depth, steady_depth, nest });
        let captured = schedule
            .needs
            .iter()
            .copied()
            .filter(|&leaf| self.flow.sources.depth(leaf) > steady_depth)
            .collect();
        let threads = match nest.map(|nest| nest.kind) {
            Some(Kind::Ring { has_threads: true, .. }) => {
                let longest = schedule.recurrences().map(|(cycles, _)| cycles).max().unwrap_or(1);
                longest.div_ceil(self.interval).next_power_of_two().clamp(4, MAX_THREADS)
            }
            _ => 1,
        };
        Nest { step, schedule, captured, threads }
    }

    /// The latency and the room of a station.
    fn measure(&self, work: &Work) -> (u32, u32) {
        let (latency, room) = match work {
            Work::Logic(timetable) => {
                let room = (timetable.latency + 4).div_ceil(timetable.interval()) + 1;
                (timetable.latency + if room > 32 { 3 } else { 1 }, room)
            }
            Work::Accesses(steps) => steps
                .iter()
                .map(|step| self.measure_access(step))
                .max_by_key(|&(_, room)| room)
                .unwrap_or_default(),
            Work::Nest(nest) => {
                let (latency, room) = (
                    nest.schedule.latency() + 4,
                    nest.schedule.stations.iter().map(|station| station.room).sum::<u32>(),
                );
                match &nest.step.action {
                    Action::Loop(inner) => match inner.kind {
                        Kind::Ring { has_threads: false, .. } | Kind::Solo => (latency, 1),
                        Kind::Ring { is_uniform: true, .. } => {
                            (latency + nest.threads, (2 * nest.threads).max(latency / 2))
                        }
                        Kind::Ring { .. } => (latency + nest.threads, (32 * nest.threads).min(MAX_WINDOW)),
                        Kind::Sweep => (latency, (room / 16).clamp(16, 256)),
                    },
                    _ => (latency, ((room + 32) * self.lanes).min(4096)),
                }
            }
            Work::Step(..) => (1, 1),
            _ => (0, 0),
        };
        (latency, room.next_power_of_two())
    }

    fn measure_access(&self, step: &Step) -> (u32, u32) {
        let Action::Access(access) = &step.action else { unreachable!("only accesses run side by side") };
        // Each other lane may have a few bursts ahead on the bus.
        let miss = self.memory.latency + self.memory.burst_words() * (3 * self.lanes - 2) + HIT_CYCLES + 6;
        match access.route {
            Route::Cached { pattern: Pattern::Scattered, .. } => (miss, miss),
            Route::Cached { line_buffer, .. } => {
                (HIT_CYCLES, (miss * (1 + u32::from(line_buffer.is_some()))).div_ceil(self.interval).max(8))
            }
            Route::Coherent { effect: Effect::Load, .. } => (COHERENT_CYCLES, COHERENT_CYCLES + 2),
            Route::Coherent { .. } | Route::Streamed(_) | Route::Combined { .. } => (1, 2),
        }
    }
}

impl Schedule<'_, '_> {
    pub fn latency(&self) -> u32 {
        self.stations.iter().map(|station| station.latency).sum()
    }

    /// Whether shared operators slow it down, so that its other logic has time to spare.
    fn is_paced(&self) -> bool {
        self.stations.iter().any(|station| match &station.work {
            Work::Logic(timetable) => timetable.is_paced,
            Work::Nest(nest) => matches!(nest.step.action, Action::Loop(_)) && nest.schedule.is_paced(),
            _ => false,
        })
    }

    /// The cycles from each iteration to the next of the same outer item, and the channel that demands them, if any.
    pub fn recurrences(&self) -> impl Iterator<Item = (u32, Option<&Channel<'_>>)> {
        self.stations.iter().enumerate().filter_map(|(end, station)| {
            let (start, channel) = match station.work {
                Work::Again => (0, None),
                Work::Give(given) => {
                    let is_take =
                        |station: &Station| matches!(station.work, Work::Take(taken) if taken == given);
                    (self.stations.iter().position(is_take)?, Some(&self.channels[given]))
                }
                _ => return None,
            };
            let cycles = self.stations[start..end].iter().map(|station| station.latency).sum::<u32>();
            Some((cycles + if channel.is_some() { 1 } else { RETURN_CYCLES }, channel))
        })
    }
}
