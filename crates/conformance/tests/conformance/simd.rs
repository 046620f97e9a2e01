//! The SIMD processor. Its emulator is quick, and so takes most of the compiler's tests.

use crate::{files, random::assert_agree};
use trefoil_conformance::{Target, TestFile, open_device, report_skip};

/// These have calls of hundreds of millions of instructions.
const LONG: [&str; 2] = ["stalled_sum", "fixed_order"];

const EMULATORS: [&str; 3] =
    ["simd,link=emulator,pes=1", "simd,link=emulator,pes=7,floats=soft", "simd,link=emulator,pes=16"];
const SHORT_LOOPS: [&str; 1] = ["--max-trips=200"];

#[test]
fn the_test_files_pass() {
    let (targets, mut report) = (&mut EMULATORS.map(|name| Target::open(name).unwrap()), String::new());
    for (name, text) in files::all().filter(|(name, _)| !LONG.iter().any(|long| name.contains(long))) {
        report.extend(TestFile::read(&name, &text).unwrap().check(targets).err());
    }
    assert!(report.is_empty(), "\n{report}");
}

#[test]
fn compiled_code_agrees_with_interp() {
    assert_agree(300, &["--max-trips=6000"], EMULATORS.map(String::from));
}

#[test]
fn batches_keep_the_bits() {
    assert_agree(100, &SHORT_LOOPS, ["simd,link=emulator,pes=3,batch=300".into()]);
}

#[test]
fn verilog_agrees_with_interp() {
    match open_device("simd").unwrap().describe() {
        Err(error) if std::env::var_os("CI").is_none() => report_skip("simd", &error.to_string()),
        _ => assert_agree(40, &SHORT_LOOPS, ["simd,pes=2,stalls=random".into()]),
    }
}
