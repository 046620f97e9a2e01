//! What the operations on tasks, host functions and channels carry with them.

use crate::{Function, InstData, Loc, Op, Region, Scalar, Value};

/// What a [`Spawn`](Op::Spawn) starts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    /// What reports and traces call it.
    pub name: String,
    /// How many copies of it a circuit has, from 1 to [`MAX_INSTANCES`](Self::MAX_INSTANCES).
    pub instances: u32,
}

impl Task {
    /// The most copies of one accelerator.
    pub const MAX_INSTANCES: u32 = 64;
}

/// A function that is not part of the module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Callee {
    /// What messages call it.
    pub name: String,
    /// Its position among the program's host functions, or among the function's tasks.
    pub number: u32,
    /// What it does with each operand.
    pub roles: Vec<Role>,
    /// The types of its results.
    pub results: Vec<Scalar>,
    /// The place of the call.
    pub loc: Loc,
}

/// What a [`Callee`] does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It is a scalar.
    Value,
    /// It reads the array.
    Read,
    /// It reads and writes the array.
    Write,
    /// It uses this end of the channel.
    End(End),
}

/// One of the two ends of a channel.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    Sender,
    Receiver,
}

impl End {
    /// Both, at their positions.
    pub const ALL: [Self; 2] = [Self::Sender, Self::Receiver];

    /// The name in the text form.
    pub const fn name(self) -> &'static str {
        ["sender", "receiver"][self as usize]
    }
}

/// An operation on a *channel*: a queue of items, each of some scalars, which a `u32` stands for. Each comment starts
/// with the operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ChannelOp {
    /// `(capacity: u64)`. A new channel with room for at least so many items, and for one at least.
    Make,
    /// `(position: u64, capacity: u64)`, both constants. One of the channels that follow the call's arguments. A
    /// capacity other than 0 is that channel's, and says that the caller uses neither end.
    Given,
    /// `(channel, values...)`. Waits for room, and appends an item. Gives `false`, and drops the item, once either end
    /// is closed.
    Send,
    /// `(channel)`. Waits for an item, and gives `true` and its values, which were sent with these types. Gives `false`
    /// and unspecified values if the receiver is closed, or the sender is and no item is left.
    Receive(Vec<Scalar>),
    /// `(channel)`. Closes an end.
    Close(End),
}

impl ChannelOp {
    /// The word that it starts with in the text form.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Make => "channel",
            Self::Given => "given",
            Self::Send => "send",
            Self::Receive(_) => "receive",
            Self::Close(_) => "close",
        }
    }
}

impl From<ChannelOp> for Op {
    fn from(op: ChannelOp) -> Self {
        Self::Channel(op)
    }
}

impl InstData {
    /// The channels that it uses, each with the end.
    pub fn ends(&self) -> impl Iterator<Item = (Value, End)> {
        let end = |at: usize| match &self.op {
            Op::Channel(ChannelOp::Send) if at == 0 => Some(End::Sender),
            Op::Channel(ChannelOp::Receive(_)) => Some(End::Receiver),
            &Op::Channel(ChannelOp::Close(end)) => Some(end),
            Op::Host(callee) => End::ALL.into_iter().find(|&end| callee.roles[at] == Role::End(end)),
            _ => None,
        };
        self.operands.iter().enumerate().filter_map(move |(at, &operand)| Some((operand, end(at)?)))
    }

    /// The arrays that it may write, unless that is up to a function of the module.
    pub fn written(&self) -> impl Iterator<Item = Value> {
        let writes = |at: usize| match &self.op {
            Op::Store | Op::Accumulate(_) => at == 0,
            Op::Thread(op) => at == 0 && op.writes(),
            Op::Host(callee) | Op::Start(callee) => callee.roles[at] == Role::Write,
            _ => false,
        };
        self.operands.iter().enumerate().filter_map(move |(at, &operand)| writes(at).then_some(operand))
    }
}

impl Function {
    /// Whether a task's region may use a channel that it has not made. Such a task runs beside all others.
    pub fn holds_ends(&self, region: Region) -> bool {
        let is_own = |channel: Value| {
            matches!(self.expression(channel), Some((Op::Channel(ChannelOp::Make), _)))
                && self.is_defined_in(channel, region)
        };
        self.walk(region).any(|inst| self[inst].ends().any(|(channel, _)| !is_own(channel)))
    }

    /// The first instruction that makes or uses a channel.
    pub fn first_channel_use(&self) -> Option<&InstData> {
        let mut all = self.walk(self.body).map(|inst| &self[inst]);
        all.find(|inst| matches!(inst.op, Op::Channel(_)) || inst.ends().next().is_some())
    }
}
