//! The units between stations and memory, and the syncs that keep them in step.

use crate::{
    blocks::{
        Stream,
        bus::{Fill, Master},
        cache::{self, Shape},
        coherent::{self, coherent},
        combiner::combiner,
        sites::{gathered, in_turn},
        writer::writer,
    },
    flow::{Access, Effect, LineBuffer, Pattern, Route},
    logic::Operators,
    platform::Memory,
    schedule::COHERENT_CYCLES,
};
use indexmap::{IndexMap, IndexSet};
use trefoil_ir::Scalar;
use trefoil_netlist::{Builder, Wire, bits_for};

/// The lines of a cache for a stream, and of a coherent cache that only serves code outside pipelines.
const STREAM_LINES: u32 = 16;
const SOLO_LINES: u32 = 4;
const MAX_COHERENT_LINES: u32 = 256;

/// A line buffer is so many times as large as a cache.
const LINE_BUFFER_CACHES: u32 = 4;

/// One that asks a coherent cache.
struct Client<'m> {
    /// `(address, datum)`.
    requests: Stream<'m>,
    kind: (Effect, Scalar),
    /// Links, for a load.
    answer: Option<Fill<'m>>,
    is_solo: bool,
}

pub struct Units<'a, 'm> {
    m: &'m Builder<'m>,
    memory: Memory,
    operators: &'a Operators<'a>,
    masters: Vec<Master<'m>>,
    /// How many units have been given a master.
    attached: usize,
    /// The clients of each lane's coherent cache.
    coherent: IndexMap<u32, Vec<Client<'m>>>,
    /// The bursts of each line buffer's caches, with links for their words, and when it forgets.
    line_buffers: IndexMap<LineBuffer, (Vec<(Stream<'m>, Fill<'m>)>, Wire<'m>)>,
    /// Links: whether a sync is under way, when one ends, and when the last of a call does.
    flushes: Wire<'m>,
    synced: Wire<'m>,
    call_synced: Wire<'m>,
    syncs: Vec<Wire<'m>>,
    /// Whether each unit has passed all its writes on. Those of combiners go to the coherent cache.
    clean: Vec<Wire<'m>>,
    combined: Vec<Wire<'m>>,
}

impl<'a, 'm> Units<'a, 'm> {
    pub fn new(m: &'m Builder<'m>, memory: Memory, operators: &'a Operators<'a>) -> Self {
        let [flushes, synced, call_synced] =
            ["is_flushing", "is_synced", "is_call_synced"].map(|name| m.link(name, 1));
        let masters = (0..memory.ports).map(|at| Master::new(m, format!("gmem{at}"), memory)).collect();
        let (coherent, line_buffers, syncs, clean, combined) = Default::default();
        Self {
            m,
            memory,
            operators,
            masters,
            attached: 0,
            coherent,
            line_buffers,
            flushes,
            synced,
            call_synced,
            syncs,
            clean,
            combined,
        }
    }

    fn master(&mut self) -> &mut Master<'m> {
        self.attached += 1;
        &mut self.masters[(self.attached - 1) % self.memory.ports as usize]
    }

    /// Takes a step's inputs, and gives its outputs once it has had its effect, as far as later steps can tell.
    pub fn access(
        &mut self,
        access: &Access,
        lane: u32,
        is_solo: bool,
        room: u32,
        items: Stream<'m>,
    ) -> Stream<'m> {
        let (m, ty, name) = (self.m, access.types[0], &access.array[..]);
        let zeros = ty.bytes().ilog2();
        match access.route {
            Route::Cached { pattern, line_buffer, is_constant } => {
                // Whether a window is done with an item takes too long to tell the stations around it.
                let items = if access.types.len() > 1 { items.queued("windows", 2) } else { items };
                let sites: Vec<_> =
                    items.fields.chunks(3).map(|site| vec![site[0], site[1].above(zeros)]).collect();
                let requests = in_turn(items, &sites).queued("requests", 2);
                let (shape, forgets) = (
                    self.cache_shape(pattern, 8 << zeros, room),
                    if is_constant { self.call_synced } else { self.synced },
                );
                let answers = cache::cache(name, shape, requests, forgets, |bursts| match line_buffer {
                    None => self.master().read(bursts),
                    Some(buffer) => {
                        let fill =
                            Fill { valid: m.link("row_valid", 1), word: m.link("row_word", shape.word_bits) };
                        self.line_buffers
                            .entry(buffer)
                            .or_insert((Vec::new(), forgets))
                            .0
                            .push((bursts, fill));
                        fill
                    }
                });
                gathered(answers, sites.len())
            }
            Route::Streamed(order) => {
                let (items, done) = items.with_receipts("written", 2, Vec::new());
                let (writes, is_clean) = writer(name, self.memory, order, items, self.flushes);
                self.master().write(writes);
                self.clean.push(is_clean);
                done
            }
            Route::Combined { op, entries } => {
                let [enable, address, datum] = items.parts();
                let (updates, done) = items.with(vec![enable, address.above(zeros), datum]).with_receipts(
                    "combined",
                    2,
                    Vec::new(),
                );
                let (evictions, is_clean) =
                    combiner(name, self.operators, (op, ty, entries), updates, self.flushes);
                let fields = vec![evictions.fields[0].raised(zeros), evictions.fields[1]];
                let client = Client {
                    requests: evictions.with(fields),
                    kind: (Effect::Update(op), ty),
                    answer: None,
                    is_solo,
                };
                self.coherent.entry(0).or_default().push(client);
                self.combined.push(is_clean);
                done
            }
            Route::Coherent { effect, is_shared } => {
                let ([enable, address, datum], is_load) = (items.parts(), effect == Effect::Load);
                let answer = is_load
                    .then(|| Fill { valid: m.link("is_answered", 1), word: m.link("answer", 8 << zeros) });
                // The cache keeps the order of what it has taken, so a write is as good as done then.
                let room = if is_load && !is_solo { room.min(COHERENT_CYCLES + 2) } else { 2 };
                let (requests, taken) = items.with_receipts("taken", room, vec![enable]);
                self.coherent.entry(if is_shared { 0 } else { lane }).or_default().push(Client {
                    requests: requests.filter(enable).with(vec![address, datum]),
                    kind: (effect, ty),
                    answer,
                    is_solo,
                });
                let Some(answer) = answer else { return taken.with(Vec::new()) };
                let (answers, was_asked) =
                    (Stream::pushed(m, "answers", room, answer.valid, vec![answer.word]), taken.fields[0]);
                let answered = taken.when(!was_asked | answers.valid).with(answers.fields.clone());
                answers.accept(answered.moves() & was_asked);
                answered
            }
        }
    }

    fn cache_shape(&self, pattern: Pattern, element_bits: u32, room: u32) -> Shape {
        let (memory, word_bytes) = (self.memory, self.memory.word_bytes());
        let line_words =
            if pattern == Pattern::Scattered { (32 / word_bytes).max(1) } else { memory.burst_words() };
        let lines = if pattern == Pattern::Stream {
            STREAM_LINES
        } else {
            (memory.cache_bytes / (word_bytes * line_words)).clamp(2, 1024)
        };
        let address_bits = memory.address_bits() - (element_bits / 8).ilog2();
        Shape { word_bits: memory.width, element_bits, address_bits, line_words, lines, room }
    }

    /// Lets each item pass once memory has all that was written.
    pub fn sync(&mut self, items: Stream<'m>) -> Stream<'m> {
        let waiting = items.queued("syncing", 1);
        self.syncs.push(waiting.valid);
        Stream::pushed(self.m, "synced", 1, waiting.accept(self.synced), Vec::new())
    }

    /// Builds the shared units, and gives the masters, one for each port of the memory.
    pub fn finish(mut self) -> Vec<Master<'m>> {
        let (m, always) = (self.m, self.m.truth(true));
        for (at, (clients, forgets)) in std::mem::take(&mut self.line_buffers).into_values().enumerate() {
            let (bursts, links): (Vec<_>, Vec<_>) = clients.into_iter().unzip();
            let shape = self.cache_shape(
                Pattern::Reused,
                self.memory.width,
                (self.memory.latency + 24).next_power_of_two(),
            );
            let shape = Shape { lines: shape.lines * LINE_BUFFER_CACHES, ..shape };
            let fills = m.within(&format!("rows{at}"), || {
                cache::line_buffer("cache", shape, bursts, forgets, |bursts| self.master().read(bursts))
            });
            for (link, fill) in links.into_iter().zip(fills) {
                m.assign(link.valid, fill.valid);
                m.assign(link.word, fill.word);
            }
        }
        for (lane, clients) in std::mem::take(&mut self.coherent) {
            self.coherent_cache(lane, clients);
        }
        let quiet = self.masters.iter().map(|master| master.is_quiet);
        // What the units say counts only from the cycle after they have heard of the sync.
        let is_wanted = m.any(self.syncs.iter().copied()) & !self.synced;
        m.assign(self.flushes, m.flag("sync_wanted", always, is_wanted));
        let is_done = m.all(self.clean.into_iter().chain(self.combined).chain(quiet));
        m.assign(self.synced, m.flag("sync_done", always, self.flushes & is_wanted & is_done));
        m.assign(self.call_synced, self.synced & self.syncs[self.syncs.len() - 1]);
        self.masters
    }

    fn coherent_cache(&mut self, lane: u32, clients: Vec<Client<'m>>) {
        let (m, memory, operators) = (self.m, self.memory, self.operators);
        let kinds: Vec<_> =
            clients.iter().map(|client| client.kind).collect::<IndexSet<_>>().into_iter().collect();
        let line_bytes = memory.word_bytes() * memory.burst_words();
        let lines = if clients.iter().all(|client| client.is_solo) {
            SOLO_LINES
        } else {
            (memory.cache_bytes / line_bytes).clamp(2, MAX_COHERENT_LINES)
        };
        let (requests, answers): (Vec<_>, Vec<_>) = clients
            .into_iter()
            .map(|Client { requests, kind, answer, .. }| {
                let position = kinds.iter().position(|&other| other == kind).expect("it was noted");
                let fields =
                    [&requests.fields[..], &[m.constant(bits_for(kinds.len() as u64 - 1), position as u128)]]
                        .concat();
                (requests.with(fields), answer)
            })
            .unzip();
        let (name, flushes) = (
            format!("coherent_{lane}"),
            self.flushes & m.flag("all_combined", m.truth(true), m.all(self.combined.iter().copied())),
        );
        let requests = m.within(&name, || Stream::merge(requests, |_| m.truth(false)));
        let (all, is_clean) = coherent(
            &name,
            &coherent::Shape { memory, lines, kinds: &kinds, operators },
            requests,
            flushes,
            self.master(),
        );
        for (at, answer) in (0..).zip(answers).filter_map(|(at, answer)| Some((at, answer?))) {
            m.assign(answer.valid, all.valid & all.note.eq(at));
            m.assign(answer.word, all.datum);
        }
        self.clean.push(is_clean);
    }
}
