//! The one order of float sums and products, which [`Reducer::Fold`] specifies.

use crate::{Reducer, eval::BinaryFn};

/// Combines terms as they come. An identity changes nothing, so missing terms are simply left out.
pub struct FixedOrder {
    combine: BinaryFn,
    /// The columns of the current run.
    columns: Vec<u64>,
    terms_in_run: u64,
    /// The roots of complete trees over earlier columns, and their heights, which fall. A full run
    /// has a power of two of columns, so one tree over all columns is also the tree over the runs.
    trees: Vec<(u64, u32)>,
}

const _: () = assert!(Reducer::COLUMNS.is_power_of_two());

impl FixedOrder {
    /// Starts a sum or a product, without terms.
    pub fn new(combine: BinaryFn) -> Self {
        Self { combine, columns: Vec::new(), terms_in_run: 0, trees: Vec::new() }
    }

    /// Takes the bits of the next term.
    #[inline]
    pub fn add(&mut self, term: u64) {
        match self.columns.get_mut((self.terms_in_run % Reducer::COLUMNS) as usize) {
            Some(column) => *column = (self.combine)(*column, term),
            None => self.columns.push(term),
        }
        self.terms_in_run += 1;
        if self.terms_in_run == Reducer::RUN {
            self.end_run();
        }
    }

    /// Takes the total of the next `terms` terms, without an initial value. Their number is a power of two
    /// of runs, which divides that of the terms so far. Only the last tree may lack terms.
    pub fn add_tree(&mut self, root: u64, terms: u64) {
        debug_assert!(self.terms_in_run == 0 && terms >= Reducer::RUN);
        self.push_tree(root, (terms / Reducer::RUN * Reducer::COLUMNS).ilog2());
    }

    /// The result. This then starts afresh.
    pub fn total(&mut self, initial: u64) -> u64 {
        self.end_run();
        let roots = self.trees.drain(..).rev().map(|(root, _)| root);
        let total = roots.reduce(|right, left| (self.combine)(left, right));
        total.map_or(initial, |total| (self.combine)(initial, total))
    }

    fn end_run(&mut self) {
        self.terms_in_run = 0;
        let mut columns = std::mem::take(&mut self.columns);
        columns.drain(..).for_each(|column| self.push_tree(column, 0));
        self.columns = columns;
    }

    fn push_tree(&mut self, mut root: u64, mut height: u32) {
        while let Some((left, _)) = self.trees.pop_if(|&mut (_, other)| other == height) {
            (root, height) = ((self.combine)(left, root), height + 1);
        }
        self.trees.push((root, height));
    }
}
