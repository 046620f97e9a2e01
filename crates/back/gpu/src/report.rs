//! How kernels report faults and prints, without locks, and how the host reads them.
//!
//! Launches that can report are *pending* until the host has read their stream's status: an array of
//! `u64` that is all zeros unless one of them did. A launch's *ordinal* is the number that were pending
//! when it started. Within a launch, *positions* order the iterations as the plain function runs them.
//!
//! A fault is cut into 32-bit pieces: its site, then the halves of its values. Each piece has a word
//! of the status, and goes there by an atomic maximum with the inverted position above it. So
//! however threads interleave, every word ends up with the piece of the lowest position.
//!
//! A print appends its position, its site and its values to a second array, the *lines*.

use crate::{
    annex::Annex,
    datum::{Datum, View},
    pool::Pool,
    stream::Commands,
};
use std::{collections::HashMap, sync::Arc};
use trefoil_ir::{
    Binary, Builder, Compare, Error, Function, Inst, Loc, Op, Result, Scalar, ThreadOp, Type, Unary, Value,
};
use trefoil_runtime::Site;

/// The most launches that may be pending.
const MAX_PENDING: u64 = 32;

/// The word of the status that counts the words of all prints, also of those that found no room.
const PRINTED: u64 = 0;
/// The first of a word for each ordinal, which is 1 if that launch or an earlier one has faulted. So
/// no launch writes the word that it reads, and its threads can read that through their caches.
const STOPPED: u64 = 1;
/// The first of the fault's pieces.
const PIECES: u64 = STOPPED + MAX_PENDING;

/// A new stream's status has room for a fault with this many values.
const USUAL_VALUES: u64 = 15;
/// The size of a stream's own lines. A launch that prints more gets a temporary.
const LINES_BYTES: u64 = 256 << 10;

const WORD: u64 = Scalar::U64.bytes();

/// The kernel's side.
pub struct Reports {
    status: Value,
    ordinal: Value,
    lines: Value,
    sites: Vec<Site>,
    numbers: HashMap<Site, u32>,
    /// The most values that a fault writes.
    values: usize,
}

impl Reports {
    /// The group, the thread and the [hidden arguments](Status::arguments).
    pub const PARAMETERS: usize = 5;

    /// Starts a kernel. The caller adds its own parameters after those that this declares.
    pub fn begin(name: &str, loc: &Loc) -> (Builder, Self) {
        let mut b = Builder::new(name, loc.clone());
        let (number, words) = (Type::from(Scalar::U32), Type::Array(Scalar::U64));
        let params: [_; Self::PARAMETERS] =
            [("group", number), ("thread", number), ("status", words), ("ordinal", number), ("lines", words)];
        let [_, _, status, ordinal, lines] = params.map(|(name, ty)| {
            let param = b.param(ty, ty.is_array());
            b.set_name(param, name);
            param
        });
        (b, Self { status, ordinal, lines, sites: Vec::new(), numbers: HashMap::new(), values: 0 })
    }

    /// The number of a check or a print, from 1.
    pub fn site(&mut self, f: &Function, inst: Inst) -> u32 {
        let site = Site::of(f, inst).expect("it is a check or a print");
        *self.numbers.entry(site).or_insert_with_key(|site| {
            self.sites.push(site.clone());
            self.sites.len() as u32
        })
    }

    /// Whether an earlier launch has faulted. It is the same in all threads.
    pub fn is_stopped(&self, b: &mut Builder) -> Value {
        let follows_pending = b.compare_int(Compare::Ne, self.ordinal, 0);
        let read = |b: &mut Builder| {
            let ordinal = b.cast(Scalar::U64, self.ordinal);
            let previous = b.binary_int(Binary::Add, ordinal, i128::from(STOPPED) - 1);
            let flag = b.load(Scalar::U64, self.status, previous);
            vec![b.compare_int(Compare::Ne, flag, 0)]
        };
        b.if_else(follows_pending, read, |b| vec![b.literal(false)])[0]
    }

    /// Reports a fault. `position` and `site` are `u32`, and `words` starts with the bits of the site's
    /// values. Several threads may report for one position, if they report the same.
    pub fn fault(&mut self, b: &mut Builder, position: Value, site: Value, words: &[Value]) {
        self.values = self.values.max(words.len());
        let inverted = b.unary(Unary::Not, position);
        let rank = upper_half(b, inverted);
        let site = b.cast(Scalar::U64, site);
        let first = b.binary(Binary::Or, rank, site);
        let first_index = b.literal(PIECES);
        let so_far = b.op(ThreadOp::LoadOnce(Scalar::U64).into(), &[self.status, first_index]);
        let may_be_lowest = b.compare(Compare::Lt, so_far, first);
        when(b, may_be_lowest, |b| {
            let mut pieces = vec![site];
            for &word in words {
                pieces.push(b.binary_int(Binary::And, word, u32::MAX.into()));
                pieces.push(b.binary_int(Binary::Shr, word, 32));
            }
            for (piece, index) in pieces.into_iter().zip(PIECES..) {
                let (index, ranked) = (b.literal(index), b.binary(Binary::Or, rank, piece));
                b.push(Op::Accumulate(Binary::Max), &[self.status, index, ranked], &[]);
            }
            let ordinal = b.cast(Scalar::U64, self.ordinal);
            let own_flag = b.binary_int(Binary::Add, ordinal, STOPPED.into());
            // Unlike a counted loop, this is not unrolled into stores that need an aligned ordinal.
            b.repeat(&[own_flag], |b, flag| {
                let one = b.literal(1u64);
                b.store(self.status, flag[0], one);
                let next = b.binary(Binary::Add, flag[0], one);
                (b.compare(Compare::Lt, next, first_index), vec![next])
            });
        });
    }

    /// Reports a print. `position` is a `u32`, and `words` starts with the bits of the site's values.
    pub fn print(&self, b: &mut Builder, position: Value, site: u32, words: &[Value]) {
        let words = &words[..self.sites[site as usize - 1].types.len()];
        let (counter, length) = (b.literal(PRINTED), b.literal(1 + words.len() as u64));
        let start = b.op(ThreadOp::FetchAdd.into(), &[self.status, counter, length]);
        let (end, room) = (b.binary(Binary::Add, start, length), b.op(Op::Len, &[self.lines]));
        let fits = b.compare(Compare::Le, end, room);
        when(b, fits, |b| {
            let position = upper_half(b, position);
            let head = b.binary_int(Binary::Or, position, site.into());
            for (&word, offset) in [head].iter().chain(words).zip(0..) {
                let index = b.binary_int(Binary::Add, start, offset);
                b.store(self.lines, index, word);
            }
        });
    }

    /// What the host needs to read the kernel's reports, if it can make any.
    pub fn finish(self) -> Option<Arc<Legend>> {
        let prints = self.sites.iter().any(|site| site.kind.is_none());
        (!self.sites.is_empty())
            .then(|| Arc::new(Legend { sites: self.sites, values: self.values as u64, prints }))
    }
}

fn upper_half(b: &mut Builder, half: Value) -> Value {
    let word = b.cast(Scalar::U64, half);
    b.binary_int(Binary::Shl, word, 32)
}

fn when(b: &mut Builder, condition: Value, build: impl FnOnce(&mut Builder)) {
    let then = |b: &mut Builder| {
        build(b);
        Vec::new()
    };
    b.if_else(condition, then, |_| Vec::new());
}

/// What one kernel's reports mean.
pub struct Legend {
    sites: Vec<Site>,
    values: u64,
    pub prints: bool,
}

impl Legend {
    /// The site that a word names in its lower half.
    fn site(&self, word: u64) -> Result<&Site> {
        let number = word as u32 as usize;
        let site = self.sites.get(number.wrapping_sub(1));
        site.ok_or_else(|| Error::Internal(format!("a kernel reported the unknown site {number}")))
    }

    /// The fault in a status, and its position.
    #[cold]
    fn fault(&self, status: &[u8]) -> Result<(Error, u32)> {
        let pieces: Vec<u64> = words(status).skip(PIECES as usize).collect();
        let values = pieces[1..].as_chunks().0.iter().map(|&[low, high]| high << 32 | u64::from(low as u32));
        Ok((self.site(pieces[0])?.error(values), !(pieces[0] >> 32) as u32))
    }

    /// Hands out the lines up to a position, in the order of their positions.
    pub fn print(&self, lines: &[u8], last_position: u32, mut print: impl FnMut(&str)) -> Result<()> {
        let (mut records, mut offset) = (Vec::new(), 0);
        while let Some(head) = words(lines.get(offset..).unwrap_or_default()).next() {
            records.push(((head >> 32) as u32, offset));
            offset += (1 + self.site(head)?.types.len()) * WORD as usize;
        }
        records.sort_unstable();
        for (_, offset) in records.into_iter().take_while(|&(position, _)| position <= last_position) {
            let mut record = words(&lines[offset..]);
            print(&self.site(record.next().unwrap_or_default())?.line(record));
        }
        Ok(())
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

/// What the pending launches have reported.
#[derive(Default)]
pub struct Findings {
    /// The first fault, and its position.
    pub fault: Option<(Error, u32)>,
    /// How many words of lines the prints take.
    pub printed: u64,
}

/// The host's side, for one stream.
pub struct Status {
    /// It starts with `words`.
    pub annex: Annex,
    /// Those that had too little room for a fault's values. Commands may still use their arrays.
    outgrown: Vec<Annex>,
    words: View,
    pub lines: View,
    pending: Vec<Arc<Legend>>,
}

impl Status {
    pub fn new(pool: &Pool, commands: &mut Commands) -> Result<Self> {
        let lines = View::new(pool.allocate_uncounted(LINES_BYTES)?, Scalar::U64, LINES_BYTES);
        let annex = Annex::new(Self::bytes_for(USUAL_VALUES), pool, commands)?;
        let (words, pending) = (annex.head(Scalar::U64), Vec::with_capacity(MAX_PENDING as usize));
        Ok(Self { annex, outgrown: Vec::new(), words, lines, pending })
    }

    fn bytes_for(values: u64) -> u64 {
        (PIECES + 1 + 2 * values) * WORD
    }

    /// Whether one more launch may become pending.
    pub fn has_room_for(&self, legend: &Legend) -> bool {
        self.pending.len() < MAX_PENDING as usize && Self::bytes_for(legend.values) <= self.words.bytes()
    }

    /// Makes room for a launch, while none is pending.
    pub fn make_room_for(&mut self, legend: &Legend, pool: &Pool, commands: &mut Commands) -> Result<()> {
        if !self.has_room_for(legend) {
            let annex = Annex::new(Self::bytes_for(legend.values), pool, commands)?;
            self.words = annex.head(Scalar::U64);
            self.outgrown.push(std::mem::replace(&mut self.annex, annex));
        }
        Ok(())
    }

    /// The hidden arguments of the next launch.
    pub fn arguments(&self, lines: Option<&View>) -> [Datum; 3] {
        let (ordinal, lines) = (self.pending.len() as u32, lines.unwrap_or(&self.lines));
        [Datum::Array(self.words.clone()), ordinal.into(), Datum::Array(lines.clone())]
    }

    /// Notes a launch that can report.
    pub fn expect(&mut self, legend: &Arc<Legend>) {
        self.pending.push(legend.clone());
    }

    /// Waits for the pending launches, if there are any, and leaves the status clear.
    pub fn collect(&mut self, commands: &mut Commands) -> Result<Findings> {
        if self.pending.is_empty() {
            return Ok(Findings::default());
        }
        let status = &self.annex.contents(commands)?[..self.words.bytes() as usize];
        let printed = words(status).nth(PRINTED as usize).unwrap_or_default();
        let faulted = words(status).skip(STOPPED as usize).zip(&self.pending).find(|&(flag, _)| flag != 0);
        let fault = faulted.map(|(_, legend)| legend.fault(status)).transpose()?;
        if fault.is_some() || printed > 0 {
            commands.start().clear(self.words.address(), self.words.bytes())?;
        }
        self.pending.clear();
        Ok(Findings { fault, printed })
    }
}
