//! Polynomials with integer coefficients, in which indices and their bounds are written.

use smallvec::SmallVec;
use std::{
    collections::BTreeMap,
    ops::{Add, Neg, Sub},
    rc::Rc,
};
use trefoil_ir::Value;

/// A quantity that a polynomial does not look into.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// The lesser of two.
    Min(Rc<[Poly; 2]>),
    /// The greater of two.
    Max(Rc<[Poly; 2]>),
    /// The quotient of two, towards zero.
    Div(Rc<[Poly; 2]>),
    /// The number that an integer value stands for.
    Value(Value),
}

/// A sum of products of atoms, over the unbounded integers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Poly(BTreeMap<SmallVec<[Atom; 2]>, i128>);

/// Past these, a product is of no use as an index, and the work on it would grow without bound.
const MAX_TERMS: usize = 24;
const MAX_DEGREE: usize = 5;
const MAX_COEFFICIENT: i128 = 1 << 66;

impl Poly {
    /// The number, if no atom occurs.
    pub fn as_constant(&self) -> Option<i128> {
        self.0.keys().all(|atoms| atoms.is_empty()).then(|| self.constant_term())
    }

    /// The term without atoms.
    pub fn constant_term(&self) -> i128 {
        self.0.get(&[][..]).copied().unwrap_or(0)
    }

    /// The value, if this is just one.
    pub fn as_value(&self) -> Option<Value> {
        match self.terms().collect::<SmallVec<[_; 2]>>()[..] {
            [(&[Atom::Value(value)], 1)] => Some(value),
            _ => None,
        }
    }

    /// Each product of atoms with its coefficient, which is never zero.
    pub fn terms(&self) -> impl Iterator<Item = (&[Atom], i128)> {
        self.0.iter().map(|(atoms, &coefficient)| (&atoms[..], coefficient))
    }

    /// The sum of the terms whose atoms pass a test.
    pub fn terms_where(&self, test: impl Fn(&[Atom]) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(atoms, _)| test(atoms))
                .map(|(atoms, &factor)| (atoms.clone(), factor))
                .collect(),
        )
    }

    /// The values that occur as atoms, with repeats.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.0
            .keys()
            .flatten()
            .filter_map(|atom| if let Atom::Value(value) = atom { Some(*value) } else { None })
    }

    /// Whether this is small enough to work on.
    pub fn is_small(&self) -> bool {
        self.0.len() <= MAX_TERMS
            && self
                .terms()
                .all(|(atoms, coefficient)| atoms.len() <= MAX_DEGREE && coefficient.abs() <= MAX_COEFFICIENT)
    }

    /// The product, unless it is too large to work on.
    pub fn times(&self, other: &Self) -> Option<Self> {
        let mut product = Self::default();
        for (left, a) in self.terms() {
            for (right, b) in other.terms() {
                let mut atoms: SmallVec<_> = left.iter().chain(right).cloned().collect();
                atoms.sort();
                product.add_term(atoms, a.checked_mul(b).filter(|c| c.abs() <= MAX_COEFFICIENT)?);
            }
        }
        product.is_small().then_some(product)
    }

    /// `(a, b)` such that this is `a * value + b`, where `value` does not occur in `b`.
    pub fn split(&self, value: Value) -> (Self, Self) {
        let (mut factor, mut rest) = (Self::default(), Self::default());
        for (atoms, &coefficient) in &self.0 {
            let mut atoms = atoms.clone();
            match atoms.iter().position(|atom| *atom == Atom::Value(value)) {
                Some(at) => {
                    atoms.remove(at);
                    factor.add_term(atoms, coefficient);
                }
                None => rest.add_term(atoms, coefficient),
            }
        }
        (factor, rest)
    }

    /// Whether the term of the highest degree is positive. With sizes as the atoms, that is the
    /// likely sign of the whole.
    pub fn leans_positive(&self) -> bool {
        self.terms().max_by_key(|(atoms, _)| atoms.len()).is_none_or(|(_, coefficient)| coefficient > 0)
    }

    /// The lesser of two.
    pub fn lesser(self, other: Self) -> Self {
        match (&self - &other).as_constant() {
            Some(..=0) => self,
            Some(_) => other,
            None => Atom::Min(Rc::new([self, other])).into(),
        }
    }

    /// The greater of two.
    pub fn greater(self, other: Self) -> Self {
        match (&self - &other).as_constant() {
            Some(0..) => self,
            Some(_) => other,
            None => Atom::Max(Rc::new([self, other])).into(),
        }
    }

    /// The quotient, towards zero.
    pub fn over(self, divisor: Self) -> Self {
        match (self.as_constant(), divisor.as_constant()) {
            (_, Some(1)) | (Some(0), _) => self,
            (Some(a), Some(b)) if b != 0 => (a / b).into(),
            _ => Atom::Div(Rc::new([self, divisor])).into(),
        }
    }

    fn add_term(&mut self, atoms: SmallVec<[Atom; 2]>, coefficient: i128) {
        let sum = self.0.remove(&atoms).unwrap_or(0) + coefficient;
        if sum != 0 {
            self.0.insert(atoms, sum);
        }
    }
}

impl From<i128> for Poly {
    fn from(constant: i128) -> Self {
        Self::default() + constant
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Self {
        Self(BTreeMap::from([(smallvec::smallvec![atom], 1)]))
    }
}

impl From<Value> for Poly {
    fn from(value: Value) -> Self {
        Atom::Value(value).into()
    }
}

impl Add for &Poly {
    type Output = Poly;

    fn add(self, other: Self) -> Poly {
        let mut sum = self.clone();
        other.0.iter().for_each(|(atoms, &coefficient)| sum.add_term(atoms.clone(), coefficient));
        sum
    }
}

impl Add<i128> for Poly {
    type Output = Self;

    fn add(mut self, constant: i128) -> Self {
        self.add_term(SmallVec::new(), constant);
        self
    }
}

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        Poly(self.0.iter().map(|(atoms, coefficient)| (atoms.clone(), -coefficient)).collect())
    }
}

impl Sub for &Poly {
    type Output = Poly;

    fn sub(self, other: Self) -> Poly {
        self + &-other
    }
}
