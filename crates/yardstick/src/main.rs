//! Times Trefoil on twelve workloads, for a driver that compares it with other tools.

mod bench;
mod expressions;
mod further;
mod kernels;
mod overheads;
mod plans;
mod plot;
#[cfg(test)]
mod ranks;
mod rates;
mod sweep;
mod workloads;

use bench::{Bench, Form};
use clap::{Parser, ValueEnum, builder::PossibleValuesParser, value_parser};
use std::{
    io::{Write, stdout},
    path::PathBuf,
    process::ExitCode,
};
use trefoil::Device;
use workloads::{Size, WORKLOADS, Workload};

type Failure = Box<dyn std::error::Error>;

/// Times Trefoil on twelve workloads.
///
/// For each it prints a line of JSON: `ms`, the median call; `first_ms`, the first call, compiled without
/// any cache; and `sample`, 1,024 values of the output.
#[derive(Parser)]
#[command(name = "yardstick")]
struct Options {
    /// Where to run, such as `cpu,math=fast`
    #[arg(long, default_value = "auto")]
    device: String,
    /// For `cpu`, `gpu` and `sim`: run the six workloads that are also written as array expressions, in that form
    #[arg(long)]
    arrays: bool,
    /// With `--arrays`: call the loop kernel and the expression in turn, and print both times
    #[arg(long, requires = "arrays")]
    versus_loops: bool,
    /// For `sweep`: an SVG file to draw it in
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// For `stream`: the size of each array
    #[arg(long, default_value_t = 16_000_000_000, value_parser = value_parser!(u64).range(8..=32_000_000_000))]
    bytes: u64,
    /// What to measure
    mode: Mode,
    /// The workloads [default: all]
    #[arg(value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.name).chain(further::CONTESTS.iter().map(|contest| contest.0))))]
    workloads: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// Times at sizes for a CPU
    Cpu,
    /// Times at sizes for a GPU
    Gpu,
    /// The `cycles` of one call, at sizes for simulated hardware
    Sim,
    /// Times of nineteen other kernels, against the same loops in C with OpenMP, which `cc` compiles
    Further,
    /// The rates at which the device copies and multiplies
    Rates,
    /// The times to get a kernel started in a new process, with and without the cache; then the next two
    Overheads,
    /// The times to compile with no cache, once the device has started
    Compile,
    /// The times of small calls, and the rate of a large upload
    Calls,
    /// The milliseconds to get a kernel started, with the disk cache as it is
    Start,
    /// The times of a chain of loops against the loop fused by hand, and of independent loops
    Plans,
    /// The rate of `c = a + b` on host arrays, such as with `--device cuda,memory=1GiB`
    Stream,
    /// The times of `cpu`, of the GPU that `--device` names, and of `auto`, on host data up to the `gpu` sizes
    Sweep,
    /// The same up to the `sim` sizes
    ShortSweep,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(
    Options { device, arrays, versus_loops, plot, bytes, mode, workloads }: &Options,
) -> Result<(), Failure> {
    let form = match (arrays, versus_loops) {
        (_, true) => Form::Both,
        (true, _) => Form::Arrays,
        _ => Form::Loops,
    };
    let named = |name: &str| WORKLOADS.iter().find(|workload| workload.name == name);
    let is_further = matches!(mode, Mode::Further);
    if let Some(name) = workloads.iter().find(|name| named(name.as_str()).is_some() == is_further) {
        return Err(format!(
            "{name} is {} of the kernels of `further`",
            if is_further { "none" } else { "one" }
        )
        .into());
    }
    let is_written = |name: &str| !arrays || expressions::NAMES.contains(&name);
    if let Some(name) = workloads.iter().find(|name| !is_written(name)) {
        return Err(
            format!("{name} has no array expression; these do: {}", expressions::NAMES.join(", ")).into()
        );
    }
    if *arrays && !matches!(mode, Mode::Cpu | Mode::Gpu | Mode::Sim) {
        return Err("`--arrays` goes with `cpu`, `gpu` or `sim`".into());
    }
    let names = workloads;
    let workloads: Vec<_> = match &names[..] {
        [] => WORKLOADS.iter().filter(|workload| is_written(workload.name)).collect(),
        names => names.iter().filter_map(|name| named(name)).collect(),
    };
    if !matches!(mode, Mode::Start) {
        turn_caches_off();
    }
    match mode {
        Mode::Cpu => report(device, &workloads, Size::Cpu, form),
        Mode::Gpu => report(device, &workloads, Size::Gpu, form),
        Mode::Sim => report(device, &workloads, Size::Sim, form),
        Mode::Further => further::report(device, names),
        Mode::Rates => rates::report(device),
        Mode::Overheads => overheads::report_starts(device, &workloads)
            .and_then(|()| overheads::report_compiles(device, &workloads))
            .and_then(|()| overheads::report_calls(device)),
        Mode::Compile => overheads::report_compiles(device, &workloads),
        Mode::Calls => overheads::report_calls(device),
        Mode::Plans => plans::report_plans(device),
        Mode::Stream => plans::report_stream(device, *bytes as usize),
        Mode::Sweep => sweep::report(device, &workloads, Size::Gpu, plot.as_deref()),
        Mode::ShortSweep => sweep::report(device, &workloads, Size::Sim, plot.as_deref()),
        Mode::Start => workloads.iter().try_for_each(|workload| {
            writeln!(stdout(), "{}", overheads::start_ms(device, workload)?)?;
            Ok(())
        }),
    }
}

/// Drivers have caches of their own.
#[allow(unsafe_code)]
fn turn_caches_off() {
    for (name, value) in [("TREFOIL_CACHE", "off"), ("CUDA_CACHE_DISABLE", "1"), ("POCL_KERNEL_CACHE", "0")] {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var(name, value) }
    }
}

/// Prints each workload's line. One that fails does not keep the others from running.
fn report(device: &str, workloads: &[&Workload], size: Size, form: Form) -> Result<(), Failure> {
    let mut bench = Bench::new(Device::open(device)?, size != Size::Sim);
    bench.form = form;
    let mut failures = Vec::new();
    for workload in workloads {
        let name = workload.name;
        match workload.run(&mut bench, size) {
            Ok(_) if form == Form::Both => {
                let [loops, arrays] = [bench.ms, bench.array_ms].map(|ms| ms.unwrap_or(f64::NAN));
                writeln!(
                    stdout(),
                    "{name:<14} loops {loops:8.3} ms, arrays {arrays:8.3} ms: {:.2}",
                    arrays / loops
                )?;
            }
            Ok(sample) => {
                let figures = match bench.ms {
                    Some(ms) => format!(r#""ms": {ms}, "first_ms": {}"#, bench.first_ms),
                    None => format!(r#""cycles": {}"#, bench.cycles),
                };
                // An infinite value must read as a wrong answer, not as a broken line.
                let sample = format!("{sample:?}").replace("inf", "Infinity");
                writeln!(stdout(), r#"{{"workload": "{name}", {figures}, "sample": {sample}}}"#)?;
            }
            Err(error) => failures.push(format!("{name}: {error}")),
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}
