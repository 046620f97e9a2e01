//! Emits the test of a proof's conditions, in 64-bit arithmetic that is itself shown not to wrap.

use crate::analysis::{Atom, Poly};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use trefoil_ir::{Binary, Compare, Inst, Rewriter, Scalar, Unary, Value};

/// The greatest magnitude of a product that passes. With [`MAX_CONSTANT`], a sum of them fits `i64`.
const MAX_PRODUCT: i128 = 1 << 56;
const MAX_CONSTANT: i128 = 1 << 61;

/// Whether a condition's numbers are small enough for a guard.
pub(super) fn can_evaluate(poly: &Poly) -> bool {
    let atom_fits = |atom: &Atom| match atom {
        Atom::Min(both) | Atom::Max(both) | Atom::Div(both) => both.iter().all(can_evaluate),
        Atom::Value(_) => true,
    };
    poly.is_small()
        && poly.terms().all(|(atoms, factor)| {
            factor.abs() <= if atoms.is_empty() { MAX_CONSTANT } else { MAX_PRODUCT }
                && atoms.iter().all(atom_fits)
        })
}

/// Emits, for each loop, the start and end of a box of iterations in which no condition is negative.
///
/// A condition on one index moves a face of the box. The others must hold at its corners.
pub(super) fn interior(
    rewriter: &mut Rewriter,
    loops: &[Inst],
    conditions: &BTreeSet<Poly>,
) -> Vec<[Value; 2]> {
    let old = rewriter.old;
    let indices: Vec<Value> = loops.iter().map(|&inst| old[old[inst].regions[0]].params[0]).collect();
    let passes = rewriter.new.literal(true);
    let is_signed = |value: Value| old.scalar(value).is_signed();
    let is_evident = |condition: &Poly| {
        let is_natural = |atom: &Atom| matches!(*atom, Atom::Value(value) if !is_signed(value));
        condition.terms().all(|(atoms, factor)| factor > 0 && atoms.iter().all(is_natural))
    };
    let mut guard = Guard { rewriter, passes, atoms: HashMap::new() };
    let whole: Vec<[Value; 2]> = loops
        .iter()
        .map(|&inst| [0, 1].map(|end| guard.atom(&Atom::Value(old[inst].operands[end]))))
        .collect();
    let (mut faces, mut at_corners) = (whole.clone(), Vec::new());
    for condition in strictest(conditions).filter(|condition| !is_evident(condition)) {
        let face = indices.iter().zip(&mut faces).find_map(|(&index, face)| {
            let (step, rest) = condition.split(index);
            let step = step.as_constant().filter(|&step| step != 0)?;
            let is_fixed = !rest.values().any(|value| indices.contains(&value));
            is_fixed.then_some((face, step, rest))
        });
        match face {
            Some((face, step, rest)) => guard.move_face(face, step, &rest),
            None => at_corners.push(condition),
        }
    }
    let axes: Vec<(Value, [Value; 2])> = indices.iter().copied().zip(faces.iter().copied()).collect();
    at_corners.iter().for_each(|condition| guard.require_at_corners(condition, &axes));

    let Guard { rewriter: Rewriter { new, .. }, mut passes, .. } = guard;
    for &[low, high] in &faces {
        let has_room = new.compare(Compare::Lt, low, high);
        passes = new.binary(Binary::And, passes, has_room);
    }
    let bounds = |((index, face), [start, _]): ((Value, [Value; 2]), [Value; 2])| {
        face.map(|bound| {
            let bound = new.select(passes, bound, start);
            new.cast(old.scalar(index), bound)
        })
    };
    axes.into_iter().zip(whole).map(bounds).collect()
}

/// Of conditions that differ only by a constant, the one that fails first.
fn strictest(conditions: &BTreeSet<Poly>) -> impl Iterator<Item = Poly> {
    let mut least = BTreeMap::new();
    for condition in conditions {
        let constant = condition.constant_term();
        let entry = least.entry(condition.clone() + -constant).or_insert(constant);
        *entry = constant.min(*entry);
    }
    least.into_iter().map(|(varying, constant)| varying + constant)
}

/// Early values first, so that the first terms of a sum can leave inner loops.
pub(super) fn in_order_of_definition(poly: &Poly) -> Vec<(&[Atom], i128)> {
    let mut terms: Vec<_> = poly.terms().collect();
    terms.sort_by_key(|(atoms, _)| atoms.last());
    terms
}

struct Guard<'a, 'r> {
    rewriter: &'r mut Rewriter<'a>,
    /// Whether all that was required so far holds.
    passes: Value,
    atoms: HashMap<Atom, Value>,
}

impl Guard<'_, '_> {
    fn require(&mut self, op: Compare, value: Value, limit: i128) {
        let holds = self.rewriter.new.compare_int(op, value, limit);
        self.passes = self.rewriter.new.binary(Binary::And, self.passes, holds);
    }

    /// Keeps `low..high` to the indices at which `step * index + rest` is not negative.
    fn move_face(&mut self, [low, high]: &mut [Value; 2], step: i128, rest: &Poly) {
        // The index and each product are known to be small, once they have been worked out.
        let is_far = rest.constant_term() >= (step.abs() + rest.terms().count() as i128) * MAX_PRODUCT;
        let rest = self.poly(rest);
        if is_far {
            return;
        }
        let steps = self.floor_divide(rest, step.abs());
        let new = &mut self.rewriter.new;
        if step > 0 {
            let first = new.unary(Unary::Neg, steps);
            *low = new.binary(Binary::Max, *low, first);
        } else {
            let past_last = new.binary_int(Binary::Add, steps, 1);
            *high = new.binary(Binary::Min, *high, past_last);
        }
    }

    /// What is linear in each index is least at a corner.
    fn require_at_corners(&mut self, condition: &Poly, axes: &[(Value, [Value; 2])]) {
        let Some((&(index, [low, high]), inner)) = axes.split_first() else {
            let slack = self.poly(condition);
            return self.require(Compare::Ge, slack, 0);
        };
        let last = self.rewriter.new.binary_int(Binary::Sub, high, 1);
        let ends: &[Value] = match condition.split(index).0.as_constant() {
            Some(0..) => &[low],
            Some(_) => &[last],
            None => &[low, last],
        };
        for &end in ends {
            self.atoms.insert(Atom::Value(index), end);
            self.require_at_corners(condition, inner);
        }
    }

    fn require_within(&mut self, value: Value, magnitude: i128) {
        let ty = self.rewriter.new.scalar(value);
        if ty.max_int() > magnitude {
            self.require(Compare::Le, value, magnitude);
        }
        if ty.min_int() < -magnitude {
            self.require(Compare::Ge, value, -magnitude);
        }
    }

    fn poly(&mut self, poly: &Poly) -> Value {
        let mut sum = self.rewriter.new.literal(0i64);
        for (atoms, factor) in in_order_of_definition(poly) {
            let product = self.product(atoms, factor);
            sum = self.rewriter.new.binary(Binary::Add, sum, product);
        }
        sum
    }

    fn product(&mut self, atoms: &[Atom], factor: i128) -> Value {
        let values: Vec<Value> = atoms.iter().map(|atom| self.atom(atom)).collect();
        let limit = MAX_PRODUCT / factor.abs();
        match values[..] {
            [] => {}
            [_] if factor.abs() == 1 => {}
            [value] => self.require_within(value, limit),
            _ => {
                // A float cannot wrap, and the limit leaves room for its rounding.
                let new = &mut self.rewriter.new;
                let estimate = values.iter().fold(new.literal(1.0), |estimate, &value| {
                    let value = new.cast(Scalar::F64, value);
                    new.binary(Binary::Mul, estimate, value)
                });
                let magnitude = new.unary(Unary::Abs, estimate);
                self.require(Compare::Le, magnitude, limit);
            }
        }
        let new = &mut self.rewriter.new;
        let product =
            values.iter().fold(new.literal(1i64), |product, &value| new.binary(Binary::Mul, product, value));
        new.binary_int(Binary::Mul, product, factor)
    }

    fn atom(&mut self, atom: &Atom) -> Value {
        if let Some(&known) = self.atoms.get(atom) {
            return known;
        }
        let mut binary = |op, both: &[Poly; 2]| {
            let [a, b] = both.each_ref().map(|poly| self.poly(poly));
            self.rewriter.new.binary(op, a, b)
        };
        let value = match atom {
            Atom::Min(both) => binary(Binary::Min, both),
            Atom::Max(both) => binary(Binary::Max, both),
            Atom::Div(both) => binary(Binary::Div, both),
            &Atom::Value(value) => self.rewriter.value(value),
        };
        self.require_within(value, MAX_PRODUCT);
        let value = self.rewriter.new.cast(Scalar::I64, value);
        self.atoms.insert(atom.clone(), value);
        value
    }

    fn floor_divide(&mut self, value: Value, divisor: i128) -> Value {
        let new = &mut self.rewriter.new;
        if divisor.count_ones() == 1 {
            return new.binary_int(Binary::Shr, value, divisor.trailing_zeros().into());
        }
        let is_negative = new.compare_int(Compare::Lt, value, 0);
        let lowered = new.binary_int(Binary::Sub, value, divisor - 1);
        let dividend = new.select(is_negative, lowered, value);
        new.binary_int(Binary::Div, dividend, divisor)
    }
}
