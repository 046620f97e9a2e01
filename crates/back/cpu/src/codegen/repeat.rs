//! Sequential loops. Where lanes leave at different times, the loop runs until the last has left.

use super::{
    function::Lowering,
    gang::{Gang, Regs},
    register::Reg,
    search::is_search,
    writer::{Block, Variable},
};
use std::collections::BTreeSet;
use trefoil_ir::{Binary, Compare, Inst, InstData, Op, Value};
use trefoil_passes::analysis::{Shape, size};

/// A larger body is not worth a second, scalar copy for the last few lanes.
const MAX_STRAGGLING_SIZE: usize = 48;

impl Lowering<'_> {
    pub fn sequential_loop(&mut self, inst: Inst) {
        let data = &self.f[inst];
        let params = &self.f[data.regions[0]].params;
        let mut initial = data.operands.to_vec();
        if data.op == Op::For {
            initial.remove(1);
        }
        let first = self.all_shaped_like(&initial, params);
        let results = self.run_loop(inst, &first);
        self.values.extend(data.results.iter().copied().zip(results));
        if self.may_thin(inst) {
            self.drop_stopped_lanes();
        }
    }

    /// Runs a loop from these values of its body's parameters, and returns its results.
    fn run_loop(&mut self, inst: Inst, first: &[Regs]) -> Vec<Regs> {
        let (f, outer) = (self.f, self.gang.clone());
        let (data, body) = (&f[inst], &f[f[inst].regions[0]]);
        let search = self.start_search(data);
        let (is_counted, diverges) = (data.op == Op::For, self.gang.shapes.diverges(f, data));
        let carried = usize::from(is_counted)..body.params.len();

        let state: Vec<_> = first.iter().map(|regs| self.variables(regs)).collect();
        // Lanes that have left run on with junk, so their results are kept apart.
        let kept = diverges.then(|| {
            let initial = self.as_results(data, first[carried.clone()].to_vec());
            initial.iter().map(|regs| self.variables(regs)).collect::<Vec<_>>()
        });
        let (mark, exit) = (self.mark(data.regions[0]), self.out.block());
        if is_counted {
            let enters = self.is_before_end(data, &first[0]);
            self.leave_unless(&[enters], exit);
        }
        let mask = (diverges || self.may_thin(inst)).then(|| self.active()).map(|mask| self.variables(&mask));

        let head = self.out.loop_head();
        if let Some(mask) = &mask {
            self.gang.mask = Some(self.get_all(mask));
        }
        if diverges {
            self.gang.skip = exit;
        }
        let current = self.read(&state);
        self.values.extend(body.params.iter().copied().zip(current));
        self.region(data.regions[0]);

        for (variables, &next) in kept.iter().flatten().zip(&body.yields[1..]) {
            let (next, earlier) = (self.vectors(next), self.get_all(variables));
            let blended = self.blend(&next, &earlier);
            self.set_all(variables, &blended);
        }
        self.release(mark, &body.yields[1..]);
        let (next, conditions) = self.next_trip(data);
        self.assign(&state, &next);
        self.leave_unless(&conditions, exit);
        if let Some(mask) = &mask {
            let active = self.active();
            self.set_all(mask, &active);
        }
        if let Some(trips) = search {
            self.skip_fruitless_trips(data, trips, &state);
        }
        match kept.as_ref().filter(|_| self.suits_single_lanes(data)) {
            Some(kept) => self.repeat_or_finish_singly(inst, &next, kept, [head, exit]),
            None => self.out.jump(head),
        }

        self.out.start(exit);
        self.gang = outer;
        if let Some(kept) = kept {
            return self.read(&kept);
        }
        let last = self.read(&state[carried]);
        self.as_results(data, last)
    }

    /// Carried values in the form of the results, which may vary where those do not.
    fn as_results(&mut self, of_loop: &InstData, carried: Vec<Regs>) -> Vec<Regs> {
        let params = &self.f[of_loop.regions[0]].params;
        let params = &params[params.len() - carried.len()..];
        let convert = |((regs, &param), &result): ((Regs, &Value), &Value)| match self.shape(param).stride() {
            Some(stride) if self.shape(result) == Shape::Varying => self.spread(regs[0], stride),
            _ => regs,
        };
        carried.into_iter().zip(params).zip(&of_loop.results).map(convert).collect()
    }

    /// The parameters of the next trip, and the conditions for making it.
    fn next_trip(&mut self, of_loop: &InstData) -> (Vec<Regs>, Vec<Regs>) {
        let (f, body) = (self.f, &self.f[of_loop.regions[0]]);
        let again = match f.expression(body.yields[0]) {
            // A uniform half is then a plain branch.
            Some((Op::Binary(Binary::And), both)) if f.region_of(body.yields[0]) == of_loop.regions[0] => {
                both
            }
            _ => &body.yields[..1],
        };
        let mut conditions = self.all_shaped_like(again, again);
        let mut next =
            self.all_shaped_like(&body.yields[1..], &body.params[usize::from(of_loop.op == Op::For)..]);
        if of_loop.op == Op::For {
            // A uniform index is below its end. Told that it cannot wrap, LLVM steps addresses instead of extending it.
            let add =
                match (self.gang.shapes.is_uniform(body.params[0]), f.scalar(body.params[0]).is_signed()) {
                    (true, true) => "add nsw",
                    (true, false) => "add nuw",
                    (false, _) => "add",
                };
            let step = |&index: &Reg| self.out.binary_bits(add, index, 1);
            let index: Regs = self.values[&body.params[0]].clone().iter().map(step).collect();
            conditions.push(self.is_before_end(of_loop, &index));
            next.insert(0, index);
        }
        (next, conditions)
    }

    /// One scalar, if all lanes agree.
    fn is_before_end(&mut self, of_loop: &InstData, index: &[Reg]) -> Regs {
        let (end, ty) = (of_loop.operands[1], self.f.scalar(of_loop.operands[1]));
        let (index, end): (Regs, Regs) = match (index[0].ty.is_vector(), self.uniform(end)) {
            (false, Some(end)) => (index.into(), [end][..].into()),
            (false, None) => (self.spread(index[0], 0), self.vectors(end)),
            (true, _) => (index.into(), self.vectors(end)),
        };
        index
            .into_iter()
            .zip(end)
            .map(|(index, end)| self.out.comparison(Compare::Lt, ty, index, end))
            .collect()
    }

    /// Switches off the lanes in which a condition fails, and jumps if none is left.
    fn leave_unless(&mut self, conditions: &[Regs], exit: Block) {
        let (varying, uniform): (Vec<_>, Vec<_>) = conditions.iter().partition(|regs| regs[0].ty.is_vector());
        uniform.into_iter().for_each(|condition| self.out.jump_unless(condition[0], exit));
        for condition in &varying {
            self.gang.mask = Some(self.active_where(condition));
        }
        if !varying.is_empty() {
            let mask = self.active();
            let stays = self.any(&mask);
            self.out.jump_unless(stays, exit);
        }
    }

    /// Whether a trip of the gang costs as much as several of one lane: it divides integers, or gathers.
    fn suits_single_lanes(&self, of_loop: &InstData) -> bool {
        let (f, body) = (self.f, of_loop.regions[0]);
        let insts = || f.walk(body).map(|inst| &f[inst]);
        let is_plain = |inst: &InstData| match inst.op {
            Op::Load(_) | Op::Store => !self.is_interleaved(inst.operands[0]),
            ref op => op.is_pure() || matches!(op, Op::If | Op::Check(..)),
        };
        let is_costly = |inst: &InstData| match inst.op {
            Op::Binary(Binary::Div | Binary::Rem) => {
                f.scalar(inst.results[0]).is_int() && self.shape(inst.results[0]) == Shape::Varying
            }
            Op::Load(_) | Op::Store => self.gang.shapes.access_stride(inst).is_none(),
            _ => false,
        };
        size(f, body) <= MAX_STRAGGLING_SIZE && insts().all(is_plain) && insts().any(is_costly)
    }

    /// Makes another trip, unless so few lanes are left that they had better finish one by one.
    fn repeat_or_finish_singly(
        &mut self,
        inst: Inst,
        next: &[Regs],
        kept: &[Vec<Variable>],
        [head, exit]: [Block; 2],
    ) {
        let (f, mask) = (self.f, self.active());
        let word = self.mask_word(&mask);
        let lanes_left = self.out.intrinsic("ctpop", &[word]);
        // A search that one lane makes gets all lanes for its trips.
        let few = if is_search(f, &f[inst]) { self.gang.lanes() / 4 } else { 0 }.max(self.gang.parts + 1);
        let are_many = self.out.compare_bits("ugt", lanes_left, few.into());
        self.out.jump_if(are_many, head);

        let body = f[inst].regions[0];
        let end = f[inst].operands.get(1).filter(|_| f[inst].op == Op::For);
        let used = f.uses(body).chain(end.copied());
        let inputs: BTreeSet<Value> =
            used.filter(|&value| !f.is_defined_in(value, body) && self.uniform(value).is_none()).collect();
        let inputs = Vec::from_iter(inputs);
        let mut spilled = self.spill(&inputs);
        for (regs, &param) in next.iter().zip(&f[body].params) {
            spilled.push(self.spill_as(spilled.len(), regs, param));
        }
        let result_slots = spilled.len()..;
        for (regs, slot) in self.read(kept).iter().zip(result_slots.clone()) {
            self.spill_vectors(slot, regs);
        }

        let of_gang: Vec<Regs> = inputs.iter().map(|input| self.values[input].clone()).collect();
        let finished = self.out.block();
        self.each_bit(word, |this, lane| {
            let own: Vec<Regs> = this.pick(&spilled, lane).into_iter().map(|reg| [reg][..].into()).collect();
            this.values.extend(inputs.iter().copied().zip(own.iter().cloned()));
            let (failed, next_lane) = (this.out.block(), this.out.block());
            let single = Gang { replay: this.gang.replay, ..Gang::single(failed) };
            let gang = std::mem::replace(&mut this.gang, single);
            let results = this.run_loop(inst, &own[inputs.len()..]);
            this.gang = gang;
            results
                .iter()
                .zip(result_slots.clone())
                .for_each(|(result, slot)| this.put_lane(slot, lane, result[0]));
            this.out.jump(next_lane);
            // The lanes that are left come later, so the fault stops them too.
            this.out.start(failed);
            this.gang.survivors.inspect(|&survivors| this.out.set(survivors, lane));
            this.out.jump(finished);
            this.out.start(next_lane);
        });
        self.out.enter(finished);
        self.values.extend(inputs.into_iter().zip(of_gang));
        for ((variables, &result), slot) in kept.iter().zip(&f[inst].results).zip(result_slots) {
            let regs = self.reload(slot, f.ty(result).into());
            self.set_all(variables, &regs);
        }
        self.out.jump(exit);
    }
}
