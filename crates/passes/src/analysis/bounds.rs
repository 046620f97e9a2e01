//! Integer values inside a loop as polynomials, and bounds on them over all iterations.
//!
//! Machine integers wrap, and sizes are unknown until run time. So each answer is a [`Claim`]: it
//! holds provided that some other polynomials are not negative, which a guard can test later.

use super::{Poly, Ranges};
use std::{
    cell::Cell,
    collections::{BTreeSet, HashMap},
};
use trefoil_ir::{Binary, Compare, Definition, Function, Inst, InstData, Op, Region, Unary, Value};

/// Claims keep all numbers within this, so that a guard can work in 64 bits.
const MAX_MAGNITUDE: i128 = 1 << 60;

/// A constant range that is wider than this is more likely to fail a guard than to pass it.
const MAX_USEFUL_WIDTH: i128 = 1 << 24;

/// The most conditions that one claim may rest on, and the most steps taken to bound it.
const MAX_NEEDS: usize = 64;
const MAX_STEPS: u32 = 2000;

/// How deep `min`, `max` and division may nest in a bound.
const MAX_NESTING: u32 = 6;

/// A polynomial, and what must hold for it to be right.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// The answer.
    pub poly: Poly,
    /// None of these may be negative.
    pub needs: BTreeSet<Poly>,
}

impl Claim {
    /// What makes the answer right, and not negative.
    pub fn into_needs(mut self) -> BTreeSet<Poly> {
        self.needs.insert(self.poly);
        self.needs
    }

    fn join(mut self, other: &Self, poly: Option<Poly>) -> Option<Self> {
        self.poly = poly.filter(Poly::is_small)?;
        self.needs.extend(other.needs.iter().cloned());
        (self.needs.len() <= MAX_NEEDS).then_some(self)
    }
}

impl<T: Into<Poly>> From<T> for Claim {
    fn from(poly: T) -> Self {
        Self { poly: poly.into(), needs: BTreeSet::new() }
    }
}

/// Which bound is meant.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Lower,
    Upper,
}

impl Side {
    fn flipped_if(self, flip: bool) -> Self {
        if flip == (self == Self::Lower) { Self::Upper } else { Self::Lower }
    }
}

/// What an instruction comes to in all but a loop's first or last few iterations.
#[derive(Clone, Debug)]
pub struct Edge {
    /// For `min` and `max`, whether the first operand wins. For a comparison, its answer. For a
    /// remainder, whether it is the dividend, and not the dividend less the divisor.
    pub outcome: bool,
    /// None of these is negative in the iterations meant.
    pub needs: BTreeSet<Poly>,
}

/// The values that may remain in a bound.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// Those from outside this region.
    pub outside: Region,
    /// And these, as plain factors.
    pub indices: &'a [Value],
}

/// The polynomials of the integer values in one region, the *scope*. Values from outside it are
/// atoms, and so are those inside that are not sums and products.
pub struct Bounds<'a> {
    f: &'a Function,
    ranges: &'a Ranges,
    /// What values are, modulo the size of their type.
    forms: HashMap<Value, Claim>,
    edges: HashMap<Value, Edge>,
    steps: Cell<u32>,
    nesting: Cell<u32>,
}

impl<'a> Bounds<'a> {
    /// Analyses a region.
    pub fn new(f: &'a Function, ranges: &'a Ranges, scope: Region) -> Self {
        Self::with_edges(f, ranges, (scope, &[]), |_, _| None)
    }

    /// Analyses a region, taking the outcome of each instruction that `decide` settles as given. It is also asked about
    /// some conditions from outside, which come in order.
    pub fn with_edges(
        f: &'a Function,
        ranges: &'a Ranges,
        (scope, conditions): (Region, &[Inst]),
        decide: impl Fn(&Self, Inst) -> Option<Edge>,
    ) -> Self {
        let mut bounds = Self {
            f,
            ranges,
            forms: HashMap::new(),
            edges: HashMap::new(),
            steps: 0.into(),
            nesting: 0.into(),
        };
        for inst in conditions.iter().copied().chain(f.walk(scope)) {
            let &[result] = &f[inst].results[..] else { continue };
            if let Some(edge) = bounds.derive_edge(&f[inst]).or_else(|| decide(&bounds, inst)) {
                bounds.edges.insert(result, edge);
            }
            // Arithmetic on bytes and shorts is often meant to wrap.
            let may_wrap = f.scalar(result).bits() < 32 && bounds.is_unconstrained(result);
            if f.scalar(result).is_int()
                && !may_wrap
                && let Some(form) = bounds.derive_form(&f[inst])
            {
                bounds.forms.insert(result, form);
            }
        }
        bounds
    }

    /// The settled outcome of a comparison, a `min`, a `max`, or logic on those.
    pub fn edge(&self, value: Value) -> Option<&Edge> {
        self.edges.get(&value)
    }

    /// The number that an integer value stands for.
    pub fn exact(&self, value: Value) -> Claim {
        if let Some(constant) = self.f.int_constant(value) {
            return constant.into();
        }
        let Some(mut claim) = self.forms.get(&value).cloned() else { return value.into() };
        let ty = self.f.scalar(value);
        let is_copy = claim.poly.as_value().is_some_and(|source| self.ranges.of(self.f, source).fits(ty));
        if !is_copy {
            claim.needs.insert(claim.poly.clone() + -ty.min_int().max(-MAX_MAGNITUDE));
            claim.needs.insert(-&claim.poly + ty.max_int().min(MAX_MAGNITUDE));
        }
        claim
    }

    /// A polynomial that is not negative just where the comparison holds. `Eq` and `Ne` have none.
    pub fn slack(&self, op: Compare, a: Value, b: Value) -> Option<Claim> {
        let (a, b) = (self.exact(a), self.exact(b));
        let slack = match op {
            Compare::Lt => &b.poly - &a.poly + -1,
            Compare::Le => &b.poly - &a.poly,
            Compare::Gt => &a.poly - &b.poly + -1,
            Compare::Ge => &a.poly - &b.poly,
            Compare::Eq | Compare::Ne => return None,
        };
        a.join(&b, Some(slack))
    }

    /// The start and end of the loop that has this value as its index.
    pub fn loop_bounds(&self, index: Value) -> Option<[Value; 2]> {
        let Definition::Param(region, 0) = self.f[index].definition else { return None };
        let owner = &self.f[self.f[region].owner?];
        matches!(owner.op, Op::For | Op::Parallel(_)).then(|| [owner.operands[0], owner.operands[1]])
    }

    /// A bound on `poly` in which only `terms` remain. What it needs is not yet bounded.
    pub fn bound(&self, poly: &Poly, side: Side, terms: Terms) -> Option<Claim> {
        self.steps.set(0);
        self.eliminate(poly, side, terms)
    }

    /// Conditions on `terms` alone, from which all of `needs` follow.
    pub fn reduce(&self, needs: &BTreeSet<Poly>, terms: Terms) -> Option<BTreeSet<Poly>> {
        self.steps.set(0);
        let (mut pending, mut seen) = (Vec::from_iter(needs.iter().cloned()), needs.clone());
        let mut conditions = BTreeSet::new();
        while let Some(need) = pending.pop() {
            let least = self.eliminate(&need, Side::Lower, terms)?;
            pending.extend(least.needs.into_iter().filter(|need| seen.insert(need.clone())));
            match least.poly.as_constant() {
                Some(0..) => {}
                Some(_) => return None,
                None => drop(conditions.insert(least.poly)),
            }
        }
        Some(conditions)
    }

    /// Replaces atoms by their bounds, the latest first, since its bounds hold only earlier ones.
    fn eliminate(&self, poly: &Poly, side: Side, terms: Terms) -> Option<Claim> {
        let mut claim = Claim::from(poly.clone());
        let must_go = |value| !terms.indices.contains(&value) && self.f.is_defined_in(value, terms.outside);
        while let Some(atom) = claim.poly.values().filter(|&value| must_go(value)).max() {
            if self.steps.replace(self.steps.get() + 1) > MAX_STEPS {
                return None;
            }
            let (factor, rest) = claim.poly.split(atom);
            if factor.values().any(|value| value == atom) {
                return None;
            }
            let rising = factor.leans_positive();
            if factor.as_constant().is_none() {
                claim.needs.insert(if rising { factor.clone() } else { -&factor });
            }
            let bound = self.atom_bound(atom, side.flipped_if(!rising), terms.outside)?;
            claim = claim.join(&bound, factor.times(&bound.poly).map(|product| &product + &rest))?;
        }
        Some(claim)
    }

    fn atom_bound(&self, atom: Value, side: Side, outside: Region) -> Option<Claim> {
        let range = self.ranges.of(self.f, atom);
        let constant = if side == Side::Lower { range.low } else { range.high };
        let is_whole_type = range.width() > u8::MAX.into() && self.is_unconstrained(atom);
        let is_useful = constant == 0 || (range.width() < MAX_USEFUL_WIDTH && !is_whole_type);
        let nesting = self.nesting.replace(self.nesting.get() + 1);
        let symbolic = (nesting < MAX_NESTING).then(|| self.symbolic_bound(atom, side, outside)).flatten();
        self.nesting.set(nesting);
        symbolic.or_else(|| is_useful.then(|| constant.into()))
    }

    fn is_unconstrained(&self, value: Value) -> bool {
        self.ranges.of(self.f, value) == super::Range::of_type(self.f.scalar(value))
    }

    fn symbolic_bound(&self, atom: Value, side: Side, outside: Region) -> Option<Claim> {
        if let Some([start, end]) = self.loop_bounds(atom) {
            let Claim { poly, needs } = self.exact(if side == Side::Lower { start } else { end });
            return Some(Claim { poly: poly + -i128::from(side == Side::Upper), needs });
        }
        let (&Op::Binary(op), &[a, b]) = self.f.expression(atom)? else { return None };
        let varies = |value| self.f.is_defined_in(value, outside);
        let is_natural = |value| self.ranges.of(self.f, value).low >= 0;
        match op {
            Binary::Min | Binary::Max => {
                match (self.closed_bound(a, side, outside), self.closed_bound(b, side, outside)) {
                    (Some(a), Some(b)) => {
                        let pick = if op == Binary::Min { Poly::lesser } else { Poly::greater };
                        let poly = pick(a.poly.clone(), b.poly.clone());
                        a.join(&b, Some(poly))
                    }
                    (a, b) if (op == Binary::Min) == (side == Side::Upper) => a.or(b),
                    _ => None,
                }
            }
            Binary::And if side == Side::Upper => [b, a]
                .into_iter()
                .find(|&mask| !varies(mask) && is_natural(mask))
                .map(|mask| self.exact(mask)),
            Binary::Rem if side == Side::Upper && !varies(b) => {
                let last = self.exact(b).poly + -1;
                Some(Claim { needs: BTreeSet::from([last.clone()]), poly: last })
            }
            Binary::Rem if side == Side::Lower && !is_natural(a) => {
                let mut dividend = self.closed_bound(a, Side::Lower, outside)?;
                dividend.needs.insert(std::mem::take(&mut dividend.poly));
                Some(dividend)
            }
            Binary::Div | Binary::Shr if !varies(b) => {
                let divisor =
                    if op == Binary::Div { self.exact(b).poly } else { self.power_of_two(b)?.into() };
                let mut claim = self.closed_bound(a, side, outside)?;
                claim.needs.insert(divisor.clone() + -1);
                if op == Binary::Shr && !is_natural(a) {
                    claim.needs.insert(self.exact(a).poly);
                }
                claim.poly = claim.poly.over(divisor);
                Some(claim)
            }
            _ => None,
        }
    }

    /// A bound in which nothing varies, and whose needs can be bounded too.
    fn closed_bound(&self, value: Value, side: Side, outside: Region) -> Option<Claim> {
        let invariant = Terms { outside, indices: &[] };
        let bound = |claim: Claim| {
            let bound = self.eliminate(&claim.poly, side, invariant)?;
            let can_hold = |need: &Poly| {
                let least = self.eliminate(need, Side::Lower, invariant);
                least.is_some_and(|least| least.poly.as_constant().is_none_or(|slack| slack >= 0))
            };
            claim.needs.iter().all(can_hold).then(|| claim.join(&bound, Some(bound.poly.clone())))?
        };
        bound(self.exact(value)).or_else(|| bound(value.into()).filter(|_| self.forms.contains_key(&value)))
    }

    fn power_of_two(&self, count: Value) -> Option<i128> {
        Some(1 << self.f.int_constant(count)?.rem_euclid(self.f.scalar(count).bits().into()))
    }

    /// What a value is, modulo the size of its type.
    fn congruent(&self, value: Value) -> Claim {
        match (self.f.int_constant(value), self.forms.get(&value)) {
            // Adding the greatest unsigned number is subtracting one.
            (Some(constant), _) => {
                let modulus = 1 << self.f.scalar(value).bits();
                let is_wide = modulus > 1 << 16;
                (if is_wide && constant >= modulus / 2 { constant - modulus } else { constant }).into()
            }
            (_, Some(form)) => form.clone(),
            _ => value.into(),
        }
    }

    fn derive_form(&self, inst: &InstData) -> Option<Claim> {
        let operand = |at: usize| self.congruent(inst.operands[at]);
        let chosen = |edge: &Edge, [first, second]: [Value; 2]| {
            let form = self.congruent(if edge.outcome { first } else { second });
            Claim { poly: Poly::default(), needs: edge.needs.clone() }.join(&form, Some(form.poly.clone()))
        };
        match inst.op {
            Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul)) => {
                let (a, b) = (operand(0), operand(1));
                let poly = match op {
                    Binary::Add => Some(&a.poly + &b.poly),
                    Binary::Sub => Some(&a.poly - &b.poly),
                    // Hashes wrap on purpose, and are best left as atoms.
                    _ => a.poly.times(&b.poly).filter(|product| !self.is_hash(product, inst.results[0])),
                };
                a.join(&b, poly)
            }
            Op::Binary(Binary::Shl) => {
                let a = operand(0);
                let poly = a.poly.times(&self.power_of_two(inst.operands[1])?.into());
                a.join(&Claim::default(), poly.filter(|product| !self.is_hash(product, inst.results[0])))
            }
            Op::Unary(Unary::Neg) => Some(Claim { poly: -&operand(0).poly, ..operand(0) }),
            Op::Binary(Binary::Min | Binary::Max) => {
                chosen(self.edge(inst.results[0])?, [inst.operands[0], inst.operands[1]])
            }
            Op::Binary(Binary::Rem) => {
                let edge = self.edge(inst.results[0])?;
                let (a, b) = (operand(0), if edge.outcome { Claim::default() } else { operand(1) });
                let remainder = a.clone().join(&b, Some(&a.poly - &b.poly))?;
                Claim { poly: Poly::default(), needs: edge.needs.clone() }
                    .join(&remainder, Some(remainder.poly.clone()))
            }
            Op::Select => chosen(self.edge(inst.operands[0])?, [inst.operands[1], inst.operands[2]]),
            Op::Cast(to) => {
                let source = inst.operands[0];
                let from = self.f.scalar(source);
                from.is_int().then(|| if to.bits() > from.bits() { self.exact(source) } else { operand(0) })
            }
            _ => None,
        }
    }

    fn is_hash(&self, product: &Poly, result: Value) -> bool {
        let limit = 1 << (self.f.scalar(result).bits() / 2);
        self.is_unconstrained(result)
            && product.terms().any(|(atoms, factor)| !atoms.is_empty() && factor.abs() >= limit)
    }

    /// Logic on settled conditions is settled too.
    fn derive_edge(&self, inst: &InstData) -> Option<Edge> {
        if self.f.ty(inst.results[0]) != trefoil_ir::Scalar::Bool.into() {
            return None;
        }
        let operand = |at: usize| self.edge(inst.operands[at]).cloned();
        match inst.op {
            Op::Unary(Unary::Not) => operand(0).map(|edge| Edge { outcome: !edge.outcome, ..edge }),
            Op::Binary(op @ (Binary::And | Binary::Or)) => match (operand(0), operand(1)) {
                (Some(edge), _) | (_, Some(edge)) if edge.outcome == (op == Binary::Or) => Some(edge),
                (Some(a), Some(b)) => Some(Edge { needs: &a.needs | &b.needs, ..a }),
                _ => None,
            },
            _ => None,
        }
    }
}
