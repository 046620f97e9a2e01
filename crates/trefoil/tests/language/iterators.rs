//! Iterators and closures.

use crate::harness::{floats, ints};
use std::iter::zip;
use trefoil::{kernel, parallel};

#[test]
fn loops_over_slices() {
    #[kernel]
    fn walk(x: &[i32], y: &[i32], out: &mut [i32]) {
        for ((i, out), (a, &b)) in parallel(out.iter_mut().enumerate().zip(zip(x, y.iter().rev()))) {
            *out = a * b + i as i32;
        }
        for (out, pair) in parallel(&mut *out).zip(x.windows(2)).skip(1).step_by(2) {
            *out += pair[1] - pair[0];
        }
        for (i, value) in (5..).zip(out) {
            *value ^= i;
        }
    }
    for (a, b, c) in [(9, 9, 9), (5, 9, 7), (0, 3, 3), (40, 35, 50)] {
        agree!(walk(&ints(a), &ints(b), &mut out); out = vec![1; c]);
    }
}

#[test]
fn chunks_may_end_short() {
    #[kernel]
    fn blocks(x: &[i32], size: usize, out: &mut [i32]) -> i32 {
        for (k, (to, from)) in parallel(out.chunks_mut(size).zip(x.chunks(size)).enumerate()) {
            let top = from.iter().copied().max().unwrap();
            for (to, from) in parallel(to.iter_mut().zip(from)) {
                *to = top - from + k as i32;
            }
        }
        out.chunks_exact_mut(size).for_each(|chunk| chunk[0] = 0);
        x.chunks(size).rev().fold(0, |hash, chunk| (hash * 3 + chunk[0] + chunk.len() as i32) % 1009)
    }
    for (n, size) in [(0, 3), (12, 4), (13, 4), (3, usize::MAX), (100, 1)] {
        agree!(blocks(&ints(n), size, &mut out); out = vec![7; n]);
    }
}

#[test]
fn sums_and_folds_in_both_orders() {
    #[kernel]
    fn totals(x: &[f32], y: &[f32]) -> ([f32; 6], (usize, u64), Option<i32>) {
        let scale = 2.0;
        let floats = [
            x.iter().sum(),
            x.iter().zip(y).map(|(a, b)| a * b * scale).sum(),
            parallel(0..x.len()).map(|i| x[i] - y[i]).sum::<f32>(),
            parallel(x.iter().map(|v| v.abs())).fold(0.0, f32::max),
            parallel(x.chunks(4)).map(|chunk| chunk.iter().sum::<f32>()).fold(1.0, |a, b| a + b),
            x.iter().copied().map(f32::abs).take(3).product(),
        ];
        let counts = parallel(x).filter(|&&v| v > 0.0).fold((0, 0), |(n, bits), v| (n + 1, bits ^ *v as u64));
        (floats, counts, parallel(y).map(|&v| v as i32).min())
    }
    for n in [0, 1, 50] {
        agree!(totals(&floats(n), &floats(2 * n)[n..]));
    }
}

#[test]
fn searches() {
    #[kernel]
    fn search(x: &[i32], limit: i32) -> ([Option<i32>; 8], Option<usize>, [bool; 2], usize) {
        let found = [
            x.iter().copied().find(|&v| v > limit),
            x.iter().rev().find_map(|v| (*v > limit).then(|| v * 2)),
            x.iter().min().copied(),
            x.iter().copied().max_by_key(|v| v % 10),
            x.iter().copied().min_by(|a, b| (a % 10).cmp(&(b % 10)).then(b.cmp(a))),
            x.iter().copied().reduce(|a, b| a / 2 + b),
            x.iter().take_while(|v| **v < limit).last().copied(),
            x.iter().copied().step_by(2).next(),
        ];
        let tests = [x.iter().any(|&v| v > limit), x.iter().all(|&v| v > -limit)];
        (
            found,
            x.iter().position(|&v| v > limit),
            tests,
            x.iter().filter(|v| (0..limit).contains(*v)).count(),
        )
    }
    for (n, limit) in [(0, 0), (30, 50), (30, 100)] {
        agree!(search(&ints(n), limit));
    }
}

#[test]
fn adapters_that_depend_on_earlier_items() {
    #[kernel]
    fn digest(items: impl Iterator<Item = i32>) -> i32 {
        items.fold(1, |hash, item| (hash * 31 + item) % 100_003)
    }

    #[kernel]
    fn odd(x: &[i32]) -> impl DoubleEndedIterator<Item = i32> {
        x.iter().copied().filter(|v| v % 2 != 0)
    }

    #[kernel]
    fn streams(x: &[i32], n: usize) -> [i32; 10] {
        let mut running = 0;
        let prefix_sums = x.iter().map(|v| {
            running += v;
            running
        });
        [
            digest(prefix_sums.skip(n).step_by(2)),
            digest(odd(x).enumerate().map(|(i, v)| i as i32 * v)),
            digest(odd(x).rev().take(n)),
            digest(odd(x).zip(x).map(|(a, b)| a - b)),
            digest((0..n).zip(odd(x)).map(|(i, v)| i as i32 + v)),
            digest(odd(x).chain(1..4).rev()),
            digest(
                (1..).map(|i| i * i).take_while(|&square| square < 90).skip_while(|square| square % 3 != 0),
            ),
            digest((0..n as i32).flat_map(|i| (0..i).map(move |j| i * j))),
            digest(x.iter().filter_map(|v| v.checked_rem(v % 3))),
            digest([x.first(), None].into_iter().flatten().copied()),
        ]
    }
    for n in [0, 1, 4, 30] {
        agree!(streams(&ints(20), n));
    }
}

#[test]
fn closures_capture_by_reference_or_by_move() {
    #[kernel]
    fn twice(x: i32, f: impl Fn(i32) -> i32) -> i32 {
        f(f(x))
    }

    #[kernel]
    fn each<F: FnMut(usize)>(n: usize, mut visit: F) {
        for i in parallel(0..n) {
            visit(i);
        }
    }

    #[kernel]
    fn capture(x: &mut [i32]) -> (i32, i32, i32) {
        let mut base = 1;
        let frozen = move |v: i32| v + base;
        let mut counter = move || {
            base += 10;
            base
        };
        base *= 5;
        let limited = |v: i32| -> i32 {
            if v > 20 {
                return 0;
            }
            v + base
        };
        each(x.len(), |i| x[i] = twice(x[i], |v| twice(v, limited)));
        (frozen(1), counter() + counter(), base)
    }
    agree!(capture(&mut x); x = ints(20));
}

#[test]
fn each_key_is_made_once() {
    #[kernel]
    fn least(x: &[u32]) -> (Option<u32>, u32) {
        let mut calls = 0;
        let least = x.iter().min_by_key(|&&v| {
            calls += 1;
            100 / v
        });
        (least.copied(), calls)
    }
    agree!(least(&[3, 9, 4, 9]));
    faults!(least(&[0]));
}
