//! Tells which calls of a program are alike.

use super::estimate::Traffic;
use trefoil_ir::Function;
use trefoil_passes::analysis::Workload;
use trefoil_runtime::Argument;

/// Calls are alike if their arrays, and the numbers that steer their loops, agree in their three leading bits.
pub struct Classifier {
    /// For each parameter.
    steers: Vec<bool>,
}

impl Classifier {
    pub fn new(f: &Function) -> Self {
        let steering = Workload::steering_params(f);
        Self { steers: (0..f.params().len()).map(|at| steering.contains(&at)).collect() }
    }

    /// It is the same in every process. Classes that meet in one key by chance only share their times.
    #[inline]
    pub fn key(&self, arguments: &[Argument]) -> u64 {
        arguments.iter().zip(&self.steers).fold(0, |key: u64, (argument, &steers)| {
            let (magnitude, flag) = match argument {
                Argument::Array(array) => (array.size() as u64, array.memory().is_some()),
                Argument::Scalar(value) if steers => {
                    (value.as_int().unsigned_abs() as u64, value.as_int() < 0)
                }
                Argument::Scalar(_) | Argument::Channel(_) => return key,
            };
            key.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(2 * bucket(magnitude) + u64::from(flag))
        })
    }
}

/// Four for each doubling.
fn bucket(magnitude: u64) -> u64 {
    let dropped = magnitude.max(4).ilog2() - 2;
    4 * u64::from(dropped) + (magnitude >> dropped)
}

pub fn traffic(arguments: &[Argument]) -> Traffic {
    let mut traffic = Traffic::default();
    for argument in arguments {
        let Argument::Array(array) = argument else { continue };
        traffic.bytes += array.size() as f64;
        traffic.host_bytes += if array.memory().is_none() { array.size() as f64 } else { 0.0 };
    }
    traffic
}

#[cfg(test)]
mod tests {
    use super::bucket;

    #[test]
    fn buckets_follow_each_other_and_span_a_quarter_at_most() {
        let firsts: Vec<u64> = (1..100_000).filter(|&n| bucket(n) != bucket(n - 1)).collect();
        assert!(firsts.iter().zip(1..).all(|(&first, number)| bucket(first) == number));
        assert!(firsts.windows(2).all(|pair| 4 * (pair[1] - 1) <= 5 * pair[0]));
        assert_eq!(bucket(u64::MAX), 251);
    }
}
