//! Types and constants.

use std::fmt;

/// A type that fits a register. Integers carry their sign, so operations need not.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    /// One byte in memory. Stored as 0 or 1; any other byte loads as `true`.
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

impl Scalar {
    /// Every scalar type.
    pub const ALL: [Self; 11] = {
        use Scalar::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
    };

    /// The name in the text form, which is also Rust's.
    pub const fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"][self as usize]
    }

    /// The size in memory.
    pub const fn bytes(self) -> u64 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The bits in a value: one for `bool`.
    pub const fn bits(self) -> u32 {
        if matches!(self, Self::Bool) { 1 } else { self.bytes() as u32 * 8 }
    }

    /// Whether this is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is an integer type, which `bool` is not.
    pub const fn is_int(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The unsigned integer type of the same size in memory.
    pub const fn unsigned(self) -> Self {
        match self.bytes() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The least value of an integer type or `bool`.
    pub const fn min_int(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    /// The greatest value of an integer type or `bool`.
    pub const fn max_int(self) -> i128 {
        self.min_int() + (1 << self.bits()) - 1
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A number or a truth value.
    Scalar(Scalar),
    /// A reference to a whole, flat array. A slice is such a reference with an offset and a length
    /// beside it. An array of records has an element type as wide as the widest field.
    Array(Scalar),
}

impl Type {
    /// The type itself, or an array's element type.
    pub const fn scalar(self) -> Scalar {
        let (Self::Scalar(scalar) | Self::Array(scalar)) = self;
        scalar
    }

    /// Whether this is an array.
    pub const fn is_array(self) -> bool {
        matches!(self, Self::Array(_))
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Array(element) => write!(f, "[{element}]"),
        }
    }
}

/// A scalar value. Two are equal when their types and bits are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    ty: Scalar,
    bits: u64,
}

impl Constant {
    /// The value whose representation is the low bits of `bits`.
    pub const fn from_bits(ty: Scalar, bits: u64) -> Self {
        Self { ty, bits: bits & (u64::MAX >> (64 - ty.bits())) }
    }

    /// `value` in any type: wrapped for an integer, rounded for a float.
    pub fn int(ty: Scalar, value: i128) -> Self {
        match ty {
            Scalar::F32 => (value as f32).into(),
            Scalar::F64 => (value as f64).into(),
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// `value` rounded to a float type.
    pub fn float(ty: Scalar, value: f64) -> Self {
        debug_assert!(ty.is_float());
        if ty == Scalar::F32 { (value as f32).into() } else { value.into() }
    }

    /// The value's type.
    pub const fn ty(self) -> Scalar {
        self.ty
    }

    /// The representation, extended with zeros.
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// The number that an integer or `bool` stands for.
    pub const fn as_int(self) -> i128 {
        let unused = 64 - self.ty.bits();
        if self.ty.is_signed() { ((self.bits << unused) as i64 >> unused) as i128 } else { self.bits as i128 }
    }

    /// The number that a float stands for.
    pub fn as_float(self) -> f64 {
        debug_assert!(self.ty.is_float());
        if self.ty == Scalar::F32 {
            f32::from_bits(self.bits as u32).into()
        } else {
            f64::from_bits(self.bits)
        }
    }
}

macro_rules! constant_from {
    ($($rust:ty => $scalar:ident, $bits:expr;)*) => {$(
        impl From<$rust> for Constant {
            fn from(value: $rust) -> Self {
                Self::from_bits(Scalar::$scalar, $bits(value) as u64)
            }
        }
    )*};
}

constant_from! {
    bool => Bool, u8::from;
    i8 => I8, i64::from;
    i16 => I16, i64::from;
    i32 => I32, i64::from;
    i64 => I64, i64::from;
    u8 => U8, u64::from;
    u16 => U16, u64::from;
    u32 => U32, u64::from;
    u64 => U64, u64::from;
    f32 => F32, f32::to_bits;
    f64 => F64, f64::to_bits;
}

/// An argument, without an array's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sketch {
    /// A number or a truth value.
    Scalar(Constant),
    /// An array of so many bytes.
    Array(u64),
}
