//! How many neighbouring iterations a thread gains by running at once.

use super::{MAX_STRIDE, code_size, is_check, is_dense, writes};
use std::collections::{HashMap, HashSet};
use trefoil_envelope::segments::with_nested;
use trefoil_ir::{Function, Inst, InstData, Op, Value};
use trefoil_passes::analysis::{Lanes, Ranges};

/// The widest access, and the narrowest that is worth making.
const VECTOR_BYTES: u64 = 16;
const WORD_BYTES: u64 = 4;

/// The most instructions in a row of a patch, and in all of it before its loads are shared.
const MAX_ROW_SIZE: usize = 1200;
const MAX_SIZE: usize = 5200;

/// The rows of a stencil share loads, which matters more once it has more than 3 x 3. Those of a transpose fill whole
/// sectors of memory.
const STENCIL_ROWS: u32 = 2;
const LARGE_STENCIL_ROWS: u32 = 8;
const TRANSPOSED_ROWS: u32 = 8;

/// The most rows and columns that are worth running in one thread.
pub struct Largest {
    pub rows: u32,
    pub columns: u32,
    /// How many rows run side by side. The rest follow, so that their loads need not all be kept.
    pub rows_at_once: u32,
    /// All its loops, which the iterations of a patch run in step.
    pub shared_loops: HashSet<Inst>,
}

pub fn largest(f: &Function, ranges: &Ranges, axes: usize) -> Largest {
    let ops = || f.walk(f.body).map(|inst| &f[inst].op);
    let single = Largest { rows: 1, columns: 1, rows_at_once: 1, shared_loops: HashSet::new() };
    if !can_restart(f) || ops().any(|op| matches!(op, Op::Alloc(_) | Op::Print(_))) {
        return single;
    }
    let along = |from_end: usize| Lanes::along(f, ranges, f.params()[f.params().len() - from_end]);
    let accesses: Vec<&InstData> =
        f.walk(f.body).map(|inst| &f[inst]).filter(|inst| inst.op.is_access()).collect();
    let (across, size) = (along(1), code_size(f, f.body));
    let down = (axes > 1).then(|| along(2));
    let shared_loops: HashSet<Inst> = f.walk(f.body).filter(|&inst| f[inst].op.is_loop()).collect();
    let can_share = |&inst: &Inst| {
        let is_common = [&across].into_iter().chain(&down).all(|lanes| !lanes.diverges(f, &f[inst]));
        // Neighbours gain by loads that they can share or merge.
        let is_near_load = |inner: Inst| {
            matches!(f[inner].op, Op::Load(_)) && matches!(across.access_stride(&f[inner]), Some(-1..=1))
        };
        f.runs_every_trip(&f[inst])
            && is_common
            && f[f[inst].parent].owner.is_none_or(|owner| shared_loops.contains(&owner))
            && f.walk(f[inst].regions[0]).any(is_near_load)
    };
    if !shared_loops.iter().all(can_share) {
        return single;
    }
    let columns = fitting(columns(f, &across, &accesses), MAX_ROW_SIZE / size);
    // A patch that starts again runs in the plain function's order only if it is one row.
    let [rows, rows_at_once] =
        down.filter(|_| !ops().any(is_check)).map_or([1; 2], |down| rows(&across, &down, &accesses));
    Largest { rows: fitting(rows, MAX_SIZE / (size * columns as usize)), columns, rows_at_once, shared_loops }
}

/// Whether all checks of a patch come before its first effect. Its iterations take turns with whole
/// instructions, so a branch that checks and then writes has the next iteration's check after that write.
fn can_restart(f: &Function) -> bool {
    let holds = |inst, is_wanted: fn(&Op) -> bool| with_nested(f, inst).any(|inner| is_wanted(&f[inner].op));
    let mut from_first_effect = f[f.body].insts.iter().skip_while(|&&inst| !holds(inst, writes));
    !from_first_effect.any(|&inst| holds(inst, is_check))
}

/// A power of two, halved until it is at most `room`, or 1.
fn fitting(wanted: u32, room: usize) -> u32 {
    wanted.min(1 << room.max(1).ilog2())
}

/// Enough for the widest access to make a vector, and for the narrowest to make words.
fn columns(f: &Function, across: &Lanes, accesses: &[&InstData]) -> u32 {
    let steps =
        accesses.iter().filter(|access| !matches!(access.op, Op::Accumulate(_))).filter_map(|access| {
            let stride = across.access_stride(access)?.unsigned_abs();
            (1..=MAX_STRIDE)
                .contains(&stride)
                .then(|| f.accessed_type(access).bytes() << stride.trailing_zeros())
        });
    let (Some(narrowest), Some(widest)) = (steps.clone().min(), steps.max()) else { return 1 };
    (VECTOR_BYTES / widest).max(WORD_BYTES / narrowest).max(1) as u32
}

/// In all, and at once.
fn rows(across: &Lanes, down: &Lanes, accesses: &[&InstData]) -> [u32; 2] {
    if accesses.iter().any(|access| is_dense(down, access) && across.access_stride(access).is_none()) {
        return [TRANSPOSED_ROWS; 2];
    }
    let mut loads = HashMap::<Value, usize>::new();
    for load in accesses.iter().filter(|access| !writes(&access.op) && is_dense(across, access)) {
        *loads.entry(load.operands[0]).or_default() += 1;
    }
    match loads.into_values().max() {
        Some(10..) => [LARGE_STENCIL_ROWS, 1],
        Some(3..) => [STENCIL_ROWS; 2],
        _ => [1; 2],
    }
}
