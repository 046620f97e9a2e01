//! Checks and prints.
//!
//! A failed check stops its lane and all later ones. Earlier lanes go on, since a fault of theirs
//! would come first and replace this one. The function stops when the gang has finished.

use super::{
    function::{Lowering, Service},
    gang::Spilled,
    register::Reg,
};
use crate::abi::Site;
use trefoil_ir::{Inst, Op};

impl Lowering<'_> {
    pub fn check(&mut self, inst: Inst) {
        let operands = &self.f[inst].operands;
        let fails =
            self.vectors(operands[0]).into_iter().map(|holds| self.out.not(holds)).collect::<Vec<_>>();
        let failing = self.active_where(&fails);
        let report = |this: &mut Self| {
            let word = this.mask_word(&failing);
            let (lane, values) = (this.lowest_bit(word), this.spill(&operands[1..]));
            this.report(Service::Fail, inst, &values, lane);
            this.gang.survivors.inspect(|&survivors| this.out.set(survivors, lane));
        };
        if let Some(holds) = self.uniform(operands[0]) {
            let fails = self.out.not(holds);
            let after = self.out.when_rarely(fails);
            report(self);
            self.out.jump(self.gang.skip);
            return self.out.start(after);
        }
        let has_failed = self.any(&failing);
        self.stop_lanes_when(has_failed, report);
    }

    pub fn print(&mut self, inst: Inst) {
        let (values, mask) = (self.spill(&self.f[inst].operands), self.active());
        self.each_lane(&mask, |this, lane| this.report(Service::Print, inst, &values, lane));
    }

    /// Whether faults in an instruction may stop some of the active lanes, and not all.
    pub fn may_thin(&self, inst: Inst) -> bool {
        let (f, data) = (self.f, &self.f[inst]);
        match data.op {
            _ if self.gang.lanes() == 1 => false,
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

    fn survivors(&mut self) -> Reg {
        self.out.get(self.gang.survivors.expect("a gang of several lanes counts them"))
    }

    fn stop_lanes_when(&mut self, has_failed: Reg, first: impl FnOnce(&mut Self)) {
        let mask = self.active();
        let mask = self.variables(&mask);
        let after = self.out.when_rarely(has_failed);
        first(self);
        let survivors = self.survivors();
        let alive = self.lanes_below(survivors);
        let alive = self.active_where(&alive);
        self.set_all(&mask, &alive);
        let goes_on = self.any(&alive);
        self.out.jump_unless(goes_on, self.gang.skip);
        self.out.enter(after);
        self.gang.mask = Some(self.get_all(&mask));
    }

    fn report(&mut self, service: Service, inst: Inst, values: &[Spilled], lane: Reg) {
        let site = self.sites[&Site::of(self.f, inst).expect("it is a check or a print")];
        let values = self.pick(values, lane);
        let values = self.words(&values);
        self.tell(service, &[Reg::word(site), values]);
    }
}
