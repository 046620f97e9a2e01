//! Gives each gate its stage in a pipeline that never stalls.

use super::{Operators, Timing, all_leaves};
use foldhash::{HashMap, HashSet};
use trefoil_netlist::{Gate, Net, Wire};

/// Gates to compute.
#[derive(Default)]
pub struct Logic<'g> {
    /// Each after those that it needs. The gates of a group form a recurrence, and so share a stage.
    pub groups: Vec<Vec<Wire<'g>>>,
    /// For a source among them, the wire whose value for one item it has for the next.
    pub nexts: HashMap<Net, Wire<'g>>,
    /// The inputs that do not change while any item is on its way.
    pub steady: HashSet<Net>,
    pub outputs: Vec<Wire<'g>>,
}

/// How items come.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// One in every cycle, from a register and to one.
    Operator,
    /// One in so many cycles at most, from a queue and to one.
    Every(u32),
    /// One at a time, whose inputs stay. So do the outputs.
    Steady,
}

/// When a value is there.
#[derive(Clone, Copy, Default)]
pub struct Time {
    /// The stage whose values it is computed from.
    pub start: u32,
    pub stage: u32,
    /// In picoseconds from the stage's start.
    pub arrival: u32,
}

pub struct Timetable<'g> {
    pub logic: Logic<'g>,
    pub pace: Pace,
    /// The stage of the outputs.
    pub latency: u32,
    /// Whether items keep the pace's distance, so that one register holds a value for several stages.
    pub is_paced: bool,
    pub(super) times: HashMap<Net, Time>,
    /// For each call that shares its operator, which instance of that it uses.
    pub(super) units: HashMap<Net, usize>,
}

impl<'g> Logic<'g> {
    /// All that a wire is computed from, back to the sources.
    pub fn cone(output: Wire<'g>) -> Self {
        let (mut seen, mut pending, mut gates) = (HashSet::default(), all_leaves([output]), Vec::new());
        while let Some(wire) = pending.pop() {
            if !matches!(wire.gate(), Gate::Source(_)) && seen.insert(wire.net) {
                pending.extend(all_leaves(wire.args()));
                gates.push(vec![wire]);
            }
        }
        gates.sort_by_key(|group| group[0].net);
        Self { groups: gates, outputs: vec![output], ..Self::default() }
    }

    /// Whether a recurrence of these gates, in order, closes within one cycle.
    pub fn fits_a_cycle(group: &[Wire], timing: Timing) -> bool {
        let has_calls = group.iter().any(|wire| matches!(wire.gate(), Gate::Call(_)));
        !has_calls && arrivals(group, timing, |_| 0).into_iter().all(|arrival| arrival <= timing.budget)
    }

    /// The leaves that a gate reads, or that a source keeps for the next item.
    pub fn reads(&self, wire: Wire<'g>) -> Vec<Wire<'g>> {
        all_leaves(wire.args().into_iter().chain(self.nexts.get(&wire.net).copied()))
    }

    pub fn timetable(self, operators: &Operators, pace: Pace) -> Timetable<'g> {
        let mut table = Timetable {
            logic: self,
            pace,
            latency: 0,
            is_paced: false,
            times: HashMap::default(),
            units: HashMap::default(),
        };
        table.place_early(operators);
        table.is_paced = !table.units.is_empty();
        let ends = all_leaves(table.logic.outputs.iter().copied())
            .into_iter()
            .map(|leaf| table.time(leaf, operators.timing));
        let is_registered = !matches!(pace, Pace::Every(_));
        let last_gate = table.times.values().map(|time| time.stage).max().unwrap_or(0);
        table.latency = ends
            .map(|time| time.stage + u32::from(is_registered && time.arrival > 0))
            .fold(last_gate, u32::max);
        if pace != Pace::Steady {
            table.sink();
        }
        table
    }
}

/// When each gate of a group has its value, if those outside it have theirs at `outer`.
fn arrivals<'g>(group: &[Wire<'g>], timing: Timing, outer: impl Fn(Wire<'g>) -> u32) -> Vec<u32> {
    let mut arrivals = Vec::new();
    for wire in group {
        let of = |leaf: Wire<'g>| {
            group
                .binary_search_by_key(&leaf.net, |member| member.net)
                .map_or_else(|_| outer(leaf), |at| arrivals[at])
        };
        let latest = all_leaves(wire.args()).into_iter().map(of).max().unwrap_or(0);
        arrivals.push(latest + timing.delay(*wire));
    }
    arrivals
}

impl<'g> Timetable<'g> {
    /// The cycles between two items.
    pub fn interval(&self) -> u32 {
        match self.pace {
            Pace::Every(interval) if self.is_paced => interval,
            _ => 1,
        }
    }

    fn time(&self, leaf: Wire, timing: Timing) -> Time {
        let input = || match self.pace {
            _ if self.logic.steady.contains(&leaf.net) => 0,
            Pace::Every(_) => timing.queue(),
            _ => timing.lut / 2,
        };
        self.times.get(&leaf.net).copied().unwrap_or_else(|| Time { arrival: input(), ..Time::default() })
    }

    fn place_early(&mut self, operators: &Operators) {
        let (timing, interval) =
            (operators.timing, if let Pace::Every(interval) = self.pace { interval } else { 1 });
        let (mut calls, mut booked) =
            (HashMap::<Gate, u32>::default(), HashMap::<(Gate, u32), usize>::default());
        self.logic.groups.iter().for_each(|group| *calls.entry(group[0].gate()).or_default() += 1);
        for group in &self.logic.groups {
            let reads = group.iter().flat_map(|&wire| self.logic.reads(wire));
            let (mut start, ready) = reads
                .map(|leaf| self.time(leaf, timing))
                .map(|time| (time.stage, time.arrival))
                .max()
                .unwrap_or((0, 0));
            if let gate @ Gate::Call(number) = group[0].gate() {
                let is_shared = interval > 1 && calls[&gate] > 1;
                // A shared operator has a multiplexer and a register before it.
                start += u32::from(
                    ready > timing.lut / 2 && !(is_shared && ready + 3 * timing.lut <= timing.budget),
                );
                if is_shared {
                    while booked.get(&(gate, start % interval))
                        == Some(&(calls[&gate].div_ceil(interval) as usize))
                    {
                        start += 1;
                    }
                    let taken = booked.entry((gate, start % interval)).or_default();
                    self.units.insert(group[0].net, std::mem::replace(taken, *taken + 1));
                }
                let stage = start + u32::from(is_shared) + operators.get(number).latency;
                self.times.insert(group[0].net, Time { start, stage, arrival: 0 });
                continue;
            }
            if let ([product], Gate::Mul, true) = (&group[..], group[0].gate(), timing.has_far_multipliers) {
                start += 1 + u32::from(ready > 0);
                self.times.insert(product.net, Time { start, stage: start + 2, arrival: 0 });
                continue;
            }
            let within = |stage: u32| {
                arrivals(group, timing, |leaf| {
                    Some(self.time(leaf, timing))
                        .filter(|time| time.stage == stage)
                        .map_or(0, |time| time.arrival)
                })
            };
            start += u32::from(ready > 0 && within(start).into_iter().any(|arrival| arrival > timing.budget));
            for (wire, arrival) in group.iter().zip(within(start)) {
                self.times.insert(wire.net, Time { start, stage: start, arrival });
            }
        }
    }

    /// Moves gates towards their readers, where it takes fewer registers to delay their arguments than their result.
    /// They end in an earlier stage than any reader, so no path gets longer.
    fn sink(&mut self) {
        let (mut first_read, mut last_read) =
            (HashMap::<Net, u32>::default(), HashMap::<Net, u32>::default());
        let mut note = |leaf: Wire, stage: u32| {
            let last = last_read.entry(leaf.net).or_default();
            *last = stage.max(*last);
        };
        for leaf in all_leaves(self.logic.outputs.iter().copied()) {
            first_read.insert(leaf.net, self.latency);
            note(leaf, self.latency);
        }
        for wire in self.logic.groups.iter().flatten() {
            self.logic.reads(*wire).into_iter().for_each(|leaf| note(leaf, self.times[&wire.net].start));
        }
        for group in self.logic.groups.iter().rev() {
            if let [wire] = group[..]
                && !self.units.contains_key(&wire.net)
                && !self.logic.nexts.contains_key(&wire.net)
                && let Some(&reader) = first_read.get(&wire.net)
            {
                let time = self.times.get_mut(&wire.net).expect("it was placed");
                let slack = reader.saturating_sub(time.stage + u32::from(time.start == time.stage));
                let args =
                    self.logic.reads(wire).into_iter().filter(|arg| !self.logic.steady.contains(&arg.net));
                let cost = args
                    .clone()
                    .map(|arg| arg.width() * (time.start + slack).saturating_sub(last_read[&arg.net]));
                if cost.sum::<u32>() < wire.width() * slack {
                    (time.start, time.stage) = (time.start + slack, time.stage + slack);
                    for arg in args {
                        last_read.entry(arg.net).and_modify(|last| *last = time.start.max(*last));
                    }
                }
            }
            for wire in group {
                let start = self.times[&wire.net].start;
                for leaf in self.logic.reads(*wire) {
                    first_read
                        .entry(leaf.net)
                        .and_modify(|first| *first = start.min(*first))
                        .or_insert(start);
                }
            }
        }
    }
}
