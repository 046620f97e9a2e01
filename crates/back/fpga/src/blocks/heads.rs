//! What starts the trips of loops, and deals items out to lanes.

use super::Stream;
use trefoil_netlist::{Builder, Wire, bits_for};

/// Takes `(start, is_single, penultimate, rest...)`, and gives `(index, is_first, is_last, rest...)` for each trip.
/// After a cycle in which `gives_up` holds, the item that it is counting for ends soon.
pub fn sweep<'m>(entering: Stream<'m>, gives_up: Wire<'m>) -> Stream<'m> {
    let (m, [start, is_single, penultimate]) = (entering.m, entering.parts());
    let (is_busy, index) = (m.state("is_busy", 1, 0), m.register("index", start.width()));
    let [is_first, is_last, has_given_up] =
        ["is_first", "is_last", "has_given_up"].map(|name| m.register(name, 1));
    let trips = Stream::new(m, "trip", is_busy, Vec::new());
    let loads = m.named("loads", !is_busy | trips.ready & is_last);
    m.update(is_busy, loads, entering.valid);
    m.update(has_given_up, gives_up, 1);
    m.update(has_given_up, loads, 0);
    let ends = index.eq(m.hold("penultimate", loads, penultimate)) | has_given_up;
    for (register, next, first) in
        [(index, index + 1, start), (is_first, m.truth(false), m.truth(true)), (is_last, ends, is_single)]
    {
        m.update(register, !is_busy | trips.ready, (!is_busy | is_last).select(first, next));
    }
    let rest = entering.fields[3..].iter().map(|&field| m.hold("captured", loads, field));
    let fields = [index, is_first, is_last].into_iter().chain(rest).collect();
    entering.accept(loads);
    trips.with(fields)
}

/// The way back to the head of a ring.
pub struct Return<'m> {
    /// Links for the fields of an item that goes round again, and for when one does and when one leaves.
    pub fields: Vec<Wire<'m>>,
    pub returns: Wire<'m>,
    pub leaves: Wire<'m>,
}

/// Gives the items that enter and those that return, each with whether it has just entered as its first field.
pub fn ring(entering: Stream, threads: u32) -> (Stream, Return) {
    let (m, link) = (entering.m, |name, width| entering.m.link(name, width));
    let way = Return {
        fields: entering.fields.iter().map(|field| link("back", field.width())).collect(),
        returns: link("returns", 1),
        leaves: link("leaves", 1),
    };
    let (returning, seats) = (
        Stream::pushed(m, "returning", threads, way.returns, way.fields.clone()),
        Stream::new(m, "seat", link("enters", 1), Vec::new()),
    );
    let admits = entering.valid & seats.ready;
    let fields = entering.fields.iter().zip(&returning.fields).map(|(&new, &old)| admits.select(new, old));
    let trips =
        Stream::new(m, "trip", admits | returning.valid, [admits].into_iter().chain(fields).collect());
    m.assign(seats.valid, entering.accept(seats.ready & trips.ready));
    returning.accept(trips.ready & !admits);
    seats.queued("seats", threads).accept(way.leaves);
    (trips.queued("trips", 2), way)
}

/// Whose turn it is among lanes that take `group` items each.
fn turn<'m>(m: &'m Builder, lanes: u32, group: u32, moves: Wire<'m>) -> Wire<'m> {
    let (lane, count) =
        (m.state("lane", bits_for(lanes - 1), 0), m.counter("in_group", group.ilog2(), moves));
    m.update(
        lane,
        moves & count.eq(u128::from(group - 1)),
        lane.eq(u128::from(lanes - 1)).select(0, lane + 1),
    );
    lane
}

pub fn deal(items: Stream, lanes: u32, group: u32) -> Vec<Stream> {
    let (m, lane) = (items.m, turn(items.m, lanes, group, items.moves()));
    let hands: Vec<_> = (0..lanes)
        .map(|at| Stream::new(m, "dealt", items.valid & lane.eq(u128::from(at)), items.fields.clone()))
        .collect();
    items.accept(lane.pick(&hands.iter().map(|hand| hand.ready).collect::<Vec<_>>()));
    hands.into_iter().map(|hand| hand.queued("dealt", 2 * group)).collect()
}

/// Undoes [`deal`].
pub fn collect(hands: Vec<Stream>, group: u32) -> Stream {
    let (m, hands) = (
        hands[0].m,
        hands.into_iter().map(|hand| hand.queued("done", (2 * group).max(16))).collect::<Vec<_>>(),
    );
    let collected = Stream::new(m, "collected", m.link("is_collected", 1), Vec::new());
    let lane = turn(m, hands.len() as u32, group, collected.moves());
    let fields = (0..hands[0].fields.len())
        .map(|at| lane.pick(&hands.iter().map(|hand| hand.fields[at]).collect::<Vec<_>>()))
        .collect();
    m.assign(collected.valid, lane.pick(&hands.iter().map(|hand| hand.valid).collect::<Vec<_>>()));
    (0..).zip(hands).for_each(|(at, hand)| {
        hand.accept(collected.ready & lane.eq(at));
    });
    collected.with(fields).queued("collected", 2)
}
