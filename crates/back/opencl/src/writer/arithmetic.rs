//! The expressions of pure operations.
//!
//! Operands are variables or literals, so they may be repeated. An expression has the IR's result
//! once it is assigned to a variable of the result's type.

use super::types::{from_bits, literal, mask, name, to_bits, word};
use trefoil_ir::{Approximation, Binary, Compare, Constant, Scalar, Unary};

pub fn unary(op: Unary, ty: Scalar, x: &str, fast: bool) -> String {
    let (bits, width) = (to_bits(ty, x), ty.bits());
    match op {
        // These may change a NaN, but GPUs fold them into the next instruction.
        Unary::Neg if ty.is_float() && fast => format!("-{x}"),
        Unary::Abs if ty.is_float() && fast => format!("fabs({x})"),
        Unary::Neg if ty.is_float() => from_bits(ty, &format!("{bits} ^ {}", sign_bit(ty))),
        Unary::Abs if ty.is_float() => from_bits(ty, &format!("{bits} & ~{}", sign_bit(ty))),
        Unary::Neg => format!("-{bits}"),
        Unary::Abs => format!("{x} < 0 ? -{bits} : {bits}"),
        Unary::Not if ty == Scalar::Bool => format!("!{x}"),
        Unary::Not => format!("~{x}"),
        Unary::Sqrt => format!("sqrt({x})"),
        Unary::Floor => format!("floor({x})"),
        Unary::Ceil => format!("ceil({x})"),
        Unary::Trunc => format!("trunc({x})"),
        Unary::RoundEven => format!("rint({x})"),
        Unary::CountOnes => format!("popcount({bits})"),
        Unary::LeadingZeros => format!("{x} == 0 ? {width} : clz({bits}) - {}", word(ty).bits() - width),
        Unary::TrailingZeros => format!("{x} == 0 ? {width} : popcount(~{bits} & ({bits} - 1))"),
    }
}

pub fn binary(op: Binary, ty: Scalar, a: &str, b: &str) -> String {
    let plain = |symbol| format!("{a} {symbol} {b}");
    let wrapping = |symbol| {
        let may_overflow = ty.is_int() && ty != word(ty);
        if may_overflow { format!("({0}){a} {symbol} ({0}){b}", name(word(ty))) } else { plain(symbol) }
    };
    match op {
        Binary::Add => wrapping("+"),
        Binary::Sub => wrapping("-"),
        Binary::Mul => wrapping("*"),
        Binary::Div if ty.is_float() => plain("/"),
        Binary::Div => format!("{a} / {}", safe_divisor(ty, a, b)),
        Binary::Rem => format!("{a} % {}", safe_divisor(ty, a, b)),
        Binary::MulHigh if ty.bytes() >= 4 => format!("mul_hi({a}, {b})"),
        Binary::MulHigh => format!("({}) >> {}", wrapping("*"), ty.bits()),
        Binary::And => plain("&"),
        Binary::Or => plain("|"),
        Binary::Xor => plain("^"),
        Binary::Shl => format!("{} << ({b} & {})", to_bits(ty, a), ty.bits() - 1),
        Binary::Shr => format!("{a} >> ({b} & {})", ty.bits() - 1),
        Binary::Min if ty.is_int() => format!("{a} < {b} ? {a} : {b}"),
        Binary::Max if ty.is_int() => format!("{a} > {b} ? {a} : {b}"),
        Binary::Min | Binary::Max | Binary::MinNan | Binary::MaxNan => float_extreme(op, ty, a, b),
        Binary::CopySign => {
            let (a, b, sign) = (to_bits(ty, a), to_bits(ty, b), sign_bit(ty));
            from_bits(ty, &format!("({a} & ~{sign}) | ({b} & {sign})"))
        }
    }
}

/// Dividing by 1 gives just what the IR asks for where C's division is undefined.
fn safe_divisor(ty: Scalar, a: &str, b: &str) -> String {
    if !ty.is_signed() {
        return format!("({b} == 0 ? 1 : {b})");
    }
    let least = literal(Constant::int(ty, ty.min_int()));
    format!("(({b} == 0) | (({a} == {least}) & ({b} == -1)) ? 1 : {b})")
}

/// `fmin` and `fmax` promise nothing of zeros, or of signalling NaNs.
fn float_extreme(op: Binary, ty: Scalar, a: &str, b: &str) -> String {
    let (beats, merge_signs) =
        if matches!(op, Binary::Min | Binary::MinNan) { ("<", "|") } else { (">", "&") };
    let tie = from_bits(ty, &format!("{} {merge_signs} {}", to_bits(ty, a), to_bits(ty, b)));
    let nan = if matches!(op, Binary::MinNan | Binary::MaxNan) { a } else { b };
    format!("{a} == {b} ? {tie} : ({a} {beats} {b}) | ({nan} != {nan}) ? {a} : {b}")
}

fn sign_bit(ty: Scalar) -> String {
    mask(ty, 1 << (ty.bits() - 1))
}

pub fn compare(op: Compare, a: &str, b: &str) -> String {
    let symbol = match op {
        Compare::Eq => "==",
        Compare::Ne => "!=",
        Compare::Lt => "<",
        Compare::Le => "<=",
        Compare::Gt => ">",
        Compare::Ge => ">=",
    };
    format!("{a} {symbol} {b}")
}

/// Whether a float is below zero, or above it. NVIDIA's compiler would turn `x < 0 ? x : 0` into a
/// minimum, which gives -0 for -0.
pub fn has_sign(ty: Scalar, x: &str, is_negative: bool) -> String {
    let smallest = mask(ty, u64::from(is_negative) << (ty.bits() - 1) | 1);
    let infinity = if ty == Scalar::F32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() };
    format!("{} - {smallest} < {}", to_bits(ty, x), mask(ty, infinity))
}

pub fn cast(from: Scalar, to: Scalar, x: &str) -> String {
    let converted = format!("({}){x}", name(to));
    if !from.is_float() || to.is_float() {
        return converted;
    }
    // Both limits are 0 or a power of two, and so exact.
    let [low, high] = [to.min_int(), to.max_int() + 1].map(|limit| literal(Constant::int(from, limit)));
    let [least, most] = [to.min_int(), to.max_int()].map(|limit| literal(Constant::int(to, limit)));
    let otherwise = if to.is_signed() { format!("{x} == {x} ? {least} : 0") } else { least };
    format!("{x} >= {high} ? {most} : {x} > {low} ? {converted} : {otherwise}")
}

pub fn approximate(function: Approximation, x: &str) -> String {
    let name = match function {
        Approximation::Reciprocal => "recip",
        Approximation::ReciprocalSqrt => "rsqrt",
        Approximation::Sqrt => "sqrt",
        Approximation::Exp2 => "exp2",
        Approximation::Log2 => "log2",
        Approximation::Sin => "sin",
        Approximation::Cos => "cos",
    };
    format!("native_{name}({x})")
}
