//! Sums, products, shifts and comparisons, of 128 bits at most. Each gate is as narrow as its constant zeros allow.

use crate::{
    Gate, Operand, Wire, bits_for,
    logic::{Bit, balanced},
    ones,
};
use std::ops::{Add, Mul, Sub};

impl<'g, T: Operand<'g>> Add<T> for Wire<'g> {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let [a, b] = self.beside(other);
        let (width, [a, b]) = (a.width(), if a.low_zeros() > b.low_zeros() { [b, a] } else { [a, b] });
        if let (Some(x), Some(y)) = (a.value(), b.value()) {
            return self.graph.constant(width, x.wrapping_add(y));
        }
        match b.low_zeros() {
            0 => {
                let needed = width.min(a.trimmed().width().max(b.trimmed().width()) + 1);
                a.resize(needed).commuting(Gate::Add, b.resize(needed)).resize(width)
            }
            zeros => a.resize(zeros).then(a.above(zeros) + b.above(zeros)),
        }
    }
}

impl<'g, T: Operand<'g>> Sub<T> for Wire<'g> {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        let [a, b] = self.beside(other);
        let width = a.width();
        match (a.value(), b.value(), b.low_zeros()) {
            (Some(x), Some(y), _) => self.graph.constant(width, x.wrapping_sub(y)),
            _ if a.is(b) => self.graph.constant(width, 0),
            (.., 0) => {
                let needed = width.min(a.trimmed().width().max(b.trimmed().width()) + 1);
                self.graph.add(Gate::Sub, needed, &[a.resize(needed), b.resize(needed)]).resize_signed(width)
            }
            (.., zeros) => a.resize(zeros).then(a.above(zeros) - b.above(zeros)),
        }
    }
}

impl<'g, T: Operand<'g>> Mul<T> for Wire<'g> {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let [a, b] = self.beside(other);
        let (width, zeros) = (a.width(), a.width().min(a.low_zeros() + b.low_zeros()));
        let mut factors = [a, b].map(|factor| factor.slice(factor.low_zeros(), width - zeros).trimmed());
        factors.sort_by_key(|factor| (factor.value().is_some(), factor.net));
        let [a, b] = factors;
        let product = match (a.value(), b.value()) {
            (Some(x), Some(y)) => self.graph.constant(width, x.wrapping_mul(y)),
            (_, Some(0)) => b,
            _ if b.width() == 1 => b.select(a, 0),
            _ if a.width() == 1 => a.select(b, 0),
            _ => self.graph.add(Gate::Mul, (width - zeros).min(a.width() + b.width()), &factors),
        };
        product.raised(zeros).resize(width)
    }
}

impl<'g> Wire<'g> {
    /// The sum, with a bit for the carry.
    pub fn plus(self, other: impl Operand<'g>) -> Self {
        let [a, b] = self.beside(other);
        (a.resize(a.width() + 1) + b).trimmed()
    }

    /// The sum of these words at the width of the widest, by a tree.
    pub fn sum(words: Vec<Self>) -> Option<Self> {
        balanced(words, |a, b| a + b)
    }

    /// Shifted left. Bits that pass the width are lost.
    pub fn shl_by(self, distance: Self) -> Self {
        let (width, distance) = (self.width(), distance.trimmed());
        match distance.value() {
            Some(distance) => self << distance.min(width.into()) as u32,
            None if self.value() == Some(0) => self,
            None => {
                let reach = ones(distance.width()).saturating_add(self.trimmed().width().into());
                let needed = reach.min(width.into()) as u32;
                self.graph.add(Gate::Shl, needed, &[self.resize(needed), distance]).resize(width)
            }
        }
    }

    /// Shifted right, with zeros coming in.
    pub fn shr_by(self, distance: Self) -> Self {
        let (value, distance) = (self.trimmed(), distance.trimmed());
        match distance.value() {
            Some(distance) => self >> distance.min(self.width().into()) as u32,
            None if value.width() == 0 => self,
            None => self.graph.add(Gate::Shr, value.width(), &[value, distance]).resize(self.width()),
        }
    }

    /// Whether both are the same number.
    pub fn eq(self, other: impl Operand<'g>) -> Self {
        let [a, b] = self.beside(other);
        let pairs: Vec<_> = a.bits().into_iter().zip(b.bits()).collect();
        if pairs.iter().any(|pair| matches!(pair, (Bit::Known(x), Bit::Known(y)) if x != y)) {
            return self.graph.truth(false);
        }
        let Some(low) = pairs.iter().position(|(x, y)| x != y) else { return self.graph.truth(true) };
        let high = pairs.iter().rposition(|(x, y)| x != y).unwrap_or(low);
        match [a, b].map(|word| word.slice(low as u32, (high + 1 - low) as u32)) {
            [a, b] if low == high => !(a ^ b),
            [a, b] => a.commuting(Gate::Equal, b),
        }
    }

    /// Whether they differ.
    pub fn ne(self, other: impl Operand<'g>) -> Self {
        !self.eq(other)
    }

    /// Whether this is less than the other.
    pub fn lt(self, other: impl Operand<'g>) -> Self {
        let [a, b] = self.beside(other);
        let pairs: Vec<_> = a.bits().into_iter().zip(b.bits()).collect();
        let Some(high) = pairs.iter().rposition(|(x, y)| x != y) else { return self.graph.truth(false) };
        // The low bits cannot make `a` the lesser where it has ones, or `b` has zeros.
        let may_decide = |&(x, y): &(Bit, Bit)| x != y && x != Bit::Known(true) && y != Bit::Known(false);
        let Some(low) = pairs.iter().position(may_decide) else { return self.graph.truth(false) };
        let [a, b] = [a, b].map(|word| word.slice(low as u32, (high + 1 - low) as u32));
        // Against a much narrower word, the high bits need only be zeros. That is quicker than a carry through them.
        let narrow = a.trimmed().width().min(b.trimmed().width());
        let is_lopsided = narrow + 8 <= a.width() && a.value().is_none() && b.value().is_none();
        match pairs[high] {
            (Bit::Known(_), Bit::Known(is_greater)) => self.graph.truth(is_greater),
            _ if is_lopsided => {
                a.above(narrow).eq(0) & (b.above(narrow).ne(0) | a.resize(narrow).lt(b.resize(narrow)))
            }
            _ if low == high => !a & b,
            _ if a.value() == Some(0) => b.ne(0),
            _ if b.value() == Some(1) => a.eq(0),
            _ if b.value() == Some(ones(b.width())) => a.ne(b),
            _ => self.graph.add(Gate::Less, 1, &[a, b]),
        }
    }

    /// Whether this is at most the other.
    pub fn le(self, other: impl Operand<'g>) -> Self {
        !other.into_wire(self.graph).lt(self)
    }

    /// The number of set bits.
    pub fn count_ones(self) -> Self {
        let count = balanced(self.trimmed().chunks(1), Self::plus).unwrap_or(self.trimmed());
        count.resize(bits_for(self.width()))
    }

    /// The number of zeros above the highest set bit: the width, if there is none.
    pub fn leading_zeros(self) -> Self {
        // A set bit below the word ends the count there.
        let width = (self.width() + 1).next_power_of_two();
        self.graph.truth(true).then(self).raised(width - self.width() - 1).zeros_before_a_set_bit()
    }

    fn zeros_before_a_set_bit(self) -> Self {
        let half = self.width() / 2;
        if half == 0 {
            return self.resize(0);
        }
        let (high, low) = (self.above(half), self.resize(half));
        let is_low = high.eq(0);
        if low.value() == Some(0) {
            return high.zeros_before_a_set_bit().then(self.graph.truth(false));
        }
        is_low.select(low.zeros_before_a_set_bit(), high.zeros_before_a_set_bit()).then(is_low)
    }
}
