//! A device under test.

use crate::{Case, Outcome, open_device};
use std::sync::{Arc, Mutex};
use trefoil_ir::Result;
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

    /// Takes the names that [`open_device`] does.
    pub fn open(name: &str) -> Result<Self> {
        let device = open_device(name)?;
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let sink = lines.clone();
        device.redirect_prints(Arc::new(move |line| sink.lock().expect("no panic").push(line.to_owned())));
        Ok(Self { name: name.into(), device, lines })
    }

    /// The device itself.
    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    /// Whether it is too slow for billions of steps, and too small for huge arrays.
    pub fn interprets(&self) -> bool {
        self.name == Self::REFERENCE
            || self.name.starts_with("simulator")
            || self.name.starts_with("fpga")
            || self.name.starts_with("simd")
            || self.name.contains("each=interp")
    }

    /// Whether it has a cap, and would put what is larger in batches if it could.
    pub fn streams_under_a_cap(&self) -> bool {
        let has_own_memory =
            ["simulator", "opencl", "cuda", "fpga", "simd"].iter().any(|kind| self.name.starts_with(kind));
        has_own_memory && self.device.state().ledger().headroom().is_some()
    }

    /// Whether `math=fast` takes the estimates of NVIDIA's hardware, or the simulator's stand-ins.
    pub fn estimates(&self) -> bool {
        self.name.starts_with("cuda")
            || (self.name.starts_with("simulator") && !self.name.contains("~cpu"))
            || self.device.describe().is_ok_and(|text| text.contains("NVIDIA CUDA"))
    }

    /// Runs `program`, which was made from the case.
    pub fn run(&mut self, program: &Program, case: &Case) -> Outcome {
        let outcome = Outcome::observe(case, |arguments, _| self.device.run(program, arguments));
        Outcome { lines: std::mem::take(&mut self.lines.lock().expect("no panic")), ..outcome }
    }
}
