//! The operations, and what each means on every device.
//!
//! Arithmetic has a result for every input, so it may run early or on a lane that is switched off.
//! Floats follow IEEE 754, rounded to nearest, unfused and with subnormals; the sign and payload of
//! a NaN that arithmetic makes are unspecified. An instruction marked `fast` may also be fused,
//! reordered or approximated, but never assumes that NaN or infinity is absent.

use crate::{Callee, ChannelOp, Constant, FuncId, Label, Loc, Scalar, Task, Template, ThreadOp, Variable};
use std::sync::Arc;

/// What an instruction does. Each comment starts with the operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `(x)`. The result has `x`'s type.
    Unary(Unary),
    /// `(a, b)`, of one type, which is also the result's.
    Binary(Binary),
    /// `(a, b)`, of one scalar type. Gives a `bool`.
    Compare(Compare),
    /// `(a, b, c)`, floats. `a * b + c`, rounded once.
    Fma,
    /// `(condition, a, b)`. `a` if the condition holds, else `b`. These may be arrays.
    Select,
    /// `(x)`. Rust's `as`: integers wrap or extend by their own sign, floats round to nearest, and
    /// a float saturates into an integer, NaN giving 0. `bool` casts to integers only, as 0 or 1,
    /// and nothing casts to it.
    Cast(Scalar),
    /// `(x)`. The same bits as another type of the same size. Neither is `bool`.
    Bitcast(Scalar),
    /// The function's arguments. The math library defines the result.
    Math(Math),
    /// `(index, start, end)`, integers of one type. Whether the index lies in `start..end`. The
    /// outcome of the program is the same if this gives `false` instead, so a back end may choose.
    /// Only check hoisting makes these, to select the unchecked version of a parallel loop's body.
    Interior,

    /// `(length: u64)`. A new array of zeros, which lives while anything refers to it. Inside a
    /// parallel loop the length is a constant.
    Alloc(Scalar),
    /// `()`. A read-only array.
    Table(Arc<Table>),
    /// `(array)`. The number of elements, as a `u64`.
    Len,
    /// `(array, index: u64)`. Reads the array as if its elements were of this type, which is no
    /// wider than they are: the byte offset is `index` times the size of this type.
    ///
    /// An access lies within its array. Front ends see to that with checks, and IR from a file
    /// gets a check before each access. So no access may move above a check or out of an `If`.
    Load(Scalar),
    /// `(array, index: u64, value)`. Writes as `Load` reads, in units of the value's type.
    Store,
    /// `(array, index: u64, value)`. Combines the element with the value, by an operation that has
    /// an [identity](Binary::identity). Iterations of a parallel loop may do this to one element, if
    /// all use the same operation and none touches it otherwise. Their order is unspecified.
    Accumulate(Binary),

    /// `(condition, values...)`. Unless the condition holds, the call ends with a fault. Of several
    /// faults in a parallel loop, the one in the earliest iteration counts.
    Check(FaultKind, Arc<Message>),
    /// `(values...)`. Prints one line.
    Print(Arc<Message>),

    /// `(condition)`, with two regions without parameters. Runs the first if the condition holds,
    /// else the second. The results are what that region yields.
    If,
    /// `(initial...)`, with a region `(carried...)` that yields `(again: bool, next...)`. Runs the
    /// region once, and again while `again` holds. The results are the last `next`.
    Loop,
    /// `(start, end, initial...)`, with a region `(index, carried...)` that yields
    /// `(again: bool, next...)`. Runs it for each index in `start..end`, of any integer type, in
    /// order, and stops early unless `again` holds. The results are the last `next`, or `initial`.
    For,
    /// `(start, end, initial...)`, with a region `(index)` that yields one term for each initial
    /// value. Runs it for each index in `start..end`, in any order or at once. No iteration touches
    /// what another writes, except by `Accumulate`, or by all storing the same constant. The
    /// reducers, which take the positions in turn, combine the terms into the results.
    Parallel(Vec<Reducer>),
    /// The function's arguments. Functions do not recurse, and return scalars only.
    Call(FuncId),
    /// `(count: u64, arguments...)`. Calls a kernel as `kernel(part, arguments...)` for each part
    /// in `0..count`, by the rules of `Parallel`. Only the split makes these.
    Launch(FuncId),
    /// An operation of the thread form. Only the GPU lowering makes these.
    Thread(ThreadOp),

    /// `()`, with a region without parameters. Runs it, and then waits for the tasks that it has spawned. The
    /// results are what it yields. No `Exit` leaves it.
    Scope,
    /// `()`, with a region that takes and yields nothing. Starts that as a task of the innermost `Scope`, with no
    /// parallel loop and no other task between the two. Until that scope ends, nothing else touches what the task
    /// writes, or writes what it reads.
    ///
    /// Faults count in the order that they would have if each task ran at once to its end. But a fault closes all
    /// channels, so among tasks that use any, the first in time counts.
    Spawn(Arc<Task>),
    /// `(captures...)`. A `Spawn` whose region has become a function. Only back ends make these.
    Start(Arc<Callee>),
    /// `(arguments...)`. Calls a function of the host, outside parallel loops. After each array stand two `u64`: the
    /// first byte and the number of bytes that the function gets of it. Its failure is a fault.
    Host(Arc<Callee>),
    /// An operation on a channel, outside parallel loops.
    Channel(ChannelOp),

    /// `(initial)`. Starts a variable, which lasts to the end of this region.
    ///
    /// This and the operations below make up the *source form*, which spares front ends the work of
    /// building SSA. Normalising removes them, and infers reductions as it does.
    Declare(Variable),
    /// `()`. The variable's value.
    Get(Variable),
    /// `(value)`. Assigns the variable.
    Set(Variable),
    /// `()`, with a region that takes and yields nothing. Runs it.
    Block(Label),
    /// `()`. Goes on after the enclosing `Block` with this label. That is `break` for a block around
    /// a loop, `continue` for one inside it, and `return` for one around a function's body.
    Exit(Label),
}

impl Op {
    /// Whether the results depend on the operands alone, and running it has no effect. Such an
    /// instruction may be shared, dropped, or moved to wherever its operands exist.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Unary(_)
                | Binary(_)
                | Compare(_)
                | Fma
                | Select
                | Cast(_)
                | Bitcast(_)
                | Math(_)
                | Interior
                | Table(_)
                | Len
                | Thread(ThreadOp::Approximate(_))
        )
    }

    /// Whether this is pure, and costs so little that it may run where it is not needed.
    pub fn is_cheap(&self) -> bool {
        let is_slow =
            matches!(self, Op::Math(_) | Op::Binary(Binary::Div | Binary::Rem) | Op::Unary(Unary::Sqrt));
        self.is_pure() && !is_slow
    }

    /// Whether this is a parallel loop.
    pub fn is_parallel(&self) -> bool {
        matches!(self, Op::Parallel(_))
    }

    /// Whether this runs its region repeatedly.
    pub fn is_loop(&self) -> bool {
        matches!(self, Op::Loop | Op::For | Op::Parallel(_))
    }

    /// Whether this reads or writes an element. The first operands are then the array and the index.
    pub fn is_access(&self) -> bool {
        matches!(self, Op::Load(_) | Op::Store | Op::Accumulate(_))
    }

    /// Whether this has to do with tasks, the host or channels, and so must keep its place among all that do.
    pub fn is_concurrent(&self) -> bool {
        matches!(self, Op::Scope | Op::Spawn(_) | Op::Start(_) | Op::Host(_) | Op::Channel(_))
    }

    /// Whether this belongs to the source form.
    pub fn is_source_form(&self) -> bool {
        matches!(self, Op::Declare(_) | Op::Get(_) | Op::Set(_) | Op::Block(_) | Op::Exit(_))
    }
}

/// Declares an enum whose variants have names in the text form.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[allow(missing_docs)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in the text form.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

named! {
    /// Operations on one value.
    Unary {
        /// Integers wrap. A float's sign bit flips.
        Neg = "neg",
        /// Integers and `bool`.
        Not = "not",
        /// Signed integers wrap. A float's sign bit is cleared.
        Abs = "abs",
        Sqrt = "sqrt",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        /// To the nearest integer, ties to even.
        RoundEven = "round_even",
        CountOnes = "count_ones",
        /// The type's width for zero.
        LeadingZeros = "leading_zeros",
        /// The type's width for zero.
        TrailingZeros = "trailing_zeros",
    }
}

impl Unary {
    /// Whether the operation is defined on this type.
    pub fn accepts(self, ty: Scalar) -> bool {
        match self {
            Self::Neg => ty != Scalar::Bool,
            Self::Not => !ty.is_float(),
            Self::Abs => ty.is_float() || ty.is_signed(),
            Self::Sqrt | Self::Floor | Self::Ceil | Self::Trunc | Self::RoundEven => ty.is_float(),
            Self::CountOnes | Self::LeadingZeros | Self::TrailingZeros => ty.is_int(),
        }
    }
}

named! {
    /// Operations on two values. Integers wrap.
    Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// Integers round towards zero. `x / 0` is `x`, and `MIN / -1` is `MIN`.
        Div = "div",
        /// Integers only, with the sign of the dividend. `x % 0` and `MIN % -1` are 0.
        Rem = "rem",
        /// The upper half of the full product of two integers.
        MulHigh = "mul_high",
        And = "and",
        Or = "or",
        Xor = "xor",
        /// The count is taken modulo the type's width.
        Shl = "shl",
        /// The count is taken modulo the type's width. Signed types keep their sign.
        Shr = "shr",
        /// For floats, -0 is below +0, and a NaN gives way to the other operand.
        Min = "min",
        /// For floats, -0 is below +0, and a NaN gives way to the other operand.
        Max = "max",
        /// Floats only. As `Min`, but a NaN wins.
        MinNan = "min_nan",
        /// Floats only. As `Max`, but a NaN wins.
        MaxNan = "max_nan",
        /// The first float's magnitude with the second's sign.
        CopySign = "copy_sign",
    }
}

impl Binary {
    /// Whether the operation is defined on this type.
    pub fn accepts(self, ty: Scalar) -> bool {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Min | Self::Max => ty != Scalar::Bool,
            Self::Rem | Self::MulHigh | Self::Shl | Self::Shr => ty.is_int(),
            Self::And | Self::Or | Self::Xor => !ty.is_float(),
            Self::MinNan | Self::MaxNan | Self::CopySign => ty.is_float(),
        }
    }

    /// The value that leaves the other operand as it is, for the operations that can reduce.
    pub fn identity(self, ty: Scalar) -> Option<Constant> {
        let (int, float) = (|value| Constant::int(ty, value), |value| Constant::float(ty, value));
        Some(match self {
            _ if !self.accepts(ty) => return None,
            Self::Add if ty.is_float() => float(-0.0),
            Self::Min | Self::Max if ty.is_float() => float(f64::NAN),
            Self::MinNan => float(f64::INFINITY),
            Self::MaxNan => float(f64::NEG_INFINITY),
            Self::Add | Self::Or | Self::Xor => int(0),
            Self::Mul => int(1),
            Self::And => int(-1),
            Self::Min => int(ty.max_int()),
            Self::Max => int(ty.min_int()),
            _ => return None,
        })
    }
}

named! {
    /// Comparisons. With a NaN, only `Ne` holds. `false` is below `true`.
    Compare {
        Eq = "eq",
        Ne = "ne",
        Lt = "lt",
        Le = "le",
        Gt = "gt",
        Ge = "ge",
    }
}

impl Compare {
    /// The comparison that gives the same answer with the operands exchanged.
    pub const fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }

    /// The comparison that gives the opposite answer, where no operand is a NaN.
    pub const fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }
}

named! {
    /// The functions of the math library, named as in Rust. Operands and result are of one float
    /// type, but for `Powi`'s exponent, an `i32`.
    Math {
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Asin = "asin",
        Acos = "acos",
        Atan = "atan",
        Atan2 = "atan2",
        Sinh = "sinh",
        Cosh = "cosh",
        Tanh = "tanh",
        Asinh = "asinh",
        Acosh = "acosh",
        Atanh = "atanh",
        Exp = "exp",
        Exp2 = "exp2",
        ExpM1 = "exp_m1",
        Ln = "ln",
        Log2 = "log2",
        Log10 = "log10",
        Ln1p = "ln_1p",
        Powf = "powf",
        Powi = "powi",
        Cbrt = "cbrt",
        Hypot = "hypot",
        /// `%` on floats, which is exact.
        Fmod = "fmod",
        /// To the nearest integer, ties away from zero, which is exact.
        Round = "round",
    }
}

impl Math {
    /// The number of operands.
    pub const fn arity(self) -> usize {
        if matches!(self, Self::Atan2 | Self::Powf | Self::Powi | Self::Hypot | Self::Fmod) { 2 } else { 1 }
    }
}

/// How a parallel loop combines its iterations' terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    /// One position, by an operation that has an [identity](Binary::identity).
    ///
    /// Float sums and products have one fixed order, unless the loop is `fast`. Terms are numbered
    /// from 0. Each run of [`RUN`](Self::RUN) terms is rows of [`COLUMNS`](Self::COLUMNS). Each
    /// column is combined downwards; the columns, and then the runs, by a tree that pairs
    /// neighbours. Missing terms are the identity, and the initial value joins last.
    Fold(Binary),
    /// The positions `(taken: bool, key, payloads...)`: a running best. The result is that of going
    /// through the terms in order, from the initial values, and adopting each whole term that is
    /// `taken` and for which `key <beats> best key` holds.
    Best {
        /// `Lt`, `Le`, `Gt` or `Ge`.
        beats: Compare,
        /// How many values go with the key.
        payloads: usize,
    },
}

impl Reducer {
    /// The columns of the fixed order.
    pub const COLUMNS: u64 = 128;
    /// The terms in a run of the fixed order.
    pub const RUN: u64 = 4096;

    /// How many positions this takes.
    pub const fn width(self) -> usize {
        match self {
            Self::Fold(_) => 1,
            Self::Best { payloads, .. } => 2 + payloads,
        }
    }

    /// Whether the order of terms of this type matters to the result.
    pub const fn rounds(self, ty: Scalar) -> bool {
        ty.is_float() && matches!(self, Self::Fold(Binary::Add | Binary::Mul))
    }

    /// Each reducer with the positions that it takes.
    pub fn positions(reducers: &[Self]) -> impl Iterator<Item = (Self, std::ops::Range<usize>)> {
        reducers.iter().scan(0, |next, &reducer| {
            let start = std::mem::replace(next, *next + reducer.width());
            Some((reducer, start..*next))
        })
    }
}

/// The contents of a read-only array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    /// The element type.
    pub element: Scalar,
    /// The elements, little-endian.
    pub bytes: Vec<u8>,
}

/// What a check or a print says, and where it stands in the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    /// The text.
    pub template: Template,
    /// The place that a fault names.
    pub loc: Loc,
    /// The second access, for a check of the kind [`FaultKind::Race`].
    pub other: Loc,
}

named! {
    /// What a check guards against.
    FaultKind {
        /// An index or a range outside its array.
        Index = "index",
        /// Division by zero, or one that overflows.
        Division = "division",
        /// An assertion or a panic.
        Assertion = "assertion",
        /// A breach of `parallel` that the loop's bounds prove. It ends in a race, not a fault.
        Race = "race",
    }
}
