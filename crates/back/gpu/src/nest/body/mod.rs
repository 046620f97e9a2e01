//! One iteration of a nest, and what schedules need to know of it.

mod arena;
mod order;
mod patch;
mod serial;
mod staging;
mod team;
mod wide;

pub use order::Order;
pub use serial::serialize;
pub use staging::{StagedLoad, Staging};
pub use team::Team;

use trefoil_ir::{Function, InstData, Op, Region, Scalar};
use trefoil_normalize::split_local_arrays;
use trefoil_passes::{
    analysis::{Lanes, Ranges},
    hoist_elements, peel, simplify,
};

/// The most local arrays that a thread keeps for itself. A driver reserves that much for every thread
/// that the device can hold.
const MAX_PRIVATE_BYTES: u64 = 4096;

/// The instructions that a math function counts for.
const MATH_SIZE: usize = 24;

/// Accesses whose neighbours lie further apart than so many elements have nothing to merge with.
const MAX_STRIDE: u64 = 4;

pub struct Body {
    /// Takes the nest's arguments and a `u64` for each index, in the grid's [`Order`], and gives the terms.
    /// Of its parallel loops, only those that must keep the fixed order are left.
    pub serial: Function,
    /// How a group can run the iteration's parallel loops, if it can.
    pub team: Option<Team>,
    pub staging: Option<Staging>,
    pub patch: patch::Largest,
    pub size: usize,
    pub has_loops: bool,
    pub has_checks: bool,
    /// What its local arrays take of scratch memory.
    pub scratch_bytes: u64,
}

impl Body {
    /// From a function that [`trefoil_passes::iteration`] made.
    pub fn new(iteration: &Function, axes: usize, order: Order) -> Self {
        let whole = simplify(&arena::separate_locals(&wide::widen_indices(iteration, axes, order)));
        let serial = simplify(&hoist_elements(&simplify(&serial::serialize_unordered(&whole))));
        let serial = peel(&serial).and_then(|f| split_local_arrays(&simplify(&f))).unwrap_or(serial);
        let locals = [&whole, &serial].map(|f| f.walk(f.body).map(|inst| local_bytes(f, &f[inst])));
        let locals = locals.map(|sizes| sizes.fold(0, u64::saturating_add));
        let ranges = Ranges::new(&serial);
        Self {
            team: (locals[0] <= MAX_PRIVATE_BYTES).then(|| Team::new(whole)).flatten(),
            staging: Staging::find(&serial, &ranges, axes),
            patch: patch::largest(&serial, &ranges, axes),
            size: code_size(&serial, serial.body),
            has_loops: serial.contains(serial.body, Op::is_loop),
            has_checks: serial.contains(serial.body, is_check),
            scratch_bytes: if locals[1] > MAX_PRIVATE_BYTES { locals[1] } else { 0 },
            serial,
        }
    }
}

/// The memory that an instruction allocates, in whole words.
pub fn local_bytes(f: &Function, inst: &InstData) -> u64 {
    let Op::Alloc(element) = inst.op else { return 0 };
    let length = f.constant(inst.operands[0]).expect("its length is a constant").bits();
    let word = Scalar::U64.bytes();
    length.max(1).saturating_mul(element.bytes()).checked_next_multiple_of(word).unwrap_or(u64::MAX)
}

/// About how many instructions a region comes to.
fn code_size(f: &Function, region: Region) -> usize {
    f.walk(region).map(|inst| if matches!(f[inst].op, Op::Math(_)) { MATH_SIZE } else { 1 }).sum::<usize>()
        + 1
}

/// Whether it is an access whose lanes do not lie close together.
fn is_scattered(inst: &InstData, lanes: &Lanes) -> bool {
    inst.op.is_access() && lanes.access_stride(inst).is_none_or(|stride| stride.unsigned_abs() > MAX_STRIDE)
}

/// Whether the lanes of an access are neighbours.
fn is_dense(lanes: &Lanes, access: &InstData) -> bool {
    lanes.access_stride(access).is_some_and(|stride| stride.abs() == 1)
}

fn is_check(op: &Op) -> bool {
    matches!(op, Op::Check(..))
}

fn writes(op: &Op) -> bool {
    matches!(op, Op::Store | Op::Accumulate(_))
}
