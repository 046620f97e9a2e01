//! The commands that a warm call gives a GPU. Each wait for the GPU costs as much as a launch.

use std::sync::{Arc, Mutex};
use trefoil_conformance::Simulator;
use trefoil_gpu::{Gpu, Writer};
use trefoil_ir::{Result, text};
use trefoil_runtime::{
    Address, Argument, ArrayRef, Device, DeviceState, Driver, Dump, Handle, Kernel, Operand, Program, Queue,
    Shape, Spec,
};

type Log = Arc<Mutex<Vec<&'static str>>>;

/// A driver or a queue that notes what it is asked for.
struct Logged<T>(T, Log);

impl<T> Logged<T> {
    fn note(&self, command: &'static str) {
        self.1.lock().unwrap().push(command);
    }
}

impl Driver for Logged<Simulator> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn allocate(&self, bytes: u64) -> Result<Handle> {
        self.note("allocate");
        self.0.allocate(bytes)
    }

    fn compile(&self, kernel: &Kernel, dump: &Dump) -> Result<Handle> {
        self.note("compile");
        self.0.compile(kernel, dump)
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        self.note("queue");
        Ok(Box::new(Logged(self.0.queue()?, self.1.clone())))
    }
}

impl Queue for Logged<Box<dyn Queue>> {
    fn clear(&mut self, at: &Address, bytes: u64) -> Result<()> {
        self.note("clear");
        self.0.clear(at, bytes)
    }

    fn copy(&mut self, to: &Address, from: &Address, bytes: u64) -> Result<()> {
        self.note("copy");
        self.0.copy(to, from, bytes)
    }

    fn write(&mut self, to: &Address, from: &[u8]) -> Result<()> {
        self.note("write");
        self.0.write(to, from)
    }

    fn read(&mut self, to: &mut [u8], from: &Address) -> Result<()> {
        self.note("read");
        self.0.read(to, from)
    }

    fn launch(&mut self, code: &Handle, groups: u32, operands: &[Operand]) -> Result<()> {
        self.note("launch");
        self.0.launch(code, groups, operands)
    }

    fn wait(&mut self) -> Result<()> {
        self.note("wait");
        self.0.wait()
    }
}

/// The commands of the second call of `@f(%x: mut [u32])`, on a buffer of zeros whose length is `%n`.
fn warm_commands(results: &str, body: &str) -> Vec<&'static str> {
    let source = format!("version 1 fn @f(%x: mut [u32]) {results} {{ %n = len %x {body} }}");
    let module = text::parse("test.tir", &source).unwrap();
    let program = Program::from_untrusted(&module, module.find("f").unwrap()).unwrap();
    let (log, state) = (Log::default(), DeviceState::new(&Spec::parse("gpu").unwrap(), &[]).unwrap());
    let driver = Arc::new(Logged(Simulator::new(Simulator::SMALL_GPU), log.clone()));
    let device = Gpu::new(state, driver, Writer { stage: "ptx", write: trefoil_cuda::ptx });
    let mut x = device.allocate(4 * 8192).unwrap();
    for _ in 0..2 {
        log.lock().unwrap().clear();
        device.run(&program, &mut [Argument::Array(ArrayRef::device_mut(&mut x))]).unwrap();
    }
    log.lock().unwrap().clone()
}

#[track_caller]
fn assert_waits_once_and_allocates_nothing(commands: &[&str]) {
    let (last, others) = commands.split_last().unwrap();
    let are_asynchronous = others.iter().all(|command| ["launch", "clear", "write"].contains(command));
    assert!(["read", "wait"].contains(last) && are_asynchronous, "{commands:?}");
}

#[test]
fn a_loop_that_cannot_fault_is_a_launch_and_a_wait() {
    assert_eq!(warm_commands("", "parallel %i in 0..%n { store %x[%i], 1 }"), ["launch", "wait"]);
}

#[test]
fn results_come_in_one_copy_with_the_news_that_nothing_faulted() {
    assert_waits_once_and_allocates_nothing(&warm_commands(
        "-> f32, u32",
        "%sum, %most = parallel %i in 0..%n (add 0.0f32, max 0u32) {
             %k = load %x[%i]
             %at = cast u64 %k
             %v = load %x[%at]
             %term = cast f32 %v
             yield %term, %v
         }
         return %sum, %most",
    ));
}

#[test]
fn launches_with_a_temporary_follow_each_other_without_a_wait() {
    assert_waits_once_and_allocates_nothing(&warm_commands(
        "",
        "%t = alloc u32 %n
         for %step in 0..20 {
             parallel %i in 0..%n { %k = load %x[%i] %at = cast u64 %k %v = load %x[%at] store %t[%i], %v }
             parallel %j in 0..%n { %w = load %t[%j] store %x[%j], %w }
         }",
    ));
}
