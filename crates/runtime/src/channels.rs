//! The channels of one call, by the numbers that stand for them.

use crate::{Argument, Blame, Pipe};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Poll,
};
use trefoil_ir::{ChannelOp, End, Error, Loc, Result};

/// A channel that a call or a host function gets.
#[derive(Clone, Debug)]
pub struct Given {
    /// Its items.
    pub pipe: Arc<Pipe>,
    /// The ends that are the callee's. A fault closes them.
    pub ends: &'static [End],
}

impl Given {
    /// One end of a channel.
    pub fn end(pipe: Arc<Pipe>, end: End) -> Self {
        Self { pipe, ends: &End::ALL[end as usize..][..1] }
    }

    /// Those among a call's arguments.
    pub fn among(arguments: &[Argument]) -> Vec<Self> {
        let given = |argument: &Argument| {
            if let Argument::Channel(given) = argument { Some(given.clone()) } else { None }
        };
        arguments.iter().filter_map(given).collect()
    }

    /// Closes the callee's ends.
    pub fn close(&self) {
        self.ends.iter().for_each(|&end| self.pipe.close(end));
    }
}

/// All the channels that a call was given, and those that it has made and not closed.
pub struct Channels {
    given: Vec<Given>,
    made: Mutex<Made>,
    /// For the host functions that hold ends.
    pub blame: Arc<Blame>,
}

#[derive(Default)]
struct Made {
    pipes: HashMap<u32, Arc<Pipe>>,
    next: u32,
    is_aborted: bool,
}

/// The channels that one task has used last, so that it need not ask for each item.
#[derive(Default)]
pub struct Recent([Option<(u32, Arc<Pipe>)>; 8]);

impl Channels {
    /// Those of a call with these arguments.
    pub fn new(arguments: &[Argument]) -> Self {
        Self { given: Given::among(arguments), made: Mutex::default(), blame: Arc::default() }
    }

    fn made(&self) -> MutexGuard<'_, Made> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether somebody outside the call may use a channel.
    pub fn is_given(&self, channel: u64) -> bool {
        channel < self.given.len() as u64
    }

    /// The queue of a channel. A number that stands for none is like a channel that was closed.
    pub fn pipe(&self, channel: u64) -> Arc<Pipe> {
        let given = self.given.get(channel as usize).map(|given| given.pipe.clone());
        given.or_else(|| self.made().pipes.get(&(channel as u32)).cloned()).unwrap_or_else(|| {
            let pipe = Pipe::new(1);
            End::ALL.into_iter().for_each(|end| pipe.close(end));
            Arc::new(pipe)
        })
    }

    /// Does an operation on the bits of its operands, unless that has to wait, and sets those of its results.
    pub fn poll(
        &self,
        recent: &mut Recent,
        op: &ChannelOp,
        operands: &[u64],
        results: &mut [u64],
    ) -> Poll<Result<()>> {
        match op {
            ChannelOp::Make => results[0] = self.make(operands[0]).into(),
            ChannelOp::Given if self.is_given(operands[0]) => results[0] = operands[0],
            ChannelOp::Given => return Poll::Ready(Err(lacks_channel(operands[0]))),
            ChannelOp::Send => {
                results[0] =
                    std::task::ready!(self.recall(recent, operands[0]).poll_send(&operands[1..])).into()
            }
            ChannelOp::Receive(types) => {
                let item = std::task::ready!(self.recall(recent, operands[0]).poll_receive());
                results[0] = item.is_some().into();
                let mut words = item.into_iter().flatten();
                for (result, &ty) in results[1..].iter_mut().zip(types) {
                    *result = trefoil_ir::Constant::from_bits(ty, words.next().unwrap_or(0)).bits();
                }
            }
            &ChannelOp::Close(end) => {
                let pipe = self.recall(recent, operands[0]);
                pipe.close(end);
                if End::ALL.into_iter().all(|end| pipe.is_closed(end)) {
                    self.made().pipes.remove(&(operands[0] as u32));
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Closes all the call's ends, and those of channels yet to come. Says whether that was done before.
    pub fn abort(&self) -> bool {
        self.blame.take();
        let mut made = self.made();
        if std::mem::replace(&mut made.is_aborted, true) {
            return true;
        }
        self.given.iter().for_each(Given::close);
        made.pipes.drain().for_each(|(_, pipe)| Given { pipe, ends: &End::ALL }.close());
        false
    }

    fn make(&self, capacity: u64) -> u32 {
        let mut made = self.made();
        let channel = loop {
            made.next = made.next.wrapping_add(1);
            if !self.is_given(made.next.into()) && !made.pipes.contains_key(&made.next) {
                break made.next;
            }
        };
        if !made.is_aborted {
            made.pipes.insert(channel, Arc::new(Pipe::new(capacity)));
        }
        channel
    }

    fn recall<'r>(&self, recent: &'r mut Recent, channel: u64) -> &'r Pipe {
        let slot = &mut recent.0[channel as usize % recent.0.len()];
        slot.take_if(|(known, _)| *known != channel as u32);
        &slot.get_or_insert_with(|| (channel as u32, self.pipe(channel))).1
    }
}

/// The error for a program that asks for a channel which the call was not given.
pub fn lacks_channel(position: u64) -> Error {
    let message =
        format!("the program takes a channel, number {position}, which only Rust or Java can give it");
    Error::invalid(&Loc::default(), message)
}
