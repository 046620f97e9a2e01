//! The driver, over OpenCL 1.2 as it is found at run time.

mod api;
mod code;
mod context;
mod floats;
#[cfg(target_os = "linux")]
mod imports;
mod pinned;
mod platforms;
mod pocl;
mod properties;
mod queue;
mod signals;
#[cfg(test)]
mod tests;

use api::Id;
use code::Code;
use context::{Block, Context};
use floats::Floats;
use platforms::Device;
use properties::Kind;
use queue::Commands;
use std::{any::Any, sync::Arc};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Address, DiskCache, Driver, Dump, Handle, Kernel, Queue, Shape, with_large_stack};

/// The number of devices, over all platforms. If there is none, the error says what to install.
pub fn count() -> Result<usize> {
    Ok(Device::all()?.len())
}

/// Opens a device. Discrete GPUs have the lowest numbers, and processors the highest.
pub fn open(index: usize) -> Result<Arc<dyn Driver>> {
    Ok(Arc::new(start(index)?))
}

/// For tests: as [`open`], but as if the device had none of the optional features of floats.
pub fn open_with_bare_floats(index: usize) -> Result<Arc<dyn Driver>> {
    Ok(Arc::new(OpenCl { floats: Floats::default(), ..start(index)? }))
}

fn start(index: usize) -> Result<OpenCl> {
    let devices = Device::all()?;
    let device = devices.get(index).ok_or_else(|| {
        Error::Unavailable(format!("there is no OpenCL device {index}: the last is {}", devices.len() - 1))
    })?;
    let context = device.context()?;
    context.check()?;
    let cache = DiskCache::from_environment().filter(|_| device.properties.gains_by_binaries());
    Ok(OpenCl {
        context,
        cache,
        floats: device.properties.floats,
        stages: device.properties.kind == Kind::DiscreteGpu,
    })
}

struct OpenCl {
    context: &'static Context,
    cache: Option<DiskCache>,
    floats: Floats,
    /// Whether large copies go through pinned memory.
    stages: bool,
}

impl Driver for OpenCl {
    fn shape(&self) -> Shape {
        self.context.device.properties.shape
    }

    fn describe(&self) -> String {
        self.context.device.properties.describe()
    }

    fn memory_bytes(&self) -> u64 {
        self.context.device.properties.memory_bytes
    }

    fn allocate(&self, bytes: u64) -> Result<Handle> {
        Ok(Arc::new(self.context.allocate(bytes)?))
    }

    fn compile(&self, kernel: &Kernel, dump: &Dump) -> Result<Handle> {
        trefoil_runtime::refuse_at_exit()?;
        // The driver's compiler runs on the caller's stack.
        Ok(Arc::new(with_large_stack(|| {
            Code::compile(self.context, self.floats, kernel, self.cache.as_ref(), dump)
        })?))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Commands::new(self.context, self.stages)?))
    }
}

fn downcast<T: Any>(handle: &Handle) -> Result<&T> {
    let resource: &dyn Any = &**handle;
    resource.downcast_ref().ok_or_else(|| Error::Internal("OpenCL was given a handle of another kind".into()))
}

/// The buffer and the offset in it.
fn place(address: &Address) -> Result<(Id, usize)> {
    Ok((downcast::<Block>(&address.block)?.buffer.id, address.offset as usize))
}
