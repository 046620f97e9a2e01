//! Chooses the gangs of a parallel loop, from what its body holds and what the processor has.

use super::{access::MAX_SHUFFLED_STRIDE, allocate::constant_bytes, gang::MAX_LANES};
use crate::isa::Isa;
use std::rc::Rc;
use trefoil_ir::{Function, Inst, InstData, Op, Region, Scalar};
use trefoil_passes::analysis::{Lanes, Ranges, Roots, Shape};

/// The most instructions in all the parts of a gang together, which bounds the time to compile.
const MAX_GANG_SIZE: usize = 640;

/// A larger body is compiled once, with masks.
const MAX_VERSIONED_SIZE: usize = 2000;

/// The most that the lanes' local arrays may take together.
const MAX_LOCAL_BYTES: u64 = 128 << 10;

/// The registers that a part needs beside those that its loops carry.
const TEMPORARIES: usize = 3;

/// Lanes pay if there are more than this many other operations to each that goes lane by lane.
const MIN_OPERATIONS_PER_SERIAL: usize = 4;

/// How one version of a body runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub width: u32,
    pub parts: u32,
    /// How many gangs follow each other without a test.
    pub copies: u32,
}

impl Step {
    const SCALAR: Self = Self { width: 1, parts: 1, copies: 1 };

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
    /// For the remaining interior iterations, where `general` would be slow.
    pub partial: Option<Step>,
    /// For any iterations.
    pub general: Step,
}

impl Schedule {
    pub fn new(f: &Function, ranges: &Ranges, roots: &Roots, isa: Isa, parallel: Inst) -> Self {
        let body = f[parallel].regions[0];
        let scalar = Self {
            shapes: Rc::default(),
            interior_test: None,
            full: None,
            partial: None,
            general: Step::SCALAR,
        };
        if f.contains(body, Op::is_parallel) {
            return scalar;
        }
        let shapes = Rc::new(Lanes::new(f, ranges, parallel));
        let interior_test = f[body].insts.iter().copied().find(|&inst| is_interior_test(f, inst));
        let [interior, general] = [true, false].map(|is_interior| {
            let mut census = Census { f, roots, shapes: &shapes, is_interior, counts: Counts::default() };
            census.region(body, 1);
            census.counts
        });
        let width = isa.vector_bytes() / interior.lane_bytes();
        let serial = interior.scattered + interior.one_by_one;
        let local_bytes = interior.local_bytes.max(general.local_bytes);
        if local_bytes.saturating_mul(width.into()) > MAX_LOCAL_BYTES
            || interior.vector_operations < MIN_OPERATIONS_PER_SERIAL * serial
        {
            let copies = if interior.size <= 16 && !interior.has_loop { 4 } else { 1 };
            let full = (interior_test.is_some() || copies > 1).then_some(Step { copies, ..Step::SCALAR });
            return Self { interior_test, full, ..scalar };
        }
        let narrow = Step { width, ..Step::SCALAR };
        let parts =
            if local_bytes > 0 || serial > 0 { 1 } else { interior.parts(isa).min(MAX_LANES / width) };
        let full = (interior.size <= MAX_VERSIONED_SIZE).then_some(Step { parts, ..narrow });
        // The few iterations at an edge are not worth a gather for each access.
        let (partial, general) = if general.scattered > interior.scattered {
            (Some(narrow), Step::SCALAR)
        } else {
            (None, narrow)
        };
        Self { shapes, interior_test, full, partial, general }
    }
}

/// Whether an instruction tests the index of the parallel loop that it stands in, against fixed bounds.
fn is_interior_test(f: &Function, inst: Inst) -> bool {
    let (data, body) = (&f[inst], f[inst].parent);
    data.op == Op::Interior
        && f[body].owner.is_some_and(|owner| f[owner].op.is_parallel())
        && data.operands[0] == f[body].params[0]
        && data.operands[1..].iter().all(|&bound| !f.is_defined_in(bound, body))
}

/// What one version of a body holds. Operations in inner loops count several times.
#[derive(Default)]
struct Counts {
    size: usize,
    vector_operations: usize,
    /// Gathers and scatters.
    scattered: usize,
    /// Other operations that take the lanes in turn.
    one_by_one: usize,
    /// The varying values of 1, 2, 4 and 8 bytes.
    by_size: [usize; 4],
    /// The most varying values that one loop carries.
    carried: usize,
    has_loop: bool,
    has_diverging_loop: bool,
    /// In each lane.
    local_bytes: u64,
}

impl Counts {
    /// A vector holds one register of the commonest type.
    fn lane_bytes(&self) -> u32 {
        let commonest = (0..4).filter(|&size| self.by_size[size] > 0).max_by_key(|&size| self.by_size[size]);
        1 << commonest.unwrap_or(2)
    }

    /// The registers that a value takes on average, rounded to nearest. Wider types take several.
    fn registers_per_value(&self) -> usize {
        let registers = |size: usize| self.by_size[size] * ((1 << size) / self.lane_bytes() as usize).max(1);
        let values = self.by_size.iter().sum::<usize>().max(1);
        (((0..4).map(registers).sum::<usize>() + values / 2) / values).max(1)
    }

    fn parts(&self, isa: Isa) -> u32 {
        let registers = if matches!(isa, Isa::Avx512 | Isa::Neon) { 32 } else { 16 };
        // Lanes that have left a loop idle until the last one does.
        let most = if self.has_diverging_loop { 2 } else { 4 };
        let fits = |&parts: &u32| {
            let copies = parts as usize * self.registers_per_value();
            copies * (self.carried + TEMPORARIES) <= registers && copies * self.size <= MAX_GANG_SIZE
        };
        [4, 2].into_iter().filter(|&parts| parts <= most).find(fits).unwrap_or(1)
    }
}

struct Census<'a> {
    f: &'a Function,
    roots: &'a Roots,
    shapes: &'a Lanes,
    is_interior: bool,
    counts: Counts,
}

impl Census<'_> {
    fn region(&mut self, region: Region, weight: usize) {
        let f = self.f;
        for &inst in &f[region].insts {
            let data = &f[inst];
            self.counts.size += 1;
            match data.op {
                Op::If if matches!(f.expression(data.operands[0]), Some((Op::Interior, _))) => {
                    self.region(data.regions[usize::from(!self.is_interior)], weight);
                }
                Op::If => data.regions.iter().for_each(|&arm| self.region(arm, weight)),
                Op::Loop | Op::For => {
                    let carried = f[data.regions[0]].params.iter().filter(|&&param| self.is_varying(param));
                    self.counts.carried = self.counts.carried.max(carried.count());
                    self.counts.has_loop = true;
                    self.counts.has_diverging_loop |= self.shapes.diverges(f, data);
                    self.region(data.regions[0], (8 * weight).min(512));
                }
                Op::Alloc(_) => {
                    // Lanes can only interleave an array that meets no other.
                    let bytes = constant_bytes(f, inst).filter(|_| self.roots.is_alone(data.results[0]));
                    self.counts.local_bytes =
                        self.counts.local_bytes.saturating_add(bytes.unwrap_or(u64::MAX));
                }
                Op::Accumulate(_) | Op::Print(_) => self.counts.one_by_one += weight,
                Op::Load(_) | Op::Store if self.is_scattered(data) => self.counts.scattered += weight,
                Op::Check(..) => {}
                _ => self.operation(data, weight),
            }
        }
    }

    fn operation(&mut self, inst: &InstData, weight: usize) {
        let value = if inst.op == Op::Store { inst.operands[2] } else { inst.results[0] };
        if self.is_varying(value) || inst.op == Op::Store {
            let ty = self.f.scalar(value);
            self.counts.vector_operations +=
                if inst.op.is_cheap() || inst.op.is_access() { weight } else { 8 * weight };
            if ty != Scalar::Bool {
                self.counts.by_size[ty.bytes().trailing_zeros() as usize] += weight;
            }
        }
    }

    fn is_varying(&self, value: trefoil_ir::Value) -> bool {
        self.shapes.shape(value) == Shape::Varying
    }

    fn is_scattered(&self, access: &InstData) -> bool {
        match self.f.expression(access.operands[0]) {
            Some((Op::Alloc(_), _)) if self.is_varying(access.operands[0]) => {
                !self.shapes.is_uniform(access.operands[1])
            }
            _ => self
                .shapes
                .access_stride(access)
                .is_none_or(|stride| stride.unsigned_abs() > MAX_SHUFFLED_STRIDE as u64),
        }
    }
}
