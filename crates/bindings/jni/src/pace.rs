//! Foretells whether a call will be short.
//!
//! While a call works on Java's arrays in place, other threads may have to wait for a garbage collection. So
//! it does that only if it will be short, or no longer than copying them, which holds the collector up too.

use crate::survey::Input;
use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

/// For so long a call may keep the JVM from collecting garbage, however small its arrays.
const SHORT_NANOSECONDS: u64 = 2_000_000;

/// How long a translation's last call took.
pub struct Pace {
    device: AtomicU64,
    bytes: AtomicU64,
    nanoseconds: AtomicU64,
    /// For each input, the greatest integer since the last long call. Any of them may count steps.
    counts: Box<[AtomicU64]>,
}

impl Pace {
    pub fn new(inputs: usize) -> Self {
        let [device, bytes, nanoseconds] = Default::default();
        Self { device, bytes, nanoseconds, counts: (0..inputs).map(|_| 0.into()).collect() }
    }

    pub fn allows_pinning(&self, device: u64, bytes: u64, inputs: &[Input]) -> bool {
        // Work often grows with the square of the data.
        let growth = bytes.div_ceil(self.bytes.load(Relaxed).max(1));
        let expected = self.nanoseconds.load(Relaxed).saturating_mul(growth.saturating_mul(growth));
        let more =
            |(now, known): (u64, &AtomicU64)| (now as f64 / known.load(Relaxed).max(1) as f64).max(1.0);
        let expected = expected as f64 * self.counts(inputs).map(more).product::<f64>();
        self.device.load(Relaxed) == device && is_short(expected as u64, bytes)
    }

    pub fn note(&self, device: u64, bytes: u64, inputs: &[Input], elapsed: Duration) {
        let nanoseconds = elapsed.as_nanos() as u64;
        self.device.store(device, Relaxed);
        self.bytes.store(bytes, Relaxed);
        self.nanoseconds.store(nanoseconds, Relaxed);
        for (now, known) in self.counts(inputs) {
            if !is_short(nanoseconds, bytes) {
                known.store(0, Relaxed);
            } else if now > known.load(Relaxed) {
                known.store(now, Relaxed);
            }
        }
    }

    /// The magnitude of each integer among the inputs, and what is known of it.
    fn counts<'a>(&'a self, inputs: &'a [Input]) -> impl Iterator<Item = (u64, &'a AtomicU64)> {
        inputs.iter().zip(&self.counts).filter_map(|(input, known)| match input {
            Input::Number(number) if number.ty().is_int() => {
                Some((number.as_int().unsigned_abs() as u64, known))
            }
            _ => None,
        })
    }
}

fn is_short(nanoseconds: u64, bytes: u64) -> bool {
    nanoseconds <= SHORT_NANOSECONDS.max(bytes)
}
