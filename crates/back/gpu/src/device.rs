//! The device: the way of a call from program to result, over any driver.

use crate::{
    buffer,
    call::Call,
    datum::{Datum, View},
    envelope::{Plan, split},
    stream::Accelerator,
};
use smallvec::SmallVec;
use std::sync::Arc;
use trefoil_ir::{Function, Result, Scalar};
use trefoil_passes::{
    analysis::{access_targets, write_targets},
    separate_carried, simplify, unroll_with_inner_parallel, widen,
};
use trefoil_runtime::{
    Argument, Device, DeviceState, Driver, Dump, Kernel, Memory, Prepared, Program, Results, Shape,
    with_large_stack,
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
            _ if stage == self.stage => with_large_stack(|| {
                let plan = Plan::new(&optimize(program.function(), state.fast_math()));
                Ok((self.write)(&plan.kernels(shape)))
            }),
            _ => Err(state.unknown_stage(stage, &["ir", self.stage])),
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
    params: Vec<Param>,
    dump: Dump,
}

/// What a program does with a parameter.
struct Param {
    element: Scalar,
    is_accessed: bool,
    is_written: bool,
}

impl Gpu {
    /// The device over a driver.
    pub fn new(state: DeviceState, driver: Arc<dyn Driver>, writer: Writer) -> Self {
        let shape = driver.shape();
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
        let executable = with_large_stack(|| {
            let f = optimize(program.function(), fast_math);
            dump.write("optimized.tir", &f);
            let module = split(&f);
            dump.write("split.tir", &module);
            let (accessed, written) = (access_targets(&f, f.body), write_targets(&f, f.body));
            let params = f.params().iter().map(|param| Param {
                element: f.scalar(*param),
                is_accessed: accessed.contains(param),
                is_written: written.contains(param),
            });
            Ok(Executable { plan: Plan::from_split(module), params: params.collect(), dump })
        })?;
        self.state.ledger().count_compile();
        Ok(executable)
    }
}

/// The arguments on the device. Arrays of the host are copied there if their contents matter, and only once.
fn stage(call: &mut Call, arguments: &[Argument], params: &[Param]) -> Result<SmallVec<[Datum; 8]>> {
    let (mut data, mut copied) = (SmallVec::<[Datum; 8]>::new(), SmallVec::<[_; 8]>::new());
    for (argument, &Param { element, is_accessed, .. }) in arguments.iter().zip(params) {
        let array = match argument {
            Argument::Array(array) => array,
            &Argument::Scalar(value) => {
                data.push(Datum::Scalar(value));
                continue;
            }
        };
        let size = array.size() as u64;
        let view = if let Some(address) = array.device_address() {
            View::new(address, element, size)
        } else if let Some(bytes) = array.bytes().filter(|_| is_accessed) {
            let identity = (bytes.as_ptr_range(), element);
            match copied.iter().find(|(other, _)| *other == identity) {
                Some(&(_, at)) => Datum::array(&data[at]).clone(),
                None => {
                    copied.push((identity, data.len()));
                    call.upload(element, bytes)?
                }
            }
        } else {
            call.placeholder(element, size)
        };
        data.push(Datum::Array(view));
    }
    Ok(data)
}

impl Device for Gpu {
    fn state(&self) -> &DeviceState {
        &self.state
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(&self.state, arguments)?;
        let Executable { plan, params, dump } =
            self.executables.get_or_make(program, || self.prepare(program))?;
        let mut call = Call::begin(&self.accelerator, &self.state, self.shape, dump)?;
        let data = stage(&mut call, arguments, params)?;
        let results = plan.run(&mut call, &data);
        // Whatever stopped the host came after the launches that it had started.
        call.settle()?;
        let results = results?;

        for ((argument, param), datum) in arguments.iter_mut().zip(params).zip(&data) {
            let Argument::Array(array) = argument else { continue };
            if let Some(bytes) = array.bytes_mut().filter(|_| param.is_written) {
                call.download(bytes, datum.array())?;
                self.state.ledger().count_to_host(bytes.len() as u64);
            }
        }
        // The temporaries go back to the pool with the call, so they must be free by then.
        drop(data);
        call.finish()?;
        Ok(results.into())
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        buffer::zeros(&self.accelerator, bytes)
    }

    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        self.writer.emit(&self.state, self.shape, program, stage)
    }

    fn describe(&self) -> Result<String> {
        Ok(format!("{} on {}", self.state.name(), self.accelerator.driver.describe()))
    }
}

fn optimize(function: &Function, fast_math: bool) -> Function {
    let mut f = function.clone();
    if fast_math {
        f.make_fast();
    }
    // Unrolling an outer loop may give an inner one constant bounds.
    for _ in 0..2 {
        f = simplify(&unroll_with_inner_parallel(&f));
    }
    f = simplify(&separate_carried(&f));
    simplify(&widen(&f))
}
