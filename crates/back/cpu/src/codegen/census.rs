//! Counts what one version of a parallel loop's body holds, and estimates its cost with and without lanes.

use super::{
    access::MAX_SHUFFLED_STRIDE,
    allocate::constant_bytes,
    interleave::{Record, record_and_offset},
    scattered::GATHERED_BYTES,
};
use crate::isa::Isa;
use std::collections::{BTreeMap, HashSet};
use trefoil_ir::{Function, InstData, Op, Region, Scalar, Value};
use trefoil_passes::analysis::{Lanes, Roots, Shape, is_free};

/// The trips assumed of an inner loop, and the most that a nest of them counts for.
const TRIPS: f64 = 8.0;
const MAX_WEIGHT: f64 = 512.0;

/// The cost of a scalar operation, where a vector one costs 1. More of them run at once.
const SCALAR: f64 = 0.6;

/// The cost of a division or a square root, and of a branch that may be mispredicted.
const SLOW: f64 = 8.0;

/// The costs for each lane of a gather or scatter: by one instruction or by loads, and by taking lanes out one by one.
const NATIVE_LANE: f64 = 1.25;
const EXTRACTED_LANE: f64 = 3.0;

/// The cost of loading a lane by itself, where iterations by themselves would overlap. In an inner loop they mostly wait.
const PICKED_LANE: f64 = 2.5;

/// The cost for each lane of taking its turn, as at an element that others may update too.
const LANE_IN_TURN: f64 = 4.5;

/// The cost of loading or storing a register, and shuffling it with others.
const SHUFFLED: f64 = 1.5;

/// The further instructions that a gather or a scatter counts as.
const SCATTERED_SIZE: usize = 8;

#[derive(Default)]
pub struct Census {
    /// The number of instructions.
    pub size: usize,
    /// The most varying values that one loop passes from trip to trip.
    pub carried: usize,
    pub varying_checks: usize,
    pub has_loop: bool,
    pub has_diverging_loop: bool,
    /// In each lane.
    pub local_bytes: u64,
    /// What a vector costs for each of its lanes, beside `by_vector`.
    pub by_lane: f64,
    by_vector: f64,
    /// The operations of one iteration by itself.
    alone: f64,
    /// The varying values of 1, 2, 4 and 8 bytes.
    by_size: [f64; 4],
}

impl Census {
    pub fn new(
        f: &Function,
        roots: &Roots,
        shapes: &Lanes,
        isa: Isa,
        body: Region,
        is_interior: bool,
    ) -> Self {
        let mut counter = Counter { f, roots, shapes, isa, is_interior, waste: 1.0, census: Self::default() };
        counter.region(body, 1.0);
        counter.census
    }

    pub fn lanes_pay(&self, width: u32) -> bool {
        let width = f64::from(width);
        self.by_vector * self.registers_per_value() as f64 + self.by_lane * width
            <= SCALAR * self.alone * width
    }

    /// A vector is one register of the commonest type.
    pub fn lane_bytes(&self) -> u32 {
        let present = (0..4).filter(|&size| self.by_size[size] > 0.0);
        1 << present.max_by(|&a, &b| self.by_size[a].total_cmp(&self.by_size[b])).unwrap_or(2)
    }

    /// The registers that a value takes on average. Wider types take several.
    pub fn registers_per_value(&self) -> usize {
        let registers =
            |size: usize| self.by_size[size] * f64::from(((1 << size) / self.lane_bytes()).max(1));
        let average = (0..4).map(registers).sum::<f64>() / self.by_size.iter().sum::<f64>();
        average.max(1.0).round() as usize
    }
}

struct Counter<'a> {
    f: &'a Function,
    roots: &'a Roots,
    shapes: &'a Lanes,
    isa: Isa,
    is_interior: bool,
    /// How many vectors run for each that is full of work.
    waste: f64,
    census: Census,
}

impl Counter<'_> {
    fn region(&mut self, region: Region, weight: f64) {
        let f = self.f;
        // For each record that is stored to, its stride and the number of stores.
        let mut records: BTreeMap<Record, (f64, f64)> = BTreeMap::new();
        for &inst in f[region].insts.iter().filter(|&&inst| !is_free(f, &f[inst])) {
            let data = &f[inst];
            self.census.size += 1;
            match (&data.op, self.stride(data)) {
                (Op::If, _) if matches!(f.expression(data.operands[0]), Some((Op::Interior, _))) => {
                    self.region(data.regions[usize::from(!self.is_interior)], weight);
                }
                (Op::If, _) => {
                    self.census.alone += if self.shapes.diverges(f, data) { SLOW * weight } else { weight };
                    data.regions.iter().for_each(|&arm| self.region(arm, weight));
                }
                (Op::Loop | Op::For, _) => self.inner_loop(data, weight),
                (Op::Alloc(_), _) => {
                    // Lanes can only interleave an array that meets no other.
                    let bytes = constant_bytes(f, inst).filter(|_| self.roots.is_alone(data.results[0]));
                    self.census.local_bytes =
                        self.census.local_bytes.saturating_add(bytes.unwrap_or(u64::MAX));
                }
                (Op::Accumulate(_), Some(1)) => {
                    self.add(weight, [2.0, 0.0, 2.0]);
                    self.note_size(data.operands[2], weight);
                }
                (Op::Accumulate(_) | Op::Print(_), _) => self.add(weight, [0.0, LANE_IN_TURN, 2.0]),
                (Op::Check(..), _) => {
                    self.census.varying_checks += usize::from(self.is_varying(data.operands[0]));
                    self.add(weight, [1.0, 0.0, 1.0]);
                }
                (Op::Store, Some(stride @ 2..=MAX_SHUFFLED_STRIDE)) => {
                    records.entry(record_and_offset(f, data).0).or_insert((stride as f64, 0.0)).1 += 1.0;
                    self.note_size(data.operands[2], weight);
                }
                (Op::Load(_) | Op::Store, stride) => self.access(data, stride, weight),
                _ if self.is_varying(data.results[0]) => {
                    let cost = if data.op.is_cheap() { 1.0 } else { SLOW };
                    self.add(weight, [cost, 0.0, cost]);
                    self.note_size(data.results[0], weight);
                }
                _ => self.add(weight, [0.25, 0.0, 0.25]),
            }
        }
        for (stride, stores) in records.into_values() {
            match stores < stride && !self.isa.has_mask_registers() {
                true => self.add(weight * stores, [0.0, EXTRACTED_LANE, 1.0]),
                false => self.add(weight, [SHUFFLED * stride, 0.0, stores]),
            }
        }
    }

    /// Adds the costs for a vector, for each of its lanes, and for one iteration by itself.
    fn add(&mut self, weight: f64, [by_vector, by_lane, alone]: [f64; 3]) {
        self.census.by_vector += self.waste * weight * by_vector;
        self.census.by_lane += self.waste * weight * by_lane;
        self.census.alone += weight * alone;
    }

    fn inner_loop(&mut self, inst: &InstData, weight: f64) {
        let used: HashSet<Value> = self.f.uses(inst.regions[0]).collect();
        let params = self.f[inst.regions[0]].params.iter();
        let carried = params.filter(|&&param| self.is_varying(param) && used.contains(&param)).count();
        self.census.carried = self.census.carried.max(carried);
        self.census.has_loop = true;
        self.census.has_diverging_loop |= self.shapes.diverges(self.f, inst);
        let weight = (TRIPS * weight).min(MAX_WEIGHT);
        self.add(weight, [1.0, 0.0, 1.0]);
        // Rows of different lengths keep about half the lanes busy.
        let is_ragged = inst.op == Op::For && inst.operands[..2].iter().any(|&bound| self.is_varying(bound));
        let outer = self.waste;
        self.waste = if is_ragged { 2.0 } else { outer };
        self.region(inst.regions[0], weight);
        self.waste = outer;
    }

    fn access(&mut self, access: &InstData, stride: Option<i64>, weight: f64) {
        let is_load = access.op != Op::Store;
        let is_quick = is_load
            || (self.isa.has_mask_registers() && self.f.accessed_type(access).bytes() >= GATHERED_BYTES);
        let [by_vector, by_lane] = match stride.map(i64::unsigned_abs) {
            Some(0) if is_load => return self.add(weight, [1.0, 0.0, 1.0]),
            Some(1) => [1.0, 0.0],
            Some(stride) if is_load && stride <= MAX_SHUFFLED_STRIDE as u64 => {
                [SHUFFLED * stride as f64, 0.0]
            }
            Some(0) if !self.is_varying(access.operands[2]) => [1.0, 0.0],
            None if is_load && weight == 1.0 && !self.isa.has_mask_registers() => [0.0, PICKED_LANE],
            _ => [0.0, if is_quick { NATIVE_LANE } else { EXTRACTED_LANE }],
        };
        self.add(weight, [by_vector, by_lane, 1.0]);
        self.census.size += if by_lane > 0.0 { SCATTERED_SIZE } else { (by_vector - 1.0) as usize };
        self.note_size(if is_load { access.results[0] } else { access.operands[2] }, weight);
    }

    fn note_size(&mut self, value: Value, weight: f64) {
        let ty = self.f.scalar(value);
        if ty != Scalar::Bool {
            self.census.by_size[ty.bytes().trailing_zeros() as usize] += weight;
        }
    }

    fn is_varying(&self, value: Value) -> bool {
        self.shapes.shape(value) == Shape::Varying
    }

    /// How far apart the lanes are, if this is an access and that is constant.
    fn stride(&self, inst: &InstData) -> Option<i64> {
        let &[array, index, ..] = &inst.operands[..] else { return None };
        match self.f.expression(array) {
            _ if !inst.op.is_access() => None,
            Some((Op::Alloc(_), _)) if self.is_varying(array) => self.shapes.is_uniform(index).then_some(1),
            _ => self.shapes.access_stride(inst),
        }
    }
}
