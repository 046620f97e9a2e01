//! Reads instructions ahead, through a cache that forgets all as a call starts.

use super::{Design, WORD};
use crate::isa::INSTRUCTION_BYTES;
use trefoil_fpga::kit::Stream;
use trefoil_netlist::{Builder, Wire};

const LEAST_BYTES: u32 = 16 << 10;
const MOST_LINES: u32 = 256;
/// The instructions that may wait. As many as half of that may be on their way.
const QUEUE: u32 = 8;

pub fn build<'m>(m: &'m Builder<'m>, design: &Design) {
    let (memory, always) = (design.config.memory(), m.truth(true));
    let line_bytes = memory.word_bytes() * memory.burst_words();
    let lines = (memory.cache_bytes.max(LEAST_BYTES) / line_bytes).min(MOST_LINES);
    m.comment(&format!("Fetches instructions through a cache of {lines} lines of {line_bytes} bytes."));
    // Positions count instructions.
    let low = INSTRUCTION_BYTES.ilog2();
    let position = |name: &str| m.input(name, WORD).resize(design.config.address_bits()).above(low);
    let (word_low, line_low) = (memory.word_bytes().ilog2() - low, line_bytes.ilog2() - low);
    let [starts, jumps, stops] = ["starts", "jumps", "stops"].map(|name| m.input(name, 1));
    let (first, target) = (position("first_address"), position("target"));

    let [is_running, is_clearing, is_asking, is_filling] =
        ["is_running", "is_clearing", "is_asking", "is_filling"].map(|name| m.state(name, 1, 0));
    let (next, misses, is_wanted) =
        (m.register("next_position", first.width()), m.link("has_missed", 1), m.link("is_wanted", 1));
    let looks = is_running & !is_clearing & !is_filling & is_wanted;
    let forgets = jumps | stops | misses;
    let is_read = m.flag("is_read", always, looks & !forgets);
    let is_compared = m.flag("is_compared", always, is_read & !forgets);
    let compared = m.delay_by("its_position", next, 2);
    let (words, tags) = (
        m.memory("line_words", memory.width, (lines * memory.burst_words()).into()),
        m.memory("line_tags", 1 + first.width().saturating_sub(line_low + lines.ilog2()), lines.into()),
    );
    let tag_of = |position: Wire<'m>| always.then(position.above(line_low + lines.ilog2()));
    let word = m.delay("late_word", words.read("early_word", always, next.above(word_low)));
    let is_hit =
        m.delay("late_tag", tags.read("early_tag", always, next.above(line_low))).eq(tag_of(compared));
    m.assign(misses, is_compared & !is_hit & !jumps & !stops);
    m.update(next, looks, next + 1);
    m.update(next, misses, compared);
    m.update(next, jumps, target);
    m.update(next, starts, first);
    m.update(is_running, starts | stops, starts);

    let (missing, fills) =
        (m.hold("missing_line", !is_filling, compared.above(line_low)), m.input("fill_valid", 1));
    let address = design.on_bus(missing.raised(line_low + low)).above(word_low + low);
    let bursts =
        Stream::new(m, "line", is_asking, vec![address, m.constant(memory.burst_words().ilog2(), u128::MAX)]);
    m.update(is_asking, misses | bursts.moves(), misses);
    bursts.output("line", &["address", "length"]);
    let beat = m.counter("line_beat", memory.burst_words().ilog2(), fills);
    let is_filled = fills & (!beat).eq(0);
    m.update(is_filling, misses | is_filled, misses);
    words.write(fills, beat.then(missing), m.input("fill_word", memory.width));
    let cleared = m.counter("cleared_line", lines.ilog2(), is_clearing);
    m.update(is_clearing, starts | (!cleared).eq(0), starts);
    let tag = is_clearing.select(0, tag_of(missing.raised(line_low)));
    tags.write(is_clearing | is_filled, is_clearing.select(cleared, missing.resize(lines.ilog2())), tag);
    m.output("is_idle", m.flag("was_idle", always, !is_filling));

    let instruction = compared.resize(word_low).pick(&word.chunks(8 * INSTRUCTION_BYTES));
    let (instructions, count) = queue(m, is_compared & is_hit, instruction, jumps | stops);
    m.assign(is_wanted, count.lt(u128::from(QUEUE / 2)));
    instructions.output("next", &["word"]);
}

/// A queue that can be emptied, and how many words it holds.
fn queue<'m>(
    m: &'m Builder<'m>,
    pushes: Wire<'m>,
    word: Wire<'m>,
    empties: Wire<'m>,
) -> (Stream<'m>, Wire<'m>) {
    let (words, bits) = (m.memory("waiting_words", word.width(), QUEUE.into()), QUEUE.ilog2());
    let [write_at, read_at, count] = ["write_at", "read_at", "word_count"].map(|name| m.state(name, bits, 0));
    words.write(pushes, write_at, word);
    let out = Stream::new(m, "waiting", count.ne(0), vec![words.peek(read_at)]);
    m.update(write_at, pushes, write_at + 1);
    m.update(read_at, out.moves(), read_at + 1);
    m.update(count, pushes ^ out.moves(), pushes.select(count + 1, count - 1));
    [write_at, read_at, count].into_iter().for_each(|register| m.update(register, empties, 0));
    (out, count)
}
