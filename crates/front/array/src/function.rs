//! What is done to each element, and how elements combine.

use trefoil_ir::{Binary, Compare, Math, Op, Scalar, Unary};

/// An operation on corresponding elements. Each means what Rust's operator or method does in a release build.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// `Abs` also takes unsigned integers.
    Unary(Unary),
    /// `Rem` also takes floats, and `Min` and `Max` take `bool`. In those two a NaN wins.
    Binary(Binary),
    Compare(Compare),
    /// Any but `Powi`.
    Math(Math),
    MulAdd,
    /// `(condition, a, b)`.
    Select,
    /// `(x, low, high)`: the lesser of `high` and the greater of the others.
    Clamp,
    Signum,
    Recip,
    Fract,
    ToDegrees,
    ToRadians,
    /// `(x, base)`.
    Log,
    DivEuclid,
    RemEuclid,
    IsNan,
    IsFinite,
    IsInfinite,
}

impl Function {
    /// The number of operands.
    pub fn arity(self) -> usize {
        match self {
            Self::Math(math) => math.arity(),
            Self::Binary(_) | Self::Compare(_) | Self::Log | Self::DivEuclid | Self::RemEuclid => 2,
            Self::MulAdd | Self::Select | Self::Clamp => 3,
            _ => 1,
        }
    }

    pub(crate) fn accepts(self, ty: Scalar) -> bool {
        match self {
            Self::Compare(_) | Self::Select | Self::Clamp | Self::Binary(Binary::Min | Binary::Max) => true,
            Self::Unary(Unary::Abs) | Self::Binary(Binary::Rem) => ty != Scalar::Bool,
            Self::Signum | Self::DivEuclid | Self::RemEuclid => ty != Scalar::Bool,
            Self::Unary(op) => op.accepts(ty),
            Self::Binary(op) => op.accepts(ty),
            Self::Math(Math::Powi) => false,
            _ => ty.is_float(),
        }
    }

    pub(crate) fn result(self, operands: Scalar) -> Scalar {
        let is_test = matches!(self, Self::Compare(_) | Self::IsNan | Self::IsFinite | Self::IsInfinite);
        if is_test { Scalar::Bool } else { operands }
    }

    /// Whether it costs less than a trip to memory.
    pub(crate) fn is_cheap(self) -> bool {
        match self {
            Self::Unary(op) => Op::Unary(op).is_cheap(),
            Self::Binary(op) => Op::Binary(op).is_cheap(),
            Self::Math(_) | Self::Recip | Self::Log | Self::DivEuclid | Self::RemEuclid => false,
            _ => true,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Compare(op) => op.name(),
            Self::Math(op) => op.name(),
            Self::MulAdd => "mul_add",
            Self::Select => "select",
            Self::Clamp => "clamp",
            Self::Signum => "signum",
            Self::Recip => "recip",
            Self::Fract => "fract",
            Self::ToDegrees => "to_degrees",
            Self::ToRadians => "to_radians",
            Self::Log => "log",
            Self::DivEuclid => "div_euclid",
            Self::RemEuclid => "rem_euclid",
            Self::IsNan => "is_nan",
            Self::IsFinite => "is_finite",
            Self::IsInfinite => "is_infinite",
        }
    }
}

/// A way to combine elements. A NaN wins in `Min` and `Max`, and the first position wins a tie.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Product,
    Min,
    Max,
    Any,
    All,
    ArgMin,
    ArgMax,
}

impl Reduction {
    pub(crate) fn accepts(self, ty: Scalar) -> bool {
        match self {
            Self::Sum | Self::Product => ty != Scalar::Bool,
            Self::Any | Self::All => ty == Scalar::Bool,
            _ => true,
        }
    }

    /// The operation that combines two elements, unless the result is a position.
    pub(crate) fn fold(self, ty: Scalar) -> Option<Binary> {
        Some(match self {
            Self::Sum => Binary::Add,
            Self::Product => Binary::Mul,
            Self::Min | Self::All => extreme(Binary::Min, ty),
            Self::Max | Self::Any => extreme(Binary::Max, ty),
            Self::ArgMin | Self::ArgMax => return None,
        })
    }

    pub(crate) fn name(self) -> &'static str {
        ["sum", "product", "min", "max", "any", "all", "argmin", "argmax"][self as usize]
    }
}

/// The IR's operation for `Min` or `Max` on this type.
pub(crate) fn extreme(op: Binary, ty: Scalar) -> Binary {
    let [of_bools, of_floats] =
        if op == Binary::Min { [Binary::And, Binary::MinNan] } else { [Binary::Or, Binary::MaxNan] };
    match ty {
        Scalar::Bool => of_bools,
        Scalar::F32 | Scalar::F64 => of_floats,
        _ => op,
    }
}
