//! Recognises a running best: a *key* that is replaced by whatever beats it, and *payloads* that
//! are replaced just when the key is.

use super::{Cell, infer::Inference};
use std::collections::HashSet;
use trefoil_ir::{Binary, Compare, Op, Scalar, Unary, Value};

/// A condition, and the answer that it must give.
type Test = (Value, bool);

/// `if guards && candidate <beats> incumbent { adopted } else { previous }`.
struct Adoption {
    /// These do not depend on any running value.
    guards: Vec<Test>,
    candidate: Value,
    beats: Compare,
    incumbent: Value,
    /// None for a `bool` that is set or cleared, which the simplifier writes as logic.
    adopted: Option<Value>,
    previous: Value,
    /// An integer `min` or `max` does not say who wins a tie.
    settles_ties: bool,
}

impl Inference<'_> {
    /// Whether `follower` changes just when `key` adopts a better value. The key itself must, to
    /// be one. All adoptions must agree on `beats`, which the first that settles ties sets.
    pub(super) fn follows(&self, key: Cell, follower: Cell, beats: &mut Option<Compare>) -> Option<()> {
        let start = (key.current?, follower.current?);
        let (mut pending, mut seen) = (vec![(key.next, follower.next)], HashSet::from([start]));
        let mut directions = HashSet::new();
        while let Some(pair @ (of_key, of_follower)) = pending.pop() {
            if !seen.insert(pair) {
                continue;
            }
            if let (Some(a), Some(b)) = (self.cells.carried(of_key), self.cells.carried(of_follower)) {
                (a.owner == b.owner && a.is_result == b.is_result && a.owner != key.owner).then_some(())?;
                pending.extend([(a.initial, b.initial), (a.next, b.next)]);
            } else if let (Some(a), Some(b)) = (self.cells.choice(of_key), self.cells.choice(of_follower))
                && a.condition == b.condition
                && !self.taint.has(a.condition)
            {
                pending.extend([(a.then, b.then), (a.otherwise, b.otherwise)]);
            } else {
                let (a, b) = (self.adoption(of_key, start.0)?, self.adoption(of_follower, start.1)?);
                let is_key = a.adopted == Some(a.candidate) && a.previous == a.incumbent;
                (is_key && (a.candidate, a.incumbent, &a.guards) == (b.candidate, b.incumbent, &b.guards))
                    .then_some(())?;
                if b.settles_ties && *beats.get_or_insert(b.beats) != b.beats {
                    return None;
                }
                directions.extend([is_upward(a.beats), is_upward(b.beats)]);
                pending.push((a.previous, b.previous));
            }
        }
        directions.extend(beats.map(is_upward));
        (directions.len() == 1).then_some(())
    }

    /// Reads a value as an adoption by the cell whose current value is `own`.
    fn adoption(&self, value: Value, own: Value) -> Option<Adoption> {
        let f = self.cells.f;
        let is_own = |value| self.taint.sources(value).any(|source| source == own);
        if let Some((&Op::Binary(op @ (Binary::Min | Binary::Max)), &[a, b])) = f.expression(value) {
            let (candidate, incumbent) = if is_own(a) { (b, a) } else { (a, b) };
            return (f.scalar(value).is_int() && !self.taint.has(candidate)).then_some(Adoption {
                guards: Vec::new(),
                candidate,
                beats: if op == Binary::Max { Compare::Gt } else { Compare::Lt },
                incumbent,
                adopted: Some(candidate),
                previous: incumbent,
                settles_ties: false,
            });
        }
        self.replacements(value).into_iter().filter(|&(.., previous)| is_own(previous)).find_map(
            |(test, mut adopted, previous)| {
                let mut tests = vec![test];
                while let Some(inner) = adopted.filter(|&inner| self.taint.has(inner)) {
                    let (test, value, _) =
                        self.replacements(inner).into_iter().find(|way| way.2 == previous)?;
                    tests.push(test);
                    adopted = value;
                }
                self.challenge(tests, adopted, previous)
            },
        )
    }

    /// The ways to read a value as `if test { new } else { previous }`.
    fn replacements(&self, value: Value) -> Vec<(Test, Option<Value>, Value)> {
        let f = self.cells.f;
        match (self.cells.choice(value), f.expression(value)) {
            (Some(choice), _) => vec![
                ((choice.condition, true), Some(choice.then), choice.otherwise),
                ((choice.condition, false), Some(choice.otherwise), choice.then),
            ],
            (_, Some((&Op::Binary(op @ (Binary::And | Binary::Or)), &[a, b])))
                if f.scalar(a) == Scalar::Bool =>
            {
                vec![((a, op == Binary::Or), None, b), ((b, op == Binary::Or), None, a)]
            }
            _ => Vec::new(),
        }
    }

    /// Splits tests that must all pass into guards and one comparison with a running value.
    fn challenge(&self, mut tests: Vec<Test>, adopted: Option<Value>, previous: Value) -> Option<Adoption> {
        let f = self.cells.f;
        let (mut guards, mut comparison, mut seen) = (Vec::new(), None, HashSet::new());
        while let Some(test @ (condition, holds)) = tests.pop() {
            if !seen.insert(test) {
                continue;
            }
            if !self.taint.has(condition) {
                guards.push(test);
                continue;
            }
            let fails = |arm| f.int_constant(arm) == Some((!holds).into());
            match (self.cells.choice(condition), f.expression(condition)?) {
                (Some(choice), _) if fails(choice.otherwise) => {
                    tests.extend([(choice.condition, true), (choice.then, holds)]);
                }
                (Some(choice), _) if fails(choice.then) => {
                    tests.extend([(choice.condition, false), (choice.otherwise, holds)]);
                }
                (_, (Op::Unary(Unary::Not), &[inner])) => tests.push((inner, !holds)),
                (_, (Op::Binary(Binary::And), &[a, b])) if holds => tests.extend([(a, true), (b, true)]),
                (_, (Op::Binary(Binary::Or), &[a, b])) if !holds => tests.extend([(a, false), (b, false)]),
                // A float comparison that fails may have met a NaN, which must not be adopted.
                (_, (&Op::Compare(op), &[a, b]))
                    if comparison.is_none() && (holds || f.scalar(a).is_int()) =>
                {
                    let op = if holds { op } else { op.negated() };
                    comparison = Some(if self.taint.has(b) { (a, op, b) } else { (b, op.swapped(), a) });
                }
                _ => return None,
            }
        }
        guards.sort();
        let (candidate, beats, incumbent) = comparison?;
        let is_ordering = !matches!(beats, Compare::Eq | Compare::Ne) && f.scalar(candidate) != Scalar::Bool;
        let adoption =
            Adoption { guards, candidate, beats, incumbent, adopted, previous, settles_ties: true };
        (is_ordering && !self.taint.has(candidate)).then_some(adoption)
    }
}

fn is_upward(beats: Compare) -> bool {
    matches!(beats, Compare::Gt | Compare::Ge)
}
