//! The program's outermost loops, and what they store.

use super::{Lowering, Parameter};
use crate::{
    graph::Op,
    plan::{Extent, Place, Region, Scope},
};
use indexmap::IndexMap;
use trefoil_ir::{Binary, Type, Value};

impl Lowering<'_, '_> {
    pub(super) fn levels(&mut self) {
        let mut steps: Vec<(usize, Place)> = self
            .plan
            .homes
            .iter()
            .enumerate()
            .filter_map(|(step, home)| Some((step, home.clone()?)))
            .collect();
        // A loop of reductions needs all values of rank 0 that are less deep.
        steps.sort_by_key(|(step, home)| {
            let is_reduction = matches!(self.outline.steps[*step].op, Op::Reduce(..));
            let level = std::cmp::Reverse(self.plan.names.level(home.scope));
            (level, !home.indices.is_empty(), self.plan.traits[*step].depth, !is_reduction)
        });
        let mut scopes: IndexMap<Scope, Vec<(usize, Place)>> = IndexMap::new();
        steps.into_iter().for_each(|(step, home)| scopes.entry(home.scope).or_default().push((step, home)));
        for (scope, steps) in scopes {
            let (last, home) = steps.last().expect("it holds a step").clone();
            self.as_step(last, |this| {
                steps.iter().for_each(|&(step, _)| this.allocate(step));
                match this.plan.names.region(scope).clone() {
                    Region::Nest(_, shape) => this.nest(&home, &shape, &steps),
                    Region::Lines(..) => this.scan(last, &home),
                    _ => this.compute_and_store(&steps),
                }
            });
        }
    }

    fn nest(&mut self, place: &Place, shape: &[Extent], steps: &[(usize, Place)]) {
        let mut is_flat = vec![false; self.outline.steps.len()];
        for (at, step) in self.outline.steps.iter().enumerate() {
            let is_read =
                step.op == Op::Load || self.plan.homes[at].as_ref().is_some_and(|home| home != place);
            let keeps_order = step.op.is_elementwise()
                || matches!(&step.op, Op::Reshape(runs) if runs.len() == 1)
                || matches!(&step.op, Op::Axes(axes) if axes.is_empty());
            is_flat[at] = is_read || keeps_order && step.inputs.iter().all(|&input| is_flat[input]);
        }
        if shape.len() > 1 && steps.iter().all(|&(step, _)| is_flat[step]) {
            // No step asks for a single counter, so one loop serves for all axes.
            let (count, whole) = (self.elements_in(shape), self.plan.names.flat(&place.indices, shape));
            return self.parallel(&[count], |this, counters| {
                this.indices.insert(&this.b, whole, counters[0]);
                this.compute_and_store(steps);
            });
        }
        self.each_index(place.scope, shape, |this| this.compute_and_store(steps));
    }

    /// Parallel loops that give a scope its counters.
    pub(super) fn each_index(&mut self, scope: Scope, shape: &[Extent], body: impl FnOnce(&mut Self)) {
        let ends: Vec<Value> = shape.iter().map(|&extent| self.extent(extent)).collect();
        self.parallel(&ends, |this, counters| {
            this.counters
                .extend(counters.iter().enumerate().map(|(axis, &counter)| ((scope, axis), counter)));
            body(this);
        });
    }

    fn parallel(&mut self, ends: &[Value], body: impl FnOnce(&mut Self, &[Value])) {
        let zero = self.b.literal(0_u64);
        let is_loop = |this: &Self, end: Value| this.b.int_constant(end) != Some(1);
        // Even a single element gets a loop, so that it is computed on the device.
        let has_loop: Vec<bool> = match ends.iter().any(|&end| is_loop(self, end)) {
            true => ends.iter().map(|&end| is_loop(self, end)).collect(),
            false => (0..ends.len()).map(|axis| axis == 0).collect(),
        };
        let index = self.b.ty(zero);
        let counters: Vec<Value> = has_loop
            .iter()
            .map(|&has_loop| if has_loop { self.b.begin(&[index])[0] } else { zero })
            .collect();
        body(self, &counters);
        for (&end, _) in ends.iter().zip(has_loop).filter(|&(_, has_loop)| has_loop).rev() {
            let region = self.b.end(&[]);
            self.b.push(trefoil_ir::Op::Parallel(Vec::new()), &[zero, end], &[region]);
        }
    }

    fn compute_and_store(&mut self, steps: &[(usize, Place)]) {
        // All loads come first, as devices merge those best.
        let values: Vec<Value> = steps.iter().map(|(step, home)| self.element(*step, home)).collect();
        steps.iter().zip(values).for_each(|((step, home), value)| self.store(*step, home, value));
    }

    pub(super) fn store(&mut self, step: usize, place: &Place, value: Value) {
        let mut arrays = self.outputs_of(step);
        if arrays.is_empty() {
            arrays.extend(self.arrays.get(&step));
        }
        for array in arrays {
            let position = self.position(step, place);
            self.b.store(array, position, value);
        }
    }

    /// Finds room for a step, unless it is a single value.
    fn allocate(&mut self, step: usize) {
        let shape = self.plan.extents.shape(self.outline, step);
        let array = match self.outputs_of(step).first() {
            Some(&output) => output,
            None if shape.is_empty() => return,
            None => {
                let count = self.elements_in(&shape);
                let array = self.b.op(trefoil_ir::Op::Alloc(self.outline.steps[step].ty), &[count]);
                self.b.set_name(array, format!("step{}", step + 1));
                array
            }
        };
        self.arrays.insert(step, array);
    }

    fn outputs_of(&mut self, step: usize) -> Vec<Value> {
        let (outputs, ty) = (&self.outline.outputs, Type::Array(self.outline.steps[step].ty));
        let own = (0..outputs.len()).filter(|&nth| outputs[nth] == step);
        own.map(|nth| self.parameter(Parameter::Output(nth), ty)).collect()
    }

    fn elements_in(&mut self, shape: &[Extent]) -> Value {
        let extents: Vec<Value> = shape.iter().map(|&extent| self.extent(extent)).collect();
        extents.into_iter().reduce(|a, b| self.b.binary(Binary::Mul, a, b)).expect("it has an axis")
    }
}
