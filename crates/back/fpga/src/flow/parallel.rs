//! Parallel loops, their reductions and their lanes. Iterations stay in order, so a reduction is a carried value.

use super::{
    Action, Kind, Sum,
    loops::{Closed, Ending, Head},
    lower::{Lowering, Scope, choose},
};
use crate::logic::Number;
use trefoil_ir::{Binary, Compare, Inst, Op, Reducer, Scalar};
use trefoil_passes::analysis::Range;

/// The iterations without inner loops that a lane takes at a time, which make several bursts.
const CHUNK: u64 = 1024;

/// The same for those with sequential loops. Their lengths may have a pattern, which one at a time would follow.
const GROUP: u32 = 16;

/// A parallel loop, or a part of one.
#[derive(Clone, Copy)]
struct Reduction<'r, 'g> {
    bounds: [Number<'g>; 2],
    reducers: &'r [Reducer],
    initial: &'r [Number<'g>],
    /// Whether its iterations are chunks of the user's.
    is_of_chunks: bool,
}

impl<'g> Lowering<'_, 'g> {
    pub fn parallel(&mut self, inst: Inst, reducers: &[Reducer]) -> Vec<Number<'g>> {
        let (f, region, operands) = (self.f, self.f[inst].regions[0], self.numbers(&self.f[inst].operands));
        let whole = Reduction {
            bounds: [operands[0], operands[1]],
            reducers,
            initial: &operands[2..],
            is_of_chunks: false,
        };
        let has_lanes = self.lanes > 1 && self.routes.is_none();
        let iteration = |this: &mut Self, index| {
            this.with_frame(inst, |this| this.region(region, vec![vec![index]]).concat())
        };
        self.pipelined(inst, |this| {
            if !has_lanes {
                this.reduce(whole, iteration)
            } else if f.contains(region, Op::is_loop) {
                let group = if f.contains(region, Op::is_parallel) { 1 } else { GROUP };
                this.reduce(whole, |this, index| this.in_lanes(group, |this| iteration(this, index)))
            } else {
                this.in_chunks(
                    whole,
                    if f.has_rounding_reduction(&f[inst]) { Reducer::RUN } else { CHUNK },
                    iteration,
                )
            }
        })
    }

    /// A loop whose only effect is what `iteration` does with each index below `count`.
    pub fn for_each(&mut self, count: u64, iteration: impl FnOnce(&mut Self, Number<'g>)) {
        let bounds = Some([0, count].map(|bound| self.int(Scalar::U64, bound.into())));
        self.repeat(
            Head { kind: Kind::Sweep, is_parallel: true, bounds, is_users: false, is_strict: false },
            |this, index| {
                iteration(this, index);
                Ending::default()
            },
        );
    }

    fn reduce(
        &mut self,
        reduction: Reduction<'_, 'g>,
        terms: impl FnOnce(&mut Self, Number<'g>) -> Vec<Number<'g>>,
    ) -> Vec<Number<'g>> {
        let Reduction { bounds, reducers, initial, is_of_chunks } = reduction;
        let rounds = |(reducer, at): &(Reducer, std::ops::Range<usize>)| reducer.rounds(initial[at.start].ty);
        let (rounding, exact): (Vec<_>, Vec<_>) = Reducer::positions(reducers).partition(rounds);
        let operation = |reducer| {
            if let Reducer::Fold(op) = reducer { op } else { unreachable!("a best does not round") }
        };
        let head = Head {
            kind: Kind::Sweep,
            is_parallel: true,
            bounds: Some(bounds),
            is_users: !is_of_chunks,
            is_strict: false,
        };
        let outcome = self.repeat(head, |this, index| {
            let (terms, mut ending) = (terms(this, index), Ending::default());
            for (reducer, at) in exact.iter().cloned() {
                let carry =
                    |&initial: &Number<'g>| this.carried(initial, initial.ty, Range::of_type(initial.ty));
                let (previous, running): (Vec<_>, Vec<_>) = initial[at.clone()].iter().map(carry).unzip();
                for (previous, next) in previous.into_iter().zip(this.combine(reducer, running, &terms[at])) {
                    this.name(previous, "reduction");
                    this.carry(previous, next.wire);
                    ending.results.push(next);
                }
            }
            let sum = |(reducer, at): &(Reducer, std::ops::Range<usize>)| Sum {
                op: operation(*reducer),
                ty: initial[at.start].ty,
                term: terms[at.start].wire,
                is_of_runs: is_of_chunks,
            };
            Ending { sums: rounding.iter().map(sum).collect(), ..ending }
        });
        let (mut results, mut outcome) = (initial.to_vec(), outcome.into_iter());
        exact
            .into_iter()
            .flat_map(|(_, at)| at)
            .zip(&mut outcome)
            .for_each(|(at, result)| results[at] = result);
        for ((reducer, at), total) in rounding.into_iter().zip(outcome) {
            let (op, initial) = (operation(reducer), initial[at.start]);
            results[at.start] = if initial.as_constant() == op.identity(initial.ty) {
                total
            } else {
                self.calculator.binary(op, initial, total)
            };
        }
        choose(self.has_trips(Some(bounds)), results, initial.to_vec())
    }

    fn combine(&self, reducer: Reducer, running: Vec<Number<'g>>, later: &[Number<'g>]) -> Vec<Number<'g>> {
        match reducer {
            Reducer::Fold(op) => vec![self.calculator.binary(op, running[0], later[0])],
            Reducer::Best { beats, .. } => choose(
                later[0].wire & self.calculator.compare(beats, later[1], running[1]),
                later.to_vec(),
                running,
            ),
        }
    }

    /// A loop over chunks of `size` iterations, which lanes reduce on their own.
    fn in_chunks(
        &mut self,
        whole: Reduction<'_, 'g>,
        size: u64,
        terms: impl FnOnce(&mut Self, Number<'g>) -> Vec<Number<'g>>,
    ) -> Vec<Number<'g>> {
        let (calculator, [start, end]) = (self.calculator, whole.bounds);
        let span = calculator.binary(Binary::Sub, calculator.binary(Binary::Max, start, end), start);
        let count = span.cast(start.ty.unsigned()).cast(Scalar::U64);
        let is_ragged = Number::truth(calculator.compare(
            Compare::Ne,
            calculator.binary_int(Binary::Rem, count, size.into()),
            self.int(Scalar::U64, 0),
        ));
        let chunks = calculator.binary(
            Binary::Add,
            calculator.binary_int(Binary::Div, count, size.into()),
            is_ragged.cast(Scalar::U64),
        );
        let mut neutral = whole.initial.to_vec();
        for (reducer, at) in Reducer::positions(whole.reducers) {
            let identity = |op: Binary| op.identity(neutral[at.start].ty).expect("it reduces");
            neutral[at.start] = Number::constant(
                self.graph,
                if let Reducer::Fold(op) = reducer { identity(op) } else { false.into() },
            );
        }
        let outer = Reduction { bounds: [self.int(Scalar::U64, 0), chunks], is_of_chunks: true, ..whole };
        self.reduce(outer, |this, chunk| {
            let offset = calculator.binary_int(Binary::Mul, chunk, size.into());
            let length = calculator.binary_int(
                Binary::Min,
                calculator.binary(Binary::Sub, count, offset),
                size.into(),
            );
            let first = start.wire + offset.wire.resize(start.ty.bits());
            let bounds = [first, first + length.wire.resize(start.ty.bits())];
            let bounds = bounds.map(|bound| Number::within(start.ty, bound, start.range.hull(end.range)));
            this.in_lanes(1, |this| this.reduce(Reduction { bounds, initial: &neutral, ..whole }, terms))
        })
    }

    fn in_lanes(&mut self, group: u32, build: impl FnOnce(&mut Self) -> Vec<Number<'g>>) -> Vec<Number<'g>> {
        let (path, loops, loc) = (self.enable(), self.scope().loops, self.loc.clone());
        self.scopes.push(Scope::new(path, self.graph.truth(true), false, loops));
        let results = build(self);
        let Closed { body, outputs, results, fault, uses } = self.close(&results, false);
        self.loc = loc;
        self.step(Action::Lanes { body, group }, Vec::new(), outputs, &uses);
        self.raise(&fault);
        results
    }
}
