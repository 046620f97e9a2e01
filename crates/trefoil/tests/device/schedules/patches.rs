//! Threads that run patches of iterations, within a frame of single ones.

use super::{Lineup, SMALL, TINY, around, bytes, count, floats, indices, numbers};
use trefoil::{Value, kernel, parallel};
use trefoil_ir::ThreadOp;
use trefoil_runtime::Kernel;

fn loads_widely(kernel: &Kernel) -> bool {
    count(kernel, |op| matches!(op, ThreadOp::LoadMany(..))) > 0
}

fn wide_stores(kernel: &Kernel) -> usize {
    count(kernel, |op| op == ThreadOp::StoreMany)
}

#[test]
fn a_range_may_start_and_end_anywhere_in_slices_that_do_too() {
    #[kernel]
    fn add(x: &[f32], y: &mut [f32], start: usize, end: usize) {
        for i in parallel(start..end) {
            y[i] += x[i] * i as f32;
        }
    }
    let lineup = Lineup::open();
    for end in around(&[4, 16, 1056, 8192]).chain([32_769]) {
        let x = floats(end + 3);
        for (start, skipped) in [(0, 0), (1, 0), (3, 1)] {
            assert!(lineup.compare(|device| {
                let (x, mut y) = (device.upload(&x)?, device.upload(&x)?);
                add::run(device, &x.slice(skipped..)?, &mut y.slice_mut(2 * skipped..)?, start, end)?;
                y.to_vec()
            }));
        }
    }
    lineup.has_compiled(SMALL, 1, loads_widely);
    lineup.has_compiled(TINY, 1, loads_widely);
}

#[test]
fn bytes_doubles_and_records_share_a_patch() {
    #[derive(Clone, Copy, Debug, Value)]
    struct Sample {
        weight: f32,
        level: i16,
        is_valid: bool,
    }
    #[kernel]
    fn weigh(x: &[u8], samples: &mut [Sample], levels: &mut [u8], out: &mut [f64]) {
        for i in parallel(0..x.len()) {
            let Sample { weight, level, is_valid } = samples[i];
            out[i] = if is_valid { weight as f64 / 3.0 } else { x[i] as f64 };
            levels[i] = x[i] ^ level as u8;
            samples[i] = Sample { weight: -weight, level: level - x[i] as i16, is_valid: x[i] > 99 };
        }
    }
    let lineup = Lineup::open();
    for n in around(&[2048]).chain([8195]) {
        let sample = |weight: f32| Sample { weight, level: (weight * 99.0) as i16, is_valid: weight > 0.0 };
        let (x, initial): (_, Vec<Sample>) = (bytes(n), floats(n).into_iter().map(sample).collect());
        returns!(lineup, weigh(&x, &mut samples, &mut levels, &mut out);
            samples = initial.clone(), levels = vec![0; n], out = vec![0.0; n]);
    }
    lineup.has_compiled(TINY, 1, |kernel| wide_stores(kernel) > 0);
}

#[test]
fn four_axes_may_be_narrow_negative_huge_or_empty() {
    #[kernel]
    fn visit(a: (i8, i8), b: (u64, u64), c: (u16, u16), d: (i32, i32)) -> (u64, (i8, u64, u16, i32)) {
        let (mut hash, mut least, mut at) = (0_u64, 9, (0, 0, 0, 0));
        for i in parallel(a.0..a.1) {
            for j in parallel(b.0..b.1) {
                for k in parallel(c.0..c.1) {
                    for l in parallel(d.0..d.1) {
                        let mixed = ((i as u64).wrapping_mul(31) ^ j).wrapping_mul(k as u64 | 1) ^ l as u64;
                        hash = hash.wrapping_add(mixed.wrapping_mul(mixed >> 7));
                        if mixed % 7 <= least {
                            (least, at) = (mixed % 7, (i, j, k, l));
                        }
                    }
                }
            }
        }
        (hash, at)
    }
    let lineup = Lineup::open();
    let (top, middle) = (u64::MAX, 1 << 63);
    returns!(lineup, visit((-128, 127), (top - 3, top), (65_530, 65_535), (-4, 5)));
    returns!(lineup, visit((-1, 1), (middle - 1, middle + 1), (0, 2), (i32::MAX - 8193, i32::MAX)));
    returns!(lineup, visit((126, 127), (0, 1), (20_000, 53_001), (i32::MIN, i32::MIN + 1)));
    returns!(lineup, visit((-3, 4), (0, 5), (9, 2), (0, 50)));
    returns!(lineup, visit((4, -3), (0, 5), (2, 9), (0, 50)));
}

#[test]
fn a_stencil_has_a_frame_on_every_axis() {
    #[kernel]
    fn smooth(x: &[f32], out: &mut [f32], [depth, height, width]: [usize; 3]) {
        for z in parallel(0..depth) {
            for y in parallel(0..height) {
                for i in parallel(0..width) {
                    let at = (z * height + y) * width + i;
                    let behind = if z + 1 < depth { x[at + height * width] } else { 1.0 };
                    let above = if y > 0 { x[at - width] } else { 2.0 };
                    let below = if y + 1 < height { x[at + width] } else { 3.0 };
                    let left = if i > 0 { x[at - 1] } else { 4.0 };
                    out[at] = x[at] + behind - above * below + left;
                }
            }
        }
    }
    let lineup = Lineup::open();
    for sizes in
        [[1, 9, 20], [3, 2, 20], [2, 5, 24], [3, 8, 21], [4, 41, 64], [2, 40, 64], [2, 9, 1060], [2, 3, 8200]]
    {
        let n = sizes.iter().product();
        returns!(lineup, smooth(&floats(n), &mut out, sizes); out = vec![0.0; n]);
    }
    lineup.has_compiled(TINY, 1, |kernel| wide_stores(kernel) > 1);
    faults!(lineup, smooth(&floats(479), &mut vec![0.0; 480], [4, 5, 24]));
    faults!(lineup, smooth(&floats(480), &mut vec![0.0; 150], [4, 5, 24]));
}

#[test]
fn a_transpose_runs_several_rows_at_once() {
    #[kernel]
    fn transpose(x: &[u32], out: &mut [u32], height: usize, width: usize) {
        for y in parallel(0..height) {
            for i in parallel(0..width) {
                out[i * height + y] = x[y * width + i];
            }
        }
    }
    let lineup = Lineup::open();
    for (height, width) in [(16, 16), (20, 36), (15, 17), (23, 31), (132, 128), (17, 2100)] {
        let x = numbers(height * width, u32::MAX);
        returns!(lineup, transpose(&x, &mut out, height, width); out = vec![0; x.len()]);
    }
    let is_wide = |kernel: &Kernel| loads_widely(kernel) && wide_stores(kernel) > 1;
    lineup.has_compiled(SMALL, 1, is_wide);
    lineup.has_compiled(TINY, 1, is_wide);
}

#[test]
fn threads_walk_down_columns_but_faults_and_ties_go_by_rows() {
    #[kernel]
    fn look_up(table: &[u32], keys: &[u32], out: &mut [u32], [layers, height, width]: [i32; 3]) {
        for layer in parallel(0..layers) {
            for y in parallel(-2..height - 2) {
                for i in parallel(0..width) {
                    let at = ((layer * width + i) * height + y + 2) as usize;
                    let before = if i > 0 { keys[at - height as usize] } else { 7 };
                    out[at] = table[keys[at] as usize] + before + y.unsigned_abs();
                }
            }
        }
    }
    #[kernel]
    fn last_peak(x: &[u32], height: usize, width: usize) -> (usize, usize) {
        let (mut peak, mut at) = (0, (0, 0));
        for y in parallel(0..height) {
            for i in parallel(0..width) {
                if x[i * height + y] >= peak {
                    (peak, at) = (x[i * height + y], (y, i));
                }
            }
        }
        at
    }
    let (lineup, table) = (Lineup::open(), numbers(100, 999));
    for sizes in [[1, 1, 40], [1, 40, 1], [3, 20, 7], [2, 35, 33], [1, 132, 100], [1, 3, 8200]] {
        let [layers, height, width] = sizes.map(|size| size as usize);
        let n = layers * height * width;
        returns!(lineup, look_up(&table, &indices(n, &[]), &mut out, sizes); out = vec![0; n]);
        returns!(lineup, last_peak(&numbers(n, 30), height, width));
        for wrong in
            [[height - 1, height * (width - 1)], [n / 2 + 1, (n / 2 + height / 2 + 3) % n], [n - 1, n / 3]]
        {
            faults!(lineup, look_up(&table, &indices(n, &wrong), &mut vec![0; n], sizes));
        }
    }
    lineup.has_compiled(TINY, 2, loads_widely);
}

#[test]
fn the_first_fault_counts_in_the_frame_or_in_a_patch() {
    #[kernel]
    fn gather(table: &[f32], first: &[u32], second: &[u32], out: &mut [f32]) {
        for i in parallel(0..out.len()) {
            let before = if i > 0 { first[i - 1] } else { 0 };
            out[i] = table[first[i] as usize] * before as f32 + table[second[i] as usize];
        }
    }
    let (lineup, table, n) = (Lineup::open(), floats(100), 8300);
    returns!(lineup, gather(&table, &indices(n, &[]), &indices(n, &[]), &mut out); out = vec![0.0; n]);
    for (first, second) in
        [(0, 40), (40, 0), (41, 40), (43, 42), (40, 40), (8299, 99), (8191, 8192), (8299, 8298)]
    {
        faults!(lineup, gather(&table, &indices(n, &[first]), &indices(n, &[second]), &mut vec![0.0; n]));
    }
    lineup.has_compiled(TINY, 1, loads_widely);
}

#[test]
fn an_iteration_does_not_fault_on_what_it_has_stored_itself() {
    #[kernel]
    fn follow(table: &[u32], x: &mut [u32]) {
        for i in parallel(0..x.len()) {
            if x[i] != 7 {
                x[i] = table[x[i] as usize];
            }
        }
    }
    let lineup = Lineup::open();
    for wrong in 100..104 {
        faults!(lineup, follow(&[500; 100], &mut indices(2048, &[wrong])));
    }
}

#[test]
fn a_patch_runs_the_loops_of_a_filter_in_step() {
    #[kernel]
    fn filter(image: &[f32], weights: &[f32], out: &mut [f32], [height, width, size]: [i32; 3]) {
        for y in parallel(0..height) {
            for x in parallel(0..width) {
                let mut sum = 0.5;
                for down in 0..size {
                    for right in 0..size {
                        let (v, u) = (y + down - size / 2, x + right - size / 2);
                        if v >= 0 && v < height && u >= 0 && u < width {
                            sum += image[(v * width + u) as usize] * weights[(down * size + right) as usize];
                        }
                    }
                }
                out[(y * width + x) as usize] = sum;
            }
        }
    }
    let (lineup, weights) = (Lineup::open(), floats(49));
    for sizes @ [height, width, _] in [[2, 3, 7], [30, 52, 0], [30, 52, 3], [23, 61, 7]] {
        let image = floats((height * width) as usize);
        returns!(lineup, filter(&image, &weights, &mut out, sizes); out = vec![0.0; image.len()]);
    }
    lineup.has_compiled(TINY, 1, |kernel| wide_stores(kernel) > 0);
    faults!(lineup, filter(&floats(1500), &weights, &mut out, [30, 52, 3]); out = vec![0.0; 30 * 52]);
}

#[test]
fn rows_of_a_large_stencil_may_be_few_or_odd() {
    #[kernel]
    fn smooth(image: &[f32], out: &mut [f32], height: usize, width: usize) {
        for y in parallel(0..height) {
            for x in parallel(0..width) {
                let mut sum = 0.0;
                for down in 0..5 {
                    for right in 0..3 {
                        let row = (y + down).saturating_sub(2).min(height - 1);
                        let column = (x + right).saturating_sub(1).min(width - 1);
                        sum += image[row * width + column] * (3 * down + right) as f32;
                    }
                }
                out[y * width + x] = sum;
            }
        }
    }
    let lineup = Lineup::open();
    for [height, width] in [[1, 1], [5, 80], [6, 2], [21, 77]] {
        let image = floats(height * width);
        returns!(lineup, smooth(&image, &mut out, height, width); out = vec![0.0; image.len()]);
    }
    faults!(lineup, smooth(&floats(1000), &mut out, 21, 77); out = vec![0.0; 21 * 77]);
}
