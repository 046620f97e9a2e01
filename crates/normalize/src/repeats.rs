//! Gives equal pure expressions one value, and changes nothing else.
//!
//! A running best must adopt the very value that it compares. A front end may well compute that twice.

use std::collections::HashMap;
use trefoil_ir::{Function, Inst, Op, Rewrite, Rewriter, Value, Values};

pub(crate) fn share(f: &Function) -> Function {
    Sharer { rewriter: Rewriter::new(f), known: HashMap::new() }.run()
}

struct Sharer<'a> {
    rewriter: Rewriter<'a>,
    known: HashMap<(Op, Values, bool), Value>,
}

impl<'a> Rewrite<'a> for Sharer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        if !data.op.is_pure() {
            return self.copy(inst);
        }
        let (key, new) =
            ((data.op.clone(), self.rewriter.values(&data.operands), data.fast), &self.rewriter.new);
        match self.known.get(&key).filter(|&&earlier| new.open_regions().contains(&new.region_of(earlier))) {
            Some(&earlier) => self.rewriter.bind(data.results[0], earlier),
            None => {
                self.copy(inst);
                self.known.insert(key, self.rewriter.value(data.results[0]));
            }
        }
    }
}
