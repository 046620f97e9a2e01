//! Loops in separate functions run as one, and still give the plain function's results and faults.

use crate::devices;
use trefoil::{Error, Result, kernel, parallel};

#[kernel]
fn scale(x: &[i32], factor: i32, out: &mut [i32]) {
    for i in parallel(0..x.len()) {
        out[i] = x[i] * factor;
    }
}

#[kernel]
fn add(a: &[i32], b: &[i32], out: &mut [i32]) {
    for i in parallel(0..out.len()) {
        out[i] = a[i] + b[i];
    }
}

#[kernel]
fn clip(x: &mut [i32]) {
    for i in parallel(0..x.len()) {
        if x[i] < 0 {
            x[i] = 0;
        }
    }
}

#[kernel]
fn sum(x: &[i32]) -> i64 {
    let mut sum = 0;
    for i in parallel(0..x.len()) {
        sum += x[i] as i64;
    }
    sum
}

#[kernel]
fn chain(x: &[i32], y: &[i32], len: usize) -> i64 {
    let mut scaled = vec![0; len];
    scale(x, 3, &mut scaled);
    let mut added = vec![0; len];
    add(&scaled, y, &mut added);
    clip(&mut added);
    sum(&added)
}

fn wave(len: usize) -> Vec<i32> {
    (0..len as i32).map(|i| i % 23 - 11).collect()
}

#[test]
fn three_maps_and_a_sum_take_one_launch_and_no_temporary() -> Result<()> {
    const LEN: usize = 8000;
    let (x, y) = (wave(LEN), wave(LEN + 5));
    for device in devices("").into_iter().filter(|device| device.name() != "interp") {
        let (x_buffer, y_buffer) = (device.upload(&x)?, device.upload(&y)?);
        let before = device.stats();
        assert_eq!(chain::run(&device, &x_buffer, &y_buffer, LEN)?, chain(&x, &y, LEN));
        let after = device.stats();
        assert_eq!(after.launches - before.launches, 1, "{device:?}");
        assert!(after.peak_bytes - before.peak_bytes < LEN as u64, "{device:?}");
    }
    Ok(())
}

#[test]
fn loops_of_unequal_lengths_keep_their_results_and_first_fault() -> Result<()> {
    for device in devices("") {
        let (short, long) = (wave(90), wave(100));
        assert_eq!(chain::run(&device, &short, &long, 100)?, chain(&short, &long, 100));
        // `add` would fault at 80, but `scale` runs to its own fault first.
        let Err(Error::Fault { message, .. }) = chain::run(&device, &long, &wave(80), 90) else { panic!() };
        assert_eq!(message, "index out of bounds: the len is 90 but the index is 90", "{device:?}");
    }
    Ok(())
}

#[kernel]
fn keeps_its_input(x: &[i32], between: &mut [i32]) -> i64 {
    scale(x, -2, between);
    sum(between)
}

#[test]
fn an_argument_between_fused_loops_is_still_written() -> Result<()> {
    let (x, mut expected) = (wave(1000), vec![0; 1000]);
    let total = keeps_its_input(&x, &mut expected);
    for device in devices("") {
        let mut between = vec![7; 1000];
        assert_eq!(keeps_its_input::run(&device, &x, &mut between)?, total);
        assert_eq!(between, expected, "{device:?}");
    }
    Ok(())
}

#[kernel]
fn with_signed_indices(x: &[i32], out: &mut [i32]) {
    let mut tripled = vec![0; x.len()];
    for i in parallel(0..x.len() as i32) {
        tripled[i as usize] = 3 * x[i as usize];
    }
    for i in parallel(0..x.len() as i32) {
        out[i as usize] = tripled[i as usize] - i;
    }
}

#[test]
fn loops_with_signed_indices_are_fused_too() -> Result<()> {
    let (x, mut expected) = (wave(3000), vec![0; 3000]);
    with_signed_indices(&x, &mut expected);
    for device in devices("").into_iter().filter(|device| device.name() != "interp") {
        let mut out = vec![0; 3000];
        with_signed_indices::run(&device, &x, &mut out)?;
        assert!(out == expected && device.stats().launches == 1, "{device:?}");
    }
    Ok(())
}
