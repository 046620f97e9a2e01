//! Makes the function that runs one part of a parallel loop.

use super::{
    Launch,
    parts::{Parts, aligned},
    private::PrivateCopy,
};
use crate::{
    analysis::{Roots, write_targets},
    reduce,
};
use std::collections::{BTreeSet, HashSet};
use trefoil_ir::{Binary, Builder, Function, Inst, Op, Reducer, Rewrite, Rewriter, Scalar, Value, Values};

pub(super) struct Kernel<'a, 'e> {
    pub rewriter: Rewriter<'a>,
    pub envelope: &'e mut Rewriter<'a>,
    pub roots: &'e Roots,
    /// The envelope's values for the parameters after the first.
    arguments: Vec<Value>,
    overlapping: bool,
    copies: Vec<PrivateCopy>,
    slice: Option<Slice>,
}

/// The share of some inner loops that a part runs.
struct Slice {
    loops: Vec<Inst>,
    nth: Value,
    of: Value,
}

impl<'a, 'e> Kernel<'a, 'e> {
    /// Starts a kernel that takes its part's number, and all that the loop's body uses from outside.
    pub fn new(name: String, envelope: &'e mut Rewriter<'a>, roots: &'e Roots, parallel: Inst) -> Self {
        let old = envelope.old;
        let body = old[parallel].regions[0];
        let mut rewriter = Rewriter::into_builder(old, Builder::new(name, old[parallel].loc.clone()));
        let part = rewriter.new.param(Scalar::U64, false);
        rewriter.new.set_name(part, "part");
        let mut kernel = Self {
            rewriter,
            envelope,
            roots,
            arguments: Vec::new(),
            overlapping: false,
            copies: Vec::new(),
            slice: None,
        };

        let (written, mut classes) = (roots.written(old, body), HashSet::new());
        let targets = write_targets(old, body);
        let captured: BTreeSet<Value> =
            old.uses(body).filter(|&value| !old.is_defined_in(value, body)).collect();
        for value in captured {
            let is_written = old.ty(value).is_array() && written.contains(&roots.class(value));
            kernel.overlapping |= is_written && !classes.insert(roots.class(value));
            let argument = kernel.envelope.value(value);
            let param = kernel.take(argument, targets.contains(&value));
            kernel.rewriter.bind(value, param);
        }
        kernel
    }

    /// The kernel's value for one of the envelope's.
    pub fn take(&mut self, argument: Value, mutable: bool) -> Value {
        if let Some(constant) = self.envelope.new.constant(argument) {
            return self.rewriter.new.literal(constant);
        }
        self.arguments.push(argument);
        self.rewriter.new.param(self.envelope.new.ty(argument), mutable)
    }

    /// Returns the kernel and its arguments. It writes each position's result, or terms, to `outputs`.
    pub fn build(
        mut self,
        launch: &Launch,
        parts: &Parts,
        start_and_count: [Value; 2],
        initial: &[Value],
        outputs: &[Value],
    ) -> (Function, Vec<Value>) {
        let old = self.rewriter.old;
        let part = self.rewriter.new.params()[0];
        let [start, count] = start_and_count.map(|value| self.take(value, false));
        let size = self.take(parts.size, false);
        let outputs: Values = outputs.iter().map(|&array| self.take(array, true)).collect();
        let is_stored = |at: usize| launch.stores_terms && launch.rounding[at].is_some();
        self.rewriter.imitate(launch.inst);
        self.copies = PrivateCopy::start_all(&mut self, launch.inst, parts);

        let slices = self.take(parts.slices, false);
        let [chunk, nth] = [Binary::Div, Binary::Rem].map(|op| self.rewriter.new.binary(op, part, slices));
        self.slice = Some(Slice { loops: parts.sliced.clone(), nth, of: slices });

        let mut operands = self.rewriter.new.nth_chunk(start, count, size, chunk).to_vec();
        let mut reducers = Vec::new();
        for (reducer, at) in Reducer::positions(launch.reducers).filter(|(_, at)| !is_stored(at.start)) {
            let neutral = reduce::neutral(&mut self.envelope.new, reducer, &initial[at]);
            operands.extend(neutral.into_iter().map(|value| self.take(value, false)));
            reducers.push(reducer);
        }

        let run = |this: &mut Self| {
            let index = this.rewriter.new.begin(&[this.rewriter.new.ty(start)]);
            let terms = this.splice(old[launch.inst].regions[0], &index);
            this.rewriter.imitate(launch.inst);
            let new = &mut this.rewriter.new;
            let (stored, reduced): (Vec<usize>, Vec<usize>) = (0..terms.len()).partition(|&at| is_stored(at));
            for at in stored {
                let [index, start] = [index[0], start].map(|value| new.cast(Scalar::U64, value));
                let number = new.binary(Binary::Sub, index, start);
                new.store(outputs[at], number, terms[at]);
            }
            let body = new.end(&reduced.iter().map(|&at| terms[at]).collect::<Values>());
            let results = new.push(Op::Parallel(reducers.clone()), &operands, &[body]);
            reduced.into_iter().zip(results).for_each(|(at, result)| new.store(outputs[at], part, result));
        };
        // Simplifying takes the tests out of the version in which all copies are used.
        let uses = self.copies.iter().map(|copy| copy.is_used);
        match uses.reduce(|a, b| self.rewriter.new.binary(Binary::And, a, b)) {
            Some(uses_all) => {
                let versions = [(); 2].map(|()| {
                    self.rewriter.new.begin(&[]);
                    run(&mut self);
                    self.rewriter.new.end(&[])
                });
                self.rewriter.new.push(Op::If, &[uses_all], &versions);
            }
            None => run(&mut self),
        }
        let new = &mut self.rewriter.new;
        self.copies.iter().for_each(|copy| copy.merge(new));

        let mut function = self.rewriter.new.finish(&[]);
        function.overlapping = self.overlapping;
        (function, self.arguments)
    }

    fn sliced_loop(&mut self, inst: Inst, nth: Value, slices: Value) {
        let data = &self.rewriter.old[inst];
        let (bounds, new) = (self.rewriter.values(&data.operands), &mut self.rewriter.new);
        let count = new.trip_count([bounds[0], bounds[1]]);
        let size = new.divide_up(count, slices);
        let size = aligned(new, size, count, slices);
        let bounds = new.nth_chunk(bounds[0], count, size, nth);
        let body = self.region(data.regions[0]);
        self.rewriter.imitate(inst);
        self.rewriter.new.push(data.op.clone(), &bounds, &[body]);
    }
}

impl<'a> Rewrite<'a> for Kernel<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        if let Some(slice) = self.slice.as_ref().filter(|slice| slice.loops.contains(&inst)) {
            return self.sliced_loop(inst, slice.nth, slice.of);
        }
        let data = &self.rewriter.old[inst];
        match self.copies.iter().find(|copy| data.op.is_access() && copy.original == data.operands[0]) {
            Some(copy) => {
                let [index, value] = [1, 2].map(|at| self.rewriter.value(data.operands[at]));
                copy.accumulate(&mut self.rewriter.new, index, value);
            }
            None => self.copy(inst),
        }
    }
}
