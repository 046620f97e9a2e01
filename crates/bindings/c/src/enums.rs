//! The enums that callers pass. Their numbers never change.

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
        TREFOIL_NEG = 1 => Function::Unary(Unary::Neg),
        TREFOIL_NOT = 2 => Function::Unary(Unary::Not),
        TREFOIL_ABS = 3 => Function::Unary(Unary::Abs),
        TREFOIL_SIGNUM = 4 => Function::Signum,
        TREFOIL_COUNT_ONES = 5 => Function::Unary(Unary::CountOnes),
        TREFOIL_LEADING_ZEROS = 6 => Function::Unary(Unary::LeadingZeros),
        TREFOIL_TRAILING_ZEROS = 7 => Function::Unary(Unary::TrailingZeros),
        TREFOIL_SQRT = 8 => Function::Unary(Unary::Sqrt),
        TREFOIL_CBRT = 9 => Function::Math(Math::Cbrt),
        TREFOIL_RECIP = 10 => Function::Recip,
        TREFOIL_FLOOR = 11 => Function::Unary(Unary::Floor),
        TREFOIL_CEIL = 12 => Function::Unary(Unary::Ceil),
        TREFOIL_TRUNC = 13 => Function::Unary(Unary::Trunc),
        TREFOIL_ROUND = 14 => Function::Math(Math::Round),
        TREFOIL_ROUND_TIES_EVEN = 15 => Function::Unary(Unary::RoundEven),
        TREFOIL_FRACT = 16 => Function::Fract,
        TREFOIL_TO_DEGREES = 17 => Function::ToDegrees,
        TREFOIL_TO_RADIANS = 18 => Function::ToRadians,
        TREFOIL_EXP = 19 => Function::Math(Math::Exp),
        TREFOIL_EXP2 = 20 => Function::Math(Math::Exp2),
        TREFOIL_EXP_M1 = 21 => Function::Math(Math::ExpM1),
        TREFOIL_LN = 22 => Function::Math(Math::Ln),
        TREFOIL_LN_1P = 23 => Function::Math(Math::Ln1p),
        TREFOIL_LOG2 = 24 => Function::Math(Math::Log2),
        TREFOIL_LOG10 = 25 => Function::Math(Math::Log10),
        TREFOIL_SIN = 26 => Function::Math(Math::Sin),
        TREFOIL_COS = 27 => Function::Math(Math::Cos),
        TREFOIL_TAN = 28 => Function::Math(Math::Tan),
        TREFOIL_ASIN = 29 => Function::Math(Math::Asin),
        TREFOIL_ACOS = 30 => Function::Math(Math::Acos),
        TREFOIL_ATAN = 31 => Function::Math(Math::Atan),
        TREFOIL_SINH = 32 => Function::Math(Math::Sinh),
        TREFOIL_COSH = 33 => Function::Math(Math::Cosh),
        TREFOIL_TANH = 34 => Function::Math(Math::Tanh),
        TREFOIL_ASINH = 35 => Function::Math(Math::Asinh),
        TREFOIL_ACOSH = 36 => Function::Math(Math::Acosh),
        TREFOIL_ATANH = 37 => Function::Math(Math::Atanh),
        TREFOIL_IS_NAN = 38 => Function::IsNan,
        TREFOIL_IS_FINITE = 39 => Function::IsFinite,
        TREFOIL_IS_INFINITE = 40 => Function::IsInfinite,
        /// For `trefoil_array_binary`.
        TREFOIL_ADD = 101 => Function::Binary(Binary::Add),
        TREFOIL_SUB = 102 => Function::Binary(Binary::Sub),
        TREFOIL_MUL = 103 => Function::Binary(Binary::Mul),
        TREFOIL_DIV = 104 => Function::Binary(Binary::Div),
        TREFOIL_REM = 105 => Function::Binary(Binary::Rem),
        TREFOIL_AND = 106 => Function::Binary(Binary::And),
        TREFOIL_OR = 107 => Function::Binary(Binary::Or),
        TREFOIL_XOR = 108 => Function::Binary(Binary::Xor),
        TREFOIL_SHL = 109 => Function::Binary(Binary::Shl),
        TREFOIL_SHR = 110 => Function::Binary(Binary::Shr),
        TREFOIL_MINIMUM = 111 => Function::Binary(Binary::Min),
        TREFOIL_MAXIMUM = 112 => Function::Binary(Binary::Max),
        TREFOIL_EQ = 113 => Function::Compare(Compare::Eq),
        TREFOIL_NE = 114 => Function::Compare(Compare::Ne),
        TREFOIL_LT = 115 => Function::Compare(Compare::Lt),
        TREFOIL_LE = 116 => Function::Compare(Compare::Le),
        TREFOIL_GT = 117 => Function::Compare(Compare::Gt),
        TREFOIL_GE = 118 => Function::Compare(Compare::Ge),
        TREFOIL_DIV_EUCLID = 119 => Function::DivEuclid,
        TREFOIL_REM_EUCLID = 120 => Function::RemEuclid,
        TREFOIL_POWF = 121 => Function::Math(Math::Powf),
        TREFOIL_LOG = 122 => Function::Log,
        TREFOIL_ATAN2 = 123 => Function::Math(Math::Atan2),
        TREFOIL_HYPOT = 124 => Function::Math(Math::Hypot),
        TREFOIL_COPYSIGN = 125 => Function::Binary(Binary::CopySign),
        /// For `trefoil_array_ternary`.
        TREFOIL_SELECT = 201 => Function::Select,
        TREFOIL_CLAMP = 202 => Function::Clamp,
        TREFOIL_MUL_ADD = 203 => Function::MulAdd,
    }

    /// A way to combine elements. A position has the type `TREFOIL_U64`.
    trefoil_reduction => Reduction {
        TREFOIL_SUM = 1 => Reduction::Sum,
        TREFOIL_PRODUCT = 2 => Reduction::Product,
        TREFOIL_MIN = 3 => Reduction::Min,
        TREFOIL_MAX = 4 => Reduction::Max,
        TREFOIL_ANY = 5 => Reduction::Any,
        TREFOIL_ALL = 6 => Reduction::All,
        TREFOIL_ARGMIN = 7 => Reduction::ArgMin,
        TREFOIL_ARGMAX = 8 => Reduction::ArgMax,
    }

    /// What lies beyond the ends of an axis: the nearest element, the other end, or a given value.
    trefoil_edge => Beyond {
        TREFOIL_EDGE_CLAMP = 1 => Beyond::Clamp,
        TREFOIL_EDGE_WRAP = 2 => Beyond::Wrap,
        TREFOIL_EDGE_CONSTANT = 3 => Beyond::Constant,
    }

    /// One of a device's totals since it was opened.
    trefoil_stat => fn(Stats) -> u64 {
        TREFOIL_STAT_COMPILES = 1 => |stats| stats.compiles,
        TREFOIL_STAT_LAUNCHES = 2 => |stats| stats.launches,
        TREFOIL_STAT_BYTES_TO_DEVICE = 3 => |stats| stats.bytes_to_device,
        TREFOIL_STAT_BYTES_TO_HOST = 4 => |stats| stats.bytes_to_host,
        TREFOIL_STAT_PEAK_BYTES = 5 => |stats| stats.peak_bytes,
        TREFOIL_STAT_CYCLES = 6 => |stats| stats.cycles,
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
