//! Loads, stores, reductions and all that concerns the host. They pass through here in order, while the sequencer goes on.
//!
//! A *command* becomes an *item*, or one for each element. Those that reach memory visit the cache on their way.

use super::{Design, WORD, chosen, is};
use crate::isa::{Action, Opcode, Reach, Unit, field};
use trefoil_fpga::kit::{CacheShape, Effect, Master, Ports, Reply, Stream, coherent};
use trefoil_ir::Scalar;
use trefoil_netlist::{Builder, Part, Wire, bits_for};

pub const COMMAND: [&str; 5] =
    ["command_valid", "command_opcode", "command_register", "command_address", "command_datum"];

/// The commands that may wait. The sequencer learns of the room three cycles late.
const COMMANDS: u32 = 16;
/// The items that may wait for the cache, and those that may be in it.
const ITEMS: u32 = 8;
const UNDER_WAY: u32 = 16;
const MOST_LINES: u32 = 256;
const REQUEST: [&str; 3] = ["address", "datum", "kind"];

/// Places the cache beside the part.
pub fn connect<'m>(part: &Part<'m>, design: &Design, master: &mut Master<'m>, reply: Reply<'m>) {
    let (m, memory) = (part.builder, design.config.memory());
    let sizes = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U32];
    let kinds = [Effect::Load, Effect::Store].map(|effect| sizes.map(|ty| (effect, ty))).concat();
    let lines = (memory.cache_bytes / (memory.word_bytes() * memory.burst_words())).clamp(4, MOST_LINES);
    let shape = CacheShape { memory, lines, kinds: &kinds, operators: design.operators };
    let mut requests = part.drain("request", &REQUEST);
    requests.fields.push(m.constant(0, 0));
    let (answers, is_clean) = coherent("cache", &shape, requests, part.get("flushes"), master);
    part.set("is_loaded", answers.valid);
    part.set("loaded_word", answers.datum);
    part.set("is_clean", is_clean & master.is_quiet);
    part.set("reply_arrives", reply.arrives);
    part.set("reply_word", reply.word);
}

fn does<'m>(opcode: Wire<'m>, test: impl Fn(Action, Reach) -> bool) -> Wire<'m> {
    is(opcode, |op| matches!(op.unit(), Unit::Transfer(action, reach) if test(action, reach)))
}

/// What an item is for: a bit for each question that a later stage has.
#[derive(Clone, Copy)]
struct Purpose<'m>(Wire<'m>);

#[derive(Clone, Copy)]
enum Is {
    Load,
    Store,
    Reduce,
    Send,
    Receive,
    Flush,
    Halt,
    Chained,
    Row,
    /// Two bits each.
    Size,
    Fold = Self::Size as isize + 2,
}

impl<'m> Purpose<'m> {
    /// The codes of `Fold`, after that of `first`.
    const FOLDS: [Opcode; 4] = [Opcode::Sum, Opcode::Union, Opcode::Parity, Opcode::Greatest];

    fn of(opcode: Wire<'m>) -> Self {
        let size = |bit| {
            does(
                opcode,
                move |action, _| matches!(action, Action::Load(size) | Action::Store(size) if size == bit),
            )
        };
        let bits = [
            does(opcode, |action, _| matches!(action, Action::Load(_))),
            does(opcode, |action, _| matches!(action, Action::Store(_))),
            does(opcode, |action, _| action == Action::Reduce),
            does(opcode, |action, _| action == Action::Send),
            does(opcode, |action, _| action == Action::Receive),
            does(opcode, |action, _| matches!(action, Action::Sync | Action::Halt)),
            does(opcode, |action, _| action == Action::Halt),
            does(opcode, |_, reach| reach != Reach::Sequencer),
            does(opcode, |_, reach| reach == Reach::Row),
            size(1),
            size(2),
        ];
        Self(opcode.graph.concat(bits.into_iter().chain(Self::FOLDS.map(|fold| opcode.eq(fold as u128)))))
    }

    fn is(self, question: Is) -> Wire<'m> {
        self.0.bit(question as u32)
    }

    fn size(self) -> Wire<'m> {
        self.0.slice(Is::Size as u32, 2)
    }
}

pub fn build<'m>(m: &'m Builder<'m>, design: &Design) {
    m.comment("Carries out transfers in order, one item in each cycle.");
    let [is_new, opcode, register, address, datum] = COMMAND.map(|name| {
        let width = match name {
            "command_valid" => 1,
            "command_opcode" => field::OPCODE.1,
            "command_register" => design.number_bits() + 1,
            _ => WORD,
        };
        m.input(name, width)
    });
    let fields = vec![Purpose::of(opcode).0, register, address.resize(design.config.address_bits()), datum];
    let commands = Stream::pushed(m, "commands", COMMANDS, is_new, fields);
    let (waiting, leaves) = (m.state("command_count", bits_for(COMMANDS), 0), commands.moves());
    m.update(waiting, is_new ^ leaves, is_new.select(waiting + 1, waiting - 1));
    m.output("has_room", m.flag("had_room", m.truth(true), waiting.lt(u128::from(COMMANDS - 3))));

    let [shifts_in, has_loaded] = ["shifts_in", "has_loaded"].map(|name| m.link(name, 1));
    let items = m.within("spread", || spread(design, commands, shifts_in, has_loaded));
    let items = m.within("visit", || visit_cache(design, items));
    m.within("finish", || finish(items, shifts_in, has_loaded));
}

/// Gives `(purpose, register, whether it is its command's last, whether it takes part, address, datum)`.
fn spread<'m>(
    design: &Design,
    commands: Stream<'m>,
    shifts_in: Wire<'m>,
    has_loaded: Wire<'m>,
) -> Stream<'m> {
    let (m, always, elements) = (commands.m, commands.m.truth(true), design.config.elements);
    let [purpose, register, address, datum] = commands.parts();
    let (own, is_ready) = (Purpose(purpose), m.state("is_chain_ready", 1, 0));
    let (lane, is_final) = (
        m.state("lane_number", bits_for(elements - 1), 0),
        m.state("is_final_lane", 1, (elements == 1).into()),
    );
    let is_last = !own.is(Is::Chained) | is_final;
    let turns = Stream::new(m, "turn", commands.valid & (!own.is(Is::Chained) | is_ready), Vec::new());
    let (turns, seats) = turns.with_receipts("seats", ITEMS, Vec::new());
    let goes = turns.accept(always);
    commands.accept(goes & is_last);
    let (steps, is_filled) = (goes & own.is(Is::Chained), m.input("is_chain_filled", 1));
    m.update(lane, steps, is_final.select(0, lane + 1));
    m.update(is_final, steps, if elements == 1 { always } else { lane.eq(u128::from(elements - 2)) });
    m.update(is_ready, is_filled | steps & is_final, is_filled);

    // The chain is far away, so it hears of a step from a register, and its first link is taken as it shifts.
    let shifts = m.flag("is_shifting", always, steps);
    m.output("shifts_addresses", shifts);
    m.output("shifts_data", m.flag("is_shifting_data", always, steps & !own.is(Is::Load) | shifts_in));
    m.output("frees_chain", m.flag("is_freeing", always, steps & is_final & !own.is(Is::Load) | has_loaded));
    let in_row = address + lane.resize(lane.width() + 2).shl_by(own.size()).resize(address.width());
    let place = m.delay("item_place", own.is(Is::Row).select(in_row, address));
    let [purpose, register, is_last, datum] =
        [purpose, register, is_last, datum].map(|field| m.delay("item_field", field));
    let own = Purpose(purpose);
    let fields = vec![
        purpose,
        register,
        is_last,
        !own.is(Is::Chained) | m.input("first_mask", 1),
        (own.is(Is::Chained) & !own.is(Is::Row)).select(m.input("first_address", address.width()), place),
        own.is(Is::Chained).select(m.input("first_datum", WORD), datum),
    ];
    Stream::join(vec![Stream::pushed(m, "items", ITEMS, m.flag("has_item", always, goes), fields), seats])
}

/// Gives `(purpose, register, whether it is the last, whether it takes part, datum)`, with what a load has read.
fn visit_cache<'m>(design: &Design, items: Stream<'m>) -> Stream<'m> {
    let (m, always, items) = (items.m, items.m.truth(true), items.queued("asking", 2));
    let [purpose, register, is_last, takes_part, address, datum] = items.parts();
    let own = Purpose(purpose);
    // What the cache says counts only from the cycle after it has heard of the flush.
    let [flushes, is_flushed, is_sent] =
        ["is_flushing", "is_flushed", "is_all_sent"].map(|name| m.link(name, 1));
    let is_wanted = items.valid & own.is(Is::Flush) & is_sent & !is_flushed;
    m.assign(flushes, m.flag("flush_wanted", always, is_wanted));
    let is_done = m.state("flush_done", 1, 0);
    m.assign(is_flushed, is_done);
    m.output("flushes", flushes);
    let items = items.when(!own.is(Is::Flush) | is_flushed);
    let is_clean = flushes & m.input("is_clean", 1);
    m.update(is_done, items.moves() | is_clean & is_wanted, !items.moves());

    let (reads, writes) = (own.is(Is::Load) & takes_part, own.is(Is::Store) & takes_part);
    let (items, receipts) = items.with_receipts(
        "receipts",
        UNDER_WAY,
        vec![purpose, register, is_last, takes_part, datum, reads],
    );
    // An access that is not aligned is taken for one that is.
    let aligned = (address.resize(2) & !(own.size().ne(0).then(own.size().bit(1)))).then(address.above(2));
    let requests = items.filter(reads | writes).with(vec![
        design.on_bus(aligned),
        datum,
        own.size().then(own.is(Is::Store)),
    ]);
    let requests = requests.queued("requests", 2);
    m.assign(is_sent, !requests.valid);
    requests.output("request", &REQUEST);

    let loaded =
        Stream::pushed(m, "loaded", UNDER_WAY, m.input("is_loaded", 1), vec![m.input("loaded_word", WORD)]);
    let [purpose, register, is_last, takes_part, datum, reads] = receipts.parts();
    let (word, size) = (loaded.fields[0], Purpose(purpose).size());
    let word = word
        .resize(8)
        .then(size.ne(0).select(word.slice(8, 8), 0))
        .then(size.bit(1).select(word.above(16), 0));
    let datum = Purpose(purpose).is(Is::Load).select(reads.select(word, 0), datum);
    let done = receipts.when(!reads | loaded.valid);
    loaded.accept(done.moves() & reads);
    done.with(vec![purpose, register, is_last, takes_part, datum]).queued("done", 2)
}

/// Hands each item to whatever waits for it.
fn finish<'m>(items: Stream<'m>, shifts_in: Wire<'m>, has_loaded: Wire<'m>) {
    let (m, always) = (items.m, items.m.truth(true));
    let [purpose, register, is_last, takes_part, datum] = items.parts();
    let (own, has_reply, arrives) =
        (Purpose(purpose), m.state("has_reply", 1, 0), m.input("reply_arrives", 1));
    let (has_answer, is_valid) =
        (is_last & (own.is(Is::Load) | own.is(Is::Reduce) | own.is(Is::Receive)), items.valid);
    let is_there = is_valid & (!own.is(Is::Receive) | has_reply);
    let answers = Stream::new(m, "answer", is_there & has_answer, Vec::new());
    let messages = Stream::new(m, "message", is_valid & own.is(Is::Send), vec![datum]);
    let ends = Stream::new(m, "end", is_valid & own.is(Is::Halt), Vec::new());
    let is_taken = has_answer
        .select(answers.ready, own.is(Is::Send).select(messages.ready, !own.is(Is::Halt) | ends.ready));
    let moves = items.accept(is_there & is_taken);
    messages.queued("messages", 1).output("message", &["word"]);
    ends.queued("ends", 1).output("end", &[]);
    m.update(has_reply, arrives | moves & (own.is(Is::Receive) | own.is(Is::Halt)), arrives);

    m.assign(shifts_in, moves & own.is(Is::Load) & own.is(Is::Chained));
    m.output("last_datum", m.delay("loaded_datum", datum));

    // Each answer passes through the total, which is zero before a reduction's first element that takes part.
    let (total, is_first) = (m.register("the_total", WORD), m.state("is_first", 1, 1));
    let folds = purpose.above(Is::Fold as u32).chunks(1);
    let folded = chosen(m, folds.iter().copied().zip([total + datum, total | datum, total ^ datum, datum]));
    let replaces = folds[3].select(total.lt(datum), m.any(folds));
    let first = own.is(Is::Receive).select(m.input("reply_word", WORD), takes_part.select(datum, 0));
    m.update(total, moves & (is_first | takes_part & replaces), is_first.select(first, folded));
    m.update(is_first, moves, is_last | is_first & !takes_part);
    let is_kept = m.flag("has_total", always, answers.moves());
    let (answers, seats) = answers.with_receipts("seats", 4, vec![register]);
    answers.accept(always);
    let answers = Stream::join(vec![seats, Stream::pushed(m, "totals", 4, is_kept, vec![total])]);
    m.assign(has_loaded, answers.moves() & answers.fields[0].bit(0));
    answers.output("answer", &["register", "word"]);
}
