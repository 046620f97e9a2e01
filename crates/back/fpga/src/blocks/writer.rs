//! Gathers stores into words, and words that follow each other into bursts.

use super::{
    Ports, Stream,
    bus::Writes,
    directory::{Directory, Verdict, directory},
};
use crate::{flow::Order, platform::Memory};
use trefoil_netlist::{Builder, Wire};

/// The most words that are gathered at once, for stores across rows.
const MAX_OPEN_WORDS: u32 = 1024;

/// Takes items with an enable, a byte's address and a datum for each site. Later sites prevail.
/// While `flushes` holds it keeps nothing back. It also gives whether it has announced all.
pub fn writer<'m>(
    name: &str,
    memory: Memory,
    order: Order,
    items: Stream<'m>,
    flushes: Wire<'m>,
) -> (Writes<'m>, Wire<'m>) {
    let (m, sizes) = (items.m, items.fields.chunks(3).map(|site| site[2].width() / 8).collect::<Vec<_>>());
    let spelled: Vec<_> =
        sizes.chunk_by(PartialEq::eq).map(|run| format!("{}x{}", run.len(), run[0])).collect();
    let kind = match order {
        Order::Forwards => "writer",
        Order::Backwards => "backward_writer",
        Order::Across => "crosswise_writer",
    };
    let part = m.instance(
        name,
        m.library.module(&format!("{kind}_{}", spelled.join("_")), |m| build(m, memory, order, &sizes)),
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

fn build(m: &Builder, memory: Memory, order: Order, sizes: &[u32]) {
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

    let (layout, flushes) = (Layout { memory, sizes }, m.input("flush_all", 1) & !has_items);
    let (Writes { bursts, beats }, is_empty) = match order {
        Order::Across => in_table(layout, shares, flushes),
        _ => in_runs(layout, order == Order::Backwards, shares, flushes),
    };
    let strobes = beats.fields[1].chunks(1).into_iter().map(|strobe| strobe.repeat(layout.grain()));
    let fields = vec![beats.fields[0], m.concat(strobes)];
    beats.with(fields).output("beat", &["word", "strobes"]);
    m.output("is_clean", !has_items & is_empty & !bursts.valid);
    bursts.output("burst", &["address", "length"]);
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

/// How the sites lie in a word, whose *parts* are as large as the least of them.
#[derive(Clone, Copy)]
struct Layout<'a> {
    memory: Memory,
    sizes: &'a [u32],
}

impl Layout<'_> {
    fn grain(self) -> u32 {
        self.sizes.iter().copied().min().unwrap_or(1)
    }

    /// For each part, from the sites of a share: whether one writes it, and what.
    fn parts<'m>(self, sites: &[Wire<'m>]) -> Vec<(Wire<'m>, Wire<'m>)> {
        let part = |byte: u32| {
            let offers = sites.chunks(3).zip(self.sizes).map(|(site, size)| {
                (
                    site[0] & site[1].eq(u128::from(byte / size)),
                    site[2].slice(8 * (byte % size), 8 * self.grain()),
                )
            });
            let prevail = |(was_written, earlier): (Wire<'m>, _), (writes, later): (Wire<'m>, _)| {
                (was_written | writes, writes.select(later, earlier))
            };
            offers.reduce(prevail).expect("there is a site")
        };
        (0..self.memory.word_bytes()).step_by(self.grain() as usize).map(part).collect()
    }
}

/// Keeps one word open, and one burst. Its beats have a strobe for each part. It also gives whether it is empty.
fn in_runs<'m>(
    layout: Layout,
    is_backwards: bool,
    shares: Stream<'m>,
    flushes: Wire<'m>,
) -> (Writes<'m>, Wire<'m>) {
    let (m, word, length_bits) = (shares.m, shares.fields[0], layout.memory.burst_words().ilog2());
    let (next, edge) = if is_backwards { (word - 1, (1 << length_bits) - 1) } else { (word + 1, 0) };
    let (previous, following) =
        (m.hold("previous_word", shares.moves(), word), m.hold("following_word", shares.moves(), next));
    let continues = word.eq(following) & word.resize(length_bits).ne(edge);
    let (has_shares, fields) =
        (shares.valid, [vec![word.eq(previous), continues], shares.fields.clone()].concat());
    let shares = shares.with(fields).queued("shares", 2);
    let ([is_same, continues, word], parts) = (shares.parts(), layout.parts(&shares.fields[3..]));

    let (is_open, is_there) = (m.state("is_open", 1, 0), shares.valid);
    let [beats, bursts] =
        ["beat", "burst"].map(|name| Stream::new(m, name, m.link(&format!("{name}_push"), 1), Vec::new()));
    let (has_room, is_drained) = (beats.ready & bursts.ready, !(has_shares | is_there));
    let takes = m.named("takes_share", shares.accept(has_room));
    let closes = m.named("is_closing", flushes & is_drained & has_room);
    let (starts_word, starts_burst) = (!(is_open & is_same), !(is_open & (is_same | continues)));
    m.update(is_open, takes | closes, is_there);
    m.assign(beats.valid, is_open & (takes & starts_word | closes));
    m.assign(bursts.valid, is_open & (takes & starts_burst | closes));

    let lowest = m.hold("burst_start", takes & if is_backwards { starts_word } else { starts_burst }, word);
    let length = m.register("burst_length", length_bits);
    m.update(length, takes & starts_word, starts_burst.select(0, length + 1));
    let keep = |(writes, datum): (Wire<'m>, Wire<'m>)| {
        let strobe = m.register("part_strobe", 1);
        m.update(strobe, takes & starts_word, 0);
        m.update(strobe, takes & writes, 1);
        (m.hold("word_part", takes & writes, datum), strobe)
    };
    let (parts, strobes): (Vec<_>, Vec<_>) = parts.into_iter().map(keep).unzip();
    let beats = beats.with(vec![m.concat(parts), m.concat(strobes)]);
    let beats = match is_backwards {
        true => turned_round(beats, bursts.valid, [lowest.resize(length_bits), length]),
        false => beats.queued("beats", 2 << length_bits),
    };
    (Writes { bursts: bursts.with(vec![lowest, length]).queued("bursts", 4), beats }, is_drained & !is_open)
}

/// The beats of each burst in rising order. One comes with its position among those of an aligned burst, and with how
/// many came before it.
fn turned_round<'m>(beats: Stream<'m>, is_last: Wire<'m>, [position, length]: [Wire<'m>; 2]) -> Stream<'m> {
    let (m, word, widths) =
        (beats.m, beats.m.concat(beats.fields.clone()), beats.parts::<2>().map(Wire::width));
    // One half of the RAM fills while the other empties.
    let halves = Stream::new(m, "half", is_last, vec![position, length]);
    let words = m.memory("burst_words", word.width(), 2 << position.width());
    words.write(beats.accept(halves.ready), position.then(m.counter("write_half", 1, is_last)), word);
    let halves = halves.queued("halves", 2);
    let ([first, length], beat) = (halves.parts(), m.state("read_beat", position.width(), 0));
    let at = (first + beat).then(m.counter("read_half", 1, halves.moves()));
    let reads = Stream::new(m, "read", halves.valid, Vec::new());
    m.update(beat, reads.moves(), beat.eq(length).select(0, beat + 1));
    halves.accept(reads.ready & beat.eq(length));
    reads
        .stage("read_word", |advances, _| words.read("read_word", advances, at).split(widths))
        .queued("beats", 2)
}

/// As [`in_runs`], but with many words open. Each leaves alone, when another needs its place.
fn in_table<'m>(layout: Layout, shares: Stream<'m>, flushes: Wire<'m>) -> (Writes<'m>, Wire<'m>) {
    let (m, memory) = (shares.m, layout.memory);
    let places = (memory.cache_bytes / memory.word_bytes()).clamp(2, MAX_OPEN_WORDS);
    let fields = [&[shares.fields[0], m.truth(true)], &shares.fields[1..]].concat();
    let Directory { requests, verdict, is_empty } = directory(shares.with(fields), places, flushes);
    let Verdict { place, is_miss, evicts, old_line, .. } = verdict;
    let fields = [&[place, is_miss, evicts, old_line], &requests.fields[..]].concat();
    let shares = requests.with(fields).registered("share");
    let ([place, is_miss, evicts, old_line], has_share, moves) =
        (shares.parts(), shares.valid, shares.moves());
    let old = shares.stage("old_word", |advances, fields| {
        let exchange = |(writes, datum): (Wire<'m>, Wire<'m>)| {
            let parts = m.memory("open_parts", datum.width() + 1, places.into());
            parts.write(moves & (writes | is_miss), place, datum.then(writes));
            let old = parts.read("old_part", advances, place);
            (old.resize(datum.width()), old.top())
        };
        let (parts, strobes): (Vec<_>, Vec<_>) = layout.parts(&fields[4..]).into_iter().map(exchange).unzip();
        let [evicts, old_line] = [evicts, old_line].map(|field| m.hold("old_word", advances, field));
        vec![m.concat(parts), m.concat(strobes), evicts, old_line]
    });
    let ([word, strobes, evicts, address], has_word) = (old.parts(), old.valid);
    let (beats, bursts) = old.filter(evicts).with_receipts("bursts", 4, vec![address, m.constant(0, 0)]);
    (
        Writes { bursts, beats: beats.with(vec![word, strobes]).queued("beats", 8) },
        is_empty & !has_share & !has_word,
    )
}
