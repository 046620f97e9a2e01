//! Moves the arithmetic on loaded values up to their loads. All rows of a tile then use an element at once, and it needs no
//! register afterwards.

use std::collections::{HashMap, HashSet};
use trefoil_ir::{Function, Inst, Region, Rewrite, Rewriter, Value, Values};

/// The function must be simplified.
pub fn hasten(f: &Function) -> Function {
    Hastener(Rewriter::new(f)).run()
}

struct Hastener<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for Hastener<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn splice(&mut self, region: Region, arguments: &[Value]) -> Values {
        let old = self.0.old;
        self.0.bind_all(&old[region].params, arguments);
        for inst in order(old, region) {
            self.0.imitate(inst);
            self.copy(inst);
        }
        self.0.values(&old[region].yields)
    }
}

fn order(f: &Function, region: Region) -> Vec<Inst> {
    let (mut loaded, mut positions, mut placed) =
        (HashSet::<Value>::new(), HashMap::<Value, usize>::new(), Vec::new());
    for (own, &inst) in f[region].insts.iter().enumerate() {
        let data = &f[inst];
        let moves = data.op.is_pure() && data.operands.iter().any(|operand| loaded.contains(operand));
        let ready = data.operands.iter().filter_map(|operand| positions.get(operand).copied()).max();
        let position = ready.filter(|_| moves).unwrap_or(own);
        positions.extend(data.results.iter().map(|&result| (result, position)));
        loaded.extend(data.results.iter().filter(|_| moves || data.op.is_access()));
        placed.push((position, inst));
    }
    placed.sort_by_key(|&(position, _)| position);
    placed.into_iter().map(|(_, inst)| inst).collect()
}
