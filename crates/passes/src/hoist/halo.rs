//! Guesses which numbers are small beside a loop's length: the indices of inner loops, and what their bounds are made of,
//! such as a filter's radius.

use crate::analysis::{Atom, Footprints, Poly};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Compare, Definition, Function, Op, Region, Value};

/// How many operations lie between a filter's width and its radius, at most.
const MAX_DEPTH: u32 = 4;

pub(super) struct Halo<'a> {
    f: &'a Function,
    values: HashSet<Value>,
    /// The start of each loop over a window around the index, by its own index. That counts as its distance from there.
    pub window_starts: HashMap<Value, Value>,
    /// What is taken away from an index into an array.
    subtracted: HashSet<Value>,
}

impl<'a> Halo<'a> {
    /// For the loops in `scope`, beside one that has this index and may have these ends.
    pub fn new(f: &'a Function, footprints: &Footprints, scope: Region, index: Value, ends: &[Poly]) -> Self {
        let insts = || f.walk(scope).map(|inst| &f[inst]);
        // An array that the index walks through is as long as the loop.
        let limits = insts().filter(|inst| matches!(inst.op, Op::Check(..))).filter_map(|check| {
            let (Op::Compare(Compare::Lt), &[at, limit]) = f.expression(check.operands[0])? else {
                return None;
            };
            footprints.poly(at).values().any(|value| value == index).then(|| footprints.poly(limit))
        });
        let has_loops = insts().any(|inst| inst.op == Op::For);
        let sizes: Vec<Poly> = limits.take_while(|_| has_loops).chain(ends.iter().cloned()).collect();
        let is_long =
            |value: Value| value == index || sizes.iter().flat_map(Poly::values).any(|size| size == value);
        let mut halo =
            Self { f, values: HashSet::new(), window_starts: HashMap::new(), subtracted: HashSet::new() };
        for access in insts().filter(|inst| has_loops && inst.op.is_access()) {
            for poly in footprints.clamped(access.operands[1]) {
                halo.subtracted.extend(poly.values().filter(|&value| !poly.split(value).0.leans_positive()));
            }
        }
        for inst in f.walk(scope).filter(|&inst| f[inst].op == Op::For) {
            let (bounds, own) = (&f[inst].operands[..2], f[f[inst].regions[0]].params[0]);
            let nested: Vec<Poly> = bounds.iter().flat_map(|&bound| footprints.clamped(bound)).collect();
            for offset in nested.iter().filter(|poly| footprints.follows(poly, index)) {
                let lone = offset.terms_where(|atoms| matches!(atoms, [Atom::Value(_)]));
                let is_small = |&value: &Value| !is_long(value) && !footprints.follows(&value.into(), index);
                halo.values.extend(lone.values().filter(is_small));
            }
            let outermost: Vec<Value> =
                bounds.iter().flat_map(|&bound| Vec::from_iter(footprints.poly(bound).values())).collect();
            if footprints.is_window(inst, index) {
                halo.values.insert(own);
                halo.window_starts.insert(own, bounds[0]);
            } else if !nested.iter().flat_map(Poly::values).any(is_long) {
                halo.values.extend(nested.iter().flat_map(Poly::values).chain([own]));
            } else if !outermost.iter().copied().any(is_long) {
                halo.values.extend(outermost.into_iter().chain([own]));
            }
        }
        halo
    }

    /// Whether a term is small that a test adds to the index, or takes from it. `k <= i` may guard `x[i - k]` in a short
    /// filter, but else it likely cuts a triangle from a square.
    pub fn has(&self, value: Value, is_added: bool) -> bool {
        let is_index =
            matches!(self.f[value].definition, Definition::Param(region, 0) if region != self.f.body);
        self.has_within(value, MAX_DEPTH) && (is_added || !is_index || self.subtracted.contains(&value))
    }

    fn has_within(&self, value: Value, depth: u32) -> bool {
        let is_small =
            |&operand: &Value| self.f.constant(operand).is_some() || self.has_within(operand, depth - 1);
        let is_derived = |(op, operands): (&Op, &[Value])| op.is_pure() && operands.iter().all(is_small);
        self.values.contains(&value) || (depth > 0 && self.f.expression(value).is_some_and(is_derived))
    }
}
