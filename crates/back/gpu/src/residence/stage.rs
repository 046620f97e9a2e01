//! A nest with the arguments of one call of it.

use crate::{
    datum::{Data, Datum, View},
    envelope::{Callee, Sketches},
};
use std::{ops::Range, sync::Arc};
use trefoil_passes::analysis::{Reach, Usage};

pub struct Stage<'r> {
    pub callee: &'r Callee,
    pub arguments: Data,
    sketches: Sketches,
    /// Of the outermost loop.
    pub indices: Range<i128>,
    /// Of all iterations.
    pub reach: Arc<Reach>,
}

impl<'r> Stage<'r> {
    pub fn new(callee: &'r Callee, arguments: Data) -> Self {
        let sketches = arguments.iter().map(Datum::sketch).collect();
        let (indices, reach) = callee.survey(&arguments, &sketches);
        Self { callee, arguments, sketches, indices, reach }
    }

    pub fn iterations(&self) -> u64 {
        (self.indices.end - self.indices.start) as u64
    }

    /// Of some of the iterations.
    pub fn reach_of(&self, indices: Range<i128>) -> Reach {
        self.callee.reach(&self.sketches, indices)
    }

    /// Those of its first, middle and last iteration.
    pub fn samples(&self) -> impl Iterator<Item = Reach> {
        let Range { start, end } = self.indices;
        let indices = [start, start.midpoint(end - 1), end - 1].into_iter().filter(move |_| start < end);
        indices.map(|index| self.reach_of(index..index + 1))
    }

    /// The arrays that a reach of this stage touches. One that is passed twice comes twice.
    pub fn usages<'s>(&'s self, reach: &'s Reach) -> impl Iterator<Item = (&'s View, &'s Usage)> {
        let pairs = self.arguments.iter().zip(&reach.usages);
        pairs.filter(|(_, usage)| !usage.is_empty()).map(|(argument, usage)| (argument.array(), usage))
    }

    /// The movable ones, by their entries.
    pub fn movable_usages<'s>(&'s self, reach: &'s Reach) -> impl Iterator<Item = (usize, &'s Usage)> {
        self.usages(reach).filter_map(|(array, usage)| Some((array.entry()?, usage)))
    }
}
