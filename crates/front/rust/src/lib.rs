//! Lowers Rust kernels to Trefoil's IR. Internal: depend on `trefoil` instead.
//!
//! Lowering is an interpreter of the [`syntax`] tree whose numbers are IR values. Structs, references,
//! closures and iterators exist only while it runs, and calls are inlined. rustc has checked the
//! types and borrows already, so it need not.

mod arithmetic;
mod builtin;
mod call;
mod channel;
mod compare;
mod control;
mod entry;
mod expr;
mod holder;
mod host;
mod layout;
mod lowerer;
mod memory;
mod message;
mod pattern;
mod place;
mod reference;
mod sequence;
pub mod syntax;
mod task;
mod val;

pub use entry::{Parameter, Passing, lower};
pub use layout::{Comparisons, Field, ORDERING, Relation, Shape, Type, Variant};
