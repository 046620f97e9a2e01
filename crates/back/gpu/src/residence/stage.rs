//! A nest with the arguments of one call of it.

use crate::{
    datum::{Data, Datum, View, entry_of},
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

/// How many bytes of an array are touched together.
#[derive(Clone, Copy)]
pub struct Need {
    /// By one iteration, at most.
    pub alone: u64,
    /// By a small share of the iterations. That is far more if neighbours lie far apart.
    pub usually: u64,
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

    /// Of each movable array, with its position among the arguments.
    pub fn needs(&self) -> Vec<(usize, Need)> {
        let [single, wide] =
            [1, (self.iterations() / 256).max(1)].map(|count| Vec::from_iter(self.samples_of(count.into())));
        let need = |param: usize| {
            let touched = |sample: &Reach| sample.usages[param].touched().bytes();
            let alone = single.iter().map(touched).max().unwrap_or(0);
            // At one of the places, an index may wrap.
            Need { alone, usually: wide.iter().map(touched).min().unwrap_or(0).max(alone) }
        };
        (0..self.arguments.len())
            .filter(|&param| entry_of(&self.arguments[param]).is_some())
            .map(|param| (param, need(param)))
            .collect()
    }

    /// At the start, the middle and the end.
    fn samples_of(&self, count: i128) -> impl Iterator<Item = Reach> {
        let Range { start, end } = self.indices;
        let firsts =
            [start, start.midpoint(end - count), end - count].into_iter().filter(move |_| start < end);
        firsts.map(move |first| self.reach_of(first..first + count))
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
