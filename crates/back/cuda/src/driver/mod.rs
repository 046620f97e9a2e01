//! NVIDIA's GPUs, through the driver's library alone.
#![allow(unsafe_code)]

mod api;
mod bursts;
mod code;
mod context;
mod memory;
#[cfg(test)]
mod mock;
mod probe;
mod queue;
#[cfg(test)]
mod tests;

pub use probe::PinnedProbe;

use crate::Target;
use api::{Api, text_in};
use code::{Code, assemble};
use context::Context;
use memory::Block;
use queue::{Stage, Stream};
use std::{
    ffi::{c_int, c_uint},
    sync::Arc,
};
use trefoil_ir::{Error, Op, Result, ThreadOp};
use trefoil_runtime::{
    DiskCache, Driver, Dump, Fingerprint, Handle, Kernel, Queue, Shape, Staging, with_large_stack,
};

const MAX_SHARED_MEMORY_PER_BLOCK: c_uint = 8;
const MULTIPROCESSOR_COUNT: c_uint = 16;
const MAX_THREADS_PER_MULTIPROCESSOR: c_uint = 39;
const COMPUTE_CAPABILITY_MAJOR: c_uint = 75;
const COMPUTE_CAPABILITY_MINOR: c_uint = 76;

/// A thread has 512 KiB of local memory, of which calls and spilled registers need some.
const MAX_PRIVATE_BYTES: u64 = 500 << 10;

/// The number of NVIDIA GPUs.
pub fn count() -> Result<usize> {
    Api::load()?.start()
}

/// The GPU with this index, in the driver's order.
pub fn open(index: usize) -> Result<Arc<dyn Driver>> {
    Ok(Arc::new(Cuda::open(Api::load()?, index, DiskCache::from_environment())?))
}

struct Cuda {
    context: Arc<Context>,
    staging: Arc<Staging<Stage>>,
    cache: Option<DiskCache>,
    shape: Shape,
    target: Target,
    /// The driver's version and the compute capability, which shape the machine code.
    compiler: (c_int, u32),
    memory_bytes: u64,
    description: String,
}

impl Cuda {
    fn open(api: &'static Api, index: usize, cache: Option<DiskCache>) -> Result<Self> {
        let count = api.start()?;
        if index >= count {
            return Err(Error::Unavailable(format!(
                "there is no `cuda:{index}`: the CUDA driver finds {count} GPUs"
            )));
        }
        let mut name = [0u8; 256];
        // SAFETY: the results go to locals, and the name's buffer has the length that is given.
        let (device, memory) = unsafe {
            let device = api.query(|device| (api.cuDeviceGet)(device, index as c_int))?;
            api.query(|()| (api.cuDeviceGetName)(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
            (device, api.query(|bytes| (api.cuDeviceTotalMem_v2)(bytes, device))?)
        };
        let attribute = |which| {
            // SAFETY: the result goes to a local.
            api.query(|value| unsafe { (api.cuDeviceGetAttribute)(value, which, device) })
                .map(|n: c_int| n as u32)
        };
        let (major, minor) = (attribute(COMPUTE_CAPABILITY_MAJOR)?, attribute(COMPUTE_CAPABILITY_MINOR)?);
        let (capability, version) = (10 * major + minor, api.version()?);
        let description = format!(
            "{}, {:.1} GiB, compute capability {major}.{minor}, driver for CUDA {}.{}",
            text_in(&name),
            memory as f64 / f64::from(1 << 30),
            version / 1000,
            version % 1000 / 10,
        );
        let target = Target::for_capability(capability).ok_or_else(|| {
            Error::Unavailable(format!(
                "`cuda:{index}` ({description}) is too old: compute capability 5.0 is needed"
            ))
        })?;
        // The rest holds on all of these GPUs: 256 threads can have 255 registers each, and 500 words fit
        // the 4 KiB of parameters.
        let shape = Shape {
            units: attribute(MULTIPROCESSOR_COUNT)?,
            unit_threads: attribute(MAX_THREADS_PER_MULTIPROCESSOR)?,
            shared_bytes: attribute(MAX_SHARED_MEMORY_PER_BLOCK)?,
            ..Shape::TYPICAL_GPU
        };
        let (context, compiler) = (Context::retain(api, device)?, (version, capability));
        let (staging, memory_bytes) = (Arc::default(), memory as u64);
        Ok(Self { context, staging, cache, shape, target, compiler, memory_bytes, description })
    }

    fn refuse_beyond_limits(&self, kernel: &Kernel) -> Result<()> {
        let (f, shape) = (kernel.entry(), self.shape);
        let needs = [
            ("parameters", kernel.params().len() as u64, shape.parameters.into()),
            ("bytes of shared memory", declared_bytes(kernel, ThreadOp::Shared), shape.shared_bytes.into()),
            ("bytes of arrays for each thread", declared_bytes(kernel, ThreadOp::Private), MAX_PRIVATE_BYTES),
        ];
        match needs.into_iter().find(|(_, needed, limit)| needed > limit) {
            Some((what, needed, limit)) => Err(Error::unsupported(
                &f.loc,
                format!("this loop needs {needed} {what}, and the GPU allows {limit}"),
                "use fewer or smaller values and arrays in it",
            )),
            None => Ok(()),
        }
    }
}

impl Driver for Cuda {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn memory_bytes(&self) -> u64 {
        self.memory_bytes
    }

    fn allocate(&self, bytes: u64) -> Result<Handle> {
        Ok(Arc::new(Block::new(&self.context, bytes)?))
    }

    fn compile(&self, kernel: &Kernel, dump: &Dump) -> Result<Handle> {
        trefoil_runtime::refuse_at_exit()?;
        self.refuse_beyond_limits(kernel)?;
        let ptx = with_large_stack(|| Ok(self.target.ptx(std::slice::from_ref(kernel))))?;
        dump.write("kernel.ptx", &ptx);

        let resident_threads = u64::from(self.shape.units * self.shape.unit_threads);
        let local_bytes = declared_bytes(kernel, ThreadOp::Private) * resident_threads;
        let load = |cubin: &[u8]| Code::load(&self.context, kernel, cubin, local_bytes);
        let key = Fingerprint::of(("cubin", self.compiler, &ptx));
        // An entry that the driver refuses is made anew.
        if let Some(Ok(code)) =
            self.cache.as_ref().and_then(|cache| cache.load(key)).map(|cubin| load(&cubin))
        {
            return Ok(Arc::new(code));
        }
        let cubin = with_large_stack(|| assemble(&self.context, &ptx))?;
        if let Some(cache) = &self.cache {
            cache.store(key, &cubin);
        }
        Ok(Arc::new(load(&cubin)?))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Stream::new(&self.context, self.staging.clone())?))
    }
}

/// The size of all arrays of one kind, each of which starts at a multiple of 16.
fn declared_bytes(kernel: &Kernel, kind: fn(trefoil_ir::Scalar) -> ThreadOp) -> u64 {
    let f = kernel.entry();
    let bytes = f.walk(f.body).filter_map(|inst| {
        let element = f.scalar(*f[inst].results.first()?);
        let length = f.constant(*f[inst].operands.first()?)?.bits();
        (f[inst].op == Op::Thread(kind(element))).then(|| length.saturating_mul(element.bytes()))
    });
    bytes.fold(0, |total, bytes| total.saturating_add(bytes).saturating_add(bytes.wrapping_neg() % 16))
}
