//! A loop's reductions, over parts of any size, with the bits of the whole.
//!
//! A part of a float sum is cut into whole subtrees of the fixed order. Where it splits a run, a kernel
//! stores those terms, and the host takes them one by one.

use crate::ordered;
use std::ops::Range;
use trefoil_ir::{Binary, Constant, Function, Reducer, Result, eval, eval::FixedOrder};

/// Some iterations of a nest, for a device to run. That gives the loop's results.
pub struct Part<'t> {
    /// Of the outermost loop.
    pub indices: Range<i128>,
    /// In the place of the loop's own.
    pub initial: Vec<Constant>,
    /// If there is this, it gets what the nest [`with_stored_terms`](crate::with_stored_terms) stores.
    pub terms: Option<&'t mut [u64]>,
}

/// The results of a nest's iterations so far.
pub struct Tally {
    all: Range<i128>,
    /// Those in `orders` are still their initial values.
    running: Vec<Constant>,
    /// For each result that keeps the fixed order, with its position.
    orders: Vec<(usize, Binary, FixedOrder)>,
}

impl Tally {
    /// Takes the indices and the initial values of the nest's loop.
    pub fn new(nest: &Function, all: Range<i128>, running: Vec<Constant>) -> Self {
        let order = |(at, op): (usize, Binary)| {
            (at, op, FixedOrder::new(eval::binary(op, running[at].ty()).expect("the operation can reduce")))
        };
        Self { all, orders: ordered(nest).map(order).collect(), running }
    }

    /// Runs the next iterations, in as many parts as the order needs.
    pub fn run(
        &mut self,
        mut indices: Range<i128>,
        mut run: impl FnMut(Part) -> Result<Vec<Constant>>,
    ) -> Result<()> {
        if self.orders.is_empty() {
            self.running = run(Part { indices, initial: self.running.clone(), terms: None })?;
            return Ok(());
        }
        while !indices.is_empty() {
            let (done, left) =
                ((indices.start - self.all.start) as u64, (indices.end - indices.start) as u64);
            let room = 1 << done.trailing_zeros().min(u64::BITS - 1);
            let tree =
                if indices.end == self.all.end && left <= room { left } else { room.min(1 << left.ilog2()) };
            let is_tree = room >= Reducer::RUN
                && (tree >= Reducer::RUN || indices.start + i128::from(tree) == self.all.end);
            let most_terms = (Reducer::RUN / self.orders.len() as u64).max(1);
            let count =
                if is_tree { tree } else { left.min(Reducer::RUN - done % Reducer::RUN).min(most_terms) };
            let part = indices.start..indices.start + i128::from(count);
            indices.start = part.end;
            if is_tree {
                let roots = self.run_unordered(part, None, &mut run)?;
                let size = count.next_power_of_two().max(Reducer::RUN);
                self.orders.iter_mut().for_each(|(at, _, order)| order.add_tree(roots[*at].bits(), size));
            } else {
                let width = self.orders.len();
                let mut terms = vec![0; count as usize * width];
                self.run_unordered(part, Some(&mut terms), &mut run)?;
                terms.into_iter().enumerate().for_each(|(at, term)| self.orders[at % width].2.add(term));
            }
        }
        Ok(())
    }

    /// The results of the whole loop.
    pub fn finish(mut self) -> Vec<Constant> {
        for (at, _, order) in &mut self.orders {
            let initial = self.running[*at];
            self.running[*at] = Constant::from_bits(initial.ty(), order.total(initial.bits()));
        }
        self.running
    }

    /// Takes the other results further, and gives the ordered ones of these iterations alone.
    fn run_unordered(
        &mut self,
        indices: Range<i128>,
        terms: Option<&mut [u64]>,
        run: impl FnOnce(Part) -> Result<Vec<Constant>>,
    ) -> Result<Vec<Constant>> {
        let mut initial = self.running.clone();
        for &(at, op, _) in &self.orders {
            initial[at] = op.identity(initial[at].ty()).expect("the operation can reduce");
        }
        let results = run(Part { indices, initial, terms })?;
        let earlier = std::mem::replace(&mut self.running, results.clone());
        self.orders.iter().for_each(|&(at, ..)| self.running[at] = earlier[at]);
        Ok(results)
    }
}
