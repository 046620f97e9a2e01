//! Runs every `f32` through the math functions of one argument, and prints the worst error of each.

use clap::Parser;
use std::{num::NonZero, process::ExitCode, thread, time::Instant};
use trefoil_conformance::{
    Target,
    accuracy::{Evaluator, Point, Subject, Truth, Worst},
};
use trefoil_ir::{Math, Result, Scalar};
use trefoil_runtime::Device;

/// The sizes of one call, each with both signs. With their results they fit a core's cache.
const BATCH: u64 = 1 << 11;
/// The number of `f32`s without a sign.
const SIZES: u64 = 1 << 31;

/// Finds the worst error of each f32 function of one argument, against the platform's f64 function.
/// Fails if one passes its limit.
#[derive(Parser)]
struct Options {
    /// The functions, such as `sin` or `ln_1p` [default: all]
    #[arg(value_parser = function_named)]
    functions: Vec<Math>,
    /// Tries one input in this many
    #[arg(long, default_value = "1")]
    stride: NonZero<u32>,
    /// Measures the versions of `math=fast`
    #[arg(long)]
    fast: bool,
    /// The number of threads [default: one for each core]
    #[arg(long)]
    threads: Option<NonZero<usize>>,
    /// The device, which all threads call at once
    #[arg(long, default_value = "cpu,threads=1")]
    device: String,
}

fn all_functions() -> impl Iterator<Item = Math> {
    Math::ALL.iter().copied().filter(|function| function.arity() == 1)
}

fn function_named(name: &str) -> std::result::Result<Math, String> {
    let names = || all_functions().map(Math::name).collect::<Vec<_>>().join(", ");
    all_functions().find(|function| function.name() == name).ok_or_else(|| format!("use one of {}", names()))
}

fn main() -> ExitCode {
    match run(Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Whether all the functions keep their limits.
fn run(options: Options) -> Result<bool> {
    let target = Target::open(&options.device)?;
    let (device, estimates) = (target.device(), target.estimates());
    let fast = options.fast || device.state().fast_math();
    let functions = if options.functions.is_empty() { all_functions().collect() } else { options.functions };
    let threads = options.threads.or(thread::available_parallelism().ok()).map_or(1, NonZero::get);
    let mut all_keep_limits = true;
    println!(
        "{:<18} {:>9} {:>5} {:>15} {:>10} {:>7}",
        "function", "worst ULP", "limit", "at", "bits", "seconds"
    );
    for function in functions {
        let (subject, start) = (Subject { function, ty: Scalar::F32, fast, estimates }, Instant::now());
        let sweep =
            Sweep { subject, evaluator: subject.compile()?, device, stride: options.stride.get().into() };
        let Worst { error, point } = sweep.run(threads)?;
        let (limit, x, seconds) = (subject.limit(point), point[0] as f32, start.elapsed().as_secs_f64());
        let verdict = if error <= limit { "" } else { "  OVER THE LIMIT" };
        println!(
            "{subject:<18} {error:>9.3} {limit:>5} {x:>15e} {:#010x} {seconds:>7.1}{verdict}",
            x.to_bits()
        );
        all_keep_limits &= error <= limit;
    }
    Ok(all_keep_limits)
}

struct Sweep<'a> {
    subject: Subject,
    evaluator: Evaluator,
    device: &'a dyn Device,
    stride: u64,
}

impl Sweep<'_> {
    /// The threads take the batches in turn, so that each gets its share of the slow, huge arguments.
    fn run(&self, threads: usize) -> Result<Worst> {
        let share = |thread| {
            let mut starts = (0..SIZES).step_by((BATCH * self.stride) as usize).skip(thread).step_by(threads);
            starts.try_fold(Worst::default(), |worst, start| Ok(worst.or(self.batch(start)?)))
        };
        let shares: Result<Vec<_>> = thread::scope(|scope| {
            let threads: Vec<_> = (0..threads).map(|thread| scope.spawn(move || share(thread))).collect();
            threads.into_iter().map(|thread| thread.join().expect("no thread panics")).collect()
        });
        Ok(shares?.into_iter().fold(Worst::default(), Worst::or))
    }

    fn batch(&self, start: u64) -> Result<Worst> {
        let count = BATCH.min((SIZES - start).div_ceil(self.stride));
        let sizes = (0..count).map(|at| f64::from(f32::from_bits((start + at * self.stride) as u32)));
        let points: Vec<[Point; 2]> = sizes.map(|size| [[size, 0.0], [-size, 0.0]]).collect();
        let results = self.evaluator.run(self.device, points.as_flattened())?;
        let mut worst = Worst::default();
        for (&points, results) in points.iter().zip(results.chunks_exact(2)) {
            let truths = truths(self.subject.function, points);
            let measure = |at: usize| Worst {
                error: self.subject.error(points[at], results[at], truths[at]),
                point: points[at],
            };
            worst = worst.or(measure(0)).or(measure(1));
        }
        Ok(worst)
    }
}

/// The true results at `x` and `-x`. They take most of the time, which symmetry halves.
fn truths(function: Math, [point, mirrored]: [Point; 2]) -> [Truth; 2] {
    use Math::*;
    let truth = Truth::of_platform(function, point);
    let mirrored = match function {
        Cos | Cosh => truth,
        Sin | Tan | Asin | Atan | Sinh | Tanh | Asinh | Atanh | Cbrt | Round => {
            Truth { truncated: -truth.truncated, ..truth }
        }
        _ => Truth::of_platform(function, mirrored),
    };
    [truth, mirrored]
}
