//! A parallel loop's reductions, in a form whose halves can be merged either way round.
//!
//! The *state* of some terms has a value for each position of the reducers. A running best has one
//! more, its *rank* in the plain loop's order, by which ties go as they do there.

use super::emit::Arithmetic;
use std::ops::Range;
use trefoil_ir::{Binary, Builder, Compare, Constant, Function, InstData, Op, Reducer, Scalar, Value, eval};
use trefoil_passes::reduce;

#[derive(Clone)]
pub struct Reduction {
    pub parts: Vec<Part>,
    /// The types of the terms.
    pub terms: Vec<Scalar>,
    /// The state of no terms.
    pub neutral: Vec<Constant>,
}

/// One reducer.
#[derive(Clone)]
pub struct Part {
    pub reducer: Reducer,
    pub terms: Range<usize>,
    pub state: Range<usize>,
    /// Whether it must keep the fixed order.
    pub is_ordered: bool,
}

impl Reduction {
    pub fn of(f: &Function, parallel: &InstData) -> Self {
        let Op::Parallel(reducers) = &parallel.op else { panic!("only a parallel loop reduces") };
        let types: Vec<Scalar> = parallel.results.iter().map(|&result| f.scalar(result)).collect();
        let (mut parts, mut neutral) = (Vec::new(), Vec::new());
        for (reducer, terms) in Reducer::positions(reducers) {
            let (first, ty) = (neutral.len(), types[terms.start]);
            match reducer {
                Reducer::Fold(op) => neutral.extend(op.identity(ty)),
                Reducer::Best { .. } => {
                    let with_rank = types[terms.clone()].iter().chain(&[Scalar::U64]);
                    neutral.extend(with_rank.map(|&ty| Constant::from_bits(ty, 0)));
                }
            }
            let is_ordered = reducer.rounds(ty) && !parallel.fast;
            parts.push(Part { reducer, terms, state: first..neutral.len(), is_ordered });
        }
        Self { parts, terms: types, neutral }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn is_ordered(&self) -> bool {
        self.parts.iter().any(|part| part.is_ordered)
    }

    /// Emits the state of one iteration's terms.
    pub fn state_of(&self, b: &mut Builder, terms: &[Value], rank: Value) -> Vec<Value> {
        let mut state = Vec::new();
        for part in &self.parts {
            state.extend(&terms[part.terms.clone()]);
            if let Reducer::Best { .. } = part.reducer {
                let [taken, key] = [0, 1].map(|at| terms[part.terms.start + at]);
                let is_no_nan = b.compare(Compare::Eq, key, key);
                state[part.state.start] = b.and(taken, is_no_nan);
                state.push(b.cast(Scalar::U64, rank));
            }
        }
        state
    }

    /// Emits the state of the terms of two states.
    pub fn merge(&self, b: &mut Builder, one: &[Value], other: &[Value]) -> Vec<Value> {
        let merge = |part: &Part| part.merge(b, &one[part.state.clone()], &other[part.state.clone()]);
        self.parts.iter().flat_map(merge).collect()
    }

    /// Emits the loop's results.
    pub fn results(&self, b: &mut Builder, initial: &[Value], state: &[Value]) -> Vec<Value> {
        let results = |part: &Part| {
            reduce::combine(b, part.reducer, &initial[part.terms.clone()], &state[part.state.clone()])
        };
        self.parts.iter().flat_map(results).collect()
    }

    /// The host's [`merge`](Self::merge), on the bits of one or more states in a row, by the tree that
    /// pairs neighbours. The first becomes the state of all. Thousands must take mere microseconds.
    pub fn merge_words(&self, states: &mut [u64]) {
        let width = self.neutral.len();
        for part in &self.parts {
            let first = part.state.start;
            match part.reducer {
                Reducer::Fold(op) => {
                    let fold = self.fold(part, op);
                    pair_up(states, width, |one, other| one[first] = fold(one[first], other[first]));
                }
                Reducer::Best { beats, .. } => {
                    let (beats, rank) = (self.beats(part, beats), part.state.len() - 1);
                    pair_up(states, width, |one, other| {
                        let (one, other) = (&mut one[part.state.clone()], &other[part.state.clone()]);
                        let other_wins = match one[rank] < other[rank] {
                            true => beats(other[1], one[1]),
                            false => !beats(one[1], other[1]),
                        };
                        if other[0] != 0 && (one[0] == 0 || other_wins) {
                            one.copy_from_slice(other);
                        }
                    });
                }
            }
        }
    }

    /// The host's [`results`](Self::results).
    pub fn result_constants(&self, initial: &[Constant], state: &[u64]) -> Vec<Constant> {
        let mut words: Vec<u64> = initial.iter().map(|value| value.bits()).collect();
        for part in &self.parts {
            self.combine_words(part, &mut words[part.terms.clone()], &state[part.state.clone()]);
        }
        self.terms.iter().zip(words).map(|(&ty, bits)| Constant::from_bits(ty, bits)).collect()
    }

    /// Combines a part's running values with later ones, as the plain loop does.
    pub fn combine_words(&self, part: &Part, running: &mut [u64], later: &[u64]) {
        match part.reducer {
            Reducer::Fold(op) => running[0] = self.fold(part, op)(running[0], later[0]),
            Reducer::Best { beats, .. } if later[0] != 0 && self.beats(part, beats)(later[1], running[1]) => {
                running.copy_from_slice(&later[..running.len()]);
            }
            Reducer::Best { .. } => {}
        }
    }

    pub fn fold(&self, part: &Part, op: Binary) -> eval::BinaryFn {
        eval::binary(op, self.terms[part.terms.start]).expect("the operation can reduce")
    }

    /// Whether a later key beats the best so far.
    fn beats(&self, part: &Part, beats: Compare) -> impl Fn(u64, u64) -> bool {
        let compare = eval::compare(beats, self.terms[part.terms.start + 1]);
        move |key, best| compare(key, best) != 0
    }
}

/// Walks the tree that pairs neighbours from its leaves, which are `width` words apart. `merge` gets
/// the words from the left one on, and those from the right one on.
fn pair_up(words: &mut [u64], width: usize, mut merge: impl FnMut(&mut [u64], &[u64])) {
    let mut distance = width;
    while distance < words.len() {
        for pair in words.chunks_mut(2 * distance).filter(|pair| pair.len() > distance) {
            let (left, right) = pair.split_at_mut(distance);
            merge(left, right);
        }
        distance *= 2;
    }
}

impl Part {
    pub fn merge(&self, b: &mut Builder, one: &[Value], other: &[Value]) -> Vec<Value> {
        let Reducer::Best { beats, .. } = self.reducer else {
            return reduce::combine(b, self.reducer, one, other);
        };
        let rank = one.len() - 1;
        let (outranks, wins_ties) = match beats {
            Compare::Lt | Compare::Gt => (beats, Compare::Lt),
            Compare::Le => (Compare::Lt, Compare::Gt),
            _ => (Compare::Gt, Compare::Gt),
        };
        let [is_better, is_tie] = [outranks, Compare::Eq].map(|op| b.compare(op, other[1], one[1]));
        let has_precedence = b.compare(wins_ties, other[rank], one[rank]);
        let wins = b.select(is_tie, has_precedence, is_better);
        let wins = b.select(one[0], wins, other[0]);
        let adopts = b.and(other[0], wins);
        one.iter().zip(other).map(|(&one, &other)| b.select(adopts, other, one)).collect()
    }
}
