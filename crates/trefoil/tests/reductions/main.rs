//! Reductions, refusals and races, in kernels as users write them.

// The loops are written as `parallel` needs them, or wrongly on purpose.
#![allow(clippy::needless_range_loop)]

mod best;
mod elements;
mod fixed_order;
#[path = "../lineup/mod.rs"]
mod lineup;
mod races;
mod refusals;
mod variables;

use trefoil::{Device, Location};

/// Around the widths of vectors, rows and runs.
const SIZES: [usize; 11] = [0, 1, 2, 17, 63, 64, 129, 4095, 4096, 4097, 20_001];

fn devices() -> Vec<Device> {
    lineup::names().map(lineup::open).collect()
}

/// Calls `test` for each device and size.
fn everywhere(test: impl Fn(&Device, usize)) {
    devices().iter().for_each(|device| SIZES.into_iter().for_each(|size| test(device, size)));
}

/// Scattered numbers below `limit`.
fn numbers(count: usize, limit: u32) -> impl Iterator<Item = u32> {
    (1..=count as u64).map(move |i| (i.wrapping_mul(i ^ 0x9e37_79b9_7f4a_7c15) >> 32) as u32 % limit)
}

fn integers(count: usize) -> Vec<i32> {
    numbers(count, 201).map(|number| number as i32 - 100).collect()
}

/// Floats whose sums are exact in any order.
fn whole_floats(count: usize) -> Vec<f32> {
    integers(count).into_iter().map(|number| number as f32).collect()
}

/// Asserts that the line of `source` at this location ends with the comment `marker`.
#[track_caller]
fn assert_marked(source: &str, location: &Location, marker: &str) {
    let line = source.lines().nth(location.line() as usize - 1).unwrap();
    assert!(
        line.split_once("// ").is_some_and(|(_, comment)| comment.contains(marker)),
        "{location}: {line}"
    );
}
