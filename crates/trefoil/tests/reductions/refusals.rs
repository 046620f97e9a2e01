//! Loops that cannot be parallel. Each refusal must name the line that is marked.

use crate::{assert_marked, devices};
use trefoil::{Error, kernel, parallel};

/// A test that a kernel over `x` and `out` is refused before it writes, with these words.
macro_rules! refused {
    ($kernel:ident, $words:literal) => {
        for device in devices() {
            let mut out = vec![0.0; 4];
            let error = $kernel::run(&device, &[1.0, 2.0, 3.0], &mut out).unwrap_err();
            let Error::Unsupported { location, message, help, .. } = &error else { panic!("{error}") };
            assert_marked(include_str!("refusals.rs"), location, "refused");
            assert!(format!("{message}; {help}").contains($words), "{error}");
            assert_eq!(out, [0.0; 4]);
        }
    };
}

#[test]
fn a_temporary_outside_the_loop() {
    #[kernel]
    fn last(x: &[f32], out: &mut [f32]) {
        let mut value = 0.0;
        for i in parallel(0..x.len()) {
            value = x[i]; // refused
            out[i] = value;
        }
        out[3] = value;
    }
    refused!(last, "declare `value` inside the loop");
}

#[test]
fn a_prefix_sum() {
    #[kernel]
    fn scan(x: &[f32], out: &mut [f32]) {
        let mut sum = 0.0;
        for i in parallel(0..x.len()) {
            sum += x[i];
            out[i] = sum; // refused
        }
    }
    refused!(scan, "use `sum` only after the loop");
}

#[test]
fn a_counter_as_an_index() {
    #[kernel]
    fn compact(x: &[f32], out: &mut [f32]) {
        let mut count = 0;
        for i in parallel(0..x.len()) {
            if x[i] > 0.0 {
                out[count] = x[i]; // refused
                count += 1;
            }
        }
    }
    refused!(compact, "depends on `count`");
}

#[test]
fn two_operations() {
    #[kernel]
    fn horner(x: &[f32], out: &mut [f32]) {
        let mut value = 0.0;
        for i in parallel(0..x.len()) {
            value = value * 0.3 + x[i]; // refused
        }
        out[0] = value;
    }
    refused!(horner, "both `*` and `+`");
}

#[test]
fn a_low_that_hides_a_high() {
    #[kernel]
    fn range(x: &[f32], out: &mut [f32]) {
        let (mut low, mut high) = (9.0, -9.0);
        for &value in parallel(x.iter()) {
            #[rustfmt::skip]
            let () = if value < low { low = value } else if value > high { high = value }; // refused
        }
        out[0] = high - low;
    }
    refused!(range, "tests `low`");
}

#[test]
fn a_best_that_keeps_only_its_index() {
    #[kernel]
    fn peak(x: &[f32], out: &mut [f32]) {
        let mut at = 0;
        for i in parallel(0..x.len()) {
            let held = x[at]; // refused
            if x[i] > held {
                at = i;
            }
        }
        out[0] = x[at];
    }
    refused!(peak, "depends on `at`");
}

#[test]
fn a_callee_that_allocates() {
    #[kernel]
    fn spread(value: f32, n: usize) -> f32 {
        let copies = vec![value; n]; // refused
        copies[n - 1] + copies[n / 2]
    }
    #[kernel]
    fn all(x: &[f32], out: &mut [f32]) {
        for i in parallel(0..x.len()) {
            out[i] = spread(x[i], i + 1);
        }
    }
    refused!(all, "parallel loop");
}
