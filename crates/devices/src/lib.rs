//! Opens Trefoil's devices by name. Internal: depend on `trefoil` instead.
//!
//! This is the one crate that knows all back ends. A new kind of device is a row of `KINDS`.

mod auto;
mod gpu;
mod mpi;

pub use auto::{Auto, Candidate, Policy};
pub use mpi::open_rank;
pub use trefoil_cpu::{has_llvm, offer_llvm};
pub use trefoil_mpi::give_signals_back;

use gpu::{BACK_ENDS, BackEnd, CUDA, OPENCL};
use std::sync::Arc;
use trefoil_cpu::Cpu;
use trefoil_fpga::Fpga;
use trefoil_interp::Interpreter;
use trefoil_ir::Result;
use trefoil_runtime::{Device, Place, Program, Spec, observed};
use trefoil_simd::Simd;

/// A kind of device, and whether this machine has it.
#[derive(Debug)]
pub struct Listing {
    /// What a device string calls it.
    pub kind: &'static str,
    /// What it is.
    pub summary: &'static str,
    /// The details of what is here, a line for each device, or why it cannot be opened and what to install.
    pub status: Result<String>,
}

struct Kind {
    name: &'static str,
    summary: &'static str,
    open: fn(&Spec) -> Result<Arc<dyn Device>>,
}

const KINDS: [Kind; 8] = [
    Kind {
        name: "interp",
        summary: "the reference interpreter, which finds races",
        open: |spec| Ok(Arc::new(Interpreter::open(spec)?)),
    },
    Kind {
        name: "cpu",
        summary: "all cores and their vector units",
        open: |spec| Ok(Arc::new(Cpu::open(spec)?)),
    },
    Kind { name: "auto", summary: "the best device for each program and size", open: auto::open },
    Kind { name: "cuda", summary: "an NVIDIA GPU", open: |spec| CUDA.open(spec) },
    Kind { name: "opencl", summary: "any OpenCL device", open: |spec| OPENCL.open(spec) },
    Kind {
        name: "fpga",
        summary: "a circuit made for the program",
        open: |spec| Ok(Arc::new(Fpga::open(spec)?)),
    },
    Kind {
        name: "simd",
        summary: "a SIMD processor on an FPGA",
        open: |spec| Ok(Arc::new(Simd::open(spec)?)),
    },
    Kind { name: "mpi", summary: "all ranks of an MPI job", open: mpi::open },
];

/// Opens the device that a string such as `cpu,threads=4` names. `TREFOIL_DEVICE` replaces a bare `auto`.
pub fn open(name: &str) -> Result<Arc<dyn Device>> {
    open_spec(&auto::replace(Spec::parse(name)?)?)
}

fn open_spec(spec: &Spec) -> Result<Arc<dyn Device>> {
    let kind = KINDS.iter().find(|kind| kind.name == spec.kind());
    let device = (kind.ok_or_else(|| spec.unknown_kind(KINDS.map(|kind| kind.name)))?.open)(spec)?;
    // The devices that `auto` chooses are observed instead.
    Ok(if spec.kind() == "auto" { device } else { observed(device) })
}

/// Tries each kind of device. That loads their libraries.
pub fn list() -> Vec<Listing> {
    let status = |name| BackEnd::named(name).map_or_else(|| open(name)?.describe(), BackEnd::describe_all);
    KINDS.map(|Kind { name, summary, .. }| Listing { kind: name, summary, status: status(name) }).into()
}

/// The parts of this machine. That loads the drivers of its accelerators.
pub fn machine() -> Place {
    let mut machine = Place::processor().clone();
    machine.children.extend(BACK_ENDS.iter().flat_map(BackEnd::accelerators));
    machine
}

/// The device to [`emit`] a stage for, if the user names none.
pub fn usual_device(stage: &str) -> &'static str {
    match BACK_ENDS.iter().find(|back_end| back_end.writer.stage == stage) {
        Some(back_end) => back_end.kind,
        // The IR needs nothing installed, and neither does the interpreter.
        None if stage == "ir" => "interp",
        None if stage == "plan" => CUDA.kind,
        None if Fpga::has_stage(stage) => "fpga",
        None if stage == "listing" => "simd",
        None => "cpu",
    }
}

/// A program as text, at a stage of compiling for a device. Where the machine has no GPU of the kind
/// that `name` asks for, the text is for a typical one.
pub fn emit(name: &str, program: &Program, stage: &str) -> Result<String> {
    let spec = auto::replace(Spec::parse(name)?)?;
    match BackEnd::named(spec.kind()).filter(|back_end| back_end.is_missing()) {
        Some(back_end) => back_end.emit_for_typical_gpu(&spec, program, stage),
        None => open_spec(&spec)?.emit(program, stage),
    }
}
