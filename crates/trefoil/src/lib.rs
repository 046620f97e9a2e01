//! Runs plain Rust functions on all cores and vector lanes.
