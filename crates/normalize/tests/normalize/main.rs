//! Normalises IR text, and compares the result with the source form run as a plain function.

mod calls;
mod elements;
mod exits;
mod local_arrays;
mod program;
mod races;
mod random;
mod variables;
