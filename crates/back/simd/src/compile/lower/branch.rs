//! Branches. Where elements part ways, both arms run, each under its mask.

use super::{Lowering, Number};
use crate::isa::{Opcode, Operand};
use trefoil_ir::{Inst, InstData, Op, Region};

/// An arm with no more instructions than this is not worth a vote on whether any element takes it.
const MAX_UNTESTED: usize = 12;

impl Lowering<'_> {
    pub(super) fn branch(&mut self, inst: Inst) {
        let data = &self.f[inst];
        if self.gang.shapes.diverges(self.f, data) {
            self.diverging_branch(data)
        } else {
            self.uniform_branch(data)
        }
        self.drop_faulted_after(inst);
    }

    /// Lowers an arm, and gives what it yields to the variables.
    fn arm(&mut self, region: Region, results: &[Number]) {
        self.region(region);
        self.code.assign(Self::flows(results, self.all_forms(&self.f[region].yields)));
    }

    fn uniform_branch(&mut self, inst: &InstData) {
        let results = Vec::from_iter(inst.results.iter().map(|&result| self.variable_for(result)));
        let [otherwise, after] = ["else", "after"].map(|name| self.code.label(name));
        self.code.jump_when(self.first(inst.operands[0]).low, false, otherwise);
        self.scoped(|this| this.arm(inst.regions[0], &results));
        self.code.jump_when(super::ONE, true, after);
        self.code.place(otherwise);
        self.scoped(|this| this.arm(inst.regions[1], &results));
        self.code.place(after);
        for (&result, variable) in inst.results.iter().zip(results) {
            let forms = self.read(variable, result);
            self.bind(result, forms);
        }
    }

    fn diverging_branch(&mut self, inst: &InstData) {
        let (holds, outer) = (self.all(inst.operands[0]).low, self.gang.clone());
        let masks = [self.code.both(outer.mask, holds), self.code.op(Opcode::AndNot, outer.mask, holds)];
        let [then, otherwise] = [0, 1].map(|arm| {
            let yields = self.masked_arm(inst, inst.regions[arm], masks[arm]);
            self.gang = outer.clone();
            yields
        });
        for ((&result, a), b) in inst.results.iter().zip(then).zip(otherwise) {
            let chosen = self.code.choose(holds, a, b);
            self.bind(result, chosen);
        }
    }

    fn masked_arm(&mut self, inst: &InstData, region: Region, mask: Operand) -> Vec<Number> {
        let (f, is_untested) = (self.f, self.is_short(region));
        (self.gang.mask, self.gang.has_diverged, self.gang.may_be_empty) = (mask, true, is_untested);
        if is_untested {
            self.region(region);
            return f[region].yields.iter().map(|&value| self.all(value)).collect();
        }
        let results = Vec::from_iter(inst.results.iter().map(|&result| self.variable_for(result)));
        let is_taken = self.code.any(mask);
        self.when(is_taken, |this| this.arm(region, &results));
        results
    }

    fn is_short(&self, region: Region) -> bool {
        let (f, insts) = (self.f, &self.f[region].insts);
        let is_soft = |ty: trefoil_ir::Scalar| ty.is_float() && (ty.bits() > 32 || !self.code.has_floats);
        let is_quick = |inst: &InstData| match inst.op {
            Op::Select | Op::Check(..) => true,
            ref op => {
                op.is_cheap()
                    && !inst.operands.iter().chain(&inst.results).any(|&value| is_soft(f.scalar(value)))
            }
        };
        insts.len() <= MAX_UNTESTED && insts.iter().all(|&inst| is_quick(&f[inst]))
    }
}
