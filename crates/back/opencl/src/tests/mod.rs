//! Kernels that are built by hand, and run on the first device.

mod arithmetic;
mod control;
mod groups;
mod memory;
mod nvidia;

use std::sync::Arc;
use trefoil_ir::{Builder, Constant, Loc, Module, Scalar, Type, Value};
use trefoil_runtime::{Address, Driver, Dump, Kernel, Operand};

/// The first device. A machine without one skips the test, unless it is CI's.
pub fn driver() -> Option<Arc<dyn Driver>> {
    let skip = |error: &_| {
        assert!(std::env::var_os("CI").is_none(), "{error}");
        eprintln!("skipped: {error}");
    };
    crate::open(0).inspect_err(skip).ok()
}

/// A kernel's start, with the numbers of the group and of the thread as `u64`.
pub fn begin() -> (Builder, Value, Value) {
    let mut b = Builder::new("a \"name\" */\n\0é", Loc::default());
    let [group, thread] = [b.param(Scalar::U32, false), b.param(Scalar::U32, false)];
    let [group, thread] = [group, thread].map(|number| b.cast(Scalar::U64, number));
    (b, group, thread)
}

/// A parameter that may be written.
pub fn array(b: &mut Builder) -> Value {
    b.param(Type::Array(Scalar::U64), true)
}

pub fn finish(b: Builder, threads: u32) -> Kernel {
    let mut module = Module::default();
    module.functions.push(b.finish(&[]));
    Kernel { module, threads }
}

pub fn allocate(driver: &dyn Driver, bytes: usize) -> Address {
    Address { block: driver.allocate(bytes.max(1).next_multiple_of(256) as u64).unwrap(), offset: 0 }
}

/// Runs a kernel that takes the arrays and then the scalars. The arrays share one block.
pub fn run(
    driver: &dyn Driver,
    kernel: &Kernel,
    groups: u32,
    arrays: &mut [&mut [u64]],
    scalars: &[Constant],
) {
    let code = driver.compile(kernel, &Dump::default()).unwrap_or_else(|error| panic!("{error}"));
    let room = arrays.iter().map(|array| size_of_val(*array)).max().unwrap_or(0).next_multiple_of(16);
    let block = allocate(driver, room * arrays.len()).block;
    let addresses: Vec<_> =
        (0..arrays.len()).map(|at| Address { block: block.clone(), offset: (at * room) as u64 }).collect();
    let mut queue = driver.queue().unwrap();
    for (address, array) in addresses.iter().zip(&*arrays) {
        queue.write(address, bytemuck::cast_slice(array)).unwrap();
    }
    let operands = addresses.iter().map(Operand::Array).chain(scalars.iter().copied().map(Operand::Scalar));
    queue.launch(&code, groups, &operands.collect::<Vec<_>>()).unwrap();
    for (address, array) in addresses.iter().zip(arrays) {
        queue.read(bytemuck::cast_slice_mut(array), address).unwrap();
    }
}

/// The index of the element of this type that starts the word at `row * width + column`.
pub fn word_index(b: &mut Builder, ty: Scalar, row: Value, width: usize, column: usize) -> Value {
    use trefoil_ir::Binary::{Add, Mul};
    let per_word = (8 / ty.bytes()) as i128;
    let start = b.binary_int(Mul, row, width as i128 * per_word);
    b.binary_int(Add, start, column as i128 * per_word)
}

/// Stores values in a row of words, each in the low bytes of its own.
pub fn store_row(b: &mut Builder, array: Value, row: Value, values: &[Value]) {
    for (column, &value) in values.iter().enumerate() {
        let index = word_index(b, b.scalar(value), row, values.len(), column);
        b.store(array, index, value);
    }
}

/// Whether the bits are those of the constant, or both are NaN.
pub fn agrees(bits: u64, expected: Constant) -> bool {
    let is_nan = |x: Constant| x.ty().is_float() && x.as_float().is_nan();
    bits == expected.bits() || is_nan(expected) && is_nan(Constant::from_bits(expected.ty(), bits))
}
