//! What only this back end has. The tests of all devices are in the crate `conformance`.

mod batches;
mod links;
mod pace;
mod platforms;
mod texts;

use crate::{Circuit, Fpga, Options};
use std::{
    io::Write,
    sync::{Arc, Mutex},
};
use trefoil_ir::{Constant, Result};
use trefoil_runtime::{Argument, ArrayRef, Device, Program, Spec};

/// Each function takes a size, words to read, and words to write.
fn program(name: &str) -> Program {
    Program::parse("kernels.tir", include_bytes!("kernels.tir"), name).unwrap()
}

fn circuit(device: &str, program: &Program) -> Circuit {
    Circuit::new(program, &Options::read(&Spec::parse(device).unwrap()).unwrap()).unwrap()
}

fn simulated(device: &str) -> Fpga {
    Fpga::open(&Spec::parse(&format!("{device},link=netlist")).unwrap()).unwrap()
}

/// All that a call gives and leaves.
#[derive(Debug, PartialEq)]
struct Outcome {
    results: Result<Vec<Constant>>,
    written: Vec<u32>,
    lines: Vec<String>,
}

/// A call on so many words of floats from 0 to 1.
fn call(device: &dyn Device, program: &Program, size: u64, words: usize) -> Outcome {
    let mut noise = fastrand::Rng::with_seed(3);
    let (read, mut written) = (Vec::from_iter((0..words).map(|_| noise.f32())), vec![1_u32; words]);
    let lines = Arc::<Mutex<Vec<String>>>::default();
    let sink = lines.clone();
    device.redirect_prints(Arc::new(move |line| sink.lock().unwrap().push(line.into())));
    let arrays = [
        ArrayRef::host(bytemuck::cast_slice(&read)),
        ArrayRef::host_mut(bytemuck::cast_slice_mut(&mut written)),
    ];
    let mut arguments: Vec<_> =
        [Argument::Scalar(size.into())].into_iter().chain(arrays.map(Argument::Array)).collect();
    let results = device.run(program, &mut arguments).map(|results| results.to_vec());
    Outcome {
        written: if results.is_ok() { written } else { Vec::new() },
        results,
        lines: std::mem::take(&mut lines.lock().unwrap()),
    }
}

#[track_caller]
fn assert_right(device: &dyn Device, program: &Program, size: u64, words: usize) -> Outcome {
    let (outcome, reference) = (
        call(device, program, size, words),
        trefoil_interp::Interpreter::open(&Spec::parse("interp").unwrap()).unwrap(),
    );
    assert_eq!(outcome, call(&reference, program, size, words), "{program:?}");
    outcome
}

/// Whether a tool is here. In CI it must be.
fn has_tool(name: &str) -> bool {
    let is_here = crate::tool::find(name).is_some();
    assert!(is_here || std::env::var_os("CI").is_none(), "`{name}` is missing");
    if !is_here {
        // The test harness would hide what `eprintln!` prints.
        let _ = writeln!(std::io::stderr(), "skipped a test with `{name}`: it is not on the PATH");
    }
    is_here
}

#[test]
fn a_host_function_cannot_pass_for_a_service() {
    let text = br#"version 1 fn @f(%n: u64) -> i32 { %r = host "x" 4294967295 (%n) -> (i32) return %r }"#;
    let (program, spec) = (Program::parse("f.tir", text, "f").unwrap(), Spec::parse("fpga").unwrap());
    let error = Circuit::new(&program, &Options::read(&spec).unwrap()).err().unwrap();
    assert!(error.to_string().contains("no host function has the number 4294967295"), "{error}");
}
