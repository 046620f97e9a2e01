//! Sets of bytes of an array.

use smallvec::SmallVec;
use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub, SubAssign};

/// Ranges in rising order, none of them empty, and no two of which touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ByteRanges(SmallVec<[Range<u64>; 1]>);

impl ByteRanges {
    /// The ranges.
    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of bytes.
    pub fn bytes(&self) -> u64 {
        self.iter().map(|range| range.end - range.start).sum()
    }

    /// Whether all of a range is in the set.
    pub fn covers(&self, range: &Range<u64>) -> bool {
        range.is_empty()
            || matches!(&self.0[self.meeting(range)], [one] if one.start <= range.start && range.end <= one.end)
    }

    /// Whether the sets have a byte in common.
    pub fn meets(&self, other: &Self) -> bool {
        other.0.iter().any(|range| !self.meeting(range).is_empty())
    }

    /// Adds a range.
    pub fn insert(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        let at = self.meeting(&(range.start.saturating_sub(1)..range.end.saturating_add(1)));
        let joined = (self.0.drain(at.clone()))
            .fold(range, |joined, old| joined.start.min(old.start)..joined.end.max(old.end));
        self.0.insert(at.start, joined);
    }

    /// Takes a range out.
    pub fn remove(&mut self, range: Range<u64>) {
        let at = self.meeting(&range);
        if range.is_empty() || at.is_empty() {
            return;
        }
        let ends = [self.0[at.start].start..range.start, range.end..self.0[at.end - 1].end];
        self.0.drain(at.clone());
        self.0.insert_many(at.start, ends.into_iter().filter(|end| !end.is_empty()));
    }

    /// The positions of the ranges that have a byte in common with one that is not empty.
    fn meeting(&self, range: &Range<u64>) -> Range<usize> {
        self.0.partition_point(|own| own.end <= range.start)
            ..self.0.partition_point(|own| own.start < range.end)
    }
}

impl FromIterator<Range<u64>> for ByteRanges {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|range| set.insert(range));
        set
    }
}

impl From<Range<u64>> for ByteRanges {
    fn from(range: Range<u64>) -> Self {
        Self::from_iter([range])
    }
}

impl BitOrAssign<&Self> for ByteRanges {
    fn bitor_assign(&mut self, other: &Self) {
        other.iter().for_each(|range| self.insert(range));
    }
}

impl SubAssign<&Self> for ByteRanges {
    fn sub_assign(&mut self, other: &Self) {
        other.iter().for_each(|range| self.remove(range));
    }
}

impl BitOr for &ByteRanges {
    type Output = ByteRanges;

    fn bitor(self, other: Self) -> ByteRanges {
        self.iter().chain(other.iter()).collect()
    }
}

impl BitAnd for &ByteRanges {
    type Output = ByteRanges;

    /// Its time hardly depends on the size of `other`.
    fn bitand(self, other: Self) -> ByteRanges {
        let common = |own: Range<u64>| {
            let met = other.0[other.meeting(&own)].iter();
            met.map(move |range| own.start.max(range.start)..own.end.min(range.end))
        };
        ByteRanges(self.iter().flat_map(common).collect())
    }
}

impl Sub for &ByteRanges {
    type Output = ByteRanges;

    /// Its time hardly depends on the size of `other`.
    fn sub(self, other: Self) -> ByteRanges {
        let mut rest = self.clone();
        rest -= &(self & other);
        rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(bits: u32) -> ByteRanges {
        (0..32).rev().filter(|at| bits >> at & 1 == 1).map(|at| at..at + 1).collect()
    }

    #[test]
    fn sets_agree_with_bit_masks() {
        for (a, b) in (0..128).flat_map(|a| (0..128).map(move |b| (a, b))) {
            let (x, y) = (set(a), set(b));
            assert_eq!([&x | &y, &x & &y, &x - &y], [a | b, a & b, a & !b].map(set), "{a:b} and {b:b}");
            assert_eq!((x.meets(&y), y.iter().all(|range| x.covers(&range))), (a & b != 0, a & b == b));
            assert_eq!(
                (x.bytes(), x.iter().count() as u32),
                (a.count_ones().into(), (a & !(a << 1)).count_ones())
            );
        }
    }
}
