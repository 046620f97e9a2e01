//! The way to memory that the units of one accelerator share, and the AXI4 master that it ends in. All transactions have
//! one ID, and so keep their order.

use super::{Stream, interconnect::Bus};
use crate::platform::Memory;
use trefoil_netlist::{Builder, Wire, bits_for};

/// The most bursts of either kind that are under way.
const OUTSTANDING: u32 = 64;

/// The words that answer a unit's reads. It must take each at once.
#[derive(Clone, Copy)]
pub struct Fill<'m> {
    pub valid: Wire<'m>,
    pub word: Wire<'m>,
}

/// A unit's writes. A burst is announced only once all its beats wait.
pub struct Writes<'m> {
    /// `(first word's address, beats less one)`.
    pub bursts: Stream<'m>,
    /// `(word, strobes)`.
    pub beats: Stream<'m>,
}

pub struct Master<'m> {
    m: &'m Builder<'m>,
    name: String,
    memory: Memory,
    word: Wire<'m>,
    /// Whether the memory has all that was announced.
    pub is_quiet: Wire<'m>,
    readers: Vec<(Stream<'m>, Wire<'m>)>,
    writers: Vec<Writes<'m>>,
}

impl<'m> Master<'m> {
    pub fn new(m: &'m Builder<'m>, name: String, memory: Memory) -> Self {
        Self {
            m,
            word: m.link(&format!("{name}_word"), memory.width),
            is_quiet: m.link(&format!("{name}_quiet"), 1),
            name,
            memory,
            readers: Vec::new(),
            writers: Vec::new(),
        }
    }

    /// Takes bursts of `(first word's address, beats less one)`.
    pub fn read(&mut self, bursts: Stream<'m>) -> Fill<'m> {
        let valid = self.m.link("fill_valid", 1);
        self.readers.push((bursts, valid));
        Fill { valid, word: self.word }
    }

    pub fn write(&mut self, writes: Writes<'m>) {
        self.writers.push(writes);
    }

    /// Gives the bus, unless no unit uses it.
    pub fn finish(mut self) -> Option<Bus<'m>> {
        let (m, name) = (self.m, self.name.clone());
        if self.readers.is_empty() && self.writers.is_empty() {
            m.assign(self.is_quiet, 1);
            m.assign(self.word, 0);
            return None;
        }
        m.within(&name, || {
            let ((reads, words), is_written) = (self.reads(), m.link("is_written", 1));
            let (writes, beats) = self.writes(is_written);
            Some(Bus { reads, writes, beats, words, is_written })
        })
    }

    /// The bursts of all units, with the position of each one's.
    fn merged(&self, bursts: Vec<Stream<'m>>) -> Stream<'m> {
        let m = self.m;
        match bursts.is_empty() {
            true => Stream::never(m, 3),
            false => Stream::merge(bursts, |_| m.truth(false)).queued("bursts", 2),
        }
    }

    fn reads(&mut self) -> (Stream<'m>, Stream<'m>) {
        let (m, always) = (self.m, self.m.truth(true));
        let (bursts, fills): (Vec<_>, Vec<_>) = std::mem::take(&mut self.readers).into_iter().unzip();
        let [addresses, owners] = self.merged(bursts).forked();
        let owner = owners.fields[2];
        let owners =
            owners.with(vec![owner]).queued("read_owners", OUTSTANDING.min(2 * self.memory.latency).max(16));
        let [words, own] = Bus::words(m, self.memory.width);
        let ([word, is_last], arrives, owner) = (words.parts(), own.accept(owners.valid), owners.fields[0]);
        m.assign(self.word, m.delay("read_word", word));
        (0..)
            .zip(fills)
            .for_each(|(at, fill)| m.assign(fill, m.flag("read_valid", always, arrives & owner.eq(at))));
        owners.accept(words.valid & is_last);
        (addresses, words)
    }

    fn writes(&mut self, ends: Wire<'m>) -> (Stream<'m>, Stream<'m>) {
        let m = self.m;
        let (bursts, beats): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.writers).into_iter().map(|writes| (writes.bursts, writes.beats)).unzip();
        let (pending, bursts) = (m.state("writes_pending", bits_for(OUTSTANDING), 0), self.merged(bursts));
        let (is_announced, bursts) = (bursts.valid, bursts.when(!pending.top()));
        let (starts, [addresses, order]) = (bursts.moves(), bursts.registered("counted").forked());
        let [_, length, owner] = order.parts();
        let order = order.with(vec![length, owner]).queued("write_owners", 4);

        let [length, owner] = order.parts();
        let of_owner = |word: &dyn Fn(&Stream<'m>) -> Wire<'m>| {
            owner.pick(
                &beats.iter().map(word).chain(beats.is_empty().then(|| m.constant(0, 0))).collect::<Vec<_>>(),
            )
        };
        let beat = m.state("write_beat", length.width(), 0);
        let fields =
            vec![of_owner(&|beats| beats.fields[0]), of_owner(&|beats| beats.fields[1]), beat.eq(length)];
        let chosen = Stream::new(m, "chosen", order.valid & of_owner(&|beats| beats.valid).resize(1), fields);
        m.update(beat, chosen.moves(), beat.eq(length).select(0, beat + 1));
        (0..).zip(beats).for_each(|(at, beats)| {
            beats.accept(order.valid & chosen.ready & owner.eq(at));
        });
        order.accept(chosen.moves() & beat.eq(length));

        m.update(pending, starts ^ ends, ends.select(pending - 1, pending + 1));
        m.assign(self.is_quiet, pending.eq(0) & !is_announced);
        (addresses, chosen.queued("write_beats", 2))
    }
}

/// Makes a bus the ports of the AXI4 master `m_axi_NAME`, and gives when the memory answers with an error.
pub fn axi<'m>(bus: Bus<'m>, name: &str, memory: Memory) -> Wire<'m> {
    let (m, size) = (bus.reads.m, memory.word_bytes().ilog2());
    let input = |signal: &str, width| m.input(&format!("m_axi_{name}_{signal}"), width);
    let output = |signal: &str, value| m.output(&format!("m_axi_{name}_{signal}"), value);
    let address_channel = |channel: &str, bursts: Stream<'m>| {
        let bursts = m.within(name, || bursts.registered(channel));
        let [address, length] = bursts.parts();
        output(&format!("{channel}addr"), address.raised(size).resize(64));
        output(&format!("{channel}len"), length.resize(8));
        // Incrementing bursts of whole words, to ordinary memory.
        for (signal, width, value) in [
            ("id", 1, 0),
            ("size", 3, size),
            ("burst", 2, 1),
            ("lock", 1, 0),
            ("cache", 4, 3),
            ("prot", 3, 0),
            ("qos", 4, 0),
        ] {
            output(&format!("{channel}{signal}"), m.constant(width, value.into()));
        }
        output(&format!("{channel}valid"), bursts.valid);
        bursts.accept(input(&format!("{channel}ready"), 1));
    };

    address_channel("ar", bus.reads);
    input("rid", 1);
    m.assign(bus.words.fields[0], input("rdata", memory.width));
    let read_response = input("rresp", 2);
    m.assign(bus.words.fields[1], input("rlast", 1));
    m.assign(bus.words.valid, input("rvalid", 1));
    output("rready", bus.words.ready);

    address_channel("aw", bus.writes);
    let widths = [("wdata", memory.width), ("wstrb", memory.word_bytes()), ("wlast", 1)];
    widths
        .into_iter()
        .zip(&bus.beats.fields)
        .for_each(|((signal, width), field)| output(signal, field.resize(width)));
    output("wvalid", bus.beats.valid);
    bus.beats.accept(input("wready", 1));
    input("bid", 1);
    let write_response = input("bresp", 2);
    m.assign(bus.is_written, input("bvalid", 1));
    output("bready", m.truth(true));
    bus.words.moves() & read_response.top() | bus.is_written & write_response.top()
}
