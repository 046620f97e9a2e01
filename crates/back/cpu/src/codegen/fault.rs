//! Checks and prints.
//!
//! A failed check stops its lane and all later ones. Earlier lanes go on, since a fault of theirs
//! would come first and replace this one. The function stops when the gang has finished.
//!
//! That takes much code for each check. So where it can, a gang just gives up at any failed check, and its iterations are
//! *replayed* one by one, with only what decides their faults.

use super::{
    function::{Lowering, Service},
    gang::{Regs, Spilled},
    register::Reg,
};
use trefoil_ir::{Compare, Inst, InstData, Op, Scalar, Value};
use trefoil_passes::analysis::Shape;
use trefoil_runtime::Site;

impl Lowering<'_> {
    pub fn check(&mut self, inst: Inst) {
        let operands = &self.f[inst].operands;
        if let Some(replay) = self.gang.replay {
            let uniform = self.uniform(operands[0]);
            let may_fail = uniform.is_none().then(|| self.may_reach_limit(operands[0])).flatten();
            let passed = may_fail.map(|may_fail| self.out.when_rarely(may_fail));
            let fails = match uniform {
                Some(holds) => self.out.not(holds),
                None => {
                    let failing = self.failing_lanes(operands[0]);
                    self.any(&failing)
                }
            };
            let after = self.out.when_rarely(fails);
            self.out.jump(replay);
            self.out.start(after);
            return passed.into_iter().for_each(|passed| self.out.enter(passed));
        }
        let report = |this: &mut Self, failing: &[Reg]| {
            let word = this.mask_word(failing);
            let (lane, values) = (this.lowest_bit(word), this.spill(&operands[1..]));
            this.report(Service::Fail, inst, &values, lane);
            this.gang.survivors.inspect(|&survivors| this.out.set(survivors, lane));
        };
        if let Some(holds) = self.uniform(operands[0]) {
            let fails = self.out.not(holds);
            let after = self.out.when_rarely(fails);
            let active = self.active();
            report(self, &active);
            self.out.jump(self.gang.skip);
            return self.out.start(after);
        }
        let may_fail = self.may_reach_limit(operands[0]).unwrap_or_else(|| {
            let failing = self.failing_lanes(operands[0]);
            self.any(&failing)
        });
        self.stop_lanes_when(may_fail, |this| {
            let failing = this.failing_lanes(operands[0]);
            let has_failed = this.any(&failing);
            let after = this.out.when(has_failed);
            report(this, &failing);
            this.out.enter(after);
        });
    }

    fn failing_lanes(&mut self, condition: Value) -> Regs {
        let fails: Regs = self.vectors(condition).into_iter().map(|holds| self.out.not(holds)).collect();
        self.active_where(&fails)
    }

    /// Compares an index that was loaded as 32 bits or fewer in that type, which takes fewer registers.
    pub fn narrow_index_is_below(&mut self, test: &InstData) -> Option<Regs> {
        let (Op::Compare(Compare::Lt), &[index, limit]) = (&test.op, &test.operands[..]) else { return None };
        let (Op::Cast(Scalar::U64), &[narrow]) = self.f.expression(index)? else { return None };
        let ty = self.f.scalar(narrow);
        let is_narrow =
            matches!(ty, Scalar::U8 | Scalar::U16 | Scalar::U32) && self.shape(narrow) == Shape::Varying;
        let limit = self.uniform(limit).filter(|_| is_narrow)?;
        let has_room = self.out.compare_bits("ne", limit, 0);
        let last = self.out.binary_bits("sub", limit, 1);
        let last = self.out.intrinsic("umin", &[last, Reg::word(ty.max_int())]);
        let last = self.out.resize(last, ty.bits(), false);
        let [has_room, last] = [has_room, last].map(|scalar| self.out.splat(scalar, self.gang.width));
        let part = |index: Reg| {
            let is_within = self.out.compare("ule", index, last);
            self.out.binary("and", is_within, has_room)
        };
        Some(self.values[&narrow].clone().into_iter().map(part).collect())
    }

    /// For a rising index and one limit, a scalar test of whether any lane might not be below it.
    fn may_reach_limit(&mut self, condition: Value) -> Option<Reg> {
        let (Op::Compare(Compare::Lt), &[index, limit]) = self.f.expression(condition)? else { return None };
        let stride = u32::try_from(self.shape(index).stride()?)
            .ok()
            .filter(|_| self.f.scalar(index) == Scalar::U64)?;
        let (limit, reach) = (self.uniform(limit)?, u64::from(stride) * u64::from(self.gang.lanes() - 1));
        let first_limit = self.out.intrinsic("usub.sat", &[limit, Reg::word(reach)]);
        Some(self.out.compare("uge", self.scalar(index), first_limit))
    }

    pub fn print(&mut self, inst: Inst) {
        let (values, mask) = (self.spill(&self.f[inst].operands), self.active());
        self.each_lane(&mask, |this, lane| this.report(Service::Print, inst, &values, lane));
    }

    /// Whether faults in an instruction may stop some of the active lanes, and not all.
    pub fn may_thin(&self, inst: Inst) -> bool {
        let (f, data) = (self.f, &self.f[inst]);
        match data.op {
            _ if self.gang.lanes() == 1 || self.gang.replay.is_some() => false,
            Op::Check(..) => !self.gang.shapes.is_uniform(data.operands[0]),
            _ if data.regions.is_empty() => false,
            _ if self.gang.shapes.diverges(f, data) => {
                data.regions.iter().any(|&region| f.contains(region, |op| matches!(op, Op::Check(..))))
            }
            _ => data.regions.iter().flat_map(|&region| &f[region].insts).any(|&inner| self.may_thin(inner)),
        }
    }

    /// Takes the lanes that faults have stopped out of the mask, after a branch or a loop.
    pub fn drop_stopped_lanes(&mut self) {
        let has_failed = self.has_failed();
        self.stop_lanes_when(has_failed, |_| {});
    }

    pub fn has_failed(&mut self) -> Reg {
        let survivors = self.survivors();
        self.out.compare_bits("ult", survivors, self.gang.lanes().into())
    }

    /// The active lanes that no fault has stopped.
    pub fn surviving_lanes(&mut self) -> Regs {
        let survivors = self.survivors();
        let alive = self.lanes_below(survivors);
        self.active_where(&alive)
    }

    fn survivors(&mut self) -> Reg {
        self.out.get(self.gang.survivors.expect("a gang of several lanes counts them"))
    }

    fn stop_lanes_when(&mut self, has_failed: Reg, first: impl FnOnce(&mut Self)) {
        let mask = self.active();
        let mask = self.variables(&mask);
        let after = self.out.when_rarely(has_failed);
        first(self);
        let alive = self.surviving_lanes();
        self.set_all(&mask, &alive);
        let goes_on = self.any(&alive);
        self.out.jump_unless(goes_on, self.gang.skip);
        self.out.enter(after);
        self.gang.mask = Some(self.get_all(&mask));
    }

    fn report(&mut self, service: Service, inst: Inst, values: &[Spilled], lane: Reg) {
        let site = self.numbers.sites[&Site::of(self.f, inst).expect("it is a check or a print")];
        let values = self.pick(values, lane);
        let values = self.words(&values);
        self.tell(service, &[Reg::word(site), values]);
    }
}
