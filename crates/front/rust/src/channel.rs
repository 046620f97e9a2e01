//! Channels, and who owns their ends.
//!
//! An end closes when it is dropped, so lowering follows moves as rustc does: each owner has a flag, which a move clears.
//! A move happens where a value gets its new owner, so reading one needs no care.

use crate::{
    Type,
    lowerer::{Flow, Lowerer},
    memory::assemble,
    val::{Place, Val},
};
use std::ops::Range;
use trefoil_ir::{ChannelOp, Compare, End, Region, Value, Variable};

/// An owner of an end.
#[derive(Clone, Copy)]
pub struct EndVal {
    pub end: End,
    pub item: &'static Type,
    channel: Variable,
    is_owned: Variable,
    /// Where those are declared.
    region: Region,
}

impl EndVal {
    pub fn is(&self, other: &Self) -> bool {
        self.is_owned == other.is_owned
    }
}

impl Lowerer {
    /// `channel::<T>(capacity)`
    pub fn new_channel(&mut self, item: &'static Type, capacity: Val) -> Flow {
        let capacity = self.scalar(capacity)?;
        let has_room = self.compare_int(Compare::Ne, capacity, 0);
        self.assert(has_room, "a channel's capacity must be at least 1");
        let (channel, yes) = (self.b.op(ChannelOp::Make.into(), &[capacity]), self.b.literal(true));
        Ok(Val::tuple(End::ALL.map(|end| Val::End(self.new_owner(end, item, [channel, yes])))))
    }

    /// An owner in the current scope, from a channel and whether the end is its own.
    pub fn new_owner(&mut self, end: End, item: &'static Type, [channel, is_owned]: [Value; 2]) -> EndVal {
        let [channel, is_owned] = [self.b.declare(end.name(), channel), self.b.declare("is_owned", is_owned)];
        let region = self.b.open_regions()[self.region_depth()];
        self.owners.push(EndVal { end, item, channel, is_owned, region });
        self.owners[self.owners.len() - 1]
    }

    pub fn send(&mut self, sender: Val, item: Val) -> Flow {
        let (sender, item) = (self.end(sender)?, self.referent(item)?);
        let mut operands = vec![self.channel_of(sender)];
        self.flatten(sender.item, Some(&item), &mut operands)
            .expect("an item that is not bulky is all scalars");
        Ok(self.b.op(ChannelOp::Send.into(), &operands).into())
    }

    /// Whether an item has come, and that.
    pub fn receive(&mut self, receiver: EndVal) -> (Value, Val) {
        let (channel, mut types) = (self.channel_of(receiver), Vec::new());
        receiver.item.each_scalar(0, &mut |scalar, _| types.push(scalar));
        let mut results = self.b.push(ChannelOp::Receive(types).into(), &[channel], &[]).into_iter();
        let mut next = || results.next().expect("each scalar has a result");
        (next(), assemble(receiver.item, 0, &mut |_, _| next()))
    }

    /// The end behind any references.
    pub fn end(&mut self, val: Val) -> Flow<EndVal> {
        match self.referent(val)? {
            Val::End(end) if end.item.is_bulky() => {
                self.refuse("a channel of items with so many parts", "send the elements one by one")
            }
            Val::End(end) => Ok(end),
            _ => self.unexpected(),
        }
    }

    pub fn channel_of(&mut self, owner: EndVal) -> Value {
        self.b.get(owner.channel)
    }

    /// Moves an end out of its owner, and gives its channel and whether it was there.
    pub fn move_out(&mut self, owner: EndVal) -> [Value; 2] {
        let owner = self.within_task(owner);
        self.empty(owner)
    }

    fn empty(&mut self, owner: EndVal) -> [Value; 2] {
        let (parts, no) = ([self.b.get(owner.channel), self.b.get(owner.is_owned)], self.b.literal(false));
        self.b.set(owner.is_owned, no);
        parts
    }

    /// A task that moves an end of its creator's has captured that, from its start to its end.
    fn within_task(&mut self, owner: EndVal) -> EndVal {
        let Some(depth) =
            self.tasks.depth().filter(|&depth| self.b.open_regions()[..depth].contains(&owner.region))
        else {
            return owner;
        };
        if let Some(own) = self.tasks.adopted(&owner) {
            return own;
        }
        let task = self.tasks.leave();
        let outer = self.within_task(owner);
        let no = self.b.literal(false);
        let parts = self.b.at_depth(depth - 1, |b| {
            let parts = [b.get(outer.channel), b.get(outer.is_owned)];
            b.set(outer.is_owned, no);
            parts
        });
        let [channel, is_owned] =
            self.b.at_depth(depth, |b| parts.map(|part| b.declare(owner.end.name(), part)));
        let own = EndVal { channel, is_owned, region: self.b.open_regions()[depth], ..owner };
        self.tasks.reenter(task, (owner, own));
        own
    }

    /// The value, with each of its ends moved to a new owner.
    pub fn take_over(&mut self, val: Val) -> Val {
        match val {
            _ if !val.has_end() => val,
            Val::End(old) => Val::End(self.succeed(old)),
            Val::Group(group, parts) => Val::Group(group, self.take_all(parts.iter().cloned())),
            Val::Closure(closure) => Val::Closure(closure.map_values(|val| self.take_over(val)).into()),
            Val::Iter(mut items) => {
                items.ends.iter_mut().for_each(|owner| *owner = self.succeed(*owner));
                Val::Iter(items)
            }
            Val::Option(is_some, Some(payload)) => Val::option(is_some, self.take_over((*payload).clone())),
            _ => val,
        }
    }

    pub fn take_all<C: FromIterator<Val>>(&mut self, vals: impl IntoIterator<Item = Val>) -> C {
        vals.into_iter().map(|val| self.take_over(val)).collect()
    }

    /// Leaves a value to be dropped with the temporaries.
    pub fn discard(&mut self, val: Val) -> Val {
        self.take_over(val);
        Val::unit()
    }

    fn succeed(&mut self, old: EndVal) -> EndVal {
        let parts = self.move_out(old);
        self.new_owner(old.end, old.item, parts)
    }

    /// Reads a place that is about to be written. A task only borrows that, so it captures no end.
    pub fn vacate(&mut self, place: &Place) -> Flow {
        Ok(match self.read(place)? {
            Val::End(old) => {
                let parts = self.empty(old);
                Val::End(self.new_owner(old.end, old.item, parts))
            }
            val => val,
        })
    }

    /// `owner = new`
    pub fn assign_end(&mut self, owner: EndVal, new: EndVal) {
        let [channel, is_owned] = self.move_out(new);
        self.close(owner);
        self.b.set(owner.channel, channel);
        self.b.set(owner.is_owned, is_owned);
    }

    /// Lowers an expression, and then drops the ends that have got owners in it, but for those in its value.
    pub fn owning(&mut self, lower: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let outer = self.owners.len();
        let val = lower(self).inspect_err(|_| self.owners.truncate(outer))?;
        let inner = outer..self.owners.len();
        let val = self.take_over(val);
        self.end_owners(inner);
        Ok(val)
    }

    /// Drops the ends of some owners, which then go.
    pub fn end_owners(&mut self, positions: Range<usize>) {
        self.drop_owners(positions.clone());
        self.owners.drain(positions);
    }

    /// Drops the ends of some owners, on a way out of their scopes.
    pub fn drop_owners(&mut self, positions: Range<usize>) {
        positions.rev().for_each(|at| self.close(self.owners[at]));
    }

    /// Closes an end, if its owner still has it.
    pub fn close(&mut self, owner: EndVal) {
        if self.b.open_regions().contains(&owner.region) {
            let [channel, is_owned] = [owner.channel, owner.is_owned].map(|variable| self.b.get(variable));
            self.b.if_else(
                is_owned,
                |b| b.push(ChannelOp::Close(owner.end).into(), &[channel], &[]).to_vec(),
                |_| Vec::new(),
            );
        }
    }
}
