//! The tests that every Trefoil device must pass. Internal: depend on `trefoil` instead.
//!
//! A [`Case`] is a program with arguments, and an [`Outcome`] is all that running it shows. Cases
//! come from a [`TestFile`], which also holds their outcomes, or from [`generate()`]. For those, a
//! [`Comparison`] takes the outcome from the plain function and `interp`, and [`shrink()`] turns a
//! failing one into a small test file. `docs/testing.md` says how to run them.

pub mod accuracy;
mod case;
mod devices;
mod differential;
mod generate;
mod guarded;
mod outcome;
mod ptxas;
mod ranks;
mod shrink;
mod simulator;
mod target;
mod test_file;

pub use case::{Case, Data};
pub use devices::{available_devices, open_device, open_recording, report_skip, usual_devices};
pub use differential::{Comparison, Verdict};
pub use generate::{Limits, generate, task_tree};
pub use guarded::{Fenced, Guarded};
pub use outcome::{Difference, Outcome};
pub use ptxas::Ptxas;
pub use ranks::in_jobs;
pub use shrink::shrink;
pub use simulator::{Recording, Simulator};
pub use target::Target;
pub use test_file::{TestFile, write_test};
