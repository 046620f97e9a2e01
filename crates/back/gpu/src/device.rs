//! The device: the way of a call from program to result, over any driver.

use crate::{
    buffer,
    call::Call,
    datum::{Data, Datum, View},
    envelope::Plan,
    residence::{Home, Run},
    stream::Accelerator,
};
use smallvec::SmallVec;
use std::sync::Arc;
use trefoil_ir::{Error, Function, Result, Sketch};
use trefoil_passes::{Fusion, plan_text, prepare, simplify, tasks::serialize, widen};
use trefoil_runtime::{
    Argument, Device, DeviceState, Driver, Dump, Kernel, Memory, Prepared, Program, Results, Shape, info,
    trace, traced, with_large_stack,
};

/// How a driver's back end writes kernels as text.
#[derive(Clone, Copy)]
pub struct Writer {
    /// The name of the text, for [`Device::emit`].
    pub stage: &'static str,
    /// Writes one text that holds all the kernels.
    pub write: fn(&[Kernel]) -> String,
}

impl Writer {
    /// As [`Device::emit`], for an accelerator of this shape. It needs no driver.
    pub fn emit(self, state: &DeviceState, shape: Shape, program: &Program, stage: &str) -> Result<String> {
        match stage {
            "ir" => Ok(program.function().to_string()),
            "plan" => with_large_stack(|| {
                let (f, fusions) = optimize(program.function(), state)?;
                Ok(plan_text(&f, &fusions, true))
            }),
            _ if stage == self.stage => with_large_stack(|| {
                let plan = Plan::new(&optimize(program.function(), state)?.0);
                Ok((self.write)(&plan.kernels(shape)))
            }),
            _ => Err(state.unknown_stage(stage, &["ir", "plan", self.stage])),
        }
    }
}

/// An accelerator with its own memory, which runs groups of threads.
pub struct Gpu {
    state: DeviceState,
    shape: Shape,
    writer: Writer,
    executables: Prepared<Executable>,
    accelerator: Arc<Accelerator>,
}

struct Executable {
    plan: Plan,
    dump: Dump,
}

impl Gpu {
    /// The keys that it takes beyond those of all devices.
    pub const KEYS: &[&str] = &["batch"];

    /// The device over a driver.
    pub fn new(state: DeviceState, driver: Arc<dyn Driver>, writer: Writer) -> Self {
        let (shape, driver) = (driver.shape(), traced(driver, state.name()));
        let accelerator = Arc::new(Accelerator::new(driver, state.ledger().clone()));
        Self { state, shape, writer, executables: Prepared::default(), accelerator }
    }

    /// The same device, but with the schedules for another shape, which the driver must be able to run.
    /// So a processor can test the code that a GPU would get.
    pub fn with_shape(self, shape: Shape) -> Self {
        Self { shape, executables: Prepared::default(), ..self }
    }

    #[cold]
    fn prepare(&self, program: &Program) -> Result<Executable> {
        let (name, fast_math) = (self.state.name(), self.state.fast_math());
        let (kind, math) = (name.split(',').next().unwrap_or(name), if fast_math { "fast" } else { "exact" });
        let dump = program.dump().within(&format!("{kind}-{math}"));
        let _span = trace::span("compile", format_args!("plan {} for {name}", program.function().name));
        let executable = with_large_stack(|| {
            let (f, fusions) = optimize(program.function(), &self.state)?;
            fusions.iter().for_each(|fusion| info!("`{}` for {name}: {fusion}", f.name));
            dump.write("optimized.tir", &f);
            let module = trefoil_envelope::split(&f);
            dump.write("split.tir", &module);
            Ok(Executable { plan: Plan::from_split(module), dump })
        })?;
        self.state.ledger().count_compile();
        Ok(executable)
    }
}

/// The arguments for the envelope. An input that is passed twice is one array.
fn admit<'r>(run: &mut Run<'r, '_>, f: &Function, arguments: &'r mut [Argument]) -> Data {
    let (mut data, mut inputs) = (Data::new(), SmallVec::<[_; 8]>::new());
    for ((argument, &param), &mutable) in arguments.iter_mut().zip(f.params()).zip(&f.mutable) {
        let array = match argument {
            Argument::Array(array) => array,
            Argument::Channel(_) => unreachable!("channels follow the parameters"),
            Argument::Scalar(value) => {
                data.push(Datum::Scalar(*value));
                continue;
            }
        };
        let (element, size) = (f.scalar(param), array.size() as u64);
        let view = if let Some(address) = array.device_address() {
            View::new(address, element, size)
        } else if mutable {
            run.admit(
                element,
                size,
                Home::Output(array.bytes_mut().expect("it is the host's, and was checked")),
            )
        } else {
            let bytes = array.bytes().expect("it is the host's");
            let identity = (bytes.as_ptr_range(), element);
            match inputs.iter().find(|(other, _)| *other == identity) {
                Some(&(_, at)) => Datum::array(&data[at]).clone(),
                None => {
                    inputs.push((identity, data.len()));
                    run.admit(element, size, Home::Input(bytes))
                }
            }
        };
        data.push(Datum::Array(view));
    }
    data
}

impl Device for Gpu {
    fn state(&self) -> &DeviceState {
        &self.state
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(&self.state, arguments)?;
        let Executable { plan, dump } = self.executables.get_or_make(program, || self.prepare(program))?;
        let mut call = Call::begin(&self.accelerator, &self.state, self.shape, dump)?;
        let mut run = Run::new(&mut call, Some(program));
        let data = admit(&mut run, program.function(), arguments);
        let outcome = plan.run(&mut run, data);
        let results = run.finish(outcome)?;
        call.wait().map(|()| results.into())
    }

    fn rehearse(&self, program: &Program, arguments: &[Sketch]) -> Result<()> {
        let Executable { plan, dump } = self.executables.get_or_make(program, || self.prepare(program))?;
        let mut call = Call::begin(&self.accelerator, &self.state, self.shape, dump)?;
        call.rehearse();
        let f = program.function();
        let datum = |(sketch, &param): (&Sketch, _)| match *sketch {
            Sketch::Scalar(value) => Datum::Scalar(value),
            Sketch::Array(bytes) => Datum::Array(call.placeholder(f.scalar(param), bytes)),
        };
        let data = arguments.iter().zip(f.params()).map(datum).collect();
        match plan.run(&mut Run::new(&mut call, Some(program)), data) {
            Err(error @ (Error::Unsupported { .. } | Error::Unavailable(_))) => Err(error),
            // Without the arrays' contents, the envelope may go anywhere.
            _ => Ok(()),
        }
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        buffer::zeros(&self.accelerator, bytes)
    }

    fn room(&self) -> u64 {
        let ledger = self.state.ledger();
        let free = self.accelerator.driver.memory_bytes().saturating_sub(ledger.bytes_in_use());
        ledger.headroom().map_or(free, |headroom| headroom.min(free))
    }

    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        self.writer.emit(&self.state, self.shape, program, stage)
    }

    fn describe(&self) -> Result<String> {
        Ok(format!("{} on {}", self.state.name(), self.accelerator.driver.describe()))
    }
}

fn optimize(function: &Function, state: &DeviceState) -> Result<(Function, Vec<Fusion>)> {
    let (f, fusions) = prepare(&serialize(function, state.name())?, state.fast_math());
    Ok((simplify(&widen(&f)), fusions))
}
