//! Comparisons run in a child process, so that wrong code which crashes or hangs is one more verdict.
//!
//! A request is a line. The answer is a line for each step as it starts, and one for the verdict.

use crate::Result;
use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    time::Duration,
};
use trefoil_conformance::{Comparison, Difference, Limits, TestFile, Verdict, generate};

/// The step that makes or reads the case.
pub const FIRST_STEP: &str = "generate";
/// The kinds of [`Difference`] that end a worker.
pub const CRASH: &str = "crash";
pub const TIMEOUT: &str = "timeout";

pub enum Request {
    Seed(u64),
    /// The first call of a test file.
    File(PathBuf),
}

/// The parent's end. The child starts when it is needed, and again after it has died.
pub struct Worker {
    arguments: Vec<String>,
    cache: PathBuf,
    timeout: Duration,
    process: Option<Process>,
}

struct Process {
    child: Child,
    lines: Receiver<String>,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Worker {
    /// Devices that differ only in their threads share compiled code through `cache`.
    pub fn new(devices: &[String], limits: &Limits, cache: &Path, timeout: Duration) -> Self {
        let mut arguments = vec![
            "--serve".into(),
            format!("--max-trips={}", limits.trips),
            format!("--max-instructions={}", limits.instructions),
        ];
        arguments.extend(limits.types.iter().map(|ty| format!("--types={ty}")));
        arguments.extend(devices.iter().map(|name| format!("--device={name}")));
        Self { arguments, cache: cache.into(), timeout, process: None }
    }

    fn start(&self) -> Result<Process> {
        let mut command = Command::new(env::current_exe()?);
        command.args(&self.arguments).env("TREFOIL_CACHE", &self.cache);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            output.lines().map_while(io::Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Process { child, lines })
    }

    pub fn ask(&mut self, request: &Request) -> Result<Verdict> {
        let mut process = self.process.take().map_or_else(|| self.start(), Ok)?;
        let input = process.child.stdin.as_mut().expect("it is piped");
        match request {
            Request::Seed(seed) => writeln!(input, "seed\t{seed}")?,
            Request::File(path) => writeln!(input, "file\t{}", path.display())?,
        }
        let mut step = FIRST_STEP.to_owned();
        let (kind, detail) = loop {
            let line = match process.lines.recv_timeout(self.timeout) {
                Ok(line) => line,
                Err(RecvTimeoutError::Timeout) => {
                    break (TIMEOUT, format!("no answer in {:?}", self.timeout));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break (CRASH, format!("the process ended with {}", process.child.wait()?));
                }
            };
            let verdict = match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
                ["step", name] => {
                    name.clone_into(&mut step);
                    continue;
                }
                ["returned"] => Verdict::Returned,
                ["faulted"] => Verdict::Faulted,
                ["too large"] => Verdict::TooLarge,
                ["failed", kind, detail] => Verdict::Failed {
                    step,
                    difference: Difference { kind: kind.into(), detail: detail.into() },
                },
                // Someone is debugging a device.
                _ => {
                    eprintln!("{line}");
                    continue;
                }
            };
            self.process = Some(process);
            return Ok(verdict);
        };
        Ok(Verdict::Failed { step, difference: Difference { kind: kind.into(), detail } })
    }
}

/// The child's end.
pub fn serve(devices: &[String], limits: &Limits) -> Result<()> {
    let mut comparison = Comparison::open(devices)?;
    for line in io::stdin().lines() {
        let case = match line?.split_once('\t') {
            Some(("seed", seed)) => generate(seed.parse()?, limits),
            Some(("file", path)) => TestFile::read(path, &fs::read_to_string(path)?)?.case().clone(),
            _ => return Err("the request is malformed".into()),
        };
        match comparison.run(&case, |step| println!("step\t{step}")) {
            Verdict::Returned => println!("returned"),
            Verdict::Faulted => println!("faulted"),
            Verdict::TooLarge => println!("too large"),
            Verdict::Failed { difference: Difference { kind, detail }, .. } => {
                println!("failed\t{kind}\t{}", detail.replace('\n', " "));
            }
        }
    }
    Ok(())
}
