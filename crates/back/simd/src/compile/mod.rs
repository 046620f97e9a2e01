//! From a normalised function to assembly.
//!
//! `nests` leaves only innermost parallel loops, whose iterations `lower` gives to the elements. That makes *steps* on any
//! number of registers, which are tidied and scheduled before they get real ones.

mod allocate;
mod code;
mod divide;
mod floats;
mod integers;
mod lower;
mod nests;
mod routines;
mod schedule;
mod step;
mod tidy;

use crate::{Assembly, Config, hardware::Latencies};
use trefoil_ir::{Function, Module, Result, Sketch};
use trefoil_passes::{expand_math, hoist_checks, prepare, simplify, tasks::serialize};

pub struct Target<'a> {
    pub config: &'a Config,
    pub latencies: Latencies,
    pub fast_math: bool,
    /// Whether parameters of 64 bits may have a high word.
    pub is_general: bool,
}

/// Whether an integer argument has a high word.
pub fn needs_general(arguments: &[Sketch]) -> bool {
    let is_long = |value: &trefoil_ir::Constant| value.ty().is_int() && value.bits() > u32::MAX.into();
    arguments.iter().any(|argument| matches!(argument, Sketch::Scalar(value) if is_long(value)))
}

pub fn compile(f: &Function, target: &Target) -> Result<Assembly> {
    let (f, mut cold) = (prepare(&serialize(f, "simd")?, target.fast_math).0, Module::default());
    let f = expand_math(&simplify(&hoist_checks(&f)), &mut cold);
    let f = simplify(&nests::flatten(&f, &cold));
    let (mut code, private_words) = lower::lower(&f, target)?;
    let parts = [std::mem::take(&mut code.steps), std::mem::take(&mut code.routines.steps)];
    let registers = allocate::share_registers(target.config, !parts[1].is_empty());
    let finish = |(mut steps, registers): (Vec<_>, std::ops::Range<u32>)| {
        tidy::remove_unused(&mut steps);
        tidy::merge_copies(&mut steps, code.registers);
        (schedule::schedule(steps, code.registers, registers.len(), target), registers)
    };
    let parts = parts.into_iter().zip(registers).map(finish).collect();
    Ok(allocate::allocate(code, parts, private_words, target.config))
}
