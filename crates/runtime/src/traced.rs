//! A driver whose commands show in the [trace], with a line for each queue.
//!
//! Each command is waited for, which is how its end is known. Queues still run beside each other.

use crate::{
    Address, Driver, Dump, Handle, Kernel, Operand, Queue, Resource, Shape,
    trace::{self, Span, Track},
};
use std::{any::Any, sync::Arc};
use trefoil_ir::Result;

/// The same driver, traced if there is a trace. `device` names its lines.
pub fn traced(driver: Arc<dyn Driver>, device: &str) -> Arc<dyn Driver> {
    if trace::is_on() { Arc::new(Traced { driver, device: device.into() }) } else { driver }
}

struct Traced {
    driver: Arc<dyn Driver>,
    device: String,
}

struct NamedCode {
    code: Handle,
    name: String,
    source: String,
}

impl Resource for NamedCode {}

impl Driver for Traced {
    fn shape(&self) -> Shape {
        self.driver.shape()
    }

    fn describe(&self) -> String {
        self.driver.describe()
    }

    fn memory_bytes(&self) -> u64 {
        self.driver.memory_bytes()
    }

    fn allocate(&self, bytes: u64) -> Result<Handle> {
        self.driver.allocate(bytes)
    }

    fn compile(&self, kernel: &Kernel, dump: &Dump) -> Result<Handle> {
        let (name, source) = (kernel.entry().name.clone(), kernel.entry().loc.to_string());
        Ok(Arc::new(NamedCode { code: self.driver.compile(kernel, dump)?, name, source }))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        let queue = self.driver.queue()?;
        Ok(Box::new(TracedQueue { queue, track: Track::new(format_args!("{} queue", self.device)) }))
    }
}

struct TracedQueue {
    queue: Box<dyn Queue>,
    track: Track,
}

impl TracedQueue {
    fn copying(&self, name: &str, bytes: u64) -> Span {
        self.track.span("copy", name).with("bytes", bytes)
    }
}

impl Queue for TracedQueue {
    fn clear(&mut self, at: &Address, bytes: u64) -> Result<()> {
        let _span = self.copying("clear", bytes);
        self.queue.clear(at, bytes).and_then(|()| self.queue.wait())
    }

    fn copy(&mut self, to: &Address, from: &Address, bytes: u64) -> Result<()> {
        let _span = self.copying("copy on the device", bytes);
        self.queue.copy(to, from, bytes).and_then(|()| self.queue.wait())
    }

    fn write(&mut self, to: &Address, from: &[u8]) -> Result<()> {
        let _span = self.copying("copy to the device", from.len() as u64);
        self.queue.write(to, from).and_then(|()| self.queue.wait())
    }

    fn read(&mut self, to: &mut [u8], from: &Address) -> Result<()> {
        let _span = self.copying("copy to the host", to.len() as u64);
        self.queue.read(to, from)
    }

    fn launch(&mut self, code: &Handle, groups: u32, operands: &[Operand]) -> Result<()> {
        let NamedCode { code, name, source } =
            (&**code as &dyn Any).downcast_ref().expect("this driver made it");
        let _span = self.track.span("launch", name).with("groups", groups).with("source", &**source);
        self.queue.launch(code, groups, operands).and_then(|()| self.queue.wait())
    }

    fn wait(&mut self) -> Result<()> {
        self.queue.wait()
    }
}
