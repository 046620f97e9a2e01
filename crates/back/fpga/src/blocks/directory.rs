//! Knows which line lies in each place of a table that is written back.
//!
//! It acts as if each miss were served at once. So it never waits for one, and the table only has to follow in order.

use super::{
    Stream,
    cache::place,
    walk::{Walk, walk},
};
use crate::logic::delayed_flags;
use trefoil_netlist::Wire;

/// The requests that may wait for the table.
const ROOM: u32 = 8;

/// More tags lie in a block of RAM, whose slow output needs a register more.
const LUT_RAM_PLACES: u32 = 64;

/// What the table has to do for the oldest request.
#[derive(Clone, Copy)]
pub struct Verdict<'m> {
    /// If not, this only empties its place.
    pub is_request: Wire<'m>,
    pub place: Wire<'m>,
    pub line: Wire<'m>,
    pub is_miss: Wire<'m>,
    /// Whether `old_line` must be written back first.
    pub evicts: Wire<'m>,
    pub old_line: Wire<'m>,
}

pub struct Directory<'m> {
    /// The requests, with their further fields.
    pub requests: Stream<'m>,
    pub verdict: Verdict<'m>,
    /// Whether no request waits, and all places are empty.
    pub is_empty: Wire<'m>,
}

/// Takes `(line, whether it writes, further fields...)`. While `flushes` holds, it empties all places.
pub fn directory<'m>(requests: Stream<'m>, places: u32, flushes: Wire<'m>) -> Directory<'m> {
    let (m, always, bits) = (requests.m, requests.m.truth(true), places.ilog2());
    let ([line, is_write], has_request) = (requests.parts(), requests.valid);

    let (fills, filled) = (m.link("fills_place", 1), m.link("filled_place", bits));
    let Walk { visits, is_over } = walk(m, places, flushes, fills, filled);
    let ([visited, is_known], is_walking) = (visits.parts(), visits.valid);
    let entering = Stream::new(
        m,
        "entering",
        is_walking | has_request,
        [&[!is_walking], &requests.fields[2..]].concat(),
    );
    let enters = entering.moves();
    visits.accept(entering.ready);
    requests.accept(entering.ready & !is_walking);
    let waiting = entering.queued("waiting", ROOM);

    let late = u32::from(places > LUT_RAM_PLACES);
    let valid = delayed_flags(m, "lookup_valid", enters, 2 + late);
    let width = line.width().max(bits);
    let line = m.delay("lookup_line", is_walking.select(visited.resize(width), line.resize(width)));
    let (at, is_request) = (place(line, bits), m.delay("lookup_is_request", !is_walking));
    let tags = m.memory("line_tags", 1 + width, places.into());
    tags.write(valid.bit(1), at, is_request.then(line));
    let old = m.delay_by("late_tag", tags.read("early_tag", always, at), late);
    let [line, at, is_request] = [line, at, is_request].map(|wire| m.delay_by("looked_up", wire, 1 + late));
    let (is_there, is_hit) = (valid.top(), is_request & old.bit(0) & old.above(1).eq(line));

    let was_written = if is_write.value() == Some(1) {
        old.bit(0)
    } else {
        let written = m.memory("line_written", 1, places.into());
        let writes = is_request & m.delay_by("lookup_writes", is_write, 2 + late);
        written.write(is_there, at, writes | is_hit & written.peek(at));
        written.peek(at)
    };
    m.assign(fills, is_there & is_request & !old.bit(0));
    m.assign(filled, at);
    let is_known = m.delay_by("lookup_is_known", is_known | !is_walking, 2 + late);
    let fields = vec![at, line, !is_hit, was_written & is_known & !is_hit, old.above(1)];
    let verdicts = Stream::pushed(m, "verdicts", ROOM, is_there, fields);
    let [place, line, is_miss, evicts, old_line] = verdicts.parts();
    let (verdict, further) = (
        Verdict { is_request: waiting.fields[0], place, line, is_miss, evicts, old_line },
        waiting.fields[1..].to_vec(),
    );
    let is_empty = is_over & !has_request & !waiting.valid;
    Directory { requests: Stream::join(vec![waiting, verdicts]).with(further), verdict, is_empty }
}
