//! Sizes, and the ranges that loops run over.

use super::{Generator, Index};
use trefoil_ir::{Constant, Scalar, Value};

/// Vector widths, groups of vectors, and the rows and runs of the fixed order of reductions.
const THRESHOLDS: [i128; 17] =
    [1, 4, 8, 16, 16, 32, 32, 64, 64, 128, 128, 256, 1024, 4096, 8192, 20_480, 65_536];

/// The bounds of a loop. Its indices lie among the `count` numbers from `first`, and both are sizes.
#[derive(Clone)]
pub struct Span {
    pub bounds: [Value; 2],
    first: Index,
    count: Index,
}

/// An enclosing loop.
#[derive(Clone)]
pub struct Axis {
    pub index: Value,
    /// Differs between iterations, and lies in `0..count`.
    pub ordinal: Index,
    pub count: Index,
    pub is_parallel: bool,
}

impl Span {
    pub fn axis(&self, index: Value, is_parallel: bool) -> Axis {
        let within = Index::within(index, self.first.least, self.first.least + self.count.most - 1);
        Axis { index, ordinal: within - &self.first, count: self.count.clone(), is_parallel }
    }
}

impl Generator {
    pub(super) fn parallel_depth(&self) -> usize {
        self.scope.axes.iter().filter(|axis| axis.is_parallel).count()
    }

    /// The most times that code at this place runs, counting an empty loop as one trip.
    pub(super) fn trips(&self) -> i128 {
        self.scope.axes.iter().map(|axis| axis.count.most.max(1)).product()
    }

    /// The most iterations that a loop at this place may have.
    pub(super) fn spare_trips(&self) -> i128 {
        (self.max_trips / self.trips()).max(2)
    }

    pub(super) fn is_unreached(&self) -> bool {
        self.scope.axes.iter().any(|axis| axis.count.most == 0)
    }

    /// A number up to `limit`, most often next to a threshold.
    pub(super) fn awkward_number(&mut self, limit: i128) -> i128 {
        let thresholds: Vec<i128> = THRESHOLDS.into_iter().filter(|&threshold| threshold < limit).collect();
        match self.dice.below(20) {
            0 => self.dice.between(0, 1).min(limit),
            1..=4 => self.dice.between(limit / 3, limit),
            _ if thresholds.is_empty() => limit,
            5..=10 => thresholds[thresholds.len() - 1] + self.dice.between(-1, 1),
            _ => (self.dice.pick(&thresholds) + self.dice.between(-1, 1)).max(1),
        }
    }

    /// A size that the compiler cannot see.
    pub(super) fn hidden_size(&mut self, number: i128) -> Index {
        if let Some(size) = self.sizes.iter().find(|size| size.most == number) {
            return size.clone();
        }
        let ty = self.dice.pick(&[Scalar::U64, Scalar::U64, Scalar::U64, Scalar::I32, Scalar::U32]);
        let size = Index::within(self.scalar_parameter("n", Constant::int(ty, number)), number, number);
        self.sizes.push(size.clone());
        size
    }

    /// The number as a constant or as a parameter.
    pub(super) fn size_of(&mut self, number: i128) -> Index {
        if self.dice.percent(if number <= 8 { 65 } else { 20 }) {
            number.into()
        } else {
            self.hidden_size(number)
        }
    }

    /// A size up to `limit`: a new one, or one that loops and arrays already have.
    pub(super) fn size(&mut self, limit: i128) -> Index {
        if self.dice.percent(45) {
            let lens = self.views().into_iter().map(|view| view.len);
            let known = lens.chain(self.sizes.clone()).filter(|size| (3..=limit).contains(&size.most));
            if let Some(size) = self.dice.any(known) {
                return size;
            }
        }
        let number = self.awkward_number(limit);
        self.size_of(number)
    }

    /// The range `0..count`, in a type that holds it.
    pub(super) fn span_over(&mut self, count: &Index) -> Span {
        let ty = self.counter_type(count.most);
        self.span_in(ty, count)
    }

    pub(super) fn span_in(&mut self, ty: Scalar, count: &Index) -> Span {
        Span {
            bounds: [self.b.int(ty, 0), count.emit(&mut self.b, ty)],
            first: 0.into(),
            count: count.clone(),
        }
    }

    pub(super) fn counter_type(&mut self, most: i128) -> Scalar {
        if !self.allows("typed counters") || self.dice.percent(40) {
            return Scalar::U64;
        }
        let types = Scalar::ALL.into_iter().chain([Scalar::I32; 3]);
        self.dice.any(types.filter(|ty| ty.is_int() && most <= ty.max_int())).unwrap_or(Scalar::U64)
    }

    /// A range of any kind, with at most `limit` iterations.
    pub(super) fn span(&mut self, limit: i128) -> Span {
        self.one_of(
            "span",
            limit,
            &[
                (24, |g, limit| {
                    let count = g.size(limit);
                    Some(g.span_over(&count))
                }),
                (6, |g, limit| {
                    let count = g.dice.pick(&[1, 2, 2, 3, 3, 4, 5, 8, 9, 16]).min(limit);
                    (!g.scope.axes.is_empty()).then(|| g.span_over(&count.into()))
                }),
                (8, |g, limit| {
                    let count = g.size(limit);
                    Some(g.shifted_span(count))
                }),
                (8, Self::varying_span),
                (1, |g, _| g.reversed_span()),
            ],
        )
    }

    /// A range of `count` indices, most often from 0.
    pub(super) fn span_from_anywhere(&mut self, count: Index) -> Span {
        if self.dice.percent(70) { self.span_over(&count) } else { self.shifted_span(count) }
    }

    /// A range that starts off zero: near it, at the type's limits, or across a narrower type's.
    fn shifted_span(&mut self, count: Index) -> Span {
        let ty = self.counter_type(count.most);
        let across = (1 << self.dice.pick(&[7, 8, 15, 31, 32, 63])) - count.most / 2;
        let starts = [1, 1, 2, 5, -1, -count.most / 2, ty.min_int(), ty.max_int(), ty.max_int(), across];
        let number = self.dice.pick(&starts).clamp(ty.min_int(), ty.max_int() - count.most);
        let first = if self.dice.percent(50) {
            Index::from(number)
        } else {
            Index::within(self.scalar_parameter("start", Constant::int(ty, number)), number, number)
        };
        let end = if self.dice.percent(50) {
            (&first + &count).emit(&mut self.b, ty)
        } else {
            self.scalar_parameter("end", Constant::int(ty, number + count.most))
        };
        Span { bounds: [first.emit(&mut self.b, ty), end], first, count }
    }

    /// A range whose bounds differ between the iterations around it, and may cross.
    fn varying_span(&mut self, limit: i128) -> Option<Span> {
        self.scope.axes.last()?;
        let count = self.size(limit);
        let ty = self.counter_type(count.most);
        let varies = self.dice.pick(&[[false, true], [false, true], [true, false], [true, true]]);
        let start = if varies[0] { self.slot(&(&count + 1)) } else { 0.into() };
        let end = if varies[1] { self.slot(&(&count + 1)) } else { count.clone() };
        Some(Span { bounds: [start, end].map(|bound| bound.emit(&mut self.b, ty)), first: 0.into(), count })
    }

    /// An empty range, for which `end - start` wraps or is negative.
    fn reversed_span(&mut self) -> Option<Span> {
        let ty = self.counter_type(0);
        let numbers = self.dice.pick(&[[5, 2], [1, 0], [ty.max_int(), ty.min_int()], [3, ty.min_int()]]);
        let bounds = numbers.map(|number| self.scalar_parameter("bound", Constant::int(ty, number)));
        Some(Span { bounds, first: 0.into(), count: 0.into() })
    }
}
