//! What a call costs beyond its work: compiling, loading cached code, and the call itself.

use crate::{
    Failure,
    bench::{Bench, median, milliseconds},
    expressions::twenty_operations,
    kernels::saxpy,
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
use trefoil::{Device, Result, kernel, parallel};

/// How often each figure is taken. The median counts.
const ROUNDS: usize = 5;
const WARM_ELEMENTS: usize = 100;
const WARM_CALLS: u32 = 2000;
const WARM_ROUNDS: usize = 15;
const TIME_STEPS: u32 = 5000;
const UPLOAD_BYTES: usize = 1 << 30;

/// Each first call is made by a new process, which has yet to load LLVM or to start the driver.
pub fn report_starts(device: &str, workloads: &[&Workload]) -> Result<(), Failure> {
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
    Ok(())
}

/// Gets a device's compiler going. It is none of the workloads, so it does none of their compiling.
#[kernel]
fn number(out: &mut [usize]) {
    for i in parallel(0..out.len()) {
        out[i] = i;
    }
}

/// How much longer each first call takes than a later one. Loops of the sizes for a CPU fill a GPU too,
/// and so get the schedules of long loops.
pub fn report_compiles(device: &str, workloads: &[&Workload]) -> Result<(), Failure> {
    let mut bench = Bench::new(Device::open(device)?, true);
    number::run(&bench.device, &mut [0; WARM_ELEMENTS])?;
    writeln!(stdout(), "{:<16}{:>12}", "ms to compile", "no cache")?;
    let mut all = Vec::new();
    for workload in workloads {
        let ms = first_call_excess_ms(&mut bench, workload, Size::Cpu)?;
        writeln!(stdout(), "{:<16}{ms:>12.2}", workload.name)?;
        all.push(ms);
    }
    Ok(writeln!(stdout(), "{:<16}{:>12.2}", "median", median(all))?)
}

/// A time loop of two small launches a step.
#[kernel]
fn diffuse(steps: u32, heat: &mut [f32], next: &mut [f32]) {
    for _ in 0..steps {
        for i in parallel(1..heat.len() - 1) {
            next[i] = 0.5 * heat[i] + 0.25 * (heat[i - 1] + heat[i + 1]);
        }
        for i in parallel(1..heat.len() - 1) {
            heat[i] = 0.5 * next[i] + 0.25 * (next[i - 1] + next[i + 1]);
        }
    }
}

/// The same, but no two launches have the same arguments.
#[kernel]
fn heat_up(steps: u32, heat: &mut [f32], next: &mut [f32]) {
    for step in 0..steps {
        for i in parallel(1..heat.len() - 1) {
            next[i] = step as f32 + 0.25 * (heat[i - 1] + heat[i + 1]);
        }
        for i in parallel(1..heat.len() - 1) {
            heat[i] = step as f32 + 0.25 * (next[i - 1] + next[i + 1]);
        }
    }
}

/// On a GPU, a call on buffers is one launch and the wait for it.
pub fn report_calls(device: &str) -> Result<(), Failure> {
    let device = &Device::open(device)?;
    let (x, y, mut out) = ([1.0; WARM_ELEMENTS], [2.0; WARM_ELEMENTS], [0.0; WARM_ELEMENTS]);
    let us = warm_us(|| saxpy::run(device, 2.5, black_box(&x), black_box(&y), black_box(&mut out)))?;
    writeln!(stdout(), "a warm saxpy on {WARM_ELEMENTS} host elements: {us:.3} µs")?;

    let us = warm_us(|| twenty_operations(device, black_box(&x), black_box(&y), black_box(0.75)).map(drop))?;
    writeln!(stdout(), "building and evaluating 20 array operations on them: {us:.3} µs")?;

    let (x, y, mut out) = (device.upload(&x)?, device.upload(&y)?, device.upload(&out)?);
    let us = warm_us(|| saxpy::run(device, 2.5, &x, &y, &mut out))?;
    writeln!(stdout(), "a warm saxpy on {WARM_ELEMENTS} elements in buffers: {us:.3} µs")?;

    let mut next = device.zeros(WARM_ELEMENTS)?;
    let launches = 2 * TIME_STEPS;
    let us = median_ms(ROUNDS, || diffuse::run(device, TIME_STEPS, &mut out, &mut next))? * 1e3;
    writeln!(stdout(), "a time loop of {launches} launches: {:.3} µs each", us / f64::from(launches))?;

    let us = median_ms(ROUNDS, || heat_up::run(device, TIME_STEPS, &mut out, &mut next))? * 1e3;
    writeln!(stdout(), "the same with the step as an argument: {:.3} µs each", us / f64::from(launches))?;

    let (bytes, mut buffer) = (vec![1_u8; UPLOAD_BYTES], device.zeros(UPLOAD_BYTES)?);
    let rate = UPLOAD_BYTES as f64 / 1e6 / median_ms(ROUNDS, || buffer.write(&bytes))?;
    Ok(writeln!(stdout(), "writing {} GiB from a Vec to a buffer: {rate:.1} GB/s", UPLOAD_BYTES >> 30)?)
}

/// How much longer opening the device and a workload's first call take than a later call.
pub fn start_ms(device: &str, workload: &Workload) -> Result<f64> {
    let start = Instant::now();
    let mut bench = Bench::new(Device::open(device)?, true);
    let open_ms = start.elapsed().as_secs_f64() * 1e3;
    Ok(open_ms + first_call_excess_ms(&mut bench, workload, Size::Sim)?)
}

fn first_call_excess_ms(bench: &mut Bench, workload: &Workload, size: Size) -> Result<f64> {
    workload.run(bench, size)?;
    Ok(bench.first_ms - bench.ms.expect("the bench repeats"))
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

fn warm_us(mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    call()?;
    Ok(median_ms(WARM_ROUNDS, || (0..WARM_CALLS).try_for_each(|_| call()))? * 1e3 / f64::from(WARM_CALLS))
}

fn median_ms(rounds: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    Ok(median((0..rounds).map(|_| milliseconds(&mut work)).collect::<Result<_>>()?))
}
