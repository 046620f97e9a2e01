//! Devices and buffers as users meet them: memory, the cache, errors and threads.

mod batches;
mod buffers;
mod cache;
mod copies;
mod environment;
mod faults;
mod fusion;
mod leaks;
#[path = "../lineup/mod.rs"]
mod lineup;
mod memory;
mod observing;
mod order;
mod places;
mod process;
mod reruns;
mod schedules;
mod threads;
mod vectors;

use trefoil::{Device, kernel, parallel};

/// A new device of each kind that differs in how it runs a call, with `options` appended to its name.
fn devices(options: &str) -> Vec<Device> {
    lineup::names().map(|name| lineup::open(&format!("{name}{options}"))).collect()
}

/// Whether a device is too slow for the longest loops, and too small for the largest arrays.
fn interprets(device: &Device) -> bool {
    ["interp", "simulator"].contains(&device.name())
}

/// Enough elements for a launch to be spread over threads.
const LARGE: usize = 300_000;

#[kernel]
fn double(x: &[u32], out: &mut [u32]) {
    for i in parallel(0..x.len()) {
        out[i] = 2 * x[i];
    }
}

#[kernel]
fn gather_sum(table: &[u32], indices: &[usize]) -> u64 {
    let mut sum = 0;
    for i in parallel(0..indices.len()) {
        sum += table[indices[i]] as u64;
    }
    sum
}

/// Needs a temporary of `len` elements, of four bytes each.
#[kernel]
fn through_temporary(len: usize, position: usize) -> u32 {
    let mut squares = vec![0_u32; len];
    for i in parallel(0..len) {
        squares[i] += (i as u32).wrapping_mul(i as u32);
    }
    squares[position]
}
