//! Array expressions from Rust. `scripts/test-c` also compares random ones with NumPy.

mod buffers;
mod errors;
mod fusion;
mod large;
#[path = "../lineup/mod.rs"]
mod lineup;
mod ndarray;
mod operations;
mod orders;
mod reuse;

use std::fmt::Debug;
use trefoil::{Array, Device, Element};

/// A new device of each kind.
fn devices() -> Vec<Device> {
    lineup::names().map(lineup::open).collect()
}

/// A device that counts launches and copies as a GPU does.
fn simulator() -> Device {
    lineup::open("simulator")
}

fn interp() -> Device {
    lineup::open("interp")
}

#[track_caller]
fn assert_gives<T: Element + PartialEq + Debug>(array: Array<T>, shape: &[usize], values: &[T]) {
    assert_eq!(array.shape().unwrap(), shape);
    assert_eq!(array.to_vec(&interp()).unwrap(), values);
}

#[track_caller]
fn assert_everywhere<T: Element + PartialEq>(array: &Array<T>, values: &[T]) {
    for device in devices() {
        assert!(array.to_vec(&device).unwrap() == values, "it differs on {}", device.name());
    }
}

/// Scattered numbers from 0 up to 1.
fn noise(len: usize, seed: u32) -> Vec<f32> {
    let word = |i: usize| {
        (i as u32 ^ seed << 20).wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b)
    };
    (0..len).map(|i| (word(i) >> 8) as f32 / 16_777_216.0).collect()
}
