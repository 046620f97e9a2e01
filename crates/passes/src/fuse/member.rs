//! One outermost parallel loop, as fusion sees it.

use crate::{
    analysis::{Footprints, Poly, Ranges, Roots, size},
    hoist::Proof,
};
use std::cell::OnceCell;
use trefoil_ir::{Function, Inst, Op, Region, Value};

/// What is known of the whole function.
pub struct Facts<'a> {
    pub f: &'a Function,
    pub ranges: &'a Ranges,
    pub footprints: Footprints<'a>,
    pub roots: Roots,
}

pub struct Member {
    /// The loops that make its box, from the outside in.
    pub axes: Vec<Inst>,
    pub accesses: Vec<Access>,
    pub size: usize,
    /// Whether an iteration has sequential loops.
    pub has_loops: bool,
    has_checks: bool,
    proof: OnceCell<Option<Proof>>,
}

pub struct Access {
    pub inst: Inst,
    pub class: Value,
    pub writes: bool,
    /// None for an update that iterations may share.
    pub place: Option<Place>,
}

/// The bytes that an access touches, where they depend on nothing that varies but the indices.
#[derive(PartialEq)]
pub struct Place {
    /// For each axis.
    pub steps: Vec<Poly>,
    /// Without a constant term.
    pub base: Poly,
    pub bytes: std::ops::Range<i128>,
}

impl Member {
    /// There is none unless all the work is in the innermost of directly nested loops.
    pub fn new(facts: &Facts, outermost: Inst) -> Option<Self> {
        let f = facts.f;
        let (whole, axes) = (f[outermost].regions[0], axes(f, outermost)?);
        if f.contains(whole, |op| matches!(op, Op::Print(_))) {
            return None;
        }
        let access = |inst: Inst| Access {
            inst,
            class: facts.roots.class(f[inst].operands[0]),
            writes: !matches!(f[inst].op, Op::Load(_)),
            place: Place::of(facts, &axes, inst).filter(|_| !matches!(f[inst].op, Op::Accumulate(_))),
        };
        Some(Self {
            accesses: f.walk(whole).filter(|&inst| f[inst].op.is_access()).map(access).collect(),
            size: size(f, whole),
            has_loops: f.contains(whole, |op| matches!(op, Op::For | Op::Loop)),
            has_checks: f.contains(whole, |op| matches!(op, Op::Check(..))),
            proof: OnceCell::new(),
            axes,
        })
    }

    pub fn innermost_body(&self, f: &Function) -> Region {
        f[self.axes[self.axes.len() - 1]].regions[0]
    }

    /// What a guard must test to rule out all its checks, if it has any and a guard can.
    pub fn proof(&self, facts: &Facts) -> Option<&Proof> {
        let prove = || Proof::new(facts.f, facts.ranges, &facts.footprints, &self.axes);
        let is_complete = |proof: &Proof| !proof.keeps_checks && proof.is_likely_whole(facts.f);
        self.proof.get_or_init(|| self.has_checks.then(prove).filter(is_complete)).as_ref()
    }

    /// Whether it can fault even where a guard has passed.
    pub fn may_fault(&self, facts: &Facts) -> bool {
        self.has_checks && self.proof(facts).is_none()
    }

    /// Whether one access of its own and one of a loop over the same box can meet only within an iteration.
    pub fn keeps_to_one_iteration(&self, facts: &Facts, own: &Access, other: &Access) -> bool {
        let (Some(a), Some(b)) = (&own.place, &other.place) else { return false };
        if a.steps != b.steps || a.base != b.base {
            return false;
        }
        // Taken in some order, each axis must step over all that the ones before it cover.
        let mut covered = Poly::from(a.bytes.end.max(b.bytes.end) - a.bytes.start.min(b.bytes.start));
        let mut left: Vec<(&Inst, &Poly)> = self.axes.iter().zip(&a.steps).collect();
        let magnitude = |step: &Poly| if step.leans_positive() { step.clone() } else { -step };
        while !left.is_empty() {
            let clears = |&(_, step): &(&Inst, &Poly)| {
                facts.footprints.is_natural(&(&magnitude(step) - &covered), [own.inst; 2])
            };
            let Some(next) = left.iter().rposition(clears) else { return false };
            let (&axis, step) = left.remove(next);
            let [start, end] = [0, 1].map(|at| facts.footprints.poly(facts.f[axis].operands[at]));
            let Some(product) = magnitude(step).times(&(&end - &start)) else { return false };
            covered = product;
        }
        true
    }
}

/// Around an inner axis there may be what finds a row, but nothing that repeats or writes.
fn axes(f: &Function, outermost: Inst) -> Option<Vec<Inst>> {
    let (whole, mut axes) = (f[outermost].regions[0], vec![outermost]);
    loop {
        let body = f[axes[axes.len() - 1]].regions[0];
        if !f.contains(body, Op::is_parallel) {
            return Some(axes);
        }
        let inner = *f[body].insts.iter().find(|&&inst| f[inst].op.is_parallel())?;
        let only_reads = |op: &Op| op.is_pure() || matches!(op, Op::Load(_) | Op::Check(..));
        let is_box = f[body].insts.iter().all(|&inst| inst == inner || only_reads(&f[inst].op))
            && f[inner].operands[..2].iter().all(|&bound| !f.is_defined_in(bound, whole));
        axes.push(is_box.then_some(inner)?);
    }
}

impl Place {
    fn of(facts: &Facts, axes: &[Inst], access: Inst) -> Option<Self> {
        let f = facts.f;
        let (mut rest, mut steps) = (facts.footprints.offset(access)?, Vec::new());
        for &axis in axes {
            let step;
            (step, rest) = rest.split(f[f[axis].regions[0]].params[0]);
            steps.push(step);
        }
        let (start, width) = (rest.constant_term(), f.accessed_type(&f[access]).bytes());
        let place = Self { steps, base: rest + -start, bytes: start..start + i128::from(width) };
        let is_steady = place.values().all(|value| !f.is_defined_in(value, f[axes[0]].regions[0]));
        is_steady.then_some(place)
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.steps.iter().chain([&self.base]).flat_map(Poly::values)
    }
}
