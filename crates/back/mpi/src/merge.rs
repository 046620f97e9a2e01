//! Bytes that several ranks may write in one nest. Each stretch of them has a *home*, which merges all versions.

use crate::{array::Spread, directory::Move, group::Group};
use std::ops::Range;
use trefoil_envelope::routine::element;
use trefoil_ir::{Binary, Op, Result, Scalar, eval};
use trefoil_passes::analysis::ByteRanges;

/// Stretches are cut at multiples of the largest scalar.
const WORD: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// All start from the same bytes, and a byte that one has changed stands. No two change one differently.
    Changes,
    /// All but the home start from the identity.
    Fold(Binary, Scalar),
}

impl Rule {
    /// The rule for bytes that these accesses touch, if there is one.
    pub fn for_accesses<'a>(accesses: impl Iterator<Item = (&'a Op, Scalar)>) -> Option<Self> {
        let mut rules = accesses.map(|(op, ty)| match *op {
            Op::Accumulate(op) => Self::Fold(op, ty),
            _ => Self::Changes,
        });
        let first = rules.next()?;
        rules.all(|rule| rule == first).then_some(first)
    }

    /// The rule, unless the contested bytes cut through its elements, as in a record that is not aligned.
    pub fn aligned_to(self, written: &[ByteRanges], contested: &ByteRanges) -> Option<Self> {
        let Self::Fold(_, ty) = self else { return Some(self) };
        let is_whole = |bytes: Range<u64>| (bytes.start | bytes.end).is_multiple_of(ty.bytes());
        written.iter().all(|bytes| (bytes & contested).iter().all(is_whole)).then_some(self)
    }
}

/// The bytes that more than one of these has.
pub fn contested(written: &[ByteRanges]) -> ByteRanges {
    let (mut once, mut twice) = (ByteRanges::default(), ByteRanges::default());
    for bytes in written {
        twice |= &(bytes & &once);
        once |= bytes;
    }
    twice
}

pub struct Merge {
    rule: Rule,
    /// Each stretch with its home.
    pub homes: Vec<(usize, Range<u64>)>,
    /// From the other writers to the homes.
    moves: Vec<Move>,
}

impl Merge {
    /// Shares the contested bytes out evenly among those who may write them.
    pub fn new(rule: Rule, written: &[ByteRanges], contested: &ByteRanges) -> Self {
        let ranges = written.iter().flat_map(|bytes| Vec::from_iter((bytes & contested).iter()));
        let mut cuts: Vec<u64> = ranges.flat_map(|bytes| [bytes.start, bytes.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let (mut homes, mut moves) = (Vec::new(), Vec::new());
        for bytes in cuts.windows(2).map(|pair| pair[0]..pair[1]).filter(|bytes| contested.covers(bytes)) {
            let writers: Vec<usize> =
                (0..written.len()).filter(|&rank| written[rank].covers(&bytes)).collect();
            let share = (bytes.end - bytes.start).div_ceil(writers.len() as u64);
            let cut = |nth: u64| {
                if nth == 0 { bytes.start } else { (bytes.start + nth * share).next_multiple_of(WORD) }
            };
            for (&to, nth) in writers.iter().zip(0..).take_while(|&(_, nth)| cut(nth) < bytes.end) {
                let own = cut(nth)..cut(nth + 1).min(bytes.end);
                let others = writers.iter().filter(|&&from| from != to);
                moves.extend(others.map(|&from| Move { from, to, bytes: own.clone() }));
                homes.push((to, own));
            }
        }
        homes.retain(|(_, bytes)| !bytes.is_empty());
        Self { rule, homes, moves }
    }

    /// What a rank must have right at the start, if that is `needed` without the merge.
    pub fn needs(&self, rank: usize, mut needed: ByteRanges) -> ByteRanges {
        for bytes in self.sent_by(rank) {
            match self.rule {
                Rule::Changes => needed.insert(bytes),
                Rule::Fold(..) => needed.remove(bytes),
            }
        }
        self.kept_by(rank).for_each(|bytes| needed.insert(bytes));
        needed
    }

    fn sent_by(&self, rank: usize) -> impl Iterator<Item = Range<u64>> {
        self.moves.iter().filter(move |one| one.from == rank).map(|one| one.bytes.clone())
    }

    fn kept_by(&self, rank: usize) -> impl Iterator<Item = Range<u64>> {
        self.homes.iter().filter(move |(home, _)| *home == rank).map(|(_, bytes)| bytes.clone())
    }

    /// Comes before the nest. Gives what [`finish`](Self::finish) compares with.
    pub fn start(&self, group: &Group, array: &Spread) -> Vec<(u64, Vec<u8>)> {
        let Rule::Fold(op, ty) = self.rule else {
            return self.kept_by(group.rank).map(|bytes| (bytes.start, copy(group, array, bytes))).collect();
        };
        let identity = op.identity(ty).expect("the operation can reduce").bits().to_le_bytes();
        for bytes in self.sent_by(group.rank) {
            let identities =
                identity[..ty.bytes() as usize].repeat(((bytes.end - bytes.start) / ty.bytes()) as usize);
            group.note(array.write_here(bytes.start, &identities));
        }
        Vec::new()
    }

    pub fn finish(&self, group: &Group, array: &Spread, before: &[(u64, Vec<u8>)]) -> Result<()> {
        array.exchange(group, &self.moves, |start, theirs| {
            let mut ours = copy(group, array, start..start + theirs.len() as u64);
            match self.rule {
                Rule::Changes => {
                    let (first, old) = &before[before.partition_point(|(first, _)| *first <= start) - 1];
                    let versions = ours.iter_mut().zip(theirs).zip(&old[(start - first) as usize..]);
                    versions.for_each(|((ours, &theirs), &old)| {
                        *ours = if theirs == old { *ours } else { theirs }
                    });
                }
                Rule::Fold(op, ty) => {
                    let (combine, size) =
                        (eval::binary(op, ty).expect("the operation can reduce"), ty.bytes() as usize);
                    for (ours, theirs) in ours.chunks_mut(size).zip(theirs.chunks(size)) {
                        let both = combine(element(ours, 0, ty), element(theirs, 0, ty));
                        ours.copy_from_slice(&both.to_le_bytes()[..size]);
                    }
                }
            }
            array.write_here(start, &ours)
        })
    }
}

fn copy(group: &Group, array: &Spread, bytes: Range<u64>) -> Vec<u8> {
    let mut copy = vec![0; (bytes.end - bytes.start) as usize];
    group.note(array.read_here(bytes.start, &mut copy));
    copy
}
