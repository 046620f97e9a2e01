//! Each way in which a GPU runs a loop, against the interpreter, at sizes around those of its parts.
//!
//! The sizes suit the simulators and the other tiny devices, whose launches take 2^13 or 2^15 iterations.
//! Each test also looks at the simulators' kernels, so it fails if it no longer reaches its schedule.

// The loops are written as `parallel` needs them.
#![allow(clippy::needless_range_loop)]

/// Runs a kernel on all devices of a [`Lineup`], and gives whether it returned rather than faulted.
///
/// After a `;`, each `name = value` is made anew for every call, and compared afterwards too.
macro_rules! compare {
    ($lineup:ident, $kernel:ident ($($arg:expr),*) $(; $($name:ident = $initial:expr),*)?) => {
        $lineup.compare(|device| {
            $($(let mut $name = $initial;)*)?
            Ok(($kernel::run(device, $($arg),*)?, $($($name,)*)?))
        })
    };
}

macro_rules! returns {
    ($($call:tt)*) => { assert!(compare!($($call)*), "the call faults") };
}

macro_rules! faults {
    ($($call:tt)*) => { assert!(!compare!($($call)*), "the call returns") };
}

mod locals;
mod patches;
mod reductions;
mod teams;
mod tiles;

use std::{env, fmt::Debug, sync::LazyLock};
use trefoil::{Device, Error};
use trefoil_conformance::{Recording, available_devices, open_recording};
use trefoil_ir::{Op, ThreadOp};
use trefoil_runtime::Kernel;

const SMALL: &str = "simulator";
const TINY: &str = "simulator~tiny";

/// All forms of the accelerators, and one of the processor. PoCL takes over a minute to compile these
/// kernels in a GPU's shape, so `opencl~gpu` takes part only if `TREFOIL_TEST_DEVICES` names it.
static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let (mut processors, accelerators): (Vec<_>, Vec<_>) =
        available_devices().unwrap().into_iter().partition(|name| name.starts_with("cpu"));
    let is_wanted = |name: &String| name != "opencl~gpu" || env::var_os("TREFOIL_TEST_DEVICES").is_some();
    accelerators.into_iter().filter(is_wanted).chain(processors.pop()).collect()
});

struct Lineup {
    reference: Device,
    devices: Vec<(&'static str, Device, Recording)>,
}

impl Lineup {
    fn open() -> Self {
        let open = |name: &'static String| {
            let recording = Recording::default();
            let device = open_recording(name, Some(recording.clone())).unwrap();
            (name.trim_end_matches("~ptx"), Device::__from_back_end(device), recording)
        };
        Self { reference: Device::open("interp").unwrap(), devices: NAMES.iter().map(open).collect() }
    }

    /// Outcomes are compared as `Debug` text, which tells -0 from 0 and takes all NaNs as one.
    #[track_caller]
    fn compare<T: Debug>(&self, run: impl Fn(&Device) -> trefoil::Result<T>) -> bool {
        let outcome = run(&self.reference);
        let expected = format!("{outcome:?}");
        assert!(matches!(outcome, Ok(_) | Err(Error::Fault { .. })), "{expected}");
        for (name, device, _) in &self.devices {
            let found = format!("{:?}", run(device));
            if found != expected {
                let items = expected.split(", ").zip(found.split(", "));
                let same = items.take_while(|(expected, found)| expected == found).count();
                let [expected, found] =
                    [&expected, &found].map(|text| text.split(", ").skip(same).take(8).collect::<Vec<_>>());
                panic!("from item {same}, {name} gives {found:?} and the interpreter {expected:?}");
            }
        }
        outcome.is_ok()
    }

    /// Requires that a simulator, if it takes part, has compiled so many kernels of a kind since this last asked.
    #[track_caller]
    fn has_compiled(&self, simulator: &str, least: usize, is_of_kind: impl Fn(&Kernel) -> bool) {
        for (_, _, recording) in self.devices.iter().filter(|(name, ..)| *name == simulator) {
            let count = recording.lock().unwrap().extract_if(.., |kernel| is_of_kind(kernel)).count();
            assert!(count >= least, "{simulator} has compiled {count} such kernels");
        }
    }
}

fn count(kernel: &Kernel, is_wanted: impl Fn(ThreadOp) -> bool) -> usize {
    let f = kernel.entry();
    f.walk(f.body).filter(|&inst| matches!(f[inst].op, Op::Thread(op) if is_wanted(op))).count()
}

fn exchanges(kernel: &Kernel) -> bool {
    count(kernel, |op| matches!(op, ThreadOp::Exchange(_))) > 0
}

fn reduces_stored_terms(kernel: &Kernel) -> bool {
    kernel.entry().name.ends_with(".terms")
}

/// One either side of each size, and the size itself.
fn around(sizes: &[usize]) -> impl Iterator<Item = usize> {
    sizes.iter().flat_map(|&size| size - 1..=size + 1)
}

/// Scattered numbers below `limit`.
fn numbers(count: usize, limit: u32) -> Vec<u32> {
    let number = |i: u64| (i.wrapping_mul(i ^ 0x9e37_79b9_7f4a_7c15) >> 32) as u32 % limit;
    (1..=count as u64).map(number).collect()
}

fn bytes(count: usize) -> Vec<u8> {
    numbers(count, 256).into_iter().map(|number| number as u8).collect()
}

/// Floats whose sums depend on their order, and among which the greatest and the least recur.
fn floats(count: usize) -> Vec<f32> {
    numbers(count, 199).into_iter().map(|number| (number as f32 - 90.0) / 7.0).collect()
}

/// Indices below 100, but at these positions one that is too large and tells the position.
fn indices(count: usize, wrong: &[usize]) -> Vec<u32> {
    let mut indices = numbers(count, 100);
    wrong.iter().for_each(|&at| indices[at] = 1_000_000 + at as u32);
    indices
}
