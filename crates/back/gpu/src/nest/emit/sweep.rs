//! Reduces a range of terms in the fixed order, by a group of threads or by one.
//!
//! In a group, a thread holds a column of the order, or every so many. A butterfly then is the tree
//! over the columns, and a stack of complete subtrees that over the runs.

use super::{Arithmetic, Emitter, output::Output};
use crate::nest::{body::Body, reduction::Reduction};
use trefoil_ir::{Binary, Inst, Reducer, Rewrite, Scalar, Unary, Value, Values, Variable};
use trefoil_passes::reduce;

const COLUMNS: u64 = Reducer::COLUMNS;
const RUN: u64 = Reducer::RUN;

/// No count of runs has more bits.
const STACK_DEPTH: u64 = (u64::BITS - RUN.ilog2()) as u64 + 1;

/// Who reduces the terms, and so what follows a fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Crew {
    /// One thread, within an iteration, which the fault ends.
    Alone,
    /// The group, whose terms are the nest's iterations. Each thread reports for itself.
    Group,
    /// The group, within an iteration. The earliest fault ends that in all threads.
    Team,
}

/// The kernel in which each group reduces a stretch of the nest's only axis.
pub fn run<'a>(e: &mut Emitter<'a>, body: &'a Body, output: &Output) {
    let first = e.mul(e.group, e.layout.stretch);
    let remaining = e.sub(e.layout.positions, first);
    let count = e.lesser(remaining, e.layout.stretch);
    let state = sweep(e, output.reduction, [first, count], Crew::Group, |e, position| {
        let point = e.point(&[position]);
        e.iterate(body, &point)
    });
    output.store_state(e, &state);
}

pub fn alone(e: &mut Emitter, parallel: Inst) {
    inner_loop(e, parallel, Crew::Alone);
}

/// Stands for a parallel loop within an iteration.
pub fn inner_loop(e: &mut Emitter, parallel: Inst, crew: Crew) {
    let old = e.rewriter.old;
    let (data, reduction) = (&old[parallel], Reduction::of(old, &old[parallel]));
    let operands = e.rewriter.values(&data.operands);
    let (first, count) = (e.literal(0u64), e.trip_count([operands[0], operands[1]]));
    let state = sweep(e, &reduction, [first, count], crew, |e, number| {
        let offset = e.cast(old.scalar(data.operands[0]), number);
        let index = e.add(operands[0], offset);
        e.splice(data.regions[0], &[index])
    });
    e.rewriter.imitate(parallel);
    let results = reduction.results(e, &operands[2..], &state);
    e.rewriter.bind_all(&data.results, &results);
}

/// A sum or product that keeps the order.
struct Ordered {
    op: Binary,
    ty: Scalar,
    /// Its place in the state.
    at: usize,
    stack: Value,
}

struct Sweep<'r> {
    reduction: &'r Reduction,
    crew: Crew,
    ordered: Vec<Ordered>,
    /// The state of the other parts, in this thread.
    running: Vec<Variable>,
}

/// Gives every thread of the crew the state of `count` terms, numbered from `first`.
fn sweep<'a>(
    e: &mut Emitter<'a>,
    reduction: &Reduction,
    [first, count]: [Value; 2],
    crew: Crew,
    term: impl FnOnce(&mut Emitter<'a>, Value) -> Values,
) -> Vec<Value> {
    let ordered = reduction.parts.iter().filter_map(|part| match part.reducer {
        Reducer::Fold(op) if part.is_ordered => {
            let ty = reduction.terms[part.terms.start];
            Some(Ordered { op, ty, at: part.state.start, stack: e.private(ty, STACK_DEPTH) })
        }
        _ => None,
    });
    let ordered = ordered.collect();
    let neutral: Vec<Value> = reduction.neutral.iter().map(|&value| e.literal(value)).collect();
    let sweep = Sweep { reduction, crew, ordered, running: e.declare_all("running", &neutral) };

    let number_type = e.scalar(count);
    let run_length = e.int(number_type, RUN.into());
    let runs = e.divide_up(count, run_length);
    e.times(runs, |e, run| {
        let done = e.mul(run, RUN);
        let (start, remaining) = (e.add(first, done), e.sub(count, done));
        let length = e.lesser(remaining, RUN);
        let length = e.narrow(length);
        let state_at = |e: &mut Emitter<'a>, offset: Value| {
            let offset = e.cast(number_type, offset);
            let number = e.add(start, offset);
            let terms = term(e, number);
            sweep.take(e, &terms, number)
        };
        let roots = match crew == Crew::Alone || e.threads == 1 {
            true => sweep.run_alone(e, length, state_at),
            false => sweep.run_in_group(e, length, state_at),
        };
        sweep.push(e, run, &roots);
    });

    let mut state = e.get_all(&sweep.running);
    if crew != Crew::Alone && sweep.ordered.len() < reduction.parts.len() {
        state = e.across_group(state, |b, one, other| reduction.merge(b, one, other));
    }
    sweep.ordered.iter().zip(sweep.totals(e, runs)).for_each(|(ordered, total)| state[ordered.at] = total);
    state
}

impl Sweep<'_> {
    /// Takes in the terms whose order is free, and gives the others.
    fn take(&self, e: &mut Emitter, terms: &[Value], rank: Value) -> Vec<Value> {
        let state = self.reduction.state_of(e, terms, rank);
        for part in self.reduction.parts.iter().filter(|part| !part.is_ordered) {
            let running = &self.running[part.state.clone()];
            let so_far = e.get_all(running);
            let merged = part.merge(e, &so_far, &state[part.state.clone()]);
            e.set_all(running, &merged);
        }
        e.fast = false;
        self.ordered.iter().map(|ordered| state[ordered.at]).collect()
    }

    /// The roots of one run, with the columns in arrays.
    fn run_alone<'a>(
        &self,
        e: &mut Emitter<'a>,
        length: Value,
        terms_at: impl FnOnce(&mut Emitter<'a>, Value) -> Vec<Value>,
    ) -> Vec<Value> {
        let used = e.lesser(length, COLUMNS);
        let start_columns = |ordered: &Ordered| {
            let (columns, identity) = (e.private(ordered.ty, COLUMNS), e.identity(ordered.op, ordered.ty));
            e.times(used, |e, column| e.put(columns, column, identity));
            columns
        };
        let arrays: Vec<Value> = self.ordered.iter().map(start_columns).collect();
        let all_rows = |e: &mut Emitter<'a>| {
            let rows = e.div_up(length, COLUMNS);
            e.times(rows, |e, row| {
                let first = e.mul(row, COLUMNS);
                let remaining = e.sub(length, first);
                let columns = e.lesser(remaining, COLUMNS);
                e.times(columns, |e, column| {
                    let (offset, column) = (e.add(first, column), e.wide(column));
                    for ((ordered, &array), term) in self.ordered.iter().zip(&arrays).zip(terms_at(e, offset))
                    {
                        e.update(ordered.op, [array, column, term]);
                    }
                });
            });
        };
        match self.crew {
            Crew::Group => e.reporting(all_rows),
            _ => all_rows(e),
        }
        let used = e.wide(used);
        self.ordered
            .iter()
            .zip(arrays)
            .map(|(part, array)| reduce::tree_in_array(e, part.op, array, used))
            .collect()
    }

    /// The roots of one run. A thread's columns take turns at the front, so the terms' code stands once.
    fn run_in_group<'a>(
        &self,
        e: &mut Emitter<'a>,
        length: Value,
        terms_at: impl FnOnce(&mut Emitter<'a>, Value) -> Vec<Value>,
    ) -> Vec<Value> {
        let threads = u64::from(e.threads);
        let own_columns = (COLUMNS / threads) as usize;
        let start_columns = |ordered: &Ordered| {
            let identity = e.identity(ordered.op, ordered.ty);
            e.declare_all("column", &vec![identity; own_columns])
        };
        let columns: Vec<Vec<Variable>> = self.ordered.iter().map(start_columns).collect();
        let turn = |e: &mut Emitter, terms: &[Value]| {
            for (at, (ordered, columns)) in self.ordered.iter().zip(&columns).enumerate() {
                let mut values = e.get_all(columns);
                values[0] = terms.get(at).map_or(values[0], |&term| e.binary(ordered.op, values[0], term));
                values.rotate_left(1);
                e.set_all(columns, &values);
            }
        };

        let thread = e.thread;
        let (own_terms, reached) = (e.sub(length, thread), e.declare("reached", thread));
        let trips = e.div_up(own_terms, threads);
        let all_terms = |e: &mut Emitter<'a>| {
            e.times(trips, |e, trip| {
                let offset = e.mul_add(trip, threads, thread);
                e.set(reached, offset);
                let terms = terms_at(e, offset);
                turn(e, &terms);
            });
        };
        if self.crew == Crew::Group {
            e.reporting(all_terms);
        } else if let Some(has_failed) = e.attempt(all_terms) {
            stop_at_earliest(e, has_failed, reached);
        }
        if own_columns > 1 && !self.ordered.is_empty() {
            let missing = e.unary(Unary::Neg, trips);
            let missing = e.rem(missing, own_columns as u64);
            e.times(missing, |e, _| turn(e, &[]));
        }

        let ops: Vec<Binary> =
            self.ordered.iter().flat_map(|ordered| vec![ordered.op; own_columns]).collect();
        let values = e.get_all(&columns.concat());
        let subtrees = e.across_group(values, |b, one, other| {
            (0..ops.len()).map(|at| b.binary(ops[at], one[at], other[at])).collect()
        });
        let root = |(ordered, subtrees): (&Ordered, &[Value])| reduce::tree(e, ordered.op, subtrees.into());
        self.ordered.iter().zip(subtrees.chunks(own_columns)).map(root).collect()
    }
}

/// If any thread has failed, all give up, and only the one that had reached the earliest term keeps its fault.
fn stop_at_earliest(e: &mut Emitter, has_failed: Value, reached: Variable) {
    let (reached, never) = (e.get(reached), e.literal(u32::MAX));
    let own = e.select(has_failed, reached, never);
    let earliest = e.across_group(vec![own], |b, one, other| vec![b.lesser(one[0], other[0])])[0];
    let any_failed = e.differs(earliest, never);
    e.when(any_failed, |e| {
        let is_later = e.differs(own, earliest);
        e.when(is_later, Emitter::forget_fault);
        e.give_up();
    });
}

/// Each stack has a subtree at each level whose bit is set in the number of runs so far. One loop serves
/// them all, since drivers take minutes over hundreds of loops.
impl Sweep<'_> {
    fn push(&self, e: &mut Emitter, run: Value, roots: &[Value]) {
        if self.ordered.is_empty() {
            return;
        }
        let flipped = e.unary(Unary::Not, run);
        let height = e.unary(Unary::TrailingZeros, flipped);
        let merged = e.fold(height, roots, |e, level, right| self.join(e, level, right));
        self.ordered.iter().zip(merged).for_each(|(ordered, root)| e.put(ordered.stack, height, root));
    }

    fn totals(&self, e: &mut Emitter, runs: Value) -> Vec<Value> {
        if self.ordered.is_empty() {
            return Vec::new();
        }
        e.fast = false;
        let identities = self.ordered.iter().map(|ordered| e.identity(ordered.op, ordered.ty));
        let initial: Vec<Value> = [runs].into_iter().chain(identities).collect();
        let subtrees = e.unary(Unary::CountOnes, runs);
        let join_lowest = |e: &mut Emitter, _, carried: &[Value]| {
            let (level, below) = (e.unary(Unary::TrailingZeros, carried[0]), e.sub(carried[0], 1));
            [vec![e.and(carried[0], below)], self.join(e, level, &carried[1..])].concat()
        };
        e.fold(subtrees, &initial, join_lowest)[1..].to_vec()
    }

    fn join(&self, e: &mut Emitter, level: Value, right: &[Value]) -> Vec<Value> {
        let join = |(ordered, &right): (&Ordered, &Value)| {
            let left = e.element(ordered.stack, level);
            e.binary(ordered.op, left, right)
        };
        self.ordered.iter().zip(right).map(join).collect()
    }
}
