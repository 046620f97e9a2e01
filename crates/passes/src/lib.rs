//! Analyses and optimisations that all of Trefoil's back ends share. Internal: depend on `trefoil`.
//!
//! A pass reads one function and makes another, with the same results, faults and prints.

pub mod analysis;
mod dead;
mod reduce;
mod simplify;
mod unroll;

pub use simplify::simplify;
pub use unroll::{unroll, unroll_with_inner_parallel};
