//! Trefoil's intermediate representation: SSA with structured regions.
//!
//! The comments on [`Op`] are the specification, and the interpreter is its executable form.

mod builder;
mod diagnostic;
mod error;
pub mod eval;
mod fixed_order;
mod format;
mod function;
mod literal;
mod location;
mod op;
mod rewrite;
mod task;
mod template;
pub mod text;
mod thread;
mod types;
mod verify;

pub use builder::Builder;
pub use error::{Error, Result};
pub use function::{
    Definition, FuncId, Function, Inst, InstData, Label, Module, Region, RegionData, Value, ValueData,
    Values, Variable, VariableData,
};
pub use location::{Loc, Source};
pub use op::{Binary, Compare, FaultKind, Math, Message, Op, Reducer, Table, Unary};
pub use rewrite::{Bindings, Rewrite, Rewriter};
pub use task::{Callee, ChannelOp, End, Role, Task};
pub use template::{Align, Format, Piece, Style, Template};
pub use thread::{Approximation, ThreadOp};
pub use types::{Constant, Scalar, Sketch, Type};
pub use verify::{verify, verify_function};

/// The most instructions that a function may hold, also after inlining.
pub const MAX_INSTRUCTIONS: usize = 200_000;

/// The deepest that regions may nest, also after inlining.
pub const MAX_NESTING: usize = 256;
