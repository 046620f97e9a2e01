//! A loop's reductions, over parts of any size, with the bits of the whole.
//!
//! A part of a float sum is cut into whole subtrees of the fixed order. Where it splits a run, a kernel
//! stores those terms, and the host takes them one by one.

use crate::{ordered, the_loop};
use std::ops::Range;
use trefoil_ir::{Binary, Constant, Function, Op, Reducer, Result, eval, eval::FixedOrder};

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
    reducers: Vec<Reducer>,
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
        let Op::Parallel(reducers) = &the_loop(nest).op else { panic!("a nest ends with its loop") };
        Self { all, reducers: reducers.clone(), orders: ordered(nest).map(order).collect(), running }
    }

    /// Runs the next iterations, in as many parts as the order needs.
    pub fn run(
        &mut self,
        indices: Range<i128>,
        mut run: impl FnMut(Part) -> Result<Vec<Constant>>,
    ) -> Result<()> {
        for (part, is_tree) in self.parts(indices) {
            let (count, width) = ((part.end - part.start) as u64, self.orders.len());
            if is_tree {
                let roots = self.run_unordered(part, None, &mut run)?;
                let size = || count.next_power_of_two().max(Reducer::RUN);
                self.orders.iter_mut().for_each(|(at, _, order)| order.add_tree(roots[*at].bits(), size()));
            } else {
                let mut terms = vec![0; count as usize * width];
                self.run_unordered(part, Some(&mut terms), &mut run)?;
                terms.into_iter().enumerate().for_each(|(at, term)| self.orders[at % width].2.add(term));
            }
        }
        Ok(())
    }

    /// Runs any iterations without regard to those before them. Gives a record for [`absorb`](Self::absorb).
    pub fn run_apart(
        &self,
        indices: Range<i128>,
        mut run: impl FnMut(Part) -> Result<Vec<Constant>>,
    ) -> Result<Vec<u64>> {
        let (mut neutral, mut record) = (self.running.clone(), Vec::new());
        for (reducer, at) in Reducer::positions(&self.reducers) {
            neutral[at.start] = match reducer {
                Reducer::Fold(op) => op.identity(neutral[at.start].ty()).expect("the operation can reduce"),
                Reducer::Best { .. } => false.into(),
            };
        }
        for (indices, is_tree) in self.parts(indices) {
            let mut terms =
                (!is_tree).then(|| vec![0; (indices.end - indices.start) as usize * self.orders.len()]);
            let results = run(Part { indices, initial: neutral.clone(), terms: terms.as_deref_mut() })?;
            record.extend(results.into_iter().map(Constant::bits).chain(terms.into_iter().flatten()));
        }
        Ok(record)
    }

    /// Takes the next iterations from their record.
    pub fn absorb(&mut self, indices: Range<i128>, mut record: &[u64]) {
        let reducers = self.reducers.clone();
        let replayed = self.run(indices, |Part { initial: mut running, terms, .. }| {
            let mut take =
                |count: usize| record.split_off(..count).expect("the record is of these iterations");
            let later = take(running.len());
            terms.into_iter().for_each(|terms| terms.copy_from_slice(take(terms.len())));
            for (reducer, at) in Reducer::positions(&reducers) {
                combine(reducer, &mut running[at.clone()], &later[at]);
            }
            Ok(running)
        });
        replayed.expect("nothing runs");
    }

    /// Each with whether it is a whole subtree of the fixed order, or that does not matter.
    fn parts(&self, mut indices: Range<i128>) -> impl Iterator<Item = (Range<i128>, bool)> + use<> {
        let (all, width) = (self.all.clone(), self.orders.len() as u64);
        std::iter::from_fn(move || {
            if indices.is_empty() {
                return None;
            } else if width == 0 {
                return Some((std::mem::take(&mut indices), true));
            }
            let (done, left) = ((indices.start - all.start) as u64, (indices.end - indices.start) as u64);
            let room = 1 << done.trailing_zeros().min(u64::BITS - 1);
            let tree =
                if indices.end == all.end && left <= room { left } else { room.min(1 << left.ilog2()) };
            let is_tree =
                room >= Reducer::RUN && (tree >= Reducer::RUN || indices.start + i128::from(tree) == all.end);
            let most_terms = (Reducer::RUN / width).max(1);
            let count =
                if is_tree { tree } else { left.min(Reducer::RUN - done % Reducer::RUN).min(most_terms) };
            let part = indices.start..indices.start + i128::from(count);
            indices.start = part.end;
            Some((part, is_tree))
        })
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

/// Takes running values further by the bits of later ones.
fn combine(reducer: Reducer, running: &mut [Constant], later: &[u64]) {
    match reducer {
        Reducer::Fold(op) => {
            let (ty, earlier) = (running[0].ty(), running[0].bits());
            running[0] = Constant::from_bits(
                ty,
                eval::binary(op, ty).expect("the operation can reduce")(earlier, later[0]),
            );
        }
        Reducer::Best { beats, .. } => {
            if later[0] != 0 && eval::compare(beats, running[1].ty())(later[1], running[1].bits()) != 0 {
                running
                    .iter_mut()
                    .zip(later)
                    .for_each(|(value, &bits)| *value = Constant::from_bits(value.ty(), bits));
            }
        }
    }
}
