//! Each way in which the processor runs a loop, against the plain function, on each instruction set.

// The loops are written as `parallel` needs them.
#![allow(clippy::needless_range_loop)]

use crate::lineup;
use std::sync::LazyLock;
use trefoil::{Device, Error, kernel, parallel};
use trefoil_conformance::{Fenced, Guarded, available_devices};

static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let is_wanted = |name: &String| name.starts_with("cpu") && !name.contains("threads=1");
    available_devices().unwrap().into_iter().filter(is_wanted).collect()
});

fn processors(options: &str) -> Vec<Device> {
    NAMES.iter().map(|name| lineup::open(&format!("{name}{options}"))).collect()
}

/// Each `name = value` is made anew for every call, and compared afterwards too.
macro_rules! agree {
    ($devices:expr, $kernel:ident ($($arg:expr),*); $($name:ident = $initial:expr),*) => {{
        $(let mut $name = $initial;)*
        let expected = ($kernel($($arg),*), $($name,)*);
        for device in &$devices {
            $(let mut $name = $initial;)*
            let found = ($kernel::run(device, $($arg),*).unwrap(), $($name,)*);
            assert!(found == expected, "on {}", device.name());
        }
    }};
}

fn numbers(count: usize, limit: u32) -> Vec<u32> {
    (1..=count as u64).map(|i| (i.wrapping_mul(i ^ 0x9e37_79b9_7f4a_7c15) >> 32) as u32 % limit).collect()
}

fn bytes(count: usize) -> Vec<u8> {
    numbers(count, 256).into_iter().map(|number| number as u8).collect()
}

/// Their sums depend on their order.
fn floats(count: usize) -> Vec<f32> {
    numbers(count, 199).into_iter().map(|number| (number as f32 - 90.0) / 7.0).collect()
}

/// Too small for blocks, then with part of a tile, with two blocks of rows, and with several panels.
const PRODUCTS: [[usize; 3]; 5] = [[3, 40, 50], [61, 67, 141], [530, 17, 29], [17, 35, 1100], [40, 40, 0]];

#[test]
fn products_keep_the_order_of_their_terms() {
    #[kernel]
    fn multiply(a: &[f32], b: &[f32], c: &mut [f32], [height, width, depth]: [usize; 3]) {
        for i in parallel(0..height) {
            for j in 0..width {
                c[i * width + j] = 1.5;
                for k in 0..depth {
                    c[i * width + j] += a[i * depth + k] * b[k * width + j];
                }
            }
        }
    }
    let devices = processors("");
    for sizes @ [height, width, depth] in PRODUCTS {
        let (a, b) = (floats(height * depth), floats(depth * width));
        agree!(devices, multiply(&a, &b, &mut c, sizes); c = floats(height * width + 1));
    }
    for device in &devices {
        let error =
            multiply::run(device, &floats(10_000), &floats(9990), &mut floats(10_000), [100; 3]).unwrap_err();
        assert!(
            matches!(error, Error::Fault { .. }) && error.to_string().contains("the index is 9990"),
            "{error}"
        );
    }
}

#[test]
fn a_product_may_be_transposed_and_keep_several_values_of_any_type() {
    #[kernel]
    fn compare(a: &[u8], b: &[f32], scales: &[f32], out: &mut [f64], [height, width, depth]: [i32; 3]) {
        for i in parallel(1..height) {
            for j in parallel(2..width) {
                let (scale, mut least, mut sum) =
                    (scales[j as usize], i32::MAX, out[(j * height + i) as usize]);
                for k in -3..depth - 3 {
                    let (x, y) = (a[(i * depth + k + 3) as usize], b[(j * depth + k + 3) as usize]);
                    least = least.min(i32::from(x) * k + y as i32);
                    sum += f64::from(f32::from(x) * y * scale);
                }
                out[(j * height + i) as usize] = if least < 0 { sum } else { sum * f64::from(least) };
            }
        }
    }
    let devices = processors("");
    for sizes @ [height, width, depth] in PRODUCTS {
        let (a, b, scales) = (bytes(height * depth), floats(depth * width), floats(width));
        agree!(devices, compare(&a, &b, &scales, &mut out, sizes.map(|size| size as i32)); out = vec![0.25; height * width]);
    }
}

#[test]
fn a_row_reads_what_was_there_before_its_columns_ran() {
    #[kernel]
    fn shift(a: &[u32], c: &mut [u32], n: usize) {
        for i in parallel(0..n) {
            let first = c[i * n];
            for j in parallel(0..n) {
                let mut sum = first;
                for k in 0..n {
                    sum += a[i * n + k] * a[k * n + j];
                }
                c[i * n + j] = sum;
            }
        }
    }
    let a = numbers(10_000, 100);
    agree!(processors(""), shift(&a, &mut c, 100); c = a.clone());
}

#[test]
fn a_check_on_a_fast_product_fails_or_leaves_all_iterations() {
    #[kernel]
    fn count(x: &[f32], squares: &[f32], out: &mut [f32]) -> usize {
        let mut count = 0;
        for i in parallel(0..x.len()) {
            let square = x[i] * x[i];
            if squares[i] > 1.0 {
                out[i] = square - squares[i];
                assert!(out[i] == 0.0 || i != 40);
            }
            count += 1;
        }
        count
    }
    for device in processors(",math=fast") {
        let outcome = count::run(&device, &[1.1; 100], &[1.1 * 1.1; 100], &mut [0.0; 100]);
        assert!(matches!(outcome, Ok(100) | Err(Error::Fault { .. })), "{outcome:?}");
    }
}

#[test]
fn transpositions_fill_tiles_in_part() {
    #[kernel]
    fn transpose(a: &[f32], read: &mut [f32], written: &mut [u8], [height, width]: [usize; 2]) {
        for i in parallel(0..height) {
            for j in parallel(0..width) {
                read[i * width + j] = a[j * height + i];
                written[j * height + i] = a[i * width + j] as u8;
            }
        }
    }
    let devices = processors("");
    for sizes @ [height, width] in [[1, 1], [15, 70], [16, 3], [97, 131]] {
        let a = floats(height * width);
        agree!(devices, transpose(&a, &mut read, &mut written, sizes); read = vec![0.0; a.len()], written = vec![0; a.len()]);
    }
}

#[test]
fn a_search_stops_at_the_first_trip_that_finds_or_faults() {
    #[kernel]
    fn least_factor(n: u32) -> u32 {
        let mut factor = 3;
        while factor <= n / factor && !n.is_multiple_of(factor) {
            factor += 2;
        }
        factor
    }
    #[kernel]
    fn factors(first: u32, out: &mut [u32]) {
        for i in parallel(0..out.len()) {
            out[i] = least_factor(first + i as u32);
        }
    }
    #[kernel]
    fn first_multiple(n: i64, start: i16, end: i16) -> i16 {
        for divisor in start..end {
            if n % i64::from(divisor) == 0 && divisor != -1 {
                return divisor;
            }
        }
        1
    }
    let devices = processors("");
    // Quotients come from floats, which hold 24 bits.
    for first in [0, (1 << 24) - 150, u32::MAX - 300] {
        agree!(devices, factors(first, &mut out); out = vec![0; 300]);
    }
    for (n, start, end) in [
        (10_007, 2, 10_007),
        (10_007, 2, 10_008),
        (10_007, 9, 9),
        (101, -32_768, 7),
        (1 << 40, 32_700, i16::MAX),
    ] {
        agree!(devices, first_multiple(n, start, end););
    }
    for device in &devices {
        let error = first_multiple::run(device, 10_007, -100, 100).unwrap_err();
        assert!(error.to_string().contains("divisor of zero"), "{error}");
    }
}

#[test]
fn idle_lanes_touch_nothing_beyond_an_array() {
    #[kernel]
    fn pick(x: &[u8], keys: &[u32], pairs: &mut [[u8; 2]], marks: &mut [u8]) {
        for i in parallel(0..keys.len()) {
            let key = keys[i] as usize;
            if 3 * i + 2 < x.len() && key & 3 != 0 {
                pairs[i] = [x[3 * i + 2], x[x.len() - 1 - i]];
            }
            if key + 1 < x.len() {
                marks[i] = x[key + 1] ^ x[key] ^ x[key.wrapping_sub(5).wrapping_add(6)];
            }
        }
    }
    let (devices, keys) = (processors(""), numbers(2000, 9000));
    for (len, fenced) in
        [(0, Fenced::End), (1, Fenced::End), (100, Fenced::End), (101, Fenced::Start), (5000, Fenced::End)]
    {
        let mut x = Guarded::new(len, fenced);
        x.copy_from_slice(&bytes(len));
        agree!(devices, pick(&x[..], &keys, &mut pairs, &mut marks); pairs = vec![[7; 2]; len / 3], marks = vec![7; 2000]);
    }
}

#[test]
fn arithmetic_on_bytes_keeps_all_its_bits() {
    #[kernel]
    fn mix(rgb: &[u8], signed: &[i8], out: &mut [i32]) {
        for i in parallel(0..out.len()) {
            let [r, g, b] = [0, 1, 2].map(|channel| i32::from(rgb[3 * i + channel]));
            let (grey, gap) = ((77 * r + 150 * g + 29 * b) >> 8, (r - 2 * g + i32::from(signed[i])).abs());
            out[i] = if gap > grey { gap / 3 - r * g } else { (r * b).max(grey - 300) % 1000 + r * g * b };
        }
    }
    let rgb = [vec![255; 99], vec![0; 99], bytes(3000)].concat();
    let signed = Vec::from_iter(bytes(1066).into_iter().map(|byte| byte as i8));
    agree!(processors(""), mix(&rgb, &signed, &mut out); out = vec![0; 1066]);
}

#[test]
fn inner_loops_may_be_short_or_long_and_sum_under_conditions() {
    #[kernel]
    fn score(x: &[u32], table: &[u32], out: &mut [u32], width: usize) {
        for row in parallel(0..out.len()) {
            let mut sum = 5_u32;
            for k in 0..width {
                if x[row * width + k] < 50 {
                    sum = sum.wrapping_sub(table[k]).wrapping_add(3);
                }
            }
            out[row] = sum;
        }
    }
    let devices = processors("");
    for width in [0, 3, 23, 24, 100] {
        let (x, table) = (numbers(70 * width, 100), numbers(width, 1000));
        agree!(devices, score(&x, &table, &mut out, width); out = vec![0; 70]);
    }
}

#[test]
fn large_outputs_are_whole_wherever_they_start() {
    #[kernel]
    fn spread(x: &[u64], out: &mut [[u8; 3]]) {
        for i in parallel(0..x.len()) {
            out[i] = [x[i] as u8, (x[i] >> 8) as u8, 1];
        }
    }
    #[kernel]
    fn shrink(x: &[u64], out: &mut [u16]) {
        for i in parallel(0..x.len()) {
            out[i] = x[i] as u16;
        }
    }
    let (devices, x) = (processors(""), Vec::from_iter(0..6_000_003));
    for skipped in [0, 1] {
        agree!(devices, spread(&x, &mut out[skipped..]); out = vec![[9; 3]; x.len() + 2]);
        agree!(devices, shrink(&x, &mut out[skipped..]); out = vec![9; x.len() + 2]);
    }
}

#[test]
fn fast_quotients_of_roots_are_close_and_keep_their_special_values() {
    #[kernel]
    fn pull(x: &[f32], out: &mut [[f32; 2]]) {
        for i in parallel(0..x.len()) {
            out[i] = [-3.0 / x[i].sqrt(), 3.0 / (x[i] * x[i].sqrt())];
        }
    }
    let special = [0.0, f32::INFINITY, f32::NAN, -1.0, f32::MAX];
    let x = Vec::from_iter(special.into_iter().chain((1..5000).map(|i| 1.01_f32.powi(i - 2500))));
    let mut expected = vec![[0.0; 2]; x.len()];
    pull(&x, &mut expected);
    for device in processors(",math=fast") {
        let mut out = vec![[0.0; 2]; x.len()];
        pull::run(&device, &x, &mut out).unwrap();
        for (&found, &expected) in out.as_flattened().iter().zip(expected.as_flattened()) {
            let is_close =
                expected.is_finite() && (found - expected).abs() <= 8.0 * f32::EPSILON * expected.abs();
            assert!(
                is_close || found == expected || (found.is_nan() && expected.is_nan()),
                "{found} for {expected}"
            );
        }
    }
}

#[test]
fn long_quotients_are_exact_beside_every_multiple() {
    #[kernel]
    fn divide(a: &[u64], b: &[u64], out: &mut [[u64; 5]]) {
        for i in parallel(0..a.len()) {
            let signed = (a[i] as i64).wrapping_rem(b[i] as i64) as u64;
            out[i] = [a[i] / b[i], a[i] % b[i], a[i] % b[0], a[i] / 1_000_000_007, signed];
        }
    }
    let (mut a, mut b, noise) = (Vec::new(), Vec::new(), numbers(64, u32::MAX));
    // Neighbours have one size, since the largest in a vector chooses the method.
    for (dividend_bits, divisor_bits) in (30..=64).flat_map(|high| (1..=high).map(move |low| (high, low))) {
        for (nth, pair) in (0..).zip(noise.chunks(2).take(16)) {
            let word = |first: usize| u64::from(pair[first]) << 32 | u64::from(pair[1 - first]) | 1 << 63;
            let divisor = word(0) >> (64 - divisor_bits);
            let multiple = (word(1) >> (64 - dividend_bits)) / divisor * divisor;
            a.push(multiple.wrapping_add([u64::MAX, 0, 1, divisor / 2][nth % 4]));
            b.push(divisor);
        }
    }
    b[0] = 4_294_967_311;
    agree!(processors(""), divide(&a, &b, &mut out); out = vec![[0; 5]; a.len()]);
}

#[test]
fn long_integers_round_to_the_nearest_float() {
    #[kernel]
    fn convert(x: &[u64], doubles: &mut [[f64; 2]], singles: &mut [[f32; 2]]) {
        for i in parallel(0..x.len()) {
            doubles[i] = [x[i] as f64, x[i] as i64 as f64];
            singles[i] = [x[i] as f32, x[i] as i64 as f32];
        }
    }
    let two_bits = (0..64).flat_map(|high| (0..=high).map(move |low| 1_u64 << high | 1 << low));
    let near = two_bits.flat_map(|x| [x - 1, x, x + 1, x | x >> 1]);
    let x = Vec::from_iter(near.flat_map(|x| [x, x.wrapping_neg()]));
    agree!(processors(""), convert(&x, &mut doubles, &mut singles);
        doubles = vec![[1.0; 2]; x.len()], singles = vec![[1.0; 2]; x.len()]);
}

#[test]
fn bytes_that_come_together_end_with_their_array() {
    #[kernel]
    fn count(x: &[u8], bins: &mut [u32], n: usize) {
        for i in parallel(0..n) {
            bins[x[i] as usize] += 1;
        }
    }
    let devices = processors("");
    for len in [0, 3, 4, 1001, 1002, 1003] {
        let mut x = Guarded::new(len, Fenced::End);
        x.copy_from_slice(&bytes(len));
        agree!(devices, count(&x[..], &mut bins, len); bins = vec![0; 256]);
        for device in &devices {
            let error = count::run(device, &x[..], &mut [0; 256], len + 9).unwrap_err();
            assert!(error.to_string().contains(&format!("the index is {len}")), "{error}");
        }
    }
}

#[test]
fn the_end_of_a_row_stores_just_its_own_elements() {
    #[kernel]
    fn mark(x: &[u8], small: &mut [u8], large: &mut [f64], flags: &mut [bool], width: usize) {
        for row in parallel(0..3) {
            for column in parallel(0..width) {
                let at = row * 70 + column;
                (small[at], large[at], flags[at]) = (x[at] ^ 1, x[at].into(), x[at] > 9);
            }
        }
    }
    let (devices, x) = (processors(""), bytes(210));
    for width in 0..70 {
        agree!(devices, mark(&x, &mut small, &mut large, &mut flags, width);
            small = vec![7; 210], large = vec![-1.0; 210], flags = vec![false; 210]);
    }
}

#[test]
fn rows_add_into_bins_that_are_private_or_shared() {
    #[kernel]
    fn add_rows(x: &[u32], sums: &mut [u32], seen: &mut [bool], height: usize, width: usize) {
        for row in parallel(0..height) {
            for column in parallel(0..width) {
                sums[column] += x[row * width + column];
                seen[column] |= x[row * width + column] == 5;
            }
        }
    }
    let (devices, x) = (processors(""), numbers(3000 * 77, 1000));
    // The longer bins are not worth a copy.
    for (height, bins) in [(2, 77), (3000, 77), (3000, 2_000_000)] {
        agree!(devices, add_rows(&x, &mut sums, &mut seen, height, 77); sums = vec![1; bins], seen = vec![false; bins]);
    }
}

#[test]
fn a_choice_between_zeros_keeps_its_sign() {
    #[kernel]
    fn choose(x: &[f32], at: &[u32], limit: f32, out: &mut [[u32; 4]]) {
        for i in parallel(0..out.len()) {
            let (strided, gathered) = (x[2 * i], x[at[i] as usize]);
            let lesser = |a: f32, b: f32| if a <= b { a } else { b };
            let greater = |a: f32, b: f32| if a >= b { a } else { b };
            let chosen = [
                lesser(strided, 0.0),
                greater(gathered, -0.0),
                lesser(x[i], limit),
                greater(limit, gathered),
            ];
            out[i] = chosen.map(|zero| zero.sqrt().to_bits());
        }
    }
    let (x, at) = ([0.0, -0.0, -0.0].repeat(50), numbers(75, 150));
    for limit in [0.0, -0.0] {
        agree!(processors(""), choose(&x, &at, limit, &mut out); out = vec![[1; 4]; 75]);
    }
}
