//! Memory on the chip, as the slave of a core's one master.

use crate::{blocks::Stream, logic::delayed_flags, platform::Memory};
use trefoil_netlist::{Part, Wire};

/// The cycles after which a byte that the host asks for is there.
pub const BYTE_CYCLES: u32 = 5;

/// The cycles from an address to its word.
const READ_CYCLES: u32 = 3;

/// The host's way in. It goes before the core.
pub struct Access<'m> {
    pub reads: Wire<'m>,
    pub writes: Wire<'m>,
    pub address: Wire<'m>,
    pub byte: Wire<'m>,
}

/// Gives the byte that the host reads. Unless the core runs, all bursts are dropped.
pub fn ram<'m>(core: &Part<'m>, memory: Memory, is_running: Wire<'m>, host: Access<'m>) -> Wire<'m> {
    let (outer, offset_bits) = (core.builder, memory.word_bytes().ilog2());
    let module = outer.library.module("ram", |m| {
        m.comment(&format!("{} bytes behind an AXI4 slave that takes the bursts of a core.", memory.bytes));
        m.clock("clk", !m.input("is_running", 1));
        let (always, address_bits) = (m.truth(true), memory.bytes.next_power_of_two().ilog2());
        let [reads, writes, address, byte] =
            [("host_reads", 1), ("host_writes", 1), ("host_address", address_bits), ("host_byte", 8)]
                .map(|(name, width)| m.delay(name, m.input(name, width)));
        let channel = |name: &str, fields: &[(&str, u32)]| {
            let fields =
                fields.iter().map(|&(field, width)| m.input(&format!("{name}{field}"), width)).collect();
            let stream = Stream::new(m, name, m.input(&format!("{name}valid"), 1), fields);
            m.output(&format!("{name}ready"), stream.ready);
            stream.queued(name, 2)
        };
        // The address of each beat, and whether it is the last.
        let beats = |name: &str| {
            let bursts = channel(name, &[("addr", address_bits), ("len", 8)]);
            let ([start, length], beat) = (bursts.parts(), m.state("beat", memory.burst_words().ilog2(), 0));
            let beats = Stream::new(
                m,
                "beat",
                bursts.valid,
                vec![start.above(offset_bits) + beat, beat.eq(length.resize(beat.width()))],
            );
            m.update(beat, beats.moves(), beats.fields[1].select(0, beat + 1));
            bursts.accept(beats.ready & beats.fields[1]);
            beats.queued("beats", 2)
        };

        let asked = beats("ar");
        let ([read_at, is_last], asked) = (asked.parts(), asked.when(!reads));
        let (asked, lasts) = asked.with_receipts("lasts", 8, vec![is_last]);
        let (arrives, read_at) = (
            delayed_flags(m, "read_valid", asked.accept(always), READ_CYCLES).top(),
            m.delay("read_at", reads.select(address.above(offset_bits), read_at)),
        );
        let stored = Stream::join(vec![
            beats("aw"),
            channel("w", &[("data", memory.width), ("strb", memory.word_bytes())]),
        ])
        .when(!writes);
        let [write_at, is_last, word, strobes] = stored.parts();
        let (stored, ends) = stored.with_receipts("ends", 4, vec![is_last]);
        let (stores, write_at) =
            (stored.accept(always), m.delay("write_at", writes.select(address.above(offset_bits), write_at)));
        let lane = |(at, own): (u32, Wire<'_>)| {
            let (lane, own) = (m.memory("byte_lane", 8, memory.bytes >> offset_bits), m.wire(own.net));
            let is_written =
                writes & address.resize(offset_bits).eq(u128::from(at)) | stores & strobes.bit(at);
            lane.write(
                m.delay("lane_writes", is_written),
                write_at,
                m.delay("lane_byte", writes.select(byte, own)),
            );
            m.delay("late_byte", lane.read("early_byte", always, read_at))
        };
        let lanes: Vec<_> = (0..).zip(word.chunks(8)).map(lane).collect();
        m.output("host_answer", m.delay("host_answer", address.resize(offset_bits).pick(&lanes)));

        let answers =
            Stream::join(vec![Stream::pushed(m, "words", 8, arrives, vec![m.concat(lanes)]), lasts]);
        let is_end = ends.fields[0];
        let ends = ends.filter(is_end).queued("responses", 2);
        for (name, wire) in [
            ("rdata", answers.fields[0]),
            ("rlast", answers.fields[1]),
            ("rvalid", answers.valid),
            ("bvalid", ends.valid),
        ] {
            m.output(name, wire);
        }
        answers.accept(m.input("rready", 1));
        ends.accept(m.input("bready", 1));
    });
    let part = outer.instance("the_memory", module);
    for (name, wire) in [
        ("is_running", is_running),
        ("host_reads", host.reads),
        ("host_writes", host.writes),
        ("host_address", host.address),
        ("host_byte", host.byte),
    ] {
        part.set(name, wire);
    }
    for name in [
        "araddr", "arlen", "arvalid", "rready", "awaddr", "awlen", "awvalid", "wdata", "wstrb", "wvalid",
        "bready",
    ] {
        part.set(name, core.get(&format!("m_axi_gmem0_{name}")));
    }
    // The IDs and the responses that the memory lacks are zeros.
    for name in
        ["arready", "rdata", "rlast", "rvalid", "rid", "rresp", "awready", "wready", "bvalid", "bid", "bresp"]
    {
        core.set(&format!("m_axi_gmem0_{name}"), part.get(name));
    }
    part.get("host_answer")
}
