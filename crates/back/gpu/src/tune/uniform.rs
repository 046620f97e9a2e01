//! Which values the host can compute before a launch.

use trefoil_ir::{Function, Op, Value};
use trefoil_runtime::Kernel;

/// The *uniform* values: constants, the parameters that all threads share, and the scalars that pure
/// instructions make of those.
pub struct Uniform(Vec<bool>);

impl Uniform {
    pub fn new(f: &Function) -> Self {
        let mut uniform = Self(vec![false; f.value_count()]);
        f.params()[Kernel::NUMBERS..].iter().for_each(|&param| uniform.insert(param));
        for inst in f.walk(f.body).map(|inst| &f[inst]) {
            if inst.op.is_pure()
                && !matches!(inst.op, Op::Thread(_))
                && !f.ty(inst.results[0]).is_array()
                && inst.operands.iter().all(|&operand| uniform.has(f, operand))
            {
                uniform.insert(inst.results[0]);
            }
        }
        uniform
    }

    pub fn has(&self, f: &Function, value: Value) -> bool {
        self.0[value.as_u32() as usize] || f.constant(value).is_some()
    }

    fn insert(&mut self, value: Value) {
        self.0[value.as_u32() as usize] = true;
    }
}
