//! Groups that run a tile of iterations in step, and stage their loads in shared memory.

use super::{Lineup, SMALL, TINY, around, bytes, count, floats, reduces_stored_terms};
use trefoil::{Value, kernel, parallel};
use trefoil_ir::{Scalar, ThreadOp};
use trefoil_runtime::Kernel;

fn stages(element: Scalar) -> impl Fn(&Kernel) -> bool {
    move |kernel| count(kernel, |op| op == ThreadOp::Shared(element)) > 0
}

#[test]
fn products_of_matrices_fill_tiles_and_batches_in_part() {
    #[kernel]
    fn multiply(a: &[f32], b: &[f32], c: &mut [f32], [height, width, depth]: [usize; 3]) {
        for i in parallel(0..height) {
            for j in parallel(0..width) {
                for k in 0..depth {
                    c[i * width + j] += a[i * depth + k] * b[k * width + j];
                }
            }
        }
    }
    let lineup = Lineup::open();
    let small = [[9, 9, 16], [16, 16, 17], [15, 17, 31], [17, 15, 32], [31, 33, 33], [33, 65, 49]];
    for sizes @ [height, width, depth] in small.into_iter().chain([
        [65, 127, 16],
        [129, 257, 17],
        [68, 132, 20],
        [132, 260, 17],
        [132, 260, 28],
        [20, 4100, 16],
    ]) {
        let (a, b) = (floats(height * depth), floats(depth * width));
        returns!(lineup, multiply(&a, &b, &mut c, sizes); c = floats(height * width));
    }
    lineup.has_compiled(SMALL, 4, stages(Scalar::F32));
    faults!(lineup, multiply(&floats(400), &floats(399), &mut floats(400), [20; 3]));
}

#[test]
fn tiles_of_a_stack_of_matrices_hand_in_their_terms() {
    #[kernel]
    fn digest(a: &[u8], b: &[f64], [layers, side]: [usize; 2], start: i8, end: i8) -> (f64, u64) {
        let (mut least, mut hash) = (f64::MAX, 0);
        for layer in parallel(0..layers) {
            for i in parallel(0..side) {
                for j in parallel(0..side) {
                    let mut sum = 0.0;
                    for k in start..end {
                        let row = (k as isize + 128) as usize;
                        sum += (a[(layer * side + i) * 256 + row] % 2) as f64 * b[row * side + j] - k as f64;
                    }
                    least = least.min(sum);
                    hash ^= sum.to_bits().wrapping_mul((layer + 3 * i + 7 * j) as u64);
                }
            }
        }
        (least, hash)
    }
    let lineup = Lineup::open();
    for (sizes @ [layers, side], start, end) in [([2, 15], -128, 127), ([3, 9], 110, 127), ([33, 16], -9, 7)]
    {
        let b: Vec<f64> = bytes(256 * side).into_iter().map(|byte| f64::from(byte % 2) / 4.0).collect();
        returns!(lineup, digest(&bytes(layers * side * 256), &b, sizes, start, end));
    }
    lineup.has_compiled(TINY, 1, stages(Scalar::U8));
    lineup.has_compiled(TINY, 1, reduces_stored_terms);
}

#[test]
fn a_row_of_iterations_shares_records() {
    #[derive(Clone, Copy, Value)]
    struct Charge {
        place: f64,
        strength: f32,
    }
    #[kernel]
    fn field(charges: &[Charge], places: &mut [f64]) -> f64 {
        let mut energy = 0.0;
        for i in parallel(0..places.len()) {
            let mut force = 0.0;
            for charge in charges {
                force += (charge.place - places[i]) * charge.strength as f64;
            }
            places[i] = force;
            energy += force / 3.0;
        }
        energy
    }
    let lineup = Lineup::open();
    let few = around(&[128]).flat_map(|n| [(n, 128), (n, 257)]);
    for (n, charges) in few.chain([(65, 16), (1535, 31), (3073, 17), (8193, 16)]) {
        let charge = |strength: f32| Charge { place: f64::from(strength).abs(), strength };
        let charges: Vec<Charge> = floats(charges).into_iter().map(charge).collect();
        returns!(lineup, field(&charges, &mut places); places = Vec::from_iter(floats(n).into_iter().map(f64::from)));
    }
    lineup.has_compiled(SMALL, 3, stages(Scalar::F64));
}

#[test]
fn rows_that_threads_walk_alone_are_loaded_together() {
    #[kernel]
    fn apply(matrix: &[f32], x: &[f32], out: &mut [f32]) {
        for i in parallel(0..out.len()) {
            let mut sum = 0.0;
            for k in 0..x.len() {
                sum += matrix[i * x.len() + k] * x[k];
            }
            out[i] = sum;
        }
    }
    let lineup = Lineup::open();
    for (height, width) in [(65, 32), (127, 33), (129, 63), (257, 130)] {
        returns!(lineup, apply(&floats(height * width), &floats(width), &mut out); out = vec![0.0; height]);
    }
    lineup.has_compiled(SMALL, 1, |kernel| count(kernel, |op| op == ThreadOp::Shared(Scalar::F32)) == 2);
}

#[test]
fn much_code_around_the_loop_is_not_repeated_for_a_large_patch() {
    #[kernel]
    fn stir(x: u32) -> u32 {
        let x = (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d);
        let x = (x ^ x >> 12).wrapping_mul(0x297a_2d39);
        let x = (x ^ x >> 16).wrapping_mul(0x7feb_352d);
        (x ^ x >> 13).wrapping_mul(0x846c_a68b)
    }
    #[kernel]
    fn stir_well(x: u32) -> u32 {
        stir(stir(stir(stir(stir(x)))))
    }
    #[kernel]
    fn layer(x: &[u32], out: &mut [u32], side: usize, depth: usize) {
        for i in parallel(0..side) {
            for j in parallel(0..side) {
                let mut sum = 0_u32;
                for k in 0..depth {
                    sum = sum.wrapping_add(x[i + k].wrapping_mul(x[j + k]));
                }
                out[i * side + j] = stir_well(stir_well(stir_well(stir_well(sum))));
            }
        }
    }
    let lineup = Lineup::open();
    returns!(lineup, layer(&super::numbers(200, 999), &mut out, 182, 16); out = vec![0; 182 * 182]);
    lineup.has_compiled(SMALL, 1, |kernel| {
        stages(Scalar::U32)(kernel) && kernel.entry().walk(kernel.entry().body).count() < 10_000
    });
}

#[test]
fn a_product_of_matrices_stored_by_columns_is_staged_too() {
    #[kernel]
    fn multiply(a: &[f32], b: &[f32], c: &mut [f32], [height, width, depth]: [usize; 3]) {
        for i in parallel(0..height) {
            for j in parallel(0..width) {
                for k in 0..depth {
                    c[j * height + i] += a[k * height + i] * b[j * depth + k];
                }
            }
        }
    }
    let lineup = Lineup::open();
    for sizes @ [height, width, depth] in [[9, 17, 16], [33, 15, 31], [65, 130, 17]] {
        let (a, b) = (floats(height * depth), floats(depth * width));
        returns!(lineup, multiply(&a, &b, &mut c, sizes); c = floats(height * width));
    }
    lineup.has_compiled(SMALL, 2, stages(Scalar::F32));
}

#[test]
fn a_flat_index_over_whole_rows_is_tiled() {
    #[kernel]
    fn multiply(a: &[f32], b: &[f32], c: &mut [f32], width: usize, depth: usize) {
        for at in parallel(0..c.len()) {
            let (i, j) = (at / width, at % width);
            let mut sum = 0.0;
            for k in 0..depth {
                sum += a[i * depth + k] * b[k * width + j];
            }
            c[at] = sum;
        }
    }
    #[kernel]
    fn multiply_stack(a: &[u32], b: &[u32], c: &mut [u32], [layers, side]: [i32; 2]) -> (u32, i32) {
        let (mut peak, mut peak_at) = (0, -1);
        for at in parallel(0..layers * side * side) {
            let (row, j) = (at / side, at % side);
            let (layer, i) = (row / side, row % side);
            let mut sum = 0;
            for k in 0..side {
                sum += a[(i * side + k) as usize] * b[((layer * side + k) * side + j) as usize];
            }
            c[at as usize] = sum;
            if sum >= peak {
                (peak, peak_at) = (sum, at);
            }
        }
        (peak, peak_at)
    }
    let lineup = Lineup::open();
    let (a, b) = (floats(2000), floats(2000));
    for (count, width) in [(0, 0), (0, 16), (15 * 15, 15), (33 * 17 - 1, 17), (33 * 17 + 1, 17), (9, 40)] {
        returns!(lineup, multiply(&a, &b, &mut c, width, 17); c = floats(count));
    }
    faults!(lineup, multiply(&a, &b, &mut [0.0; 32], 0, 17));
    for (count, width) in [(16, 16), (33 * 17, 17), (65 * 100, 100)] {
        returns!(lineup, multiply(&a, &b, &mut c, width, 17); c = floats(count));
    }
    lineup.has_compiled(SMALL, 2, |kernel| count(kernel, |op| op == ThreadOp::Shared(Scalar::F32)) == 2);
    faults!(lineup, multiply(&a[..300], &b[..339], &mut [0.0; 400], 20, 17));

    let (a, b) = (super::numbers(1089, 2), super::numbers(9801, 2));
    for sizes @ [layers, side] in [[3, 15], [1, 16], [9, 33], [-2, 16], [2, -16]] {
        let n = (layers * side * side).max(0) as usize;
        returns!(lineup, multiply_stack(&a, &b, &mut c, sizes); c = vec![0; n]);
    }
    lineup.has_compiled(SMALL, 1, |kernel| count(kernel, |op| op == ThreadOp::Shared(Scalar::U32)) == 2);
}

#[test]
fn the_first_of_the_closest_pairs_is_found_in_tiles() {
    #[kernel]
    fn closest(
        points: &[u32],
        [layers, count]: [usize; 2],
        depth: usize,
        limit: u32,
    ) -> (u32, (usize, usize, usize)) {
        let (mut least, mut at) = (limit, (9, 9, 9));
        for layer in parallel(0..layers) {
            for i in parallel(0..count) {
                for j in parallel(0..count) {
                    let mut distance = 0;
                    for k in 0..depth {
                        distance += points[(layer + i) * depth + k] ^ points[(layer + j) * depth + k];
                    }
                    if i != j && distance < least {
                        (least, at) = (distance, (layer, i, j));
                    }
                }
            }
        }
        (least, at)
    }
    let (lineup, points) = (Lineup::open(), super::numbers(2000, 2));
    for (sizes, limit) in
        [([1, 1], 99), ([3, 0], 99), ([2, 17], 0), ([2, 17], 99), ([3, 70], 4), ([3, 70], 99)]
    {
        returns!(lineup, closest(&points, sizes, 17, limit));
    }
    lineup.has_compiled(SMALL, 1, |kernel| count(kernel, |op| op == ThreadOp::Shared(Scalar::U32)) == 2);
}

#[test]
fn a_loop_over_other_bodies_is_staged_and_loads_nothing_that_is_absent() {
    #[kernel]
    fn pull(own: &[[f32; 2]], others: &[f32], out: &mut [f32], count: usize) {
        for i in parallel(0..out.len()) {
            let mut sum = 1.0;
            for j in 0..count {
                if i != j {
                    sum += own[i][0] * others[j] - own[i][1];
                }
            }
            out[i] = sum;
        }
    }
    let (lineup, numbers) = (Lineup::open(), floats(400));
    let (own, others) = (numbers.as_chunks().0, &numbers[..40]);
    for count in [0, 1, 2, 40] {
        returns!(lineup, pull(own, others, &mut out, count); out = vec![0.0; 200]);
    }
    lineup.has_compiled(SMALL, 1, stages(Scalar::F32));
    // What is never loaded may be missing.
    returns!(lineup, pull(&own[..0], others, &mut out, 0); out = vec![0.0; 200]);
    returns!(lineup, pull(&own[..0], &others[..0], &mut out, 1); out = vec![0.0; 1]);
    faults!(lineup, pull(own, others, &mut out, 41); out = vec![0.0; 200]);
}
