//! The spelling of types and constants.

use trefoil_ir::{Constant, Scalar};

/// The type of a variable.
pub fn name(ty: Scalar) -> &'static str {
    match ty {
        Scalar::Bool => "bool",
        Scalar::I8 => "char",
        Scalar::I16 => "short",
        Scalar::I32 => "int",
        Scalar::I64 => "long",
        Scalar::U8 => "uchar",
        Scalar::U16 => "ushort",
        Scalar::U32 => "uint",
        Scalar::U64 => "ulong",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
    }
}

/// The type of an element or a kernel's parameter. C's conversions turn any byte but 0 into `true`.
pub fn stored(ty: Scalar) -> &'static str {
    name(if ty == Scalar::Bool { Scalar::U8 } else { ty })
}

/// What asks for a float's register in inline PTX.
pub fn register_class(ty: Scalar) -> &'static str {
    if ty == Scalar::F32 { "f" } else { "d" }
}

/// The unsigned type that holds this one, and that C does not promote to `int`. Its arithmetic wraps.
pub fn word(ty: Scalar) -> Scalar {
    if ty.bytes() == 8 { Scalar::U64 } else { Scalar::U32 }
}

/// The representation of `x` as a [`word`], extended with zeros.
pub fn to_bits(ty: Scalar, x: &str) -> String {
    match name(word(ty)) {
        word if ty.is_float() => format!("as_{word}({x})"),
        word if ty.is_signed() && ty.bytes() < 4 => format!("({word})({}){x}", name(ty.unsigned())),
        word => format!("({word}){x}"),
    }
}

/// The value whose representation is the low bits of a [`word`].
pub fn from_bits(ty: Scalar, bits: &str) -> String {
    if ty.is_float() { format!("as_{}({bits})", name(ty)) } else { format!("({})({bits})", stored(ty)) }
}

/// An expression of exactly this type and value, which binds at least as tightly as a cast.
pub fn literal(constant: Constant) -> String {
    let (ty, number) = (constant.ty(), constant.as_int());
    let suffix = if ty.bytes() == 8 { "L" } else { "" };
    match ty {
        Scalar::Bool => (number != 0).to_string(),
        Scalar::F32 | Scalar::F64 => float_literal(constant),
        _ if ty.bytes() < 4 => format!("({}){number}", name(ty)),
        _ if !ty.is_signed() => format!("{number}U{suffix}"),
        // C has no negative literals, and this one's magnitude does not fit.
        _ if number == ty.min_int() => format!("({}{suffix} - 1)", number + 1),
        _ if number < 0 => format!("({number}{suffix})"),
        _ => format!("{number}{suffix}"),
    }
}

/// Hexadecimal, since compilers need not round decimals correctly.
fn float_literal(constant: Constant) -> String {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    let (ty, number) = (constant.ty(), constant.as_float());
    if !number.is_finite() {
        return from_bits(ty, &mask(ty, constant.bits()));
    }
    let bits = number.abs().to_bits();
    let (leading, exponent) = match (bits >> FRACTION_BITS) as i32 {
        0 if bits == 0 => (0, 0),
        0 => (0, -1022),
        biased => (1, biased - 1023),
    };
    let digits = format!("{leading}.{:013x}", bits % (1 << FRACTION_BITS));
    let suffix = if ty == Scalar::F32 { "f" } else { "" };
    let magnitude = format!("0x{}p{exponent}{suffix}", digits.trim_end_matches('0').trim_end_matches('.'));
    if number.is_sign_negative() { format!("(-{magnitude})") } else { magnitude }
}

/// Bits as a literal of this type's [`word`].
pub fn mask(ty: Scalar, bits: u64) -> String {
    format!("{bits:#x}{}", if ty.bytes() == 8 { "UL" } else { "U" })
}
