//! The end of a reduction, on the host: merges what its launches have found.

use super::reduction::Reduction;
use trefoil_ir::Reducer;

/// The states of equal stretches of terms, merged as they come by the tree that pairs neighbours.
pub struct Totals<'a> {
    reduction: &'a Reduction,
    /// The roots of the complete trees so far, whose heights are the bits of `count`.
    roots: Vec<u64>,
    count: u64,
}

impl<'a> Totals<'a> {
    pub fn new(reduction: &'a Reduction) -> Self {
        Self { reduction, roots: Vec::new(), count: 0 }
    }

    /// Takes the next state, whose ranks count from 0 again.
    pub fn push_reranked(&mut self, mut state: Vec<u64>) {
        let bests = self.reduction.parts.iter().filter(|part| matches!(part.reducer, Reducer::Best { .. }));
        bests.for_each(|part| state[part.state.end - 1] = self.count);
        self.roots.extend(state);
        (0..self.count.trailing_ones()).for_each(|_| self.merge_last_two());
        self.count += 1;
    }

    /// The state of all terms, of which there was at least one.
    pub fn finish(mut self) -> Vec<u64> {
        (1..self.count.count_ones()).for_each(|_| self.merge_last_two());
        self.roots
    }

    fn merge_last_two(&mut self) {
        let width = self.reduction.neutral.len();
        let last = self.roots.len() - width;
        self.reduction.merge_words(&mut self.roots[last - width..]);
        self.roots.truncate(last);
    }
}
