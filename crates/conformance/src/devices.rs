//! The devices that tests run on: those of users, and some that only tests have.

use crate::{Ptxas, Recording, Simulator, ranks::Chorus};
use std::{env, io::Write, sync::Arc};
use trefoil_cpu::{Cpu, Isa};
use trefoil_gpu::{Gpu, Writer};
use trefoil_ir::{Error, Loc, Result, text};
use trefoil_runtime::{Device, DeviceState, Program, Shape, Spec};

const PTX: Writer = Writer { stage: "ptx", write: trefoil_cuda::ptx };
const OPENCL_C: Writer = Writer { stage: "opencl", write: trefoil_opencl::source };

/// Opens a user's device, or one of these. Options may stand before or after a suffix.
///
/// | name | what it is |
/// |---|---|
/// | `cpu~avx512` and the like | code that is shaped for that instruction set, but compiled for this processor |
/// | `simulator` | the [`Simulator`], as a small GPU |
/// | `simulator~cpu` | the simulator with the schedules for a processor |
/// | `simulator~tiny`, `cuda~tiny`, `opencl~tiny` | a device that short loops fill, so that they get the schedules of long ones |
/// | `opencl~gpu` | as `opencl~tiny`, with a GPU's schedules even if the device is a processor |
/// | `opencl~soft` | as `opencl~gpu`, with soft float as for a device that lacks `f64`, subnormals and exact division |
/// | `mpi~3` and the like | so many ranks, as threads that all make each call, and must agree |
/// | any simulator, with `~ptx` last | each kernel's PTX must also pass NVIDIA's assembler |
pub fn open_device(name: &str) -> Result<Arc<dyn Device>> {
    open_recording(name, None)
}

/// As [`open_device`]. A simulator adds the kernels that it compiles to the recording.
pub fn open_recording(name: &str, recording: Option<Recording>) -> Result<Arc<dyn Device>> {
    let (name, suffix) = split_suffix(name);
    let spec = Spec::parse(&name)?;
    let unknown = || Error::invalid(&Loc::default(), format!("`{}` takes no suffix `{suffix}`", spec.kind()));
    let gpu = |driver, writer, shape| {
        Ok(Arc::new(Gpu::new(DeviceState::new(&spec, Gpu::KEYS)?, driver, writer).with_shape(shape)) as _)
    };
    match (spec.kind(), suffix) {
        ("simulator", _) => {
            let shape = match suffix.trim_end_matches("~ptx") {
                "" => Simulator::SMALL_GPU,
                "~tiny" => tiny(Simulator::SMALL_GPU),
                "~cpu" => Simulator::PROCESSOR,
                _ => return Err(unknown()),
            };
            let simulator = if suffix.ends_with("~ptx") {
                Simulator::assembling(shape, Ptxas::find()?)
            } else {
                Simulator::new(shape)
            };
            gpu(Arc::new(simulator.recording(recording)), PTX, shape)
        }
        (_, "") => trefoil_devices::open(&name),
        ("cuda", "~tiny") => {
            let driver = trefoil_cuda::open(spec.index())?;
            let shape = tiny(driver.shape());
            gpu(driver, PTX, shape)
        }
        ("opencl", "~tiny" | "~gpu" | "~soft") => {
            let open =
                if suffix == "~soft" { trefoil_opencl::open_with_bare_floats } else { trefoil_opencl::open };
            let driver = open(spec.index())?;
            let mut shape = tiny(driver.shape());
            shape.group_threads = match suffix {
                "~gpu" => Shape::TYPICAL_GPU.group_threads,
                // PoCL keeps each value of each thread on its stack, and soft float has thousands.
                "~soft" => 32,
                _ => shape.group_threads,
            };
            gpu(driver, OPENCL_C, shape)
        }
        ("mpi", _) => {
            let ranks =
                suffix[1..].parse().ok().filter(|ranks| (1..=64).contains(ranks)).ok_or_else(unknown)?;
            Ok(Arc::new(Chorus::open(ranks, &spec)?))
        }
        ("cpu", _) => {
            let isa = Isa::ALL.into_iter().find(|isa| isa.name() == &suffix[1..]).ok_or_else(unknown)?;
            Ok(Arc::new(Cpu::open(&spec)?.shaped_for(isa)))
        }
        _ => Err(unknown()),
    }
}

/// The device string, and what stood in it from a `~` to the next comma.
fn split_suffix(name: &str) -> (String, &str) {
    let (head, rest) = name.split_at(name.find('~').unwrap_or(name.len()));
    let (suffix, options) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
    (format!("{head}{options}"), suffix)
}

fn tiny(shape: Shape) -> Shape {
    Shape { units: 1, unit_threads: 32, launch_iterations: 1 << 13, ..shape }
}

/// The devices to compare with the reference on this machine. A new back end joins all tests here.
///
/// Those that are missing are named on the standard error. In CI, only one for which this machine
/// lacks the hardware may be. `TREFOIL_TEST_DEVICES` replaces the list; spaces separate its entries.
pub fn available_devices() -> Result<Vec<String>> {
    chosen_or(|| {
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
        wanted.extend(
            ["simulator", "simulator~tiny~ptx", "simulator~cpu", "opencl", "opencl~gpu", "cuda", "cuda~tiny"]
                .map(String::from),
        );
        wanted
    })
}

/// As [`available_devices`], but only the usual form of each back end, for tests of what lies above them.
pub fn usual_devices() -> Result<Vec<String>> {
    chosen_or(|| {
        ["cpu,threads=1", "cpu,threads=3", "simulator~tiny~ptx", "opencl", "cuda"].map(String::from).into()
    })
}

fn chosen_or(wanted: impl FnOnce() -> Vec<String>) -> Result<Vec<String>> {
    if let Ok(names) = env::var("TREFOIL_TEST_DEVICES") {
        return Ok(names.split_whitespace().map(String::from).collect());
    }
    let mut available = Vec::new();
    for name in wanted() {
        match try_out(&name) {
            Err(Error::Unavailable(reason)) if name.starts_with("cuda") || env::var_os("CI").is_none() => {
                report_skip(&name, &reason);
                available.extend(name.strip_suffix("~ptx").map(String::from));
            }
            other => available.push(other.map(|()| name)?),
        }
    }
    Ok(available)
}

/// A device may open, and only then find that a library is missing.
fn try_out(name: &str) -> Result<()> {
    let module = text::parse("empty.tir", "version 1 fn @empty() {}")?;
    let program = Program::from_untrusted(&module, module.find("empty").expect("it was just read"))?;
    let device = open_device(name)?;
    device.describe()?;
    device.run(&program, &mut []).map(drop)
}

/// Says that a test was left out.
pub fn report_skip(name: &str, reason: &str) {
    // The test harness would hide what `eprintln!` prints.
    let _ = writeln!(std::io::stderr(), "skipped {name}: {reason}");
}
