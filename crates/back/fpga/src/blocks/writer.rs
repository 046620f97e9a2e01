//! Gathers stores into words, and words that follow each other into bursts.

use super::{Ports, Stream, bus::Writes};
use crate::platform::Memory;
use trefoil_netlist::{Builder, Wire};

/// Takes items with an enable, a byte's address and a datum for each site. Later sites prevail.
/// While `flushes` holds it keeps nothing back. It also gives whether it has announced all.
pub fn writer<'m>(
    name: &str,
    memory: Memory,
    items: Stream<'m>,
    flushes: Wire<'m>,
) -> (Writes<'m>, Wire<'m>) {
    let (m, sizes) = (items.m, items.fields.chunks(3).map(|site| site[2].width() / 8).collect::<Vec<_>>());
    let spelled: Vec<_> =
        sizes.chunk_by(PartialEq::eq).map(|run| format!("{}x{}", run.len(), run[0])).collect();
    let part = m.instance(
        name,
        m.library.module(&format!("writer_{}", spelled.join("_")), |m| build(m, memory, &sizes)),
    );
    let names = port_names(sizes.len());
    part.feed("in", &names.iter().map(String::as_str).collect::<Vec<_>>(), items);
    part.set("flush_all", flushes);
    (
        Writes {
            bursts: part.drain("burst", &["address", "length"]),
            beats: part.drain("beat", &["word", "strobes"]),
        },
        part.get("is_clean"),
    )
}

fn port_names(sites: usize) -> Vec<String> {
    (0..sites).flat_map(|at| ["enable", "address", "datum"].map(|field| format!("{field}_{at}"))).collect()
}

fn build(m: &Builder, memory: Memory, sizes: &[u32]) {
    m.comment(&format!("Writes {} element(s) for each item, in bursts.", sizes.len()));
    let (names, offset_bits) = (port_names(sizes.len()), memory.word_bytes().ilog2());
    let widths = sizes.iter().flat_map(|size| [1, memory.address_bits(), 8 * size]);
    let items = Stream::input(m, "in", &names.iter().map(String::as_str).zip(widths).collect::<Vec<_>>());
    // A site is its enable, whether it writes the same word as the one before, that word, its place there and its datum.
    let mut fields = Vec::new();
    for (at, (site, size)) in items.fields.chunks(3).zip(sizes).enumerate() {
        let word = site[1].above(offset_bits);
        let is_beside =
            if at == 0 { m.truth(false) } else { word.eq(items.fields[3 * at - 2].above(offset_bits)) };
        fields.extend([site[0], is_beside, word, site[1].resize(offset_bits).above(size.ilog2()), site[2]]);
    }
    let items = items.with(fields).queued("items", 2);
    let (has_items, shares) = (items.valid, shares(items));

    let (word, previous) = (shares.fields[0], m.register("previous_word", shares.fields[0].width()));
    let (has_shares, following) = (shares.valid, m.register("following_word", word.width()));
    m.update(previous, shares.moves(), word);
    m.update(following, shares.moves(), word + 1);
    let continues = word.eq(following) & word.resize(memory.burst_words().ilog2()).ne(0);
    let fields = [vec![word.eq(previous), continues], shares.fields.clone()].concat();
    let shares = shares.with(fields).queued("shares", 2);
    let is_drained = !(has_items | has_shares | shares.valid);
    gather(m, memory, sizes, shares, is_drained);
}

/// For each word that an item writes: the word, and for each site whether it has a share in it, its place and its datum.
fn shares(items: Stream) -> Stream {
    let (m, sites) = (items.m, items.fields.chunks(5).map(<[_]>::to_vec).collect::<Vec<_>>());
    let served = m.state("sites_served", sites.len() as u32 - 1, 0);
    let (mut chosen, mut any_waits, mut others_wait) = (Vec::<Wire>::new(), m.truth(false), m.truth(false));
    let waiting: Vec<_> = (0..).zip(&sites).map(|(at, site)| site[0] & !served.bit(at)).collect();
    for (site, &waits) in sites.iter().zip(&waiting) {
        let joins = !any_waits | chosen.last().map_or(m.truth(false), |&before| before & site[1]);
        chosen.push(waits & joins);
        (any_waits, others_wait) = (any_waits | waits, others_wait | waits & !joins);
    }
    let mut fields = vec![m.one_of(waiting.iter().zip(&sites).map(|(&waits, site)| (waits, site[2])))];
    fields.extend(chosen.iter().zip(&sites).flat_map(|(&is_chosen, site)| [is_chosen, site[3], site[4]]));
    let shares = Stream::new(m, "share", items.valid & any_waits, fields);
    m.update(served, shares.moves(), others_wait.select(served | m.concat(chosen), 0));
    items.accept(shares.ready & !others_wait);
    if sites.len() == 1 { shares } else { shares.queued("chosen", 2) }
}

fn gather<'m>(m: &'m Builder, memory: Memory, sizes: &[u32], shares: Stream<'m>, is_drained: Wire<'m>) {
    let ([is_same, continues, word], sites) = (shares.parts(), shares.fields[3..].to_vec());
    let (is_open, length_bits) = (m.state("is_open", 1, 0), memory.burst_words().ilog2());
    let [beats, bursts] =
        ["beat", "burst"].map(|name| Stream::new(m, name, m.link(&format!("{name}_push"), 1), Vec::new()));
    let (has_room, is_there) = (beats.ready & bursts.ready, shares.valid);
    let takes = m.named("takes_share", shares.accept(has_room));
    let closes = m.named("is_closing", m.input("flush_all", 1) & is_drained & has_room);
    let (starts_word, starts_burst) = (!(is_open & is_same), !(is_open & (is_same | continues)));
    m.update(is_open, takes | closes, is_there);
    m.assign(beats.valid, is_open & (takes & starts_word | closes));
    m.assign(bursts.valid, is_open & (takes & starts_burst | closes));

    let (first, length) =
        (m.hold("burst_start", takes & starts_burst, word), m.register("burst_length", length_bits));
    m.update(length, takes & starts_word, starts_burst.select(0, length + 1));
    let (grain, mut parts, mut strobes) = (sizes.iter().copied().min().unwrap_or(1), Vec::new(), Vec::new());
    for at in 0..memory.word_bytes() / grain {
        let (part, strobe) = (m.register("word_part", 8 * grain), m.register("part_strobe", 1));
        m.update(strobe, takes & starts_word, 0);
        for (site, size) in sites.chunks(3).zip(sizes) {
            let writes = takes & site[0] & site[1].eq(u128::from(at * grain / size));
            m.update(part, writes, site[2].above(8 * (at * grain % size)));
            m.update(strobe, writes, 1);
        }
        parts.push(part);
        strobes.push(strobe);
    }
    let beats =
        beats.with(vec![m.concat(parts), m.concat(strobes)]).queued("beats", 2 * memory.burst_words());
    let fields = vec![
        beats.fields[0],
        m.concat(beats.fields[1].chunks(1).into_iter().map(|strobe| strobe.repeat(grain))),
    ];
    beats.with(fields).output("beat", &["word", "strobes"]);
    let bursts = bursts.with(vec![first, length]).queued("bursts", 4);
    m.output("is_clean", is_drained & !is_open & !bursts.valid);
    bursts.output("burst", &["address", "length"]);
}
