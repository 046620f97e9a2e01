//! What whole programs cost: fused loops, independent loops, and data that streams through a GPU.

use crate::{
    Failure,
    bench::{Bench, filled, median, milliseconds},
};
use std::io::{Write, stdout};
use trefoil::{Device, Result, kernel, parallel};
use trefoil_cuda::PinnedProbe;

const ROUNDS: usize = 21;
const CHAIN_ELEMENTS: usize = 1 << 26;
const NARROW_THREADS: usize = 256;
const NARROW_STEPS: u32 = 1 << 20;
const STREAM_ROUNDS: usize = 3;
const PINNED_BYTES: usize = 1 << 30;

#[kernel]
fn scale(factor: f32, x: &[f32], out: &mut [f32]) {
    for i in parallel(0..x.len()) {
        out[i] = factor * x[i];
    }
}

#[kernel]
fn subtract(a: &[f32], b: &[f32], out: &mut [f32]) {
    for i in parallel(0..out.len()) {
        out[i] = a[i] - b[i];
    }
}

#[kernel]
fn square(x: &[f32], out: &mut [f32]) {
    for i in parallel(0..x.len()) {
        out[i] = x[i] * x[i];
    }
}

#[kernel]
fn sum(x: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in parallel(0..x.len()) {
        sum += x[i];
    }
    sum
}

#[kernel]
fn in_four_functions(x: &[f32], y: &[f32]) -> f32 {
    let mut scaled = vec![0.0; x.len()];
    scale(1.5, x, &mut scaled);
    let mut differences = vec![0.0; x.len()];
    subtract(&scaled, y, &mut differences);
    let mut squares = vec![0.0; x.len()];
    square(&differences, &mut squares);
    sum(&squares)
}

#[kernel]
fn fused_by_hand(x: &[f32], y: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in parallel(0..x.len()) {
        let difference = 1.5 * x[i] - y[i];
        sum += difference * difference;
    }
    sum
}

/// Few threads, for long.
#[kernel]
fn iterate(steps: u32, x: &mut [f32]) {
    for i in parallel(0..x.len()) {
        let mut value = x[i];
        for _ in 0..steps {
            value = 3.7 * value * (1.0 - value);
        }
        x[i] = value;
    }
}

#[kernel]
fn iterate_both(steps: u32, x: &mut [f32], y: &mut [f32]) {
    iterate(steps, x);
    iterate(steps, y);
}

/// The two of each pair take turns, on buffers.
pub fn report_plans(device: &str) -> Result<(), Failure> {
    let bench = Bench::new(Device::open(device)?, true);
    let (x, y) = (bench.random(CHAIN_ELEMENTS, 1, 0.0, 1.0)?, bench.random(CHAIN_ELEMENTS, 2, 0.0, 1.0)?);
    let [four, one] = median_ms_in_turns(ROUNDS, |is_second| match is_second {
        false => in_four_functions::run(&bench.device, &x, &y).map(drop),
        true => fused_by_hand::run(&bench.device, &x, &y).map(drop),
    })?;
    writeln!(stdout(), "three maps and a sum: {four:.3} ms in four functions, {one:.3} ms fused by hand")?;

    let (mut x, mut y) =
        (bench.random(NARROW_THREADS, 1, 0.0, 1.0)?, bench.random(NARROW_THREADS, 2, 0.0, 1.0)?);
    let [both, one] = median_ms_in_turns(ROUNDS, |is_second| match is_second {
        false => iterate_both::run(&bench.device, NARROW_STEPS, &mut x, &mut y),
        true => iterate::run(&bench.device, NARROW_STEPS, &mut x),
    })?;
    Ok(writeln!(
        stdout(),
        "independent loops of {NARROW_THREADS} iterations: {both:.3} ms for two, {one:.3} ms for one"
    )?)
}

#[kernel]
fn add(a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in parallel(0..c.len()) {
        c[i] = a[i] + b[i];
    }
}

/// `c = a + b` on host arrays of so many bytes each, against a pinned copy to the first NVIDIA GPU.
pub fn report_stream(device: &str, bytes: usize) -> Result<(), Failure> {
    let (device, len) = (Device::open(device)?, bytes / size_of::<f64>());
    let (a, b, mut c) = (filled(len, f64::from), filled(len, |i| 0.5 * f64::from(i)), filled(len, |_| -1.0));
    let piece = PINNED_BYTES.min(bytes);
    let (mut pinned, pieces) = (PinnedProbe::new(0, piece)?, 2 * bytes / piece);
    let [ours, plain] = median_ms_in_turns(STREAM_ROUNDS, |is_second| match is_second {
        false => Ok(add::run(&device, &a, &b, &mut c)?),
        true => (0..pieces).try_for_each(|_| pinned.upload()).map_err(Failure::from),
    })?;
    if !c.iter().zip(0..).all(|(&sum, i): (_, u32)| sum == 1.5 * f64::from(i)) {
        return Err("the sums are wrong".into());
    }
    let (rate, pinned_rate) = ((2 * bytes) as f64 / ours / 1e6, (pieces * piece) as f64 / plain / 1e6);
    let (share, peak) = (100.0 * rate / pinned_rate, device.stats().peak_bytes);
    writeln!(
        stdout(),
        "c = a + b on {bytes} bytes each is right, in {ours:.0} ms, with {peak} bytes at the peak"
    )?;
    Ok(writeln!(
        stdout(),
        "its inputs go at {rate:.1} GB/s, {share:.0}% of {pinned_rate:.1} GB/s from pinned memory"
    )?)
}

/// After a first call of each, which does not count.
fn median_ms_in_turns<E>(rounds: usize, mut call: impl FnMut(bool) -> Result<(), E>) -> Result<[f64; 2], E> {
    let mut times = [const { Vec::new() }; 2];
    for turn in 0..2 * (rounds + 1) {
        times[turn % 2].push(milliseconds(|| call(turn % 2 == 1))?);
    }
    Ok(times.map(|mut times| median(times.split_off(1))))
}
