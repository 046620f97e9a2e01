//! Says which places of a table must be emptied: all after a reset, and for a flush only those that were filled.

use super::Stream;
use trefoil_netlist::{Builder, Wire};

pub struct Walk<'m> {
    /// `(place, whether its contents mean anything)`.
    pub visits: Stream<'m>,
    /// Whether no place is waiting for a visit, or will be.
    pub is_over: Wire<'m>,
}

/// `fills` tells of a place that was empty, and now is not.
pub fn walk<'m>(
    m: &'m Builder<'m>,
    places: u32,
    flushes: Wire<'m>,
    fills: Wire<'m>,
    place: Wire<'m>,
) -> Walk<'m> {
    let (always, bits) = (m.truth(true), places.ilog2());
    let (is_noted, noted) = (m.flag("is_filled", always, fills), m.delay("filled_place", place));
    let filled = Stream::pushed(m, "filled", places, is_noted, vec![noted]).when(m.flag(
        "is_emptying",
        always,
        flushes,
    ));
    let (count, leaves) = (m.state("filled_count", bits + 1, 0), filled.moves());
    m.update(count, is_noted ^ leaves, is_noted.select(count + 1, count - 1));

    let clear_at = m.state("clear_at", bits + 1, 0);
    let is_known = clear_at.top();
    let fields = vec![is_known.select(filled.fields[0], clear_at.resize(bits)), is_known];
    let visits = Stream::new(m, "visit", !is_known | filled.valid, fields);
    m.update(clear_at, !is_known & visits.ready, clear_at + 1);
    filled.accept(is_known & visits.ready);
    let visits = visits.queued("visits", 2);
    Walk { is_over: is_known & !is_noted & count.eq(0) & !visits.valid, visits }
}
