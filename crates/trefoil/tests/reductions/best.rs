//! Running bests, whose ties and NaNs go as in the plain function.

use crate::{devices, everywhere, integers, numbers, whole_floats};
use trefoil::{Error, kernel, parallel};

/// Floats with many ties, also between the two zeros, and many NaNs.
fn awkward(count: usize) -> Vec<f32> {
    numbers(count, 5).map(|choice| [f32::NAN, -0.0, 0.0, -1.0, f32::NEG_INFINITY][choice as usize]).collect()
}

#[test]
fn the_first_or_the_last_of_equals_wins() {
    #[kernel]
    fn peaks(x: &[f32], start: f32) -> (u32, u32, usize, u32, usize) {
        let (mut peak, mut first, mut last) = (start, (start, usize::MAX), (start, usize::MAX));
        for i in parallel(0..x.len()) {
            if x[i] > peak {
                peak = x[i];
            }
            if first.0 < x[i] {
                first = (x[i], i);
            }
            last = if x[i] >= last.0 { (x[i], i) } else { last };
        }
        (peak.to_bits(), first.0.to_bits(), first.1, last.0.to_bits(), last.1)
    }
    everywhere(|device, size| {
        let x = awkward(size);
        for start in [f32::NEG_INFINITY, -0.0, 1.0, f32::NAN] {
            assert_eq!(peaks::run(device, &x, start).unwrap(), peaks(&x, start), "{size} from {start}");
        }
    });
}

#[test]
fn a_best_over_two_axes_behind_a_mask() {
    #[kernel]
    fn lowest(width: usize, x: &[i32], mask: &[bool]) -> (i32, Option<(usize, usize)>) {
        let (mut low, mut place) = (-50, None);
        for row in parallel(0..x.len() / width) {
            for column in parallel(0..width) {
                if mask[column] && x[row * width + column] <= low {
                    low = x[row * width + column];
                    place = Some((row, column));
                }
            }
        }
        (low, place)
    }
    everywhere(|device, size| {
        let (x, mask) = (integers(size), numbers(21, 3).map(|number| number > 0).collect::<Vec<_>>());
        assert_eq!(lowest::run(device, 21, &x, &mask).unwrap(), lowest(21, &x, &mask));
    });
}

#[kernel]
fn better(best: (f32, usize), value: f32, index: usize) -> (f32, usize) {
    if value < best.0 {
        return (value, index);
    }
    best
}

#[test]
fn a_best_through_a_call_and_past_a_continue() {
    #[kernel]
    fn closest(x: &[f32], target: f32) -> (f32, usize) {
        let mut best = (f32::INFINITY, 0);
        for (i, &value) in parallel(x.iter().enumerate()) {
            if value < 0.0 {
                continue;
            }
            best = better(best, (value - target).abs(), i);
        }
        best
    }
    everywhere(|device, size| {
        let x = whole_floats(size);
        assert_eq!(closest::run(device, &x, 41.5).unwrap(), closest(&x, 41.5));
    });
}

#[kernel]
fn nearest_label(x: &[f32], labels: &[i32]) -> i32 {
    let (mut nearest, mut label) = (f32::INFINITY, -1);
    for i in parallel(0..x.len()) {
        if x[i] * x[i] < nearest {
            nearest = x[i] * x[i];
            label = labels[i];
        }
    }
    label
}

#[test]
fn a_payload_is_read_only_when_it_is_adopted() {
    everywhere(|device, size| {
        let (x, labels) = (whole_floats(size), Vec::from_iter(0..size as i32));
        assert_eq!(nearest_label::run(device, &x, &labels).unwrap(), nearest_label(&x, &labels));
    });
    for device in devices() {
        assert_eq!(nearest_label::run(&device, &[3.0, 1.0, 2.0], &[7, 8]), Ok(8));
        let fault = nearest_label::run(&device, &[3.0, 1.0, 2.0, 0.5, 0.0], &[7, 8]).unwrap_err();
        assert!(
            matches!(&fault, Error::Fault { message, .. } if message.ends_with("the index is 3")),
            "{fault}"
        );
    }
}

#[test]
fn a_best_in_elements() {
    #[kernel]
    fn peak(x: &[f32], value: &mut [f32], index: &mut [usize]) {
        for i in parallel(0..x.len()) {
            if x[i] > value[0] {
                value[0] = x[i];
                index[0] = i;
            }
        }
    }
    everywhere(|device, size| {
        let (x, mut found) = (awkward(size), (vec![-2.0f32], vec![usize::MAX]));
        let mut expected = found.clone();
        peak::run(device, &x, &mut found.0, &mut found.1).unwrap();
        peak(&x, &mut expected.0, &mut expected.1);
        assert_eq!((found.0[0].to_bits(), found.1), (expected.0[0].to_bits(), expected.1));
    });
}
