//! How many kernels a large GPU compiles as sizes change. A device's `compiles` counts only programs.

use crate::{Gpu, Writer};
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};
use trefoil_ir::{Result, text};
use trefoil_runtime::{
    Address, Argument, ArrayRef, Device, DeviceState, Driver, Dump, Handle, Kernel, Operand, Program, Queue,
    Resource, Shape, Spec,
};

/// A driver that counts its compiles, and runs nothing.
#[derive(Default)]
struct Idle(AtomicUsize);

struct Nothing;

impl Resource for Nothing {}

impl Driver for Idle {
    fn shape(&self) -> Shape {
        Shape::TYPICAL_GPU
    }

    fn describe(&self) -> String {
        "idle".into()
    }

    fn allocate(&self, _: u64) -> Result<Handle> {
        Ok(Arc::new(Nothing))
    }

    fn compile(&self, _: &Kernel, _: &Dump) -> Result<Handle> {
        self.0.fetch_add(1, Relaxed);
        Ok(Arc::new(Nothing))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Nothing))
    }
}

impl Queue for Nothing {
    fn clear(&mut self, _: &Address, _: u64) -> Result<()> {
        Ok(())
    }

    fn copy(&mut self, _: &Address, _: &Address, _: u64) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, _: &Address, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, _: &mut [u8], _: &Address) -> Result<()> {
        Ok(())
    }

    fn launch(&mut self, _: &Handle, _: u32, _: &[Operand]) -> Result<()> {
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The kernels for `%n` from 1 to 1,000, where both arrays have `%n` rows of `%n` elements.
fn kernels(body: &str) -> usize {
    let source = format!("version 1 fn @f(%n: u64, %x: [f32], %out: mut [f32]) {{ %all = len %x {body} }}");
    let module = text::parse("test.tir", &source).unwrap();
    let program = Program::from_untrusted(&module, module.find("f").unwrap()).unwrap();
    let (driver, state) = (Arc::<Idle>::default(), DeviceState::new(&Spec::parse("gpu").unwrap(), &[]));
    let gpu = Gpu::new(state.unwrap(), driver.clone(), Writer { stage: "none", write: |_| String::new() });
    for n in 1..=1000u64 {
        let [x, mut out] = [(); 2].map(|()| gpu.allocate(4 * n * n).unwrap());
        let [x, out] = [ArrayRef::device(&x), ArrayRef::device_mut(&mut out)].map(Argument::Array);
        gpu.run(&program, &mut [Argument::Scalar(n.into()), x, out]).unwrap();
    }
    driver.0.load(Relaxed)
}

const MAP: &str = "parallel %i in 0..%all { %v = load %x[%i] store %out[%i], %v }";

const SUM: &str =
    "%sum = parallel %i in 0..%all (add 0.0f32) { %v = load %x[%i] yield %v } store %out[0], %sum";

const HISTOGRAM: &str = "parallel %i in 0..%all {
    %v = load %x[%i] %bin = cast u64 %v accumulate add %out[%bin], 1.0
}";

const STENCIL: &str = "parallel %i in 0..%n { parallel %j in 0..%n {
    %row = mul %i, %n %at = add %row, %j
    %positive = max %j, 1 %left = sub %positive, 1 %beside = add %row, %left
    %a = load %x[%at] %b = load %x[%beside] %sum = add %a, %b store %out[%at], %sum
} }";

const ROW_SUMS: &str = "parallel %i in 0..%n {
    %row = mul %i, %n
    %sum = parallel %j in 0..%n (add 0.0f32) { %at = add %row, %j %v = load %x[%at] yield %v }
    store %out[%i], %sum
}";

const PRODUCT: &str = "parallel %i in 0..%n { parallel %j in 0..%n {
    %row = mul %i, %n
    %dot = for %k in 0..%n (%sum = 0.0f32) {
        %left = add %row, %k %other_row = mul %k, %n %right = add %other_row, %j
        %a = load %x[%left] %b = load %x[%right] %term = mul %a, %b %next = add %sum, %term
        yield %next
    }
    %at = add %row, %j store %out[%at], %dot
} }";

#[test]
fn a_thousand_sizes_need_five_kernels_at_most() {
    let counts = [MAP, SUM, HISTOGRAM, STENCIL, ROW_SUMS, PRODUCT].map(kernels);
    assert!(counts.iter().all(|count| (1..=5).contains(count)), "{counts:?}");
}
