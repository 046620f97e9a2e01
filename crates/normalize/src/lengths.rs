//! Makes the lengths of arrays explicit, so that a back end's array is just an address.

use crate::shadow::Shadows;
use std::collections::HashMap;
use trefoil_ir::{Function, Inst, Op, Rewrite, Rewriter, Scalar, Value};

/// A function in which, once it is simplified, only parameters are asked for their length.
pub(crate) fn carry_lengths(f: Function) -> Function {
    let is_implicit = |inst: Inst| f[inst].op == Op::Len && !f.params().contains(&f[inst].operands[0]);
    if !f.walk(f.body).any(is_implicit) {
        return f;
    }
    Lengths { rewriter: Rewriter::new(&f), lengths: HashMap::new() }.run()
}

struct Lengths<'a> {
    rewriter: Rewriter<'a>,
    /// Of the arrays that a select, a branch or a loop passes on.
    lengths: HashMap<Value, Value>,
}

impl<'a> Rewrite<'a> for Lengths<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        if data.op != Op::Len {
            return self.copy_with_shadows(inst);
        }
        let length = self.shadow(data.operands[0]);
        self.rewriter.bind(data.results[0], length);
    }
}

impl<'a> Shadows<'a> for Lengths<'a> {
    const TYPE: Scalar = Scalar::U64;

    fn is_shadowed(&self, old: Value) -> bool {
        self.rewriter.old.ty(old).is_array()
    }

    fn shadow(&mut self, old: Value) -> Value {
        let array = self.rewriter.value(old);
        self.lengths.get(&old).copied().unwrap_or_else(|| self.rewriter.new.op(Op::Len, &[array]))
    }

    fn bind_shadow(&mut self, old: Value, length: Value) {
        self.lengths.insert(old, length);
    }
}
