//! Branches. Where lanes may part ways, both arms run, each under its mask.

use super::{
    function::Lowering,
    gang::Regs,
    register::{Name, Reg, Ty},
    writer::Variable,
};
use trefoil_ir::{Inst, InstData, Op, Region, Value};
use trefoil_passes::analysis::Shape;

/// An arm with no more instructions than this is not worth a test for an empty mask.
const MAX_UNTESTED: usize = 16;

impl Lowering<'_> {
    pub fn branch(&mut self, inst: Inst) {
        let data = &self.f[inst];
        let condition = self.uniform(data.operands[0]);
        if let Some(Reg { name: Name::Int(holds), .. }) = condition {
            let results = self.arm(data, usize::from(holds == 0));
            return self.values.extend(data.results.iter().copied().zip(results));
        }
        let outer = self.gang.clone();
        let results = match condition {
            Some(condition) => self.uniform_branch(data, condition),
            None => self.diverging_branch(data),
        };
        self.values.extend(data.results.iter().copied().zip(results));
        self.gang = outer;
        if self.may_thin(inst) {
            self.drop_stopped_lanes();
        }
    }

    /// Lowers one arm, and returns its yields in the form of the results.
    fn arm(&mut self, inst: &InstData, arm: usize) -> Vec<Regs> {
        let region = inst.regions[arm];
        self.region(region);
        self.all_shaped_like(&self.f[region].yields, &inst.results)
    }

    fn zeroed_variables(&mut self, like: &[Value]) -> Vec<Vec<Variable>> {
        let zeroed = |&value: &Value| {
            let ty = Ty::from(self.f.ty(value));
            let (width, parts) =
                if self.shape(value) == Shape::Varying { (self.gang.width, self.gang.parts) } else { (1, 1) };
            self.variables(&vec![Reg::zero(self.out.vector_of(ty, width)); parts as usize])
        };
        like.iter().map(zeroed).collect()
    }

    fn uniform_branch(&mut self, inst: &InstData, condition: Reg) -> Vec<Regs> {
        let (results, mask, after) =
            (self.zeroed_variables(&inst.results), self.gang.mask.clone(), self.out.block());
        let otherwise = self.out.when(condition);
        for (arm, next) in [otherwise, after].into_iter().enumerate() {
            self.gang.mask.clone_from(&mask);
            let yields = self.arm(inst, arm);
            self.assign(&results, &yields);
            self.out.jump(after);
            self.out.start(next);
        }
        self.read(&results)
    }

    fn diverging_branch(&mut self, inst: &InstData) -> Vec<Regs> {
        let holds = self.vectors(inst.operands[0]);
        let fails: Regs = holds.iter().map(|&holds| self.out.not(holds)).collect();
        let masks = [self.active_where(&holds), self.active_where(&fails)];
        let [then, otherwise] = [0, 1].map(|arm| {
            self.gang.mask = Some(masks[arm].clone());
            // A fault in the first arm stops later lanes of the second too.
            let may_stop_lanes = self.gang.replay.is_none()
                && self.f.contains(inst.regions[0], |op| matches!(op, Op::Check(..)));
            if arm == 1 && may_stop_lanes {
                self.gang.mask = Some(self.surviving_lanes());
            }

            if self.is_harmless(inst.regions[arm]) {
                return self.arm(inst, arm);
            }
            let (results, mask) = (self.zeroed_variables(&inst.results), self.active());
            let is_taken = self.any(&mask);
            let is_rare =
                self.f[inst.regions[arm]].insts.iter().any(|&inner| matches!(self.f[inner].op, Op::Call(_)));
            let after = if is_rare { self.out.when_rarely(is_taken) } else { self.out.when(is_taken) };
            self.gang.skip = after;
            let yields = self.arm(inst, arm);
            self.assign(&results, &yields);
            self.out.enter(after);
            self.read(&results)
        });
        let choose = |(a, b): (Regs, Regs)| {
            (0..a.len()).map(|part| self.out.select(holds[part], a[part], b[part])).collect()
        };
        then.into_iter().zip(otherwise).map(choose).collect()
    }

    /// Whether a region is short, and does nothing if no lane is active.
    fn is_harmless(&self, region: Region) -> bool {
        let insts = &self.f[region].insts;
        let is_masked = |inst: &InstData| self.gang.shapes.access_stride(inst) == Some(1);
        insts.len() <= MAX_UNTESTED
            && insts.iter().map(|&inst| &self.f[inst]).all(|inst| match inst.op {
                Op::Load(_) | Op::Store => is_masked(inst),
                _ => inst.op.is_cheap(),
            })
    }
}
