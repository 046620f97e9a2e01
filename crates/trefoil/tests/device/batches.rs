//! Data beyond the cap streams through, with the same bits, and no byte moves that need not.

use crate::{
    copies::{devices_with_own_memory, moved},
    lineup,
};
use std::fmt::Debug;
use trefoil::{Device, Error, Result, kernel, parallel};

const CAP: u64 = 64 << 10;
/// An array of so many `f32` is about twice the cap. It is no multiple of a run of the fixed order.
const N: usize = 33_001;
const BYTES: u64 = 4 * N as u64;

fn noise(len: usize) -> Vec<f32> {
    (0..len as u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 8) as f32 / 9_999_991.0 - 0.7).collect()
}

/// Compares each capped device with `interp`, and gives the most bytes that one moved in and out.
#[track_caller]
fn streams<T: PartialEq + Debug>(call: impl Fn(&Device) -> Result<T>) -> (u64, u64) {
    let (expected, mut most) = (call(&lineup::open("interp")).unwrap(), (0, 0));
    for device in devices_with_own_memory(&format!(",memory={CAP}")) {
        assert!(call(&device).unwrap() == expected, "{device:?}");
        assert!(device.stats().peak_bytes <= CAP, "{device:?}");
        most = most.max(moved(&device));
    }
    most
}

/// As `streams`, for a kernel that fills an output.
#[track_caller]
fn fills(len: usize, call: impl Fn(&Device, &mut [f32]) -> Result<()>) -> (u64, u64) {
    streams(|device| {
        let mut out = vec![7.0; len];
        call(device, &mut out).map(|()| out)
    })
}

/// Without a device that has its own memory, nothing moves.
#[track_caller]
fn assert_moved(actual: (u64, u64), expected: (u64, u64)) {
    assert!(actual == expected || actual == (0, 0), "moved {actual:?}, not {expected:?}");
}

#[kernel]
fn add(a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in parallel(0..c.len()) {
        c[i] = a[i] + b[i];
    }
}

#[test]
fn three_arrays_of_16_mb_pass_through_a_cap_of_1_mb() -> Result<()> {
    const LEN: usize = 2_000_000;
    let (a, b): (Vec<f64>, Vec<f64>) = (0..LEN).map(|i| (i as f64, 0.5 - 3.0 * i as f64)).unzip();
    for device in devices_with_own_memory(",memory=1073741") {
        let mut c = vec![0.0; LEN];
        add::run(&device, &a, &b, &mut c)?;
        assert!(c.iter().enumerate().all(|(i, &sum)| sum == 0.5 - 2.0 * i as f64), "{device:?}");
        assert_eq!(moved(&device), (32_000_000, 16_000_000), "{device:?}");
        assert!(device.stats().peak_bytes <= 1_073_741, "{device:?}");
    }
    Ok(())
}

#[test]
fn the_size_of_a_batch_can_be_set() -> Result<()> {
    let a = vec![1.0; 10_000];
    for device in devices_with_own_memory(",batch=24kB") {
        let mut c = vec![0.0; a.len()];
        add::run(&device, &a, &a, &mut c)?;
        let stats = device.stats();
        assert!(c == [2.0; 10_000] && stats.peak_bytes <= 3 * 24_000, "{device:?}: {stats:?}");
        assert!((7..=14).contains(&stats.launches), "{device:?}: {stats:?}");
    }
    Ok(())
}

#[kernel]
fn smooth(x: &[f32], out: &mut [f32]) {
    for i in parallel(0..x.len()) {
        out[i] = 0.5 * x[i] + 0.25 * (x[i.saturating_sub(3)] + x[(i + 5).min(x.len() - 1)]);
    }
}

#[kernel]
fn smooth_ring(x: &[f32], out: &mut [f32]) {
    let n = x.len();
    for i in parallel(0..n) {
        out[i] = x[(i + n - 1) % n] - x[(i + 1) % n];
    }
}

#[kernel]
fn smooth_plane(columns: usize, x: &[f32], out: &mut [f32]) {
    for row in parallel(1..x.len() / columns - 1) {
        for column in parallel(1..columns - 1) {
            let at = row * columns + column;
            out[at] = x[at - columns] + x[at + columns] + x[at - 1] + x[at + 1] - 4.0 * x[at];
        }
    }
}

#[kernel]
fn mirror(x: &[f32], out: &mut [f32]) {
    for i in parallel(0..x.len()) {
        out[i] = x[i] - x[x.len() - 1 - i];
    }
}

#[test]
fn a_halo_comes_in_once() {
    let x = noise(N);
    assert_moved(fills(N, |device, out| smooth::run(device, &x, out)), (BYTES, BYTES));
    let (to_device, _) = fills(N, |device, out| smooth_ring::run(device, &x, out));
    assert!(to_device <= BYTES + BYTES / 4, "{to_device}");
}

#[test]
fn a_stencil_leaves_the_border_as_it_was() {
    let x = noise(200 * 171);
    fills(x.len(), |device, out| smooth_plane::run(device, 171, &x, out));
}

#[test]
fn an_array_may_be_read_at_two_far_places() {
    let x = noise(N);
    fills(N, |device, out| mirror::run(device, &x, out));
}

#[kernel]
fn summarise(x: &[f32], skipped: usize) -> (f32, f32, f32, usize, u32) {
    let (mut sum, mut squares, mut best, mut at, mut positive) = (0.125, 0.0, f32::MIN, 0, 0);
    for i in parallel(skipped..x.len()) {
        sum += x[i];
        squares += x[i] * x[i];
        positive += (x[i] > 0.0) as u32;
        let rounded = (x[i] * 50.0).floor();
        if rounded > best {
            (best, at) = (rounded, i);
        }
    }
    (sum, squares, best, at, positive)
}

#[test]
fn reductions_keep_their_bits_and_their_ties() -> Result<()> {
    let x = noise(N);
    assert_moved(streams(|device| summarise::run(device, &x, 0)), (BYTES, 0));
    // These batches are smaller than a run of the fixed order.
    let expected = summarise::run(&lineup::open("interp"), &x[..9000], 5)?;
    for device in devices_with_own_memory(",batch=3000") {
        assert_eq!(summarise::run(&device, &x[..9000], 5)?, expected, "{device:?}");
    }
    Ok(())
}

#[kernel]
fn count(x: &[f32], bins: &mut [u32]) {
    for i in parallel(0..x.len()) {
        bins[(x[i] * 100.0 + 70.0) as usize] += 1;
    }
}

#[test]
fn a_histogram_stays_while_its_data_passes() {
    let x = noise(N);
    let counted = |device: &Device| {
        let mut bins = [1; 200];
        count::run(device, &x, &mut bins).map(|()| bins)
    };
    assert_moved(streams(counted), (BYTES + 800, 800));
}

#[kernel]
fn fold_up(x: &[f32], largest: &mut [f32]) {
    for i in parallel(0..x.len()) {
        let at = i * 7919 % largest.len();
        largest[at] = largest[at].max(x[i]);
    }
}

#[test]
fn an_array_that_a_loop_jumps_about_in_stays_too() {
    let x = noise(N);
    assert_moved(fills(2000, |device, out| fold_up::run(device, &x, out)), (BYTES + 8000, 8000));
}

#[kernel]
fn energy_after_smoothing(x: &[f32], steps: u32) -> f32 {
    let (mut a, mut b) = (vec![0.0; x.len()], vec![0.0; x.len()]);
    smooth(x, &mut a);
    for _ in 0..steps {
        smooth(&a, &mut b);
        smooth(&b, &mut a);
    }
    let mut sum = 0.0;
    for i in parallel(0..x.len()) {
        sum += a[i] * a[i];
    }
    sum
}

#[test]
fn the_temporaries_of_a_chain_never_reach_the_host() {
    let x = noise(N);
    assert_moved(streams(|device| energy_after_smoothing::run(device, &x, 3)), (BYTES, 0));
}

#[kernel]
fn centred_smooth(x: &[f32], out: &mut [f32]) {
    let (mut smoothed, mut sum) = (vec![0.0; x.len()], 0.0);
    smooth(x, &mut smoothed);
    for i in parallel(0..x.len()) {
        sum += smoothed[i];
    }
    for i in parallel(0..x.len()) {
        out[i] = smoothed[i] - sum / x.len() as f32;
    }
}

#[test]
fn a_temporary_that_must_outlast_its_chain_waits_on_the_host() {
    let x = noise(N);
    assert_moved(fills(N, |device, out| centred_smooth::run(device, &x, out)), (2 * BYTES, 2 * BYTES));
}

#[kernel]
fn product(inner: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let (rows, columns) = (a.len() / inner, b.len() / inner);
    for row in parallel(0..rows) {
        for column in parallel(0..columns) {
            let mut sum = 0.0;
            for k in 0..inner {
                sum += a[row * inner + k] * b[k * columns + column];
            }
            c[row * columns + column] = sum;
        }
    }
}

#[test]
fn a_product_goes_by_blocks_of_rows() {
    let (a, b) = (noise(700 * 33), noise(33 * 40));
    let moved = fills(700 * 40, |device, c| product::run(device, 33, &a, &b, c));
    assert_moved(moved, (4 * (a.len() + b.len()) as u64, 4 * 700 * 40));
}

#[kernel]
fn row_sums(x: &[f32], sums: &mut [f32]) {
    let columns = x.len() / sums.len();
    for row in parallel(0..sums.len()) {
        let mut sum = 0.0;
        for column in parallel(0..columns) {
            sum += x[row * columns + column];
        }
        sums[row] = sum;
    }
}

#[test]
fn a_row_may_be_larger_than_the_cap() {
    let x = noise(2 * N);
    fills(2, |device, sums| row_sums::run(device, &x, sums));
}

#[kernel]
fn look_up(table: &[f32], indices: &[u32], out: &mut [f32]) {
    for i in parallel(0..out.len()) {
        out[i] = table[indices[i] as usize];
    }
}

#[test]
fn the_first_fault_is_reported_from_any_batch() {
    let (table, mut indices) = (noise(100), vec![5; N]);
    (indices[N / 2], indices[N / 2 + 9], indices[N - 1]) = (100, 200, 300);
    let fault = streams(|device| Ok(look_up::run(device, &table, &indices, &mut [0.0; N]).unwrap_err()));
    assert!(fault.0 < BYTES, "the batches after the fault do not run");
}

#[test]
fn what_cannot_fit_is_named_with_its_size_and_the_reason() -> Result<()> {
    let (table, indices, mut out) = (noise(N), [3, 1], [0.0; 2]);
    for device in devices_with_own_memory(&format!(",memory={CAP}")) {
        let error = look_up::run(&device, &table, &indices, &mut out).unwrap_err();
        let text = error.to_string();
        assert!(matches!(error, Error::OutOfMemory { bytes: BYTES, .. }), "{text}");
        let parts = ["`table`", "may touch any part of it", "batches.rs:", "memory=65536"];
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
        look_up::run(&device, &table[..5], &indices, &mut out)?;
        assert_eq!(out, [table[3], table[1]]);
    }
    Ok(())
}

#[test]
fn threads_share_a_cap_that_suits_one_call() {
    let (table, indices) = (noise(10_000), Vec::from_iter((0..5000).map(|i| i * 7 % 10_000)));
    let expected = Vec::from_iter(indices.iter().map(|&at| table[at as usize]));
    for device in devices_with_own_memory(&format!(",memory={CAP}")) {
        let call = || {
            let mut out = vec![0.0; indices.len()];
            look_up::run(&device, &table, &indices, &mut out).unwrap();
            assert!(out == expected, "{device:?}");
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| (0..5).for_each(|_| call())))));
    }
}

#[kernel]
fn raise_planes_and_sum(planes: usize, x: &[u32], out: &mut [u32]) -> u64 {
    let len = x.len() / planes;
    for plane in parallel(0..planes) {
        for i in parallel(0..len) {
            assert!(x[plane * len + i] < 1000);
            out[plane * len + i] = x[plane * len + i] + plane as u32;
        }
    }
    let mut sum = 0;
    for i in parallel(0..out.len()) {
        sum += out[i] as u64;
    }
    sum
}

#[test]
fn an_iteration_that_is_too_large_by_itself_runs_before_what_follows() -> Result<()> {
    let mut x: Vec<u32> = (0..40_000).map(|i| i % 997).collect();
    let mut expected = vec![7; x.len()];
    let sum = raise_planes_and_sum(4, &x, &mut expected);
    for device in crate::devices(",memory=40KB") {
        let mut out = vec![7; x.len()];
        assert_eq!(raise_planes_and_sum::run(&device, 4, &x, &mut out)?, sum, "{device:?}");
        assert!(out == expected, "{device:?}");
        let kept = std::mem::replace(&mut x[39_000], 1000);
        assert!(matches!(raise_planes_and_sum::run(&device, 4, &x, &mut out), Err(Error::Fault { .. })));
        x[39_000] = kept;
    }
    Ok(())
}
