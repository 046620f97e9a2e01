//! The order of float sums: the same on every device, and accurate where an axis is long.

use crate::{assert_everywhere, interp, lineup, noise};
use trefoil::{Array, Scan, kernel, parallel};

#[kernel]
fn dot(x: &[f32], y: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in parallel(0..x.len()) {
        sum += x[i] * y[i];
    }
    sum
}

#[test]
fn a_whole_sum_has_the_order_of_a_parallel_loop() {
    let (x, y) = (noise(9000, 1), noise(9000, 2));
    let wanted = dot::run(&interp(), &x, &y).unwrap();
    let (x, y) = (Array::from_vec(x), Array::from_vec(y));
    assert_everywhere(&x.inner(&y), &[wanted]);
    assert_everywhere(&(x.reshape([90, 100]) * y.reshape([90, 100])).sum(), &[wanted]);
}

#[test]
fn every_device_has_the_same_order() {
    for shape in [[5, 3000], [3000, 5], [90, 70]] {
        let x = Array::from_vec(noise(shape[0] * shape[1], 3)).reshape(shape);
        let along = |axis| [x.sum_axis(axis), x.scan(axis, Scan::Sum), x.argmax_axis(axis).cast()];
        let parts = [0, 1].into_iter().flat_map(along).chain([x.transpose().sum()]);
        let all = Array::concat(
            0,
            parts.map(|part| part.reshape([part.shape().unwrap().iter().product::<usize>()])),
        );
        assert_everywhere(&all, &all.to_vec(&interp()).unwrap());
    }
}

#[test]
fn long_sums_keep_growing() {
    let Some(device) = lineup::names().find(|name| name.starts_with("cpu")).map(lineup::open) else { return };
    let n = 20_000_000;
    let ones = Array::<u32>::range(2 * n).minimum(0).cast::<f32>() + 1.0;

    for sums in [
        ones.reshape([n, 2]).sum_axis(0),
        ones.reshape([2, n]).sum_axis(1),
        Array::full([n, 2], 1.0).sum_axis(0),
    ] {
        assert!(sums.to_vec(&device).unwrap().into_iter().all(|sum| (sum / n as f32 - 1.0).abs() < 1e-6));
    }
    // The totals of about 4 √n blocks follow each other.
    let last = ones.scan(0, Scan::Sum).max().to_scalar(&device).unwrap();
    assert!((last / (2 * n) as f32 - 1.0).abs() < 2.0 * ((2 * n) as f32).sqrt() * f32::EPSILON);
}

#[test]
fn running_sums_of_positive_terms_never_fall() {
    let terms = Array::from_vec(noise(50_000, 4)).powi(30);
    assert!(terms.scan(0, Scan::Sum).to_vec(&interp()).unwrap().is_sorted());
}
