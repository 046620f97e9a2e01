//! Counts the uses of each value.

use trefoil_ir::{Function, Value};

pub(crate) struct Uses(Vec<usize>);

impl Uses {
    pub fn new(f: &Function) -> Self {
        let mut counts = vec![0; f.value_count()];
        f.uses(f.body).for_each(|value| counts[value.as_u32() as usize] += 1);
        Self(counts)
    }

    pub fn of(&self, value: Value) -> usize {
        self.0[value.as_u32() as usize]
    }
}
