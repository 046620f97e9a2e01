//! What a call costs beyond its work: compiling, loading cached code, and the call itself.

use crate::{
    Failure,
    bench::{Bench, median, milliseconds},
    kernels,
    workloads::{Size, Workload},
};
use std::{
    env,
    hint::black_box,
    io::{Write, stdout},
    path::Path,
    process::Command,
    time::Instant,
};
use trefoil::{Device, Result};

/// How often each figure is taken. The median counts.
const ROUNDS: usize = 5;
const WARM_ELEMENTS: usize = 100;
const WARM_CALLS: u32 = 100_000;

/// Prints a table of all three. Each first call is made by a new process, which has yet to load LLVM.
pub fn report(device: &str, workloads: &[&Workload]) -> Result<(), Failure> {
    let warm_call_us = warm_call_us(&Device::open(device)?)?;
    writeln!(stdout(), "{:<16}{:>12}{:>12}", "ms to start", "empty cache", "cached")?;
    let (mut all_cold, mut all_cached) = (Vec::new(), Vec::new());
    for workload in workloads {
        let (mut cold, mut cached) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let cache = tempfile::tempdir()?;
            cold.push(start_in_new_process(device, workload, cache.path())?);
            cached.push(start_in_new_process(device, workload, cache.path())?);
        }
        let (cold, cached) = (median(cold), median(cached));
        writeln!(stdout(), "{:<16}{cold:>12.2}{cached:>12.2}", workload.name)?;
        all_cold.push(cold);
        all_cached.push(cached);
    }
    writeln!(stdout(), "{:<16}{:>12.2}{:>12.2}", "median", median(all_cold), median(all_cached))?;
    writeln!(stdout(), "a warm saxpy on {WARM_ELEMENTS} host elements: {warm_call_us:.3} µs")?;
    Ok(())
}

/// How much longer opening the device and a workload's first call take than a later call.
pub fn start_ms(device: &str, workload: &Workload) -> Result<f64> {
    let start = Instant::now();
    let mut bench = Bench::new(Device::open(device)?, true);
    let open_ms = start.elapsed().as_secs_f64() * 1e3;
    workload.run(&mut bench, Size::Sim)?;
    Ok(open_ms + bench.first_ms - bench.ms.expect("the bench repeats"))
}

fn start_in_new_process(device: &str, workload: &Workload, cache: &Path) -> Result<f64, Failure> {
    let mut command = Command::new(env::current_exe()?);
    let output =
        command.args(["--device", device, "start", workload.name]).env("TREFOIL_CACHE", cache).output()?;
    if !output.status.success() {
        return Err(format!("{} failed:\n{}", workload.name, String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn warm_call_us(device: &Device) -> Result<f64> {
    let (x, y, mut out) = ([1.0; WARM_ELEMENTS], [2.0; WARM_ELEMENTS], [0.0; WARM_ELEMENTS]);
    let mut call = || kernels::saxpy::run(device, 2.5, black_box(&x), black_box(&y), black_box(&mut out));
    call()?;
    let rounds = (0..ROUNDS).map(|_| milliseconds(|| (0..WARM_CALLS).try_for_each(|_| call())));
    Ok(median(rounds.collect::<Result<_>>()?) * 1e3 / f64::from(WARM_CALLS))
}
