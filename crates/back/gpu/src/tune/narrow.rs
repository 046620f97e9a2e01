//! Does 64-bit arithmetic in 32 bits, where the upper half is known or is not needed.
//!
//! The lower half of a sum or product depends on lower halves alone. So each such instruction gets a
//! twin of 32 bits, and whichever of the two is not used goes with the dead code. An index into a short
//! array is always the twin's: the access is in bounds, so the upper half is zero.

use std::collections::HashMap;
use trefoil_ir::{
    Binary, Function, Inst, InstData, Op, Rewrite, Rewriter, Scalar, ThreadOp, Unary, Value, Values,
};
use trefoil_passes::analysis::Ranges;

/// The largest constant that is added to an index after it was extended, where it becomes part of the address.
const MAX_OFFSET: u32 = 1 << 19;

/// The function must be simplified. Simplify afterwards.
pub fn narrow(f: &Function, short_arrays: bool) -> Function {
    Narrower { rewriter: Rewriter::new(f), ranges: Ranges::new(f), short_arrays, halves: HashMap::new() }
        .run()
}

/// The lower half of an integer, as a `u32` plus a constant. Neighbouring indices share their base.
#[derive(Clone, Copy)]
struct Half {
    base: Value,
    offset: u32,
}

struct Narrower<'a> {
    rewriter: Rewriter<'a>,
    ranges: Ranges,
    short_arrays: bool,
    /// By values of the old function.
    halves: HashMap<Value, Half>,
}

impl<'a> Rewrite<'a> for Narrower<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        if let Some(half) = self.twin(data) {
            self.halves.insert(data.results[0], half);
        }
        let are_small = |values: &[Value]| values.iter().all(|&value| self.is_wide_but_small(value));
        let results = match data.op {
            _ if self.indexes_short_array(data) => self.access(data),
            Op::For if are_small(&data.operands[..2]) => self.count(inst),
            Op::Compare(_) if are_small(&data.operands) => self.on_lower_halves(data),
            Op::Cast(to) if to.is_float() && are_small(&data.operands) => self.on_lower_halves(data),
            Op::Cast(to) if to.is_int() && to.bits() <= 32 && self.is_wide(data.operands[0]) => {
                self.on_lower_halves(data)
            }
            _ if data.op.is_pure()
                && self.halves.contains_key(&data.results[0])
                && are_small(&data.results) =>
            {
                let lower = self.lower(data.results[0]);
                Values::from_slice(&[self.rewriter.new.cast(old.scalar(data.results[0]), lower)])
            }
            _ => return self.copy(inst),
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}

impl Narrower<'_> {
    fn is_wide(&self, value: Value) -> bool {
        let ty = self.rewriter.old.ty(value);
        ty == Scalar::U64.into() || ty == Scalar::I64.into()
    }

    fn is_wide_but_small(&self, value: Value) -> bool {
        self.is_wide(value) && self.ranges.of(self.rewriter.old, value).fits(Scalar::U32)
    }

    fn half(&mut self, value: Value) -> Half {
        if let Some(constant) = self.rewriter.old.int_constant(value) {
            return Half { base: self.rewriter.new.literal(0u32), offset: constant as u32 };
        }
        self.halves.get(&value).copied().unwrap_or_else(|| {
            let whole = self.rewriter.value(value);
            Half { base: self.rewriter.new.cast(Scalar::U32, whole), offset: 0 }
        })
    }

    fn lower(&mut self, value: Value) -> Value {
        match self.half(value) {
            Half { base, offset: 0 } => base,
            Half { base, offset } => self.rewriter.new.binary_int(Binary::Add, base, offset.into()),
        }
    }

    fn twin(&mut self, inst: &InstData) -> Option<Half> {
        use Binary::*;
        let old = self.rewriter.old;
        let is_long = |value: Value| {
            !old.ty(value).is_array() && old.scalar(value).is_int() && old.scalar(value).bits() >= 32
        };
        let &result = inst.results.first().filter(|&&result| inst.op.is_pure() && is_long(result))?;
        let x = &inst.operands;
        let constant = x.get(1).and_then(|&value| old.int_constant(value));
        let is_short_count = |count| {
            let range = self.ranges.of(old, count);
            range.low >= 0 && range.high < 32
        };
        let is_wide = self.is_wide(result);
        let has_twin = match (&inst.op, constant) {
            (Op::Cast(_), _) if is_long(x[0]) => return Some(self.half(x[0])),
            (&Op::Binary(op @ (Add | Sub)), _) => return self.sum(op, [x[0], x[1]], is_wide),
            (Op::Binary(Mul), Some(factor)) => return self.scaled(x[0], factor as u32, is_wide),
            (Op::Binary(Shl), Some(count @ 0..32)) => return self.scaled(x[0], 1 << count, is_wide),
            _ if !is_wide => false,
            (Op::Binary(Mul | And | Or | Xor) | Op::Unary(Unary::Neg | Unary::Not) | Op::Select, _) => true,
            (Op::Binary(Shl), _) => is_short_count(x[1]),
            (Op::Binary(Shr), _) => is_short_count(x[1]) && self.is_wide_but_small(x[0]),
            (Op::Binary(Min | Max | Div | Rem), _) => x.iter().all(|&value| self.is_wide_but_small(value)),
            _ => false,
        };
        has_twin.then(|| Half { base: self.on_lower_halves(inst)[0], offset: 0 })
    }

    fn sum(&mut self, op: Binary, terms: [Value; 2], is_wide: bool) -> Option<Half> {
        let [a, b] = terms.map(|term| self.half(term));
        let offset =
            a.offset.wrapping_add(if op == Binary::Add { b.offset } else { b.offset.wrapping_neg() });
        (is_wide || offset != 0).then(|| Half { base: self.rewriter.new.binary(op, a.base, b.base), offset })
    }

    fn scaled(&mut self, value: Value, factor: u32, is_wide: bool) -> Option<Half> {
        let Half { base, offset } = self.half(value);
        (is_wide || offset != 0).then(|| Half {
            base: self.rewriter.new.binary_int(Binary::Mul, base, factor.into()),
            offset: offset.wrapping_mul(factor),
        })
    }

    fn on_lower_halves(&mut self, inst: &InstData) -> Values {
        let operand = |&value: &Value| match self.is_wide(value) {
            true => self.lower(value),
            false => self.rewriter.value(value),
        };
        let operands: Values = inst.operands.iter().map(operand).collect();
        self.rewriter.new.push(inst.op.clone(), &operands, &[])
    }

    fn indexes_short_array(&self, inst: &InstData) -> bool {
        let is_access = inst.op.is_access() || matches!(inst.op, Op::Thread(ThreadOp::LoadOnce(_)));
        let is_local = |array| matches!(self.rewriter.old.expression(array), Some((Op::Thread(_), _)));
        is_access && (self.short_arrays || is_local(inst.operands[0]))
    }

    fn access(&mut self, inst: &InstData) -> Values {
        let old = self.rewriter.old;
        let (base, offset) = match self.half(inst.operands[1]) {
            Half { base, offset } if (offset as i32).unsigned_abs() <= MAX_OFFSET => (base, offset as i32),
            _ => (self.lower(inst.operands[1]), 0),
        };
        // The base may lie a little outside the array: below zero, or for bytes above 2^31.
        let is_bytes = old.scalar(*inst.operands.get(2).unwrap_or_else(|| &inst.results[0])).bytes() == 1;
        let ty = if is_bytes && offset < 0 { Scalar::U32 } else { Scalar::I32 };
        let mut operands = self.rewriter.values(&inst.operands);
        let b = &mut self.rewriter.new;
        let base = b.cast(ty, base);
        let base = b.cast(Scalar::U64, base);
        operands[1] = b.binary_int(Binary::Add, base, offset.into());
        b.push(inst.op.clone(), &operands, &[])
    }

    /// A `For` with a counter of 32 bits.
    fn count(&mut self, inst: Inst) -> Values {
        let old = self.rewriter.old;
        let (data, body) = (&old[inst], old[inst].regions[0]);
        let mut operands = self.rewriter.values(&data.operands);
        (0..2).for_each(|at| operands[at] = self.lower(data.operands[at]));
        let mut arguments = self.rewriter.new.begin(&self.rewriter.new.types(&operands[1..]));
        arguments[0] = self.rewriter.new.cast(old.scalar(data.operands[0]), arguments[0]);
        let yields = self.splice(body, &arguments);
        let region = self.rewriter.new.end(&yields);
        self.rewriter.imitate(inst);
        self.rewriter.new.push(Op::For, &operands, &[region])
    }
}
