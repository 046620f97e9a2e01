//! Replaces operations on floats by integer arithmetic, for devices that lack them or round them otherwise.

mod bits;

pub use bits::floats_as_bits;

use std::collections::HashMap;
use trefoil_ir::{Builder, Function, Inst, InstData, Op, Rewrite, Rewriter, Scalar};

/// Inlines soft float for the chosen instructions. Simplify afterwards.
///
/// Floats keep their types, and are still loaded, stored and selected. Math functions, reducers and `Accumulate`
/// stay as they are, so expand those first.
pub fn soften_floats(f: &Function, is_chosen: impl Fn(&InstData) -> bool) -> Function {
    let key = |inst: &InstData| Some((inst.op.clone(), f.scalar(*inst.operands.first()?)));
    let (mut definitions, mut chosen) = (HashMap::new(), HashMap::new());
    for inst in f.walk(f.body).filter(|&inst| f[inst].op.is_pure() && is_chosen(&f[inst])) {
        if let Some(key) = key(&f[inst]) {
            definitions.entry(key.clone()).or_insert_with_key(|(op, ty)| trefoil_math::soft_float(op, *ty));
            chosen.insert(inst, key);
        }
    }
    Softener { rewriter: Rewriter::new(f), definitions: &definitions, chosen }.run()
}

struct Softener<'a> {
    rewriter: Rewriter<'a>,
    definitions: &'a HashMap<(Op, Scalar), Option<Function>>,
    chosen: HashMap<Inst, (Op, Scalar)>,
}

impl<'a> Rewrite<'a> for Softener<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let (data, definitions) = (&self.rewriter.old[inst], self.definitions);
        let Some(definition) = self.chosen.get(&inst).and_then(|key| definitions[key].as_ref()) else {
            return self.copy(inst);
        };
        // The copies keep the place of the instruction that they stand for.
        let operands = self.rewriter.values(&data.operands);
        let spent = Builder::new("", data.loc.clone());
        let mut inner = Rewriter::into_builder(definition, std::mem::replace(&mut self.rewriter.new, spent));
        inner.bind_all(definition.params(), &operands);
        for step in definition[definition.body].insts.iter().map(|&step| &definition[step]) {
            let operands = inner.values(&step.operands);
            let result = inner.new.op(step.op.clone(), &operands);
            inner.bind(step.results[0], result);
        }
        let results = inner.values(&definition[definition.body].yields);
        self.rewriter.new = inner.new;
        self.rewriter.bind_all(&data.results, &results);
    }
}
