//! Breaches of `parallel`. Each error must name the two lines that are marked.

use crate::{assert_marked, devices};
use trefoil::{Device, Error, Result, kernel, parallel};

#[track_caller]
fn assert_race(outcome: Result<()>) {
    let Err(Error::Race { write, other, .. }) = &outcome else { panic!("{outcome:?}") };
    assert_marked(include_str!("races.rs"), write, "write");
    assert_marked(include_str!("races.rs"), other, "other");
}

#[test]
fn one_element_for_all_is_a_race_from_two_iterations_on() {
    #[kernel]
    fn last(x: &[f32], out: &mut [f32]) {
        for i in parallel(0..x.len()) {
            out[0] = x[i]; // write, other
        }
    }
    for device in devices() {
        let mut out = vec![0.0];
        last::run(&device, &[4.0], &mut out).unwrap();
        assert_race(last::run(&device, &[5.0, 6.0], &mut out));
        assert_eq!(out, [4.0]);
    }
}

#[test]
fn a_shift_is_a_race_if_the_ranges_overlap() {
    #[kernel]
    fn shift(a: &mut [u8], by: usize) {
        for i in parallel(0..a.len() - by) {
            let next = a[i + by]; // other
            a[i] = next + 1; // write
        }
    }
    for device in devices() {
        [1, 4].into_iter().for_each(|by| assert_race(shift::run(&device, &mut vec![0; 10], by)));
        for by in [0, 5, 10] {
            let (mut a, mut expected) = (Vec::from_iter(0..10), Vec::from_iter(0..10));
            shift::run(&device, &mut a, by).unwrap();
            shift(&mut expected, by);
            assert_eq!(a, expected);
        }
    }
}

#[test]
fn a_stencil_in_place() {
    #[kernel]
    fn smooth(n: usize, grid: &mut [f32]) {
        for row in parallel(1..n) {
            for column in parallel(0..n) {
                let above = grid[(row - 1) * n + column]; // other
                grid[row * n + column] += above; // write
            }
        }
    }
    devices().iter().for_each(|device| assert_race(smooth::run(device, 8, &mut vec![1.0; 64])));
}

#[test]
fn dividing_a_row_by_its_own_pivot() {
    #[kernel]
    fn scale(row: &mut [f32], start: usize, pivot: usize) {
        for i in parallel(start..row.len()) {
            let divisor = row[pivot]; // other
            row[i] /= divisor; // write
        }
    }
    for device in devices() {
        let mut row = vec![2.0; 5];
        assert_race(scale::run(&device, &mut row, 2, 2));
        scale::run(&device, &mut row, 3, 2).unwrap();
        assert_eq!(row, [2.0, 2.0, 2.0, 1.0, 1.0]);
    }
}

#[test]
fn reversing_in_place_must_stop_halfway() {
    #[kernel]
    fn reverse(a: &mut [i32], count: usize) {
        for i in parallel(0..count) {
            a.swap(i, a.len() - 1 - i); // write, other
        }
    }
    for device in devices() {
        let mut a = Vec::from_iter(0..9);
        assert_race(reverse::run(&device, &mut a, 9));
        reverse::run(&device, &mut a, 5).unwrap();
        assert!(a.into_iter().eq((0..9).rev()));
    }
}

#[test]
fn the_interpreter_finds_those_that_depend_on_data() {
    #[kernel]
    fn scatter(to: &[usize], out: &mut [usize]) {
        for i in parallel(0..to.len()) {
            out[to[i]] = i; // write, other
        }
    }
    let (device, mut out) = (Device::open("interp").unwrap(), vec![0; 3]);
    scatter::run(&device, &[2, 0, 1], &mut out).unwrap();
    assert_eq!(out, [1, 2, 0]);
    assert_race(scatter::run(&device, &[2, 0, 2], &mut out));
}
