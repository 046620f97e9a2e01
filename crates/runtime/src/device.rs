//! What every device does, and the state that all of them have.

use crate::{Argument, HostBlock, Ledger, Memory, Pipe, Program, Results, Spec, Stats};
use std::sync::{Arc, PoisonError, RwLock};
use trefoil_ir::{Error, Loc, Result, Sketch};

/// Receives a device's printed lines, whole and without the line break, from any thread.
pub type PrintSink = Arc<dyn Fn(&str) + Send + Sync>;

/// A place to run programs. Any number of threads may use one at once.
pub trait Device: Send + Sync {
    /// The state that all devices have.
    fn state(&self) -> &DeviceState;

    /// Runs a whole call. It starts with [`Program::check_arguments`].
    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results>;

    /// Compiles what a call with such arguments would most likely need, but runs nothing and prints nothing.
    fn rehearse(&self, _program: &Program, _arguments: &[Sketch]) -> Result<()> {
        Ok(())
    }

    /// Allocates zeros. By default they lie in the host's memory.
    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let (block, reservation) = self.state().ledger().reserve(bytes, || HostBlock::zeroed(bytes))?;
        Ok(Memory::new(block, reservation))
    }

    /// The most bytes that buffers and temporaries could take beyond those in use, as far as is known.
    fn room(&self) -> u64 {
        self.state().ledger().headroom().unwrap_or(u64::MAX)
    }

    /// The program as text, at a stage of compiling for this device. All devices have `ir`.
    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        match stage {
            "ir" => Ok(program.function().to_string()),
            _ => Err(self.state().unknown_stage(stage, &["ir"])),
        }
    }

    /// The device string with the settings that were left open, and what else people would ask about it.
    /// It may load libraries, to be sure that they work.
    fn describe(&self) -> Result<String> {
        Ok(self.state().name().to_owned())
    }

    /// The totals since the device was opened.
    fn stats(&self) -> Stats {
        self.state().ledger().stats()
    }

    /// Whether a locale of this name runs here, rather than as ordinary threads.
    fn takes_locale(&self, _name: &str) -> bool {
        true
    }

    /// This process's position among those that make up the device, and their number.
    fn rank(&self) -> (usize, usize) {
        (0, 1)
    }

    /// This process's side of a channel from one rank to another. The ends that are not its own must be left alone.
    fn connect(&self, _ranks: [usize; 2], capacity: u64) -> Result<Arc<Pipe>> {
        Ok(Arc::new(Pipe::new(capacity)))
    }

    /// Sends printed lines to `sink` from now on, instead of the standard output.
    fn redirect_prints(&self, sink: PrintSink) {
        *self.state().sink.write().unwrap_or_else(PoisonError::into_inner) = Some(sink);
    }
}

/// A device's name, its accounts, and the settings that all kinds take.
pub struct DeviceState {
    name: String,
    fast_math: bool,
    batch_bytes: Option<u64>,
    ledger: Arc<Ledger>,
    sink: RwLock<Option<PrintSink>>,
}

impl DeviceState {
    /// Reads `math` and `memory`, and refuses any other key that is not among `own_keys`.
    pub fn new(spec: &Spec, own_keys: &[&str]) -> Result<Self> {
        spec.allow_keys(&[own_keys, &["math", "memory"]].concat())?;
        Self::over_others(spec)
    }

    /// The same for a device that hands its keys to others, which refuse those that they lack.
    pub fn over_others(spec: &Spec) -> Result<Self> {
        Ok(Self {
            name: spec.to_string(),
            fast_math: spec.choice("math", &[("exact", false), ("fast", true)])?.unwrap_or(false),
            batch_bytes: spec.size("batch")?,
            ledger: Arc::new(Ledger::new(spec.size("memory")?)),
            sink: RwLock::new(None),
        })
    }

    /// The device string, in its plain spelling.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the device was opened with `math=fast`.
    pub fn fast_math(&self) -> bool {
        self.fast_math
    }

    /// The size of a batch, if the user has set it.
    pub fn batch_bytes(&self) -> Option<u64> {
        self.batch_bytes
    }

    /// The device's accounts.
    #[inline]
    pub fn ledger(&self) -> &Arc<Ledger> {
        &self.ledger
    }

    /// Prints one whole line. If the standard output fails this panics, as the plain function would.
    /// The panic reaches the caller of [`Device::run`], and the device goes on working.
    pub fn print(&self, line: &str) {
        let sink = self.sink.read().unwrap_or_else(PoisonError::into_inner).clone();
        match sink {
            Some(sink) => sink(line),
            // Unlike a write to `stdout()`, the macro is captured by Rust's test harness.
            None => println!("{line}"),
        }
    }

    /// The error for [`Device::emit`] of a stage that is not among `stages`.
    pub fn unknown_stage(&self, stage: &str, stages: &[&str]) -> Error {
        let stages = crate::spec::alternatives(stages.iter().copied());
        Error::invalid(&Loc::default(), format!("`{}` has no stage `{stage}`; use {stages}", self.name))
    }
}
