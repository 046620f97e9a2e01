//! Builds the pipeline that a timetable describes.

use super::{Operators, Pace, Timetable, all_leaves, rewire};
use foldhash::HashMap;
use indexmap::IndexMap;
use std::collections::{BTreeMap, BTreeSet};
use trefoil_netlist::{Builder, Gate, Net, Wire, bits_for};

/// A delay of this many cycles and bits in all goes through a RAM, and not through registers.
const RAM_CYCLES: u32 = 5;
const RAM_BITS: u32 = 120;

/// A longer delay lies in a block of RAM, whose slow output needs a register more.
const LUT_RAM_DEPTH: u32 = 32;

/// The ends of a pipeline.
pub struct Ends<'m> {
    /// Whether an item may come in this cycle.
    pub is_open: Wire<'m>,
    /// Whether the outputs are those of an item.
    pub is_valid: Wire<'m>,
    pub outputs: Vec<Wire<'m>>,
}

/// `value` so many cycles later. `now` counts cycles.
pub fn delayed<'m>(m: &'m Builder, name: &str, value: Wire<'m>, cycles: u32, now: Wire<'m>) -> Wire<'m> {
    if cycles < RAM_CYCLES || cycles * value.width() < RAM_BITS || value.value().is_some() {
        return m.delay_by(name, value, cycles);
    }
    let stored = cycles - 1 - u32::from(cycles > LUT_RAM_DEPTH);
    let (line, always) =
        (m.memory(&format!("{name}_line"), value.width(), (stored + 1).into()), m.truth(true));
    let now = now.resize(bits_for(stored));
    line.write(always, now, value);
    delayed(m, name, line.read(name, always, now - u128::from(stored)), cycles - 1 - stored, now)
}

/// A bit, and what it was in each of so many cycles before. A reset clears them.
pub fn delayed_flags<'m>(m: &'m Builder, name: &str, flag: Wire<'m>, cycles: u32) -> Wire<'m> {
    let earlier = m.state(name, cycles, 0);
    m.update(earlier, m.truth(true), flag.then(earlier));
    flag.then(earlier)
}

struct Stages<'t, 'g, 'm> {
    m: &'m Builder<'m>,
    table: &'t Timetable<'g>,
    names: &'t HashMap<Net, String>,
    /// The stages in which each value is read.
    reads: HashMap<Net, BTreeSet<u32>>,
    /// Each value in those.
    taps: HashMap<Net, BTreeMap<u32, Wire<'m>>>,
    now: Wire<'m>,
    /// Bit `n` is set while the stages `n`, `n + interval` and so on may hold items.
    phases: Wire<'m>,
}

impl<'g> Timetable<'g> {
    /// `is_valid` says that an item is offered. One comes in when the pipeline is open too.
    pub fn build<'m>(
        &self,
        m: &'m Builder,
        operators: &Operators,
        inputs: &HashMap<Net, Wire<'m>>,
        is_valid: Wire<'m>,
        names: &HashMap<Net, String>,
    ) -> Ends<'m> {
        let (always, gates) = (m.truth(true), self.logic.groups.iter().flatten().copied());
        let mut reads = HashMap::<Net, BTreeSet<u32>>::default();
        let outputs =
            all_leaves(self.logic.outputs.iter().copied()).into_iter().map(|leaf| (leaf, self.latency));
        let args = |gate: Wire<'g>| {
            self.logic.reads(gate).into_iter().map(move |leaf| (leaf, self.times[&gate.net].start))
        };
        gates.clone().flat_map(args).chain(outputs).for_each(|(leaf, stage)| {
            reads.entry(leaf.net).or_default().insert(stage);
        });

        let now = m.register("cycle_count", bits_for(self.latency));
        m.update(now, always, now + 1);
        let phases = if self.interval() == 1 { always } else { m.state("phase_ring", self.interval(), 1) };
        if self.interval() > 1 {
            m.update(phases, always, phases.top().then(phases));
        }
        let valid = match self.pace {
            Pace::Operator => always.repeat(self.latency + 1),
            _ => delayed_flags(m, "stage_valid", is_valid & phases.bit(0), self.latency),
        };
        let mut stages = Stages { m, table: self, names, reads, taps: HashMap::default(), now, phases };
        let mut sorted: Vec<_> = inputs.iter().collect();
        sorted.sort_by_key(|&(&net, _)| net);
        sorted.into_iter().for_each(|(&net, &wire)| stages.define(net, 0, wire));

        let (mut states, mut shared) = (Vec::new(), IndexMap::<_, (Vec<Wire>, Wire, Vec<_>)>::new());
        for gate in gates {
            let time = self.times[&gate.net];
            let args: Vec<_> = gate.args().into_iter().map(|arg| stages.at(arg, time.start)).collect();
            let value = match (gate.gate(), self.units.get(&gate.net)) {
                (Gate::Source(_), _) => {
                    states.push((gate, m.register(&stages.name(gate.net, time.stage), gate.width())));
                    states[states.len() - 1].1
                }
                (Gate::Call(number), None) => operators.get(number).place(m, &args),
                (Gate::Call(number), Some(unit)) => {
                    let (_, result, users) = shared.entry((number, unit)).or_insert_with(|| {
                        let operands: Vec<_> =
                            args.iter().map(|arg| m.register("shared_operand", arg.width())).collect();
                        (operands.clone(), operators.get(number).place(m, &operands), Vec::new())
                    });
                    users.push((stages.phase(time.start), args));
                    *result
                }
                (other, _) => {
                    delayed(m, "product", m.gate(other, gate.width(), &args), time.stage - time.start, now)
                }
            };
            stages.define(gate.net, time.stage, value);
        }
        for (operands, _, users) in shared.into_values() {
            for (at, operand) in operands.into_iter().enumerate() {
                m.update(operand, always, m.one_of(users.iter().map(|(phase, args)| (*phase, args[at]))));
            }
        }
        for (gate, register) in states {
            let stage = self.times[&gate.net].stage;
            m.update(register, valid.bit(stage), stages.at(self.logic.nexts[&gate.net], stage));
        }
        let outputs = self.logic.outputs.iter().map(|&output| stages.at(output, self.latency)).collect();
        Ends { is_open: phases.bit(0), is_valid: valid.bit(self.latency), outputs }
    }
}

impl<'g, 'm> Stages<'_, 'g, 'm> {
    fn name(&self, net: Net, stage: u32) -> String {
        format!("{}_s{stage}", self.names.get(&net).map_or("t", String::as_str))
    }

    fn phase(&self, stage: u32) -> Wire<'m> {
        self.phases.bit(stage % self.phases.width())
    }

    fn at(&self, wire: Wire<'g>, stage: u32) -> Wire<'m> {
        rewire(wire, self.m, &mut |leaf| self.taps[&leaf.net][&stage])
    }

    /// Takes a value in its own stage, and delays it to all those that read it.
    fn define(&mut self, net: Net, own_stage: u32, value: Wire<'m>) {
        let (m, interval) = (self.m, self.table.interval());
        if self.names.contains_key(&net) {
            m.named(&self.name(net, own_stage), value);
        }
        // The latest copy is right up to the stage `until`.
        let (mut latest, mut until) = (value, own_stage);
        if self.table.logic.steady.contains(&net) {
            until = u32::MAX;
        }
        for stage in self.reads.remove(&net).unwrap_or_default() {
            while stage > until {
                let name = self.name(net, stage);
                (latest, until) = match self.table.pace {
                    Pace::Steady => (m.delay(&name, latest), u32::MAX),
                    _ if interval > 1 && stage - until < RAM_CYCLES * interval => {
                        (m.hold(&name, self.phase(until), latest), until + interval)
                    }
                    _ => (delayed(m, &name, latest, stage - until, self.now), stage),
                };
            }
            self.taps.entry(net).or_default().insert(stage, latest);
        }
    }
}
