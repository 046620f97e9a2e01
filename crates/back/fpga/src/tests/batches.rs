//! Arrays that the memory cannot hold together.

use super::{assert_right, call, program, simulated};
use crate::{Circuit, Options};
use trefoil_runtime::{Device, Program, Spec};

fn parse(body: &str) -> Program {
    let text = format!("version 1 fn @f(%n: u64, %x: [f32], %out: mut [f32]) {body}");
    Program::parse("test.tir", text.as_bytes(), "f").unwrap()
}

#[test]
fn each_kind_of_loop_passes_through_a_small_memory() {
    let flat = ["scale", "mirror", "planes", "pairs", "total", "histogram"].map(|name| (name, 8100));
    for (name, size) in flat.into_iter().chain([("stencil", 127), ("row_sums", 127)]) {
        let device = simulated("fpga,memory=16KiB");
        assert!(assert_right(&device, &program(name), size, 1 << 14).results.is_ok(), "{name}");
        assert!(device.stats().peak_bytes <= 16 << 10 && device.stats().launches > 1, "{name}");
    }
}

#[test]
fn a_temporary_that_does_not_fit_stays_on_the_host() {
    let program = parse(
        "-> f32 {
        %ramp = alloc f32 %n
        parallel %i in 0..%n { %v = cast f32 %i  store %ramp[%i], %v }
        %sum = parallel %i in 1..%n (add 0.5f32) { %before = sub %i, 1  %v = load %ramp[%before]  yield %v }
        store %out[1], %sum
        return %sum
    }",
    );
    assert!(assert_right(&simulated("fpga,memory=32KiB"), &program, 20_000, 4).results.is_ok());
}

#[test]
fn accesses_that_drift_apart_get_windows_of_their_own() {
    let program = parse(
        "{ parallel %i in 0..%n {
            %half = shr %i, 1  %a = load %x[%i]  %b = load %x[%half]  %sum = add %a, %b
            store %out[%i], %sum
        } }",
    );
    assert!(assert_right(&simulated("fpga,memory=4KiB"), &program, 5000, 5000).results.is_ok());
}

#[test]
fn local_arrays_keep_their_room() {
    assert!(assert_right(&simulated("fpga,memory=1280"), &program("chase"), 200, 400).results.is_ok());
}

#[test]
fn sequential_code_is_as_quick_as_without_batches() {
    let [whole, batched] = ["fpga", "fpga,batch=1MB"].map(|name| {
        let device = simulated(name);
        assert_right(&device, &program("search"), 2000, 3000);
        device.stats().cycles
    });
    assert!(batched < whole + whole / 10, "{batched} against {whole}");
}

#[test]
fn a_time_out_ends_a_loop_on_the_host() {
    let program = parse("{ loop () { parallel %i in 0..%n { store %out[%i], 1.0f32 }  yield while true } }");
    let error = call(&simulated("fpga,batch=300,timeout=1"), &program, 0, 1).results.unwrap_err();
    assert!(error.to_string().contains("raise `timeout`"), "{error}");
}

#[test]
fn the_first_fault_is_reported_with_the_whole_length() {
    let error =
        assert_right(&simulated("fpga,batch=1kB"), &program("scale"), 5000, 3000).results.unwrap_err();
    assert!(error.to_string().contains("3000"), "{error}");
}

#[test]
fn an_array_that_cannot_be_cut_is_named() {
    let error = call(&simulated("fpga,memory=4KiB"), &program("transpose"), 100, 10_000).results.unwrap_err();
    assert!(error.to_string().contains("most of it in `x`"), "{error}");
}

#[test]
fn a_bitstream_for_batches_has_one_loop() {
    let options = Options::read(&Spec::parse("fpga,batch=64KiB").unwrap()).unwrap();
    let error = Circuit::new(&program("medley"), &options).err().unwrap();
    assert!(error.to_string().contains("circuits, and not one"), "{error}");
}
