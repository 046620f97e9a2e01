//! The forms that an index takes: those that an optimiser analyses, and near misses of them.

use super::{Axis, Generator, Index};
use crate::Data;
use trefoil_ir::{Binary, Compare, Constant, Scalar, Value};

impl Generator {
    /// The index as an access takes it, perhaps computed in a narrower type.
    pub(super) fn subscript(&mut self, index: &Index) -> Value {
        let ty = match self.scope.axes.last() {
            Some(axis) if self.dice.percent(75) => self.b.scalar(axis.index),
            _ => self.counter_type(index.most),
        };
        let value = index.emit(&mut self.b, if index.fits(ty) { ty } else { Scalar::U64 });
        self.b.cast(Scalar::U64, value)
    }

    /// An enclosing loop, most often the innermost.
    pub(super) fn any_axis(&mut self) -> Option<Axis> {
        let innermost = self.scope.axes.last()?.clone();
        Some(if self.dice.percent(55) { innermost } else { self.dice.pick(&self.scope.axes) })
    }

    /// An index that is not negative, for which an array is still to be found.
    pub(super) fn free_index(&mut self) -> Index {
        let index = self.one_of(
            "free index",
            (),
            &[
                (12, |g, ()| Some(g.walk())),
                (5, |g, ()| Some(g.walk() + g.small_size(1, 3))),
                (4, |g, ()| Some(g.walk() * g.small_size(0, 5) + g.dice.between(0, 2))),
                (3, |g, ()| Some(g.walk() + g.any_axis()?.ordinal)),
                (2, |g, ()| {
                    let walk = g.walk();
                    Some((g.size_of(walk.most + 1) - 1 - walk) * g.dice.pick(&[1, 1, 2, 3, 4]))
                }),
                (3, |g, ()| g.quotient_or_remainder()),
                (2, |g, ()| g.wrapping_index()),
                (3, |g, ()| {
                    let len = g.size(300);
                    (len.most > 0).then(|| g.slot(&len))
                }),
            ],
        );
        if index.most <= self.max_index { index } else { 0.into() }
    }

    pub(super) fn small_size(&mut self, least: i128, most: i128) -> Index {
        let number = self.dice.between(least, most);
        self.size_of(number)
    }

    /// The position in a grid of some of the enclosing loops.
    fn walk(&mut self) -> Index {
        let mut axes = self.scope.axes.clone();
        axes.retain(|_| self.dice.percent(65));
        if axes.is_empty() {
            axes.extend(self.any_axis());
        }
        self.grid(axes).0
    }

    /// A number that differs between any two iterations of these loops, and a size above it.
    pub(super) fn grid(&mut self, mut axes: Vec<Axis>) -> (Index, Index) {
        if self.allows("transposes") && self.dice.percent(20) {
            self.dice.shuffle(&mut axes);
        }
        let Some((outer, inner)) = axes.split_first() else { return (0.into(), 1.into()) };
        inner.iter().fold((self.rearranged(outer), outer.count.clone()), |(cell, total), axis| {
            let pitch =
                if self.dice.percent(12) { self.size_of(axis.count.most + 1) } else { axis.count.clone() };
            (cell * &pitch + self.rearranged(axis), total * pitch)
        })
    }

    /// A permutation of the loop's ordinals.
    pub(super) fn rearranged(&mut self, axis: &Axis) -> Index {
        self.one_of(
            "order",
            axis,
            &[
                (24, |_, axis| Some(axis.ordinal.clone())),
                (2, |_, axis| {
                    Some(Index::from(0) + (&axis.count - 1) - &axis.ordinal).filter(|x| x.least >= 0)
                }),
                (1, |g, axis| {
                    let mut order: Vec<i128> = (0..axis.count.most).collect();
                    g.dice.shuffle(&mut order);
                    Some(g.look_up(&order, &axis.ordinal, axis.count.most - 1))
                }),
                (1, |g, axis| {
                    let turned = &axis.ordinal + g.small_size(1, 9);
                    Some(g.bounded(Binary::Rem, &turned, &axis.count, axis.count.most - 1))
                }),
            ],
        )
    }

    /// An element of a new parameter that holds these numbers, none above `most`.
    fn look_up(&mut self, numbers: &[i128], position: &Index, most: i128) -> Index {
        let ty = self.counter_type(most);
        let elements = numbers.iter().map(|&number| Constant::int(ty, number)).collect();
        let array = self.parameter("indices", Data::Array(ty, elements), false);
        let position = self.subscript(position);
        Index::within(self.b.load(ty, array, position), 0, most)
    }

    /// `a op b` of two numbers that are not negative, which the caller knows to be at most `most`.
    pub(super) fn bounded(&mut self, op: Binary, a: &Index, b: &Index, most: i128) -> Index {
        let ty = self.counter_type(a.most.max(b.most));
        let [a, b] = [a, b].map(|operand| operand.emit(&mut self.b, ty));
        Index::within(self.b.binary(op, a, b), 0, most)
    }

    /// `i / w`, `i % w`, `i >> k`, or a transpose of a flat index.
    fn quotient_or_remainder(&mut self) -> Option<Index> {
        let flat = self.any_axis()?.ordinal;
        let width = self.awkward_number(40).max(1);
        let width = self.size_of(width);
        let row = |g: &mut Self| g.bounded(Binary::Div, &flat, &width, flat.most / width.most);
        let column = |g: &mut Self| g.bounded(Binary::Rem, &flat, &width, width.most - 1);
        Some(match self.dice.below(5) {
            0 => row(self),
            1 => column(self),
            2 => self.bounded(Binary::Shr, &flat, &1.into(), flat.most / 2),
            3 => row(self) * (&width + 2) + column(self),
            _ => column(self) * (flat.most / width.most + 1) + row(self),
        })
    }

    /// An index that looks affine, but wraps in a narrow type in the midst of the loop.
    fn wrapping_index(&mut self) -> Option<Index> {
        let ordinal = self.any_axis()?.ordinal;
        let ty = self.dice.pick(&[Scalar::U8, Scalar::U8, Scalar::I8, Scalar::I8, Scalar::U8, Scalar::U16]);
        let offset = (ty.max_int() - self.dice.between(0, ordinal.most)).max(0);
        let affine = ordinal * self.dice.pick(&[1, 1, 1, 3, -1]) + self.size_of(offset);
        Some(Index::within(affine.emit(&mut self.b, ty), ty.min_int(), ty.max_int()) - ty.min_int())
    }

    /// An index below `len`, which is a size above zero wherever this code is reached.
    pub(super) fn slot(&mut self, len: &Index) -> Index {
        self.one_of(
            "slot",
            len,
            &[
                (8, |g, len| {
                    let fitting = g.scope.axes.iter().filter(|axis| axis.count.most <= len.most);
                    let ordinal = g.dice.any(fitting).map_or(0.into(), |axis| axis.ordinal.clone());
                    let spare = (len.most - 1 - ordinal.most).max(0);
                    let any = g.dice.between(0, spare);
                    Some(ordinal + g.dice.pick(&[0, 0, spare.min(1), spare, any]))
                }),
                (1, |g, len| Some(len - 1 - g.any_axis()?.ordinal).filter(|index| index.least >= 0)),
                (2, |g, len| {
                    let strided = g.any_axis()?.ordinal * g.dice.between(2, 3) + g.dice.between(0, 1);
                    (strided.most < len.most).then_some(strided)
                }),
                (4, |g, len| Some(g.clamped(len))),
                (3, |g, len| {
                    let wild = g.wild_index();
                    let wild = g.b.cast(g.b.scalar(wild).unsigned(), wild);
                    let wild = Index::within(wild, 0, g.b.scalar(wild).max_int());
                    Some(g.bounded(Binary::Rem, &wild, len, len.most - 1))
                }),
                (3, |g, len| {
                    let wild = g.wild_index();
                    let mask = ((1 << len.most.max(1).ilog2()) - 1).min(g.b.scalar(wild).max_int());
                    Some(Index::within(g.b.binary_int(Binary::And, wild, mask), 0, mask))
                }),
                (3, |g, len| {
                    let position = g.walk();
                    let most = (len.most - 1).max(0);
                    let numbers: Vec<i128> = (0..=position.most).map(|_| g.dice.between(0, most)).collect();
                    Some(g.look_up(&numbers, &position, most))
                }),
            ],
        )
    }

    /// An integer with no known bounds: a neighbour of a loop's index, or data.
    pub(super) fn wild_index(&mut self) -> Value {
        match self.any_axis() {
            Some(axis) if self.dice.percent(55) => {
                let offset = match self.any_axis() {
                    Some(other) if other.index != axis.index => other.ordinal - 1,
                    _ => self.dice.between(-3, 3).into(),
                };
                let ty = self.dice.pick(&[Scalar::U64, Scalar::I64, Scalar::I32, Scalar::U32]);
                (axis.ordinal + offset).emit(&mut self.b, ty)
            }
            _ => {
                let ty = self.type_where(Scalar::is_int);
                self.operand(ty)
            }
        }
    }

    /// An index kept below `len` in one of the ways that stencils do it.
    pub(super) fn clamped(&mut self, len: &Index) -> Index {
        let last = len - 1;
        let mut value = match self.any_axis() {
            Some(axis) if self.dice.percent(30) => {
                // Both are `saturating_sub`.
                let (index, step) = (axis.ordinal.emit(&mut self.b, Scalar::U64), self.dice.between(1, 3));
                if self.dice.percent(50) {
                    let raised = self.b.binary_int(Binary::Max, index, step);
                    self.b.binary_int(Binary::Sub, raised, step)
                } else {
                    let is_low = self.b.compare_int(Compare::Lt, index, step);
                    let (zero, lowered) = (self.b.literal(0u64), self.b.binary_int(Binary::Sub, index, step));
                    self.b.select(is_low, zero, lowered)
                }
            }
            _ => self.wild_index(),
        };
        if !last.fits(self.b.scalar(value)) {
            value = self.b.cast(Scalar::I64, value);
        }
        let ty = self.b.scalar(value);
        if ty.is_signed() {
            value = self.b.binary_int(Binary::Max, value, 0);
        }
        let limit = last.emit(&mut self.b, ty);
        let clamped = if self.dice.percent(70) {
            self.b.binary(Binary::Min, value, limit)
        } else {
            let is_high = self.b.compare(Compare::Gt, value, limit);
            self.b.select(is_high, limit, value)
        };
        Index::within(clamped, 0, last.most)
    }
}
