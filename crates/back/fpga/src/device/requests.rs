//! Host functions and [`Service`]s that accelerators wait for. None that may wait for a channel holds the others up.

use crate::{
    interface::reply_places,
    links::Link,
    tasks::{Outside, QUEUE_ITEMS, Service},
};
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    task::{Poll, ready},
    thread::JoinHandle,
};
use trefoil_ir::{ChannelOp, End, Error, Result, Role};
use trefoil_runtime::{
    Argument, Channels, Copies, DeviceState, Given, HostCall, Item, Pipe, Program, Recent, Results,
    lacks_channel,
};

pub struct Requests<'a> {
    program: &'a Program,
    state: &'a DeviceState,
    given: Vec<Given>,
    channels: Channels,
    recent: Recent,
    open: Vec<Request>,
    /// By their askers.
    rests: HashMap<u32, VecDeque<u64>>,
    /// By their tickets.
    faults: Vec<Error>,
    pumps: HashMap<u64, Pump>,
    is_aborted: bool,
    /// Whether the dispatcher waits for an order.
    pub wants_order: bool,
    /// What the core's register holds.
    pub last_asker: Option<u32>,
}

struct Request {
    asker: u32,
    call: HostCall,
    words: Vec<u64>,
    /// That of a host function with ends of channels, once it runs.
    thread: Option<JoinHandle<(Result<Results>, Copies)>>,
    /// The items that are yet to be drained, once they are read.
    items: Option<VecDeque<Item>>,
}

#[derive(Default)]
struct Pump {
    /// The last items that went in, which may still be on their way.
    filled: VecDeque<Item>,
    /// Whether the program wants no more of them, or has sent its last.
    is_over: bool,
}

impl<'a> Requests<'a> {
    pub fn new(
        program: &'a Program,
        state: &'a DeviceState,
        outside: &Outside,
        arguments: &[Argument],
    ) -> Result<Self> {
        let given = Given::among(arguments);
        if outside.given > given.len() as u64 {
            return Err(lacks_channel(given.len() as u64));
        }
        // What was sent before a fault must still get out.
        let spared = |(position, given): (u64, &Given)| {
            Argument::Channel(Given {
                ends: if outside.outlets.contains(&position) { &[] } else { given.ends },
                ..given.clone()
            })
        };
        let channels = Channels::new(&Vec::from_iter((0..).zip(&given).map(spared)));
        let (recent, open, rests, faults, pumps, is_aborted, wants_order, last_asker) = Default::default();
        Ok(Self {
            program,
            state,
            given,
            channels,
            recent,
            open,
            rests,
            faults,
            pumps,
            is_aborted,
            wants_order,
            last_asker,
        })
    }

    pub fn open(&mut self, asker: u32, call: HostCall, words: Vec<u64>) {
        match Service::of(&call.callee) {
            Some(Service::NextOrder) => self.wants_order = true,
            _ => self.open.push(Request { asker, call, words, thread: None, items: None }),
        }
    }

    /// Does what can be done without waiting, and gives the replies that are due, each with its asker.
    pub fn advance(&mut self, link: &mut dyn Link) -> Vec<(u32, u64)> {
        let mut replies = Vec::new();
        for mut request in std::mem::take(&mut self.open) {
            match self.poll(&mut request, link) {
                Poll::Pending => self.open.push(request),
                Poll::Ready(Ok(results)) => {
                    let mut words = reply(&request.call.callee.results, &results);
                    replies.extend(words.pop_front().map(|first| (request.asker, first)));
                    self.rests.insert(request.asker, words);
                }
                Poll::Ready(Err(error)) => {
                    replies.push((request.asker, 2 * self.faults.len() as u64 + 1));
                    self.faults.push(error);
                }
            }
        }
        replies
    }

    pub fn rest_of_reply(&mut self, asker: u32) -> u64 {
        self.rests.get_mut(&asker).and_then(VecDeque::pop_front).unwrap_or_default()
    }

    pub fn fault(&self, ticket: u64) -> Error {
        self.faults
            .get(ticket as usize)
            .cloned()
            .unwrap_or_else(|| Error::Internal(format!("the core has made the fault {ticket} up")))
    }

    pub fn abort(&mut self) {
        self.is_aborted = true;
        self.channels.abort();
    }

    /// Ends the call. If it has failed, its channels are closed, and host functions may still be running.
    pub fn finish(&mut self, outcome: Result<Results>) -> Result<Results> {
        if outcome.is_err() {
            self.abort();
            self.given.iter().for_each(Given::close);
        }
        self.open.drain(..).filter_map(|request| request.thread).for_each(|thread| _ = thread.join());
        outcome.map_err(|error| self.channels.blame.cause_of(error))
    }

    fn poll(&mut self, request: &mut Request, link: &mut dyn Link) -> Poll<Result<Vec<u64>>> {
        let Some(service) = Service::of(&request.call.callee) else { return self.call_host(request, link) };
        let (callee, words) = (&request.call.callee, &request.words);
        let mut results = vec![0; callee.results.len()];
        let op = match (service, callee.roles[0]) {
            (Service::Make, _) => ChannelOp::Make,
            (Service::Send, _) => ChannelOp::Send,
            (Service::Receive, _) => ChannelOp::Receive(callee.results[1..].to_vec()),
            (Service::Close, Role::End(end)) => ChannelOp::Close(end),
            _ => return self.pump(service, request, link).map_ok(|result| vec![result]),
        };
        self.channels.poll(&mut self.recent, &op, words, &mut results).map_ok(|()| results)
    }

    fn call_host(&mut self, request: &mut Request, link: &mut dyn Link) -> Poll<Result<Vec<u64>>> {
        let (Request { call, words, .. }, ledger) = (&*request, self.state.ledger());
        let (outcome, copies) = match request.thread {
            Some(ref thread) if !thread.is_finished() => return Poll::Pending,
            Some(_) => {
                request.thread.take().and_then(|thread| thread.join().ok()).expect("its panics are caught")
            }
            None => {
                let mut copies = call.copy_in(words, |slice, to| {
                    ledger.count_to_host(to.len() as u64);
                    link.read_memory(words[slice.operand] + slice.bytes.start, to)
                })?;
                let ends =
                    words.iter().zip(&call.callee.roles).filter(|(_, role)| matches!(role, Role::End(_)));
                let pipes: HashMap<u64, Arc<Pipe>> =
                    ends.map(|(&channel, _)| (channel, self.channels.pipe(channel))).collect();
                let (program, own_call, words) = (self.program.clone(), call.clone(), words.clone());
                let blame = self.channels.blame.clone();
                let run = move || {
                    let pipe = |channel| pipes[&channel].clone();
                    (blame.watch(|| own_call.run(&program, &words, copies.arrays(), pipe)), copies)
                };
                if call.holds_ends() {
                    let thread = std::thread::Builder::new().name("trefoil-host".into()).spawn(run);
                    request.thread = Some(thread.map_err(|error| {
                        Error::Unavailable(format!("cannot start a task's thread: {error}"))
                    })?);
                    return Poll::Pending;
                }
                run()
            }
        };
        let results = outcome?.iter().map(|result| result.bits()).collect();
        copies.copy_out(|slice, from| {
            ledger.count_to_device(from.len() as u64);
            link.write_memory(request.words[slice.operand] + slice.bytes.start, from)
        })?;
        Poll::Ready(Ok(results))
    }

    fn pump(&mut self, service: Service, request: &mut Request, link: &mut dyn Link) -> Poll<Result<u64>> {
        let (pipe, pump) =
            (self.channels.pipe(request.words[0]), self.pumps.entry(request.words[0]).or_default());
        let ledger = self.state.ledger();
        match (service, &request.words[1..]) {
            (Service::Fill, &[address, _, bytes, fields]) if !pump.is_over => {
                let (room, mut words) = ((bytes / 8 / fields) as usize, Vec::new());
                let more =
                    std::iter::from_fn(
                        || if let Poll::Ready(item) = pipe.poll_receive() { item } else { None },
                    );
                let Some(first) = ready!(pipe.poll_receive()) else { return Poll::Ready(Ok(0)) };
                pump.filled.drain(..pump.filled.len().saturating_sub(2 * QUEUE_ITEMS as usize));
                for item in [first].into_iter().chain(more).take(room) {
                    words.extend((0..fields as usize).map(|at| item.get(at).copied().unwrap_or(0)));
                    pump.filled.push_back(item);
                }
                link.write_memory(address, bytemuck::cast_slice::<u64, u8>(&words))?;
                ledger.count_to_device(8 * words.len() as u64);
                return Poll::Ready(Ok(words.len() as u64 / fields));
            }
            (Service::Drain, &[address, _, bytes, fields]) => {
                if request.items.is_none() {
                    let mut words = vec![0_u64; bytes as usize / 8];
                    link.read_memory(address, bytemuck::cast_slice_mut(&mut words))?;
                    ledger.count_to_host(bytes);
                    request.items = Some(words.chunks(fields as usize).map(Item::from).collect());
                }
                let items = request.items.get_or_insert_default();
                if self.is_aborted {
                    pipe.deliver(items.drain(..));
                }
                while let Some(item) = items.front()
                    && ready!(pipe.poll_send(item))
                {
                    items.pop_front();
                }
                return Poll::Ready(Ok((!End::ALL.into_iter().any(|end| pipe.is_closed(end))).into()));
            }
            (Service::StopFilling | Service::Seal, _) => pump.is_over = true,
            (Service::GiveBack, &[count]) => {
                pipe.give_back(pump.filled.drain(pump.filled.len().saturating_sub(count as usize)..))
            }
            (Service::EndDraining, _) if pump.is_over => pipe.close(End::Sender),
            _ => {}
        }
        Poll::Ready(Ok(0))
    }
}

/// The words of a reply with these results.
pub fn reply(types: &[trefoil_ir::Scalar], results: &[u64]) -> VecDeque<u64> {
    let (places, count) = reply_places(types);
    let mut words = VecDeque::from(vec![0; count]);
    places.into_iter().zip(results).for_each(|((word, low), result)| words[word] |= result << low);
    words
}
