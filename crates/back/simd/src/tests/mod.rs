//! What only this back end has. The tests of all devices are in the crate `conformance`.

mod assembler;
mod compiler;
mod processor;

use crate::{Assembly, Simd};
use trefoil_ir::{Constant, Result};
use trefoil_runtime::{Argument, ArrayRef, Device, Program, Spec};

fn open(keys: &str) -> Simd {
    Simd::open(&Spec::parse(&format!("simd,{keys}")).unwrap()).unwrap()
}

fn program(body: &str) -> Program {
    Program::parse("test.tir", format!("version 1 fn @f{body}").as_bytes(), "f").unwrap()
}

fn words(data: &mut [u32]) -> [Argument<'_>; 1] {
    [Argument::Array(ArrayRef::host_mut(bytemuck::cast_slice_mut(data)))]
}

/// Runs a function of one array of words.
fn run(device: &Simd, program: &Program, data: &mut [u32]) -> Vec<Constant> {
    device.run(program, &mut words(data)).unwrap().to_vec()
}

/// The same for assembly.
fn run_text(device: &Simd, text: &str, data: &mut [u32]) -> Result<Vec<Constant>> {
    let assembly = Assembly::parse("test.s", text, device.config())?;
    device.run_assembly(&assembly, &mut words(data)).map(|results| results.to_vec())
}
