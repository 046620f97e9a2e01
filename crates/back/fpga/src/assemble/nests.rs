//! Loops and lanes: their heads, their ends, and the stations between that talk to those.

use super::{Assembler, Items};
use crate::{
    blocks::{
        Stream,
        heads::{self, Return},
        reorder::Reorder,
        sum::fixed_order,
    },
    flow::{Action, Body, Kind, Loop},
    schedule::{Channel, Nest, Work},
};
use foldhash::HashMap;
use trefoil_netlist::{Wire, bits_for};

/// What the stations of one body share.
#[derive(Default)]
pub struct Context<'f, 'g, 'm> {
    pub is_solo: bool,
    nest: Option<(&'f Loop<'g>, &'f Nest<'f, 'g>)>,
    /// The outer items that may be in the loop.
    room: u32,
    /// For each channel that was taken: links for when it is given, and what.
    channels: HashMap<usize, (Wire<'m>, Vec<Wire<'m>>)>,
    /// The frames in use, by the position of their `Acquire`.
    pub frames: HashMap<usize, Stream<'m>>,
    way_back: Option<Return<'m>>,
    /// For a sweep: when its head starts an item's last trip, and a link that tells it to give up.
    head: Option<(Wire<'m>, Wire<'m>)>,
    faults: Option<Stream<'m>>,
}

impl<'f, 'g> Context<'f, 'g, '_> {
    pub fn solo() -> Self {
        Self { is_solo: true, ..Self::default() }
    }

    fn own_loop(&self) -> (&'f Loop<'g>, &'f Nest<'f, 'g>) {
        self.nest.expect("it is the body of a loop")
    }
}

impl<'g, 'm> Assembler<'_, 'g, 'm> {
    /// Takes the step's inputs and then what the nest captures, and gives the step's outputs.
    pub fn nest(&mut self, nest: &Nest<'_, 'g>, room: u32, entering: Stream<'m>) -> Stream<'m> {
        match &nest.step.action {
            Action::Lanes { body, group } => self.lanes(nest, body, *group, entering),
            Action::Loop(inner) => {
                let context = Context {
                    is_solo: inner.kind == Kind::Solo,
                    nest: Some((inner, nest)),
                    room,
                    ..Context::default()
                };
                match inner.kind {
                    Kind::Sweep => self.sweep(context, entering),
                    Kind::Ring { .. } => self.ring(context, entering),
                    Kind::Solo => self.solo(context, entering),
                }
            }
            _ => unreachable!("it has a body"),
        }
    }

    fn lanes(
        &mut self,
        nest: &Nest<'_, 'g>,
        body: &Body<'g>,
        group: u32,
        entering: Stream<'m>,
    ) -> Stream<'m> {
        let (m, hands) = (self.m, heads::deal(entering, self.lanes, group));
        let lane = |(lane, hand)| {
            self.lane = lane;
            let items = m.within(&format!("lane{lane}"), || {
                self.body(&nest.schedule, Items::new(hand, nest.captured.clone()), &mut Context::default())
            });
            let results = self.wires(&items, &body.results);
            items.stream.with(results)
        };
        let results = heads::collect((0..).zip(hands).map(lane).collect(), group);
        self.lane = 0;
        results
    }

    fn sweep(&mut self, mut context: Context<'_, 'g, 'm>, entering: Stream<'m>) -> Stream<'m> {
        let (inner, nest) = context.own_loop();
        let gives_up = self.m.link("gives_up", 1);
        let trips = heads::sweep(entering, gives_up);
        context.head = Some((trips.moves() & trips.fields[2], gives_up));
        let leaves = [inner.index, inner.is_first, inner.mark].into_iter().chain(nest.captured.clone());
        let items = self.body(&nest.schedule, Items::new(trips, leaves), &mut context);

        let (is_last, results) =
            (self.wire(&items, inner.mark), self.wires(&items, &inner.body.results[inner.fault_results..]));
        let terms: Vec<_> = inner.sums.iter().map(|sum| self.wire(&items, sum.term)).collect();
        let mut branches = items.stream.fork(1 + terms.len()).into_iter();
        let results =
            branches.next().expect("there is one more").filter(is_last).with(results).queued("results", 2);
        let totals = inner.sums.iter().zip(terms).zip(branches).map(|((sum, term), branch)| {
            fixed_order(self.operators, (sum.op, sum.ty), sum.is_of_runs, branch.with(vec![term, is_last]))
        });
        // Sums take long, and the other results must wait for them.
        let results = if inner.sums.is_empty() { results } else { results.queued("waiting", context.room) };
        Stream::join(context.faults.into_iter().chain([results]).chain(totals).collect())
    }

    fn ring(&mut self, mut context: Context<'_, 'g, 'm>, entering: Stream<'m>) -> Stream<'m> {
        let (inner, nest) = context.own_loop();
        let (m, widths) =
            (self.m, inner.body.results.iter().map(|result| result.width()).collect::<Vec<_>>());
        let reorder =
            (context.room > 1).then(|| Reorder::new(m, "reorder", context.room, widths.iter().sum()));
        let alone = [vec![m.constant(0, 0)], entering.fields.clone()].concat();
        let (trips, way_back) = heads::ring(
            if let Some(reorder) = &reorder { reorder.admit(entering) } else { entering.with(alone) },
            nest.threads,
        );
        context.way_back = Some(way_back);
        let leaves = [inner.is_first, inner.mark, inner.index].into_iter().chain(nest.captured.clone());
        let items = self.body(&nest.schedule, Items::new(trips, leaves), &mut context);

        let (again, ticket, results) = (
            self.wire(&items, inner.again),
            self.wire(&items, inner.mark),
            self.wires(&items, &inner.body.results),
        );
        let Some(reorder) = reorder else {
            return items.stream.filter(!again).with(results).queued("results", 1);
        };
        let ordered = reorder.finish(items.stream.accept(m.truth(true)) & !again, ticket, m.concat(results));
        let results = ordered.fields[0].split(widths);
        ordered.with(results)
    }

    fn solo(&mut self, mut context: Context<'_, 'g, 'm>, entering: Stream<'m>) -> Stream<'m> {
        let (inner, nest) = context.own_loop();
        let (m, start) = (self.m, entering.fields[0]);
        let sources = [inner.is_first, inner.index]
            .into_iter()
            .chain(inner.body.carries.iter().map(|carry| carry.previous));
        let name = |source: Wire| self.flow.names.get(&source.net).map_or("carried", String::as_str);
        let registers: Vec<_> =
            sources.map(|source| (source.net, m.register(name(source), source.width()))).collect();
        self.steady.extend(registers.iter().copied());
        let (enters, repeats) = (entering.accept(m.truth(true)), m.link("repeats", 1));
        let items = self.body(
            &nest.schedule,
            Items::new(Stream::pushed(m, "trips", 1, enters | repeats, Vec::new()), []),
            &mut context,
        );

        let nexts = [inner.next_index].into_iter().chain(inner.body.carries.iter().map(|carry| carry.next));
        let nexts = [m.truth(false)].into_iter().chain(nexts.map(|next| self.wire(&items, next)));
        registers.iter().zip(nexts).for_each(|(&(_, register), next)| m.update(register, repeats, next));
        m.update(registers[0].1, enters, 1);
        m.update(registers[1].1, enters, start);
        let (again, results) = (self.wire(&items, inner.again), self.wires(&items, &inner.body.results));
        m.assign(repeats, items.stream.valid & again);
        items.stream.filter(!again).with(results)
    }

    /// A station that takes no time, and only talks to another part of its loop.
    pub fn tap(
        &mut self,
        work: &Work,
        channels: &[Channel<'g>],
        items: Items<'m>,
        kept: Vec<Wire<'m>>,
        context: &mut Context<'_, 'g, 'm>,
    ) -> Stream<'m> {
        let (m, (inner, nest), moves) = (self.m, context.own_loop(), items.stream.moves());
        match *work {
            Work::Take(at) => {
                // An item may give in the very cycle in which it takes, and a full queue would not have that.
                let (gives, fields) = (
                    m.link("gives", 1),
                    channels[at]
                        .previous
                        .iter()
                        .map(|source| m.link("given", source.width()))
                        .collect::<Vec<_>>(),
                );
                let (given, is_first) = (
                    Stream::pushed(m, "channel", nest.threads + 1, gives, fields.clone()),
                    self.wire(&items, inner.is_first),
                );
                context.channels.insert(at, (gives, fields));
                let mut outputs: Vec<_> = channels[at].previous.iter().zip(given.fields.clone()).collect();
                outputs.sort_by_key(|(source, _)| source.net);
                let taken = items.stream.when(is_first | given.valid);
                given.accept(moves & !is_first);
                return taken
                    .with(kept.into_iter().chain(outputs.into_iter().map(|(_, field)| field)).collect());
            }
            Work::Give(at) => {
                let (gives, fields) = &context.channels[&at];
                let goes_on = if inner.kind == Kind::Sweep {
                    !self.wire(&items, inner.mark)
                } else {
                    self.wire(&items, inner.again)
                };
                m.assign(*gives, moves & goes_on);
                fields
                    .iter()
                    .zip(self.wires(&items, &channels[at].next))
                    .for_each(|(&link, next)| m.assign(link, next));
            }
            Work::Again => {
                let (way, again) =
                    (context.way_back.take().expect("it is a ring"), self.wire(&items, inner.again));
                let fields =
                    self.wires(&items, &[&[inner.mark, inner.next_index], &nest.captured[..]].concat());
                way.fields.into_iter().zip(fields).for_each(|(link, field)| m.assign(link, field));
                m.assign(way.returns, moves & again);
                m.assign(way.leaves, moves & !again);
            }
            Work::Fault => {
                let ((starts_last, gives_up), is_last) =
                    (context.head.expect("it is a sweep"), self.wire(&items, inner.mark));
                if inner.again.value() == Some(1) {
                    m.assign(gives_up, 0);
                    let none = self.wires(&items, &inner.body.results[..inner.fault_results]);
                    context.faults = Some(Stream::new(m, "no_fault", m.truth(true), none));
                    return items.stream.with(kept);
                }
                let (again, fault) = (
                    self.wire(&items, inner.again),
                    self.wires(&items, &inner.body.results[..inner.fault_results]),
                );
                let [seen, passing] = items.stream.forked();
                // With no last trip on its way, the head is still counting for the item that has ended.
                let (lasts, ends) =
                    (m.state("lasts_on_way", bits_for(context.room + 1), 0), seen.moves() & is_last);
                m.update(lasts, starts_last ^ ends, ends.select(lasts - 1, lasts + 1));
                m.assign(gives_up, seen.valid & !again & !is_last & lasts.eq(0));
                context.faults = Some(seen.filter(is_last).with(fault).queued("faults", context.room));
                return passing.with(kept);
            }
            _ => unreachable!("it is a tap"),
        }
        items.stream.with(kept)
    }
}
