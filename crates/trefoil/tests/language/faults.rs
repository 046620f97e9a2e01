//! A fault has the message and the place of the plain function's panic.

use crate::harness::{DEVICES, ints};
use trefoil::{Error, kernel, parallel};

#[test]
fn indices_and_ranges() {
    #[kernel]
    fn access(x: &[i32], how: u8, a: usize, b: usize) -> usize {
        let small = [1, 2, 3];
        match how {
            0 => x[a] as usize,
            1 => x[1..][a] as usize,
            2 => small[a],
            3 => x[a..b].len(),
            4 => x[a..].len(),
            5 => x[..b].len(),
            6 => x[a..=b].len(),
            7 => x.split_at(a).0.len(),
            8 => x.chunks(a).len(),
            9 => x.windows(a).len(),
            10 => x.iter().step_by(a).len(),
            _ => vec![0_u64; a].len(),
        }
    }
    let huge = usize::MAX;
    #[rustfmt::skip]
    let cases = [
        (0, 5, 0), (0, huge, 0), (1, 4, 0), (2, 3, 0), (3, 2, 6), (3, 3, 2), (3, 7, 6), (3, 6, 9), (4, 6, 0), (5, 0, 6),
        (6, 0, 5), (6, 0, huge), (6, 4, 2), (7, 6, 0), (8, 0, 0), (9, 0, 0), (10, 0, 0), (11, huge / 8, 0),
    ];
    for (how, a, b) in cases {
        faults!(access(&ints(5), how, a, b));
    }
}

#[test]
fn changes_to_slices() {
    #[kernel]
    fn change(x: &mut [i32], from: &[i32], at: usize) {
        x.swap(0, at);
        x.copy_from_slice(from);
    }
    faults!(change(&mut [1, 2], &[1, 2], 2));
    faults!(change(&mut [1, 2], &[1, 2, 3], 1));
}

#[test]
fn arithmetic() {
    #[kernel]
    fn compute(how: u8, mut a: i32, b: i32) -> i32 {
        match how {
            0 => 1 + a / b,
            1 => a.min(0) % b,
            2 => {
                a /= b;
                a
            }
            3 => a.rem_euclid(b),
            4 => a.div_euclid(b),
            5 => a.clamp(1, b),
            6 => (a as f32).clamp(1.0, b as f32) as i32,
            7 => b.ilog2() as i32,
            _ => a.isqrt(),
        }
    }
    for how in 0..9 {
        faults!(compute(how, i32::MIN, 0));
        faults!(compute(how, i32::MIN, -1));
    }
}

#[test]
fn assertions_and_panics() {
    #[kernel]
    fn insist(how: u8, x: &[f32]) {
        let pair = (how, Some(x[0]));
        match how {
            0 => assert!(x.len() > 3 && x[0] < 1.0),
            1 => assert!(x.is_empty(), "{} is {how:#04x}, {{or}} {:>6.2}", "it", x[0]),
            2 => assert_eq!(x[0], 2.0),
            3 => assert_ne!(pair, pair, "with {how}"),
            4 => assert_eq!([how; 2], [1, 2]),
            5 => panic!(),
            6 => unreachable!("at {}", how),
            7 => todo!(),
            8 => unimplemented!(),
            9 => _ = x.get(9).unwrap(),
            _ => _ = how.checked_add(250).expect("it {fits}"),
        }
    }
    for how in 0..11 {
        faults!(insist(how, &[1.0]));
    }
}

#[test]
fn conversions_that_may_fail() {
    #[kernel]
    fn narrow(x: i64, bytes: &[u8]) -> (Option<u8>, i16, bool, u32, usize) {
        let or_zero = if let Ok(size) = usize::try_from(x) { size + 1 } else { 0 };
        let word = u32::from_le_bytes(bytes[1..].try_into().unwrap());
        (x.try_into().ok(), i16::try_from(x).unwrap(), i8::try_from(x).is_err(), word, or_zero)
    }
    for x in [-129, -1, 255, 256] {
        agree!(narrow(x, &[1, 2, 3, 4, 5]));
    }
    faults!(narrow(1 << 15, &[0; 5]));
    faults!(narrow(0, &[0; 4]));
}

#[test]
fn a_callee_may_blame_its_caller() {
    #[kernel]
    #[track_caller]
    fn require(condition: bool) {
        assert!(condition);
    }

    #[kernel]
    fn caller(x: u8) {
        require(x > 1);
    }
    faults!(caller(0));
}

#[test]
fn a_message_is_made_only_for_a_failure() {
    #[kernel]
    fn below(x: &[i32], at: usize) {
        assert!(at >= x.len(), "found {}", x[at]);
        debug_assert_eq!(at, 7);
    }
    agree!(below(&[1], 7));
    faults!(below(&[1], 0));
    crate::harness::compare(|| below(&[1], 8), |device| below::run(device, &[1], 8), !cfg!(debug_assertions));
}

#[test]
fn the_first_fault_of_a_parallel_loop_counts() {
    #[kernel]
    fn gather(x: &[i32], indices: &[usize], out: &mut [i32]) {
        for i in parallel((0..out.len()).rev()) {
            out[i] = 100 / x[indices[i]];
        }
    }
    let mut indices = vec![1; 9000];
    (indices[10], indices[8000]) = (0, 55);
    faults!(gather(&[0, 1], &indices, &mut [0; 9000]));
    faults!(gather(&[0, 1], &indices, &mut [0; 7000]));
}

#[test]
fn a_fault_shows_its_source_line() {
    #[rustfmt::skip]
    #[kernel]
    fn one_line(x: &[u8]) -> u8 { x[3] }

    let Err(error @ Error::Fault { .. }) = one_line::run(&DEVICES[0], &[]) else { panic!("no fault") };
    assert!(error.to_string().contains("fn one_line(x: &[u8]) -> u8 { x[3] }"), "{error}");
}

#[test]
fn an_expected_conversion_names_its_error() {
    #[kernel]
    fn narrow(x: u32) -> u8 {
        u8::try_from(x).expect("a byte")
    }
    agree!(narrow(3));
    faults!(narrow(300));
}
