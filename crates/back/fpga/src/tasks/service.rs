//! What a circuit needs beside the IR's operations. Each has the form of a host function, which passes leave alone.

use std::sync::Arc;
use trefoil_ir::{Builder, Callee, End, Error, Function, Op, Result, Role, Scalar, Value, Values};

/// Each comment starts with the operands. A *ring* is a slice of `u64`s, and how many of those an item takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// `(queue, capacity)`, both constants. Empties a queue on the chip, and opens its ends.
    Open,
    /// `(queue, waits)`. As `Receive`, but unless it waits, it also gives `false` for an empty queue.
    Poll,
    /// The operations on a channel that the host keeps.
    Make,
    Send,
    Receive,
    Close,
    /// `(channel, ring)`. Waits for items, copies those that there are, and gives their number. It is 0 at the end.
    Fill,
    /// `(channel, ring)`. Sends all items, and gives whether both ends are still open.
    Drain,
    /// `(channel)`. From now on, `Fill` gives 0.
    StopFilling,
    /// `(channel, count)`. The last so many items that were filled in have not been received.
    GiveBack,
    /// `(channel)`. The program has closed the sender, behind items that are still on their way.
    Seal,
    /// `(channel)`. All items were drained.
    EndDraining,
    /// Gives the next [`Order`](super::Order) of a creator on the host.
    NextOrder,
}

impl Service {
    const ALL: [Self; 13] = {
        use Service::*;
        [
            Open,
            Poll,
            Make,
            Send,
            Receive,
            Close,
            Fill,
            Drain,
            StopFilling,
            GiveBack,
            Seal,
            EndDraining,
            NextOrder,
        ]
    };

    /// The program's own host functions count up from 0.
    fn number(self) -> u32 {
        u32::MAX - self as u32
    }

    pub fn of(callee: &Callee) -> Option<Self> {
        Self::ALL.into_iter().find(|service| service.number() == callee.number)
    }

    /// A text may give a host function any number, and must not pass for a service by that.
    pub fn check_absent(f: &Function) -> Result<()> {
        f.walk(f.body).try_for_each(|inst| match &f[inst].op {
            Op::Host(callee) if Self::of(callee).is_some() => {
                Err(Error::invalid(&callee.loc, format!("no host function has the number {}", callee.number)))
            }
            _ => Ok(()),
        })
    }

    /// Whether an operation makes the circuit wait for the host, or for its own queue to empty.
    pub fn is_slow(op: &Op) -> bool {
        matches!(op, Op::Host(callee) if Self::of(callee) != Some(Self::Poll))
    }

    /// `end` is that of the channel which the first operand is.
    pub fn call(self, b: &mut Builder, end: Option<End>, operands: &[Value], results: &[Scalar]) -> Values {
        let role = |(at, &operand): (usize, &Value)| match end {
            Some(end) if at == 0 => Role::End(end),
            _ if !b.ty(operand).is_array() => Role::Value,
            _ if self == Self::Fill => Role::Write,
            _ => Role::Read,
        };
        let (roles, loc) = (operands.iter().enumerate().map(role).collect(), b.loc.clone());
        let callee =
            Callee { name: format!("{self:?}"), number: self.number(), roles, results: results.into(), loc };
        b.push(Op::Host(Arc::new(callee)), operands, &[])
    }
}
