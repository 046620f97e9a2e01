//! Reductions over several groups and launches: sweeps, stored terms and private histograms.

use super::{Lineup, SMALL, TINY, around, exchanges, floats, indices, numbers, reduces_stored_terms};
use trefoil::{kernel, parallel};
use trefoil_ir::{Op, ThreadOp};
use trefoil_runtime::Kernel;

/// Three and five launches leave the tree over them lopsided.
fn sizes() -> impl Iterator<Item = usize> {
    around(&[2, 128, 4096, 8192]).chain([20_001, 32_769])
}

#[test]
fn a_sweep_mixes_ordered_sums_and_running_bests() {
    #[kernel]
    fn survey(table: &[f32], keys: &[u32]) -> (f32, f64, u8, usize, usize) {
        let (mut sum, mut product, mut hash) = (0.1, 1.5, 0);
        let (mut high, mut first, mut low, mut last) = (f32::MIN, 0, f32::MAX, 0);
        for i in parallel(0..keys.len()) {
            let value = table[keys[i] as usize];
            sum += keys[i] as f32 / 7.0;
            product *= 1.0 + keys[i] as f64 * 1e-7;
            hash ^= keys[i] as u8;
            if value > high {
                (high, first) = (value, i);
            }
            if value <= low {
                (low, last) = (value, i);
            }
        }
        (sum, product, hash, first, last)
    }
    let lineup = Lineup::open();
    let table: Vec<f32> = [0.0, f32::NAN, -0.0, 2.0, 1.0].into_iter().cycle().take(100).collect();
    for n in sizes() {
        returns!(lineup, survey(&table, &indices(n, &[])));
    }
    for wrong in [[128, 127], [4096, 4095], [8192, 8191], [8999, 8200]] {
        faults!(lineup, survey(&table, &indices(9000, &wrong)));
    }
    lineup.has_compiled(TINY, 1, |kernel| exchanges(kernel) && !reduces_stored_terms(kernel));
}

#[test]
fn uneven_iterations_store_terms_of_every_width() {
    #[kernel]
    fn halve(x: &[f32]) -> (f32, f64, bool, i16, usize) {
        let (mut sum, mut wide_sum, mut found, mut most, mut at) = (0.0, 0.0, false, 0_i16, 0);
        for i in parallel(0..x.len()) {
            let (mut rest, mut steps) = (x[i], 0);
            while rest > 1.0 {
                (rest, steps) = (rest / 2.0, steps + 1);
            }
            sum += rest;
            wide_sum -= rest as f64 / 3.0;
            found |= i == 8192;
            if steps >= most {
                (most, at) = (steps, i);
            }
        }
        (sum, wide_sum, found, most, at)
    }
    let lineup = Lineup::open();
    for n in sizes() {
        returns!(lineup, halve(&floats(n)));
    }
    lineup.has_compiled(SMALL, 1, reduces_stored_terms);
}

#[test]
fn one_thread_keeps_the_order_of_an_inner_sum() {
    #[kernel]
    fn column_sums(x: &[f32], sums: &mut [f32], height: usize) {
        for column in parallel(0..sums.len()) {
            let mut sum = 0.5;
            for row in parallel(0..height) {
                sum += x[row * sums.len() + column];
            }
            sums[column] = sum;
        }
    }
    let lineup = Lineup::open();
    for height in around(&[1, 128]).chain([4097, 12_289]) {
        returns!(lineup, column_sums(&floats(5 * height), &mut sums, height); sums = vec![0.0; 5]);
    }
    lineup.has_compiled(TINY, 1, |kernel| !exchanges(kernel));
}

fn has_private_bins(kernel: &Kernel) -> bool {
    let f = kernel.entry();
    f.walk(f.body).filter(|&inst| matches!(f[inst].op, Op::Accumulate(_))).any(|inst| {
        f.producer(f[inst].operands[0])
            .is_some_and(|array| matches!(array.op, Op::Thread(ThreadOp::Shared(_))))
    })
}

#[test]
fn groups_keep_copies_of_the_histograms_that_are_small() {
    #[kernel]
    fn tally(keys: &[u32], counts: &mut [u32], least: &mut [f64], marks: &mut [u8]) -> f32 {
        let mut sum = 0.0;
        for i in parallel(0..keys.len()) {
            let (key, bin) = (keys[i] as usize, keys[i] as usize % least.len());
            counts[key] += 1;
            least[bin] = least[bin].min((i ^ 77) as f64);
            marks[i % 7] ^= key as u8;
            sum += key as f32 / 7.0;
        }
        sum
    }
    let lineup = Lineup::open();
    for (n, bins, other_bins) in
        [(16, 1, 1), (1600, 100, 3), (8193, 511, 33), (33_000, 31, 2048), (8191, 9, 2049)]
    {
        let keys = numbers(n, bins as u32);
        returns!(lineup, tally(&keys, &mut counts, &mut least, &mut marks);
            counts = numbers(bins, 9), least = vec![99.0; other_bins], marks = [1; 7]);
    }
    faults!(lineup, tally(&indices(5000, &[4999, 130]), &mut [0; 100], &mut [0.0; 3], &mut [0; 7]));
    lineup.has_compiled(SMALL, 2, has_private_bins);
}

#[test]
fn patches_of_an_image_count_into_copies() {
    #[kernel]
    fn levels(image: &[u8], counts: &mut [f32], height: usize, width: usize) {
        for y in parallel(0..height) {
            for i in parallel(1..width) {
                counts[image[y * width + i] as usize] += 1.0;
            }
        }
    }
    let lineup = Lineup::open();
    for (height, width) in [(64, 68), (9, 1100), (300, 120)] {
        returns!(lineup, levels(&super::bytes(height * width), &mut counts, height, width); counts = [0.5; 256]);
    }
    lineup.has_compiled(TINY, 1, has_private_bins);
}
