//! Under `math=fast`, replaces divisions, roots and math functions by the hardware's estimates.
//!
//! NaN and the infinities still give what they should. What the host can compute stays as it is.

use super::{has, uniform::Uniform};
use std::f32::consts::{LN_2, LOG2_E, LOG10_2, TAU};
use trefoil_ir::{
    Approximation, Binary, Builder, Compare, Function, Inst, InstData, Math, Op, Rewrite, Rewriter, Scalar,
    ThreadOp, Unary, Value,
};
use trefoil_passes::analysis::power_of_root;

/// Adding this to a smaller number rounds that to an integer, which ends up in the lowest bits.
pub const ROUNDER: f32 = (3 << 22) as f32;
/// What [`TAU`] lacks of a full turn.
const TAU_REST: f32 = (std::f64::consts::TAU - TAU as f64) as f32;
/// The Taylor series of `tanh(x) / x` in `x^2`, from its highest term. It serves below 1/2.
const TANH_SERIES: [f32; 8] = [
    (-929_569.0 / 638_512_875.0f64) as f32,
    21_844.0 / 6_081_075.0,
    -1382.0 / 155_925.0,
    62.0 / 2835.0,
    -17.0 / 315.0,
    2.0 / 15.0,
    -1.0 / 3.0,
    1.0,
];

/// Without `approximates`, this only turns divisions by uniform values into multiplications.
pub fn estimate(f: &Function, approximates: bool) -> Option<Function> {
    has(f, |inst| inst.fast && inst.op.is_pure() && !inst.op.is_cheap())
        .then(|| Estimator { rewriter: Rewriter::new(f), uniform: Uniform::new(f), approximates }.run())
}

struct Estimator<'a> {
    rewriter: Rewriter<'a>,
    uniform: Uniform,
    approximates: bool,
}

impl<'a> Rewrite<'a> for Estimator<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        match self.replacement(data) {
            Some(result) => self.rewriter.bind(data.results[0], result),
            None => self.copy(inst),
        }
    }
}

impl Estimator<'_> {
    fn replacement(&mut self, inst: &InstData) -> Option<Value> {
        let old = self.rewriter.old;
        let &result = inst.results.first().filter(|_| inst.fast && inst.op.is_pure())?;
        let ty = old.scalar(result);
        if !ty.is_float() || self.uniform.has(old, result) {
            return None;
        }
        let x = self.rewriter.values(&inst.operands);
        let b = &mut self.rewriter.new;
        match inst.op {
            // The simplifier has taken the constants whose reciprocals are safe.
            Op::Binary(Binary::Div) if old.constant(inst.operands[1]).is_some() => None,
            Op::Binary(Binary::Div) if self.uniform.has(old, inst.operands[1]) => {
                let one = b.int(ty, 1);
                let reciprocal = b.binary(Binary::Div, one, x[1]);
                Some(b.binary(Binary::Mul, x[0], reciprocal))
            }
            _ if ty != Scalar::F32 || !self.approximates => None,
            Op::Binary(Binary::Div) => Some(self.quotient(x[0], inst.operands[1])),
            Op::Unary(Unary::Sqrt) => Some(hardware(b, Approximation::Sqrt, x[0])),
            Op::Math(function) => math(b, function, &x),
            _ => None,
        }
    }

    fn quotient(&mut self, dividend: Value, old_divisor: Value) -> Value {
        let old = self.rewriter.old;
        let (function, operand, count) = match power_of_root(old, old_divisor) {
            Some((square, count)) => (Approximation::ReciprocalSqrt, square, count),
            None => (Approximation::Reciprocal, old_divisor, 1),
        };
        let operand = self.rewriter.value(operand);
        let b = &mut self.rewriter.new;
        let factor = hardware(b, function, operand);
        (0..count).fold(dividend, |product, _| b.binary(Binary::Mul, product, factor))
    }
}

fn math(b: &mut Builder, function: Math, arguments: &[Value]) -> Option<Value> {
    let x = arguments[0];
    let logarithm = |b: &mut Builder, scale: f32| {
        let log2 = hardware(b, Approximation::Log2, x);
        times(b, log2, scale)
    };
    Some(match function {
        Math::Exp2 => hardware(b, Approximation::Exp2, x),
        Math::Exp => exp2_of_multiple(b, x, LOG2_E),
        Math::Log2 => logarithm(b, 1.0),
        Math::Ln => logarithm(b, LN_2),
        Math::Log10 => logarithm(b, LOG10_2),
        Math::Sin | Math::Cos => {
            // A product's own rounding has already cost about as much as the hardware's will.
            let is_product =
                b.producer(x).is_some_and(|inst| inst.fast && inst.op == Op::Binary(Binary::Mul));
            let angle = if is_product { x } else { within_half_a_turn(b, x) };
            hardware(b, if function == Math::Sin { Approximation::Sin } else { Approximation::Cos }, angle)
        }
        Math::Tanh => tanh(b, x),
        // The library makes a few products of these.
        Math::Powf if b.constant(arguments[1]).is_some_and(|y| is_small_half(y.as_float())) => return None,
        Math::Powf => powf(b, x, arguments[1]),
        _ => return None,
    })
}

fn is_small_half(y: f64) -> bool {
    y.abs() <= 4.0 && (2.0 * y).fract() == 0.0
}

/// The hardware takes any angle, but its error grows with it.
fn within_half_a_turn(b: &mut Builder, angle: Value) -> Value {
    exactly(b, |b| {
        let [per_turn, rounder] = [TAU.recip(), ROUNDER].map(|constant| b.literal(constant));
        let shifted = b.op(Op::Fma, &[angle, per_turn, rounder]);
        let turns = b.binary(Binary::Sub, shifted, rounder);
        [-TAU, -TAU_REST].into_iter().fold(angle, |rest, part| {
            let part = b.literal(part);
            b.op(Op::Fma, &[turns, part, rest])
        })
    })
}

/// `1 - 2 / (e^2x + 1)`, but a series near zero, where that cancels.
fn tanh(b: &mut Builder, x: Value) -> Value {
    let [one, minus_two, half] = [1.0f32, -2.0, 0.5].map(|constant| b.literal(constant));
    let size = b.unary(Unary::Abs, x);
    let power = exp2_of_multiple(b, size, 2.0 * LOG2_E);
    let sum = b.binary(Binary::Add, power, one);
    let reciprocal = hardware(b, Approximation::Reciprocal, sum);
    let far = b.op(Op::Fma, &[reciprocal, minus_two, one]);
    let far = b.binary(Binary::CopySign, far, x);

    let square = b.binary(Binary::Mul, x, x);
    let [highest, lower @ ..] = TANH_SERIES.map(|term| b.literal(term));
    let series = lower.into_iter().fold(highest, |sum, term| b.op(Op::Fma, &[sum, square, term]));
    let near = b.binary(Binary::Mul, x, series);
    let is_near = b.compare(Compare::Lt, size, half);
    b.select(is_near, near, far)
}

/// `2^(y log2 |x|)`, with the signs and the special cases of C99.
fn powf(b: &mut Builder, x: Value, y: Value) -> Value {
    let [zero, one, least, nan] = [0.0, 1.0, f32::NEG_INFINITY, f32::NAN].map(|constant| b.literal(constant));
    let size = b.unary(Unary::Abs, x);
    let log2 = hardware(b, Approximation::Log2, size);
    let exponent = b.binary(Binary::Mul, log2, y);
    let power = hardware(b, Approximation::Exp2, exponent);
    let [is_zeroth, is_of_one] = [(y, zero), (size, one)].map(|(a, c)| b.compare(Compare::Eq, a, c));
    let is_one = b.binary(Binary::Or, is_zeroth, is_of_one);
    let power = b.select(is_one, one, power);

    let half = times(b, y, 0.5);
    let [is_fraction, is_half_fraction] = [y, half].map(|number| {
        let whole = b.unary(Unary::Trunc, number);
        b.compare(Compare::Ne, whole, number)
    });
    let is_odd = b.compare(Compare::Lt, is_fraction, is_half_fraction);
    let signed = b.binary(Binary::CopySign, power, x);
    let power = b.select(is_odd, signed, power);

    let (is_negative, is_finite) = (b.compare(Compare::Lt, x, zero), b.compare(Compare::Gt, x, least));
    let has_no_root = b.binary(Binary::And, is_negative, is_finite);
    let is_undefined = b.binary(Binary::And, has_no_root, is_fraction);
    b.select(is_undefined, nan, power)
}

fn exp2_of_multiple(b: &mut Builder, x: Value, factor: f32) -> Value {
    let exponent = times(b, x, factor);
    hardware(b, Approximation::Exp2, exponent)
}

fn times(b: &mut Builder, x: Value, factor: f32) -> Value {
    let factor = b.literal(factor);
    b.binary(Binary::Mul, x, factor)
}

pub fn hardware(b: &mut Builder, function: Approximation, x: Value) -> Value {
    b.op(ThreadOp::Approximate(function).into(), &[x])
}

/// Builds instructions that rely on each rounding.
pub fn exactly<T>(b: &mut Builder, build: impl FnOnce(&mut Builder) -> T) -> T {
    let fast = std::mem::replace(&mut b.fast, false);
    let built = build(b);
    b.fast = fast;
    built
}
