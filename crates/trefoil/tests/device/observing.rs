//! The log and the trace, each of a new process.

use crate::{
    lineup,
    process::{command, outcome},
};
use serde_json::Value;
use std::{ffi::OsStr, fs};
use trefoil::{Result, kernel, parallel};

#[kernel]
fn look_up_and_sum(table: &[u32], indices: &[u32]) -> u32 {
    let mut found = vec![0; indices.len()];
    for i in parallel(0..indices.len()) {
        found[i] = table[indices[i] as usize];
    }
    let mut sum = 0;
    for i in parallel(0..indices.len()) {
        sum += found[i] * found[i] / 3 + found[i] / 5;
    }
    sum
}

/// Other tests run this one, and read what it leaves.
#[test]
fn a_chain_runs_on_the_device_that_is_named() -> Result<()> {
    let device = lineup::open(&std::env::var("TREFOIL_TEST_OBSERVED").unwrap_or("interp".into()));
    assert_eq!(look_up_and_sum::run(&device, &[0, 3], &[1; 5000])?, 15_000);
    Ok(())
}

fn observe(device: &str, variable: &str, value: impl AsRef<OsStr>) -> String {
    let mut command = command("observing::a_chain_runs_on_the_device_that_is_named");
    outcome(command.env("TREFOIL_TEST_OBSERVED", device).env(variable, value).output().unwrap()).unwrap()
}

fn assert_mentions(log: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(log.contains(phrase), "no `{phrase}` in\n{log}");
    }
}

#[test]
fn the_log_says_what_ran_where_and_what_became_of_its_loops() {
    // The second time, the code comes from the cache.
    for _ in 0..2 {
        let log = observe("auto,among=cpu+interp,policy=peak", "TREFOIL_LOG", " Info");
        assert_mentions(
            &log,
            &["trefoil: auto runs `look_up_and_sum` on interp, which is ready first (cpu: "],
        );
        let log = observe("cpu", "TREFOIL_LOG", "info");
        let checked = format!("is left checked at {}:15:", file!());
        assert_mentions(
            &log,
            &["`look_up_and_sum` ran on cpu in ", "no memory for `found`", "is vectorised", &checked],
        );
    }
    let log = observe("simulator,batch=8KB", "TREFOIL_LOG", "info");
    assert_mentions(
        &log,
        &["fused the loops at", "iterations in each thread", "is left checked", " batches of up to"],
    );
}

#[test]
fn the_log_is_silent_unless_asked_for() {
    assert!(!observe("cpu", "TREFOIL_LOG", "").contains("trefoil: "));
    assert_mentions(
        &observe("cpu", "TREFOIL_LOG", "loud"),
        &["TREFOIL_LOG cannot be `loud`; use `info` or `off`"],
    );
}

#[test]
fn the_trace_is_json_with_compiles_copies_and_launches() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("trace.json");
    for (device, categories) in
        [("cpu", ["call", "compile", "launch"]), ("simulator", ["compile", "copy", "launch"])]
    {
        observe(device, "TREFOIL_TRACE", &file);
        let events: Vec<Value> = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        for category in categories {
            let event = events.iter().find(|event| event["cat"] == category).expect(category);
            assert!(event["ph"] == "X" && event["ts"].is_f64() && event["dur"].is_f64(), "{event}");
            assert!(
                events.iter().any(|other| other["name"] == "thread_name" && other["tid"] == event["tid"])
            );
        }
    }
}

#[kernel(instances = 3)]
fn clear(block: &mut [u32]) {
    block.fill(0);
}

#[kernel]
fn clear_blocks(data: &mut [u32]) {
    trefoil::scope(|tasks| {
        for block in data.chunks_mut(200) {
            tasks.spawn(move || clear(block));
        }
    });
}

/// The next test runs this one.
#[test]
fn tasks_run_on_a_chip() -> Result<()> {
    let mut data = [1; 1400];
    clear_blocks::run(&trefoil::Device::open("fpga,link=netlist")?, &mut data)?;
    assert_eq!(data, [0; 1400]);
    Ok(())
}

#[test]
fn the_trace_has_a_line_for_each_accelerator() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("trace.json");
    outcome(command("observing::tasks_run_on_a_chip").env("TREFOIL_TRACE", &file).output().unwrap()).unwrap();
    let events: Vec<Value> = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let is_line = |event: &&Value| event["args"]["name"].as_str().is_some_and(|name| name.contains("clear "));
    let mut counts = Vec::new();
    for line in events.iter().filter(is_line) {
        let tasks = events.iter().filter(|event| event["ph"] == "X" && event["tid"] == line["tid"]);
        let times: Vec<_> = tasks.map(|task| ["ts", "dur"].map(|key| task[key].as_f64().unwrap())).collect();
        assert!(
            times.windows(2).all(|pair| pair[0][1] > 0.0 && pair[0][0] + pair[0][1] <= pair[1][0]),
            "{times:?}"
        );
        counts.push(times.len());
    }
    counts.sort_unstable();
    assert_eq!(counts, [2, 2, 3], "{events:?}");
}

#[test]
fn a_trace_that_cannot_be_written_costs_only_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    assert_mentions(
        &observe("cpu", "TREFOIL_TRACE", folder.path()),
        &["warning: TREFOIL_TRACE: cannot write"],
    );
}
