//! The stations that deal with other accelerators, and the queues between those.

use super::Inputs;
use crate::{
    accelerator::{Accelerator, Design},
    blocks::{
        Stream,
        channel::{Port, channel},
    },
    flow::Joint,
};
use indexmap::IndexMap;
use trefoil_ir::End;
use trefoil_netlist::{Builder, Wire, bits_for};

/// The ends of channels whose queues are further out.
pub type OuterPorts<'m> = Vec<((u32, End), Port<'m>)>;

/// One level of scopes, as the stations that wait for it see it.
pub struct Level<'m> {
    /// Links for whether its tasks have ended, and for the outcome that counts.
    pub is_done: Wire<'m>,
    pub outcome: Wire<'m>,
    /// When each station has taken that.
    pub taken: Vec<Wire<'m>>,
}

pub struct Joints<'m> {
    pub m: &'m Builder<'m>,
    /// Each with its task's number, as `(level, parameters)`.
    pub starts: Vec<(usize, Stream<'m>)>,
    pub levels: Vec<Level<'m>>,
    pub outcome_bits: u32,
    /// A link for whether a task has failed on its own account.
    pub has_failed_task: Wire<'m>,
    /// Whether the function has met a fault, and whether that came after an abort.
    has_failed: Wire<'m>,
    pub is_late: Wire<'m>,
    /// When a station finds a fault of the function's own.
    failures: Vec<Wire<'m>>,
    /// When a station takes a task's fault over, and whether that was late.
    heirs: Vec<(Wire<'m>, Wire<'m>)>,
    /// When one of the accelerators within has failed.
    pub aborts: Vec<Wire<'m>>,
    /// The capacity of each of its own queues, and what opens it.
    queues: IndexMap<u32, (u32, Vec<Stream<'m>>)>,
    pub ports: IndexMap<(u32, End), Vec<Port<'m>>>,
}

impl<'m> Joints<'m> {
    pub fn new(m: &'m Builder<'m>, design: &Design) -> Self {
        let fault = Accelerator::fault_widths(design.children);
        let [has_failed, is_late] = ["has_failed", "is_late"].map(|name| m.state(name, 1, 0));
        let (starts, levels, failures, heirs, aborts, queues, ports) = Default::default();
        let (outcome_bits, has_failed_task) =
            (if fault.is_empty() { 0 } else { 2 + fault.iter().sum::<u32>() }, m.link("has_failed_task", 1));
        Self {
            m,
            starts,
            levels,
            outcome_bits,
            has_failed_task,
            has_failed,
            is_late,
            failures,
            heirs,
            aborts,
            queues,
            ports,
        }
    }

    /// Takes a step's inputs, and gives its outputs once it has had its effect.
    pub fn step(&mut self, joint: Joint, outputs: &[Wire], entering: Stream<'m>) -> Stream<'m> {
        let (m, inputs) = (self.m, entering.fields.clone());
        match joint {
            Joint::Start { task, level } => {
                let (starting, started) = entering.with_receipts(
                    "started",
                    2,
                    vec![self.has_failed_task.resize(outputs[0].width())],
                );
                let fields = vec![
                    m.constant(bits_for(level as u64), level as u128),
                    m.concat(inputs[1..].iter().copied()),
                ];
                self.starts.push((task, starting.filter(inputs[0]).with(fields)));
                started
            }
            Joint::Wait(level) => {
                self.failures.push(entering.moves() & inputs[0]);
                self.wait(level, outputs, entering.with(Vec::new()).queued("waiting", 1))
            }
            Joint::Abort => {
                self.failures.push(entering.moves() & inputs[0]);
                entering.with(Vec::new()).queued("aborted", 2)
            }
            Joint::Open { queue, capacity } => {
                let (opening, opened) = entering.with_receipts("opened", 2, Vec::new());
                self.queues.entry(queue).or_insert((capacity, Vec::new())).1.push(opening.filter(inputs[0]));
                opened
            }
            Joint::Use(queue, end) => {
                let answer: Vec<_> = outputs.iter().map(|output| m.link("answer", output.width())).collect();
                let (asking, answered) = entering.with_receipts("answered", 2, answer.clone());
                let port = Port {
                    requests: asking.filter(inputs[0]).with(inputs[1..].to_vec()),
                    answer,
                    closes: m.truth(false),
                };
                self.ports.entry((queue, end)).or_default().push(port);
                answered
            }
            Joint::Close(queue, end) => {
                self.ports
                    .entry((queue, end))
                    .or_default()
                    .push(Port::closing(m, entering.moves() & inputs[0]));
                entering.with(Vec::new()).queued("closed", 2)
            }
            Joint::Clock => entering.with(vec![m.counter("cycles", outputs[0].width(), m.truth(true))]),
        }
    }

    fn wait(&mut self, level: usize, outputs: &[Wire], waiting: Stream<'m>) -> Stream<'m> {
        let (m, bits) = (self.m, self.outcome_bits);
        let new = || Level {
            is_done: m.link("level_is_done", 1),
            outcome: m.link("level_outcome", bits),
            taken: Vec::new(),
        };
        self.levels.resize_with(self.levels.len().max(level + 1), new);
        let level = &mut self.levels[level];
        let (done, outcome) = (waiting.when(level.is_done), level.outcome);
        level.taken.push(done.moves());
        if bits == 0 {
            return done.with(vec![m.constant(0, 0)]);
        }
        // The task was spawned before any fault of its creator's.
        let wins = outcome.bit(0) & (!self.has_failed | self.is_late | !outcome.bit(1));
        self.heirs.push((done.moves() & wins, outcome.bit(1)));
        done.with(
            [vec![wins], outcome.above(2).split(outputs[1..].iter().map(|output| output.width()))].concat(),
        )
    }

    /// Builds the queues. Gives when all channels are to be closed, and the ports for queues further out.
    pub fn finish(mut self, design: &Design, inputs: &Inputs<'m>) -> (Wire<'m>, OuterPorts<'m>) {
        let (m, fails) = (self.m, self.m.any(self.failures).resize(1));
        m.update(self.has_failed, fails, 1);
        m.update(self.is_late, fails & !self.has_failed, inputs.is_aborted & m.truth(design.uses_channels));
        for (inherits, is_late) in self.heirs {
            m.update(self.has_failed, inherits, 1);
            m.update(self.is_late, inherits, is_late);
        }
        m.update(self.has_failed, inputs.starts, 0);
        for (queue, (capacity, opens)) in self.queues {
            let ports = End::ALL.map(|end| self.ports.shift_remove(&(queue, end)).unwrap_or_default());
            m.within(&format!("queue{queue}"), || {
                channel(
                    capacity,
                    Stream::any(m, opens, 0),
                    ports.map(|ports| Port::shared(m, ports)),
                    inputs.is_aborted,
                )
            });
        }
        let ports = self.ports.into_iter().map(|(key, ports)| (key, Port::shared(m, ports))).collect();
        (m.any(self.aborts.into_iter().chain([fails])), ports)
    }
}
