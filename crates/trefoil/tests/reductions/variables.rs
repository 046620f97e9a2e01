//! Variables that a loop updates by one operation.

use crate::{everywhere, integers, whole_floats};
use trefoil::{Value, kernel, parallel};

#[test]
fn every_operation_in_one_loop() {
    #[kernel]
    fn summary(x: &[i32]) -> (i32, u8, i32, i32, u32, u64, i16) {
        let (mut sum, mut product, mut low, mut high) = (5i32, 3u8, 50, -50);
        let (mut all, mut any, mut parity) = (!0u32, 0u64, 1i16);
        for i in parallel(0..x.len()) {
            sum = sum.wrapping_add(x[i] * 20_000_000);
            product = product.wrapping_mul(x[i] as u8 | 1);
            low = low.min(x[i]);
            high = x[i].max(high);
            all &= x[i] as u32 | 0xf0f0;
            any |= 1 << (x[i] & 63);
            parity ^= x[i] as i16;
        }
        (sum, product, low, high, all, any, parity)
    }
    everywhere(|device, size| {
        let x = integers(size).iter().map(|v| v % 100).collect::<Vec<_>>();
        assert_eq!(summary::run(device, &x).unwrap(), summary(&x));
    });
}

#[test]
fn updates_under_conditions_and_in_inner_loops() {
    #[kernel]
    fn balance(x: &[f32]) -> (f32, usize) {
        let (mut sum, mut count) = (0.5, 0);
        for i in parallel(0..x.len()) {
            if x[i] == 0.0 {
                continue;
            }
            match i % 3 {
                0 => sum += x[i],
                1 => sum -= x[i],
                _ => {
                    for j in parallel(0..i % 7) {
                        sum += x[j];
                    }
                }
            }
            let mut rest = i;
            while rest > 0 {
                count += rest & 1;
                if rest % 5 == 0 {
                    break;
                }
                rest /= 2;
            }
        }
        (sum, count)
    }
    everywhere(|device, size| {
        let x = whole_floats(size);
        assert_eq!(balance::run(device, &x).unwrap(), balance(&x));
    });
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Moments {
    scale: f32,
    sum: f32,
    peak: f32,
    count: u32,
}

#[kernel]
impl Moments {
    fn record(&mut self, value: f32) {
        self.sum += self.scale * value;
        self.count += 1;
    }

    fn with_peak(self, value: f32) -> Self {
        Self { peak: self.peak.max(value), ..self }
    }
}

#[test]
fn fields_reduce_through_methods() {
    #[kernel]
    fn moments(x: &[f32]) -> Moments {
        let mut all = Moments { scale: 2.0, sum: 0.0, peak: -1.0, count: 0 };
        for &value in parallel(x.iter()) {
            all.record(value);
            all = all.with_peak(value);
        }
        all
    }
    everywhere(|device, size| {
        let x = whole_floats(size);
        assert_eq!(moments::run(device, &x).unwrap(), moments(&x));
    });
}

#[test]
fn flags_and_constants() {
    #[kernel]
    fn search(x: &[i32], y: &[i32], key: i32) -> (bool, bool, bool, u8, usize) {
        let (mut found, mut any, mut equal, mut status, mut first) = (false, false, true, 1, usize::MAX);
        for i in parallel(0..x.len()) {
            if x[i] == key {
                found = true;
                status = 7;
                first = first.min(i);
            }
            any = any || x[i] > key;
            equal = equal && x[i] == y[i];
        }
        (found, any, equal, status, first)
    }
    everywhere(|device, size| {
        let x = integers(size);
        for (y, key) in [(x.clone(), 99), (vec![-500], 100), (vec![0; size], 500)] {
            assert_eq!(search::run(device, &x, &y, key).unwrap(), search(&x, &y, key));
        }
    });
}

#[test]
fn a_reduction_in_each_iteration_of_other_loops() {
    #[kernel]
    fn row_sums(x: &[i32], sums: &mut [i32]) {
        for round in 0..2 {
            for row in parallel(0..sums.len()) {
                let mut sum = sums[row];
                for column in parallel(row..x.len()) {
                    sum += x[column] + round;
                }
                sums[row] = sum;
            }
        }
    }
    everywhere(|device, size| {
        let (x, mut sums, mut expected) = (integers(size), [1; 5], [1; 5]);
        row_sums::run(device, &x, &mut sums[..]).unwrap();
        row_sums(&x, &mut expected);
        assert_eq!(sums, expected);
    });
}
