//! Circuits, while every bus stalls. Most run in the simulator of netlists, since Verilator takes seconds for each.

use crate::{files, random::assert_agree};
use trefoil_conformance::{Target, TestFile, open_device, report_skip};

/// These have calls of millions of cycles.
const LONG: [&str; 4] = ["shared_updates", "stalled_sum", "fixed_order", "many_parts"];

const NETLIST: &str = "fpga,link=netlist,stalls=random";

const SHORT_LOOPS: [&str; 1] = ["--max-trips=600"];

#[test]
fn the_test_files_pass() {
    let (targets, mut report) = (&mut [Target::open(NETLIST).unwrap()], String::new());
    for (name, text) in files::all().filter(|(name, _)| !LONG.iter().any(|long| name.contains(long))) {
        report.extend(TestFile::read(&name, &text).unwrap().check(targets).err());
    }
    assert!(report.is_empty(), "\n{report}");
}

#[test]
fn netlists_agree_with_interp() {
    assert_agree(300, &SHORT_LOOPS, [NETLIST.into()]);
    assert_agree(100, &SHORT_LOOPS, [format!("{NETLIST},lanes=3,ii=2")]);
}

#[test]
fn batches_keep_the_bits() {
    assert_agree(100, &SHORT_LOOPS, [format!("{NETLIST},batch=300")]);
}

#[test]
fn verilog_agrees_with_interp() {
    match open_device("fpga").unwrap().describe() {
        Err(error) if std::env::var_os("CI").is_none() => report_skip("fpga", &error.to_string()),
        _ => assert_agree(4, &SHORT_LOOPS, ["fpga,stalls=random".into()]),
    }
}
