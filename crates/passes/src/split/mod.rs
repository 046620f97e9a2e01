//! The split into an envelope, which keeps the sequential control flow, and kernels.
//!
//! Each outermost parallel loop becomes a kernel that runs one *part* of the iterations. The
//! envelope sizes the parts as it runs, launches them, and combines what they have reduced.

mod kernel;
mod parts;
mod private;
mod slices;

use crate::{
    analysis::{Ranges, Roots},
    reduce,
};
use kernel::Kernel;
use parts::Parts;
use trefoil_ir::{Binary, Function, Inst, Module, Op, Reducer, Rewrite, Rewriter, Scalar, Value, Values};

/// How many terms are stored at a time. As a power of two of runs, it is a subtree of the fixed order.
const BLOCK: u64 = 64 * Reducer::RUN;

/// Adds the kernels to `module`, and returns the envelope. That takes two more parameters, both `u64`:
/// how many parts can run at once, and how many bytes each may take for speed's sake. `grain` is the least
/// operations that are worth handing to a worker.
///
/// The function must be simplified. Simplify afterwards.
pub fn split(f: &Function, module: &mut Module, grain: f64) -> Function {
    let mut rewriter = Rewriter::new(f);
    let [workers, spare_bytes] = ["workers", "spare_bytes"].map(|name| {
        let param = rewriter.new.param(Scalar::U64, false);
        rewriter.new.set_name(param, name);
        param
    });
    let (roots, ranges) = (Roots::new(f), Ranges::new(f));
    Splitter { rewriter, module, roots, ranges, workers, spare_bytes, grain }.run()
}

struct Splitter<'a> {
    rewriter: Rewriter<'a>,
    module: &'a mut Module,
    roots: Roots,
    ranges: Ranges,
    workers: Value,
    spare_bytes: Value,
    grain: f64,
}

/// A parallel loop that is being split.
struct Launch<'a> {
    inst: Inst,
    reducers: &'a [Reducer],
    /// For each position, the operation if it is a float sum or product.
    rounding: Vec<Option<Binary>>,
    /// Whether kernels store the terms of those, which frees the parts from being whole runs.
    stores_terms: bool,
}

impl<'a> Rewrite<'a> for Splitter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        let Op::Parallel(reducers) = &data.op else { return self.copy(inst) };
        if parts::is_tiny(old, inst, self.grain) {
            return self.rewriter.copy(inst);
        }
        let mut rounding = vec![None; data.results.len()];
        for (reducer, at) in Reducer::positions(reducers) {
            if let Reducer::Fold(op) = reducer {
                rounding[at.start] = reducer.rounds(old.scalar(data.results[at.start])).then_some(op);
            }
        }
        let is_ordered = !data.fast && old.has_rounding_reduction(data);
        let stores_terms = is_ordered && old.contains(data.regions[0], Op::is_loop);
        let launch = Launch { inst, reducers, rounding, stores_terms };

        let operands = self.rewriter.values(&data.operands);
        let (start, initial) = (operands[0], &operands[2..]);
        let count = self.rewriter.new.trip_count([start, operands[1]]);
        let mut results = match stores_terms {
            true => self.launch_blocks(&launch, start, count, initial),
            false => self.launch(&launch, start, count, initial),
        };
        for (at, op) in launch.rounded() {
            results[at] = self.rewriter.new.binary(op, initial[at], results[at]);
        }
        self.rewriter.bind_all(&data.results, &results);
    }
}

impl Launch<'_> {
    fn rounded(&self) -> impl Iterator<Item = (usize, Binary)> {
        self.rounding.iter().enumerate().filter_map(|(at, &op)| Some((at, op?)))
    }
}

impl Splitter<'_> {
    /// Runs `count` iterations from `start`. Float sums and products leave `initial` out.
    fn launch(&mut self, launch: &Launch, start: Value, count: Value, initial: &[Value]) -> Values {
        let whole_runs =
            !self.rewriter.old[launch.inst].fast && !launch.stores_terms && launch.rounded().count() > 0;
        let parts = Parts::new(self, launch.inst, count, whole_runs);
        let new = &mut self.rewriter.new;
        let output = |(&initial, rounding): (&Value, &Option<Binary>)| {
            let length = if launch.stores_terms && rounding.is_some() { count } else { parts.count };
            new.op(Op::Alloc(new.scalar(initial)), &[length])
        };
        let outputs: Values = initial.iter().zip(&launch.rounding).map(output).collect();

        let name = format!("{}.kernel{}", self.rewriter.old.name, self.module.functions.len());
        let kernel = Kernel::new(name, &mut self.rewriter, &self.roots, launch.inst);
        let (kernel, arguments) = kernel.build(launch, &parts, [start, count], initial, &outputs);
        let kernel = self.module.functions.push(kernel);
        let new = &mut self.rewriter.new;
        new.push(Op::Launch(kernel), &[&[parts.count], &arguments[..]].concat(), &[]);

        let zero = new.literal(0u64);
        let mut results = Values::new();
        for (reducer, at) in Reducer::positions(launch.reducers) {
            let (outputs, ty) = (&outputs[at.clone()], new.scalar(initial[at.start]));
            match launch.rounding[at.start] {
                Some(op) if launch.stores_terms => {
                    let identity = new.identity(op, ty);
                    let term = |new: &mut trefoil_ir::Builder, index| vec![new.load(ty, outputs[0], index)];
                    results.extend(new.parallel([zero, count], &[reducer], &[identity], term));
                }
                Some(op) => results.push(reduce::tree_in_array(new, op, outputs[0], parts.count)),
                None => {
                    results.extend(new.for_range([zero, parts.count], &initial[at], |new, part, running| {
                        let later: Values =
                            outputs.iter().map(|&array| new.load(new.scalar(array), array, part)).collect();
                        reduce::combine(new, reducer, running, &later)
                    }))
                }
            }
        }
        results
    }

    /// As `launch`, a block at a time, so that the stored terms take little memory.
    fn launch_blocks(&mut self, launch: &Launch, start: Value, count: Value, initial: &[Value]) -> Values {
        let new = &mut self.rewriter.new;
        let (zero, size) = (new.literal(0u64), new.literal(BLOCK));
        let blocks = new.divide_up(count, size);
        let blocks = new.binary_int(Binary::Max, blocks, 1);
        let totals: Vec<_> = launch
            .rounded()
            .map(|(at, op)| (at, op, new.op(Op::Alloc(new.scalar(initial[at])), &[blocks])))
            .collect();

        let params = new.begin(&new.types(&[&[zero], initial].concat()));
        let bounds = new.nth_chunk(start, count, size, params[0]);
        let own_count = new.trip_count(bounds);
        let next = self.launch(launch, bounds[0], own_count, &params[1..]);
        let new = &mut self.rewriter.new;
        totals.iter().for_each(|&(at, _, array)| new.store(array, params[0], next[at]));
        let again = new.literal(true);
        let body = new.end(&[&[again], &next[..]].concat());

        let mut results = new.push(Op::For, &[&[zero, blocks], initial].concat(), &[body]);
        totals
            .iter()
            .for_each(|&(at, op, array)| results[at] = reduce::tree_in_array(new, op, array, blocks));
        results
    }
}
