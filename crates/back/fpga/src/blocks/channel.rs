//! A queue whose ends can be closed, and which several steps and accelerators may use.

use super::Stream;
use trefoil_netlist::{Builder, Wire, bits_for};

/// What users do with one end. A request that moves is answered in the same cycle.
pub struct Port<'m> {
    /// `(whether it waits, fields...)`.
    pub requests: Stream<'m>,
    /// Links: whether the item was sent or received, and the fields received.
    pub answer: Vec<Wire<'m>>,
    pub closes: Wire<'m>,
}

impl<'m> Port<'m> {
    /// That of a user who only closes the end.
    pub fn closing(m: &'m Builder<'m>, closes: Wire<'m>) -> Self {
        Self { requests: Stream::never(m, 1), answer: Vec::new(), closes }
    }

    /// One for several, who take turns.
    pub fn shared(m: &'m Builder<'m>, ports: Vec<Self>) -> Self {
        let closes = m.any(ports.iter().map(|port| port.closes)).resize(1);
        let widths =
            (0..).map_while(|at| ports.iter().filter_map(|port| Some(port.answer.get(at)?.width())).max());
        let answer: Vec<_> = widths.map(|width| m.link("answer", width)).collect();
        ports
            .iter()
            .flat_map(|port| port.answer.iter().zip(&answer))
            .for_each(|(&link, &word)| m.assign(link, word));
        let count = ports.iter().map(|port| port.requests.fields.len()).max().unwrap_or(1);
        Self {
            requests: Stream::any(m, ports.into_iter().map(|port| port.requests).collect(), count),
            answer,
            closes,
        }
    }
}

/// Each item of `opens` empties the queue, and opens its ends. An abort closes the sender.
pub fn channel<'m>(
    capacity: u32,
    opens: Stream<'m>,
    [sender, receiver]: [Port<'m>; 2],
    is_aborted: Wire<'m>,
) {
    let (m, depth) = (opens.m, capacity.max(2).next_power_of_two());
    let [has_no_sender, has_no_receiver] =
        ["has_no_sender", "has_no_receiver"].map(|name| m.state(name, 1, 0));
    let (is_open, count) = (!has_no_sender & !has_no_receiver, m.state("item_count", bits_for(depth + 4), 0));
    let wanted = receiver.answer.iter().skip(1).map(|link| link.width());
    let fields =
        sender.requests.fields[1..].iter().zip(wanted).map(|(field, width)| field.resize(width)).collect();
    let sent = sender.requests.filter(is_open).with(fields);
    let (pushes, items) = (sent.moves(), sent.queued("items", depth));
    sender.answer.into_iter().for_each(|link| m.assign(link, is_open));

    let answer = [items.valid & !has_no_receiver]
        .into_iter()
        .chain(items.fields.clone())
        .chain(std::iter::repeat(m.truth(false)));
    receiver.answer.into_iter().zip(answer).for_each(|(link, word)| m.assign(link, word));
    let (is_asked, waits) = (receiver.requests.valid, receiver.requests.fields[0].resize(1));
    receiver.requests.accept(items.valid | has_no_receiver | has_no_sender & count.eq(0) | !waits);
    let pops = items.accept(is_asked | opens.valid);
    m.update(count, pushes ^ pops, pops.select(count - 1, count + 1));

    let opens = opens.accept(count.eq(0));
    for (is_closed, closes) in
        [(has_no_sender, sender.closes | is_aborted), (has_no_receiver, receiver.closes)]
    {
        m.update(is_closed, opens | closes, closes);
    }
}
