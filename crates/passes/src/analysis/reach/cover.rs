//! The bytes that stores surely write, put together from the inner loops outwards.

use super::forms::{Terms, Unknown};

/// A run of bytes that is written for every value of some loop counters, each of which starts at 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub param: usize,
    /// How far each counter moves the run.
    pub strides: Terms,
    pub start: i128,
    pub length: i128,
}

/// Makes long runs of patterns. `finished` has the trips of each counter whose loop has ended.
pub fn join(patterns: &mut Vec<Pattern>, finished: impl Fn(Unknown) -> Option<i128>) {
    loop {
        patterns.sort_unstable();
        patterns.dedup_by(|next, run| {
            let continues = (run.param, &run.strides) == (next.param, &next.strides)
                && next.start <= run.start + run.length;
            if continues {
                run.length = run.length.max(next.start + next.length - run.start);
            }
            continues
        });
        if patterns.iter_mut().filter_map(|pattern| pattern.sweep(&finished)).count() == 0 {
            return;
        }
    }
}

impl Pattern {
    /// Takes in all trips of one counter that leaves no gaps, if there is one.
    fn sweep(&mut self, finished: impl Fn(Unknown) -> Option<i128>) -> Option<()> {
        let (at, distance) = self.strides.iter().enumerate().find_map(|(at, &(counter, stride))| {
            let distance = stride.checked_mul(finished(counter)? - 1)?;
            (stride.abs() <= self.length && distance.unsigned_abs() <= u64::MAX.into())
                .then_some((at, distance))
        })?;
        self.strides.remove(at);
        self.start += distance.min(0);
        self.length += distance.abs();
        Some(())
    }
}
