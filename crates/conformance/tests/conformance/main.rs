//! Runs the test files and the random programs on every device there is, and tests the tools that do so.

mod auto;
mod commands;
mod elsewhere;
mod files;
mod fpga;
mod generator;
mod huge_arrays;
mod large_bodies;
mod random;
mod ranks;
mod shrinker;
mod simd;
mod simulator;
mod tasks;

use std::sync::LazyLock;
use trefoil_conformance::{Target, available_devices};

/// Looked up once, so that what is skipped is named once.
static DEVICES: LazyLock<Vec<String>> = LazyLock::new(|| available_devices().unwrap());

/// `interp` and all other devices.
fn targets() -> Vec<Target> {
    let others = DEVICES.iter().map(String::as_str).filter(|&name| name != Target::REFERENCE);
    [Target::REFERENCE].into_iter().chain(others).map(|name| Target::open(name).unwrap()).collect()
}
