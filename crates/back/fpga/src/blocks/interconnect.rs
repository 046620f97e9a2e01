//! Lets the accelerators within a module share its way to memory.

use super::{Ports, Stream};
use trefoil_netlist::{Builder, Part, Wire};

/// The most bursts of either kind that are under way. A deeper queue would show an owner too late.
const OUTSTANDING: u32 = 32;
const BURST: [&str; 2] = ["address", "length"];
const BEAT: [&str; 3] = ["word", "strobes", "last"];

/// A way to memory, which answers reads in order, and writes too.
pub struct Bus<'m> {
    /// Bursts, as `(first word's address, beats less one)`.
    pub reads: Stream<'m>,
    pub writes: Stream<'m>,
    /// `(word, strobes, whether it is the last of its burst)`.
    pub beats: Stream<'m>,
    /// Of links: `(word, whether it is the last of its burst)`. Its owner has accepted it already.
    pub words: Stream<'m>,
    /// A link for when a burst has been written.
    pub is_written: Wire<'m>,
}

impl<'m> Bus<'m> {
    /// A stream for [`words`](Self::words), and the same for its owner to accept.
    pub fn words(m: &'m Builder<'m>, width: u32) -> [Stream<'m>; 2] {
        let own = Stream::new(
            m,
            "word",
            m.link("has_word", 1),
            vec![m.link("bus_word", width), m.link("is_last_word", 1)],
        );
        [Stream { fields: own.fields.clone(), ..own }, own]
    }

    /// Makes it ports of the module.
    pub fn output(self, name: &str) {
        let (m, port) = (self.reads.m, |suffix: &str| format!("{name}_{suffix}"));
        self.reads.output(&port("read"), &BURST);
        self.writes.output(&port("write"), &BURST);
        self.beats.output(&port("beat"), &BEAT);
        m.output(&port("takes_word"), self.words.ready);
        let links = [self.words.valid, self.words.fields[0], self.words.fields[1], self.is_written];
        links
            .into_iter()
            .zip(Self::INPUTS)
            .for_each(|(link, suffix)| m.assign(link, m.input(&port(suffix), link.width())));
    }

    const INPUTS: [&'static str; 4] = ["has_word", "word", "is_last", "is_written"];

    /// The other end of that, if the part has it.
    pub fn of(part: &Part<'m>, name: &str, width: u32) -> Option<Self> {
        let (m, port) = (part.builder, |suffix: &str| format!("{name}_{suffix}"));
        let takes_word = Some(part.get(&port("takes_word"))).filter(|wire| wire.width() > 0)?;
        let ([words, own], is_written) = (Self::words(m, width), m.link("is_written", 1));
        own.accept(takes_word);
        let links = [words.valid, words.fields[0], words.fields[1], is_written];
        links.into_iter().zip(Self::INPUTS).for_each(|(link, suffix)| part.set(&port(suffix), link));
        let [reads, writes] = ["read", "write"].map(|channel| part.drain(&port(channel), &BURST));
        Some(Self { reads, writes, beats: part.drain(&port("beat"), &BEAT), words, is_written })
    }

    fn unused(m: &'m Builder<'m>, width: u32) -> Self {
        let [words, own] = Self::words(m, width);
        own.accept(m.truth(true));
        let [reads, writes, beats] =
            [BURST.len(), BURST.len(), BEAT.len()].map(|fields| Stream::never(m, fields));
        Self { reads, writes, beats, words, is_written: m.link("is_written", 1) }
    }

    /// One for any number, whose bursts take turns.
    pub fn shared(m: &'m Builder<'m>, mut buses: Vec<Self>, width: u32) -> Self {
        if buses.len() < 2 {
            return buses.pop().unwrap_or_else(|| Self::unused(m, width));
        }
        let (mut reads, mut writes, mut beats, mut answers, mut receipts) =
            (vec![], vec![], vec![], vec![], vec![]);
        let plain = |bursts: Stream<'m>| Stream { fields: bursts.fields[..BURST.len()].to_vec(), ..bursts };
        for bus in buses {
            reads.push(plain(bus.reads));
            writes.push(plain(bus.writes));
            beats.push(bus.beats);
            answers.push(bus.words);
            receipts.push(bus.is_written);
        }
        let [(reads, readers), (writes, writers)] =
            [("read", reads), ("write", writes)].map(|(name, bursts)| {
                let bursts = Stream::merge(bursts, |_| m.truth(false)).queued(&format!("{name}_bursts"), 2);
                let owner = bursts.fields[2];
                bursts.with_receipts(&format!("{name}_owners"), OUTSTANDING, vec![owner])
            });

        let ([words, own], reader) = (Self::words(m, width), readers.fields[0]);
        let is_taken = own
            .accept(readers.valid & reader.pick(&Vec::from_iter(answers.iter().map(|answer| answer.ready))));
        for (at, answer) in (0..).zip(answers) {
            m.assign(answer.valid, words.valid & readers.valid & reader.eq(at));
            answer.fields.iter().zip(&words.fields).for_each(|(&link, &field)| m.assign(link, field));
        }
        readers.accept(is_taken & words.fields[1]);

        // The memory may want a burst's beats before it takes the address.
        let [writes, order] = writes.registered("ordered").forked();
        let (owner, is_written) = (order.fields[2], m.link("is_written", 1));
        let order = order.with(vec![owner]).queued("beat_owners", 4);
        let of_owner = |wire: &dyn Fn(&Stream<'m>) -> Wire<'m>| {
            order.fields[0].pick(&Vec::from_iter(beats.iter().map(wire)))
        };
        let fields = (0..BEAT.len()).map(|at| of_owner(&|beats| beats.fields[at])).collect();
        let chosen = Stream::new(m, "chosen", order.valid & of_owner(&|beats| beats.valid), fields);
        for (at, (beats, receipt)) in (0..).zip(beats.into_iter().zip(receipts)) {
            beats.accept(order.valid & chosen.ready & order.fields[0].eq(at));
            m.assign(receipt, is_written & writers.fields[0].eq(at));
        }
        order.accept(chosen.moves() & chosen.fields[2]);
        writers.accept(is_written);
        Self { reads, writes, beats: chosen.queued("beats", 2), words, is_written }
    }
}
