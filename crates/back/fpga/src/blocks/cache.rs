//! A cache for reading, which answers in order and does not wait at a miss.
//!
//! Requests look their tags up as they come, and a miss asks memory at once. Then they wait in a queue that is as long
//! as memory takes. So addresses run ahead of data, whether they go forwards, backwards or anywhere.

use super::{Ports, Stream, bus::Fill};
use trefoil_netlist::{Builder, Wire, bits_for};

/// The misses that may wait for their turn on the bus, and how many more may be on their way there.
const MISSES: u32 = 16;
const LOOKUP_STAGES: u32 = 5;

#[derive(Clone, Copy)]
pub struct Shape {
    pub word_bits: u32,
    pub element_bits: u32,
    /// Of an element's number.
    pub address_bits: u32,
    pub line_words: u32,
    pub lines: u32,
    /// The requests that may wait.
    pub room: u32,
}

/// Answers requests of `(enable, element's number, note)` with `(element, note)`. `fetch` takes its bursts.
/// It forgets all in a cycle in which `forgets` holds, and there must be no request then.
pub fn cache<'m>(
    name: &str,
    shape: Shape,
    requests: Stream<'m>,
    forgets: Wire<'m>,
    fetch: impl FnOnce(Stream<'m>) -> Fill<'m>,
) -> Stream<'m> {
    let (m, note_bits) = (requests.m, requests.fields[2].width());
    let Shape { element_bits, address_bits, line_words, lines, room, .. } = shape;
    let kind = format!("cache_{lines}x{line_words}_e{element_bits}_a{address_bits}_r{room}_n{note_bits}");
    let part = m.instance(name, m.library.module(&kind, |m| build(m, shape, note_bits)));
    part.feed("in", &["enable", "address", "note"], requests);
    part.set("forget_all", forgets);
    let bursts = part.drain("miss", &["line"]);
    let fields = vec![bursts.fields[0].raised(line_words.ilog2()), m.constant(line_words.ilog2(), u128::MAX)];
    let fill = fetch(bursts.with(fields));
    part.set("fill_valid", fill.valid);
    part.set("fill_word", fill.word);
    part.drain("out", &["element", "note"])
}

/// The place of a line among `2^bits`. Neighbours never share one, and long strides spread.
pub fn place(line: Wire, bits: u32) -> Wire {
    line.resize(bits) + line.slice(bits, bits)
}

fn build(m: &Builder, shape: Shape, note_bits: u32) {
    let Shape { word_bits, element_bits, address_bits, line_words, lines, room } = shape;
    m.comment(&format!(
        "A cache of {lines} lines of {line_words} words, for elements of {element_bits} bits."
    ));
    let (always, place_bits, ticket_bits) = (m.truth(true), lines.ilog2(), room.ilog2() + 4);
    let requests = Stream::input(m, "in", &[("enable", 1), ("address", address_bits), ("note", note_bits)]);
    let ([enable, address, note], offset_bits) = (requests.parts(), (word_bits / element_bits).ilog2());
    let (line, within) =
        (address.above(offset_bits + line_words.ilog2()), address.resize(offset_bits + line_words.ilog2()));

    let (clear_at, is_used) = (m.state("clear_at", place_bits + 1, 0), m.state("is_used", 1, 0));
    let (is_clearing, forgets) = (!clear_at.top(), m.input("forget_all", 1) & is_used);
    let misses_waiting = m.state("misses_waiting", bits_for(MISSES), 0);
    let is_open = m.flag(
        "is_open",
        always,
        !is_clearing & !forgets & misses_waiting.lt(u128::from(MISSES - LOOKUP_STAGES - 1)),
    );
    let requests = requests.when(is_open).with(vec![place(line, place_bits), within, note]);
    let (enters, own_place) = (requests.moves(), requests.fields[0]);
    let waiting = requests.queued("waiting", room);
    m.update(clear_at, is_clearing, clear_at + 1);
    m.update(clear_at, forgets, 0);
    m.update(is_used, enters | forgets, enters);

    // Each request leaves its tag and its ticket, and learns those of the one before it in its place.
    let valid = crate::logic::delayed_flags(m, "lookup_valid", enters, 4);
    let delays = |name, wire| {
        std::iter::successors(Some(wire), move |&earlier| Some(m.delay(name, earlier)))
            .take(5)
            .collect::<Vec<_>>()
    };
    let (enables, places, lines_of) =
        (delays("lookup_enable", enable), delays("lookup_place", own_place), delays("lookup_line", line));
    let tags = m.memory("line_tags", 1 + ticket_bits + line.above(place_bits).width(), lines.into());
    let entry = (!is_clearing)
        .then(m.counter("entry_ticket", ticket_bits, valid.bit(1)))
        .then(lines_of[1].above(place_bits));
    let tag_at = is_clearing.select(clear_at.resize(place_bits), places[1]);
    tags.write(is_clearing | valid.bit(1) & enables[1], tag_at, entry);
    let old = m.delay("late_tag", tags.read("early_tag", always, tag_at));
    let (was_filled, old_ticket, old_tag) =
        (old.bit(0), old.slice(1, ticket_bits), old.above(1 + ticket_bits));
    let is_miss = m.delay("is_miss", enables[3] & !(was_filled & old_tag.eq(lines_of[3].above(place_bits))));
    let age = !old_ticket + m.counter("verdict_ticket", ticket_bits, valid.bit(3));
    let may_wait = m.delay("may_wait", was_filled & age.above(room.ilog2()).eq(0));
    let verdicts = Stream::pushed(m, "verdicts", room, valid.bit(4), vec![is_miss]);
    let misses = Stream::pushed(
        m,
        "misses",
        MISSES,
        valid.bit(4) & is_miss,
        vec![lines_of[4], places[4], may_wait, m.delay("rival_ticket", old_ticket)],
    );
    m.update(
        misses_waiting,
        (valid.bit(4) & is_miss) ^ misses.moves(),
        misses.moves().select(misses_waiting - 1, misses_waiting + 1),
    );

    // A line is not asked for while an earlier request still needs the one that it replaces.
    let (answered, misses) = (m.state("answered_ticket", ticket_bits, 0), misses.registered("miss"));
    let [line, own_place, may_wait, rival] = misses.parts();
    let is_free = m.flag("is_free", always, misses.valid & !misses.moves() & (rival - answered).top());
    let [asked, filling] = misses.when(!may_wait | is_free).forked();
    asked.with(vec![line]).output("miss", &["line"]);
    let filling = filling.with(vec![own_place]).queued("filling", if line_words > 2 { 8 } else { 32 });

    let (fill_valid, words) =
        (m.input("fill_valid", 1), m.memory("line_words", word_bits, (lines * line_words).into()));
    let beat = m.counter("fill_beat", line_words.ilog2(), fill_valid);
    words.write(fill_valid, beat.then(filling.fields[0]), m.input("fill_word", word_bits));
    let is_filled = filling.accept(fill_valid & beat.eq(u128::from(line_words - 1)));
    let filled = Stream::pushed(m, "filled", room, is_filled, Vec::new());

    let is_miss = verdicts.fields[0];
    let ready = Stream::join(vec![waiting, verdicts]).when(!is_miss | filled.valid);
    m.update(answered, ready.moves(), answered + 1);
    filled.accept(ready.moves() & is_miss);
    let read = ready
        .stage("answer", |advances, fields| {
            let word = words.read("answer_word", advances, fields[1].above(offset_bits).then(fields[0]));
            vec![
                word,
                m.hold("answer_offset", advances, fields[1].resize(offset_bits)),
                m.hold("answer_note", advances, fields[2]),
            ]
        })
        .registered("late");
    let [word, offset, note] = read.parts();
    read.with(vec![offset.pick(&word.chunks(element_bits)), note])
        .queued("answers", 2)
        .output("out", &["element", "note"]);
}

/// Lets several caches fill from one more, whose elements are words. It gives the words for each one's bursts.
pub fn line_buffer<'m>(
    name: &str,
    shape: Shape,
    clients: Vec<Stream<'m>>,
    forgets: Wire<'m>,
    fetch: impl FnOnce(Stream<'m>) -> Fill<'m>,
) -> Vec<Fill<'m>> {
    let (m, count) = (clients[0].m, clients.len() as u128);
    let bursts = Stream::merge(clients, |_| m.truth(false)).queued("line_requests", 2);
    let [first, length, client] = bursts.parts();
    let beat = m.state("line_beat", length.width(), 0);
    let words = Stream::new(m, "line_word", bursts.valid, vec![m.truth(true), first | beat, client]);
    m.update(beat, words.moves(), beat.eq(length).select(0, beat + 1));
    bursts.accept(words.ready & beat.eq(length));
    let answers = cache(name, shape, words.queued("word_requests", 2), forgets, fetch);
    let (word, client, always) = (m.delay("line_word", answers.fields[0]), answers.fields[1], m.truth(true));
    let arrives = answers.accept(always);
    (0..count).map(|at| Fill { valid: m.flag("line_valid", always, arrives & client.eq(at)), word }).collect()
}
