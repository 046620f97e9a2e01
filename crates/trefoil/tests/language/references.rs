//! References that are chosen, reassigned and returned.

use crate::harness::{floats, ints};
use std::mem::swap;
use trefoil::{kernel, parallel};

#[kernel]
fn relax(from: &[f32], to: &mut [f32]) {
    for i in parallel(1..from.len() - 1) {
        to[i] = (from[i - 1] + from[i + 1]) * 0.5;
    }
}

#[test]
fn buffers_trade_places() {
    #[kernel]
    fn with_vectors(x: &mut [f32], steps: u32) {
        let (mut a, mut b) = (x.to_vec(), vec![0.0; x.len()]);
        for _ in 0..steps {
            relax(&a, &mut b);
            swap(&mut a, &mut b);
        }
        x.copy_from_slice(&a);
    }

    #[kernel]
    fn with_parameters<'a>(mut a: &'a mut [f32], mut b: &'a mut [f32], steps: u32) {
        for _ in 0..steps {
            relax(a, b);
            (a, b) = (b, a);
        }
    }

    #[kernel]
    fn with_borrows(x: &[f32], steps: u32) -> f32 {
        let (mut a, mut b) = (x.to_vec(), x.to_vec());
        let (mut from, mut to) = (&mut a, &mut b);
        for _ in 0..steps {
            relax(from, to);
            swap(&mut from, &mut to);
        }
        from[3]
    }

    #[kernel]
    fn by_parity(x: &mut [f32], steps: u32) {
        let mut other = vec![0.0; x.len()];
        for step in 0..steps {
            let (from, to): (&[f32], &mut [f32]) = if step % 2 == 0 { (x, &mut other) } else { (&other, x) };
            relax(from, to);
        }
    }
    for steps in [0, 3, 4] {
        agree!(with_vectors(&mut x, steps); x = floats(30));
        agree!(with_parameters(&mut a, &mut b, steps); a = floats(30), b = [0.0; 30]);
        agree!(with_borrows(&floats(30), steps));
        agree!(by_parity(&mut x, steps); x = floats(30));
    }
}

#[test]
fn a_reference_may_be_to_a_variable_or_to_an_element() {
    #[kernel]
    fn route(x: &mut [i32], which: u8) -> (i32, i32, i32) {
        let (mut a, mut b) = (1, 2);
        let target = match which {
            0 => &mut a,
            1 => &mut b,
            _ => &mut x[usize::from(which)],
        };
        *target += 10;
        let mut least = &a;
        for value in x.iter() {
            if value < least {
                least = value;
            }
        }
        (a, b, *least)
    }
    for which in 0..4 {
        agree!(route(&mut x, which); x = ints(6));
    }
}

#[test]
fn a_loop_reads_a_reference_before_it_writes_one() {
    #[kernel]
    fn rises(x: &mut [i32]) -> (i32, i32, i32) {
        let (mut previous, mut a, mut b, mut count): (Option<&i32>, _, _, _) = (None, 0, 0, 0);
        let mut side = &mut a;
        let mut pair = (&mut b, 0);
        for row in x.chunks(3) {
            for value in row {
                count += i32::from(previous.is_some_and(|previous| previous < value));
                previous = Some(value);
                *side += value;
                swap(&mut side, &mut pair.0);
            }
        }
        (count, a, b)
    }
    agree!(rises(&mut x); x = ints(20));
}

#[test]
fn a_loop_sets_a_reference_back() {
    #[kernel]
    fn last_choice(x: &[i32], n: usize) -> i32 {
        let mut part = x;
        for i in 0..n {
            part = x;
            if i % 3 == 0 {
                part = &x[i + 1..];
            }
        }
        part[0]
    }
    for n in 0..6 {
        agree!(last_choice(&ints(9), n));
    }
}

#[test]
fn kernels_return_borrows() {
    #[kernel]
    fn row(matrix: &mut [i32], width: usize, at: usize) -> &mut [i32] {
        if at * width >= matrix.len() {
            return &mut matrix[..width];
        }
        &mut matrix[at * width..][..width]
    }

    #[kernel]
    #[allow(clippy::manual_find)]
    fn first_above(x: &[i32], limit: i32) -> Option<&i32> {
        for value in x {
            if *value > limit {
                return Some(value);
            }
        }
        None
    }

    #[kernel]
    fn iota(n: usize) -> Vec<i32> {
        let mut numbers = vec![0; n];
        parallel(numbers.iter_mut().enumerate()).for_each(|(i, number)| *number = i as i32);
        numbers
    }

    #[kernel]
    fn edit(matrix: &mut [i32], at: usize) {
        row(matrix, 3, at)[1] = *first_above(&iota(9), at as i32 * 2).unwrap_or(&-1);
    }
    for at in [1, 5] {
        agree!(edit(&mut matrix, at); matrix = ints(9));
    }
}

#[test]
fn slices_of_arrays_of_different_lengths() {
    #[kernel]
    fn taps(order: u8, x: i32) -> i32 {
        let own = [x, -x];
        let taps: &[i32] = match order {
            0 => &[1],
            1 => &own,
            _ => &[1, 2, 1],
        };
        let mut sum = 0;
        for (k, tap) in taps.iter().enumerate() {
            sum += tap << k;
        }
        sum
    }
    for order in 0..3 {
        agree!(taps(order, 7));
    }
}

#[test]
fn references_to_references() {
    #[kernel]
    fn exchange<T>(a: &mut T, b: &mut T) {
        swap(a, b);
    }

    #[kernel]
    fn layers(x: i32) -> ([i32; 2], [i32; 2], i32) {
        let (mut first, mut second) = ([x, 1], [2, 3]);
        let (mut a, mut b) = (&mut first, &mut second);
        exchange(&mut a, &mut b);
        a[0] = 9;
        let parts: [&[i32]; 2] = [&[x], &[1, 2, 3]];
        let longest = *parts.iter().max_by_key(|part| part.len()).unwrap();
        (first, second, longest.iter().sum())
    }
    agree!(layers(7));
}

#[test]
fn a_slice_shrinks_in_a_loop() {
    #[kernel]
    fn contains(mut sorted: &[i32], wanted: i32) -> bool {
        while !sorted.is_empty() {
            let (low, high) = sorted.split_at(sorted.len() / 2);
            sorted = match high[0].cmp(&wanted) {
                std::cmp::Ordering::Equal => return true,
                std::cmp::Ordering::Less => &high[1..],
                std::cmp::Ordering::Greater => low,
            };
        }
        false
    }
    for wanted in 0..12 {
        agree!(contains(&[1, 2, 3, 5, 8, 9], wanted));
    }
}

#[test]
fn a_reference_is_negated_where_its_value_is_expected() {
    #[kernel]
    fn opposites(x: &f32, flag: &bool, bits: &u8) -> (f32, u8, i64) {
        let mask: u8 = if !flag { !bits } else { !0 };
        (-x, mask, -(1 << 40))
    }
    for flag in [false, true] {
        agree!(opposites(&1.5, &flag, &5));
    }
}

#[test]
fn writes_into_a_chosen_option() {
    #[kernel]
    fn mark(first: bool) -> ([Option<[u8; 20]>; 2], [Option<[u8; 2]>; 2], [Option<u8>; 2]) {
        let (mut a, mut b) = (Some([1; 20]), Some([2; 20]));
        if let Some(long) = if first { &mut a } else { &mut b } {
            long[3] = 9;
        }
        let (mut c, mut d) = (Some([1; 2]), Some([2; 2]));
        if let Some(short) = if first { &mut c } else { &mut d } {
            short.fill(9);
        }
        let (mut e, mut f) = (Some(1), None);
        if let Some(number) = if first { &mut e } else { &mut f } {
            *number += 1;
        }
        ([a, b], [c, d], [e, f])
    }
    agree!(mark(true));
    agree!(mark(false));
}

#[test]
fn structs_hold_borrows() {
    #[kernel]
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Image<'a, T> {
        pixels: &'a [T],
        width: usize,
    }

    #[kernel]
    impl<'a, T: Copy> Image<'a, T> {
        fn at(&self, row: usize, column: usize) -> T {
            self.pixels[row * self.width + column]
        }

        fn below(self, rows: usize) -> Self {
            Self { pixels: &self.pixels[rows * self.width..], ..self }
        }
    }

    #[kernel]
    struct Tally<'a>(&'a mut [f32], &'a mut u32);

    #[kernel]
    fn add_row(image: Image<'_, f32>, Tally(sums, count): &mut Tally<'_>) {
        for column in parallel(0..image.width) {
            sums[column] += image.at(0, column);
        }
        **count += 1;
    }

    #[kernel]
    fn column_sums(a: &[f32], b: &[f32], rows: usize, sums: &mut [f32]) -> (u32, bool) {
        let (width, mut count) = (sums.len(), 0);
        let mut image = if rows & 1 == 0 { Image { pixels: a, width } } else { Image { width, pixels: b } };
        let (first, mut tally) = (image, Tally(sums, &mut count));
        for _ in 0..rows {
            add_row(image, &mut tally);
            image = image.below(1);
        }
        (count, image == first)
    }

    for rows in [0, 3, 4] {
        agree!(column_sums(&floats(20), &floats(25), rows, &mut sums); sums = floats(5));
    }
    faults!(column_sums(&floats(20), &floats(25), 7, &mut floats(5)));
}
