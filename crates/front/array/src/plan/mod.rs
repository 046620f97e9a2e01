//! Decides which loops a piece has, and which steps they store.
//!
//! It goes from the outputs back, and tells each step the places at which its elements are needed. A step that is
//! needed at one place, once for each element, is computed there. Any other is stored by a nest that runs earlier,
//! unless it is too slight or too vast for that.

mod extents;
mod places;
mod traits;

pub use extents::{Extent, Extents, Size};
pub use places::{Formula, Index, Indices, Names, Place, Region, Scope};

use crate::{
    graph::{Border, Move, Op, Order},
    outline::{Inquiry, MAX_RECOMPUTING, Outline, Quantity},
};
use indexmap::IndexMap;
use smallvec::SmallVec;
use std::collections::HashMap;
use traits::{Traits, traits};

/// The most steps in all copies of one, which keeps views of views from multiplying.
const MAX_COPIES: u64 = 1024;

/// How often an element is computed, where the sizes decide.
const MANY: u64 = u64::MAX;

/// The places at which a step is needed, with how often each would compute one element.
type Demands = IndexMap<Place, u64>;

pub struct Plan {
    pub extents: Extents,
    pub names: Names,
    /// For each step that is stored or has rank 0, the one place at which it is computed.
    pub homes: Vec<Option<Place>>,
    /// For a step at a place where it is computed, the place of each input.
    pub operands: HashMap<(usize, Place), SmallVec<[Place; 3]>>,
    /// The steps that each loop of reductions computes, with their places.
    pub reductions: HashMap<Scope, Vec<(usize, Place)>>,
    pub traits: Vec<Traits>,
}

pub fn plan(outline: &Outline, inquiry: &mut Inquiry) -> Plan {
    let count = outline.steps.len();
    let plan = Plan {
        extents: Extents::new(outline),
        names: Names::default(),
        homes: vec![None; count],
        operands: HashMap::new(),
        reductions: HashMap::new(),
        traits: traits(outline),
    };
    let mut planner = Planner { outline, inquiry, plan, demands: vec![Demands::new(); count] };
    (0..count).rev().for_each(|step| planner.step(step));
    planner.plan
}

struct Planner<'a, 'b> {
    outline: &'a Outline,
    inquiry: &'a mut Inquiry<'b>,
    plan: Plan,
    demands: Vec<Demands>,
}

impl Planner<'_, '_> {
    fn step(&mut self, step: usize) {
        let mut demands = std::mem::take(&mut self.demands[step]);
        if self.outline.steps[step].rank == 0 || self.must_store(step, &demands) {
            let home = self.home(step, &demands);
            self.plan.homes[step] = Some(home.clone());
            demands = Demands::from([(home, 1)]);
        }
        for (place, repeats) in demands {
            let mut operands = self.operands(step, &place);
            if let Some((_, factor @ MANY)) = operands.first_mut() {
                *factor = self.inquiry.repeats(step, self.outline.steps[step].inputs[0]).unwrap_or(MANY);
            }
            for (&input, (operand, factor)) in self.outline.steps[step].inputs.iter().zip(&operands) {
                let most = self.demands[input].entry(operand.clone()).or_default();
                *most = repeats.saturating_mul(*factor).max(*most);
            }
            self.plan.operands.insert((step, place), operands.into_iter().map(|(place, _)| place).collect());
        }
    }

    fn must_store(&mut self, step: usize, demands: &Demands) -> bool {
        let (op, traits) = (&self.outline.steps[step].op, self.plan.traits[step]);
        if self.outline.outputs.contains(&step) || matches!(op, Op::Scan(..)) {
            return true;
        }
        if op.is_view() || traits.slight.is_some() {
            let copies = (demands.len() as u64).saturating_mul(traits.bulk);
            return !op.is_source() && demands.len() > 1 && copies > MAX_COPIES;
        }
        let times = demands.values().fold(0, |sum: u64, &repeats| sum.saturating_add(repeats));
        // Lanes and tiles run across a sequence's results, which takes a nest of their own shape.
        let is_misplaced = matches!(op, Op::Reduce(_, _, Order::Sequence | Order::Blocks))
            && demands.keys().any(|place| *place != self.nest(step, self.plan.names.level(place.scope)));
        (times > 1 || is_misplaced) && !(times <= MAX_RECOMPUTING && self.inquiry.is_vast(step))
    }

    /// The latest place that runs before all who need the step, or with them if they need only its own element.
    fn home(&mut self, step: usize, demands: &Demands) -> Place {
        let level_of = |place: &Place| self.plan.names.level(place.scope);
        let level = demands.keys().map(level_of).max().unwrap_or(0);
        let earliest: Vec<&Place> = demands.keys().filter(|place| level_of(place) == level).collect();
        let (op, rank) = (&self.outline.steps[step].op, self.outline.steps[step].rank);
        if rank == 0 {
            return self.plan.names.counters(Region::Outside(level), 0);
        }
        if let Op::Scan(..) = op {
            return self
                .plan
                .names
                .counters(Region::Lines(step, level + usize::from(!earliest.is_empty())), rank);
        }
        let shared = self.nest(step, level);
        if earliest.iter().all(|&place| *place == shared) { shared } else { self.nest(step, level + 1) }
    }

    fn nest(&mut self, step: usize, level: usize) -> Place {
        let shape = self.plan.extents.shape(self.outline, step);
        let mut place = self.plan.names.counters(Region::Nest(level, shape.clone()), shape.len());
        for (index, _) in place.indices.iter_mut().zip(shape).filter(|&(_, extent)| extent.is_unit()) {
            *index = self.plan.names.index(Formula::Zero);
        }
        place
    }

    /// The place of each input, and how many of the step's elements use one of the input's.
    fn operands(&mut self, at: usize, place: &Place) -> Vec<(Place, u64)> {
        let (outline, scope) = (self.outline, place.scope);
        let step = &outline.steps[at];
        let here = |indices: Indices| Place { scope, indices };
        let with = |scope: Scope, axis: usize, index: Index| {
            let mut indices = place.indices.clone();
            indices[axis] = index;
            Place { scope, indices }
        };
        let names = &mut self.plan.names;
        let mut arm = |nth: usize| names.scope(Region::Arm(place.clone(), at, nth));
        match step.op {
            Op::Load | Op::Scalar | Op::Range => Vec::new(),
            Op::Apply(_) | Op::Cast | Op::Power => vec![(place.clone(), 1); step.inputs.len()],
            Op::Axes(ref axes) => {
                let zero = names.index(Formula::Zero);
                let indices = axes.iter().map(|own| own.map_or(zero, |own| place.indices[usize::from(own)]));
                let unused = (0..step.rank).filter(|&axis| !axes.contains(&Some(axis as u8)));
                vec![(here(indices.collect()), self.elements(at, unused))]
            }
            Op::Reshape(ref runs) => {
                let extents = &self.plan.extents;
                let [old, new] = [step.inputs[0], at].map(|step| extents.shape(outline, step));
                let (mut indices, mut done) = (Indices::new(), 0);
                for [from, to] in runs.iter().map(|run| run.map(usize::from)) {
                    let whole = names.flat(&place.indices[done..][..to], &new[done..][..to]);
                    indices.extend(names.digits(whole, &old[indices.len()..][..from]));
                    done += to;
                }
                vec![(here(indices), 1)]
            }
            Op::Move(axis, how) => {
                let fills = matches!(how, Move::Shift(Border::Fill) | Move::Pad(Border::Fill));
                let scope = if fills { arm(0) } else { scope };
                let source = with(scope, axis, names.index(Formula::Moved(at, place.indices[axis])));
                let factor = match how {
                    Move::Stretch => {
                        self.inquiry.constant(Quantity::Number(at, 0)).map_or(MANY, |n| n.max(1))
                    }
                    Move::Pad(Border::Cycle) => MANY,
                    // Each element that is added would repeat a whole reduction.
                    Move::Pad(Border::Clamp | Border::Wrap) if self.plan.traits[at].depth > 0 => MANY,
                    _ => 1,
                };
                [(source, factor)].into_iter().chain(fills.then(|| (here(Indices::new()), 1))).collect()
            }
            Op::Concat(axis) => {
                let [front, back] = [0, 1].map(arm);
                let moved = names.index(Formula::Moved(at, place.indices[axis]));
                vec![(with(front, axis, place.indices[axis]), 1), (with(back, axis, moved), 1)]
            }
            Op::Gather(axis) => {
                let inner = axis..axis + outline.steps[step.inputs[1]].rank;
                let position = here(place.indices[inner.clone()].into());
                let gathered = names.index(Formula::Gathered(at, position.clone()));
                let indices = [&place.indices[..axis], &[gathered], &place.indices[inner.end..]].concat();
                let others = (0..step.rank).filter(|axis| !inner.contains(axis));
                vec![(here(indices.into()), MANY), (position, self.elements(at, others))]
            }
            Op::Reduce(axis, _, order) => {
                let mut indices = place.indices.clone();
                let block = (order == Order::Blocks).then(|| indices.remove(axis));
                let (extent, depth) =
                    (self.plan.extents.of(step.inputs[0], axis), self.plan.traits[at].depth);
                let inner =
                    names.counters(Region::Reduction { parent: scope, extent, order, block, depth }, 1);
                indices.insert(axis, inner.indices[0]);
                self.plan.reductions.entry(inner.scope).or_default().push((at, place.clone()));
                vec![(Place { scope: inner.scope, indices }, 1)]
            }
            Op::Scan(axis, _) => {
                let walk = names.counters(Region::Walk(scope), 1);
                let operands = [(with(walk.scope, axis, walk.indices[0]), 1), (place.clone(), 1)];
                operands[..step.inputs.len()].into()
            }
        }
    }

    /// The product of some of a step's extents.
    fn elements(&mut self, step: usize, axes: impl Iterator<Item = usize>) -> u64 {
        let extents = &self.plan.extents;
        axes.fold(1, |product, axis| match extents.size(self.outline, self.inquiry, extents.of(step, axis)) {
            Size::Constant(extent) => product.saturating_mul(extent.max(1)),
            _ => MANY,
        })
    }
}
