//! Puts the items that leave a ring back into the order in which they entered.

use super::{Ports, Stream};
use trefoil_netlist::{Builder, Part, Wire};

pub struct Reorder<'m>(Part<'m>);

impl<'m> Reorder<'m> {
    /// For so many items, whose results have so many bits.
    pub fn new(m: &'m Builder, name: &str, size: u32, width: u32) -> Self {
        Self(
            m.instance(name, m.library.module(&format!("reorder_{size}x{width}"), |m| build(m, size, width))),
        )
    }

    /// The same items, when there is room, with a ticket as their first field.
    pub fn admit(&self, items: Stream<'m>) -> Stream<'m> {
        let fields = [vec![self.0.get("next_ticket")], items.fields.clone()].concat();
        let admitted = items.when(self.0.get("has_room")).with(fields);
        self.0.set("is_entering", admitted.moves());
        admitted
    }

    /// Takes an item's results in a cycle in which `leaves` holds, and gives all in order.
    pub fn finish(&self, leaves: Wire<'m>, ticket: Wire<'m>, results: Wire<'m>) -> Stream<'m> {
        [("is_leaving", leaves), ("left_ticket", ticket), ("left_word", results)]
            .into_iter()
            .for_each(|(port, wire)| self.0.set(port, wire));
        self.0.drain("out", &["word"])
    }
}

/// A ticket's top bit tells its lap round the buffer, and is stored with its results. So no place has to be cleared.
fn build(m: &Builder, size: u32, width: u32) {
    m.comment(&format!("Restores the order of up to {size} items."));
    let (always, bits) = (m.truth(true), size.ilog2());
    let (clear_at, seats) =
        (m.state("clear_at", bits + 1, 0), Stream::new(m, "seat", m.input("is_entering", 1), Vec::new()));
    let (is_clearing, newest) = (!clear_at.top(), m.counter("newest_ticket", bits + 1, seats.valid));
    m.update(clear_at, is_clearing, clear_at + 1);
    m.output("next_ticket", newest);
    m.output("has_room", seats.ready & !is_clearing);
    let (places, ticket) =
        (m.memory("stored_words", width + 1, size.into()), m.input("left_ticket", bits + 1));
    let word = (ticket.top() | is_clearing).then(m.input("left_word", width));
    places.write(m.input("is_leaving", 1) | is_clearing, is_clearing.select(clear_at, ticket), word);

    // Reading runs ahead, and starts again from the oldest if that is not there yet.
    let (read_at, oldest, valid) =
        (m.state("read_at", bits + 1, 0), m.state("oldest_ticket", bits + 1, 0), m.state("read_valid", 2, 0));
    let (reads, found) =
        (read_at.ne(newest), m.delay("late_word", places.read("early_word", always, read_at)));
    let results = Stream::new(m, "found", valid.bit(1) & found.bit(0).eq(oldest.top()), vec![found.above(1)]);
    let retries = valid.bit(1) & !results.moves();
    m.update(oldest, results.moves(), oldest + 1);
    m.update(read_at, reads, read_at + 1);
    m.update(read_at, retries, oldest);
    m.update(valid, always, retries.select(0, reads.then(valid.bit(0))));
    seats.queued("seats", size).accept(results.moves());
    results.queued("results", 4).output("out", &["word"]);
}
