//! What a loop's body can do without, and the conditions under which it can.

use super::{edges::Edges, guard};
use crate::analysis::{Bounds, Edge, Footprints, Poly, Ranges, Terms};
use std::collections::{BTreeSet, HashMap, HashSet};
use trefoil_ir::{Binary, Compare, Function, Inst, Op, Region, Rewriter, Scalar, Unary, Value};

/// A guard with more conditions would cost more than the checks in a short loop.
const MAX_CONDITIONS: usize = 400;

/// How far a condition is taken apart into `&` and `|`.
const MAX_LOGIC_DEPTH: u32 = 6;

/// The simpler version of the body of one parallel loop, or of several that make a box.
pub(crate) struct Proof {
    /// From the outside in.
    loops: Vec<Inst>,
    /// None may be negative. Each is linear in each index.
    conditions: BTreeSet<Poly>,
    changes: HashMap<Inst, Change>,
    /// Whether the simpler version can still fault.
    pub keeps_checks: bool,
    /// Whether it leaves out iterations that do not fault.
    pub has_edges: bool,
    /// The tests that it takes for edges.
    edge_tests: Vec<Inst>,
}

pub(super) enum Change {
    Drop,
    Truth(bool),
    /// Arithmetic in the result's type, on values that the instruction comes after.
    Number(Poly),
    /// The same operation, on operands that fit an `i32` and are not negative.
    Narrow,
}

impl Proof {
    /// The bounds of all `loops` stand outside the first.
    pub fn new(f: &Function, ranges: &Ranges, footprints: &Footprints, loops: &[Inst]) -> Self {
        let indices: Vec<Value> = loops.iter().map(|&inst| f[f[inst].regions[0]].params[0]).collect();
        let terms = Terms { outside: f[loops[0]].regions[0], indices: &indices };
        let edges: Vec<Edges> = loops.iter().map(|&inst| Edges::new(f, footprints, inst)).collect();
        let bounds = Bounds::with_edges(f, ranges, terms.outside, |bounds, inst| {
            let mut guesses = edges.iter().filter_map(|edges| edges.guess(bounds, inst));
            guesses.find(|edge| solve(bounds, terms, &edge.needs).is_some())
        });
        let proof = Self {
            loops: loops.into(),
            conditions: BTreeSet::new(),
            changes: HashMap::new(),
            keeps_checks: false,
            has_edges: false,
            edge_tests: Vec::new(),
        };
        let mut prover = Prover { f, bounds, terms, proof, seen: HashSet::new() };
        prover.region(terms.outside, &Caveats::default());
        prover.proof
    }

    pub fn is_useful(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Whether the simpler version is without this check.
    pub fn drops(&self, check: Inst) -> bool {
        matches!(self.change(check), Some(Change::Drop))
    }

    /// Whether the interior is likely to be the whole loop. A test that only decides a check may look like
    /// an edge, but no working program reaches that.
    pub fn is_likely_whole(&self, f: &Function) -> bool {
        let body = f[self.loops[0]].regions[0];
        let mut matter: HashSet<Value> = {
            let regions = f.walk(body).flat_map(|inst| f[inst].regions.clone()).chain([body]);
            regions.flat_map(|region| f[region].yields.clone()).collect()
        };
        for inst in Vec::from_iter(f.walk(body)).into_iter().rev().map(|inst| &f[inst]) {
            let is_for_checks =
                inst.op.is_pure() && !matter.contains(&inst.results[0]) || matches!(inst.op, Op::Check(..));
            if !is_for_checks {
                matter.extend(&inst.operands);
            }
        }
        self.edge_tests.iter().all(|&test| !matter.contains(&f[test].results[0]))
    }

    pub(super) fn change(&self, inst: Inst) -> Option<&Change> {
        self.changes.get(&inst)
    }

    /// Emits the guard, and returns for each loop the start and end of the iterations that the proof holds for.
    pub fn interior(&self, rewriter: &mut Rewriter) -> Vec<[Value; 2]> {
        guard::interior(rewriter, &self.loops, &self.conditions)
    }
}

/// Conditions that a guard can test, from which `needs` follow.
fn solve(bounds: &Bounds, terms: Terms, needs: &BTreeSet<Poly>) -> Option<BTreeSet<Poly>> {
    let is_testable = |condition: &Poly| match *terms.indices {
        // Such a guard may run for each row of an outer loop, so it tries no corners.
        [index] => condition.split(index).0.as_constant().is_some(),
        _ => terms.indices.iter().all(|&index| condition.split(index).0.values().all(|value| value != index)),
    };
    let (testable, others): (BTreeSet<Poly>, BTreeSet<Poly>) =
        bounds.reduce(needs, terms)?.into_iter().partition(is_testable);
    let conditions = &testable | &bounds.reduce(&others, Terms { indices: &[], ..terms })?;
    conditions.iter().all(guard::can_evaluate).then_some(conditions)
}

/// What the branches around a check may protect it from. Hoisting such a check would be right,
/// but its guard would likely fail, and take the gain of all the others with it.
#[derive(Clone, Default)]
struct Caveats {
    /// A branch depends on an argument, as in `if has_bias`.
    everything: bool,
    /// The values that branches compare.
    tested: Vec<Value>,
}

struct Prover<'a> {
    f: &'a Function,
    bounds: Bounds<'a>,
    terms: Terms<'a>,
    proof: Proof,
    /// The parts of indices that have been searched for casts.
    seen: HashSet<Value>,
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
                Op::If => match self.settled(data.operands[0]) {
                    Some(holds) => self.region(data.regions[usize::from(!holds)], caveats),
                    None => {
                        let mut caveats = caveats.clone();
                        self.add_caveats(data.operands[0], &mut caveats, MAX_LOGIC_DEPTH);
                        data.regions.iter().for_each(|&arm| self.region(arm, &caveats));
                    }
                },
                _ if data.op.is_loop() => self.region(data.regions[0], caveats),
                _ if data.op.is_access() => self.widen_index(data.operands[1], caveats),
                _ if data.op.is_pure() => match self.bounds.edge(data.results[0]).cloned() {
                    Some(edge) => self.settle_edge(inst, &edge),
                    None => self.narrow(inst, caveats),
                },
                _ => {}
            }
        }
    }

    fn try_change(&mut self, inst: Inst, change: Change, needs: &BTreeSet<Poly>, caveats: &Caveats) -> bool {
        let is_protected =
            caveats.everything || needs.iter().flat_map(Poly::values).any(|v| caveats.tested.contains(&v));
        let conditions = (!is_protected).then(|| solve(&self.bounds, self.terms, needs)).flatten();
        let Some(conditions) = conditions.filter(|_| self.proof.conditions.len() < MAX_CONDITIONS) else {
            return false;
        };
        self.proof.conditions.extend(conditions);
        self.proof.changes.insert(inst, change);
        true
    }

    fn settled(&self, condition: Value) -> Option<bool> {
        let trefoil_ir::Definition::Result(inst, _) = self.f[condition].definition else { return None };
        if let Change::Truth(holds) = self.proof.changes.get(&inst)? { Some(*holds) } else { None }
    }

    /// Vector units and GPUs are slow to divide 64-bit integers, and to turn them into floats.
    fn narrow(&mut self, inst: Inst, caveats: &Caveats) {
        let (f, data) = (self.f, &self.f[inst]);
        let is_slow = match data.op {
            Op::Cast(to) => to.is_float(),
            Op::Binary(op) => matches!(op, Binary::Div | Binary::Rem),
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
        let is_settled = self.try_change(inst, change, &edge.needs, &Caveats::default());
        self.proof.has_edges |= is_settled;
        self.proof.edge_tests.extend(is_settled.then_some(inst));
    }

    /// Moves the widening casts in an index inside its arithmetic, which the guard proves not to
    /// wrap. Only then is it plain that neighbouring lanes touch neighbouring elements.
    fn widen_index(&mut self, index: Value, caveats: &Caveats) {
        let (f, mut pending) = (self.f, vec![index]);
        while let Some(value) = pending.pop() {
            let trefoil_ir::Definition::Result(inst, _) = f[value].definition else { continue };
            let data = &f[inst];
            if !data.op.is_pure() || !f.is_defined_in(value, self.terms.outside) || !self.seen.insert(value) {
                continue;
            }
            match data.op {
                Op::Cast(to) if to.is_int() && f.scalar(data.operands[0]).bits() < to.bits() => {
                    let source = self.bounds.exact(data.operands[0]);
                    let moves = source.poly.values().any(|value| self.terms.indices.contains(&value));
                    if moves && source.poly.as_value().is_none() {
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
                .find(|needs| solve(&self.bounds, self.terms, needs).is_some()),
            // A divisor is likely to be positive.
            Op::Compare(Compare::Ne) if f.int_constant(b).is_some_and(|constant| constant <= 0) => {
                Some(self.bounds.slack(Compare::Gt, a, b)?.into_needs())
            }
            Op::Compare(op) if f.scalar(a).is_int() => Some(self.bounds.slack(op, a, b)?.into_needs()),
            _ => None,
        }
    }

    fn add_caveats(&self, condition: Value, caveats: &mut Caveats, depth: u32) {
        let f = self.f;
        let Some(inst) = f.producer(condition).filter(|_| f.is_defined_in(condition, self.terms.outside))
        else {
            caveats.everything |= !f.is_defined_in(condition, self.terms.outside);
            return;
        };
        match inst.op {
            Op::Compare(_) if f.scalar(inst.operands[0]).is_int() => {
                for &operand in &inst.operands {
                    let poly = self.bounds.exact(operand).poly;
                    caveats
                        .tested
                        .extend(poly.values().filter(|&value| f.is_defined_in(value, self.terms.outside)));
                }
            }
            Op::Binary(_) | Op::Unary(Unary::Not) | Op::If if depth > 0 => {
                let yields = inst.regions.iter().flat_map(|&arm| &f[arm].yields);
                let is_condition =
                    |&&part: &&Value| f.ty(part) == Scalar::Bool.into() && f.constant(part).is_none();
                for &part in inst.operands.iter().chain(yields).filter(is_condition).take(3) {
                    self.add_caveats(part, caveats, depth - 1);
                }
            }
            _ => {}
        }
    }
}
