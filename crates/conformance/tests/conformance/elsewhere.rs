//! What other machines would meet: their instruction sets, and the oldest LLVM.

use crate::{DEVICES, files};
use std::{env, path::Path, process::Command};
use trefoil_conformance::{Limits, Target, TestFile, generate, report_skip};
use trefoil_cpu::Isa;

#[test]
fn programs_compile_for_the_instruction_sets_that_are_missing() {
    if !DEVICES.iter().any(|name| name.starts_with("cpu")) {
        return report_skip("compiling for other processors", "there is no `cpu` device");
    }
    let missing = Isa::ALL.into_iter().filter(|isa| !isa.runs_here());
    let targets: Vec<Target> =
        missing.map(|isa| Target::open(&format!("cpu,isa={}", isa.name())).unwrap()).collect();
    let written = files::all().flat_map(|(name, text)| {
        let cases = TestFile::read(&name, &text).unwrap().distinct_cases();
        // Some files test refusals.
        cases.into_iter().filter_map(move |case| Some((name.clone(), case.program().ok()?)))
    });
    let random =
        (0..50).map(|seed| (format!("seed {seed}"), generate(seed, &Limits::default()).program().unwrap()));
    for (name, program) in written.chain(random) {
        for target in &targets {
            let assembly = target.device().emit(&program, "asm");
            assert!(
                assembly.as_ref().is_ok_and(|text| !text.is_empty()),
                "{name} on {}: {assembly:?}",
                target.name
            );
        }
    }
}

/// A process keeps to the LLVM that its environment names, so these tests run again in another.
#[test]
fn the_oldest_llvm_passes_too() {
    let oldest = format!("/usr/lib/{}-linux-gnu/libLLVM-15.so.1", env::consts::ARCH);
    if !Path::new(&oldest).exists() {
        assert!(env::var_os("CI").is_none(), "CI must have `libllvm15`");
        return report_skip("the tests with LLVM 15", "`apt install libllvm15` brings it");
    }
    let mut tests = Command::new(env::current_exe().unwrap());
    tests.args(["files::", "elsewhere::programs_compile", "random::devices_agree"]);
    let output =
        tests.env("TREFOIL_LLVM", oldest).env("TREFOIL_TEST_DEVICES", "cpu,threads=3").output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && stdout.contains("devices_agree_with_interp ... ok"),
        "{stdout}{stderr}"
    );
}
