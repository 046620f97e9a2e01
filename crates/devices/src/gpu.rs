//! The devices that are the GPU lowering over a driver.

use std::sync::Arc;
use trefoil_gpu::{Gpu, Writer};
use trefoil_ir::Result;
use trefoil_runtime::{Device, DeviceState, Driver, Place, PlaceKind, Program, Shape, Spec};

pub struct BackEnd {
    pub kind: &'static str,
    pub writer: Writer,
    /// Without a driver, the error says what to install.
    count: fn() -> Result<usize>,
    driver: fn(usize) -> Result<Arc<dyn Driver>>,
    /// What to write code for where there is no device.
    typical: Shape,
}

pub const CUDA: BackEnd = BackEnd {
    kind: "cuda",
    writer: Writer { stage: "ptx", write: trefoil_cuda::ptx },
    count: trefoil_cuda::count,
    driver: trefoil_cuda::open,
    typical: Shape::TYPICAL_GPU,
};

pub const OPENCL: BackEnd = BackEnd {
    kind: "opencl",
    writer: Writer { stage: "opencl", write: trefoil_opencl::source },
    count: trefoil_opencl::count,
    driver: trefoil_opencl::open,
    typical: Shape { approximates: false, ..Shape::TYPICAL_GPU },
};

pub static BACK_ENDS: [BackEnd; 2] = [CUDA, OPENCL];

impl BackEnd {
    pub fn named(kind: &str) -> Option<&'static Self> {
        BACK_ENDS.iter().find(|back_end| back_end.kind == kind)
    }

    pub fn open(&self, spec: &Spec) -> Result<Arc<dyn Device>> {
        // A mistake in the string is reported first, since that is the same on every machine.
        let state = DeviceState::new(spec, Gpu::KEYS)?;
        Ok(Arc::new(Gpu::new(state, (self.driver)(spec.index())?, self.writer)))
    }

    pub fn is_processor(&self, index: usize) -> Result<bool> {
        Ok((self.driver)(index)?.shape().group_threads == 1)
    }

    pub fn count(&self) -> usize {
        (self.count)().unwrap_or(0)
    }

    pub fn is_missing(&self) -> bool {
        self.count() == 0
    }

    /// A line for each device, unless none can be opened.
    pub fn describe_all(&self) -> Result<String> {
        let describe = |index| (self.driver)(index).map(|driver| driver.describe());
        // If there is none, opening the first gives the reason.
        let details: Vec<Result<String>> = (0..(self.count)()?.max(1)).map(describe).collect();
        if let [Err(error), others @ ..] = &details[..]
            && others.iter().all(Result::is_err)
        {
            return Err(error.clone());
        }
        let line = |(index, details): (usize, Result<String>)| match details {
            Ok(details) => format!("{}:{index} on {details}", self.kind),
            Err(error) => format!("{}:{index} cannot be opened: {error}", self.kind),
        };
        Ok(details.into_iter().enumerate().map(line).collect::<Vec<_>>().join("\n"))
    }

    /// Those that can be opened, and are not the processor itself.
    pub fn accelerators(&self) -> impl Iterator<Item = Place> {
        let drivers = (0..self.count()).filter_map(|index| Some((index, (self.driver)(index).ok()?)));
        drivers.filter(|(_, driver)| driver.shape().group_threads > 1).map(|(index, driver)| Place {
            kind: PlaceKind::Accelerator,
            name: driver.describe(),
            device: format!("{}:{index}", self.kind),
            cpus: Default::default(),
            bytes: driver.memory_bytes(),
            children: Vec::new(),
        })
    }

    pub fn emit_for_typical_gpu(&self, spec: &Spec, program: &Program, stage: &str) -> Result<String> {
        self.writer.emit(&DeviceState::new(spec, Gpu::KEYS)?, self.typical, program, stage)
    }
}
