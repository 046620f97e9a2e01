//! The results of arithmetic, for the interpreter and for constant folding alike.
//!
//! [`pure`] evaluates one operation. The other functions look an operation up once, as a function
//! on the [bits](Constant::bits) of its operands, for callers that run it many times. They give
//! `None` for a type that the operation is not defined on.

pub use crate::fixed_order::FixedOrder;
use crate::{Binary, Compare, Constant, Op, Scalar, Unary};

/// An operation on the bits of one value.
pub type UnaryFn = fn(u64) -> u64;
/// An operation on the bits of two values.
pub type BinaryFn = fn(u64, u64) -> u64;
/// An operation on the bits of three values.
pub type TernaryFn = fn(u64, u64, u64) -> u64;

/// The result of `Unary`, `Binary`, `Compare`, `Fma`, `Select`, `Cast`, `Bitcast` or `Interior`. Any
/// other operation gives `None`.
pub fn pure(op: &Op, operands: &[Constant]) -> Option<Constant> {
    let (ty, bits) = match (op, operands) {
        (&Op::Unary(op), [x]) => (x.ty(), unary(op, x.ty())?(x.bits())),
        (&Op::Binary(op), [a, b]) => (a.ty(), binary(op, a.ty())?(a.bits(), b.bits())),
        (&Op::Compare(op), [a, b]) => (Scalar::Bool, compare(op, a.ty())(a.bits(), b.bits())),
        (Op::Fma, [a, b, c]) => (a.ty(), fma(a.ty())?(a.bits(), b.bits(), c.bits())),
        (Op::Select, [condition, a, b]) => (a.ty(), if condition.bits() != 0 { a.bits() } else { b.bits() }),
        (&Op::Cast(ty), [x]) => (ty, cast(x.ty(), ty)?(x.bits())),
        (&Op::Bitcast(ty), [x]) => (ty, x.bits()),
        (Op::Interior, [index, start, end]) => {
            (Scalar::Bool, (start.as_int()..end.as_int()).contains(&index.as_int()).into())
        }
        _ => return None,
    };
    Some(Constant::from_bits(ty, bits))
}

/// A Rust type that stands for a [`Scalar`].
trait Native: Copy {
    fn decode(bits: u64) -> Self;
    fn encode(self) -> u64;
}

macro_rules! native {
    ($($ty:ty: |$bits:ident| $decode:expr, |$value:ident| $encode:expr;)*) => {$(
        impl Native for $ty {
            #[inline(always)]
            fn decode($bits: u64) -> Self {
                $decode
            }

            #[inline(always)]
            fn encode(self) -> u64 {
                let $value = self;
                $encode
            }
        }
    )*};
}

native! {
    bool: |bits| bits != 0, |x| x.into();
    i8: |bits| bits as i8, |x| (x as u8).into();
    i16: |bits| bits as i16, |x| (x as u16).into();
    i32: |bits| bits as i32, |x| (x as u32).into();
    i64: |bits| bits as i64, |x| x as u64;
    u8: |bits| bits as u8, |x| x.into();
    u16: |bits| bits as u16, |x| x.into();
    u32: |bits| bits as u32, |x| x.into();
    u64: |bits| bits, |x| x;
    f32: |bits| f32::from_bits(bits as u32), |x| x.to_bits().into();
    f64: |bits| f64::from_bits(bits), |x| x.to_bits();
}

/// Evaluates the arm for a scalar type, with `$native` naming the matching Rust type.
macro_rules! by_type {
    ($ty:expr, $native:ident, int => $int:expr, float => $float:expr, bool => $bool:expr $(,)?) => {
        by_type!(@arms $ty, $native,
            I8 i8 $int, I16 i16 $int, I32 i32 $int, I64 i64 $int,
            U8 u8 $int, U16 u16 $int, U32 u32 $int, U64 u64 $int,
            F32 f32 $float, F64 f64 $float, Bool bool $bool)
    };
    (@arms $ty:expr, $native:ident, $($scalar:ident $rust:ident $arm:expr),*) => {
        match $ty {$(
            Scalar::$scalar => {
                #[allow(dead_code)]
                type $native = $rust;
                $arm
            }
        )*}
    };
}

/// Turns a function on values of `$native` into one on their bits.
macro_rules! on_bits {
    ($native:ident, |$($operand:ident),*| $result:expr) => {
        |$($operand),*| {
            $(let $operand = $native::decode($operand);)*
            Native::encode($result)
        }
    };
}

/// `Op::Unary` on this type.
pub fn unary(op: Unary, ty: Scalar) -> Option<UnaryFn> {
    if !op.accepts(ty) {
        return None;
    }
    let function: UnaryFn = by_type!(ty, T,
        int => match op {
            Unary::Neg => on_bits!(T, |x| x.wrapping_neg()),
            Unary::Not => on_bits!(T, |x| !x),
            Unary::Abs => on_bits!(T, |x| x.max(x.wrapping_neg())),
            Unary::CountOnes => on_bits!(T, |x| x.count_ones()),
            Unary::LeadingZeros => on_bits!(T, |x| x.leading_zeros()),
            Unary::TrailingZeros => on_bits!(T, |x| x.trailing_zeros()),
            _ => return None,
        },
        float => match op {
            Unary::Neg => on_bits!(T, |x| -x),
            Unary::Abs => on_bits!(T, |x| x.abs()),
            Unary::Sqrt => on_bits!(T, |x| x.sqrt()),
            Unary::Floor => on_bits!(T, |x| x.floor()),
            Unary::Ceil => on_bits!(T, |x| x.ceil()),
            Unary::Trunc => on_bits!(T, |x| x.trunc()),
            Unary::RoundEven => on_bits!(T, |x| x.round_ties_even()),
            _ => return None,
        },
        bool => on_bits!(T, |x| !x),
    );
    Some(function)
}

/// The better of two floats. `total_cmp` puts -0 below +0, which Rust's `min` does not promise.
macro_rules! extreme {
    ($a:ident, $b:ident, $is_better:ident, nan_wins: $nan_wins:literal) => {{
        let unordered = $a.is_nan() || $b.is_nan();
        let first = if unordered { $a.is_nan() == $nan_wins } else { $a.total_cmp(&$b).$is_better() };
        if first { $a } else { $b }
    }};
}

/// `Op::Binary` on this type.
pub fn binary(op: Binary, ty: Scalar) -> Option<BinaryFn> {
    if !op.accepts(ty) {
        return None;
    }
    let function: BinaryFn = match op {
        Binary::And => |a, b| a & b,
        Binary::Or => |a, b| a | b,
        Binary::Xor => |a, b| a ^ b,
        _ => by_type!(ty, T,
            int => match op {
                Binary::Add => on_bits!(T, |a, b| a.wrapping_add(b)),
                Binary::Sub => on_bits!(T, |a, b| a.wrapping_sub(b)),
                Binary::Mul => on_bits!(T, |a, b| a.wrapping_mul(b)),
                Binary::Div => on_bits!(T, |a, b| a.checked_div(b).unwrap_or(a)),
                Binary::Rem => on_bits!(T, |a, b| a.checked_rem(b).unwrap_or(0)),
                Binary::MulHigh => on_bits!(T, |a, b| (i128::from(a).wrapping_mul(b.into()) >> T::BITS) as T),
                Binary::Shl => on_bits!(T, |a, b| a.wrapping_shl(b.encode() as u32)),
                Binary::Shr => on_bits!(T, |a, b| a.wrapping_shr(b.encode() as u32)),
                Binary::Min => on_bits!(T, |a, b| a.min(b)),
                Binary::Max => on_bits!(T, |a, b| a.max(b)),
                _ => return None,
            },
            float => match op {
                Binary::Add => on_bits!(T, |a, b| a + b),
                Binary::Sub => on_bits!(T, |a, b| a - b),
                Binary::Mul => on_bits!(T, |a, b| a * b),
                Binary::Div => on_bits!(T, |a, b| a / b),
                Binary::Min => on_bits!(T, |a, b| extreme!(a, b, is_le, nan_wins: false)),
                Binary::Max => on_bits!(T, |a, b| extreme!(a, b, is_ge, nan_wins: false)),
                Binary::MinNan => on_bits!(T, |a, b| extreme!(a, b, is_le, nan_wins: true)),
                Binary::MaxNan => on_bits!(T, |a, b| extreme!(a, b, is_ge, nan_wins: true)),
                Binary::CopySign => on_bits!(T, |a, b| a.copysign(b)),
                _ => return None,
            },
            bool => return None,
        ),
    };
    Some(function)
}

/// `Op::Compare` on this type.
pub fn compare(op: Compare, ty: Scalar) -> BinaryFn {
    fn on<T: Native + PartialOrd>(op: Compare) -> BinaryFn {
        match op {
            Compare::Eq => on_bits!(T, |a, b| a == b),
            Compare::Ne => on_bits!(T, |a, b| a != b),
            Compare::Lt => on_bits!(T, |a, b| a < b),
            Compare::Le => on_bits!(T, |a, b| a <= b),
            Compare::Gt => on_bits!(T, |a, b| a > b),
            Compare::Ge => on_bits!(T, |a, b| a >= b),
        }
    }
    by_type!(ty, T, int => on::<T>(op), float => on::<T>(op), bool => on::<T>(op))
}

/// `Op::Fma` on this type.
pub fn fma(ty: Scalar) -> Option<TernaryFn> {
    match ty {
        Scalar::F32 => Some(on_bits!(f32, |a, b, c| a.mul_add(b, c))),
        Scalar::F64 => Some(on_bits!(f64, |a, b, c| a.mul_add(b, c))),
        _ => None,
    }
}

/// `Op::Cast` between these types.
#[allow(clippy::unnecessary_cast, reason = "some of the pairs are a type and itself")]
pub fn cast(from: Scalar, to: Scalar) -> Option<UnaryFn> {
    macro_rules! from_number {
        ($from:ident) => {
            by_type!(to, To,
                int => Some(on_bits!($from, |x| x as To)),
                float => Some(on_bits!($from, |x| x as To)),
                bool => None,
            )
        };
    }
    by_type!(from, Number,
        int => from_number!(Number),
        float => from_number!(Number),
        bool => if to.is_int() { Some(|bit| bit) } else { None },
    )
}
