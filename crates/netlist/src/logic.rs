//! Gates that work bit by bit. Bits whose outcome is known become wiring, so masks cost nothing.

use crate::{Gate, Graph, Net, Operand, Wire};
use std::ops::{BitAnd, BitOr, BitXor, Not};

/// A word is cut into no more pieces than this to fold some of them.
const MAX_PIECES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bit {
    Known(bool),
    Of(Net, u32),
}

/// What becomes of a pair of bits.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    First,
    Second,
    Zero,
    Computed,
}

impl Graph {
    /// Whether all these bits are set.
    pub fn all<'g>(&'g self, bits: impl IntoIterator<Item = Wire<'g>>) -> Wire<'g> {
        balanced(bits.into_iter().collect(), |a, b| a & b).unwrap_or(self.truth(true))
    }

    /// The `or` of these words.
    pub fn any<'g>(&'g self, words: impl IntoIterator<Item = Wire<'g>>) -> Wire<'g> {
        balanced(words.into_iter().collect(), |a, b| a | b).unwrap_or(self.truth(false))
    }

    /// The word whose bit is set. At most one is, and if none is, the word is unspecified.
    pub fn one_of<'g>(&'g self, choices: impl IntoIterator<Item = (Wire<'g>, Wire<'g>)>) -> Wire<'g> {
        let first = balanced(choices.into_iter().collect(), |a, b| (a.0 | b.0, a.0.select(a.1, b.1)));
        first.map_or(self.constant(0, 0), |(_, word)| word)
    }
}

/// Combines neighbours until one item is left.
pub(crate) fn balanced<T: Copy>(mut items: Vec<T>, combine: impl Fn(T, T) -> T) -> Option<T> {
    while items.len() > 1 {
        items = items.chunks(2).map(|pair| pair.get(1).map_or(pair[0], |&b| combine(pair[0], b))).collect();
    }
    items.pop()
}

impl<'g> Wire<'g> {
    /// `set` if this bit is, else `clear`.
    pub fn select(self, set: impl Operand<'g>, clear: impl Operand<'g>) -> Self {
        assert_eq!(self.width(), 1);
        let [set, clear] = set.into_wire(self.graph).beside(clear);
        match (self.value(), self.gate()) {
            (Some(0), _) => return clear,
            (Some(_), _) => return set,
            (_, Gate::Not) => return self.args()[0].select(clear, set),
            _ => {}
        }
        let outcome = |a, b| if a == b { Outcome::First } else { Outcome::Computed };
        set.piecewise(clear, outcome, |set, clear| match (set.width(), set.value(), clear.value()) {
            (1, Some(0), _) => !self & clear,
            (1, Some(_), _) => self | clear,
            (1, _, Some(0)) => self & set,
            (1, _, Some(_)) => !self | set,
            (width, ..) => self.graph.add(Gate::Mux, width, &[self, set, clear]),
        })
    }

    /// The choice at this position. Past the last, it is unspecified.
    pub fn pick(self, choices: &[Self]) -> Self {
        let mut choices = choices.to_vec();
        for position in 0..crate::bits_for(choices.len() as u64 - 1) {
            let choose = |pair: &[Self]| self.bit(position).select(pair[pair.len() - 1], pair[0]);
            choices = choices.chunks(2).map(choose).collect();
        }
        choices[0]
    }

    pub(crate) fn bits(self) -> Vec<Bit> {
        let mut bits = Vec::with_capacity(self.width() as usize);
        for part in self.parts() {
            let ((whole, low), positions) = (part.origin(), 0..part.width());
            match part.gate() {
                Gate::Constant(value) => {
                    bits.extend(positions.map(|at| Bit::Known(value.checked_shr(at).unwrap_or(0) & 1 == 1)));
                }
                Gate::Repeat => bits.extend(std::iter::repeat_n(part.args()[0].bits()[0], positions.len())),
                _ => bits.extend(positions.map(|at| Bit::Of(whole.net, low + at))),
            }
        }
        bits
    }

    fn piecewise(
        self,
        other: Self,
        outcome: impl Fn(Bit, Bit) -> Outcome,
        compute: impl Fn(Self, Self) -> Self,
    ) -> Self {
        let outcomes: Vec<_> =
            self.bits().into_iter().zip(other.bits()).map(|(a, b)| outcome(a, b)).collect();
        let pieces: Vec<_> = outcomes.chunk_by(PartialEq::eq).collect();
        if pieces.len() > MAX_PIECES && outcomes.contains(&Outcome::Computed) {
            return compute(self, other);
        }
        let [firsts, seconds] =
            [self, other].map(|word| word.split(pieces.iter().map(|run| run.len() as u32)));
        self.graph.concat(pieces.iter().zip(firsts).zip(seconds).map(|((run, a), b)| match run[0] {
            Outcome::First => a,
            Outcome::Second => b,
            Outcome::Zero => self.graph.constant(a.width(), 0),
            Outcome::Computed => compute(a, b),
        }))
    }

    /// `And` if a clear bit decides, and `Or` if a set one does.
    fn decided_by(self, deciding: bool, other: impl Operand<'g>) -> Self {
        let [a, b] = self.beside(other);
        if let (Some(x), Some(y)) = (a.value(), b.value()) {
            return self.graph.constant(a.width(), if deciding { x | y } else { x & y });
        }
        let outcome = |a, b| match (a, b) {
            _ if a == b || a == Bit::Known(deciding) || b == Bit::Known(!deciding) => Outcome::First,
            (Bit::Known(_), _) | (_, Bit::Known(_)) => Outcome::Second,
            _ => Outcome::Computed,
        };
        let gate = if deciding { Gate::Or } else { Gate::And };
        a.piecewise(b, outcome, |a, b| {
            let holds = |whole: Self, gate, part: Self| {
                whole.gate() == gate && whole.args().iter().any(|arg| arg.is(part))
            };
            match () {
                () if holds(a, Gate::Not, b) || holds(b, Gate::Not, a) => {
                    self.graph.truth(deciding).repeat(a.width())
                }
                () if holds(a, gate, b) => a,
                () if holds(b, gate, a) => b,
                () => a.commuting(gate, b),
            }
        })
    }

    /// A gate whose arguments may be exchanged, with a constant last.
    pub(crate) fn commuting(self, gate: Gate, other: Self) -> Self {
        let mut args = [self, other];
        args.sort_by_key(|arg| (arg.value().is_some(), arg.net));
        self.graph.add(gate, if gate == Gate::Equal { 1 } else { self.width() }, &args)
    }
}

impl Not for Wire<'_> {
    type Output = Self;

    fn not(self) -> Self {
        match self.gate() {
            Gate::Constant(value) if self.width() <= u128::BITS => self.graph.constant(self.width(), !value),
            Gate::Not => self.args()[0],
            _ if (1..self.width()).contains(&self.trimmed().width()) => {
                (!self.trimmed()).then(self.graph.truth(true).repeat(self.width() - self.trimmed().width()))
            }
            _ => self.graph.add(Gate::Not, self.width(), &[self]),
        }
    }
}

impl<'g, T: Operand<'g>> BitAnd<T> for Wire<'g> {
    type Output = Self;

    fn bitand(self, other: T) -> Self {
        self.decided_by(false, other)
    }
}

impl<'g, T: Operand<'g>> BitOr<T> for Wire<'g> {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        self.decided_by(true, other)
    }
}

impl<'g, T: Operand<'g>> BitXor<T> for Wire<'g> {
    type Output = Self;

    fn bitxor(self, other: T) -> Self {
        let [a, b] = self.beside(other);
        if let (Some(x), Some(y)) = (a.value(), b.value()) {
            return self.graph.constant(a.width(), x ^ y);
        }
        let outcome = |a, b| match (a, b) {
            _ if a == b => Outcome::Zero,
            (_, Bit::Known(false)) => Outcome::First,
            (Bit::Known(false), _) => Outcome::Second,
            _ => Outcome::Computed,
        };
        a.piecewise(b, outcome, |a, b| {
            let is_full = |word: Self| word.bits().iter().all(|&bit| bit == Bit::Known(true));
            match () {
                () if is_full(a) => !b,
                () if is_full(b) => !a,
                () => a.commuting(Gate::Xor, b),
            }
        })
    }
}
