//! Shares sums that are equal but written differently, such as `(row + 1) * n - n + col` and `row * n + col`.
//! The rows of a tile then share their loads.

use crate::analysis::{Poly, is_free};
use std::collections::HashMap;
use trefoil_ir::{Binary, Constant, Function, Inst, Op, Rewrite, Rewriter, Scalar, Value};

/// For integers of the size of `signed`. Simplify afterwards.
pub fn share_sums(f: &Function, signed: Scalar) -> Option<Function> {
    let equals = find(f, signed);
    (!equals.is_empty()).then(|| Sharer { rewriter: Rewriter::new(f), equals }.run())
}

/// For each sum that has one, an earlier value with the same bits.
fn find(f: &Function, signed: Scalar) -> HashMap<Inst, Value> {
    let (mut polys, mut latest, mut equals) = (HashMap::new(), HashMap::new(), HashMap::new());
    for inst in f.walk(f.body) {
        let data = &f[inst];
        let &[result] = &data.results[..] else { continue };
        // Polynomials that are equal stay so when their values wrap.
        let operand = |at: usize| match f.int_constant(data.operands[at]) {
            Some(constant) => Poly::from(Constant::int(signed, constant).as_int()),
            None => polys.get(&data.operands[at]).cloned().unwrap_or_else(|| data.operands[at].into()),
        };
        let poly = match data.op {
            _ if !f.scalar(result).is_int() || f.scalar(result).bits() != signed.bits() => None,
            Op::Binary(Binary::Add) => Some(&operand(0) + &operand(1)),
            Op::Binary(Binary::Sub) => Some(&operand(0) - &operand(1)),
            Op::Binary(Binary::Mul) => operand(0).times(&operand(1)),
            _ => is_free(f, data).then(|| operand(0)),
        };
        let Some(poly) = poly.filter(Poly::is_small) else { continue };
        let is_visible =
            |earlier: &&Value| f.ancestors(data.parent).any(|region| region == f.region_of(**earlier));
        match latest.get(&poly).filter(is_visible) {
            Some(&earlier) if matches!(data.op, Op::Binary(Binary::Add | Binary::Sub)) => {
                equals.insert(inst, earlier);
            }
            Some(_) => {}
            None => _ = latest.insert(poly.clone(), result),
        }
        polys.insert(result, poly);
    }
    equals
}

struct Sharer<'a> {
    rewriter: Rewriter<'a>,
    equals: HashMap<Inst, Value>,
}

impl<'a> Rewrite<'a> for Sharer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let Some(&earlier) = self.equals.get(&inst) else { return self.copy(inst) };
        let (result, earlier) = (self.rewriter.old[inst].results[0], self.rewriter.value(earlier));
        let value = self.rewriter.new.cast(self.rewriter.old.scalar(result), earlier);
        self.rewriter.bind(result, value);
    }
}
