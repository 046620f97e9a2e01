//! What becomes of the iterations' terms.
//!
//! A kernel's output holds the state of each group, a word for each value. Or it holds all terms, for
//! another kernel to reduce: for each position of the reducers, a dense array in a word for each iteration.

use super::{Arithmetic, Emitter};
use crate::nest::{reduction::Reduction, terms::term_index};
use trefoil_ir::{Value, Variable};

pub struct Output<'a> {
    pub reduction: &'a Reduction,
    /// The thread's state, unless the terms are stored.
    running: Option<Vec<Variable>>,
}

impl<'a> Output<'a> {
    pub fn new(e: &mut Emitter, reduction: &'a Reduction, stores_terms: bool) -> Self {
        let running = (!stores_terms).then(|| {
            let neutral: Vec<Value> = reduction.neutral.iter().map(|&value| e.literal(value)).collect();
            e.declare_all("running", &neutral)
        });
        Self { reduction, running }
    }

    pub fn take(&self, e: &mut Emitter, terms: &[Value], position: Value) {
        if let Some(running) = &self.running {
            let (so_far, state) = (e.get_all(running), self.reduction.state_of(e, terms, position));
            let merged = self.reduction.merge(e, &so_far, &state);
            return e.set_all(running, &merged);
        }
        let (output, positions, position) = (e.output, e.wide(e.layout.positions), e.wide(position));
        for (at, &term) in terms.iter().enumerate() {
            let index = term_index(e, self.reduction, at, [position, positions]);
            e.store(output, index, term);
        }
    }

    /// All threads must come to it.
    pub fn finish(&self, e: &mut Emitter) {
        let Some(running) = self.running.as_ref().filter(|running| !running.is_empty()) else { return };
        let state = e.get_all(running);
        let state = e.across_group(state, |b, one, other| self.reduction.merge(b, one, other));
        self.store_state(e, &state);
    }

    /// Hands in the state of the whole group.
    pub fn store_state(&self, e: &mut Emitter, state: &[Value]) {
        let is_leader = e.is_leader();
        e.when(is_leader, |e| {
            for (&value, at) in state.iter().zip(0..) {
                let (index, word) = (e.mul_add(e.group, state.len() as u64, at), e.word_of(value));
                e.put(e.output, index, word);
            }
        });
    }
}
