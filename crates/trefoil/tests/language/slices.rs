//! Sub-slices, the methods of slices, and vectors.

use crate::harness::{DEVICES, floats, ints};
use trefoil::{kernel, parallel};

#[test]
fn every_kind_of_range_slices() {
    #[kernel]
    #[allow(clippy::redundant_slicing)]
    fn sums(x: &[i32], a: usize, b: usize) -> [i32; 8] {
        let parts = [&x[a..b], &x[a..], &x[..b], &x[..], &x[a..=b], &x[..=a], &x[a..][..2], &x[a..b][1..]];
        parts.map(|part| part.iter().sum::<i32>() + part.len() as i32)
    }
    agree!(sums(&ints(10), 2, 7));
    agree!(sums(&ints(10), 8, 9));
}

#[test]
fn slices_are_changed_in_place() {
    #[kernel]
    fn rearrange(x: &mut [i32], middle: usize) {
        let (left, right) = x.split_at_mut(middle);
        right[..middle].copy_from_slice(left);
        left.fill(-1);
        left[1..].fill(4);
        right.reverse();
        right.swap(0, 1);
        std::mem::swap(&mut left[0], &mut right[2]);
        if let Some(last) = x.last_mut() {
            *last = std::mem::take(last) + 1;
        }
    }
    agree!(rearrange(&mut x, 3); x = ints(10));
    agree!(rearrange(&mut x, 2000); x = ints(5000));
}

#[test]
fn parts_that_may_be_missing() {
    #[kernel]
    fn probe(x: &[i32], at: usize) -> ([Option<i32>; 7], bool, bool) {
        let found = [
            x.get(at).copied(),
            x.get(at.wrapping_sub(1)).map(|v| v + 1),
            x.first().cloned(),
            x.last().copied(),
            x.get(1..at).map(|part| part.len() as i32),
            x.split_first().map(|(head, tail)| head + tail.len() as i32),
            x.split_last().and_then(|(_, front)| front.last().copied()),
        ];
        (found, x.is_empty(), x.contains(&5))
    }

    for x in [&[][..], &[5], &[1, 2, 3]] {
        for at in [0, 1, 3, 4, usize::MAX] {
            agree!(probe(x, at));
        }
    }
}

#[test]
fn vectors_are_temporaries() {
    #[kernel]
    fn blend(x: &[f32], rounds: u32) -> f32 {
        let mut total = 0.0;
        for round in 0..rounds {
            let mut pairs = vec![(1.5, round); x.len() + round as usize];
            let mut copy = x.to_vec();
            let unchanged = copy.clone();
            for i in parallel(0..x.len()) {
                pairs[i].0 += x[i];
                copy[i] *= 2.0;
            }
            for (value, round) in &pairs {
                total += value * *round as f32;
            }
            total += copy[1] - unchanged[1] + vec![1.0, total][round as usize % 2];
        }
        total
    }
    agree!(blend(&floats(20), 3));
}

#[test]
fn a_vector_is_consumed_or_passed_by_reference() {
    #[kernel]
    #[allow(clippy::ptr_arg)]
    fn drain(x: &Vec<f32>, out: &mut Vec<usize>) -> usize {
        for (mut value, out) in x.clone().into_iter().zip(out.iter_mut()) {
            value *= value;
            *out = value as usize;
        }
        out.len()
    }
    agree!(drain(&floats(5), &mut out); out = vec![0; 6]);
}

#[test]
fn run_takes_all_that_a_slice_can_be_borrowed_from() {
    #[kernel]
    fn add(x: &[f32], out: &mut [f32]) {
        for (out, x) in parallel(out.iter_mut().zip(x)) {
            *out += x;
        }
    }
    for device in &*DEVICES {
        let mut vector = vec![0.0; 2];
        let (boxed, shared): (Box<[f32]>, std::sync::Arc<[f32]>) = ([1.0; 2].into(), [2.0; 2].into());
        let out: &mut [f32] = &mut vector;
        add::run(device, &boxed, out).unwrap();
        add::run(device, &shared, out).unwrap();
        add::run(device, &&[4.0, 8.0][..], &mut out[1..]).unwrap();
        assert_eq!(vector, [3.0, 7.0]);

        let mut buffer = device.upload(&[1.0, 2.0, 3.0]).unwrap();
        add::run(device, &vector, &mut buffer.slice_mut(1..).unwrap()).unwrap();
        add::run(device, &buffer.slice(2..).unwrap(), &mut vector).unwrap();
        assert_eq!((buffer.to_vec().unwrap(), vector), (vec![1.0, 5.0, 10.0], vec![13.0, 7.0]));
    }
}

#[test]
fn copies_within_a_slice_may_overlap() {
    #[kernel]
    fn shift(x: &mut [i32], start: usize, end: usize, to: usize) {
        x.copy_within(start..end, to);
        x[1..].copy_within(..=1, 1);
    }
    for (start, end, to) in [(0, 30, 3), (5, 40, 1), (2, 9, 2), (40, 40, 40)] {
        agree!(shift(&mut x, start, end, to); x = ints(40));
    }
    faults!(shift(&mut [0; 4], 0, 3, 2));
    faults!(shift(&mut [0; 4], 0, 5, 0));
}

#[test]
fn a_clone_has_its_own_vectors() {
    #[kernel]
    fn clones(n: usize) -> [u8; 4] {
        let (pair, option) = ((vec![1_u8; n], 0), (n > 0).then(|| vec![2_u8; n]));
        let (mut other, mut inner) = (pair.clone(), option.clone().unwrap());
        let mut third = [&pair.0].into_iter().cloned().map(|vector| (vector, 0)).next().unwrap();
        (other.0[0], inner[0], third.0[0]) = (3, 4, 5);
        [pair.0[0], other.0[0] + third.0[0], option.unwrap()[0], inner[0]]
    }
    agree!(clones(2));
}
