//! Array expressions, with their element types known at run time. Internal: depend on `trefoil` instead.
//!
//! An [`Expr`] is a node of a graph, whose shape is checked as it is built (`build`). [`evaluate()`] cuts a large
//! graph into `pieces`, and looks up the `outline` of each in the `cache`. On a miss, `plan` decides which loops
//! there are and what they store, and `lower` writes them as IR.

mod block;
mod build;
mod cache;
mod evaluate;
mod function;
mod graph;
mod lower;
mod outline;
mod pieces;
mod plan;

pub use block::Block;
pub use build::{Edge, MAX_RANK, Span};
pub use evaluate::{evaluate, keep};
pub use function::{Function, Reduction};
pub use graph::{Data, Expr, HostData, Origin};
