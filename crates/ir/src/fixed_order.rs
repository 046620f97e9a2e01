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

    /// The result. This then starts afresh.
    pub fn total(&mut self, initial: u64) -> u64 {
        self.end_run();
        let roots = self.trees.drain(..).rev().map(|(root, _)| root);
        let total = roots.reduce(|right, left| (self.combine)(left, right));
        total.map_or(initial, |total| (self.combine)(initial, total))
    }

    fn end_run(&mut self) {
        self.terms_in_run = 0;
        for column in self.columns.drain(..) {
            let (mut root, mut height) = (column, 0);
            while let Some((left, _)) = self.trees.pop_if(|&mut (_, other)| other == height) {
                (root, height) = ((self.combine)(left, root), height + 1);
            }
            self.trees.push((root, height));
        }
    }
}
