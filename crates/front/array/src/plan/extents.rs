//! Finds the extents that are equal whatever the sizes, and those that follow from others.
//!
//! Loops over equal extents can be one loop. And where a loop's end is the same value as a clamp's bound, the
//! passes can split off the edges.

use crate::{
    graph::{Move, Op, Order},
    outline::{Inquiry, Outline, Quantity},
};
use smallvec::SmallVec;

/// A class of equal extents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent(usize);

impl Extent {
    /// The extents that are 1 in every expression with this outline.
    pub const UNIT: Self = Self(0);

    pub fn is_unit(self) -> bool {
        self == Self::UNIT
    }
}

/// What an extent is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Constant(u64),
    Given(Quantity),
    /// Another extent with the two ends that this step adds.
    Padded(Extent, usize),
    /// Another extent less a constant.
    Cropped(Extent, u64),
}

pub struct Extents {
    /// For each step, the position in `classes` of its first axis.
    starts: Vec<usize>,
    /// For each axis of each step, an earlier one of its class, or itself.
    classes: Vec<usize>,
    /// The step and axis at each position.
    axes: Vec<(usize, usize)>,
}

impl Extents {
    pub fn new(outline: &Outline) -> Self {
        // The first position belongs to no step, and is the unit.
        let mut extents = Self { starts: Vec::new(), classes: vec![0], axes: vec![(0, 0)] };
        for (at, step) in outline.steps.iter().enumerate() {
            extents.starts.push(extents.axes.len());
            extents.classes.extend(extents.axes.len()..extents.axes.len() + step.rank);
            extents.axes.extend((0..step.rank).map(|axis| (at, axis)));
            for (nth, &input) in step.inputs.iter().enumerate() {
                for axis in 0..outline.steps[input].rank {
                    match same_axis(outline, at, nth, axis) {
                        Same::As(own) => extents.unite(extents.of(input, axis), extents.of(at, own)),
                        Same::AsOne => extents.unite(extents.of(input, axis), Extent::UNIT),
                        Same::AsNone => {}
                    }
                }
            }
        }
        extents
    }

    pub fn of(&self, step: usize, axis: usize) -> Extent {
        let mut position = self.starts[step] + axis;
        while self.classes[position] != position {
            position = self.classes[position];
        }
        Extent(position)
    }

    pub fn shape(&self, outline: &Outline, step: usize) -> SmallVec<[Extent; 4]> {
        (0..outline.steps[step].rank).map(|axis| self.of(step, axis)).collect()
    }

    /// The class's earliest member defines it, so no extent depends on itself.
    pub fn size(&self, outline: &Outline, inquiry: &mut Inquiry, extent: Extent) -> Size {
        let (step, axis) = self.axes[extent.0];
        let quantity = Quantity::Extent(step, axis);
        if let Some(value) = extent.is_unit().then_some(1).or_else(|| inquiry.constant(quantity)) {
            return Size::Constant(value);
        }
        let before = || self.of(outline.steps[step].inputs[0], axis);
        match outline.steps[step].op {
            Op::Move(_, Move::Pad(_)) => Size::Padded(before(), step),
            Op::Move(_, Move::Section) => {
                match [0, 1, 2].map(|nth| inquiry.constant(Quantity::Number(step, nth))) {
                    [Some(start), Some(1), Some(tail)] => Size::Cropped(before(), start + tail),
                    _ => Size::Given(quantity),
                }
            }
            _ => Size::Given(quantity),
        }
    }

    fn unite(&mut self, Extent(a): Extent, Extent(b): Extent) {
        self.classes[a.max(b)] = a.min(b);
    }
}

/// What is known to be as long as an axis of a step's input.
enum Same {
    /// This axis of the step.
    As(usize),
    AsOne,
    AsNone,
}

fn same_axis(outline: &Outline, step: usize, nth_input: usize, axis: usize) -> Same {
    let step = &outline.steps[step];
    match step.op {
        Op::Axes(ref axes) => axes[axis].map_or(Same::AsOne, |own| Same::As(own.into())),
        Op::Reshape(ref runs) => {
            let (mut old, mut new) = (0, 0);
            for &run in runs {
                match run {
                    [1, 1] if old == axis => return Same::As(new),
                    [1, 0] if old == axis => return Same::AsOne,
                    _ => (old, new) = (old + usize::from(run[0]), new + usize::from(run[1])),
                }
            }
            Same::AsNone
        }
        Op::Move(_, Move::Reverse | Move::Shift(_)) => Same::As(axis),
        Op::Scan(..) if nth_input == 0 => Same::As(axis),
        Op::Gather(along) if nth_input == 1 => Same::As(along + axis),
        Op::Move(along, _)
        | Op::Concat(along)
        | Op::Gather(along)
        | Op::Reduce(along, ..)
        | Op::Scan(along, _)
            if along == axis =>
        {
            Same::AsNone
        }
        Op::Gather(along) if axis > along => Same::As(axis - 1 + outline.steps[step.inputs[1]].rank),
        Op::Reduce(along, _, Order::Tree | Order::Sequence) if axis > along => Same::As(axis - 1),
        _ => Same::As(axis),
    }
}
