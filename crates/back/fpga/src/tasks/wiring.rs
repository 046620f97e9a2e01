//! Decides where each channel lies. Afterwards each `Channel` operation is on a *queue* of the chip, named by a constant.
//!
//! A channel of which the caller has the other end is a queue with a [pump](super::pumps). The host keeps those that
//! cannot be queues, and then does each operation on them for the circuit.

use super::{Service, holders, pumps::Pump};
use crate::platform::Memory;
use indexmap::IndexMap;
use trefoil_ir::{ChannelOp, End, Function, Inst, Loc, Op, Result, Rewrite, Rewriter, Scalar, Value};

/// A larger channel stays on the host.
const MAX_CAPACITY: u64 = 1 << 16;

/// What the host must know of a program's channels.
#[derive(Default)]
pub struct Outside {
    /// How many the call must be given.
    pub given: u64,
    /// The given ones whose items leave the chip through a pump.
    pub outlets: Vec<u64>,
    /// Where the program first uses each that the host keeps.
    pub kept_by_host: Vec<Loc>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Made(Value),
    Given(u64),
}

#[derive(Default)]
struct Usage {
    /// If it is a constant. That of a given channel is 0 if the caller has an end.
    capacity: Option<u64>,
    ends: [bool; 2],
    /// The most scalars in an item, if any is sent or received.
    fields: Option<usize>,
    has_host_function: bool,
    loc: Loc,
}

#[derive(Clone, Copy)]
enum Home {
    Queue { queue: u32, capacity: u64 },
    Pumped(Pump),
    Host,
}

/// It needs a large stack.
pub fn wire(f: &Function, memory: Memory) -> Result<(Function, Outside)> {
    if f.first_channel_use().is_none() {
        return Ok((f.clone(), Outside::default()));
    }
    let (f, mut outside) = (&holders::spread(f)?, Outside::default());
    let (usages, are_all_known) = usages(f);
    let mut homes = IndexMap::new();
    for (queue, (origin, usage)) in (0..).zip(usages) {
        let home = match (origin, usage.capacity, usage.fields) {
            _ if usage.has_host_function || !are_all_known => Home::Host,
            (Origin::Given(position), Some(0), Some(fields)) if usage.ends[0] != usage.ends[1] => {
                Home::Pumped(Pump::new(queue, position, End::ALL[usize::from(usage.ends[1])], fields, memory))
            }
            (Origin::Given(_), Some(0), _) => Home::Host,
            (_, Some(capacity @ ..=MAX_CAPACITY), _) => Home::Queue { queue, capacity },
            _ => Home::Host,
        };
        if let Origin::Given(position) = origin {
            outside.given = outside.given.max(position.saturating_add(1));
        }
        match home {
            Home::Pumped(pump) if pump.end == End::Sender => outside.outlets.push(pump.position),
            Home::Host if usage.fields.is_some() || !are_all_known => outside.kept_by_host.push(usage.loc),
            _ => {}
        }
        homes.insert(origin, home);
    }
    Ok((Wirer { rewriter: Rewriter::new(f), homes }.wire(), outside))
}

/// Whether a task of a wired function uses no queue that it does not open, so that it may have several copies.
pub fn has_all_its_channels(task: &Function) -> bool {
    let all = || task.walk(task.body).map(|inst| &task[inst]);
    let is = |op: &Op, service| matches!(op, Op::Host(callee) if Service::of(callee) == Some(service));
    let opened: Vec<Value> =
        all().filter(|inst| is(&inst.op, Service::Open)).map(|inst| inst.operands[0]).collect();
    all()
        .filter(|inst| matches!(inst.op, Op::Channel(_)) || is(&inst.op, Service::Poll))
        .all(|inst| opened.contains(&inst.operands[0]))
}

fn origin(f: &Function, channel: Value) -> Option<Origin> {
    match f.expression(channel)? {
        (Op::Channel(ChannelOp::Make), _) => Some(Origin::Made(channel)),
        (Op::Channel(ChannelOp::Given), operands) => Some(Origin::Given(f.constant(operands[0])?.bits())),
        _ => None,
    }
}

/// Also gives whether each operation is known to be on one certain channel.
fn usages(f: &Function) -> (IndexMap<Origin, Usage>, bool) {
    let (mut usages, mut are_all_known) = (IndexMap::<Origin, Usage>::new(), true);
    for data in f.walk(f.body).map(|inst| &f[inst]) {
        if let Some(made) = data.results.first().and_then(|&result| origin(f, result)) {
            let capacity = data.operands.last().and_then(|&capacity| f.constant(capacity));
            let fresh = || Usage { loc: data.loc.clone(), ..Usage::default() };
            usages.entry(made).or_insert_with(fresh).capacity = capacity.map(|capacity| capacity.bits());
        }
        for (channel, end) in data.ends() {
            let Some(usage) = origin(f, channel).and_then(|origin| usages.get_mut(&origin)) else {
                are_all_known = false;
                continue;
            };
            usage.ends[end as usize] = true;
            usage.has_host_function |= matches!(data.op, Op::Host(_));
            if !matches!(data.op, Op::Channel(ChannelOp::Close(_))) {
                usage.fields = usage.fields.max(Some(data.operands.len().max(data.results.len()) - 1));
            }
        }
    }
    (usages, are_all_known)
}

struct Wirer<'a> {
    rewriter: Rewriter<'a>,
    homes: IndexMap<Origin, Home>,
}

impl Wirer<'_> {
    fn wire(mut self) -> Function {
        let (old, mut pumps) = (self.rewriter.old, Vec::new());
        for (origin, &home) in &self.homes {
            match (origin, home) {
                (Origin::Given(_), Home::Queue { queue, capacity }) => {
                    open(&mut self.rewriter.new, queue, capacity)
                }
                (_, Home::Pumped(pump)) => pumps.push(pump),
                _ => {}
            }
        }
        let params = self.rewriter.values(old.params());
        let results = if pumps.is_empty() {
            self.splice(old.body, &params)
        } else {
            self.rewriter.new.begin(&[]);
            pumps.iter().for_each(|pump| pump.start(&mut self.rewriter.new));
            let results = self.splice(old.body, &params);
            pumps.iter().for_each(|pump| pump.stop(&mut self.rewriter.new));
            let region = self.rewriter.new.end(&results);
            self.rewriter.new.push(Op::Scope, &[], &[region])
        };
        let mut function = self.rewriter.new.finish(&results);
        function.overlapping = old.overlapping;
        function
    }
}

pub(super) fn open(b: &mut trefoil_ir::Builder, queue: u32, capacity: u64) {
    let operands = [b.literal(queue), b.literal(capacity)];
    Service::Open.call(b, None, &operands, &[]);
}

impl<'a> Rewrite<'a> for Wirer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let (old, data) = (self.rewriter.old, &self.rewriter.old[inst]);
        let Op::Channel(op) = &data.op else { return self.copy(inst) };
        let used = data.ends().next();
        let origin = origin(old, used.map_or_else(|| data.results[0], |(channel, _)| channel));
        let (operands, b) = (self.rewriter.values(&data.operands), &mut self.rewriter.new);
        let types: Vec<Scalar> = data.results.iter().map(|&result| old.scalar(result)).collect();
        let ask = |b: &mut _, service: Service| {
            service.call(b, used.map(|(_, end)| end), &operands, &types).to_vec()
        };
        let results = match (op, origin.map_or(Home::Host, |origin| self.homes[&origin])) {
            (ChannelOp::Given, Home::Host) => vec![b.cast(Scalar::U32, operands[0])],
            (ChannelOp::Make, Home::Host) => ask(b, Service::Make),
            (ChannelOp::Send, Home::Host) => ask(b, Service::Send),
            (ChannelOp::Receive(_), Home::Host) => ask(b, Service::Receive),
            (ChannelOp::Close(_), Home::Host) => ask(b, Service::Close),
            (ChannelOp::Make, Home::Queue { queue, capacity }) => {
                open(b, queue, capacity);
                vec![b.literal(queue)]
            }
            (ChannelOp::Given, Home::Queue { queue, .. } | Home::Pumped(Pump { queue, .. })) => {
                vec![b.literal(queue)]
            }
            (_, home) => {
                if let (ChannelOp::Close(_), Home::Pumped(pump)) = (op, home) {
                    pump.close(b);
                }
                b.push(data.op.clone(), &operands, &[]).to_vec()
            }
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}
