//! Queues. Both their handshakes come straight from registers, so no path runs through one.

use super::{Ports, Stream};
use trefoil_netlist::{Builder, Wire};

/// A deeper queue lies in a block of RAM, and takes three cycles instead of one.
const LUT_RAM_DEPTH: u32 = 32;

impl<'m> Stream<'m> {
    /// The same items, from a queue with room for at least so many. It takes two to pass one in each cycle.
    pub fn queued(self, name: &str, depth: u32) -> Self {
        let depth = depth.next_power_of_two();
        self.queued_in(name, depth, depth == 1)
    }

    fn queued_in(self, name: &str, depth: u32, is_of_registers: bool) -> Self {
        let (m, kind) = (self.m, if is_of_registers { "registers" } else { "queue" });
        let stored = self
            .fields
            .iter()
            .map(|field| field.above(field.low_zeros()).trimmed())
            .filter(|field| field.value().is_none());
        let (stored, fields): (Vec<_>, _) = (stored.collect(), self.fields.clone());
        let word = m.concat(stored.iter().copied());
        let part = m.instance(
            name,
            m.library.module(&format!("{kind}_{depth}x{}", word.width()), |m| {
                build(m, depth, word.width(), is_of_registers)
            }),
        );
        part.feed("in", &["word"], self.with(vec![word]));
        let queued = part.drain("out", &["word"]);
        let mut parts = queued.fields[0].split(stored.iter().map(|field| field.width())).into_iter();
        let mut restore = |field: &Wire<'m>| match field.value() {
            Some(_) => *field,
            None => parts.next().expect("it was stored").raised(field.low_zeros()).resize(field.width()),
        };
        queued.with(fields.iter().map(&mut restore).collect())
    }

    /// A queue that something else keeps from overflowing.
    pub fn pushed(
        m: &'m Builder<'m>,
        name: &str,
        depth: u32,
        pushes: Wire<'m>,
        fields: Vec<Wire<'m>>,
    ) -> Self {
        let items = Self::new(m, name, pushes, fields);
        m.never(pushes & !items.ready, &format!("{name} overflows"));
        items.queued(name, depth)
    }
}

fn build(m: &Builder, depth: u32, width: u32, is_of_registers: bool) {
    m.comment(&format!("A queue of {depth} words of {width} bits."));
    let (input, bits) = (Stream::input(m, "in", &[("word", width)]), depth.ilog2());
    let (word, count) = (input.fields[0], m.state("word_count", bits + 1, 0));
    let pushes = m.named("is_pushed", input.accept(!count.top()));
    let (words, pops) = (m.memory("stored_words", width, depth.into()), m.link("is_popped", 1));
    m.update(count, pushes ^ pops, pops.select(count - 1, count + 1));

    let is_deep = depth > LUT_RAM_DEPTH && width > 0;
    let (write_at, has_any) =
        (m.counter("write_at", bits + u32::from(is_deep), pushes), m.state("has_any", 1, 0));
    words.write(pushes, write_at.resize(bits), word);
    let output = if is_deep {
        let stored = Stream::new(m, "stored", has_any, Vec::new());
        let read_at = m.counter("read_at", bits + 1, stored.moves());
        m.update(has_any, m.truth(true), pushes | stored.moves().select((read_at + 1).ne(write_at), has_any));
        // The blocks lie far apart and answer late. So the reader's handshake must not reach them in the same cycle,
        // and their words must go straight into registers.
        stored.stage("read_word", |advances, _| vec![words.read("read_word", advances, read_at)]).queued_in(
            "late_words",
            2,
            true,
        )
    } else {
        m.update(has_any, m.truth(true), pushes | count.above(1).ne(0) | has_any & !pops);
        let read_at = m.counter("read_at", bits, pops);
        let slot = |at: u32| m.hold("stored_word", !count.top() & write_at.eq(u128::from(at)), word);
        let word = if is_of_registers {
            read_at.pick(&Vec::from_iter((0..depth).map(slot)))
        } else {
            words.peek(read_at)
        };
        Stream::new(m, "out", has_any, vec![word])
    };
    m.assign(pops, output.moves());
    output.output("out", &["word"]);
}
