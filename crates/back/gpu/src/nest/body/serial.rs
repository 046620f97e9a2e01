//! Turns the parallel loops within an iteration into plain ones, where their order is free.

use crate::nest::reduction::Reduction;
use trefoil_ir::{Function, Inst, Op, Reducer, Rewrite, Rewriter};
use trefoil_passes::reduce;

pub fn serialize_unordered(f: &Function) -> Function {
    Serializer(Rewriter::new(f)).run()
}

/// Emits a `For` in the place of a `Parallel`.
pub fn serialize<'a>(pass: &mut impl Rewrite<'a>, parallel: Inst) {
    let rewriter = pass.rewriter();
    let (old, data) = (rewriter.old, &rewriter.old[parallel]);
    let Op::Parallel(reducers) = &data.op else { panic!("it is no parallel loop") };
    let operands = rewriter.values(&data.operands);
    let params = rewriter.new.begin(&old.types(&data.operands[1..]));
    let terms = pass.splice(data.regions[0], &params[..1]);

    let rewriter = pass.rewriter();
    rewriter.imitate(parallel);
    let (new, running) = (&mut rewriter.new, &params[1..]);
    let mut yields = vec![new.literal(true)];
    for (reducer, at) in Reducer::positions(reducers) {
        yields.extend(reduce::combine(new, reducer, &running[at.clone()], &terms[at]));
    }
    let body = new.end(&yields);
    let results = new.push(Op::For, &operands, &[body]);
    rewriter.bind_all(&data.results, &results);
}

struct Serializer<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for Serializer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.0.old;
        match old[inst].op.is_parallel() && !Reduction::of(old, &old[inst]).is_ordered() {
            true => serialize(self, inst),
            false => self.copy(inst),
        }
    }
}
