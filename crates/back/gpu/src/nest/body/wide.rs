//! Makes an iteration take its indices in 64 bits, in which addresses are plainly linear.

use super::Order;
use std::collections::HashMap;
use trefoil_ir::{Builder, Function, Inst, Op, Rewrite, Rewriter, Scalar, Value};

/// The last `axes` parameters become `u64`, extended by their own sign, and stand in this order.
pub fn widen_indices(f: &Function, axes: usize, order: Order) -> Function {
    let mut rewriter = Rewriter::into_builder(f, Builder::new(f.name.clone(), f.loc.clone()));
    let (params, indices) = f.params().split_at(f.params().len() - axes);
    let declare = |(&param, &mutable): (&Value, &bool)| rewriter.new.param(f.ty(param), mutable);
    let mut arguments: Vec<Value> = params.iter().zip(&f.mutable).map(declare).collect();
    let mut arranged = indices.to_vec();
    order.arrange(&mut arranged);
    let wide: HashMap<Value, Value> =
        arranged.iter().map(|&index| (index, rewriter.new.param(Scalar::U64, false))).collect();
    arguments.extend(indices.iter().map(|index| rewriter.new.cast(f.scalar(*index), wide[index])));

    let mut widener = Widener { rewriter, wide };
    let terms = widener.splice(f.body, &arguments);
    let mut widened = widener.rewriter.new.finish(&terms);
    widened.overlapping = f.overlapping;
    widened
}

struct Widener<'a> {
    rewriter: Rewriter<'a>,
    /// The new parameter for each old index.
    wide: HashMap<Value, Value>,
}

impl<'a> Rewrite<'a> for Widener<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        match (&data.op, data.operands.first().and_then(|operand| self.wide.get(operand))) {
            (&Op::Cast(to), Some(&wide)) if to.is_int() => {
                let value = self.rewriter.new.cast(to, wide);
                self.rewriter.bind(data.results[0], value);
            }
            _ => self.copy(inst),
        }
    }
}
