//! The accesses by which the iterations of a parallel loop might meet.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
};
use trefoil_ir::{Function, Inst, Op, Region, Scalar, Value};
use trefoil_passes::analysis::{Atom, Footprints, Poly, Ranges, Roots};

/// The most pairs of accesses to compare in a function. Of further pairs, nothing is known.
const MAX_COMPARISONS: u32 = 20_000;

/// An array, an index and the type that is accessed.
pub(crate) type Element = (Value, Value, Scalar);

/// The element that an access touches.
pub(crate) fn element(f: &Function, access: Inst) -> Element {
    (f[access].operands[0], f[access].operands[1], f.accessed_type(&f[access]))
}

/// The parallel loops around a region, from the inside out.
pub(crate) fn parallel_loops(f: &Function, region: Region) -> impl Iterator<Item = Inst> {
    let owners = f.ancestors(region).filter_map(|region| f[region].owner);
    owners.filter(|&owner| matches!(f[owner].op, Op::Parallel(_)))
}

/// What the user calls an array, for a message.
pub(crate) fn array_name(f: &Function, array: Value) -> String {
    f[array].name.as_ref().map_or("an array".into(), |name| format!("`{name}`"))
}

/// For each parallel loop, its accesses of the outer arrays that it writes.
pub(crate) struct Sharing<'a> {
    pub f: &'a Function,
    pub footprints: Footprints<'a>,
    roots: Roots,
    /// By loop and class of arrays, in the program's order.
    groups: BTreeMap<(Inst, Value), Vec<Inst>>,
    comparisons: Cell<u32>,
}

impl<'a> Sharing<'a> {
    pub fn new(f: &'a Function, ranges: &'a Ranges) -> Self {
        let roots = Roots::new(f);
        let mut groups: BTreeMap<_, Vec<Inst>> = BTreeMap::new();
        let mut written = HashSet::new();
        for access in f.walk(f.body).filter(|&inst| f[inst].op.is_access()) {
            let class = roots.class(f[access].operands[0]);
            let is_outer = |&owner: &Inst| !f.is_defined_in(class, f[owner].regions[0]);
            for owner in parallel_loops(f, f[access].parent).take_while(is_outer) {
                groups.entry((owner, class)).or_default().push(access);
                if !matches!(f[access].op, Op::Load(_)) {
                    written.insert((owner, class));
                }
            }
        }
        groups.retain(|key, _| written.contains(key));
        Self { f, footprints: Footprints::new(f, ranges), roots, groups, comparisons: Cell::new(0) }
    }

    /// Each loop with its accesses of one class of arrays. A loop comes before those inside it.
    pub fn groups(&self) -> impl Iterator<Item = (Inst, &[Inst])> {
        // An instruction is numbered after those in its regions.
        self.groups.iter().rev().map(|(&(owner, _), accesses)| (owner, &accesses[..]))
    }

    /// Whether a loop writes this outer array, or one that may be the same.
    pub fn is_written(&self, owner: Inst, array: Value) -> bool {
        self.groups.contains_key(&(owner, self.roots.class(array)))
    }

    /// Counts one comparison, and says whether there is time for it.
    pub fn may_compare(&self) -> bool {
        self.comparisons.replace(self.comparisons.get().saturating_add(1)) < MAX_COMPARISONS
    }

    /// Whether no two iterations can meet by these accesses.
    pub fn are_disjoint(&self, owner: Inst, a: Inst, b: Inst) -> bool {
        self.may_compare() && self.footprints.are_disjoint(owner, a, b)
    }

    /// Whether two accesses miss each other where all values that they share are equal.
    pub fn are_neighbours(&self, a: Inst, b: Inst) -> bool {
        let distance = || (&self.footprints.offset(b)? - &self.footprints.offset(a)?).as_constant();
        self.may_compare()
            && distance().is_some_and(|bytes| bytes >= self.bytes(a) || -bytes >= self.bytes(b))
    }

    /// Whether two accesses in a loop miss each other whatever their indices, since they are to
    /// different fields of records.
    pub fn are_other_fields(&self, owner: Inst, a: Inst, b: Inst) -> bool {
        let offsets = self.may_compare().then(|| self.footprints.offset(a).zip(self.footprints.offset(b)));
        let Some((first, second)) = offsets.flatten() else { return false };
        let body = self.f[owner].regions[0];
        let is_steady =
            |atom: &Atom| matches!(*atom, Atom::Value(value) if !self.f.is_defined_in(value, body));
        // The distance is a constant and a multiple of each of these factors.
        let distance = &second - &first;
        let varying = first.terms().chain(second.terms()).filter(|(atoms, _)| !atoms.iter().all(is_steady));
        let factors = varying.chain(distance.terms().filter(|(atoms, _)| !atoms.is_empty()));
        let record = factors.fold(0, |divisor, (_, factor)| greatest_common_divisor(divisor, factor.abs()));
        match distance.constant_term().checked_rem_euclid(record) {
            Some(within) => within >= self.bytes(a) && record - within >= self.bytes(b),
            None => self.are_neighbours(a, b),
        }
    }

    /// Whether no iteration touches by `other` what all touch by `fixed`.
    pub fn misses(&self, owner: Inst, fixed: Inst, other: Inst) -> bool {
        self.are_other_fields(owner, fixed, other)
            || self.are_neighbours(fixed, other)
            || (self.may_compare() && self.lies_outside(owner, fixed, other) == Some(true))
    }

    fn lies_outside(&self, owner: Inst, fixed: Inst, other: Inst) -> Option<bool> {
        let footprints = &self.footprints;
        let (offset, span) = (footprints.offset(fixed)?, footprints.span(owner, other)?);
        let is_natural = |poly: Poly| footprints.is_natural(&poly, [fixed, other]);
        let [start, end] = [0, 1].map(|at| footprints.poly(self.f[owner].operands[at]));
        let [lowest, highest] = match end + -1 {
            last if is_natural(span.stride.clone()) => [start, last],
            last if is_natural(-&span.stride) => [last, start],
            _ => return None,
        };
        let (first, last) =
            (&span.stride.times(&lowest)? + &span.first, &span.stride.times(&highest)? + &span.last);
        Some(is_natural(&first - &offset + -self.bytes(fixed)) || is_natural(&offset - &last + -1))
    }

    /// The size of what an access touches.
    pub fn bytes(&self, access: Inst) -> i128 {
        self.f.accessed_type(&self.f[access]).bytes().into()
    }
}

fn greatest_common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
