//! How many loops an expression takes, and what it stores.

use crate::{assert_everywhere, devices, interp, noise, simulator};
use trefoil::{Array, Edge, Evaluation, Span};

/// The parallel nests that evaluating takes, and the bytes that it allocates for itself.
fn cost(arrays: &[Array<f32>]) -> (u64, u64) {
    let [launches, bytes] = [simulator(), interp()].map(|device| {
        let mut results: Vec<_> =
            arrays.iter().map(|array| vec![0.0; array.shape().unwrap().iter().product()]).collect();
        let all =
            arrays.iter().zip(&mut results).fold(Evaluation::new(), |all, (array, to)| all.write(array, to));
        all.run(&device).unwrap();
        device.stats()
    });
    (launches.launches, bytes.peak_bytes)
}

fn image(rows: usize, columns: usize) -> Array<f32> {
    Array::from_vec(noise(rows * columns, 1)).reshape([rows, columns])
}

#[test]
fn moves_and_arithmetic_make_one_loop() {
    let x = image(40, 30);
    let moved = x
        .transpose()
        .pad([(1, 2), (0, 3)], Edge::Constant(0.0))
        .section([Span::new(..30), Span::new(3..).step(2)]);
    let joined = Array::concat(1, [moved.exp(), x.transpose().reverse(0).section_axis(1, ..20).sin()]);
    assert_eq!(
        cost(&[(joined.reshape([40, 30]) + x.shift([1, -1], Edge::Wrap)) * image(20, 30).stretch([2, 1])]),
        (1, 0)
    );
}

#[test]
fn results_of_one_shape_share_a_loop() {
    let shared = image(40, 30).exp();
    assert_eq!(cost(&[&shared + 1.0, &shared * &shared, shared.clone()]), (1, 0));
    assert_eq!(cost(&[shared.sum_axis(1), shared.max_axis(1)]), (1, 0));
}

#[test]
fn work_that_is_needed_at_several_places_is_stored_once() {
    let stencil = |x: Array<f32>| x.shift([1, 0], Edge::Clamp) + x.shift([0, 1], Edge::Clamp) + x;
    assert_eq!(cost(&[stencil(image(40, 30).exp())]), (2, 4800));
    assert_eq!(cost(&[image(40, 30) * image(1, 30).exp()]), (2, 120));
    // A product with a scalar costs less than a trip to memory.
    assert_eq!(cost(&[stencil(image(40, 30) * 2.0)]), (1, 0));
}

#[test]
fn padding_repeats_no_reduction() {
    for edge in [Edge::Clamp, Edge::Wrap] {
        assert_eq!(cost(&[image(3, 100).sum_axis(1).pad([(3, 3)], edge)]), (2, 12));
    }
}

#[test]
fn a_product_of_matrices_stores_no_terms() {
    let (a, b) = (image(20, 30), image(30, 40));
    let product = (a.inner(&b) + 1.0).maximum(8.0);
    assert_eq!(cost(std::slice::from_ref(&product)), (1, 0));
    let (a, b) = (noise(600, 1), noise(1200, 1));
    let element = |at: usize| (0..30).fold(0.0, |sum, k| sum + a[at / 40 * 30 + k] * b[k * 40 + at % 40]);
    assert_everywhere(&product, &(0..800).map(|at| (element(at) + 1.0_f32).max(8.0)).collect::<Vec<_>>());
}

#[test]
fn pairs_are_never_stored() {
    let n = 150;
    let differences = |x: &Array<f32>| x - x.reshape([n, 1]);
    let [dx, dy] = [1, 2].map(|seed| differences(&Array::from_vec(noise(n, seed))));
    let pull = (&dx * &dx + &dy * &dy + 0.01).powf(-1.5);
    assert_eq!(cost(&[(&pull * &dx).sum_axis(1), (&pull * &dy).sum_axis(1)]), (1, 0));

    // As NumPy's users write it, with the coordinates along a third axis.
    // The later of these find no room for another program with its extents compiled in.
    for axes in [2, 4, 5, 3, 9] {
        let points = image(n, axes);
        let apart = points.reshape([1, n, axes]) - points.reshape([n, 1, axes]);
        let pull = ((&apart * &apart).sum_axis(2) + 0.01).powf(-1.5);
        assert_eq!(cost(&[(&apart * pull.reshape([n, n, 1])).sum_axis(1)]).1, 0);
    }

    // Gathering computes only the rows that it picks.
    assert_eq!(cost(&[pull.gather(&Array::from_slice(&[7_u32, 2]))]), (1, 0));

    // Values that are used twice do not make it several programs.
    let iterated = (0..60).fold(dx.clone(), |x, _| &x * &dy + &x);
    assert_eq!(cost(&[iterated.sum_axis(1)]), (1, 0));

    // A softmax needs each pair twice.
    let weights = (&dx - dx.max_axis(1).reshape([n, 1])).exp();
    assert_eq!(cost(&[(&weights * &dy).sum_axis(1) / weights.sum_axis(1)]).1, 4 * n as u64);
}

#[test]
fn views_of_views_do_not_multiply() {
    let mut x = Array::from_slice(&[1, 2, 3, 4, 5]);
    for _ in 0..26 {
        x = Array::concat(0, [x.section_axis(0, 1..), x.section_axis(0, ..1)]);
    }
    assert_eq!(x.to_vec(&interp()).unwrap(), [2, 3, 4, 5, 1]);
}

#[test]
fn stencils_are_right_at_sizes_around_each_width() {
    let devices = devices();
    for (rows, columns) in [(2, 2), (3, 17), (9, 63), (70, 65), (33, 130)] {
        let x = image(rows, columns);
        let padded = x.pad([(1, 1), (2, 0)], Edge::Clamp);
        let sum = x.shift([1, -2], Edge::Wrap) + x.shift([-1, 1], Edge::Constant(3.0))
            - x.shift([2, -1], Edge::Clamp)
            + padded.section([2..rows + 2, 1..columns + 1]);
        let wanted = sum.to_vec(&interp()).unwrap();
        for device in &devices {
            assert!(sum.to_vec(device).unwrap() == wanted, "{rows} by {columns} on {}", device.name());
        }
    }
}
