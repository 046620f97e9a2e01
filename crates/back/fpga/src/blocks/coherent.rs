//! A cache for reading and writing, which ends each access before it starts the next.
//!
//! It writes back only the bytes that it has changed, so other units may write the rest of a line.

use super::{
    Ports, Stream,
    bus::{Master, Writes},
    cache::place,
    machine::next_states,
};
use crate::{flow::Effect, logic::Operators, platform::Memory};
use trefoil_ir::Scalar;
use trefoil_netlist::{Builder, Wire, bits_for};

/// Exactly one is set. An access that hits passes through the first six.
#[derive(Clone, Copy)]
enum State {
    Idle,
    Look,
    Compare,
    Decide,
    Operate,
    Finish,
    EvictRead,
    EvictSend,
    Announce,
    Settle,
    Fetch,
    Fill,
    WalkLook,
    WalkCompare,
    WalkDecide,
    WalkOn,
}

impl From<State> for usize {
    fn from(state: State) -> Self {
        state as Self
    }
}

const STATES: usize = State::WalkOn as usize + 1;
const FIELDS: [&str; 5] = ["enable", "address", "datum", "kind", "note"];

pub struct Shape<'a> {
    pub memory: Memory,
    pub lines: u32,
    /// What requests may ask for.
    pub kinds: &'a [(Effect, Scalar)],
    pub operators: &'a Operators<'a>,
}

/// An answer is there for one cycle.
pub struct Answers<'m> {
    pub valid: Wire<'m>,
    pub datum: Wire<'m>,
    pub note: Wire<'m>,
}

/// Serves requests of `(enable, byte's address, datum, position among the kinds, note)`. While `flushes` holds, it
/// writes all back and forgets it. It also gives whether that is done.
pub fn coherent<'m>(
    name: &str,
    shape: &Shape,
    requests: Stream<'m>,
    flushes: Wire<'m>,
    master: &mut Master<'m>,
) -> (Answers<'m>, Wire<'m>) {
    let (m, widths) = (requests.m, requests.parts::<5>().map(Wire::width));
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

fn build(m: &Builder, shape: &Shape, widths: [u32; 5]) {
    use State::*;
    let (&Shape { memory, lines, .. }, always) = (shape, m.truth(true));
    m.comment(&format!("A cache of {lines} lines in which each access sees all earlier ones."));
    let states = m.state("one_state", STATES as u32, 1 << WalkLook as u32);
    let is = |state: State| states.bit(state as u32);
    let (offset_bits, beat_bits, place_bits) =
        (memory.word_bytes().ilog2(), memory.burst_words().ilog2(), lines.ilog2());
    let requests =
        Stream::input(m, "in", &FIELDS.into_iter().zip(widths).collect::<Vec<_>>()).queued("requests", 2);
    let [enable, address, datum, kind, note] =
        requests.parts().map(|field| m.hold("request", is(Idle), field));
    let own_place =
        m.hold("own_place", is(Idle), place(requests.fields[1].above(offset_bits + beat_bits), place_bits));
    let (has_request, line) = (requests.valid, address.above(offset_bits + beat_bits));

    // After a reset the tags mean nothing, and the first walk only clears them.
    let (is_walking, is_used, is_known) =
        (m.state("is_walking", 1, 1), m.state("is_used", 1, 0), m.state("is_known", 1, 0));
    let walk_at = m.counter("walk_at", place_bits, is(WalkOn));
    let (walks, is_last_line) =
        (!has_request & m.input("flush_all", 1) & is_used, walk_at.eq(u128::from(lines - 1)));
    m.update(is_used, requests.accept(is(Idle)), 1);
    m.update(is_walking, is(Idle) & walks, 1);
    for (flag, value) in [(is_walking, 0), (is_used, 0), (is_known, 1)] {
        m.update(flag, is(WalkOn) & is_last_line, value);
    }

    let (at, beat) = (is_walking.select(walk_at, own_place), m.state("line_beat", beat_bits, 0));
    let (tags, is_last_beat) = (
        m.memory("line_tags", 2 + line.width(), lines.into()),
        beat.eq(u128::from(memory.burst_words() - 1)),
    );
    let tag = m.delay("late_tag", tags.read("early_tag", always, at));
    let (is_hit, is_dirty, old_line) =
        (tag.bit(0) & tag.above(2).eq(line), tag.bit(1) & is_known, tag.above(2));
    let words = m.memory("line_words", memory.width + memory.word_bytes(), (lines << beat_bits).into());
    let word_at = (is(EvictRead) | is(Fill)).select(beat, address.slice(offset_bits, beat_bits)).then(at);
    let read = words.read("early_word", is(Look) | is(EvictRead), word_at);
    let [word, changed] = m.delay("late_word", read).split([memory.width, memory.word_bytes()])[..] else {
        unreachable!("there are two")
    };

    let old = m.delay(
        "old_datum",
        address.slice(3, offset_bits - 3).pick(&word.chunks(64)).shr_by(address.resize(3).raised(3)),
    );
    let Outcome { is_write, size, bytes, cycles } = operate(m, shape, [kind, old, datum]);
    let waited = m.register("cycles_waited", cycles.width());
    m.update(waited, always, is(Operate).select(waited + 1, 0));
    let is_hit_byte = |byte: u32| (address.resize(offset_bits) ^ u128::from(byte)).shr_by(size).eq(0);
    let (hit_bytes, bytes) = (
        m.delay("hit_bytes", m.concat((0..memory.word_bytes()).map(is_hit_byte))),
        m.delay("new_bytes", bytes).chunks(8),
    );
    let merged =
        (0..).zip(word.chunks(8)).map(|(at, byte)| hit_bytes.bit(at).select(bytes[at as usize % 8], byte));
    let (stores, fills) = (is(Finish) & enable & is_write, m.input("fill_valid", 1));
    words.write(
        stores | fills,
        word_at,
        is(Fill).select(m.input("fill_word", memory.width), m.concat(merged).then(changed | hit_bytes)),
    );
    tags.write(stores | is(Fill) | is(WalkOn), at, (!is_walking).then(stores).then(line));
    m.output("out_valid", is(Finish));
    m.output("out_datum", old);
    m.output("out_note", note);

    let whole = |line| vec![Wire::raised(line, beat_bits), m.constant(beat_bits, u128::MAX)];
    let beats = Stream::new(m, "beat", is(EvictSend), read.split([memory.width, memory.word_bytes()]));
    let (burst, fetch) = (
        Stream::new(m, "burst", is(Announce), whole(old_line)),
        Stream::new(m, "fetch", is(Fetch), whole(line)),
    );
    let (sends, announces, fetches) = (beats.ready, burst.ready, fetch.ready);
    m.update(beat, beats.moves() | fills, beat + 1);
    beats.queued("beats", memory.burst_words()).output("beat", &["word", "strobes"]);
    burst.output("burst", &["address", "length"]);
    fetch.output("fetch", &["address", "length"]);
    m.output("is_clean", is(Idle) & !has_request & !is_used);

    // A line that was written back may be the next to be read.
    let is_settled = m.flag("is_settled", always, is(Settle) & m.input("is_quiet", 1));
    let transitions: [&[(Wire, State)]; STATES] = [
        &[(has_request, Look), (walks, WalkLook)],
        &[(enable, Compare), (always, Finish)],
        &[(always, Decide)],
        &[(is_hit, Operate), (is_dirty, EvictRead), (always, Fetch)],
        &[(waited.eq(cycles), Finish)],
        &[(always, Idle)],
        &[(always, EvictSend)],
        &[(sends & is_last_beat, Announce), (sends, EvictRead)],
        &[(announces & is_walking, WalkOn), (announces, Settle)],
        &[(is_settled, Fetch)],
        &[(fetches, Fill)],
        &[(fills & is_last_beat, Look)],
        &[(always, WalkCompare)],
        &[(always, WalkDecide)],
        &[(is_dirty, EvictRead), (always, WalkOn)],
        &[(is_last_line, Idle), (always, WalkLook)],
    ];
    m.update(states, always, next_states(states, &transitions));
}

struct Outcome<'m> {
    is_write: Wire<'m>,
    /// The logarithm of the element's bytes.
    size: Wire<'m>,
    /// The new element, repeated to eight bytes, which is right after so many cycles.
    bytes: Wire<'m>,
    cycles: Wire<'m>,
}

fn operate<'m>(m: &'m Builder, shape: &Shape, [kind, old, datum]: [Wire<'m>; 3]) -> Outcome<'m> {
    let of_kind = |&(effect, ty): &(Effect, Scalar)| {
        let (new, cycles) = match effect {
            Effect::Update(op) => {
                let (operator, old) = (
                    shape.operators.combining(op, ty),
                    if ty == Scalar::Bool { old.resize(8).ne(0) } else { old },
                );
                (operator.place(m, &[old, datum]), operator.latency)
            }
            _ => (datum, 0),
        };
        let bytes = m.concat(vec![new.resize(8 * ty.bytes() as u32); 8 / ty.bytes() as usize]);
        [
            m.truth(effect != Effect::Load),
            m.constant(2, ty.bytes().ilog2().into()),
            bytes,
            m.constant(bits_for(cycles), cycles.into()),
        ]
    };
    let kinds: Vec<_> = shape.kinds.iter().map(of_kind).collect();
    let [is_write, size, bytes, cycles] =
        std::array::from_fn(|field| kind.pick(&kinds.iter().map(|kind| kind[field]).collect::<Vec<_>>()));
    Outcome { is_write, size, bytes, cycles }
}
