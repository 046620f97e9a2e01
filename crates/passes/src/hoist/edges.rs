//! Finds the clamps, wraps and tests that matter only in a loop's first or last few iterations.
//!
//! This is a guess, from the shape of the operands. The guard then finds where it is right.

use super::halo::Halo;
use crate::analysis::{Bounds, Claim, Edge, Footprints, Poly};
use std::collections::BTreeSet;
use trefoil_ir::{Binary, Compare, Function, Inst, Op, Region, Value};

/// An edge is at most this many iterations wide, beside the reach of inner loops.
const MAX_WIDTH: i128 = 32;

pub(super) struct Edges<'a> {
    f: &'a Function,
    footprints: &'a Footprints<'a>,
    index: Value,
    start: Poly,
    /// The loop's end, and what that is the lesser or greater of.
    ends: Vec<Poly>,
    /// Whether the end is a quotient, as for the rows of a flat index.
    counts_rows: bool,
    halo: Halo<'a>,
}

impl<'a> Edges<'a> {
    /// For the tests in `scope`, which is the loop's body or lies inside or around it.
    pub fn new(f: &'a Function, footprints: &'a Footprints<'a>, of_loop: Inst, scope: Region) -> Self {
        let body = f[of_loop].regions[0];
        let index = f[body].params[0];
        let start = footprints.poly(f[of_loop].operands[0]);
        let ends = likely_values(f, footprints, f[of_loop].operands[1], 3);
        let halo = Halo::new(f, footprints, scope, index, &ends);
        let is_quotient = |value| match f.expression(value) {
            Some((Op::Binary(Binary::Div), &[_, width])) => f.constant(width).is_none(),
            _ => false,
        };
        let counts_rows = ends.iter().flat_map(Poly::values).any(is_quotient);
        Self { f, footprints, index, start, ends, counts_rows, halo }
    }

    /// What an instruction comes to away from the edges, if it looks like a test for one.
    pub fn guess(&self, bounds: &Bounds, inst: Inst) -> Option<Edge> {
        let inst = &self.f[inst];
        let &[a, b] = &inst.operands[..] else { return None };
        if self.f.ty(a).is_array() || !self.f.scalar(a).is_int() {
            return None;
        }
        let compare = match inst.op {
            Op::Compare(compare) => compare,
            Op::Binary(Binary::Min) => Compare::Le,
            Op::Binary(Binary::Max) => Compare::Ge,
            Op::Binary(Binary::Rem) => return self.periodic(bounds, a, b),
            _ => return None,
        };
        let is_equality = matches!(compare, Compare::Eq | Compare::Ne);
        let difference = &self.poly(bounds, a)? - &self.poly(bounds, b)?;
        let is_greater = self.is_mostly_positive(&difference, !is_equality)?;
        let (holding, outcome) = match compare {
            _ if is_equality => (if is_greater { Compare::Gt } else { Compare::Lt }, compare == Compare::Ne),
            _ if is_greater == matches!(compare, Compare::Gt | Compare::Ge) => (compare, true),
            _ => (compare.negated(), false),
        };
        Some(Edge { outcome, needs: bounds.slack(holding, a, b)?.into_needs() })
    }

    /// A value away from the edges found so far, in terms that compare with the loop's ends.
    fn poly(&self, bounds: &Bounds, value: Value) -> Option<Poly> {
        let expanded = |value| self.footprints.expand(&bounds.exact(value).poly);
        let poly = expanded(value)?;
        let windows: BTreeSet<Value> =
            poly.values().filter(|own| self.halo.window_starts.contains_key(own)).collect();
        windows.into_iter().try_fold(poly, |poly, own| {
            Some(&poly + &poly.split(own).0.times(&expanded(self.halo.window_starts[&own])?)?)
        })
    }

    /// `(i + 1) % n` is mostly its dividend, and `(i + n - 1) % n` is `n` less.
    fn periodic(&self, bounds: &Bounds, dividend: Value, period: Value) -> Option<Edge> {
        let [a, n] = [self.poly(bounds, dividend)?, self.poly(bounds, period)?];
        let is_in_period = |a: &Poly| {
            self.is_mostly_positive(a, true) == Some(true)
                && self.is_mostly_positive(&(a - &n), true) == Some(false)
        };
        let outcome = [true, false]
            .into_iter()
            .find(|&first| is_in_period(&if first { a.clone() } else { &a - &n }))?;
        let [Claim { poly: a, needs: of_a }, Claim { poly: n, needs: of_n }] =
            [dividend, period].map(|value| bounds.exact(value));
        let remainder = if outcome { a } else { &a - &n };
        let needs = [&n - &remainder + -1, remainder].into_iter().chain(of_a).chain(of_n).collect();
        Some(Edge { outcome, needs })
    }

    /// The sign in most iterations, of something that crosses zero near one end of the loop.
    fn is_mostly_positive(&self, poly: &Poly, with_halo: bool) -> Option<bool> {
        let (slope, rest) = poly.split(self.index);
        let step = slope.as_constant().filter(|&step| step != 0)?;
        let is_near_zero = |end: &Poly| {
            let at_end = &slope.times(end)? + &rest;
            let is_halo = |value| {
                with_halo && self.halo.has(value, at_end.split(value).0.leans_positive() == (step > 0))
            };
            Some(at_end.constant_term().abs() <= MAX_WIDTH * step.abs() && at_end.values().all(is_halo))
        };
        let at_start = is_near_zero(&self.start)?;
        let at_end = self.ends.iter().any(|end| is_near_zero(end) == Some(true));
        // The rows of a flat index end at a quotient, while a test names their number.
        let is_height =
            |size: Value| self.f.params().contains(&size) && is_near_zero(&size.into()) == Some(true);
        let at_end = at_end || (self.counts_rows && !at_start && rest.values().any(is_height));
        (at_start != at_end).then_some(at_start == (step > 0))
    }
}

fn likely_values(f: &Function, footprints: &Footprints, value: Value, depth: u32) -> Vec<Poly> {
    let poly = footprints.poly(value);
    let mut values = Vec::new();
    if let Some((Op::Binary(op @ (Binary::Min | Binary::Max)), both)) =
        poly.as_value().and_then(|atom| f.expression(atom))
        && depth > 0
    {
        // A constant floor, such as 0, is there for the empty case.
        let is_likely = |&&either: &&Value| *op == Binary::Min || f.constant(either).is_none();
        values.extend(
            both.iter().filter(is_likely).flat_map(|&either| likely_values(f, footprints, either, depth - 1)),
        );
    }
    values.push(poly);
    values
}
