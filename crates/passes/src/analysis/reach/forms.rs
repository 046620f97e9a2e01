//! Integers as sums of unknowns, and what is known of those at one point of a walk.

use crate::analysis::Range;
use smallvec::SmallVec;

/// A sum with more unknowns becomes one.
const MAX_UNKNOWNS: usize = 6;
/// How many of the latest facts are looked at.
const MAX_FACTS: usize = 32;
/// Beyond any integer type, yet safe to add.
const HUGE: i128 = 1 << 100;

/// A number in a range. Later ones are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unknown(usize);

/// Unknowns in order, with factors that are not zero.
pub type Terms = SmallVec<[(Unknown, i128); 2]>;

/// A constant, and multiples of unknowns. No number in it is [`HUGE`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Form {
    pub constant: i128,
    pub terms: Terms,
}

impl From<i128> for Form {
    fn from(constant: i128) -> Self {
        Self { constant, terms: Terms::new() }
    }
}

impl Form {
    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn shifted(mut self, by: i128) -> Self {
        self.constant += by;
        self
    }

    /// `self + factor * other`, unless that is too large to work on.
    pub fn plus(&self, factor: i128, other: &Self) -> Option<Self> {
        let add = |own: i128, other: i128| {
            other.checked_mul(factor)?.checked_add(own).filter(|sum| sum.unsigned_abs() < HUGE as u128)
        };
        let mut sum = Self { constant: add(self.constant, other.constant)?, terms: self.terms.clone() };
        for &(unknown, times) in &other.terms {
            match sum.terms.binary_search_by_key(&unknown, |term| term.0) {
                Ok(at) => sum.terms[at].1 = add(sum.terms[at].1, times)?,
                Err(at) => sum.terms.insert(at, (unknown, add(0, times)?)),
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        (sum.terms.len() <= MAX_UNKNOWNS).then_some(sum)
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(-1, other)
    }

    pub fn times(&self, factor: i128) -> Option<Self> {
        Self::default().plus(factor, self)
    }
}

/// What holds at one point.
#[derive(Default)]
pub struct Knowledge {
    ranges: Vec<Range>,
    /// The earlier ranges of unknowns that have been narrowed.
    narrowed: Vec<(Unknown, Range)>,
    /// Forms of several unknowns that are not negative.
    facts: Vec<Form>,
}

/// A point to [return](Knowledge::forget_since) to.
#[derive(Clone, Copy)]
pub struct Mark(usize, usize);

impl Knowledge {
    pub fn unknown(&mut self, range: Range) -> Unknown {
        self.ranges.push(range);
        Unknown(self.ranges.len() - 1)
    }

    /// Any number of a range that is not empty.
    pub fn any(&mut self, range: Range) -> Form {
        if range.low == range.high {
            return range.low.into();
        }
        Form { constant: 0, terms: [(self.unknown(range), 1)].into_iter().collect() }
    }

    pub fn range(&self, form: &Form) -> Range {
        let mut range = Range { low: form.constant, high: form.constant };
        for &(unknown, factor) in &form.terms {
            let Range { low, high } = self.ranges[unknown.0];
            let [a, b] = [low, high].map(|end| end.saturating_mul(factor));
            if a.min(b) <= -HUGE || a.max(b) >= HUGE {
                return Range { low: -HUGE, high: HUGE };
            }
            range = Range { low: range.low + a.min(b), high: range.high + a.max(b) };
        }
        for fact in
            self.facts.iter().rev().take(MAX_FACTS).filter(|fact| fact.terms.len() == form.terms.len())
        {
            let is_multiple = |sign: i128| {
                fact.terms.iter().zip(&form.terms).all(|(fact, own)| *fact == (own.0, sign * own.1))
            };
            let (mut low, mut high) = (range.low, range.high);
            if is_multiple(1) {
                low = low.max(form.constant - fact.constant);
            } else if is_multiple(-1) {
                high = high.min(form.constant + fact.constant);
            }
            // Facts that contradict each other hold only where nothing runs.
            range = if low <= high { Range { low, high } } else { range };
        }
        range
    }

    /// Takes it that a form is not negative. Says whether that may be so.
    pub fn assume_natural(&mut self, form: Form) -> bool {
        let Range { low, high } = self.range(&form);
        match form.terms[..] {
            _ if low >= 0 || high < 0 => {}
            [(unknown, factor)] => {
                let (range, steps) = (&mut self.ranges[unknown.0], form.constant.div_euclid(factor.abs()));
                let narrower = match factor > 0 {
                    true => Range { low: range.low.max(-steps), ..*range },
                    false => Range { high: range.high.min(steps), ..*range },
                };
                if narrower.low <= narrower.high {
                    self.narrowed.push((unknown, std::mem::replace(range, narrower)));
                }
            }
            _ => self.facts.push(form),
        }
        high >= 0
    }

    pub fn mark(&self) -> Mark {
        Mark(self.narrowed.len(), self.facts.len())
    }

    /// Takes back all that was assumed since then. Unknowns stay.
    pub fn forget_since(&mut self, Mark(narrowed, facts): Mark) {
        self.narrowed.drain(narrowed..).rev().for_each(|(unknown, range)| self.ranges[unknown.0] = range);
        self.facts.truncate(facts);
    }
}
