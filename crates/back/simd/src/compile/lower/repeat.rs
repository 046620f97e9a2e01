//! Sequential loops. Where elements leave at different times, the loop runs until the last has left.

use super::{Forms, Lowering, Number, ZERO};
use crate::compile::{
    schedule::{WINDOW, longest_path},
    tidy::remove_unused,
};
use trefoil_ir::{Binary, Compare, Inst, InstData, Op, Region, Scalar};

/// The most copies of a body, and those in the loop that takes what so many leave over.
const MOST_COPIES: usize = 32;
const FEW_COPIES: usize = 4;
/// About what a jump takes.
const JUMP_CYCLES: usize = 8;
/// Copies are wanted until they take so many times as long to issue as one takes from its start to its end.
const OVERLAP: usize = 5;

impl Lowering<'_> {
    /// Lowers what is the same in each trip ahead of the loop. A load goes there even from a branch, since none can fail.
    pub(super) fn hoist_invariants(&mut self, body: Region) {
        let (f, written) = (self.f, self.roots.written(self.f, body));
        let mut pending = Vec::from_iter(f[body].insts.iter().rev());
        while let Some(&inst) = pending.pop() {
            let may_move = match f[inst].op {
                Op::Load(_) => !written.contains(&self.roots.class(f[inst].operands[0])),
                Op::If => {
                    pending.extend(f[inst].regions.iter().rev().flat_map(|&arm| f[arm].insts.iter().rev()));
                    false
                }
                ref op => op.is_pure() && *op != Op::Interior && f[inst].parent == body,
            };
            let is_there = |&value: &trefoil_ir::Value| match f[value].definition {
                trefoil_ir::Definition::Result(maker, _) if self.hoisted.contains(&maker) => true,
                _ => !f.is_defined_in(value, body),
            };
            if may_move && f[inst].operands.iter().all(is_there) {
                self.inst(inst);
                self.hoisted.insert(inst);
            }
        }
    }

    pub(super) fn sequential_loop(&mut self, inst: Inst) {
        let (f, data) = (self.f, &self.f[inst]);
        let (params, is_counted, diverges) =
            (&f[data.regions[0]].params, data.op == Op::For, self.gang.shapes.diverges(f, data));
        self.hoist_invariants(data.regions[0]);
        let (mut initial, mut state) = (
            self.all_forms(&data.operands),
            Vec::from_iter(params.iter().map(|&param| self.variable_for(param))),
        );
        if is_counted && [initial.remove(1).all.high, initial[0].all.high] == [ZERO; 2] {
            state[0].high = ZERO;
        }
        self.code.assign(Self::flows(&state, initial.iter().copied()));
        // Elements that have left run on with junk, so their results are kept apart.
        let carried = usize::from(is_counted)..params.len();
        let kept = Vec::from_iter(
            initial[carried.clone()]
                .iter()
                .filter(|_| diverges)
                .map(|forms| self.code.variable_from(forms.all, true)),
        );
        let exit = self.code.label("done");
        self.scoped(|this| {
            if is_counted {
                let enters = this.code.compare(Compare::Lt, initial[0].all, this.all(data.operands[1]));
                let enters = this.narrow_mask(enters);
                this.code.jump_when(enters, false, exit);
            }
            let watches_mask =
                diverges || this.gang.may_be_empty || this.may_record(inst, this.gang.has_diverged);
            if watches_mask || !this.unrolled_loops(data, &state, exit) {
                this.gang.has_diverged |= diverges;
                this.single_trips(data, &state, &kept, watches_mask);
            }
        });
        self.code.place(exit);
        for (at, &result) in data.results.iter().enumerate() {
            let forms = kept.get(at).map_or_else(
                || self.read(state[carried.start + at], params[carried.start + at]),
                |&kept| kept.into(),
            );
            self.bind(result, forms);
        }
        self.drop_faulted_after(inst);
    }

    /// Switches off the elements in which a condition fails, and gives whether to go on.
    fn narrow_mask(&mut self, holds: crate::isa::Operand) -> crate::isa::Operand {
        if !holds.is_vector() {
            return holds;
        }
        self.gang.mask = self.code.both(self.gang.mask, holds);
        self.code.any(self.gang.mask)
    }

    fn read_state(&mut self, of_loop: &InstData, state: &[Number]) -> Vec<Forms> {
        state
            .iter()
            .zip(&self.f[of_loop.regions[0]].params)
            .map(|(&variable, &param)| self.read(variable, param))
            .collect()
    }

    /// Lowers the body for these parameters, and gives the next carried values.
    fn trip(&mut self, of_loop: &InstData, params: &[Forms]) -> Vec<Forms> {
        let body = &self.f[of_loop.regions[0]];
        body.params.iter().zip(params).for_each(|(&param, &forms)| self.bind(param, forms));
        self.region(of_loop.regions[0]);
        self.all_forms(&body.yields[1..])
    }

    /// An index that does not pass its end.
    pub(super) fn advanced(&mut self, index: Number, by: Number) -> Number {
        let by = self.code.cast(index.ty, by);
        let sum = self.code.binary(Binary::Add, index, by);
        if index.high == ZERO { Number { high: ZERO, ..sum } } else { sum }
    }

    /// The number of indices from one to an end that is not below it.
    pub(super) fn distance(&mut self, index: Number, end: Number) -> Number {
        let ty = if [index.high, end.high] == [ZERO; 2] { Scalar::U32 } else { Scalar::U64 };
        self.code.binary(Binary::Sub, end.typed(ty), index.typed(ty))
    }

    fn single_trips(&mut self, of_loop: &InstData, state: &[Number], kept: &[Number], watches_mask: bool) {
        let (mask, head) =
            (watches_mask.then(|| self.code.copy(self.gang.mask, true)), self.code.label("loop"));
        self.gang.mask = mask.map_or(self.gang.mask, Into::into);
        self.code.place(head);
        let params = self.read_state(of_loop, state);
        let mut next = self.trip(of_loop, &params);
        let mut pairs = Vec::new();
        for (&kept, next) in kept.iter().zip(&next) {
            pairs.extend(kept.taking(self.code.choose(self.gang.mask, next.all, kept)));
        }
        let mut conditions = vec![self.all(self.f[of_loop.regions[0]].yields[0]).low];
        if of_loop.op == Op::For {
            next.insert(0, self.advanced(state[0], Number::int(Scalar::U32, 1)).into());
            conditions.push(self.code.compare(Compare::Lt, next[0].all, self.all(of_loop.operands[1])));
        }
        let mut again = super::ONE;
        for condition in conditions {
            let joined = if condition.is_vector() { &mut self.gang.mask } else { &mut again };
            *joined = self.code.both(*joined, condition);
        }
        if let Some(mask) = mask {
            let stays = self.code.any(self.gang.mask);
            again = self.code.both(again, stays);
            pairs.push((mask, self.gang.mask));
        }
        pairs.extend(Self::flows(state, next));
        self.code.assign_and_repeat(pairs, again, head);
    }

    /// Makes loops with several trips in each, whose steps fill each other's waits. Gives whether those leave no trip over.
    fn unrolled_loops(&mut self, of_loop: &InstData, state: &[Number], exit: crate::isa::Label) -> bool {
        let Some(most) = self.copies_wanted(of_loop, state).filter(|&copies| copies > 1) else {
            return false;
        };
        let end = self.first(of_loop.operands[1]);
        let trips = self.distance(self.first(of_loop.operands[0]), end);
        let mut left = trips.low.number().filter(|_| trips.high == ZERO).map(|trips| trips as usize);
        for copies in [most].into_iter().chain((most > 2 * FEW_COPIES).then_some(FEW_COPIES)) {
            if left.is_some_and(|left| left < copies) {
                continue;
            }
            left = left.map(|left| left % copies);
            let has_enough = |this: &mut Self, index: Number| {
                let rest = this.distance(index, end);
                this.code.compare(Compare::Ge, rest, Number::int(rest.ty, copies as i128))
            };
            let (enters, head) =
                (self.scoped(|this| has_enough(this, state[0])), self.code.label("unrolled"));
            self.when(enters, |this| {
                this.code.place(head);
                let mut params = this.read_state(of_loop, state);
                for nth in 1..=copies {
                    params = this.trip(of_loop, &params);
                    params.insert(0, this.advanced(state[0], Number::int(Scalar::U32, nth as i128)).into());
                }
                let again = has_enough(this, params[0].first);
                this.code.assign_and_repeat(Self::flows(state, params), again, head);
            });
        }
        if left != Some(0) {
            let is_left = self.scoped(|this| this.code.compare(Compare::Lt, state[0], end));
            self.code.jump_when(is_left, false, exit);
        }
        left == Some(0)
    }

    /// Measures one trip, and takes its steps back.
    fn copies_wanted(&mut self, of_loop: &InstData, state: &[Number]) -> Option<usize> {
        let is_plain = |op: &Op| op.is_pure() || matches!(op, Op::Load(_) | Op::Store | Op::If);
        if !self.f.runs_every_trip(of_loop) || self.f.contains(of_loop.regions[0], |op| !is_plain(op)) {
            return None;
        }
        let start = self.code.steps.len();
        self.scoped(|this| {
            let params = this.read_state(of_loop, state);
            for (_, word) in Self::flows(&state[1..], this.trip(of_loop, &params)) {
                this.code.effect(crate::isa::Opcode::PutEach, [word, ZERO, super::ONE], super::Area::Nowhere);
            }
        });
        let mut steps = self.code.steps.split_off(start);
        if steps.len() > 4 * WINDOW || steps.iter().any(|step| step.is_junction()) {
            return None;
        }
        remove_unused(&mut steps);
        let (size, cycles) = (steps.len() + 1, longest_path(&steps, self.target) as usize + JUMP_CYCLES);
        let fitting = 1 << (WINDOW / size).max(1).ilog2();
        Some((OVERLAP * cycles / size).next_power_of_two().min(fitting).min(MOST_COPIES))
    }
}
