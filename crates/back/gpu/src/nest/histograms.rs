//! The arrays that a nest only accumulates into, of which groups may keep copies.

use trefoil_ir::{Binary, Function, Inst, Op, Scalar};
use trefoil_passes::analysis::{Roots, histograms};

/// More would each get too little shared memory.
const MAX_HISTOGRAMS: usize = 8;

#[derive(Clone, Copy)]
pub struct Histogram {
    /// Its place among the nest's parameters.
    pub param: usize,
    pub op: Binary,
    pub element: Scalar,
    pub is_fast: bool,
}

impl Histogram {
    pub fn all(nest: &Function, innermost_axis: Inst) -> Vec<Self> {
        let histogram = |(array, op)| {
            let param = nest.params().iter().position(|&param| param == array)?;
            let mut updates =
                nest.walk(nest.body).map(|inst| &nest[inst]).filter(|inst| inst.op == Op::Accumulate(op));
            let is_fast = updates.all(|update| update.fast || update.operands[0] != array);
            // No GPU updates less than a word atomically.
            (nest.scalar(array).bytes() >= 4).then(|| Self {
                param,
                op,
                element: nest.scalar(array),
                is_fast,
            })
        };
        let found = histograms(nest, &Roots::new(nest), innermost_axis);
        found.into_iter().filter_map(histogram).take(MAX_HISTOGRAMS).collect()
    }

    /// The bins that fit so many bytes.
    pub fn capacity(&self, bytes: u32) -> u64 {
        u64::from(bytes) / self.element.bytes()
    }
}
