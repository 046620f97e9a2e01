//! Builds a function's circuit: the stations of its schedule, their units, its tasks' accelerators and the buses.

mod joints;
mod nests;
mod shells;
mod team;
mod units;

pub use shells::{QueueEnd, accelerator, core};

use crate::{
    accelerator::Design,
    blocks::{Stream, control::Reply, interconnect::Bus, sites::in_turn},
    flow::{Action, Flow, Step},
    logic::{Operators, Pace, Timetable, rewire},
    schedule::{Schedule, Station, Work},
};
use foldhash::HashMap;
use joints::Joints;
use nests::Context;
use trefoil_netlist::{Builder, Net, Wire};
use units::Units;

/// The stream of a body's items, and which value each field is.
struct Items<'m> {
    stream: Stream<'m>,
    nets: Vec<Net>,
}

impl<'m> Items<'m> {
    fn new<'g>(stream: Stream<'m>, leaves: impl IntoIterator<Item = Wire<'g>>) -> Self {
        Self { nets: leaves.into_iter().map(|leaf| leaf.net).collect(), stream }
    }
}

struct Assembler<'a, 'g, 'm> {
    m: &'m Builder<'m>,
    flow: &'a Flow<'g>,
    operators: &'a Operators<'a>,
    lanes: u32,
    /// The one being built.
    lane: u32,
    /// The values that stay where they are.
    steady: HashMap<Net, Wire<'m>>,
    units: Units<'a, 'm>,
    /// Of `(word, whether another of the same message follows)`.
    messages: Vec<Stream<'m>>,
    /// A link for whether the host's reply is there, its word, and the cycles in which each station takes it.
    reply: (Wire<'m>, Wire<'m>),
    replies_taken: Vec<Wire<'m>>,
    joints: Joints<'m>,
}

/// What a function's circuit gets from the module that it is built in.
struct Inputs<'m> {
    arguments: Vec<Wire<'m>>,
    starts: Wire<'m>,
    reply: Reply<'m>,
    /// Whether a fault has closed all channels.
    is_aborted: Wire<'m>,
}

/// What it gives that module, for itself and its tasks.
struct Outputs<'m> {
    /// The function's results.
    ends: Stream<'m>,
    /// Whether its fault may only follow from an abort.
    is_late: Wire<'m>,
    /// `(word, whether another of the same message follows)`.
    messages: Stream<'m>,
    /// For each port of the memory.
    buses: Vec<Vec<Bus<'m>>>,
    aborts: Wire<'m>,
    /// The ends that it uses of queues that it does not have.
    ports: joints::OuterPorts<'m>,
}

fn function<'m>(m: &'m Builder<'m>, design: &Design, inputs: &Inputs<'m>) -> Outputs<'m> {
    let (scheduler, flow) = (design.scheduler, design.scheduler.flow);
    let mut assembler = Assembler {
        m,
        flow,
        operators: scheduler.operators,
        lanes: scheduler.lanes,
        lane: 0,
        steady: flow.arguments.iter().map(|argument| argument.net).zip(inputs.arguments.clone()).collect(),
        units: Units::new(m, scheduler.memory, scheduler.operators),
        messages: Vec::new(),
        reply: (m.link("has_reply", 1), inputs.reply.word),
        replies_taken: Vec::new(),
        joints: Joints::new(m, design),
    };
    let calls = Items::new(Stream::pushed(m, "calls", 1, inputs.starts, Vec::new()), []);
    let items = assembler.body(design.schedule, calls, &mut Context::solo());
    let (results, number) =
        (assembler.wires(&items, &flow.body.results), assembler.wire(&items, flow.number));
    let settings: Vec<_> = flow.settings.iter().map(|settings| assembler.wires(&items, settings)).collect();
    let Assembler { units, mut messages, reply: (has_reply, _), replies_taken, mut joints, .. } = assembler;
    if replies_taken.is_empty() {
        m.assign(has_reply, 0);
    } else {
        let is_own = inputs.reply.asker.resize(32).eq(number.resize(32));
        let replies = Stream::pushed(m, "replies", 1, inputs.reply.arrives & is_own, Vec::new());
        m.assign(has_reply, replies.valid);
        replies.accept(m.any(replies_taken));
    }
    let mut buses: Vec<_> =
        units.finish().into_iter().map(|master| master.finish().into_iter().collect()).collect();
    team::build(design, inputs, &settings, &mut joints, &mut messages, &mut buses);
    let messages =
        if messages.is_empty() { Stream::never(m, 2) } else { Stream::merge(messages, |fields| fields[1]) };
    let (fields, is_late) = (messages.fields[..2].to_vec(), joints.is_late);
    let (aborts, ports) = joints.finish(design, inputs);
    Outputs {
        ends: items.stream.with(results),
        is_late,
        messages: messages.with(fields),
        buses,
        aborts,
        ports,
    }
}

impl<'g, 'm> Assembler<'_, 'g, 'm> {
    fn wire(&self, items: &Items<'m>, wire: Wire<'g>) -> Wire<'m> {
        rewire(wire, self.m, &mut |leaf| match items.nets.iter().position(|&net| net == leaf.net) {
            Some(at) => items.stream.fields[at],
            None => self.steady[&leaf.net],
        })
    }

    fn wires(&self, items: &Items<'m>, wires: &[Wire<'g>]) -> Vec<Wire<'m>> {
        wires.iter().map(|&wire| self.wire(items, wire)).collect()
    }

    /// Builds all stations but the last, and gives the items that reach it.
    fn body(
        &mut self,
        schedule: &Schedule<'_, 'g>,
        mut items: Items<'m>,
        context: &mut Context<'_, 'g, 'm>,
    ) -> Items<'m> {
        for station in &schedule.stations[..schedule.stations.len() - 1] {
            let (m, kept) = (self.m, self.wires(&items, &station.kept));
            let mut stream = m.within(&format!("st{}", station.number), || {
                self.station(schedule, station, items, kept, context)
            });
            let is_computed = matches!(station.work, Work::Logic(_));
            if context.is_solo {
                let keep = |&output: &Wire<'m>| {
                    if is_computed { output } else { m.hold("solo_value", stream.moves(), output) }
                };
                self.steady.extend(
                    station.outputs.iter().map(|output| output.net).zip(stream.fields.iter().map(keep)),
                );
                stream = stream.with(Vec::new());
                items = Items::new(if is_computed { stream } else { stream.queued("solo_turn", 1) }, []);
            } else {
                items = Items::new(stream, station.kept.iter().chain(&station.outputs).copied());
            }
        }
        items
    }

    /// The items after a station: what they keep, and then its outputs.
    fn station(
        &mut self,
        schedule: &Schedule<'_, 'g>,
        station: &Station<'_, 'g>,
        items: Items<'m>,
        kept: Vec<Wire<'m>>,
        context: &mut Context<'_, 'g, 'm>,
    ) -> Stream<'m> {
        let mut made = HashMap::<Net, Wire>::default();
        let mut note = |outputs: &[Wire<'g>], stream: Stream<'m>| {
            made.extend(outputs.iter().map(|output| output.net).zip(stream.fields.clone()));
            stream.with(Vec::new())
        };
        let streams = match &station.work {
            Work::Logic(timetable) => return self.logic(station, timetable, items, kept, context.is_solo),
            Work::Accesses(steps) => {
                let inputs: Vec<_> = steps.iter().map(|step| self.wires(&items, &step.inputs)).collect();
                let mut branches = items.stream.fork(steps.len() + 1).into_iter();
                let mut streams = vec![
                    branches.next().expect("there is one more").with(kept).queued("beside", station.room),
                ];
                for ((step, inputs), branch) in steps.iter().zip(inputs).zip(branches) {
                    let Action::Access(access) = &step.action else { unreachable!("it is an access") };
                    streams.push(note(
                        &step.outputs,
                        self.units.access(
                            access,
                            self.lane,
                            context.is_solo,
                            station.room,
                            branch.with(inputs),
                        ),
                    ));
                }
                streams
            }
            Work::Nest(nest) => {
                let (inputs, captured) =
                    (self.wires(&items, &nest.step.inputs), self.wires(&items, &nest.captured));
                let [beside, entering] = items.stream.forked();
                let results = self.nest(nest, station.room, entering.with([inputs, captured].concat()));
                vec![beside.with(kept).queued("beside", station.room), note(&nest.step.outputs, results)]
            }
            Work::Step(step, position) => {
                let inputs = self.wires(&items, &step.inputs);
                let [beside, entering] = items.stream.forked();
                let done = self.step(step, *position, entering.with(inputs), context);
                vec![beside.with(kept).queued("beside", 2), note(&step.outputs, done)]
            }
            tap => return self.tap(tap, &schedule.channels, items, kept, context),
        };
        let joined = Stream::join(streams);
        let fields = joined
            .fields
            .iter()
            .copied()
            .chain(station.outputs.iter().map(|output| made[&output.net]))
            .collect();
        joined.with(fields)
    }

    /// A pipeline never stalls. An item enters only when there is room for it in the queues after it.
    fn logic(
        &mut self,
        station: &Station<'_, 'g>,
        timetable: &Timetable<'g>,
        items: Items<'m>,
        kept: Vec<Wire<'m>>,
        is_solo: bool,
    ) -> Stream<'m> {
        let (m, names) = (self.m, &self.flow.names);
        let port = |direction: &str, at: usize, leaf: &Wire| {
            let name = names.get(&leaf.net).map(|name| trefoil_netlist::identifier(name) + "_");
            format!("{direction}_{}{at}", name.unwrap_or_default())
        };
        let module = m.library.module(&format!("logic_{}", station.number), |m| {
            m.comment(&match timetable.pace {
                Pace::Steady => {
                    format!("Works values out from others that stay, in {} cycles.", timetable.latency)
                }
                _ => format!(
                    "A pipeline of {} stages, which takes an item every {} cycle(s).",
                    timetable.latency,
                    timetable.interval()
                ),
            });
            let inputs = station
                .inputs
                .iter()
                .enumerate()
                .map(|(at, leaf)| (leaf.net, m.input(&port("in", at, leaf), leaf.width())));
            let ends = timetable.build(m, self.operators, &inputs.collect(), m.input("in_valid", 1), names);
            m.output("in_ready", ends.is_open);
            m.output("out_valid", ends.is_valid);
            station
                .outputs
                .iter()
                .zip(ends.outputs)
                .enumerate()
                .for_each(|(at, (leaf, wire))| m.output(&port("out", at, leaf), wire));
        });
        let part = m.instance("logic", module);
        station
            .inputs
            .iter()
            .enumerate()
            .for_each(|(at, leaf)| part.set(&port("in", at, leaf), self.wire(&items, *leaf)));
        let entering =
            if timetable.interval() == 1 { items.stream } else { items.stream.when(part.get("in_ready")) };
        let outputs: Vec<_> =
            station.outputs.iter().enumerate().map(|(at, leaf)| part.get(&port("out", at, leaf))).collect();
        if is_solo {
            part.set("in_valid", entering.accept(m.truth(true)));
            return Stream::pushed(m, "settled", 1, part.get("out_valid"), Vec::new()).with(outputs);
        }
        part.set("in_valid", entering.moves());
        let beside = entering.with(kept).queued("beside", station.room);
        Stream::join(vec![beside, Stream::pushed(m, "results", station.room, part.get("out_valid"), outputs)])
    }

    fn step(
        &mut self,
        step: &Step<'g>,
        position: usize,
        entering: Stream<'m>,
        context: &mut Context<'_, 'g, 'm>,
    ) -> Stream<'m> {
        let m = self.m;
        match step.action {
            Action::Sync => self.units.sync(entering),
            Action::Joint(joint) => self.joints.step(joint, &step.outputs, entering),
            Action::Message => {
                let (enable, count) = (entering.fields[0], entering.fields.len() - 1);
                let sites: Vec<_> =
                    (1..=count).map(|at| vec![enable, entering.fields[at], m.truth(at < count)]).collect();
                let (sending, sent) = entering.with_receipts("sent", 2, vec![enable]);
                let words = in_turn(sending, &sites);
                let fields = words.fields[1..3].to_vec();
                self.messages.push(words.filter(enable).with(fields));
                if step.outputs[0].width() == 0 {
                    return sent.with(Vec::new());
                }
                let ((has_reply, reply), was_asked) = (self.reply, sent.fields[0]);
                let answered = sent.when(!was_asked | has_reply);
                self.replies_taken.push(answered.moves() & was_asked);
                answered.with(vec![reply.resize(step.outputs[0].width())])
            }
            Action::Acquire(frames) => {
                let (numbered, seats) = entering.with_receipts("frames", frames, Vec::new());
                let number = m
                    .counter("frame_number", frames.ilog2(), numbered.moves())
                    .then(m.constant(32, self.lane.into()));
                context.frames.insert(position, seats);
                numbered.with(vec![number.resize(step.outputs[0].width())]).queued("numbered", 2)
            }
            Action::Release(acquire) => {
                context.frames.remove(&acquire).expect("it was acquired").accept(entering.moves());
                entering.queued("released", 2)
            }
            _ => unreachable!("accesses and bodies have stations of their own"),
        }
    }
}
