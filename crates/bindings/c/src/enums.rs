//! The enums that callers pass. Their numbers never change, and no two share one, so that a slip is refused.

use crate::boundary::mistake;
use std::mem::MaybeUninit;
use trefoil_array::{Function, Reduction};
use trefoil_ir::{Binary, Compare, Math, Result, Scalar, Unary};
use trefoil_runtime::Stats;

pub enum Beyond {
    Clamp,
    Wrap,
    Constant,
}

/// An enum of C, which may hold any number. So functions take it as a `MaybeUninit`, which cbindgen sees through.
pub trait Code: Sized {
    type Meaning;

    fn meaning(given: MaybeUninit<Self>) -> Result<Self::Meaning>;
}

/// Declares enums, each with what its constants mean. The header's generator reads this list too.
macro_rules! enums {
    ($($(#[$doc:meta])* $name:ident => $meaning:ty {
        $($(#[$constant_doc:meta])* $constant:ident = $number:literal => $value:expr,)*
    })*) => {
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy)]
            #[allow(dead_code)]
            pub enum $name {
                $($(#[$constant_doc])* $constant = $number,)*
            }

            impl Code for $name {
                type Meaning = $meaning;

                fn meaning(given: MaybeUninit<Self>) -> Result<$meaning> {
                    // SAFETY: C has passed an `int`.
                    match unsafe { std::mem::transmute::<MaybeUninit<Self>, i32>(given) } {
                        $($number => Ok($value),)*
                        other => Err(mistake(format!("{other} is no `{}`", stringify!($name)))),
                    }
                }
            }
        )*
    };
}

enums! {
    /// The type of elements.
    trefoil_type => Scalar {
        /// One byte. Any but 0 is true.
        TREFOIL_BOOL = 1 => Scalar::Bool,
        TREFOIL_I8 = 2 => Scalar::I8,
        TREFOIL_I16 = 3 => Scalar::I16,
        TREFOIL_I32 = 4 => Scalar::I32,
        TREFOIL_I64 = 5 => Scalar::I64,
        TREFOIL_U8 = 6 => Scalar::U8,
        TREFOIL_U16 = 7 => Scalar::U16,
        TREFOIL_U32 = 8 => Scalar::U32,
        TREFOIL_U64 = 9 => Scalar::U64,
        TREFOIL_F32 = 10 => Scalar::F32,
        TREFOIL_F64 = 11 => Scalar::F64,
    }

    /// An operation on corresponding elements, as docs/arrays.md defines it.
    trefoil_op => Function {
        /// For `trefoil_array_unary`.
        TREFOIL_NEG = 101 => Function::Unary(Unary::Neg),
        TREFOIL_NOT = 102 => Function::Unary(Unary::Not),
        TREFOIL_ABS = 103 => Function::Unary(Unary::Abs),
        TREFOIL_SIGNUM = 104 => Function::Signum,
        TREFOIL_COUNT_ONES = 105 => Function::Unary(Unary::CountOnes),
        TREFOIL_LEADING_ZEROS = 106 => Function::Unary(Unary::LeadingZeros),
        TREFOIL_TRAILING_ZEROS = 107 => Function::Unary(Unary::TrailingZeros),
        TREFOIL_SQRT = 108 => Function::Unary(Unary::Sqrt),
        TREFOIL_CBRT = 109 => Function::Math(Math::Cbrt),
        TREFOIL_RECIP = 110 => Function::Recip,
        TREFOIL_FLOOR = 111 => Function::Unary(Unary::Floor),
        TREFOIL_CEIL = 112 => Function::Unary(Unary::Ceil),
        TREFOIL_TRUNC = 113 => Function::Unary(Unary::Trunc),
        TREFOIL_ROUND = 114 => Function::Math(Math::Round),
        TREFOIL_ROUND_TIES_EVEN = 115 => Function::Unary(Unary::RoundEven),
        TREFOIL_FRACT = 116 => Function::Fract,
        TREFOIL_TO_DEGREES = 117 => Function::ToDegrees,
        TREFOIL_TO_RADIANS = 118 => Function::ToRadians,
        TREFOIL_EXP = 119 => Function::Math(Math::Exp),
        TREFOIL_EXP2 = 120 => Function::Math(Math::Exp2),
        TREFOIL_EXP_M1 = 121 => Function::Math(Math::ExpM1),
        TREFOIL_LN = 122 => Function::Math(Math::Ln),
        TREFOIL_LN_1P = 123 => Function::Math(Math::Ln1p),
        TREFOIL_LOG2 = 124 => Function::Math(Math::Log2),
        TREFOIL_LOG10 = 125 => Function::Math(Math::Log10),
        TREFOIL_SIN = 126 => Function::Math(Math::Sin),
        TREFOIL_COS = 127 => Function::Math(Math::Cos),
        TREFOIL_TAN = 128 => Function::Math(Math::Tan),
        TREFOIL_ASIN = 129 => Function::Math(Math::Asin),
        TREFOIL_ACOS = 130 => Function::Math(Math::Acos),
        TREFOIL_ATAN = 131 => Function::Math(Math::Atan),
        TREFOIL_SINH = 132 => Function::Math(Math::Sinh),
        TREFOIL_COSH = 133 => Function::Math(Math::Cosh),
        TREFOIL_TANH = 134 => Function::Math(Math::Tanh),
        TREFOIL_ASINH = 135 => Function::Math(Math::Asinh),
        TREFOIL_ACOSH = 136 => Function::Math(Math::Acosh),
        TREFOIL_ATANH = 137 => Function::Math(Math::Atanh),
        TREFOIL_IS_NAN = 138 => Function::IsNan,
        TREFOIL_IS_FINITE = 139 => Function::IsFinite,
        TREFOIL_IS_INFINITE = 140 => Function::IsInfinite,
        /// For `trefoil_array_binary`.
        TREFOIL_ADD = 201 => Function::Binary(Binary::Add),
        TREFOIL_SUB = 202 => Function::Binary(Binary::Sub),
        TREFOIL_MUL = 203 => Function::Binary(Binary::Mul),
        TREFOIL_DIV = 204 => Function::Binary(Binary::Div),
        TREFOIL_REM = 205 => Function::Binary(Binary::Rem),
        TREFOIL_AND = 206 => Function::Binary(Binary::And),
        TREFOIL_OR = 207 => Function::Binary(Binary::Or),
        TREFOIL_XOR = 208 => Function::Binary(Binary::Xor),
        TREFOIL_SHL = 209 => Function::Binary(Binary::Shl),
        TREFOIL_SHR = 210 => Function::Binary(Binary::Shr),
        TREFOIL_MINIMUM = 211 => Function::Binary(Binary::Min),
        TREFOIL_MAXIMUM = 212 => Function::Binary(Binary::Max),
        TREFOIL_EQ = 213 => Function::Compare(Compare::Eq),
        TREFOIL_NE = 214 => Function::Compare(Compare::Ne),
        TREFOIL_LT = 215 => Function::Compare(Compare::Lt),
        TREFOIL_LE = 216 => Function::Compare(Compare::Le),
        TREFOIL_GT = 217 => Function::Compare(Compare::Gt),
        TREFOIL_GE = 218 => Function::Compare(Compare::Ge),
        TREFOIL_DIV_EUCLID = 219 => Function::DivEuclid,
        TREFOIL_REM_EUCLID = 220 => Function::RemEuclid,
        TREFOIL_POWF = 221 => Function::Math(Math::Powf),
        TREFOIL_LOG = 222 => Function::Log,
        TREFOIL_ATAN2 = 223 => Function::Math(Math::Atan2),
        TREFOIL_HYPOT = 224 => Function::Math(Math::Hypot),
        TREFOIL_COPYSIGN = 225 => Function::Binary(Binary::CopySign),
        /// For `trefoil_array_ternary`.
        TREFOIL_SELECT = 301 => Function::Select,
        TREFOIL_CLAMP = 302 => Function::Clamp,
        TREFOIL_MUL_ADD = 303 => Function::MulAdd,
    }

    /// A way to combine elements. A position has the type `TREFOIL_U64`.
    trefoil_reduction => Reduction {
        TREFOIL_SUM = 401 => Reduction::Sum,
        TREFOIL_PRODUCT = 402 => Reduction::Product,
        TREFOIL_MIN = 403 => Reduction::Min,
        TREFOIL_MAX = 404 => Reduction::Max,
        TREFOIL_ANY = 405 => Reduction::Any,
        TREFOIL_ALL = 406 => Reduction::All,
        TREFOIL_ARGMIN = 407 => Reduction::ArgMin,
        TREFOIL_ARGMAX = 408 => Reduction::ArgMax,
    }

    /// What lies beyond the ends of an axis: the nearest element, the other end, or a given value.
    trefoil_edge => Beyond {
        TREFOIL_EDGE_CLAMP = 501 => Beyond::Clamp,
        TREFOIL_EDGE_WRAP = 502 => Beyond::Wrap,
        TREFOIL_EDGE_CONSTANT = 503 => Beyond::Constant,
    }

    /// One of a device's totals since it was opened.
    trefoil_stat => fn(Stats) -> u64 {
        TREFOIL_STAT_COMPILES = 601 => |stats| stats.compiles,
        TREFOIL_STAT_LAUNCHES = 602 => |stats| stats.launches,
        TREFOIL_STAT_BYTES_TO_DEVICE = 603 => |stats| stats.bytes_to_device,
        TREFOIL_STAT_BYTES_TO_HOST = 604 => |stats| stats.bytes_to_host,
        TREFOIL_STAT_PEAK_BYTES = 605 => |stats| stats.peak_bytes,
        TREFOIL_STAT_CYCLES = 606 => |stats| stats.cycles,
    }
}

impl trefoil_type {
    pub fn of(ty: Scalar) -> Self {
        use trefoil_type::*;
        let all = [
            TREFOIL_BOOL,
            TREFOIL_I8,
            TREFOIL_I16,
            TREFOIL_I32,
            TREFOIL_I64,
            TREFOIL_U8,
            TREFOIL_U16,
            TREFOIL_U32,
            TREFOIL_U64,
            TREFOIL_F32,
            TREFOIL_F64,
        ];
        let is_it = |&code: &Self| Self::meaning(MaybeUninit::new(code)) == Ok(ty);
        all.into_iter().find(is_it).expect("each has a code")
    }
}
