//! An AXI4 master that several units share. All its transactions have one ID, and so keep their order.

use super::Stream;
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

    /// Makes the ports, and gives when the memory answers with an error.
    pub fn finish(mut self) -> Wire<'m> {
        let (m, name) = (self.m, self.name.clone());
        m.within(name.trim_start_matches("m_axi_"), || self.reads() | self.writes())
    }

    fn input(&self, name: &str, width: u32) -> Wire<'m> {
        self.m.input(&format!("{}_{name}", self.name), width)
    }

    fn output(&self, name: &str, value: Wire<'m>) {
        self.m.output(&format!("{}_{name}", self.name), value);
    }

    /// The bursts of all units, with the position of each one's.
    fn merged(&self, bursts: Vec<Stream<'m>>) -> Stream<'m> {
        let m = self.m;
        match bursts.is_empty() {
            true => Stream::new(m, "unused", m.truth(false), vec![m.constant(0, 0); 3]),
            false => Stream::merge(bursts, |_| m.truth(false)).queued("bursts", 2),
        }
    }

    fn address_channel(&self, channel: &str, bursts: Stream<'m>) {
        let (m, size, bursts) = (self.m, self.memory.word_bytes().ilog2(), bursts.registered(channel));
        let [address, length] = bursts.parts();
        self.output(&format!("{channel}addr"), address.raised(size).resize(64));
        self.output(&format!("{channel}len"), length.resize(8));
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
            self.output(&format!("{channel}{signal}"), m.constant(width, value.into()));
        }
        self.output(&format!("{channel}valid"), bursts.valid);
        bursts.accept(self.input(&format!("{channel}ready"), 1));
    }

    fn reads(&mut self) -> Wire<'m> {
        let (m, always) = (self.m, self.m.truth(true));
        let (bursts, fills): (Vec<_>, Vec<_>) = std::mem::take(&mut self.readers).into_iter().unzip();
        let [addresses, owners] = self.merged(bursts).forked();
        let owner = owners.fields[2];
        let owners =
            owners.with(vec![owner]).queued("read_owners", OUTSTANDING.min(2 * self.memory.latency).max(16));
        self.address_channel("ar", addresses);

        self.input("rid", 1);
        let [word, response, is_last, valid] =
            [("rdata", self.memory.width), ("rresp", 2), ("rlast", 1), ("rvalid", 1)]
                .map(|(name, width)| self.input(name, width));
        self.output("rready", owners.valid);
        let (arrives, owner) = (valid & owners.valid, owners.fields[0]);
        m.assign(self.word, m.delay("read_word", word));
        (0..)
            .zip(fills)
            .for_each(|(at, fill)| m.assign(fill, m.flag("read_valid", always, arrives & owner.eq(at))));
        owners.accept(valid & is_last);
        arrives & response.top()
    }

    fn writes(&mut self) -> Wire<'m> {
        let (m, memory) = (self.m, self.memory);
        let (bursts, beats): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.writers).into_iter().map(|writes| (writes.bursts, writes.beats)).unzip();
        let (pending, bursts) = (m.state("writes_pending", bits_for(OUTSTANDING), 0), self.merged(bursts));
        let (is_announced, bursts) = (bursts.valid, bursts.when(!pending.top()));
        let (starts, [addresses, order]) = (bursts.moves(), bursts.registered("counted").forked());
        let [_, length, owner] = order.parts();
        let order = order.with(vec![length, owner]).queued("write_owners", 4);
        self.address_channel("aw", addresses);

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
        let sent = chosen.queued("write_beats", 2);
        for ((name, width), field) in [("wdata", memory.width), ("wstrb", memory.word_bytes()), ("wlast", 1)]
            .into_iter()
            .zip(sent.parts::<3>())
        {
            self.output(name, field.resize(width));
        }
        self.output("wvalid", sent.valid);
        sent.accept(self.input("wready", 1));

        self.input("bid", 1);
        let (response, ends) = (self.input("bresp", 2), self.input("bvalid", 1));
        self.output("bready", m.truth(true));
        m.update(pending, starts ^ ends, ends.select(pending - 1, pending + 1));
        m.assign(self.is_quiet, pending.eq(0) & !is_announced);
        ends & response.top()
    }
}
