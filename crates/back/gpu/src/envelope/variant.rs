//! The changes that batches need to a nest. Each adds parameters after the nest's own.

use std::collections::HashMap;
use trefoil_envelope::with_stored_terms;
use trefoil_ir::{Function, Inst, Rewrite, Rewriter, Value};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The arrays that come once more, for another window.
    pub twins: Vec<usize>,
    /// The accesses that go to those, with the twin's position among all parameters.
    pub redirected: Vec<(Inst, usize)>,
    /// Whether it is also one [`with_stored_terms`].
    pub stores_terms: bool,
}

impl Variant {
    /// It needs a large stack.
    pub fn apply(&self, nest: &Function) -> Function {
        let mut rewriter = Rewriter::new(nest);
        let mut params = rewriter.values(nest.params()).to_vec();
        for &twin in &self.twins {
            params.push(rewriter.new.param(nest.ty(nest.params()[twin]), nest.mutable[twin]));
        }
        let arrays = self.redirected.iter().map(|&(access, param)| (access, params[param])).collect();
        let changed = Changer { rewriter, arrays }.run();
        if self.stores_terms { with_stored_terms(&changed) } else { changed }
    }
}

struct Changer<'a> {
    rewriter: Rewriter<'a>,
    arrays: HashMap<Inst, Value>,
}

impl<'a> Rewrite<'a> for Changer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        let Some(&array) = self.arrays.get(&inst) else { return self.copy(inst) };
        let mut operands = self.rewriter.values(&data.operands);
        operands[0] = array;
        let results = self.rewriter.new.push(data.op.clone(), &operands, &[]);
        self.rewriter.bind_all(&data.results, &results);
    }
}
