//! Kernels for another crate, under strict lints and an earlier edition.
#![deny(warnings, missing_docs, unreachable_pub, unused_qualifications, unused_results, rust_2018_idioms)]
#![forbid(unsafe_code)]

use trefoil::{Float, Value, kernel, parallel};

/// A weight and a bias.
#[derive(Clone, Copy, Value)]
pub struct Line<T>(pub T, pub T);

#[kernel]
impl<T: Float> Line<T> {
    /// The value at `x`.
    pub fn at(&self, x: T) -> T {
        self.0 * x + self.offset()
    }

    fn offset(&self) -> T {
        self.1
    }
}

/// The sum of the line's values.
#[kernel]
pub fn total<T: Float>(line: Line<T>, x: &[T]) -> T {
    parallel(tail(x)).map(|&x| line.at(x)).sum()
}

#[kernel]
fn tail<'a, 'b: 'a, T>(x: &'b [T]) -> &'a [T] {
    &x[1..]
}

// Later editions reserve these tokens, and `derive(Value)` reads the whole file.
const _: [&str; 3] = [stringify!(## #"text"), r##"a "# b"##, stringify!('#')];
