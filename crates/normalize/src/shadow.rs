//! Lets a second value, a *shadow*, follow a value through selects, branches and loops.

use trefoil_ir::{Inst, Op, Rewrite, Scalar, Type, Value, Values};

/// A pass that keeps shadows of some values of the old function.
pub(crate) trait Shadows<'a>: Rewrite<'a> {
    /// The type of the shadows.
    const TYPE: Scalar;

    /// Whether a result needs a shadow.
    fn is_shadowed(&self, old: Value) -> bool;

    /// The shadow of a value that may become such a result.
    fn shadow(&mut self, old: Value) -> Value;

    /// Says what a value's shadow is.
    fn bind_shadow(&mut self, old: Value, shadow: Value);

    /// Copies any instruction. Where it passes values on, it passes their shadows on as well.
    fn copy_with_shadows(&mut self, inst: Inst) {
        let old = self.rewriter().old;
        let data = &old[inst];
        let positions: Vec<usize> =
            (0..data.results.len()).filter(|&at| self.is_shadowed(data.results[at])).collect();
        if positions.is_empty() || !matches!(data.op, Op::Select | Op::If | Op::Scope | Op::Loop | Op::For) {
            return self.copy(inst);
        }
        if let (Op::Select, &[condition, a, b]) = (&data.op, &data.operands[..]) {
            let operands = [self.rewriter().value(condition), self.shadow(a), self.shadow(b)];
            let shadow = self.rewriter().new.op(Op::Select, &operands);
            self.bind_shadow(data.results[0], shadow);
            return self.copy(inst);
        }

        // Operands, parameters and yields all end with one entry for each result.
        let shadowed = |values: &[Value]| -> Values {
            positions.iter().map(|at| values[values.len() - data.results.len() + at]).collect()
        };
        let carried = |values: &[Value]| if data.op.is_loop() { shadowed(values) } else { Values::new() };
        let mut operands = self.rewriter().values(&data.operands);
        operands.extend(carried(&data.operands).into_iter().map(|value| self.shadow(value)));
        let mut regions = Vec::new();
        for &region in &data.regions {
            let (own, with_shadow) = (&old[region].params, carried(&old[region].params));
            let types = [old.types(own), vec![Type::Scalar(Self::TYPE); with_shadow.len()]].concat();
            let params = self.rewriter().new.begin(&types);
            let (params, shadows) = params.split_at(own.len());
            with_shadow.iter().zip(shadows).for_each(|(&param, &shadow)| self.bind_shadow(param, shadow));
            let mut yields = self.splice(region, params);
            yields.extend(shadowed(&old[region].yields).into_iter().map(|value| self.shadow(value)));
            regions.push(self.rewriter().new.end(&yields));
        }
        self.rewriter().imitate(inst);
        let results = self.rewriter().new.push(data.op.clone(), &operands, &regions);
        let (results, shadows) = results.split_at(data.results.len());
        self.rewriter().bind_all(&data.results, results);
        shadowed(&data.results).iter().zip(shadows).for_each(|(&old, &shadow)| self.bind_shadow(old, shadow));
    }
}
