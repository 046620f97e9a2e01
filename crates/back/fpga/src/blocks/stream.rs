//! Handshakes. An item moves in a cycle in which its stream is both valid and ready.

use trefoil_netlist::{Builder, Part, Wire, bits_for};

/// Items with some fields. Exactly one reader must [`accept`](Self::accept) it.
#[must_use]
pub struct Stream<'m> {
    pub m: &'m Builder<'m>,
    pub valid: Wire<'m>,
    pub ready: Wire<'m>,
    pub fields: Vec<Wire<'m>>,
}

impl<'m> Stream<'m> {
    pub fn new(m: &'m Builder<'m>, name: &str, valid: Wire<'m>, fields: Vec<Wire<'m>>) -> Self {
        Self { m, valid, ready: m.link(&format!("{name}_ready"), 1), fields }
    }

    /// One without items, with so many fields of no bits.
    pub fn never(m: &'m Builder<'m>, fields: usize) -> Self {
        Self::new(m, "unused", m.truth(false), vec![m.constant(0, 0); fields])
    }

    /// The items of any number of streams, in turn, with so many fields. Those that a stream lacks are zeros.
    pub fn any(m: &'m Builder<'m>, streams: Vec<Self>, fields: usize) -> Self {
        let padded = |mut stream: Self| {
            stream.fields.resize(fields, m.constant(0, 0));
            stream
        };
        let (unused, used): (Vec<_>, Vec<_>) =
            streams.into_iter().map(padded).partition(|stream| stream.valid.value() == Some(0));
        unused.into_iter().for_each(|stream| _ = stream.accept(m.truth(false)));
        padded(if used.is_empty() { Self::never(m, 0) } else { Self::merge(used, |_| m.truth(false)) })
    }

    /// Says when the reader is ready, and gives whether an item moves.
    pub fn accept(self, ready: Wire<'m>) -> Wire<'m> {
        self.m.assign(self.ready, ready);
        self.valid & ready
    }

    pub fn moves(&self) -> Wire<'m> {
        self.valid & self.ready
    }

    /// The fields, of which there are so many.
    pub fn parts<const N: usize>(&self) -> [Wire<'m>; N] {
        std::array::from_fn(|at| self.fields[at])
    }

    /// The same items with other fields.
    pub fn with(self, fields: Vec<Wire<'m>>) -> Self {
        Self { fields, ..self }
    }

    /// Holds items back unless the condition holds.
    pub fn when(self, condition: Wire<'m>) -> Self {
        let gated = Self::new(self.m, "gated", self.valid & condition, self.fields.clone());
        self.accept(gated.ready & condition);
        gated
    }

    /// The same items, and a queue that gets one with these fields whenever one of them moves.
    pub fn with_receipts(self, name: &str, depth: u32, fields: Vec<Wire<'m>>) -> (Self, Self) {
        let receipts = Self::new(self.m, name, self.m.link(&format!("{name}_push"), 1), fields);
        let items = self.when(receipts.ready);
        items.m.assign(receipts.valid, items.moves());
        (items, receipts.queued(name, depth))
    }

    /// Drops the items for which the condition does not hold.
    pub fn filter(self, condition: Wire<'m>) -> Self {
        let kept = Self::new(self.m, "kept", self.valid & condition, self.fields.clone());
        self.accept(kept.ready | !condition);
        kept
    }

    /// Each item, one cycle later. `load` makes its fields, of registers that take new values when it is told.
    pub fn stage(self, name: &str, load: impl FnOnce(Wire<'m>, &[Wire<'m>]) -> Vec<Wire<'m>>) -> Self {
        let (m, is_full) = (self.m, self.m.state(&format!("{name}_valid"), 1, 0));
        let later = Self::new(m, name, is_full, Vec::new());
        let advances = m.named(&format!("{name}_advances"), !is_full | later.ready);
        m.update(is_full, advances, self.valid);
        let fields = load(advances, &self.fields);
        self.accept(advances);
        later.with(fields)
    }

    /// The same, with the same fields.
    pub fn registered(self, name: &str) -> Self {
        let m = self.m;
        self.stage(name, |advances, fields| {
            fields.iter().map(|&field| m.hold(name, advances, field)).collect()
        })
    }

    /// Gives each item to several readers, each of which may take it in another cycle.
    pub fn fork(self, count: usize) -> Vec<Self> {
        if count == 1 {
            return vec![self];
        }
        let (m, taken) = (self.m, self.m.state("fork_taken", count as u32, 0));
        let branch =
            |at: usize| Self::new(m, "fork", self.valid & !taken.bit(at as u32), self.fields.clone());
        let branches: Vec<_> = (0..count).map(branch).collect();
        let has = taken | m.concat(branches.iter().map(|branch| branch.ready));
        let all_have = m.all(has.chunks(1));
        m.update(taken, self.valid, all_have.select(0, has));
        self.accept(all_have);
        branches
    }

    /// The same for a number that is known.
    pub fn forked<const N: usize>(self) -> [Self; N] {
        let mut branches = self.fork(N).into_iter();
        std::array::from_fn(|_| branches.next().expect("there are so many"))
    }

    /// One item of each, with all their fields.
    pub fn join(streams: Vec<Self>) -> Self {
        let (m, fields) = (streams[0].m, streams.iter().flat_map(|stream| stream.fields.clone()).collect());
        let joined = Self::new(m, "joined", m.all(streams.iter().map(|stream| stream.valid)), fields);
        streams.into_iter().for_each(|stream| {
            stream.accept(joined.moves());
        });
        joined
    }

    /// The items of all, in turn, each with the position of its stream as one more field. Their other fields are alike.
    /// A stream keeps its turn after an item for which `goes_on` holds.
    pub fn merge(mut streams: Vec<Self>, goes_on: impl Fn(&[Wire<'m>]) -> Wire<'m>) -> Self {
        let (m, count) = (streams[0].m, streams.len() as u32);
        if count == 1 {
            let mut only = streams.remove(0);
            only.fields.push(m.constant(0, 0));
            return only;
        }
        let (turn, is_locked) = (m.state("merge_turn", count, 1), m.state("merge_locked", 1, 0));
        let of_turn = |word: &dyn Fn(usize) -> Wire<'m>| {
            m.one_of((0..count).map(|at| (turn.bit(at), word(at as usize))))
        };
        let mut fields: Vec<_> =
            (0..streams[0].fields.len()).map(|field| of_turn(&|at| streams[at].fields[field])).collect();
        let (valids, stays) = (m.concat(streams.iter().map(|stream| stream.valid)), goes_on(&fields));
        fields.push(of_turn(&|at| m.constant(bits_for(count - 1), at as u128)));
        let merged = Self::new(m, "merged", (valids & turn).ne(0), fields);

        // The next is the first after this one that has had an item for a cycle, or else the first of all.
        let others = m.delay("merge_waiting", valids) & !turn;
        let later = others & after_first(turn);
        let candidates = later.ne(0).select(later, others);
        let is_over = merged.valid.select(merged.ready & !stays, !is_locked);
        m.update(turn, is_over & others.ne(0), candidates & !after_first(candidates));
        m.update(is_locked, merged.moves(), stays);
        (0..).zip(streams).for_each(|(at, stream)| {
            stream.accept(merged.ready & turn.bit(at));
        });
        merged
    }

    /// Makes it the ports `NAME_valid`, `NAME_ready` and one for each field.
    pub fn output(self, name: &str, fields: &[&str]) {
        let m = self.m;
        m.output(&format!("{name}_valid"), self.valid);
        fields.iter().zip(&self.fields).for_each(|(field, &wire)| m.output(&format!("{name}_{field}"), wire));
        self.accept(m.input(&format!("{name}_ready"), 1));
    }

    /// A stream from such ports.
    pub fn input(m: &'m Builder<'m>, name: &str, fields: &[(&str, u32)]) -> Self {
        let valid = m.input(&format!("{name}_valid"), 1);
        let stream = Self::new(
            m,
            name,
            valid,
            fields.iter().map(|(field, width)| m.input(&format!("{name}_{field}"), *width)).collect(),
        );
        m.output(&format!("{name}_ready"), stream.ready);
        stream
    }
}

/// The bits above the lowest that is set.
fn after_first(bits: Wire) -> Wire {
    (0..bits_for(bits.width())).fold(bits << 1, |smeared, step| smeared | smeared << (1 << step))
}

/// The other ends of [`Stream::input`] and [`Stream::output`].
pub trait Ports<'m> {
    fn feed(&self, name: &str, fields: &[&str], stream: Stream<'m>);
    fn drain(&self, name: &str, fields: &[&str]) -> Stream<'m>;
}

impl<'m> Ports<'m> for Part<'m> {
    fn feed(&self, name: &str, fields: &[&str], stream: Stream<'m>) {
        self.set(&format!("{name}_valid"), stream.valid);
        fields
            .iter()
            .zip(&stream.fields)
            .for_each(|(field, &wire)| self.set(&format!("{name}_{field}"), wire));
        stream.accept(self.get(&format!("{name}_ready")));
    }

    fn drain(&self, name: &str, fields: &[&str]) -> Stream<'m> {
        let fields = fields.iter().map(|field| self.get(&format!("{name}_{field}"))).collect();
        let stream = Stream::new(self.builder, name, self.get(&format!("{name}_valid")), fields);
        self.set(&format!("{name}_ready"), stream.ready);
        stream
    }
}
