//! The running state of a parallel loop's reductions.
//!
//! A fold keeps columns: the 128 of the fixed order in memory, or else one for each lane, which
//! LLVM keeps in registers. Where floats round, each run is folded by itself, and the runs' totals
//! merge on a stack as the digits of a binary counter carry. That makes the tree of neighbours.

use super::{
    arithmetic::Operands,
    function::Lowering,
    register::{Reg, Ty},
    writer::Variable,
};
use std::ops::Range;
use trefoil_ir::{Binary, Compare, InstData, Reducer, Scalar, Value};

/// The lanes of the vectors that hold the columns of a loop that has no lanes of its own.
const SCALAR_LOOP_WIDTH: u32 = 8;

pub struct Reductions {
    /// Whether the terms go to the columns of the fixed order.
    pub is_ordered: bool,
    /// Whether the terms are taken in runs.
    pub has_runs: bool,
    columns: u32,
    width: u32,
    folds: Vec<Fold>,
    bests: Vec<Best>,
    mark: Option<Reg>,
}

struct Fold {
    position: usize,
    op: Binary,
    /// A `bool` is folded as a byte.
    ty: Scalar,
    identity: Reg,
    columns: Reg,
    /// For each power of two, the total of so many runs.
    totals: Reg,
    /// That of the latest run, which is not among those yet.
    latest: Variable,
}

struct Best {
    positions: Range<usize>,
    beats: Compare,
    running: Vec<Variable>,
}

impl Lowering<'_> {
    /// `width` and `lanes` are those of the widest gang.
    pub fn start_reductions(
        &mut self,
        inst: &InstData,
        reducers: &[Reducer],
        width: u32,
        lanes: u32,
    ) -> Reductions {
        let f = self.f;
        let has_runs = f.has_rounding_reduction(inst);
        let is_ordered = has_runs && !inst.fast;
        let columns = if is_ordered { Reducer::COLUMNS as u32 } else { lanes };
        let width = if is_ordered && width == 1 { SCALAR_LOOP_WIDTH } else { width };
        let mut all = Reductions {
            is_ordered,
            has_runs,
            columns,
            width,
            folds: Vec::new(),
            bests: Vec::new(),
            mark: None,
        };
        for (reducer, positions) in Reducer::positions(reducers) {
            match reducer {
                Reducer::Fold(op) => {
                    let ty = f.scalar(inst.results[positions.start]);
                    let identity = op.identity(ty).expect("the operation can reduce").bits();
                    let ty = if ty == Scalar::Bool { Scalar::U8 } else { ty };
                    // A gang that starts in the last columns has idle lanes beyond them.
                    let columns = self.reduction_space(ty, (columns + width).into(), &mut all.mark);
                    let totals = self.reduction_space(ty, if has_runs { 64 } else { 0 }, &mut all.mark);
                    let identity = Reg::from_bits(ty.into(), identity);
                    let latest = self.out.variable(identity);
                    all.folds.push(Fold {
                        position: positions.start,
                        op,
                        ty,
                        identity,
                        columns,
                        totals,
                        latest,
                    });
                }
                Reducer::Best { beats, .. } => {
                    let running = self.variables(&self.scalars(&inst.operands[2..][positions.clone()]));
                    all.bests.push(Best { positions, beats, running });
                }
            }
        }
        all
    }

    pub fn start_run(&mut self, all: &Reductions) {
        for fold in &all.folds {
            let identities = self.out.splat(fold.identity, all.width);
            for first in (0..=all.columns).step_by(all.width as usize) {
                let address = self.out.offset(identities.ty, fold.columns, Reg::word(first));
                self.out.store(identities, address, None);
            }
        }
    }

    /// Takes in the terms of a gang whose first has this number.
    pub fn add_terms(&mut self, all: &Reductions, terms: &[Value], number: Reg) {
        let column = if all.is_ordered {
            self.out.binary_bits("and", number, Reducer::COLUMNS - 1)
        } else {
            Reg::word(0)
        };
        for fold in &all.folds {
            let own: Vec<Reg> =
                self.vectors(terms[fold.position]).into_iter().map(|term| self.out.encode(term)).collect();
            let identities = self.spread(fold.identity, 0);
            for (term, part) in self.blend(&own, &identities).into_iter().zip(0..) {
                let first = self.out.binary_bits("add", column, part * u64::from(self.gang.width));
                let address = self.out.offset(term.ty, fold.columns, first);
                self.update(fold.op, fold.ty, address, term, None);
            }
        }
        all.bests.iter().for_each(|best| self.offer(best, &terms[best.positions.clone()]));
    }

    /// A new best is rare, so those lanes that beat the old one go one by one.
    fn offer(&mut self, best: &Best, term: &[Value]) {
        let ty = self.f.scalar(term[1]);
        let (taken, keys, to_beat) =
            (self.vectors(term[0]), self.vectors(term[1]), self.out.get(best.running[1]));
        let to_beat = self.out.splat(to_beat, self.gang.width);
        let is_candidate = |(taken, key): (Reg, Reg)| {
            let is_better = self.out.comparison(best.beats, ty, key, to_beat);
            self.out.binary("and", taken, is_better)
        };
        let candidates: Vec<Reg> = taken.into_iter().zip(keys).map(is_candidate).collect();
        let candidates = self.active_where(&candidates);
        let has_candidate = self.any(&candidates);
        let after = self.out.when_rarely(has_candidate);
        let spilled = self.spill(term);
        self.each_lane(&candidates, |this, lane| {
            let (term, to_beat) = (this.pick(&spilled, lane), this.out.get(best.running[1]));
            let is_better = this.out.comparison(best.beats, ty, term[1], to_beat);
            let after = this.out.when(is_better);
            this.set_all(&best.running, &term);
            this.out.enter(after);
        });
        self.out.enter(after);
    }

    pub fn finish_run(&mut self, all: &Reductions) {
        for fold in &all.folds {
            let total = self.fold_columns(all, fold);
            self.out.set(fold.latest, total);
        }
    }

    /// Makes room for another run. `run` is the number of runs before the latest.
    pub fn keep_run(&mut self, all: &Reductions, run: Reg) {
        for fold in &all.folds {
            let counted = self.out.binary_bits("add", run, 1);
            let cleared = self.out.not(counted);
            let carried = self.out.binary("and", run, cleared);
            let (total, level) = (self.join_totals(fold, carried), self.lowest_bit(counted));
            let address = self.out.offset(total.ty, fold.totals, level);
            self.out.store(total, address, None);
        }
    }

    /// Binds the loop's results. `run` is the number of runs before the last.
    pub fn finish_reductions(&mut self, all: &Reductions, inst: &InstData, run: Reg) {
        for fold in &all.folds {
            let total = if all.has_runs { self.join_totals(fold, run) } else { self.out.get(fold.latest) };
            let initial = self.scalar(inst.operands[2 + fold.position]);
            let stored = self.out.encode(initial);
            let result = self.combine(fold, stored, total);
            let result = self.out.decode(result, initial.ty);
            self.bind_uniform(inst.results[fold.position], result);
        }
        self.release(all.mark, &[]);
        for best in &all.bests {
            for (&result, &variable) in inst.results[best.positions.clone()].iter().zip(&best.running) {
                let value = self.out.get(variable);
                self.bind_uniform(result, value);
            }
        }
    }

    fn combine(&mut self, fold: &Fold, a: Reg, b: Reg) -> Reg {
        self.out.arithmetic(fold.op, Operands::of_type(fold.ty), a, b)
    }

    /// Joins the latest total with those at the levels that are set in a word, from the lowest up.
    fn join_totals(&mut self, fold: &Fold, levels: Reg) -> Reg {
        let latest = self.out.get(fold.latest);
        let total = self.out.variable(latest);
        self.each_bit(levels, |this, level| {
            let address = this.out.offset(latest.ty, fold.totals, level);
            let (earlier, later) = (this.out.load(latest.ty, address, None), this.out.get(total));
            let joined = this.combine(fold, earlier, later);
            this.out.set(total, joined);
        });
        self.out.get(total)
    }

    fn fold_columns(&mut self, all: &Reductions, fold: &Fold) -> Reg {
        let ty = Ty::from(fold.ty).times(all.width);
        let load = |first: u32| {
            let address = self.out.offset(ty, fold.columns, Reg::word(first));
            self.out.load(ty, address, None)
        };
        let mut vectors: Vec<Reg> = (0..all.columns).step_by(all.width as usize).map(load).collect();
        while vectors.len() > 1 || vectors[0].ty.is_vector() {
            let neighbours = |pair: &[Reg]| {
                let (a, b, lanes) = (pair[0], pair[pair.len() - 1], pair[0].ty.lanes * pair.len() as u32);
                let [left, right] = match a.ty.is_vector() {
                    true if all.is_ordered => {
                        [0, 1].map(|first| self.out.shuffle(a, b, (first..lanes).step_by(2)))
                    }
                    // Halves take fewer shuffles than neighbours.
                    true => [0, lanes / 2].map(|first| self.out.shuffle(a, b, first..first + lanes / 2)),
                    false => [a, b],
                };
                self.combine(fold, left, right)
            };
            vectors = vectors.chunks(2).map(neighbours).collect();
        }
        vectors[0]
    }
}
