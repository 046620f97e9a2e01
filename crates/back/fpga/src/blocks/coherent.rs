//! A cache for reading and writing, which serves requests in order: a load or a store that hits in each cycle.
//!
//! It writes back only the bytes that it has changed, so other units may write the rest of a line.

use super::{
    Ports, Stream,
    bus::{Master, Writes},
    directory::{Directory, Verdict, directory},
    machine::next_states,
};
use crate::{
    flow::Effect,
    logic::{Operators, delayed_flags},
    platform::Memory,
};
use trefoil_ir::Scalar;
use trefoil_netlist::{Builder, Wire, bits_for};

/// The cycles from serving a load to its answer.
const READ_CYCLES: u32 = 4;

/// Exactly one is set.
#[derive(Clone, Copy)]
enum State {
    Serve,
    /// Until the last line that was written back is in memory, since it may be the next to be read.
    Settle,
    Evict,
    Announce,
    Fetch,
    Fill,
    ServeMiss,
    /// An update waits for its element and its operator, and then stores.
    Operate,
    Commit,
}

impl From<State> for usize {
    fn from(state: State) -> Self {
        state as Self
    }
}

const STATES: usize = State::Commit as usize + 1;
const FIELDS: [&str; 4] = ["address", "datum", "kind", "note"];

pub struct Shape<'a> {
    pub memory: Memory,
    pub lines: u32,
    /// What requests may ask for.
    pub kinds: &'a [(Effect, Scalar)],
    pub operators: &'a Operators<'a>,
}

/// The answer to a load is there for one cycle.
pub struct Answers<'m> {
    pub valid: Wire<'m>,
    pub datum: Wire<'m>,
    pub note: Wire<'m>,
}

/// Serves requests of `(byte's address, datum, position among the kinds, note)`. While `flushes` holds, it
/// writes all back and forgets it. It also gives whether that is done.
pub fn coherent<'m>(
    name: &str,
    shape: &Shape,
    requests: Stream<'m>,
    flushes: Wire<'m>,
    master: &mut Master<'m>,
) -> (Answers<'m>, Wire<'m>) {
    let (m, widths) = (requests.m, requests.parts::<4>().map(Wire::width));
    let part = m.instance(name, m.library.module(name, |m| build(m, shape, widths)));
    part.feed("in", &FIELDS, requests);
    part.set("flush_all", flushes);
    part.set("is_quiet", master.is_quiet);
    let fill = master.read(part.drain("fetch", &["address", "length"]));
    part.set("fill_valid", fill.valid);
    part.set("fill_word", fill.word);
    master.write(Writes {
        bursts: part.drain("burst", &["address", "length"]),
        beats: part.drain("beat", &["word", "strobes"]),
    });
    (
        Answers { valid: part.get("out_valid"), datum: part.get("out_datum"), note: part.get("out_note") },
        part.get("is_clean"),
    )
}

fn build(m: &Builder, shape: &Shape, widths: [u32; 4]) {
    let &Shape { memory, lines, kinds, .. } = shape;
    m.comment(&format!("A cache of {lines} lines in which each access sees all earlier ones."));
    let (offset_bits, beat_bits) = (memory.word_bytes().ilog2(), memory.burst_words().ilog2());
    let requests = Stream::input(m, "in", &FIELDS.into_iter().zip(widths).collect::<Vec<_>>());
    let [address, datum, kind, note] = requests.parts();
    let is_write = of_kind(m, shape, kind, |effect| effect != Effect::Load);
    let line_bits = offset_bits + beat_bits;
    let fields = vec![address.above(line_bits), is_write, address.resize(line_bits), datum, kind, note];
    let Directory { requests, verdict, is_empty } =
        directory(requests.with(fields), lines, m.input("flush_all", 1));
    m.output("is_clean", is_empty);
    let [within, datum, kind, note] = requests.parts();

    let old = m.link("old_element", 64);
    let (bytes, cycles) = operate(m, shape, [kind, old, datum]);
    let Orders { loads, stores, evicts, fills, is_on_line, beat } =
        control(m, shape, requests, verdict, cycles);
    let at = m.delay("word_at", is_on_line.select(beat, within.above(offset_bits)).then(verdict.place));

    // Each of the least elements that are written has a RAM of its own, so a store need not read.
    let written = kinds.iter().filter(|(effect, _)| *effect != Effect::Load);
    let grain = written.map(|(_, ty)| ty.bytes() as u32).min().unwrap_or(8);
    let size =
        kind.pick(&Vec::from_iter(kinds.iter().map(|(_, ty)| m.constant(2, ty.bytes().ilog2().into()))));
    let (stores, offset) = (m.flag("is_storing", m.truth(true), stores), within.resize(offset_bits));
    let (bytes, fill) = (m.delay("new_bytes", bytes), m.input("fill_word", memory.width));
    let part = |byte: u32| {
        let is_hit = m.delay("is_part_hit", (offset ^ u128::from(byte)).shr_by(size).eq(0));
        let parts = m.memory("line_parts", 8 * grain + 1, (lines << beat_bits).into());
        let new = stores.select(bytes.slice(8 * (byte % 8), 8 * grain), fill.slice(8 * byte, 8 * grain));
        parts.write(fills | stores & is_hit, at, new.then(stores));
        let read = m.delay("late_part", parts.read("early_part", m.truth(true), at));
        (read.resize(8 * grain), read.top().repeat(grain))
    };
    let (word, changed): (Vec<_>, Vec<_>) =
        (0..memory.word_bytes()).step_by(grain as usize).map(part).unzip();
    let (word, changed) = (m.concat(word), m.concat(changed));

    let offset = m.delay_by("read_offset", offset, READ_CYCLES - 1);
    m.assign(
        old,
        m.delay("read_element", offset.above(3).pick(&word.chunks(64)).shr_by(offset.resize(3).raised(3))),
    );
    m.output("out_valid", delayed_flags(m, "is_loading", loads, READ_CYCLES).top());
    m.output("out_datum", old);
    m.output("out_note", m.delay_by("read_note", note, READ_CYCLES));

    let arrives = delayed_flags(m, "is_evicting", evicts.moves(), READ_CYCLES - 1).top();
    let seats = evicts.queued("beat_seats", memory.burst_words());
    let beats = Stream::pushed(m, "beats", memory.burst_words(), arrives, vec![word, changed]);
    Stream::join(vec![beats, seats]).output("beat", &["word", "strobes"]);
}

/// What the RAMs are to do in the next cycle.
struct Orders<'m> {
    loads: Wire<'m>,
    stores: Wire<'m>,
    /// An item for each word to write back.
    evicts: Stream<'m>,
    /// This alone is for the present cycle.
    fills: Wire<'m>,
    /// Whether they work on `beat` of the line, and not on the request's word.
    is_on_line: Wire<'m>,
    beat: Wire<'m>,
}

/// Takes the requests, and deals with their misses. An update's operator takes `cycles`.
fn control<'m>(
    m: &'m Builder<'m>,
    shape: &Shape,
    requests: Stream<'m>,
    verdict: Verdict<'m>,
    cycles: Wire<'m>,
) -> Orders<'m> {
    use State::*;
    let (Verdict { is_request, is_miss, .. }, kind) = (verdict, requests.fields[2]);
    let (states, always) = (m.state("one_state", STATES as u32, 1 << Serve as u32), m.truth(true));
    let is = |state: State| states.bit(state as u32);
    let [is_load, is_store] = [Effect::Load, Effect::Store]
        .map(|wanted| is_request & of_kind(m, shape, kind, |effect| effect == wanted));
    let (is_update, must_wait) = (is_request & !is_load & !is_store, verdict.evicts | is_request & is_miss);
    let (has_request, may_serve) = (requests.valid, is(Serve) & !must_wait | is(ServeMiss));
    let serves = has_request & may_serve;
    requests.accept(may_serve & !is_update | is(Commit));

    let beat_bits = shape.memory.burst_words().ilog2();
    let (evicts, fills) = (Stream::new(m, "evict", is(Evict), Vec::new()), m.input("fill_valid", 1));
    let beat = m.counter("line_beat", beat_bits, evicts.moves() | fills);
    let is_last_beat = beat.eq(u128::from(shape.memory.burst_words() - 1));
    let [announces, fetches] =
        [("burst", Announce, verdict.old_line), ("fetch", Fetch, verdict.line)].map(|(name, state, line)| {
            let fields = vec![line.raised(beat_bits), m.constant(beat_bits, u128::MAX)];
            let bursts = Stream::new(m, name, is(state), fields);
            let moves = bursts.moves();
            bursts.output(name, &["address", "length"]);
            moves
        });
    let is_settled = m.flag("is_settled", always, is(Settle) & m.input("is_quiet", 1));
    let has_written = m.flag("has_written", announces | is_settled, announces);
    let may_go = is_settled | !(has_written & is_request);
    let waited = m.register("cycles_waited", cycles.width());
    m.update(waited, always, is(Operate).select(waited + 1, 0));

    let transitions: [&[(Wire, State)]; STATES] = [
        &[(has_request & must_wait, Settle), (has_request & is_update, Operate)],
        &[(may_go & verdict.evicts, Evict), (may_go, Fetch)],
        &[(evicts.moves() & is_last_beat, Announce)],
        &[(announces & is_request, Fetch), (announces, ServeMiss)],
        &[(fetches, Fill)],
        &[(fills & is_last_beat, ServeMiss)],
        &[(is_update, Operate), (always, Serve)],
        &[(waited.eq(cycles), Commit)],
        &[(always, Serve)],
    ];
    m.update(states, always, next_states(states, &transitions));
    Orders {
        loads: serves & is_load,
        stores: serves & is_store | is(Commit),
        evicts,
        fills,
        is_on_line: is(Evict) | is(Fetch) | is(Fill),
        beat: fills.select(beat + 1, beat),
    }
}

fn of_kind<'m>(m: &'m Builder, shape: &Shape, kind: Wire<'m>, test: impl Fn(Effect) -> bool) -> Wire<'m> {
    kind.pick(&Vec::from_iter(shape.kinds.iter().map(|&(effect, _)| m.truth(test(effect)))))
}

/// The new element, repeated to eight bytes, and the last cycle of `Operate`.
fn operate<'m>(m: &'m Builder, shape: &Shape, [kind, old, datum]: [Wire<'m>; 3]) -> (Wire<'m>, Wire<'m>) {
    let of_kind = |&(effect, ty): &(Effect, Scalar)| {
        let (new, latency) = match effect {
            Effect::Update(op) => {
                let (operator, old) = (
                    shape.operators.combining(op, ty),
                    if ty == Scalar::Bool { old.resize(8).ne(0) } else { old },
                );
                (operator.place(m, &[old, datum]), operator.latency)
            }
            _ => (datum, 0),
        };
        let (bytes, cycles) =
            (vec![new.resize(8 * ty.bytes() as u32); 8 / ty.bytes() as usize], READ_CYCLES - 2 + latency);
        (m.concat(bytes), m.constant(bits_for(cycles), cycles.into()))
    };
    let (bytes, cycles): (Vec<_>, Vec<_>) = shape.kinds.iter().map(of_kind).unzip();
    (kind.pick(&bytes), kind.pick(&cycles))
}
