//! The *thread form*: the code of one GPU thread, which the GPU lowering makes of a parallel loop.
//!
//! Threads run in *groups* of one size. A kernel's first two parameters, both `u32`, are the number
//! of the group and of the thread within it. The form has no text that can be read back.

use crate::{Builder, Op, Scalar, Type, Value};
use smallvec::{SmallVec, smallvec};

/// The operations that only the thread form has. Each comment starts with the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ThreadOp {
    /// `(length: u64)`, a constant above zero, in the kernel's outermost region. An array that the
    /// group shares, aligned to 16 bytes. It holds nothing until it is written, and is only ever the
    /// first operand of an access.
    Shared(Scalar),
    /// As `Shared`, but each thread has its own.
    Private(Scalar),
    /// `()`. Waits for all threads of the group, each of which must come to this very instruction.
    /// They then see all that the others wrote before it, in any array.
    Barrier,
    /// `(value)`, of any scalar type. The value of the thread whose number differs by these bits, which
    /// are below [`WARP`](Self::WARP). All threads of the group must come to it. It orders no memory.
    Exchange(u32),
    /// `(array, index: u64)`. As `Load`, but what it reads may be written meanwhile, so it must
    /// read once: a check of the value then covers every use of it.
    LoadOnce(Scalar),
    /// `(array, index: u64)`. `Load`s of 2 or 4 neighbours, of 4 or 8 bytes each. Together they take 16 bytes
    /// at most, and lie at an address that is a multiple of their size.
    LoadMany(Scalar, u8),
    /// `(array, index: u64, values...)`. `Store`s as `LoadMany` loads.
    StoreMany,
    /// `(array, index: u64, value: u64)`. Adds to an element atomically, and gives what it held.
    FetchAdd,
    /// `(x: f32)`. The hardware's quick answer, which may flush subnormals. This one is pure.
    Approximate(Approximation),
}

/// The functions that GPUs estimate in one instruction.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Approximation {
    Reciprocal,
    ReciprocalSqrt,
    Sqrt,
    Exp2,
    Log2,
    Sin,
    Cos,
}

impl ThreadOp {
    /// How many neighbouring threads can exchange values.
    pub const WARP: u32 = 32;

    /// The name in a printed function.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Shared(_) => "shared",
            Self::Private(_) => "private",
            Self::Barrier => "barrier",
            Self::Exchange(_) => "exchange",
            Self::LoadOnce(_) => "load_once",
            Self::LoadMany(..) => "load_many",
            Self::StoreMany => "store_many",
            Self::FetchAdd => "fetch_add",
            Self::Approximate(Approximation::Reciprocal) => "approximate_reciprocal",
            Self::Approximate(Approximation::ReciprocalSqrt) => "approximate_reciprocal_sqrt",
            Self::Approximate(Approximation::Sqrt) => "approximate_sqrt",
            Self::Approximate(Approximation::Exp2) => "approximate_exp2",
            Self::Approximate(Approximation::Log2) => "approximate_log2",
            Self::Approximate(Approximation::Sin) => "approximate_sin",
            Self::Approximate(Approximation::Cos) => "approximate_cos",
        }
    }

    /// Whether this writes the array that is its first operand.
    pub const fn writes(self) -> bool {
        matches!(self, Self::StoreMany | Self::FetchAdd)
    }

    pub(crate) fn results(self, b: &Builder, operands: &[Value]) -> SmallVec<[Type; 4]> {
        match self {
            Self::Shared(element) | Self::Private(element) => smallvec![Type::Array(element)],
            Self::Barrier | Self::StoreMany => SmallVec::new(),
            Self::Exchange(_) | Self::Approximate(_) => smallvec![b.ty(operands[0])],
            Self::LoadOnce(ty) => smallvec![ty.into()],
            Self::LoadMany(ty, count) => smallvec![ty.into(); count.into()],
            Self::FetchAdd => smallvec![Scalar::U64.into()],
        }
    }
}

impl From<ThreadOp> for Op {
    fn from(op: ThreadOp) -> Self {
        Self::Thread(op)
    }
}
