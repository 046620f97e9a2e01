//! Walks a loop's body once, and finds what a guard can spare it.

use super::{
    caveats::{Branches, Caveats, MAX_LOGIC_DEPTH, outer_conditions},
    edges::Edges,
    foregone::{foregone, range_tests},
    guard,
    proof::{Change, Proof},
};
use crate::analysis::{Bounds, Edge, Footprints, Poly, Ranges, Terms};
use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashSet},
};
use trefoil_ir::{Binary, Compare, Definition, Function, Inst, Op, Region, Scalar, Value};

/// A guard with more conditions would cost more than the checks in a short loop.
const MAX_CONDITIONS: usize = 400;

/// The edges of so many parallel loops around a proof's own count too, as the first and last rows of an image do.
const MAX_OUTER_LOOPS: usize = 2;

impl Proof {
    /// The bounds of all `loops` stand outside the first.
    pub fn new(f: &Function, ranges: &Ranges, footprints: &Footprints, loops: &[Inst]) -> Self {
        let indices: Vec<Value> = loops.iter().map(|&inst| f[f[inst].regions[0]].params[0]).collect();
        let terms = Terms { outside: f[loops[0]].regions[0], indices: &indices };
        // The guard of a single innermost loop may run for each row of an outer one.
        let tries_corners = loops.len() > 1 || f.contains(terms.outside, Op::is_parallel);
        let edges_of = |inst: Inst| Edges::new(f, footprints, inst, terms.outside);
        let around = f.ancestors(f[loops[0]].parent).filter_map(|region| f[region].owner);
        let around = around.filter(|&inst| f[inst].op.is_parallel()).take(MAX_OUTER_LOOPS);
        let edges: Vec<Edges> = loops.iter().copied().chain(around).map(edges_of).collect();
        let (outer, range_tests) =
            (outer_conditions(f, terms.outside), range_tests(f, footprints, terms.outside));
        let bounds = Bounds::with_edges(f, ranges, (terms.outside, &outer), |bounds, inst| {
            // A row's clamp is the same in all its columns, so it costs little and is better left.
            let asked = if matches!(f[inst].op, Op::Compare(_)) { &edges } else { &edges[..loops.len()] };
            let guesses = asked.iter().filter_map(|edges| edges.guess(bounds, inst));
            let mut guesses = foregone(f, bounds, &range_tests, inst).into_iter().chain(guesses);
            guesses.find(|edge| solve(bounds, terms, tries_corners, &edge.needs).is_some())
        });
        let proof = Proof { loops: loops.into(), ..Proof::default() };
        let mut prover = Prover {
            f,
            footprints,
            bounds,
            terms,
            tries_corners,
            proof,
            seen: HashSet::new(),
            unwritten: OnceCell::new(),
        };
        prover.region(terms.outside, &Caveats::default());
        prover.proof
    }
}

/// Conditions that a guard can test, from which `needs` follow.
fn solve(
    bounds: &Bounds,
    terms: Terms,
    tries_corners: bool,
    needs: &BTreeSet<Poly>,
) -> Option<BTreeSet<Poly>> {
    let is_testable = |condition: &Poly| match *terms.indices {
        [index] if !tries_corners => condition.split(index).0.as_constant().is_some(),
        _ => terms.indices.iter().all(|&index| condition.split(index).0.values().all(|value| value != index)),
    };
    let (testable, others): (BTreeSet<Poly>, BTreeSet<Poly>) =
        bounds.reduce(needs, terms)?.into_iter().partition(is_testable);
    let conditions = &testable | &bounds.reduce(&others, Terms { indices: &[], ..terms })?;
    conditions.iter().all(guard::can_evaluate).then_some(conditions)
}

pub(super) struct Prover<'a> {
    pub f: &'a Function,
    pub footprints: &'a Footprints<'a>,
    pub bounds: Bounds<'a>,
    pub terms: Terms<'a>,
    tries_corners: bool,
    pub proof: Proof,
    /// The parts of indices that have been searched for casts.
    seen: HashSet<Value>,
    /// The arrays that no iteration of any parallel loop around writes, once that is asked.
    pub unwritten: OnceCell<HashSet<Value>>,
}

impl Prover<'_> {
    fn region(&mut self, region: Region, caveats: &Caveats) {
        let f = self.f;
        for &inst in &f[region].insts {
            let data = &f[inst];
            match data.op {
                Op::Check(..) => {
                    let needs = self.needs(data.operands[0], MAX_LOGIC_DEPTH);
                    let is_dropped =
                        needs.is_some_and(|needs| self.try_change(inst, Change::Drop, &needs, caveats));
                    self.proof.keeps_checks |= !is_dropped;
                }
                Op::If => self.branch(inst, caveats),
                _ if data.op.is_loop() => {
                    self.count_from_zero(inst, caveats);
                    self.region(data.regions[0], caveats);
                }
                _ if data.op.is_access() => {
                    self.widen_index(data.operands[1], caveats);
                    if matches!(data.op, Op::Load(_)) {
                        self.load_early(inst, caveats);
                    }
                }
                _ if data.op.is_pure() => match self.bounds.edge(data.results[0]).cloned() {
                    Some(edge) => self.settle_edge(inst, &edge),
                    None => self.narrow(inst, caveats),
                },
                _ => {}
            }
        }
    }

    fn branch(&mut self, inst: Inst, caveats: &Caveats) {
        let (f, condition) = (self.f, self.f[inst].operands[0]);
        let edge = self.bounds.edge(condition).cloned();
        if let Some(edge) =
            edge.filter(|edge| self.settle(inst, condition, Change::Truth(edge.outcome), edge))
        {
            return self.region(f[inst].regions[usize::from(!edge.outcome)], caveats);
        }
        for (&arm, holds) in f[inst].regions.iter().zip([true, false]) {
            let mut caveats = caveats.clone();
            let branches = Branches { f, bounds: &self.bounds, scope: self.terms.outside };
            branches.add_caveats(&mut caveats, condition, holds, MAX_LOGIC_DEPTH);
            self.region(arm, &caveats);
        }
        if let Some((needs, arrays)) = self.needs_of_both_arms(inst)
            && self.try_change(inst, Change::BothArms, &needs, caveats)
        {
            self.proof.loaded_idly.extend(arrays);
        }
    }

    /// Adds to the guard what makes `needs` hold, if it can.
    pub fn require(&mut self, needs: &BTreeSet<Poly>, caveats: &Caveats) -> bool {
        let may_try = !caveats.protect(needs) && self.proof.conditions.len() < MAX_CONDITIONS;
        let conditions =
            may_try.then(|| solve(&self.bounds, self.terms, self.tries_corners, needs)).flatten();
        conditions.map(|conditions| self.proof.conditions.extend(conditions)).is_some()
    }

    fn try_change(&mut self, inst: Inst, change: Change, needs: &BTreeSet<Poly>, caveats: &Caveats) -> bool {
        let holds = self.require(needs, caveats);
        self.proof.changes.extend(holds.then_some((inst, change)));
        holds
    }

    fn settle(&mut self, inst: Inst, test: Value, change: Change, edge: &Edge) -> bool {
        let is_settled = self.try_change(inst, change, &edge.needs, &Caveats::default());
        self.proof.has_edges |= is_settled;
        self.proof.edge_tests.extend(is_settled.then_some(test));
        is_settled
    }

    /// Lanes can then run the loop in step.
    fn count_from_zero(&mut self, inst: Inst, caveats: &Caveats) {
        let (f, scope) = (self.f, self.terms.outside);
        if f[inst].op != Op::For || !f.is_defined_in(f[inst].operands[0], scope) {
            return;
        }
        let [start, end] = [0, 1].map(|at| self.bounds.exact(f[inst].operands[at]));
        let trips = &end.poly - &start.poly;
        let moves = start.poly.values().any(|value| self.terms.indices.contains(&value));
        if moves && trips.values().all(|value| !f.is_defined_in(value, scope)) {
            self.try_change(
                inst,
                Change::Window { start: start.poly, trips },
                &(&start.needs | &end.needs),
                caveats,
            );
        }
    }

    /// Vector units and GPUs are slow to divide 64-bit integers, to compare them, and to turn them into floats.
    fn narrow(&mut self, inst: Inst, caveats: &Caveats) {
        let (f, data) = (self.f, &self.f[inst]);
        let is_slow = match data.op {
            Op::Cast(to) => to.is_float(),
            Op::Binary(op) => matches!(op, Binary::Div | Binary::Rem),
            // Any other number may well be large.
            Op::Compare(_) => data.operands.iter().all(|&operand| self.bounds.loop_bounds(operand).is_some()),
            _ => false,
        };
        if !is_slow || !matches!(f.scalar(data.operands[0]), Scalar::I64 | Scalar::U64) {
            return;
        }
        let mut needs = BTreeSet::new();
        for &operand in &data.operands {
            let number = self.bounds.exact(operand);
            needs.insert(-&number.poly + i32::MAX.into());
            needs.extend(number.into_needs());
        }
        self.try_change(inst, Change::Narrow, &needs, caveats);
    }

    fn settle_edge(&mut self, inst: Inst, edge: &Edge) {
        let data = &self.f[inst];
        let operand = |at: usize| match self.f.int_constant(data.operands[at]) {
            Some(constant) => Poly::from(constant),
            None => data.operands[at].into(),
        };
        let change = match (&data.op, edge.outcome) {
            (_, outcome) if self.f.scalar(data.results[0]) == Scalar::Bool => Change::Truth(outcome),
            (_, true) => Change::Number(operand(0)),
            (Op::Binary(Binary::Rem), false) => Change::Number(&operand(0) - &operand(1)),
            (_, false) => Change::Number(operand(1)),
        };
        self.settle(inst, data.results[0], change, edge);
    }

    /// Moves the widening casts in an index inside its arithmetic, which the guard proves not to
    /// wrap. Only then is it plain that neighbouring lanes touch neighbouring elements.
    fn widen_index(&mut self, index: Value, caveats: &Caveats) {
        let (f, mut pending) = (self.f, vec![index]);
        while let Some(value) = pending.pop() {
            let Definition::Result(inst, _) = f[value].definition else { continue };
            let data = &f[inst];
            if !data.op.is_pure() || !f.is_defined_in(value, self.terms.outside) || !self.seen.insert(value) {
                continue;
            }
            match data.op {
                Op::Cast(to) if to.is_int() && f.scalar(data.operands[0]).bits() < to.bits() => {
                    let source = self.bounds.exact(data.operands[0]);
                    let moves = source.poly.values().any(|value| self.terms.indices.contains(&value));
                    let slides = source.poly.values().any(|value| self.proof.is_in_window(f, value));
                    if slides || (moves && source.poly.as_value().is_none()) {
                        // A branch may well keep an unsigned index from going below 0. A signed one may go there.
                        let caveats = if f.scalar(data.operands[0]).is_signed() {
                            &Caveats::default()
                        } else {
                            caveats
                        };
                        self.try_change(inst, Change::Number(source.poly), &source.needs, caveats);
                    }
                }
                _ => pending.extend(&data.operands),
            }
        }
    }

    /// What makes a condition hold.
    fn needs(&self, condition: Value, depth: u32) -> Option<BTreeSet<Poly>> {
        let f = self.f;
        if f.constant(condition).is_some() {
            return None;
        }
        if !f.is_defined_in(condition, self.terms.outside) {
            return Some([Poly::from(condition) + -1].into());
        }
        if let Some(edge) = self.bounds.edge(condition).filter(|edge| edge.outcome) {
            return Some(edge.needs.clone());
        }
        let (op, &[a, b]) = f.expression(condition)? else { return None };
        let part = |part: Value| self.needs(part, depth.checked_sub(1)?);
        match *op {
            Op::Binary(Binary::And) => Some(&part(a)? | &part(b)?),
            Op::Binary(Binary::Or) => [a, b]
                .into_iter()
                .filter_map(part)
                .find(|needs| solve(&self.bounds, self.terms, self.tries_corners, needs).is_some()),
            // A divisor is likely to be positive.
            Op::Compare(Compare::Ne) if f.int_constant(b).is_some_and(|constant| constant <= 0) => {
                Some(self.bounds.slack(Compare::Gt, a, b)?.into_needs())
            }
            Op::Compare(op) if f.scalar(a).is_int() => Some(self.bounds.slack(op, a, b)?.into_needs()),
            _ => None,
        }
    }
}
