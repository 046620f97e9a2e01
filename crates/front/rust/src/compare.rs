//! Comparisons of all that is not a number: by a kernel, or else part by part, as derived ones go.

use crate::{
    Comparisons, ORDERING, Relation, Shape, Type, Variant,
    lowerer::{Flow, Lowerer},
    syntax::{Access, Site},
    val::{Group, Place, Val},
};
use trefoil_ir::{Binary, Compare, Scalar, Value};

/// How many parts or variants of a type are tried on the host.
const SAMPLES: usize = 64;

/// The trait that a comparison goes by. The first three are in the order of [`Comparisons`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    PartialEq,
    PartialOrd,
    Ord,
    /// A constant in a pattern, which calls no `==`.
    Pattern,
}

impl Basis {
    /// That of an operator.
    pub fn of(op: Compare) -> Self {
        if matches!(op, Compare::Eq | Compare::Ne) { Self::PartialEq } else { Self::PartialOrd }
    }
}

impl Lowerer {
    /// `a < b` and the like, where the site says whether a kernel defines it.
    pub fn comparison(&mut self, op: Compare, site: Site, a: Val, b: Val) -> Flow<Value> {
        let Some(kernel) = self.kernel_at(site) else {
            return self.compare_structures(Basis::of(op), op, a, b);
        };
        match self.inline(kernel, vec![a.borrowed(), b.borrowed()])? {
            Val::Scalar(equal) => Ok(if op == Compare::Eq { equal } else { self.not(equal) }),
            Val::Option(is_ordered, None) => Ok(is_ordered),
            Val::Option(is_ordered, Some(ordering)) => {
                let holds = self.ordering_is(op, (*ordering).clone())?;
                Ok(self.and(is_ordered, holds))
            }
            _ => self.unexpected(),
        }
    }

    /// Whether an `Ordering` is one for which `op` holds.
    pub fn ordering_is(&mut self, op: Compare, ordering: Val) -> Flow<Value> {
        let Val::Enum(_, position) = ordering else { return self.unexpected() };
        Ok(self.compare_int(op, position, 1))
    }

    /// `a.partial_cmp(&b)`, as whether they are ordered, and how.
    pub fn order(&mut self, by: Basis, a: Val, b: Val) -> Flow<(Value, Val)> {
        let [less, equal, greater] = [Compare::Lt, Compare::Eq, Compare::Gt]
            .map(|op| self.compare_structures(by, op, a.clone(), b.clone()));
        let (less, equal, greater) = (less?, equal?, greater?);
        let at_least = self.or(equal, greater);
        let [first, second] = [at_least, greater].map(|step| self.cast(Scalar::U8, step));
        Ok((self.or(less, at_least), Val::Enum(&ORDERING, self.add(first, second))))
    }

    pub fn compare_structures(&mut self, by: Basis, op: Compare, a: Val, b: Val) -> Flow<Value> {
        let (a, b) = (self.peel(Place::Value(a))?, self.peel(Place::Value(b))?);
        if a.holds_sequence() {
            return self.compare_sequences(by, op, &a, &b);
        }
        match (self.read(&a)?, self.read(&b)?) {
            (Val::Scalar(a), Val::Scalar(b)) => Ok(self.compare(op, a, b)),
            (Val::Enum(ty, a), Val::Enum(other, b)) => {
                self.check_derived(by, [Some(ty), Some(other)])?;
                let is_huge = |variant: &Variant| variant.discriminant > i64::MAX.into();
                let is_huge = matches!(ty.shape, Shape::Enum(variants) if variants.iter().any(is_huge));
                let wide = if is_huge { Scalar::U64 } else { Scalar::I64 };
                let is_equality = matches!(op, Compare::Eq | Compare::Ne);
                let [a, b] = [a, b].map(|x| if is_equality { x } else { self.discriminant(ty, x, wide) });
                Ok(self.compare(op, a, b))
            }
            (Val::Group(group, a), Val::Group(other, b)) => {
                let types =
                    [group, other].map(|group| if let Group::Struct(ty) = group { Some(ty) } else { None });
                self.check_derived(by, types)?;
                self.compare_parts(by, op, &a, &b)
            }
            (Val::Option(a_is_some, a), Val::Option(b_is_some, b)) => {
                let by_flags = self.compare(op, a_is_some, b_is_some);
                let Some((a, b)) = a.zip(b) else { return Ok(by_flags) };
                let both = self.and(a_is_some, b_is_some);
                let by_payloads = self.short_circuit(both, false, |this| {
                    this.compare_structures(by, op, (*a).clone(), (*b).clone())
                })?;
                Ok(self.select(both, by_payloads, by_flags))
            }
            _ => self.unexpected(),
        }
    }

    /// The first pair that differs decides.
    fn compare_parts(&mut self, by: Basis, op: Compare, a: &[Val], b: &[Val]) -> Flow<Value> {
        let mut pairs = a.iter().zip(b).rev();
        let mut answer = match pairs.next() {
            Some((a, b)) => self.compare_structures(by, op, a.clone(), b.clone())?,
            None => self.b.literal(matches!(op, Compare::Eq | Compare::Le | Compare::Ge)),
        };
        for (a, b) in pairs {
            let here = self.compare_structures(by, op, a.clone(), b.clone())?;
            answer = match op {
                Compare::Eq => self.and(here, answer),
                Compare::Ne => self.or(here, answer),
                _ => {
                    let equal = self.compare_structures(by, Compare::Eq, a.clone(), b.clone())?;
                    self.select(equal, answer, here)
                }
            };
        }
        Ok(answer)
    }

    fn compare_sequences(&mut self, by: Basis, op: Compare, a: &Place, b: &Place) -> Flow<Value> {
        let (a, b) = (self.sequence(a)?, self.sequence(b)?);
        let (a_len, b_len) = (self.len(&a), self.len(&b));
        let by_lengths = self.compare(op, a_len, b_len);
        let answer = self.b.declare("comparison", by_lengths);
        let bounds = [self.size(0), self.binary(Binary::Min, a_len, b_len)];
        self.block(|this, exit| {
            this.counted_loop(bounds, false, |this, index| {
                let [a, b] = [this.element(&a, index)?, this.element(&b, index)?]
                    .map(|x| Val::reference(Access::Shared, x));
                let differs = this.compare_structures(by, Compare::Ne, a.clone(), b.clone())?;
                this.when(differs, |this| {
                    let decision = this.compare_structures(by, op, a, b)?;
                    this.b.set(answer, decision);
                    this.exit(exit)
                })
            })
        })?;
        Ok(self.b.get(answer))
    }

    /// Refuses unless both are one struct or enum whose comparison is derived, or neither is one.
    fn check_derived(&self, by: Basis, types: [Option<&Type>; 2]) -> Flow<()> {
        let [left, right] = types.map(|ty| ty.map_or_else(Comparisons::default, |ty| (ty.comparisons)()));
        let is_derived = |by: Basis| {
            let agrees = left.relations[by as usize].as_ref().map(|relation| agrees(relation, by));
            // Samples stand in where the source is not clear, and notice another derive of the same name.
            let evidence = [left.is_derived[by as usize], agrees];
            evidence.contains(&Some(true)) && !evidence.contains(&Some(false))
        };
        let lacking = match by {
            Basis::Pattern => None,
            _ if left.id != right.id => Some(by),
            _ if left.id.is_none() => None,
            // `min` and `max` use `<`.
            Basis::Ord => [Basis::Ord, Basis::PartialOrd].into_iter().find(|&by| !is_derived(by)),
            _ => (!is_derived(by)).then_some(by),
        };
        let Some(lacking) = lacking else { return Ok(()) };
        let help = "put `#[kernel]` on its `impl`, and apply the operator to values of that very type; or compare the fields";
        self.refuse(format!("a `{lacking:?}` that is not derived here"), help)
    }
}

/// Whether a relation gives, for all pairs of samples, what follows from their derived order.
fn agrees(relation: &Relation, by: Basis) -> bool {
    let samples = ascending_samples(relation.ty);
    let numbered = || samples.iter().enumerate();
    let expected = |i: usize, j: usize| (by != Basis::PartialEq || i == j).then(|| i.cmp(&j));
    numbered().all(|(i, a)| numbered().all(|(j, b)| (relation.apply)(a, b) == expected(i, j)))
}

/// Values in the order that a derived comparison gives them.
fn ascending_samples(ty: &Type) -> Vec<Vec<u8>> {
    if let Shape::Enum(variants) = ty.shape {
        let mut positions = Vec::from_iter(0..variants.len().min(SAMPLES));
        positions.sort_by_key(|&position| variants[position].discriminant);
        return positions.into_iter().map(|position| (position as u64).to_le_bytes().into()).collect();
    }
    let mut offsets = Vec::new();
    number_offsets(ty, 0, &mut offsets);
    // Zeros, and then the least step up from zero in each number, from the last to the first.
    let raised = offsets.into_iter().rev().map(Some);
    let sample = |offset: Option<usize>| (0..ty.size).map(|byte| u8::from(Some(byte) == offset)).collect();
    [None].into_iter().chain(raised).map(sample).collect()
}

fn number_offsets(ty: &Type, offset: usize, offsets: &mut Vec<usize>) {
    match ty.shape {
        _ if offsets.len() == SAMPLES => {}
        Shape::Scalar | Shape::Option(_) => offsets.push(offset),
        Shape::Record(_, fields) => {
            (0..fields.len()).for_each(|at| number_offsets(fields[at].ty, offset + ty.offset(at), offsets));
        }
        Shape::Array(element, len) => {
            (0..len.min(SAMPLES))
                .for_each(|index| number_offsets(element, offset + index * element.size, offsets));
        }
        Shape::Enum(_) => {}
    }
}
