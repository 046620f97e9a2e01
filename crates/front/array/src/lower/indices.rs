//! The arithmetic of indices, in the forms whose edges the passes split off.

use super::Lowering;
use crate::{
    graph::{Border, Move, Op},
    plan::{Formula, Index, Place},
};
use trefoil_ir::{
    Binary::{Add, And, Div, Max, Min, Mul, Rem, Sub},
    Compare, FaultKind, Scalar, Template, Value,
};

impl Lowering<'_, '_> {
    /// Where an element lies among a step's, row by row.
    pub(super) fn position(&mut self, step: usize, place: &Place) -> Value {
        let shape = self.plan.extents.shape(self.outline, step);
        let whole = self.plan.names.flat(&place.indices[..shape.len()], &shape);
        self.index(whole)
    }

    pub(super) fn index(&mut self, index: Index) -> Value {
        if let Some(known) = self.indices.get(&self.b, index) {
            return known;
        }
        let value = match self.plan.names.formula(index).clone() {
            Formula::Zero => self.b.literal(0_u64),
            Formula::Counter(owner, nth) => self.counters[&(owner, nth)],
            Formula::Flat(axes) => {
                let first = self.index(axes[0].0);
                axes[1..].iter().fold(first, |rows, &(index, extent)| {
                    let (index, extent) = (self.index(index), self.extent(extent));
                    let start = self.b.binary(Mul, rows, extent);
                    self.b.binary(Add, start, index)
                })
            }
            Formula::Digit(whole, shape, nth) => {
                let whole = self.index(whole);
                let rows = shape[nth + 1..].iter().rfold(whole, |rest, &extent| {
                    let extent = self.extent(extent);
                    self.b.binary(Div, rest, extent)
                });
                let extent = self.extent(shape[nth]);
                if nth == 0 { rows } else { self.b.binary(Rem, rows, extent) }
            }
            Formula::Moved(step, index) => {
                let index = self.index(index);
                self.moved(step, index)
            }
            // The gather itself asks first, so its own scope is the innermost.
            Formula::Gathered(step, place) => self.as_step(step, |this| this.gathered(step, &place)),
        };
        self.indices.insert(&self.b, index, value)
    }

    /// Whether a step with two inputs takes its element at a place from the first.
    pub(super) fn is_in_first_input(&mut self, step: usize, axis: usize, place: &Place) -> Value {
        let (index, extent) = (self.index(place.indices[axis]), self.input_extent(step));
        if let Op::Concat(_) = self.outline.steps[step].op {
            return self.b.compare(Compare::Lt, index, extent);
        }
        let (index, before) = self.within_window(step, index);
        let end = self.b.binary(Add, before, extent);
        let tests = [self.b.compare(Compare::Ge, index, before), self.b.compare(Compare::Lt, index, end)];
        self.b.binary(And, tests[0], tests[1])
    }

    fn moved(&mut self, step: usize, index: Value) -> Value {
        let extent = self.input_extent(step);
        match self.outline.steps[step].op {
            Op::Move(_, Move::Section) => {
                let (start, stride) = (self.number(step, 0), self.number(step, 1));
                let offset = self.b.binary(Mul, index, stride);
                self.b.binary(Add, offset, start)
            }
            Op::Move(_, Move::Reverse) => {
                let last = self.b.binary_int(Sub, extent, 1);
                self.b.binary(Sub, last, index)
            }
            Op::Move(_, Move::Stretch) => {
                let factor = self.number(step, 0);
                self.b.binary(Div, index, factor)
            }
            Op::Move(_, Move::Shift(border) | Move::Pad(border)) => {
                let (index, before) = self.within_window(step, index);
                self.beyond(border, index, before, extent)
            }
            _ => self.b.binary(Sub, index, extent),
        }
    }

    /// The index that stands for `index - before`, which may lie beyond an axis.
    fn beyond(&mut self, border: Border, index: Value, before: Value, extent: Value) -> Value {
        let b = &mut self.b;
        match border {
            Border::Fill => b.binary(Sub, index, before),
            Border::Clamp => {
                let (raised, last) = (b.binary(Max, index, before), b.binary_int(Sub, extent, 1));
                let inside = b.binary(Sub, raised, before);
                b.binary(Min, inside, last)
            }
            Border::Wrap => {
                let (inside, end) = (b.binary(Sub, index, before), b.binary(Add, before, extent));
                let (is_before, is_after) =
                    (b.compare(Compare::Lt, index, before), b.compare(Compare::Ge, index, end));
                let (raised, lowered) = (b.binary(Add, inside, extent), b.binary(Sub, inside, extent));
                let not_after = b.select(is_after, lowered, inside);
                b.select(is_before, raised, not_after)
            }
            Border::Cycle => {
                let (phase, raised) = (b.binary(Rem, before, extent), b.binary(Add, index, extent));
                let turned = b.binary(Sub, raised, phase);
                b.binary(Rem, turned, extent)
            }
        }
    }

    /// An index of a shift or a pad plus what that skips, and how many elements it puts in front.
    fn within_window(&mut self, step: usize, index: Value) -> (Value, Value) {
        let skipped = self.number(step, 1);
        (self.b.binary(Add, index, skipped), self.number(step, 0))
    }

    fn gathered(&mut self, step: usize, place: &Place) -> Value {
        let (given, extent) =
            (self.element(self.outline.steps[step].inputs[1], place), self.input_extent(step));
        // A negative position becomes one past any extent.
        let position = self.b.cast(Scalar::U64, given);
        let is_inside = self.b.compare(Compare::Lt, position, extent);
        let text = Template::interleaved(&["index out of bounds: the len is ", " but the index is ", ""]);
        self.b.check(FaultKind::Index, is_inside, text, &[extent, given]);
        position
    }

    /// The extent of a step's first input, along the step's axis.
    pub(super) fn input_extent(&mut self, step: usize) -> Value {
        let step = &self.outline.steps[step];
        let (Op::Move(axis, _)
        | Op::Concat(axis)
        | Op::Gather(axis)
        | Op::Reduce(axis, ..)
        | Op::Scan(axis, _)) = step.op
        else {
            unreachable!("only these have an axis")
        };
        self.extent(self.plan.extents.of(step.inputs[0], axis))
    }
}
