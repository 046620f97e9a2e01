//! Branches and sequential loops. Where lanes may part ways, all paths run, each under its mask.

use super::{
    arithmetic::Operands,
    function::Lowering,
    gang::Regs,
    register::{Name, Reg, Ty},
    writer::{Block, Variable},
};
use trefoil_ir::{Binary, Compare, Inst, InstData, Op, Region, Value};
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

    fn all_shaped_like(&mut self, values: &[Value], targets: &[Value]) -> Vec<Regs> {
        values.iter().zip(targets).map(|(&value, &target)| self.shaped_like(value, target)).collect()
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

    fn assign(&mut self, variables: &[Vec<Variable>], values: &[Regs]) {
        variables.iter().zip(values).for_each(|(variables, regs)| self.set_all(variables, regs));
    }

    fn read(&mut self, variables: &[Vec<Variable>]) -> Vec<Regs> {
        variables.iter().map(|variables| self.get_all(variables)).collect()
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
            if self.is_harmless(inst.regions[arm]) {
                return self.arm(inst, arm);
            }
            let (results, is_taken) = (self.zeroed_variables(&inst.results), self.any(&masks[arm]));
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

    pub fn sequential_loop(&mut self, inst: Inst) {
        let (f, outer) = (self.f, self.gang.clone());
        let (data, body) = (&f[inst], &f[f[inst].regions[0]]);
        let is_counted = data.op == Op::For;
        let (params, initial) =
            (&body.params[is_counted.into()..], &data.operands[2 * usize::from(is_counted)..]);
        let (diverges, thins) = (self.gang.shapes.diverges(f, data), self.may_thin(inst));

        let first = self.all_shaped_like(initial, params);
        let carried: Vec<_> = first.iter().map(|regs| self.variables(regs)).collect();
        // Lanes that have left run on with junk, and only their results are kept from it.
        let results = match diverges {
            true => {
                self.all_shaped_like(initial, &data.results).iter().map(|regs| self.variables(regs)).collect()
            }
            false => carried.clone(),
        };
        let (mark, exit) = (self.mark(data.regions[0]), self.out.block());
        let counter = is_counted.then(|| {
            let start = self.shaped_like(data.operands[0], body.params[0]);
            let enters = self.is_before_end(data, &start);
            self.leave_unless(&[enters], exit);
            self.variables(&start)
        });
        let mask = (diverges || thins).then(|| self.active()).map(|mask| self.variables(&mask));

        let head = self.out.loop_head();
        if let Some(mask) = &mask {
            self.gang.mask = Some(self.get_all(mask));
        }
        if diverges {
            self.gang.skip = exit;
        }
        let current = self.read(&carried);
        self.values.extend(params.iter().copied().zip(current));
        if let Some(counter) = &counter {
            let index = self.get_all(counter);
            self.values.insert(body.params[0], index);
        }
        self.region(data.regions[0]);

        let next = self.all_shaped_like(&body.yields[1..], params);
        self.assign(&carried, &next);
        if diverges {
            for (variables, &next) in results.iter().zip(&body.yields[1..]) {
                let (next, kept) = (self.vectors(next), self.get_all(variables));
                let blended = self.blend(&next, &kept);
                self.set_all(variables, &blended);
            }
        }
        self.release(mark, &body.yields[1..]);
        let again = match f.expression(body.yields[0]) {
            // A uniform half is then a plain branch.
            Some((Op::Binary(Binary::And), both)) if f.region_of(body.yields[0]) == data.regions[0] => both,
            _ => &body.yields[..1],
        };
        let mut conditions = self.all_shaped_like(again, again);
        if let Some(counter) = &counter {
            let step = |&index: &Reg| {
                let one = self.out.constant(index.ty, 1);
                self.out.arithmetic(Binary::Add, Operands::of_type(f.scalar(body.params[0])), index, one)
            };
            let next: Regs = self.values[&body.params[0]].clone().iter().map(step).collect();
            self.set_all(counter, &next);
            conditions.push(self.is_before_end(data, &next));
        }
        self.leave_unless(&conditions, exit);
        if let Some(mask) = &mask {
            let active = self.active();
            self.set_all(mask, &active);
        }
        self.out.jump(head);

        self.out.start(exit);
        self.gang = outer;
        let last = self.read(&results);
        for ((&result, &param), regs) in data.results.iter().zip(params).zip(last) {
            let regs = match self.shape(param).stride() {
                Some(stride) if !diverges && self.shape(result) == Shape::Varying => {
                    self.spread(regs[0], stride)
                }
                _ => regs,
            };
            self.values.insert(result, regs);
        }
        if thins {
            self.drop_stopped_lanes();
        }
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
}
