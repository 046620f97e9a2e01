//! Cheaper integer division. GPUs have no instruction for it: 32 bits take about 17, and 64 bits far more.
//! NVIDIA's assembler spends those even on a constant divisor.
//!
//! Where the divisor is known earlier than the dividend, its reciprocal is worked out in plain
//! instructions, which then move to the host or out of the loop by themselves.

use super::{
    approximate::{ROUNDER, exactly, hardware},
    has,
    uniform::Uniform,
};
use std::collections::HashMap;
use trefoil_ir::{
    Approximation, Binary, Builder, Compare, Function, Inst, InstData, Op, Region, Rewrite, Rewriter, Scalar,
    Unary, Value,
};
use trefoil_passes::analysis::Ranges;

/// A quotient of this many bits, estimated in floats, errs by less than 3/8.
const ESTIMATED_BITS: i128 = 21;

/// The function must be simplified. Simplify afterwards.
pub fn cheapen(f: &Function, approximates: bool) -> Option<Function> {
    has(f, |inst| matches!(inst.op, Op::Binary(Binary::Div | Binary::Rem))).then(|| {
        let (uniform, ranges) = (Uniform::new(f), Ranges::new(f));
        Divider { rewriter: Rewriter::new(f), uniform, ranges, approximates, done: HashMap::new() }.run()
    })
}

/// A way to the quotient and the remainder of unsigned integers.
type Method = fn(&mut Builder, Value, Value) -> [Value; 2];

struct Divider<'a> {
    rewriter: Rewriter<'a>,
    uniform: Uniform,
    ranges: Ranges,
    approximates: bool,
    /// So that a quotient and a remainder share one branch.
    done: HashMap<(Region, [Value; 2]), [Value; 2]>,
}

impl<'a> Rewrite<'a> for Divider<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        let Some((ty, method)) = self.choose(data) else { return self.copy(inst) };
        let operands = [data.operands[0], data.operands[1]];
        let [n, d] = operands.map(|operand| self.rewriter.value(operand));
        let b = &mut self.rewriter.new;
        let both = self.done.entry((data.parent, operands)).or_insert_with(|| divide(b, n, d, ty, method));
        self.rewriter.bind(data.results[0], both[usize::from(data.op == Op::Binary(Binary::Rem))]);
    }
}

impl Divider<'_> {
    /// The unsigned type to divide in, and how.
    fn choose(&self, inst: &InstData) -> Option<(Scalar, Method)> {
        let f = self.rewriter.old;
        let (Op::Binary(Binary::Div | Binary::Rem), &[n, d]) = (&inst.op, &inst.operands[..]) else {
            return None;
        };
        if f.scalar(n).is_float() || self.uniform.has(f, inst.results[0]) {
            return None;
        }
        let [most_n, most_d] = [n, d].map(|x| self.ranges.of(f, x)).map(|x| x.high.max(-x.low));
        let ty = if most_n.max(most_d) <= u32::MAX.into() { Scalar::U32 } else { Scalar::U64 };
        let is_body = |&region: &Region| f[region].owner.is_some_and(|owner| f[owner].op.is_loop());
        let body = f.ancestors(inst.parent).find(is_body);
        let is_invariant = |value| body.is_some_and(|body| !f.is_defined_in(value, body));
        let is_short = most_n < 1 << 31 || (most_n.max(most_d) <= 1 << 31);
        let method: Method = match ty {
            _ if f.int_constant(d).is_some_and(|d| exact_multiplier(ty, d.unsigned_abs()).is_some()) => {
                by_constant
            }
            _ if self.uniform.has(f, d) && is_short => by_rounded_up_reciprocal,
            _ if self.uniform.has(f, d) || is_invariant(d) => by_rounded_down_reciprocal,
            Scalar::U64 => in_halves_if_small,
            _ if self.approximates && is_invariant(n) => in_floats_if_small,
            _ if f.scalar(n).bits() == 64 => plainly,
            _ => return None,
        };
        Some((ty, method))
    }
}

/// The quotient and the remainder of any integers, by way of their magnitudes in `ty`.
fn divide(b: &mut Builder, n: Value, d: Value, ty: Scalar, method: Method) -> [Value; 2] {
    let own = b.scalar(n);
    let [size_n, size_d] = [n, d].map(|x| {
        if let Some(constant) = b.int_constant(x) {
            return b.int(ty, constant.abs());
        }
        let size = if own.is_signed() { b.unary(Unary::Abs, x) } else { x };
        let size = b.cast(own.unsigned(), size);
        b.cast(ty, size)
    });
    let [quotient, remainder] = method(b, size_n, size_d).map(|size| b.cast(own, size));
    if !own.is_signed() {
        return [quotient, remainder];
    }
    [(quotient, b.binary(Binary::Xor, n, d)), (remainder, n)].map(|(size, sign)| {
        let (is_negative, negated) = (b.compare_int(Compare::Lt, sign, 0), b.unary(Unary::Neg, size));
        b.select(is_negative, negated, size)
    })
}

fn plainly(b: &mut Builder, n: Value, d: Value) -> [Value; 2] {
    [Binary::Div, Binary::Rem].map(|op| b.binary(op, n, d))
}

/// For a divisor whose reciprocal, rounded up to the bits of `ty`, errs too little to change any quotient.
fn exact_multiplier(ty: Scalar, d: u128) -> Option<u128> {
    let shift = d.checked_ilog2()?;
    let power = 1 << (ty.bits() + shift);
    let multiplier = u128::div_ceil(power, d);
    (multiplier * d - power <= 1 << shift).then_some(multiplier)
}

fn by_constant(b: &mut Builder, n: Value, d: Value) -> [Value; 2] {
    let divisor = b.int_constant(d).expect("it was chosen for a constant").unsigned_abs();
    let high = match exact_multiplier(b.scalar(n), divisor).filter(|_| !divisor.is_power_of_two()) {
        Some(multiplier) => b.binary_int(Binary::MulHigh, n, multiplier as i128),
        None => n,
    };
    let quotient = b.binary_int(Binary::Shr, high, divisor.ilog2().into());
    [quotient, rest(b, n, quotient, d)]
}

/// Granlund and Montgomery's multiplier of 33 bits. The sum does not overflow for `n` up to 2^31, and
/// a divisor above that, which comes with a smaller `n`, may as well be 2^31.
fn by_rounded_up_reciprocal(b: &mut Builder, n: Value, d: Value) -> [Value; 2] {
    let ty = b.scalar(n);
    let d = b.binary_int(Binary::Max, d, 1);
    let d = b.binary_int(Binary::Min, d, 1 << 31);
    let wide = b.cast(Scalar::U64, d);
    let below = b.binary_int(Binary::Sub, wide, 1);
    let (width, zeros) = (b.literal(64u64), b.unary(Unary::LeadingZeros, below));
    let shift = b.binary(Binary::Sub, width, zeros);
    let unit = b.literal(1u64 << 32);
    let power = b.binary(Binary::Shl, unit, shift);
    let multiplier = b.binary(Binary::Div, power, wide);
    let multiplier = b.binary_int(Binary::Add, multiplier, 1);

    let [n, d, multiplier, shift] = [n, d, multiplier, shift].map(|x| b.cast(Scalar::U32, x));
    let high = b.binary(Binary::MulHigh, n, multiplier);
    let sum = b.binary(Binary::Add, high, n);
    let quotient = b.binary(Binary::Shr, sum, shift);
    [quotient, rest(b, n, quotient, d)].map(|x| b.cast(ty, x))
}

/// Barrett's estimate, which is right or one too low.
fn by_rounded_down_reciprocal(b: &mut Builder, n: Value, d: Value) -> [Value; 2] {
    let (d, most) = (b.binary_int(Binary::Max, d, 1), b.int(b.scalar(n), -1));
    let multiplier = b.binary(Binary::Div, most, d);
    let estimate = b.binary(Binary::MulHigh, n, multiplier);
    let remainder = rest(b, n, estimate, d);
    let is_low = b.compare(Compare::Ge, remainder, d);
    let (next, less) = (b.binary_int(Binary::Add, estimate, 1), b.binary(Binary::Sub, remainder, d));
    [b.select(is_low, next, estimate), b.binary(Binary::Min, remainder, less)]
}

fn in_halves_if_small(b: &mut Builder, n: Value, d: Value) -> [Value; 2] {
    let either = b.binary(Binary::Or, n, d);
    let upper = b.binary_int(Binary::Shr, either, 32);
    let is_small = b.compare_int(Compare::Eq, upper, 0);
    or_plainly(b, is_small, [n, d], |b, n, d| {
        let [n, d] = [n, d].map(|x| b.cast(Scalar::U32, x));
        plainly(b, n, d).map(|x| b.cast(Scalar::U64, x))
    })
}

/// For a loop of divisors. The rounded estimate is right or one too high.
fn in_floats_if_small(b: &mut Builder, n: Value, d: Value) -> [Value; 2] {
    let least = b.binary_int(Binary::Shr, n, ESTIMATED_BITS);
    let [signed, least] = [d, least].map(|x| b.cast(Scalar::I32, x));
    let is_small = b.compare(Compare::Gt, signed, least);
    or_plainly(b, is_small, [n, d], |b, n, d| {
        let shifted = exactly(b, |b| {
            let [n, d] = [n, d].map(|x| b.cast(Scalar::F32, x));
            let (reciprocal, rounder) = (hardware(b, Approximation::Reciprocal, d), b.literal(ROUNDER));
            b.op(Op::Fma, &[n, reciprocal, rounder])
        });
        let bits = b.op(Op::Bitcast(Scalar::U32), &[shifted]);
        let estimate = b.binary_int(Binary::Sub, bits, ROUNDER.to_bits().into());
        let remainder = rest(b, n, estimate, d);
        let is_high = b.compare(Compare::Ge, remainder, d);
        let (previous, more) = (b.binary_int(Binary::Sub, estimate, 1), b.binary(Binary::Add, remainder, d));
        [b.select(is_high, previous, estimate), b.binary(Binary::Min, remainder, more)]
    })
}

fn or_plainly(b: &mut Builder, applies: Value, [n, d]: [Value; 2], method: Method) -> [Value; 2] {
    let both = b.if_else(applies, |b| method(b, n, d).into(), |b| plainly(b, n, d).into());
    [both[0], both[1]]
}

/// `n - quotient * d`, as one multiply-add if `-d` is known early.
fn rest(b: &mut Builder, n: Value, quotient: Value, d: Value) -> Value {
    let negated = b.unary(Unary::Neg, d);
    let product = b.binary(Binary::Mul, quotient, negated);
    b.binary(Binary::Add, n, product)
}
