//! Puts a check before every access, for IR that no front end vouches for.

use trefoil_ir::{
    Binary, Builder, Compare, FaultKind, Inst, Module, Op, Rewrite, Rewriter, Scalar, Template, Value,
};

/// The module with a check before each access. Simplifying drops those that repeat its own.
pub fn guard_accesses(module: &Module) -> Module {
    Module { functions: module.functions.values().map(|f| Guard(Rewriter::new(f)).run()).collect() }
}

/// Whether an index in units of `ty` lies within an array, and the array's length in those units.
pub(crate) fn is_inside(b: &mut Builder, array: Value, index: Value, ty: Scalar) -> (Value, Value) {
    let mut length = b.op(Op::Len, &[array]);
    let per_element = b.scalar(array).bytes() / ty.bytes();
    if per_element > 1 {
        length = b.binary_int(Binary::Mul, length, per_element.into());
    }
    (b.compare(Compare::Lt, index, length), length)
}

struct Guard<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for Guard<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.0.old;
        let data = &old[inst];
        if data.op.is_access() {
            let (array, index) = (self.0.value(data.operands[0]), self.0.value(data.operands[1]));
            let b = &mut self.0.new;
            let (is_inside, length) = is_inside(b, array, index, old.accessed_type(data));
            let text = Template::interleaved(&["index out of bounds: the len is ", " but the index is ", ""]);
            b.check(FaultKind::Index, is_inside, text, &[length, index]);
        }
        self.copy(inst);
    }
}
