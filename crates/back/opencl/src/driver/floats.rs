//! Makes up in soft float for what a device's floats lack.

use crate::writer::Needs;
use std::borrow::Cow;
use trefoil_ir::{Function, InstData, Module, Scalar};
use trefoil_passes::{floats_as_bits, simplify, soften_floats};
use trefoil_runtime::{Kernel, info};

/// The optional features of floats that a device has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Floats {
    pub doubles: bool,
    /// Of `f32`.
    pub subnormals: bool,
    /// Of `f32`, and square roots too.
    pub rounded_division: bool,
}

impl Floats {
    /// The kernel with soft float wherever it needs what is missing. An atomic update cannot have that, and stays.
    pub fn adapt(self, kernel: &Kernel) -> Cow<'_, Kernel> {
        if !self.fall_short(&Needs::of(std::slice::from_ref(kernel))) {
            return Cow::Borrowed(kernel);
        }
        info!("`{}` uses soft float, which is slow, for what this OpenCL device lacks", kernel.entry().name);
        let soften = |f: &Function| {
            let is_chosen = |inst: &InstData| self.fall_short(&Needs::of_instruction(f, inst));
            let soft = simplify(&soften_floats(f, is_chosen));
            (!self.doubles).then(|| floats_as_bits(&soft, Scalar::F64)).flatten().unwrap_or(soft)
        };
        let module = Module { functions: kernel.module.functions.values().map(soften).collect() };
        Cow::Owned(Kernel { module, threads: kernel.threads })
    }

    fn fall_short(self, needs: &Needs) -> bool {
        needs.doubles.is_some() && !self.doubles
            || needs.subnormals.is_some() && !self.subnormals
            || needs.rounded_division.is_some() && !self.rounded_division
    }
}
