//! Boxes of iterations, and how they are cut to the size of a launch.

use super::axes::MAX_AXES;
use crate::datum::Datum;
use smallvec::SmallVec;

/// Something for each axis, from the outside in.
pub type PerAxis<T> = SmallVec<[T; MAX_AXES]>;

/// The indices of one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: i128,
    pub count: u64,
}

impl Span {
    pub fn between(start: i128, end: i128) -> Self {
        Self { start, count: (end - start).max(0) as u64 }
    }

    pub fn end(self) -> i128 {
        self.start + i128::from(self.count)
    }
}

/// A box of iterations. Their *positions* count them in the plain function's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Domain(pub PerAxis<Span>);

impl Domain {
    /// From a start and an end for each axis.
    pub fn from_bounds(bounds: &[Datum]) -> Self {
        let span = |[start, end]: &[Datum; 2]| Span::between(start.scalar().as_int(), end.scalar().as_int());
        Self(bounds.as_chunks().0.iter().map(span).collect())
    }

    pub fn positions(&self) -> u64 {
        self.0.iter().fold(1, |product, span| product.saturating_mul(span.count))
    }

    pub fn columns(&self) -> u64 {
        self.0[self.0.len() - 1].count
    }

    /// The length of the axis next to the innermost, or 1.
    pub fn rows(&self) -> u64 {
        self.0.iter().nth_back(1).map_or(1, |span| span.count)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let common = |(a, b): (&Span, &Span)| Span::between(a.start.max(b.start), a.end().min(b.end()));
        Self(self.0.iter().zip(&other.0).map(common).collect())
    }

    /// Cuts a box that is not empty into boxes of at most `limit` iterations, in the plain function's
    /// order. With one axis, all but the last have just that many, a power of two.
    pub fn pieces(&self, limit: u64) -> impl Iterator<Item = Self> {
        let (mut room, mut steps) = (limit, PerAxis::from_elem(1, self.0.len()));
        for (step, span) in steps.iter_mut().zip(&self.0).rev() {
            *step = if span.count <= room { span.count } else { 1 << room.ilog2() };
            room = if span.count <= room { room / span.count } else { 1 };
        }
        let first = self.0.iter().zip(&steps).map(|(span, &count)| Span { count, ..*span }).collect();
        std::iter::successors(Some(Self(first)), move |piece| {
            let mut next = piece.clone();
            for ((span, whole), &step) in next.0.iter_mut().zip(&self.0).zip(&steps).rev() {
                let is_last = span.end() == whole.end();
                let start = if is_last { whole.start } else { span.end() };
                *span = Span::between(start, whole.end().min(start + i128::from(step)));
                if !is_last {
                    return Some(next);
                }
            }
            None
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indices(domain: &Domain) -> Vec<Vec<i128>> {
        domain.0.iter().fold(vec![vec![]], |outer, span| {
            let row =
                |outer: Vec<i128>| (span.start..span.end()).map(move |index| [&outer[..], &[index]].concat());
            outer.into_iter().flat_map(row).collect()
        })
    }

    #[test]
    fn pieces_hold_every_iteration_once_and_in_order() {
        for counts in [&[1][..], &[16], &[37], &[5, 3], &[3, 20], &[3, 7, 5], &[2, 1, 17, 2]] {
            let domain = Domain(counts.iter().map(|&count| Span { start: -2, count }).collect());
            let pieces: Vec<Domain> = domain.pieces(16).collect();
            assert!(pieces.iter().all(|piece| (1..=16).contains(&piece.positions())), "{counts:?}");
            assert_eq!(pieces.iter().flat_map(indices).collect::<Vec<_>>(), indices(&domain));
        }
    }
}
