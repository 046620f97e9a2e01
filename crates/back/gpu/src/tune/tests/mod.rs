//! A tuned kernel does what its function does, with the instructions that each pass is there for.

mod accesses;
mod control;
mod floats;
mod integers;
mod machine;

use super::{Assumed, Tuned, tune};
use crate::report::Reports;
use machine::{Memory, call};
use trefoil_ir::{Binary, Builder, Constant, Function, Loc, Op, Scalar, Type, Value};
use trefoil_runtime::Shape;

const THREADS: u32 = 32;
const ALL: Assumed = Assumed { short_arrays: true, aligned: true };

/// A function with these parameters, of which the arrays may be written. `body` also gets the thread's
/// number within the launch, as a `u64`.
fn function(params: &[Type], body: impl FnOnce(&mut Builder, Value, &[Value])) -> Function {
    let (mut b, _) = Reports::begin("test", &Loc::default());
    let params: Vec<Value> = params.iter().map(|&ty| b.param(ty, ty.is_array())).collect();
    let [group, thread] = [0, 1].map(|at| b.params()[at]);
    let first = b.binary_int(Binary::Mul, group, THREADS.into());
    let number = b.binary(Binary::Add, first, thread);
    let number = b.cast(Scalar::U64, number);
    body(&mut b, number, &params);
    b.finish(&[])
}

struct Case {
    plain: Function,
    tuned: Tuned,
}

impl Case {
    fn new(plain: Function, assumed: Assumed) -> Self {
        Self { tuned: tune(&plain, THREADS, Shape::TYPICAL_GPU, assumed), plain }
    }

    /// How many of the kernel's instructions do this.
    fn count(&self, op: impl Into<Op>) -> usize {
        let (f, op) = (self.tuned.kernel.entry(), op.into());
        f.walk(f.body).filter(|&inst| f[inst].op == op).count()
    }

    /// The demands, by position among the parameters that the test gave.
    fn demands(&self) -> Vec<(usize, u64)> {
        self.tuned
            .demands
            .iter()
            .map(|demand| (demand.param - Reports::PARAMETERS, demand.multiple))
            .collect()
    }

    /// The memory after the first `threads` of the kernel. The parameters are the arrays, then the scalars.
    fn run(&self, threads: u32, arrays: &[Vec<u8>], scalars: &[Constant]) -> Memory {
        let mut memory = Memory { arrays: arrays.into(), ..Memory::default() };
        let operands = call(&self.tuned.prologue, &arguments(arrays, scalars), &mut memory);
        launch(self.tuned.kernel.entry(), threads, &operands, memory)
    }

    /// The kernel and the function must leave the same bytes, and touch the same.
    fn compare(&self, threads: u32, arrays: &[Vec<u8>], scalars: &[Constant]) {
        let memory = Memory { arrays: arrays.into(), ..Memory::default() };
        let expected = launch(&self.plain, threads, &arguments(arrays, scalars), memory);
        let found = self.run(threads, arrays, scalars);
        assert!(found == expected, "with {scalars:?}\n{}", self.tuned.kernel.module);
    }
}

fn arguments(arrays: &[Vec<u8>], scalars: &[Constant]) -> Vec<Constant> {
    let hidden = [0u64.into(), 0u32.into(), 0u64.into()];
    hidden
        .into_iter()
        .chain((0..arrays.len() as u64).map(Constant::from))
        .chain(scalars.iter().copied())
        .collect()
}

fn launch(f: &Function, threads: u32, operands: &[Constant], mut memory: Memory) -> Memory {
    for number in 0..threads {
        call(f, &[&[(number / THREADS).into(), (number % THREADS).into()], operands].concat(), &mut memory);
    }
    memory
}

fn array(values: impl IntoIterator<Item = Constant>) -> Vec<u8> {
    let bytes = |value: Constant| value.bits().to_le_bytes().into_iter().take(value.ty().bytes() as usize);
    values.into_iter().flat_map(bytes).collect()
}

fn noise(seed: u64, bytes: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|_| random.u8(..)).collect()
}
