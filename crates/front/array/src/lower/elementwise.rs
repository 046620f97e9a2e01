//! The arithmetic of one element.

use crate::{Function, function::extreme};
use trefoil_ir::{Binary, Builder, Compare, Constant, FaultKind, Math, Op, Scalar, Template, Unary, Value};

pub fn apply(b: &mut Builder, function: Function, operands: &[Value]) -> Value {
    let (x, y) = (operands[0], operands[operands.len().min(2) - 1]);
    let ty = b.scalar(y);
    let float = |b: &mut Builder, single: f32, double: f64| {
        b.literal(if ty == Scalar::F32 { Constant::from(single) } else { double.into() })
    };
    match function {
        Function::Unary(op) if !op.accepts(ty) => x,
        Function::Unary(op) => b.unary(op, x),
        Function::Binary(op @ (Binary::Min | Binary::Max)) => b.binary(extreme(op, ty), x, y),
        Function::Binary(op @ (Binary::Div | Binary::Rem)) => divide(b, op, x, y),
        Function::Binary(op) => b.binary(op, x, y),
        Function::Compare(op) => b.compare(op, x, y),
        Function::Math(math) => b.op(Op::Math(math), operands),
        Function::MulAdd => b.op(Op::Fma, operands),
        Function::Select => b.op(Op::Select, operands),
        Function::Clamp => {
            let raised = b.binary(extreme(Binary::Max, ty), x, y);
            b.binary(extreme(Binary::Min, ty), raised, operands[2])
        }
        Function::Signum => signum(b, x),
        Function::Recip => {
            let one = b.int(ty, 1);
            b.binary(Binary::Div, one, x)
        }
        Function::Fract => {
            let whole = b.unary(Unary::Trunc, x);
            b.binary(Binary::Sub, x, whole)
        }
        Function::ToDegrees => {
            let factor = float(b, 1_f32.to_degrees(), 1_f64.to_degrees());
            b.binary(Binary::Mul, x, factor)
        }
        Function::ToRadians => {
            let factor = float(b, 1_f32.to_radians(), 1_f64.to_radians());
            b.binary(Binary::Mul, x, factor)
        }
        Function::Log => {
            let [x, base] = [x, y].map(|value| b.op(Op::Math(Math::Ln), &[value]));
            b.binary(Binary::Div, x, base)
        }
        Function::DivEuclid => {
            let ratio = divide(b, Binary::Div, x, y);
            let quotient = if ty.is_float() { b.unary(Unary::Trunc, ratio) } else { ratio };
            let (remainder, step) = (divide(b, Binary::Rem, x, y), signum(b, y));
            let (is_negative, lowered) =
                (b.compare_int(Compare::Lt, remainder, 0), b.binary(Binary::Sub, quotient, step));
            b.select(is_negative, lowered, quotient)
        }
        Function::RemEuclid => {
            let (remainder, step) =
                (divide(b, Binary::Rem, x, y), apply(b, Function::Unary(Unary::Abs), &[y]));
            let (is_negative, raised) =
                (b.compare_int(Compare::Lt, remainder, 0), b.binary(Binary::Add, remainder, step));
            b.select(is_negative, raised, remainder)
        }
        Function::IsNan => b.compare(Compare::Ne, x, x),
        Function::IsFinite | Function::IsInfinite => {
            let (magnitude, infinity) = (b.unary(Unary::Abs, x), float(b, f32::INFINITY, f64::INFINITY));
            b.compare(
                if function == Function::IsFinite { Compare::Lt } else { Compare::Eq },
                magnitude,
                infinity,
            )
        }
    }
}

pub fn cast(b: &mut Builder, ty: Scalar, x: Value) -> Value {
    match (b.scalar(x), ty) {
        (_, Scalar::Bool) => b.compare_int(Compare::Ne, x, 0),
        (Scalar::Bool, _) if ty.is_float() => {
            let number = b.cast(Scalar::I32, x);
            b.cast(ty, number)
        }
        _ => b.cast(ty, x),
    }
}

pub fn power(b: &mut Builder, base: Value, exponent: Value) -> Value {
    let ty = b.scalar(base);
    if ty.is_float() {
        let exponent = b.cast(Scalar::I32, exponent);
        return b.op(Op::Math(Math::Powi), &[base, exponent]);
    }
    let (zero, width, unused) = (b.literal(0_u64), b.literal(64_u64), b.unary(Unary::LeadingZeros, exponent));
    let (bits, one) = (b.binary(Binary::Sub, width, unused), b.int(ty, 1));
    b.for_range([zero, bits], &[one, base], |b, bit, carried| {
        let &[product, square] = carried else { unreachable!("two are carried") };
        let rest = b.binary(Binary::Shr, exponent, bit);
        let lowest = b.binary_int(Binary::And, rest, 1);
        let (is_set, more) = (b.compare_int(Compare::Ne, lowest, 0), b.binary(Binary::Mul, product, square));
        vec![b.select(is_set, more, product), b.binary(Binary::Mul, square, square)]
    })[0]
}

fn signum(b: &mut Builder, x: Value) -> Value {
    let ty = b.scalar(x);
    let one = b.int(ty, 1);
    if ty.is_float() {
        let (is_nan, sign) = (b.compare(Compare::Ne, x, x), b.binary(Binary::CopySign, one, x));
        return b.select(is_nan, x, sign);
    }
    let at_most_one = b.binary(Binary::Min, x, one);
    b.binary_int(Binary::Max, at_most_one, ty.min_int().max(-1))
}

/// `/` or `%`, with Rust's faults.
fn divide(b: &mut Builder, op: Binary, x: Value, y: Value) -> Value {
    let ty = b.scalar(x);
    if ty.is_float() {
        return b.op(if op == Binary::Div { Op::Binary(op) } else { Op::Math(Math::Fmod) }, &[x, y]);
    }
    let [by_zero, overflow] = match op {
        Binary::Div => ["attempt to divide by zero", "attempt to divide with overflow"],
        _ => [
            "attempt to calculate the remainder with a divisor of zero",
            "attempt to calculate the remainder with overflow",
        ],
    };
    let is_nonzero = b.compare_int(Compare::Ne, y, 0);
    b.check(FaultKind::Division, is_nonzero, Template::interleaved(&[by_zero]), &[]);
    if ty.is_signed() {
        let tests = [b.compare_int(Compare::Ne, x, ty.min_int()), b.compare_int(Compare::Ne, y, -1)];
        let fits = b.binary(Binary::Or, tests[0], tests[1]);
        b.check(FaultKind::Division, fits, Template::interleaved(&[overflow]), &[]);
    }
    b.binary(op, x, y)
}
