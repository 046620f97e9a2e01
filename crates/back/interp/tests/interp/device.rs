//! The interpreter as a device: its accounts, its cap and its prints.

use crate::parse;
use std::sync::{Arc, Mutex};
use trefoil_interp::Interpreter;
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Device, Program, Spec};

fn open(spec: &str) -> Interpreter {
    Interpreter::open(&Spec::parse(spec).unwrap()).unwrap()
}

/// A program whose `%n` is 1000, which the simplifier cannot know.
fn program(body: &str) -> Program {
    let module = parse(&format!("fn @main(%n: u64) {{ {body} }}"));
    Program::from_untrusted(&module, module.find("main").unwrap()).unwrap()
}

fn run(device: &Interpreter, program: &Program) -> Result<()> {
    device.run(program, &mut [trefoil_runtime::Argument::Scalar(1000u64.into())]).map(drop)
}

/// Keeps an array of `%n` bytes in use up to here.
fn touch(array: &str) -> String {
    format!(
        "for %k in 0..%n {{ %v = load {array}[%k] %w = add %v, 1 store {array}[%k], %w print \"{{}}\", %w }}"
    )
}

fn peak_bytes(body: &str) -> u64 {
    let device = open("interp");
    device.redirect_prints(Arc::new(|_| {}));
    run(&device, &program(body)).unwrap();
    device.stats().peak_bytes
}

#[test]
fn a_temporary_is_freed_after_its_last_use() {
    let (a, b) = (touch("%a"), touch("%b"));
    assert_eq!(peak_bytes(&format!("%a = alloc u8 %n {a} %b = alloc u8 %n {b}")), 1000);
    assert_eq!(peak_bytes(&format!("%a = alloc u8 %n {a} %b = alloc u8 %n {b} {a}")), 2000);
    assert_eq!(peak_bytes(&format!("for %i in 0..20 {{ %a = alloc u8 %n {a} }}")), 1000);
    let relay = format!("for %i in 0..20 (%a = %first) {{ %b = alloc u8 %n {a} {b} yield %b }}");
    assert_eq!(peak_bytes(&format!("%first = alloc u8 %n {relay}")), 2000);
}

#[test]
fn the_cap_holds_and_a_failed_call_frees_all() {
    let device = open("interp,memory=1500");
    device.redirect_prints(Arc::new(|_| {}));
    let (a, b) = (touch("%a"), touch("%b"));
    let greedy = program(&format!("%a = alloc u8 %n {a} %b = alloc u8 %n {b} {a}"));
    assert!(matches!(run(&device, &greedy), Err(Error::OutOfMemory { bytes: 1000, .. })));
    assert!(device.allocate(1500).is_ok());
}

#[test]
fn an_impossible_allocation_is_an_error() {
    for shift in [40, 52] {
        let huge = program(&format!(
            "%length = shl %n, {shift} %a = alloc u64 %length %v = load %a[%n] print \"{{}}\", %v"
        ));
        assert!(matches!(run(&open("interp"), &huge), Err(Error::OutOfMemory { .. })));
    }
}

#[test]
fn a_program_is_decoded_once_and_prints_to_the_sink() {
    let (device, lines) = (open("interp"), Arc::new(Mutex::new(Vec::new())));
    let sink = lines.clone();
    device.redirect_prints(Arc::new(move |line| sink.lock().unwrap().push(line.to_owned())));
    let program = program("print \"n = {}\", %n");
    (0..2).try_for_each(|_| run(&device, &program)).unwrap();
    assert_eq!(*lines.lock().unwrap(), ["n = 1000"; 2]);
    assert_eq!((device.stats().compiles, device.stats().launches), (1, 2));
}
