//! The devices that tests run on.

use crate::{Case, Outcome};
use std::{
    io::Write,
    sync::{Arc, Mutex},
};
use trefoil_cpu::Isa;
use trefoil_ir::{Error, Result, text};
use trefoil_runtime::{Device, Program};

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

    /// Opens a device.
    pub fn open(name: &str) -> Result<Self> {
        let device = trefoil_devices::open(name)?;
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

/// The devices to compare with the reference on this machine. A new back end joins all tests here.
///
/// Those that are missing are named on the standard error. In CI, only one for which this machine
/// lacks the hardware may be. `TREFOIL_TEST_DEVICES` replaces the list; spaces separate its entries.
pub fn available_devices() -> Result<Vec<String>> {
    if let Ok(names) = std::env::var("TREFOIL_TEST_DEVICES") {
        return Ok(names.split_whitespace().map(String::from).collect());
    }
    let mut available = Vec::new();
    for isa in Isa::ALL {
        if !isa.runs_here() {
            report_skip(&format!("cpu,isa={}", isa.name()), "this processor does not have it");
            continue;
        }
        for threads in [1, 3] {
            let name = format!("cpu,isa={},threads={threads}", isa.name());
            match try_out(&name) {
                Err(Error::Unavailable(reason)) if std::env::var_os("CI").is_none() => {
                    report_skip(&name, &reason);
                }
                other => available.push(other.map(|()| name)?),
            }
        }
    }
    Ok(available)
}

/// A device may open, and only then find that a library is missing.
fn try_out(name: &str) -> Result<()> {
    let module = text::parse("empty.tir", "version 1 fn @empty() {}")?;
    let program = Program::new(&module, module.find("empty").expect("it was just read"))?;
    trefoil_devices::open(name)?.run(&program, &mut []).map(drop)
}

fn report_skip(name: &str, reason: &str) {
    // The test harness would hide what `eprintln!` prints.
    let _ = writeln!(std::io::stderr(), "skipped {name}: {reason}");
}
