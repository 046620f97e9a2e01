//! Chooses the gangs of a parallel loop, from what its body holds and what the processor has.

use super::{
    bytes::{BytesAhead, COPIES, leading_bytes},
    census::Census,
    gang::MAX_LANES,
};
use crate::isa::Isa;
use std::{collections::HashSet, rc::Rc};
use trefoil_ir::{Function, Inst, InstData, Op, Region, Value};
use trefoil_passes::{
    analysis::{Lanes, Ranges, Roots},
    deciding_faults,
};

/// The most instructions in all the parts of a gang together, which bounds the time to compile.
const MAX_GANG_SIZE: usize = 640;

/// A larger body is compiled once, with masks.
const MAX_VERSIONED_SIZE: usize = 2000;

/// A larger body is not worth a third copy.
const MAX_REPEATED_SIZE: usize = 48;

/// So few iterations of so small a body take less time than their guard and their masks.
const MAX_FEW: u32 = 6;
const MAX_LIGHT_SIZE: usize = 20;

/// LLVM's time grows faster than the number of checks that change a mask.
const MAX_VARYING_CHECKS: usize = 300;

/// The most that the lanes' local arrays may take together.
const MAX_LOCAL_BYTES: u64 = 128 << 10;

/// The registers that a part needs beside those that its loops carry.
const TEMPORARIES: usize = 2;

/// Lanes that have left a loop idle until the last one does.
const MAX_DIVERGING_LANES: u32 = 32;

/// Each lane of a gather takes registers, and may walk along a cache line of its own.
const MAX_SCATTERED_LANES: u32 = 16;

/// How one version of a body runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub width: u32,
    pub parts: u32,
    /// How many gangs follow each other without a test.
    pub copies: u32,
}

impl Step {
    pub const SCALAR: Self = Self { width: 1, parts: 1, copies: 1 };

    pub fn iterations(self) -> u32 {
        self.width * self.parts * self.copies
    }
}

pub struct Schedule {
    pub shapes: Rc<Lanes>,
    /// The `Interior` that chooses between two versions of the body.
    pub interior_test: Option<Inst>,
    /// For interior iterations, without a mask.
    pub full: Option<Step>,
    /// For whole vectors that `full` leaves over, which are much of a short row.
    pub single: Option<Step>,
    /// For the remaining interior iterations, where `general` would be slow.
    pub partial: Option<Step>,
    /// For any iterations.
    pub general: Step,
    /// A call with no more iterations than these runs them one by one, and needs no guard.
    pub few: Option<u64>,
    /// Whether `full` is the whole loop.
    pub is_one_gang: bool,
    /// What a replay runs, if gangs leave their faults to one.
    pub replayed: Option<Rc<HashSet<Inst>>>,
    /// What the copies of `full` load together.
    pub leading_bytes: BytesAhead,
    /// Why it has no lanes, if so.
    pub why_scalar: Option<&'static str>,
}

impl Schedule {
    pub fn new(f: &Function, ranges: &Ranges, roots: &Roots, isa: Isa, parallel: Inst) -> Self {
        let body = f[parallel].regions[0];
        let scalar = Self {
            shapes: Rc::default(),
            interior_test: None,
            full: None,
            single: None,
            partial: None,
            general: Step::SCALAR,
            few: None,
            is_one_gang: false,
            replayed: None,
            leading_bytes: BytesAhead::new(),
            why_scalar: Some("a loop inside it is"),
        };
        if f.contains(body, Op::is_parallel) {
            return scalar;
        }
        let shapes = Rc::new(Lanes::new(f, ranges, parallel));
        let interior_test = f[body].insts.iter().copied().find(|&inst| is_interior_test(f, inst));
        let [interior, general] =
            [true, false].map(|is_interior| Census::new(f, roots, &shapes, isa, body, is_interior));
        let width = isa.vector_bytes() / interior.lane_bytes();
        let local_bytes = interior.local_bytes.max(general.local_bytes);
        let replayed =
            (general.varying_checks > 0).then(|| deciding_faults(f, roots, body).map(Rc::new)).flatten();
        let obstacles = [
            (local_bytes.saturating_mul(width.into()) > MAX_LOCAL_BYTES, "its local arrays are too large"),
            (replayed.is_none() && general.varying_checks > MAX_VARYING_CHECKS, "it has too many checks"),
            (!interior.lanes_pay(width), "scattered accesses or idle lanes would cost more than lanes gain"),
        ];
        let why_scalar = obstacles.into_iter().find_map(|(applies, reason)| applies.then_some(reason));
        if why_scalar.is_some() {
            let copies = if interior.size <= 16 && !interior.has_loop { COPIES } else { 1 };
            let full = (interior_test.is_some() || copies > 1).then_some(Step { copies, ..Step::SCALAR });
            let leading_bytes = match copies {
                COPIES => leading_bytes(f, roots, &shapes, interior_of(f, body, interior_test)),
                _ => BytesAhead::new(),
            };
            return Self { interior_test, full, leading_bytes, why_scalar, ..scalar };
        }
        let narrow = Step { width, ..Step::SCALAR };
        let [start, end] = [0, 1].map(|at| f.int_constant(f[parallel].operands[at]));
        let all_parts = [1, 2, 4].into_iter().find(|parts| {
            start.zip(end).is_some_and(|(start, end)| end - start == (parts * width).into())
                && parts * width <= MAX_LANES
                && *parts as usize * interior.size <= MAX_GANG_SIZE
        });
        let all_parts = all_parts.filter(|_| local_bytes == 0);
        let is_one_gang = all_parts.is_some() && interior_test.is_none() && replayed.is_none();
        let parts = match all_parts {
            Some(parts) => parts,
            None if local_bytes > 0 || is_loaded(f, f[parallel].operands[1]) => 1,
            None => parts(&interior, isa, width),
        };
        let full = (interior.size <= MAX_VERSIONED_SIZE).then_some(Step { parts, ..narrow });
        let is_row = f
            .ancestors(f[parallel].parent)
            .any(|region| f[region].owner.is_some_and(|owner| f[owner].op.is_loop()));
        let single = (is_row && parts > 2 && interior.size <= MAX_REPEATED_SIZE && !interior.has_loop)
            .then_some(narrow);
        let is_light_map =
            general.size <= MAX_LIGHT_SIZE && !general.has_loop && f[parallel].results.is_empty();
        let few = (is_row && is_light_map && !is_one_gang).then_some(MAX_FEW.min(width - 1).into());
        // The few iterations at an edge are not worth a gather for each access.
        let (partial, general) =
            if general.by_lane > interior.by_lane { (Some(narrow), Step::SCALAR) } else { (None, narrow) };
        Self {
            shapes,
            interior_test,
            full,
            single,
            partial,
            general,
            few,
            is_one_gang,
            replayed,
            why_scalar,
            ..scalar
        }
    }

    pub fn widest(&self) -> Step {
        self.full.or(self.partial).unwrap_or(self.general)
    }
}

fn parts(body: &Census, isa: Isa, width: u32) -> u32 {
    let most_lanes = match body {
        _ if body.by_lane > 0.0 => MAX_SCATTERED_LANES,
        // Its masks are mostly narrowed for a counter, which takes more registers.
        _ if body.has_diverging_loop && body.lane_bytes() == 8 => MAX_DIVERGING_LANES.min(2 * width),
        _ if body.has_diverging_loop => MAX_DIVERGING_LANES,
        _ => MAX_LANES,
    };
    let fits = |&parts: &u32| {
        let copies = parts as usize * body.registers_per_value();
        parts * width <= most_lanes
            && copies * (body.carried + TEMPORARIES) <= isa.vector_registers()
            && copies * body.size <= MAX_GANG_SIZE
    };
    [4, 2].into_iter().find(fits).unwrap_or(1)
}

/// What most iterations run.
pub fn interior_of(f: &Function, body: Region, interior_test: Option<Inst>) -> Region {
    let is_chosen = |inst: &&InstData| {
        inst.op == Op::If && interior_test.is_some_and(|test| inst.operands[0] == f[test].results[0])
    };
    f[body].insts.iter().map(|&inst| &f[inst]).find(is_chosen).map_or(body, |versions| versions.regions[0])
}

/// Whether an instruction tests the index of the parallel loop that it stands in, against fixed bounds.
fn is_interior_test(f: &Function, inst: Inst) -> bool {
    let (data, body) = (&f[inst], f[inst].parent);
    data.op == Op::Interior
        && f[body].owner.is_some_and(|owner| f[owner].op.is_parallel())
        && data.operands[0] == f[body].params[0]
        && data.operands[1..].iter().all(|&bound| !f.is_defined_in(bound, body))
}

/// A loop with such an end, as over a sparse row, is likely to be short.
fn is_loaded(f: &Function, value: Value) -> bool {
    match f.expression(value) {
        Some((Op::Cast(_), &[source])) => is_loaded(f, source),
        other => matches!(other, Some((Op::Load(_), _))),
    }
}
