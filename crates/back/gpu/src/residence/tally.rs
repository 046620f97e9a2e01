//! A loop's reductions, over parts of any size, with the bits of the whole.
//!
//! A part of a float sum is cut into whole subtrees of the fixed order. Where it splits a run, a kernel
//! stores those terms, and the host takes them one by one.

use crate::{
    call::Call,
    datum::{Data, Datum},
    envelope::{Callee, Variant},
};
use std::ops::Range;
use trefoil_ir::{Binary, Constant, Reducer, Result, Scalar, eval, eval::FixedOrder};

pub struct Tally<'r> {
    callee: &'r Callee,
    all: Range<i128>,
    /// The results so far. Those in `orders` are still their initial values.
    running: Vec<Constant>,
    /// For each result that keeps the fixed order, with its position.
    orders: Vec<(usize, Binary, FixedOrder)>,
}

impl<'r> Tally<'r> {
    pub fn new(callee: &'r Callee, arguments: &[Datum]) -> Self {
        let (all, running) = callee.outermost(arguments);
        let order = |(at, op): (usize, Binary)| {
            (at, op, FixedOrder::new(eval::binary(op, running[at].ty()).expect("the operation can reduce")))
        };
        Self { callee, all, orders: callee.ordered().map(order).collect(), running }
    }

    /// Runs the next iterations.
    pub fn run(
        &mut self,
        call: &mut Call,
        variant: &Variant,
        arguments: &[Datum],
        mut indices: Range<i128>,
    ) -> Result<()> {
        if self.orders.is_empty() {
            self.running = self.callee.run_part(call, variant, arguments, indices, self.running.clone())?;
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
                let roots = self.run_unordered(call, variant, arguments, part)?;
                let size = count.next_power_of_two().max(Reducer::RUN);
                self.orders.iter_mut().for_each(|(at, _, order)| order.add_tree(roots[*at].bits(), size));
            } else {
                self.run_for_terms(call, variant, arguments, part)?;
            }
        }
        Ok(())
    }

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
        call: &mut Call,
        variant: &Variant,
        arguments: &[Datum],
        part: Range<i128>,
    ) -> Result<Vec<Constant>> {
        let mut initial = self.running.clone();
        for &(at, op, _) in &self.orders {
            initial[at] = op.identity(initial[at].ty()).expect("the operation can reduce");
        }
        let results = self.callee.run_part(call, variant, arguments, part, initial)?;
        let earlier = std::mem::replace(&mut self.running, results.clone());
        self.orders.iter().for_each(|&(at, ..)| self.running[at] = earlier[at]);
        Ok(results)
    }

    fn run_for_terms(
        &mut self,
        call: &mut Call,
        variant: &Variant,
        arguments: &[Datum],
        part: Range<i128>,
    ) -> Result<()> {
        let terms = call.allocate(Scalar::U64, (part.end - part.start) as u64 * self.orders.len() as u64)?;
        let own = [Datum::Array(terms.clone()), (part.start as u64).into()];
        let arguments: Data = arguments.iter().cloned().chain(own).collect();
        self.run_unordered(call, &Variant { stores_terms: true, ..variant.clone() }, &arguments, part)?;
        let (bytes, width) = (call.read(&terms)?, self.orders.len());
        for (at, &word) in bytes.as_chunks().0.iter().enumerate() {
            self.orders[at % width].2.add(u64::from_le_bytes(word));
        }
        Ok(())
    }
}
