//! Compares devices with `interp` on random programs, and shrinks those on which they differ.

mod worker;

use clap::Parser;
use std::{
    error::Error,
    fs,
    num::NonZero,
    ops::Range,
    path::PathBuf,
    process::ExitCode,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};
use trefoil_conformance::{
    Case, Comparison, Difference, Limits, Target, TestFile, Verdict, available_devices, generate, shrink,
    write_test,
};
use trefoil_ir::Scalar;
use worker::{Request, Worker};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Compares devices with `interp`, and `interp` with the plain function, on random programs.
#[derive(Parser)]
struct Options {
    /// One seed, or a range of them.
    #[arg(default_value = "0..300", value_parser = parse_seeds)]
    seeds: Range<u64>,
    /// A device to compare; may be repeated. [default: all that are here]
    #[arg(long = "device", value_name = "DEVICE")]
    devices: Vec<String>,
    /// How many programs to run at once. [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// Shrink each failing program, and print it as a test file.
    #[arg(long)]
    shrink: bool,
    /// Write the failing programs into this folder instead of printing them.
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Start no more programs after this many have failed.
    #[arg(long, default_value = "10", value_name = "COUNT")]
    max_failures: usize,
    /// How long one step, such as a run on one device, may take.
    #[arg(long, default_value = "120", value_name = "SECONDS")]
    timeout: u64,
    /// The types of data, such as `i32,u8`. [default: all]
    #[arg(long, value_delimiter = ',', value_parser = parse_type)]
    types: Vec<Scalar>,
    /// About how many times an instruction may run.
    #[arg(long, default_value_t = Limits::default().trips, value_name = "COUNT")]
    max_trips: u32,
    /// About how many instructions a program may have.
    #[arg(long, default_value_t = Limits::default().instructions, value_name = "COUNT")]
    max_instructions: usize,
    /// Print the programs as test files instead of comparing.
    #[arg(long)]
    print: bool,
    /// Run this test file on the devices instead, in this process, where a debugger sees it.
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    /// Answer requests on the standard input.
    #[arg(long, hide = true)]
    serve: bool,
}

impl Options {
    fn limits(&self) -> Limits {
        let types = if self.types.is_empty() { Limits::default().types } else { self.types.clone() };
        Limits { types, trips: self.max_trips, instructions: self.max_instructions }
    }
}

fn parse_seeds(text: &str) -> Result<Range<u64>> {
    let seeds = match text.split_once("..") {
        Some((start, end)) => start.parse()?..end.parse()?,
        None => text.parse().map(|seed: u64| seed..seed.saturating_add(1))?,
    };
    if seeds.is_empty() { Err("the range is empty".into()) } else { Ok(seeds) }
}

fn parse_type(text: &str) -> Result<Scalar> {
    Ok(Scalar::ALL.into_iter().find(|ty| ty.name() == text).ok_or("expected a type such as `i32`")?)
}

fn main() -> ExitCode {
    run(Options::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(mut options: Options) -> Result<()> {
    if options.serve {
        return worker::serve(&options.devices, &options.limits());
    }
    if options.print {
        for seed in options.seeds.clone() {
            println!("// Seed {seed}.\n{}", as_test(&generate(seed, &options.limits()), true)?);
        }
        return Ok(());
    }
    if options.devices.is_empty() {
        options.devices = available_devices()?;
    }
    // A wrong device string is the user's mistake, and no failure of a program.
    let targets: Result<Vec<Target>> = options.devices.iter().map(|name| Ok(Target::open(name)?)).collect();
    let mut targets = targets?;
    if let Some(path) = &options.replay {
        let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
        return Ok(TestFile::read(&path.to_string_lossy(), &text)?.check(&mut targets)?);
    }
    Campaign::new(options)?.run()
}

/// The case as a test file, with what it should do if that is asked for and can be found.
fn as_test(case: &Case, with_outcome: bool) -> Result<String> {
    Ok(match case.reread() {
        Ok(case) if with_outcome => write_test(&case, Comparison::open(&[])?.expected(&case).ok().as_ref()),
        _ => write_test(case, None),
    })
}

struct Campaign {
    options: Options,
    /// Holds the workers' cache of compiled code, and the cases that they are sent.
    scratch: tempfile::TempDir,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    seeds: Range<u64>,
    returned: u64,
    faulted: u64,
    too_large: u64,
    failed: Vec<u64>,
}

impl Campaign {
    fn new(options: Options) -> Result<Self> {
        let progress = Mutex::new(Progress { seeds: options.seeds.clone(), ..Progress::default() });
        Ok(Self { options, scratch: tempfile::tempdir()?, progress })
    }

    fn run(self) -> Result<()> {
        let start = Instant::now();
        let jobs = self.options.jobs.map_or_else(thread::available_parallelism, Ok)?;
        thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs.get()).map(|_| scope.spawn(|| self.work())).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap_or(Err("a job panicked".into())))
        })?;
        let Progress { returned, faulted, too_large, mut failed, .. } = std::mem::take(&mut *self.progress());
        println!(
            "{} programs agree ({returned} return, {faulted} fault), and {} fail.",
            returned + faulted,
            failed.len()
        );
        if too_large > 0 {
            println!("{too_large} more do not fit under a cap.");
        }
        println!("That took {:.1?} on: {}", start.elapsed(), self.options.devices.join(" "));
        failed.sort_unstable();
        if failed.is_empty() { Ok(()) } else { Err(format!("these seeds fail: {failed:?}").into()) }
    }

    fn progress(&self) -> std::sync::MutexGuard<'_, Progress> {
        self.progress.lock().expect("nothing panics under the lock")
    }

    fn worker(&self, devices: &[String], timeout: Duration) -> Worker {
        Worker::new(devices, &self.options.limits(), &self.scratch.path().join("cache"), timeout)
    }

    fn next_seed(&self) -> Option<u64> {
        let mut progress = self.progress();
        let seed = progress.seeds.next().filter(|_| progress.failed.len() < self.options.max_failures)?;
        if seed % 1000 == 0 && seed != self.options.seeds.start {
            eprintln!("at seed {seed}");
        }
        Some(seed)
    }

    fn work(&self) -> Result<()> {
        let mut worker = self.worker(&self.options.devices, Duration::from_secs(self.options.timeout));
        while let Some(seed) = self.next_seed() {
            let start = Instant::now();
            match worker.ask(&Request::Seed(seed))? {
                Verdict::Returned => self.progress().returned += 1,
                Verdict::Faulted => self.progress().faulted += 1,
                Verdict::TooLarge => self.progress().too_large += 1,
                Verdict::Failed { step, difference } => {
                    self.progress().failed.push(seed);
                    println!("seed {seed}: {step}: {difference}");
                    if (self.options.shrink || self.options.out.is_some()) && step != worker::FIRST_STEP {
                        self.show(seed, &step, difference, start.elapsed())?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Prints or saves a failing program, which `took` so long to fail.
    fn show(&self, seed: u64, step: &str, mut difference: Difference, took: Duration) -> Result<()> {
        let mut case = generate(seed, &self.options.limits());
        let is_device = step != Target::REFERENCE && self.options.devices.iter().any(|name| name == step);
        // Shrinking would only make a program that deserves such a verdict.
        let can_be_earned = match &*difference.kind {
            Difference::RACE | worker::TIMEOUT => true,
            kind => kind == Difference::REFUSAL && !is_device,
        };
        if self.options.shrink && !can_be_earned {
            // Some changes make a loop endless, and nothing but a timeout ends it.
            let patience = Duration::from_secs(1) + 2 * took;
            let mut worker = self.worker(is_device.then(|| step.to_owned()).as_slice(), patience);
            let path = self.scratch.path().join(format!("{seed}.tir"));
            case = shrink(case, |candidate| {
                let written = fs::write(&path, write_test(candidate, None)).map_err(Into::into);
                match written.and_then(|()| worker.ask(&Request::File(path.clone()))) {
                    Ok(Verdict::Failed { step: now, difference: new })
                        if now == step && new.kind == difference.kind =>
                    {
                        difference = new;
                        true
                    }
                    _ => false,
                }
            });
        }
        // What killed a worker before it came to the devices would kill this process too.
        let is_safe = is_device || ![worker::CRASH, worker::TIMEOUT].contains(&&*difference.kind);
        let text = format!("// Seed {seed}: {step}: {difference}\n{}", as_test(&case, is_safe)?);
        match &self.options.out {
            Some(folder) => fs::create_dir_all(folder)
                .and_then(|()| fs::write(folder.join(format!("{seed}.tir")), text))?,
            None => println!("{text}"),
        }
        Ok(())
    }
}
