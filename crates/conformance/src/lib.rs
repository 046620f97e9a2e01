//! The tests that every Trefoil device must pass. Internal: depend on `trefoil` instead.
//!
//! A [`Case`] is a program with arguments, and an [`Outcome`] is all that running it shows. Cases
//! come from a [`TestFile`], which also holds their outcomes, or from [`generate()`]. For those, a
//! [`Comparison`] takes the outcome from the plain function and `interp`, and [`shrink()`] turns a
//! failing one into a small test file. `docs/testing.md` says how to run them.

pub mod accuracy;
mod case;
mod differential;
mod generate;
mod guarded;
mod outcome;
mod shrink;
mod target;
mod test_file;

pub use case::{Case, Data};
pub use differential::{Comparison, Verdict};
pub use generate::{Limits, generate};
pub use guarded::{Fenced, Guarded};
pub use outcome::{Difference, Outcome};
pub use shrink::shrink;
pub use target::{Target, available_devices, report_skip};
pub use test_file::{TestFile, write_test};
