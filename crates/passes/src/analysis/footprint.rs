//! The part of an array that an access touches in one iteration of a loop.
//!
//! These facts are static, so they take an index of 32 bits or more for its polynomial. Wrapping can
//! only make two provably separate indices meet across billions of elements. The facts decide what
//! may run in parallel, and never remove a check: that rests on [`Bounds`] and a guard.

use super::{Atom, Bounds, Poly, Ranges, Roots, Side, Terms};
use std::cell::OnceCell;
use trefoil_ir::{Binary, Function, Inst, Op, Value};

/// A condition with this much to spare only fails after billions of iterations.
const FAR: i128 = 1 << 30;

/// How many `min`s are taken apart, each of which doubles the cases.
const MAX_CASE_DEPTH: u32 = 5;

/// How many polynomials are searched for clamps.
const MAX_CLAMPED: usize = 6;

/// The bytes that iteration `i` may touch: from `stride * i + first` to `stride * i + last`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// How far the span moves from one iteration to the next.
    pub stride: Poly,
    /// The first byte in iteration 0.
    pub first: Poly,
    /// The last byte in iteration 0.
    pub last: Poly,
}

/// The footprints of a function's accesses, in terms of its arguments and loop indices.
pub struct Footprints<'a> {
    f: &'a Function,
    ranges: &'a Ranges,
    bounds: Bounds<'a>,
    roots: OnceCell<Roots>,
}

impl<'a> Footprints<'a> {
    /// Analyses a simplified function, in which what does not vary in a loop stands outside it.
    pub fn new(f: &'a Function, ranges: &'a Ranges) -> Self {
        Self { f, ranges, bounds: Bounds::new(f, ranges, f.body), roots: OnceCell::new() }
    }

    /// Which of the function's arrays may be the same.
    pub fn roots(&self) -> &Roots {
        self.roots.get_or_init(|| Roots::new(self.f))
    }

    /// An integer value as a polynomial.
    pub fn poly(&self, value: Value) -> Poly {
        self.bounds.exact(value).poly
    }

    /// A polynomial from a narrower scope, with the values that were atoms there taken apart too.
    pub fn expand(&self, poly: &Poly) -> Option<Poly> {
        poly.terms().try_fold(Poly::default(), |sum, (atoms, factor)| {
            let product = atoms.iter().try_fold(Poly::from(factor), |product, atom| match *atom {
                Atom::Value(value) => product.times(&self.poly(value)),
                _ => product.times(&atom.clone().into()),
            })?;
            Some(&sum + &product)
        })
    }

    /// A value's polynomial, and those of the operands of each `min` and `max` in it.
    pub fn clamped(&self, value: Value) -> Vec<Poly> {
        let (mut all, mut next) = (vec![self.poly(value)], 0);
        while next < all.len().min(MAX_CLAMPED) {
            let operands: Vec<Value> =
                all[next].values().flat_map(|atom| self.clamp_operands(atom)).copied().collect();
            all.extend(operands.into_iter().map(|operand| self.poly(operand)));
            next += 1;
        }
        all
    }

    /// Whether a polynomial goes up by one with an index, except where it is clamped.
    pub fn follows(&self, poly: &Poly, index: Value) -> bool {
        let rises_with = |poly: &Poly, atom: Value| poly.split(atom).0.as_constant() == Some(1);
        let is_index = |atom: Value| {
            self.f.is_defined_in(atom, self.f.region_of(index))
                && self.clamped(atom).iter().any(|poly| rises_with(poly, index))
        };
        poly.values().any(|atom| rises_with(poly, atom) && is_index(atom))
    }

    /// Whether both bounds of a loop follow an index, as in `i - radius..i + radius`.
    pub fn is_window(&self, of_loop: Inst, index: Value) -> bool {
        self.f[of_loop].operands[..2].iter().all(|&bound| self.follows(&self.poly(bound), index))
    }

    fn clamp_operands(&self, atom: Value) -> &[Value] {
        match self.f.expression(atom) {
            Some((Op::Binary(Binary::Min | Binary::Max), both)) => both,
            _ => &[],
        }
    }

    /// The offset in bytes of an access.
    pub fn offset(&self, access: Inst) -> Option<Poly> {
        self.poly(self.f[access].operands[1]).times(&self.bytes(access).into())
    }

    /// How many bytes an access moves from one iteration of a `For` or `Parallel` around it to the
    /// next, the indices of inner loops being equal.
    pub fn stride(&self, of_loop: Inst, access: Inst) -> Option<Poly> {
        let index = self.index(of_loop);
        let (stride, rest) = self.offset(access)?.split(index);
        let is_steady = |value| !self.depends_on(value, of_loop);
        let steady = stride.values().chain(rest.values()).all(is_steady);
        (steady && is_steady(self.f[access].operands[0])).then_some(stride)
    }

    /// What an access touches in one iteration of a `For` or `Parallel` around it.
    pub fn span(&self, of_loop: Inst, access: Inst) -> Option<Span> {
        let (index, offset) = (self.index(of_loop), self.offset(access)?);
        let terms = Terms { outside: self.f[of_loop].regions[0], indices: &[index] };
        let end = |side| {
            let bound = self.bounds.bound(&offset, side, terms)?;
            let holds = |need: &Poly| need.constant_term() >= FAR || self.is_natural(need, [access; 2]);
            bound.needs.iter().all(holds).then(|| bound.poly.split(index))
        };
        let ((stride, first), (last_stride, last)) = (end(Side::Lower)?, end(Side::Upper)?);
        let is_linear = stride == last_stride && stride.values().all(|value| value != index);
        is_linear.then(|| Span { stride, first, last: last + (self.bytes(access) - 1) })
    }

    /// Whether it is certain that no byte is touched by `a` in one iteration of a `For` or
    /// `Parallel`, and by `b` in another. The two may be one access. Their arrays are taken to be one.
    pub fn are_disjoint(&self, of_loop: Inst, a: Inst, b: Inst) -> bool {
        self.spans_are_disjoint(of_loop, a, b) == Some(true)
            || self.columns_are_disjoint(of_loop, a, b) == Some(true)
    }

    /// As [`Self::are_disjoint`], for a `For`, whose trips are allowed to meet where an index wraps.
    pub fn trips_are_disjoint(&self, for_loop: Inst, a: Inst, b: Inst) -> bool {
        self.are_disjoint(for_loop, a, b)
            && !(self.may_come_round(for_loop, a) && self.may_come_round(for_loop, b))
    }

    /// An index that is used in each trip faults before it wraps. Behind a branch it need not, and
    /// if it also skips elements, it may wrap after a few trips.
    fn may_come_round(&self, for_loop: Inst, access: Inst) -> bool {
        let f = self.f;
        let owners = f.ancestors(f[access].parent).filter_map(|region| f[region].owner);
        let are_branches: Vec<bool> =
            owners.take_while(|&owner| owner != for_loop).map(|owner| f[owner].op == Op::If).collect();
        let skips_elements = || {
            self.span(for_loop, access).is_none_or(|Span { stride, first, last }| {
                let step = if stride.leans_positive() { stride } else { -&stride };
                !self.is_natural(&(&(&last - &first) - &step + 1), [access; 2])
            })
        };
        let skips_loops = are_branches.windows(2).any(|pair| pair == [false, true]);
        are_branches.contains(&true) && (skips_loops || skips_elements())
    }

    /// Whether `poly` is certainly not negative wherever the instructions `at` both run.
    pub fn is_natural(&self, poly: &Poly, at: [Inst; 2]) -> bool {
        self.is_natural_within(poly, at, MAX_CASE_DEPTH)
    }

    fn is_natural_within(&self, poly: &Poly, at: [Inst; 2], depth: u32) -> bool {
        // Subtracting the lesser of two takes away no more than either.
        for (atoms, factor) in poly.terms() {
            if let ([atom @ Atom::Min(both)], ..0) = (atoms, factor) {
                let excess = |either: &Poly| (either - &atom.clone().into()).times(&factor.into());
                let holds =
                    |excess: Poly| depth > 0 && self.is_natural_within(&(poly + &excess), at, depth - 1);
                return both.iter().filter_map(excess).any(holds);
            }
        }
        let is_evident = |poly: &Poly| {
            let is_natural = |value| self.ranges.of(self.f, value).low >= 0;
            let is_plain = poly.terms().map(|(atoms, _)| atoms.len()).sum::<usize>() == poly.values().count();
            is_plain && poly.terms().all(|(_, factor)| factor > 0) && poly.values().all(is_natural)
        };
        // An instruction runs only if the loops around it are not empty.
        let loops = at
            .into_iter()
            .flat_map(|inst| self.f.ancestors(self.f[inst].parent))
            .filter_map(|region| self.bounds.loop_bounds(*self.f[region].params.first()?));
        let spare_trips = loops.flat_map(|[start, end]| {
            let ends = match self.f.expression(end) {
                Some((Op::Binary(Binary::Min), both)) => both.to_vec(),
                _ => vec![end],
            };
            ends.into_iter().map(move |end| &self.poly(end) - &self.poly(start) + -1)
        });
        let factors: Vec<i128> = poly.terms().map(|(_, factor)| factor.abs()).collect();
        is_evident(poly)
            || spare_trips.into_iter().any(|spare| {
                factors
                    .iter()
                    .filter_map(|&factor| spare.times(&factor.into()))
                    .any(|spare| is_evident(&(poly - &spare)))
            })
    }

    fn spans_are_disjoint(&self, of_loop: Inst, a: Inst, b: Inst) -> Option<bool> {
        let (first, second) = (self.span(of_loop, a)?, self.span(of_loop, b)?);
        let step = if first.stride.leans_positive() { first.stride.clone() } else { -&first.stride };
        let clears = |a_span: &Span, b_span: &Span| {
            self.is_natural(&(&(&step + &a_span.first) - &b_span.last + -1), [a, b])
        };
        Some(first.stride == second.stride && clears(&first, &second) && clears(&second, &first))
    }

    /// The case `array[row * n + column]`, for a loop over at most `n` columns.
    fn columns_are_disjoint(&self, of_loop: Inst, a: Inst, b: Inst) -> Option<bool> {
        let (index, bytes) = (self.index(of_loop), self.bytes(a));
        let [start, end] = self.bounds.loop_bounds(index)?;
        let width = self.poly(end);
        let beside_rows = |access| {
            let (stride, rest) = self.offset(access)?.split(index);
            let rest = match width.as_value() {
                Some(width) => {
                    let (rows, rest) = rest.split(width);
                    rows.terms().all(|(_, factor)| factor % bytes == 0).then_some(rest)?
                }
                None => {
                    let row = width.as_constant().filter(|&width| width > 0)? * bytes;
                    let inner: Vec<Value> =
                        rest.values().filter(|&value| self.is_inside(value, of_loop)).collect();
                    inner.into_iter().try_fold(rest, |rest, value| {
                        let (rows, rest) = rest.split(value);
                        rows.terms().all(|(_, factor)| factor % row == 0).then_some(rest)
                    })?
                }
            };
            let is_invariant = rest.values().all(|value| !self.is_inside(value, of_loop));
            (stride.as_constant() == Some(bytes) && is_invariant).then_some(rest)
        };
        Some(
            self.bytes(b) == bytes
                && self.ranges.of(self.f, start).low >= 0
                && beside_rows(a)? == beside_rows(b)?,
        )
    }

    /// Whether a value may change with the loop's iteration, the indices of inner loops being equal.
    fn depends_on(&self, value: Value, of_loop: Inst) -> bool {
        let (mut pending, mut seen) = (vec![value], std::collections::HashSet::new());
        while let Some(value) = pending.pop() {
            if !self.is_inside(value, of_loop) || !seen.insert(value) {
                continue;
            }
            match (self.f.expression(value), self.bounds.loop_bounds(value)) {
                (Some((op, operands)), _) if op.is_pure() || op.is_access() => pending.extend(operands),
                (_, Some([start, _])) if value != self.index(of_loop) => pending.push(start),
                _ => return true,
            }
        }
        false
    }

    fn index(&self, of_loop: Inst) -> Value {
        self.f[self.f[of_loop].regions[0]].params[0]
    }

    fn is_inside(&self, value: Value, of_loop: Inst) -> bool {
        self.f.is_defined_in(value, self.f[of_loop].regions[0])
    }

    fn bytes(&self, access: Inst) -> i128 {
        self.f.accessed_type(&self.f[access]).bytes().into()
    }
}
