//! Separates what a loop carries to its next trip from what it leaves behind when it stops.
//!
//! After `if found { break }`, a counter's next value is `found ? d : d + 2`. But a next trip
//! happens only when nothing was found, so there it is just `d + 2`: the same in all lanes, and
//! ready before the test. The value left behind gets a position of its own, which is often dead.

use std::collections::BTreeMap;
use trefoil_ir::{
    Binary, Compare, Definition, Function, Inst, Op, Region, Rewrite, Rewriter, Unary, Value, Values,
};

/// How many operations deep a next value is worked out again.
const MAX_DEPTH: u32 = 6;

/// Simplifies each loop's next values by what holds when it goes on. Simplify afterwards.
pub fn separate_carried(f: &Function) -> Function {
    Separator(Rewriter::new(f)).run()
}

struct Separator<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for Separator<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.0.old;
        let data = &old[inst];
        if !matches!(data.op, Op::Loop | Op::For) || old.constant(old[data.regions[0]].yields[0]).is_some() {
            return self.copy(inst);
        }
        let body = data.regions[0];
        let mut operands = self.0.values(&data.operands);
        let first_initial = operands.len() - data.results.len();
        let params = self.0.new.begin(&old.types(&old[body].params));
        let new_body = *self.0.new.open_regions().last().expect("it was just opened");
        let mut yields = self.splice(body, &params);

        let [next_trip, last_trip] = [true, false].map(|again| Trip::new(old, body, again));
        let mut positions = Vec::new();
        for (at, &next) in old[body].yields[1..].iter().enumerate() {
            let simpler = next_trip.value(&mut self.0, next, MAX_DEPTH);
            match simpler.filter(|&simpler| simpler != yields[1 + at]) {
                Some(simpler) => {
                    positions.push(yields.len() - 1);
                    self.0.new.region_param(new_body, old.ty(next));
                    operands.push(operands[first_initial + at]);
                    let left_behind = std::mem::replace(&mut yields[1 + at], simpler);
                    // A `For` also ends when its indices run out.
                    let at_exit =
                        (data.op == Op::Loop).then(|| last_trip.value(&mut self.0, next, MAX_DEPTH));
                    yields.push(at_exit.flatten().unwrap_or(left_behind));
                }
                None => positions.push(at),
            }
        }
        self.0.new.end(&yields);
        self.0.imitate(inst);
        let results = self.0.new.push(data.op.clone(), &operands, &[new_body]);
        let results: Values = positions.into_iter().map(|at| results[at]).collect();
        self.0.bind_all(&data.results, &results);
    }
}

/// A trip after which the loop goes on, or one after which it stops.
struct Trip {
    body: Region,
    /// The conditions that are settled by that.
    facts: BTreeMap<Value, bool>,
}

impl Trip {
    fn new(f: &Function, body: Region, again: bool) -> Self {
        Self { body, facts: BTreeMap::new() }.supposing(f, f[body].yields[0], again)
    }

    fn supposing(&self, f: &Function, condition: Value, holds: bool) -> Self {
        let mut trip = Self { body: self.body, facts: self.facts.clone() };
        trip.facts.insert(condition, holds);
        // What follows from one fact may depend on another.
        for _ in 0..MAX_DEPTH {
            let known = trip.facts.iter();
            let implied: Vec<_> =
                known.flat_map(|(&condition, &holds)| trip.implied(f, condition, holds)).collect();
            trip.facts.extend(implied.into_iter().filter(|&(condition, _)| f.constant(condition).is_none()));
        }
        trip
    }

    fn implied(&self, f: &Function, condition: Value, holds: bool) -> Vec<(Value, bool)> {
        let Definition::Result(inst, at) = f[condition].definition else { return Vec::new() };
        let inst = &f[inst];
        match inst.op {
            Op::Unary(Unary::Not) => vec![(inst.operands[0], !holds)],
            Op::Binary(op @ (Binary::And | Binary::Or)) if holds == (op == Binary::And) => {
                inst.operands.iter().map(|&part| (part, holds)).collect()
            }
            Op::Binary(Binary::And | Binary::Or) => {
                let is_ruled_out = |side: &usize| self.truth(f, inst.operands[1 - side]) == Some(!holds);
                (0..2).filter(is_ruled_out).map(|side| (inst.operands[side], holds)).collect()
            }
            Op::If => {
                let yielded = [0, 1].map(|arm| f[inst.regions[arm]].yields[at]);
                let excluded = yielded.iter().position(|&y| f.int_constant(y) == Some((!holds).into()));
                let taken = self.truth(f, inst.operands[0]).or(excluded.map(|arm| arm == 1));
                taken.map_or(Vec::new(), |then| {
                    vec![(inst.operands[0], then), (yielded[usize::from(!then)], holds)]
                })
            }
            _ => Vec::new(),
        }
    }

    fn truth(&self, f: &Function, condition: Value) -> Option<bool> {
        self.facts.get(&condition).copied().or_else(|| {
            let (Op::Compare(op), operands) = f.expression(condition)? else { return None };
            let has_opposite = !f.scalar(operands[0]).is_float() || matches!(op, Compare::Eq | Compare::Ne);
            let is_opposite = |known| f.expression(known) == Some((&Op::Compare(op.negated()), operands));
            self.facts.iter().find(|&(&known, _)| has_opposite && is_opposite(known)).map(|(_, holds)| !holds)
        })
    }

    /// What an old value is in such a trip, computed at the end of the new body.
    fn value(&self, rewriter: &mut Rewriter, value: Value, depth: u32) -> Option<Value> {
        let old = rewriter.old;
        if let Some(holds) = self.truth(old, value) {
            return Some(rewriter.new.literal(holds));
        }
        let is_inside = old.is_defined_in(value, self.body);
        let simpler = (is_inside && depth > 0).then(|| self.recompute(rewriter, value, depth - 1)).flatten();
        let is_in_scope = !is_inside || old.region_of(value) == self.body;
        simpler.or_else(|| is_in_scope.then(|| rewriter.value(value)))
    }

    /// What a select or a branch gives if that is the same either way, as for `a ? (b ? x : y) : y` unless `a && b`.
    fn either_way(
        &self,
        rewriter: &mut Rewriter,
        condition: Value,
        arms: [Value; 2],
        depth: u32,
    ) -> Option<Value> {
        let old = rewriter.old;
        let mut given =
            |arm: usize| self.supposing(old, condition, arm == 0).value(rewriter, arms[arm], depth.min(2));
        given(0).filter(|&then| given(1) == Some(then))
    }

    fn recompute(&self, rewriter: &mut Rewriter, value: Value, depth: u32) -> Option<Value> {
        let old = rewriter.old;
        let Definition::Result(inst, at) = old[value].definition else { return None };
        let data = &old[inst];
        let arm =
            data.operands.first().and_then(|&first| self.truth(old, first)).map(|holds| usize::from(!holds));
        match (&data.op, arm) {
            (Op::If, Some(arm)) => self.value(rewriter, old[data.regions[arm]].yields[at], depth),
            (Op::Select, Some(arm)) => self.value(rewriter, data.operands[1 + arm], depth),
            (Op::If, None) => {
                let arms = [0, 1].map(|arm| old[data.regions[arm]].yields[at]);
                self.either_way(rewriter, data.operands[0], arms, depth)
            }
            (op, _) if op.is_cheap() => {
                if let (Op::Select, &[condition, then, otherwise]) = (op, &data.operands[..])
                    && let Some(both) = self.either_way(rewriter, condition, [then, otherwise], depth)
                {
                    return Some(both);
                }
                let operands = data.operands.iter().map(|&operand| self.value(rewriter, operand, depth));
                let operands = operands.collect::<Option<Values>>()?;
                (data.parent != self.body || operands != rewriter.values(&data.operands)).then(|| {
                    rewriter.imitate(inst);
                    rewriter.new.op(op.clone(), &operands)
                })
            }
            _ => None,
        }
    }
}
