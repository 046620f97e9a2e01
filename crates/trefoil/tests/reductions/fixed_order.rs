//! Float reductions: their one order, and its accuracy.

use crate::{devices, everywhere, numbers};
use trefoil::{kernel, parallel};

fn fractions(count: usize) -> Vec<f32> {
    numbers(count, 1 << 24).map(|number| number as f32 / 3e6).collect()
}

fn tree(mut values: Vec<f32>) -> f32 {
    while values.len() > 1 {
        values = values.chunks(2).map(|pair| pair.iter().sum()).collect();
    }
    values.first().copied().unwrap_or(-0.0)
}

/// The sum as `docs/parallel.md` defines it.
fn documented_sum(initial: f32, terms: &[f32]) -> f32 {
    let of_run =
        |run: &[f32]| tree((0..128).map(|column| run.iter().skip(column).step_by(128).sum()).collect());
    initial + tree(terms.chunks(4096).map(of_run).collect())
}

#[kernel]
fn sum(x: &[f32], initial: f32) -> f32 {
    let mut sum = initial;
    for i in parallel(0..x.len()) {
        sum += x[i];
    }
    sum
}

#[kernel]
fn sum_into(x: &[f32], out: &mut [f32], at: usize) {
    for i in parallel(0..x.len()) {
        out[at] += x[i];
    }
}

#[test]
fn variables_and_fixed_elements_follow_the_documented_order() {
    everywhere(|device, size| {
        let (x, mut out) = (fractions(size), vec![0.1; 2]);
        sum_into::run(device, &x, &mut out, 1).unwrap();
        assert_eq!([sum::run(device, &x, 0.1).unwrap(), out[1]], [documented_sum(0.1, &x); 2], "{size}");
    });
}

#[test]
fn an_iterations_updates_make_one_term_and_nests_reduce_outwards() {
    #[kernel]
    fn nested(x: &[f32]) -> f32 {
        let mut sum = 0.1;
        for row in parallel(x.chunks(150)) {
            sum -= row[0];
            for &value in parallel(row.iter()) {
                sum += value;
            }
        }
        sum
    }
    everywhere(|device, size| {
        let x = fractions(size);
        let terms: Vec<f32> = x.chunks(150).map(|row| documented_sum(-row[0], row)).collect();
        assert_eq!(nested::run(device, &x).unwrap(), documented_sum(0.1, &terms), "{size}");
    });
}

#[test]
fn an_element_keeps_the_order_beside_reads_of_its_array() {
    #[kernel]
    fn gather(x: &mut [f32], from: &[usize]) {
        for i in parallel(1..x.len()) {
            x[0] += x[i];
        }
        for i in parallel(0..from.len()) {
            x[0] += x[from[i]];
        }
    }
    everywhere(|device, size| {
        let (mut x, from) = (fractions(size + 1), Vec::from_iter(1..=size));
        let expected = documented_sum(documented_sum(x[0], &x[1..]), &x[1..]);
        gather::run(device, &mut x, &from).unwrap();
        assert_eq!(x[0], expected, "{size}");
    });
}

#[test]
fn sums_of_millions_of_terms_are_accurate() {
    let x = fractions(5_000_000);
    let exact = x.iter().copied().map(f64::from).sum::<f64>() as f32;
    let ulps = |sum: f32| sum.to_bits().abs_diff(exact.to_bits());
    assert!(ulps(sum(&x, 0.0)) > 20, "the plain sum is as good, so this shows nothing");
    for device in devices() {
        let mut out = vec![0.0];
        sum_into::run(&device, &x, &mut out, 0).unwrap();
        assert!(ulps(sum::run(&device, &x, 0.0).unwrap()) <= 2 && ulps(out[0]) <= 2);
    }
}

#[test]
fn a_sum_of_ones_keeps_growing() {
    #[kernel]
    fn count(n: usize) -> f32 {
        let mut sum = 0.0;
        for _ in parallel(0..n) {
            sum += 1.0;
        }
        sum
    }
    assert_eq!(count(20_000_000), 16_777_216.0);
    devices().iter().for_each(|device| assert_eq!(count::run(device, 20_000_000), Ok(20_000_000.0)));
}
