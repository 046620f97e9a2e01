//! Works out 32-bit arithmetic on bytes and shorts in 16 bits, where its results fit. A vector then holds twice as many.

use crate::analysis::Ranges;
use std::collections::HashMap;
use trefoil_ir::{
    Binary, Definition, Function, Inst, InstData, Op, Rewrite, Rewriter, Scalar, Unary, Value, Values,
};

/// Fewer operations would not make up for the conversions.
const MIN_OPERATIONS: usize = 3;

/// The function must be simplified. Simplify afterwards.
pub fn shorten(f: &Function) -> Option<Function> {
    f.walk(f.body).any(|inst| is_extension(f, &f[inst])).then_some(())?;
    let (ranges, mut chosen) = (Ranges::new(f), HashMap::new());
    for inst in f.walk(f.body) {
        if let Some(ty) = short_type(f, &ranges, &chosen, &f[inst]) {
            chosen.insert(inst, ty);
        }
    }
    (chosen.len() >= MIN_OPERATIONS).then(|| Shortener { rewriter: Rewriter::new(f), chosen }.run())
}

fn is_extension(f: &Function, inst: &InstData) -> bool {
    matches!(inst.op, Op::Cast(Scalar::I32 | Scalar::U32)) && f.scalar(inst.operands[0]).bits() <= 16
}

/// A select's condition is none.
fn numbers(inst: &InstData) -> &[Value] {
    &inst.operands[usize::from(inst.op == Op::Select)..]
}

fn short_type(
    f: &Function,
    ranges: &Ranges,
    chosen: &HashMap<Inst, Scalar>,
    inst: &InstData,
) -> Option<Scalar> {
    use Binary::*;
    let second = inst.operands.get(1).and_then(|&second| f.int_constant(second));
    let sees_high_bits = match inst.op {
        Op::Binary(Add | Sub | Mul | And | Or | Xor) | Op::Unary(Unary::Neg) | Op::Select => false,
        Op::Binary(Min | Max) | Op::Unary(Unary::Abs) | Op::Compare(_) => true,
        Op::Binary(Shl | Shr) if matches!(second, Some(0..16)) => true,
        Op::Binary(Div | Rem) if matches!(second, Some(1..)) => true,
        _ => return None,
    };
    let is_short = |&value: &Value| match f[value].definition {
        Definition::Result(producer, _) => chosen.contains_key(&producer) || is_extension(f, &f[producer]),
        _ => false,
    };
    let is_fit = |value: &Value| {
        matches!(f.scalar(*value), Scalar::I32 | Scalar::U32)
            && (is_short(value) || f.constant(*value).is_some())
    };
    let operands = Some(numbers(inst))
        .filter(|operands| operands.iter().all(is_fit) && operands.iter().any(is_short))?;
    let whole = inst.results.iter().chain(operands.iter().filter(|_| sees_high_bits));
    let fits = |&ty: &Scalar| whole.clone().all(|&value| ranges.of(f, value).fits(ty));
    [Scalar::I16, Scalar::U16]
        .into_iter()
        .filter(|ty| ty.is_signed() || inst.op != Op::Unary(Unary::Abs))
        .find(fits)
}

struct Shortener<'a> {
    rewriter: Rewriter<'a>,
    chosen: HashMap<Inst, Scalar>,
}

impl<'a> Rewrite<'a> for Shortener<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let Some(&ty) = self.chosen.get(&inst) else { return self.copy(inst) };
        let old = self.rewriter.old;
        let data = &old[inst];
        let (operands, new) = (self.rewriter.values(&data.operands), &mut self.rewriter.new);
        let operands: Values = operands
            .iter()
            .map(|&x| if new.scalar(x) == Scalar::Bool { x } else { new.cast(ty, x) })
            .collect();
        let short = new.op(data.op.clone(), &operands);
        let result = new.cast(old.scalar(data.results[0]), short);
        self.rewriter.bind(data.results[0], result);
    }
}
