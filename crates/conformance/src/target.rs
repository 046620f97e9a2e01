//! The devices that tests run on.

use crate::{Case, Outcome};
use std::{
    io::Write,
    sync::{Arc, Mutex},
};
use trefoil_cpu::{Cpu, Isa};
use trefoil_ir::{Error, Loc, Result, text};
use trefoil_runtime::{Device, Program, Spec};

/// An open device whose printed lines are kept.
pub struct Target {
    /// The device string.
    pub name: String,
    device: Arc<dyn Device>,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Target {
    /// The device that defines what a program means.
    pub const REFERENCE: &str = "interp";

    /// Opens a device. A `cpu` string may end in a suffix such as `~avx512`, for code that is shaped
    /// for that instruction set but compiled for this processor.
    pub fn open(name: &str) -> Result<Self> {
        let device = match name.split_once('~') {
            None => trefoil_devices::open(name)?,
            Some((name, shape)) => Arc::new(shaped_cpu(name, shape)?),
        };
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let sink = lines.clone();
        device.redirect_prints(Arc::new(move |line| sink.lock().expect("no panic").push(line.to_owned())));
        Ok(Self { name: name.into(), device, lines })
    }

    /// The device itself.
    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    /// Runs `program`, which was made from the case.
    pub fn run(&mut self, program: &Program, case: &Case) -> Outcome {
        let outcome = Outcome::observe(case, |arguments, _| self.device.run(program, arguments));
        Outcome { lines: std::mem::take(&mut self.lines.lock().expect("no panic")), ..outcome }
    }
}

fn shaped_cpu(name: &str, shape: &str) -> Result<Cpu> {
    let spec = Spec::parse(name)?;
    match Isa::ALL.into_iter().find(|isa| isa.name() == shape) {
        Some(isa) if spec.kind() == "cpu" => Ok(Cpu::open(&spec)?.shaped_for(isa)),
        _ => Err(Error::invalid(&Loc::default(), "`~` stands between a `cpu` device and an instruction set")),
    }
}

/// The devices to compare with the reference on this machine. A new back end joins all tests here.
///
/// Those that are missing are named on the standard error. In CI, only one for which this machine
/// lacks the hardware may be. `TREFOIL_TEST_DEVICES` replaces the list; spaces separate its entries.
pub fn available_devices() -> Result<Vec<String>> {
    if let Ok(names) = std::env::var("TREFOIL_TEST_DEVICES") {
        return Ok(names.split_whitespace().map(String::from).collect());
    }
    let mut wanted = Vec::new();
    for isa in Isa::ALL {
        let name = isa.name();
        if isa.runs_here() {
            wanted.extend([1, 3].map(|threads| format!("cpu,isa={name},threads={threads}")));
        } else {
            report_skip(
                &format!("cpu,isa={name}"),
                "this processor lacks it, and only runs code of its shape",
            );
            wanted.push(format!("cpu,threads=3~{name}"));
        }
    }
    let mut available = Vec::new();
    for name in wanted {
        match try_out(&name) {
            Err(Error::Unavailable(reason)) if std::env::var_os("CI").is_none() => {
                report_skip(&name, &reason)
            }
            other => available.push(other.map(|()| name)?),
        }
    }
    Ok(available)
}

/// A device may open, and only then find that a library is missing.
fn try_out(name: &str) -> Result<()> {
    let module = text::parse("empty.tir", "version 1 fn @empty() {}")?;
    let program = Program::new(&module, module.find("empty").expect("it was just read"))?;
    Target::open(name)?.device.run(&program, &mut []).map(drop)
}

/// Says that a test was left out.
pub fn report_skip(name: &str, reason: &str) {
    // The test harness would hide what `eprintln!` prints.
    let _ = writeln!(std::io::stderr(), "skipped {name}: {reason}");
}
