//! Lets several requests of one item take turns at one port.

use super::Stream;
use trefoil_netlist::{Wire, bits_for};

/// For each item, a request for each of its *sites* that is enabled, and always one for the last, which ends the item.
/// A site is an enable and then fields. A request is those, and then the site's position.
pub fn in_turn<'m>(items: Stream<'m>, sites: &[Vec<Wire<'m>>]) -> Stream<'m> {
    let (m, last) = (items.m, sites.len() - 1);
    let served = m.state("sites_served", last as u32, 0);
    let waiting: Vec<_> =
        (0..last).map(|at| sites[at][0] & !served.bit(at as u32)).chain([m.truth(true)]).collect();
    let is_next = |at: usize| waiting[at] & !m.any(waiting[..at].iter().copied());
    // `one_of` prefers the first.
    let of_next = |word: &dyn Fn(usize) -> Wire<'m>| m.one_of((0..=last).map(|at| (waiting[at], word(at))));
    let mut fields: Vec<_> = (0..sites[0].len()).map(|field| of_next(&|at| sites[at][field])).collect();
    fields.push(of_next(&|at| m.constant(bits_for(last as u64), at as u128)));
    let requests = Stream::new(m, "request", items.valid, fields);
    m.update(served, requests.moves(), is_next(last).select(0, served | m.concat((0..last).map(is_next))));
    items.accept(requests.ready & is_next(last));
    requests
}

/// Undoes [`in_turn`], for responses of a word and a position.
pub fn gathered(responses: Stream, count: usize) -> Stream {
    let ([word, position], m) = (responses.parts(), responses.m);
    let earlier =
        (0..count as u128 - 1).map(|at| m.hold("site_word", responses.valid & position.eq(at), word));
    let words = earlier.chain([word]).collect();
    responses.filter(position.eq(count as u128 - 1)).with(words)
}
