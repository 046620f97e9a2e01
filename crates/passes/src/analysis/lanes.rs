//! How each value in a parallel loop differs between iterations that run side by side.
//!
//! Lanes run in step: all that are still in an inner loop are on the same trip of it. So a counter
//! is uniform inside such a loop even when lanes leave at different times, and varies only after it.

use super::Ranges;
use std::collections::HashMap;
use trefoil_ir::{Binary, Constant, Function, Inst, InstData, Op, Region, Scalar, Unary, Value};

/// How a value differs between the lanes that compute it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in all.
    Uniform,
    /// An integer that grows by this much from each lane to the next, wrapping in its type.
    Linear(i64),
    /// Anything.
    Varying,
}

impl Shape {
    /// The growth from lane to lane, where it is constant.
    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Uniform => Some(0),
            Self::Linear(stride) => Some(stride),
            Self::Varying => None,
        }
    }

    fn strided(ty: Scalar, stride: Option<i64>) -> Self {
        let unused = 64 - ty.bits();
        match stride.map(|stride| stride << unused >> unused) {
            Some(0) => Self::Uniform,
            Some(stride) => Self::Linear(stride),
            None => Self::Varying,
        }
    }

    fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::Varying }
    }
}

/// The shapes of the values in one parallel loop. The default has all uniform: a single lane.
#[derive(Default)]
pub struct Lanes(HashMap<Value, Shape>);

impl Lanes {
    /// Analyses a `Parallel`. Each lane runs the loops inside it by itself.
    pub fn new(f: &Function, ranges: &Ranges, parallel: Inst) -> Self {
        Self::along(f, ranges, f[f[parallel].regions[0]].params[0])
    }

    /// Analyses the region that has this parameter, for lanes that differ by 1 in it and in no other.
    pub fn along(f: &Function, ranges: &Ranges, index: Value) -> Self {
        Self::with_strides(f, ranges, f.region_of(index), &[(index, 1)])
    }

    /// Analyses a region, for lanes that differ by so much in some of its parameters and in no other.
    pub fn with_strides(f: &Function, ranges: &Ranges, body: Region, strides: &[(Value, i64)]) -> Self {
        let mut analysis = Analysis { f, ranges, lanes: Self::default(), changed: true };
        analysis.lanes.0.extend(
            strides.iter().map(|&(param, stride)| (param, Shape::strided(f.scalar(param), Some(stride)))),
        );
        // One sweep over all loops at once keeps deep nests from taking exponential time.
        while std::mem::take(&mut analysis.changed) {
            analysis.region(body);
        }
        analysis.lanes
    }

    /// A value's shape.
    pub fn shape(&self, value: Value) -> Shape {
        self.0.get(&value).copied().unwrap_or(Shape::Uniform)
    }

    /// Whether a value is the same in all lanes.
    pub fn is_uniform(&self, value: Value) -> bool {
        self.shape(value) == Shape::Uniform
    }

    /// Whether lanes may take different paths through an `If`, `Loop` or `For`.
    pub fn diverges(&self, f: &Function, inst: &InstData) -> bool {
        let stops_together = || self.is_uniform(f[inst.regions[0]].yields[0]);
        match inst.op {
            Op::If => !self.is_uniform(inst.operands[0]),
            Op::Loop => !stops_together(),
            Op::For => !(stops_together() && inst.operands[..2].iter().all(|&bound| self.is_uniform(bound))),
            _ => false,
        }
    }

    /// How many elements apart the lanes of an access are, where that is constant.
    pub fn access_stride(&self, access: &InstData) -> Option<i64> {
        self.shape(access.operands[1]).stride().filter(|_| self.is_uniform(access.operands[0]))
    }
}

struct Analysis<'a> {
    f: &'a Function,
    ranges: &'a Ranges,
    lanes: Lanes,
    changed: bool,
}

impl Analysis<'_> {
    fn region(&mut self, region: Region) {
        let f = self.f;
        for &inst in &f[region].insts {
            let inst = &f[inst];
            match inst.op {
                Op::If => self.branch(inst),
                Op::Loop | Op::For => self.sequential_loop(inst),
                Op::Parallel(_) => {
                    self.index(inst);
                    self.region(inst.regions[0]);
                    inst.results.iter().for_each(|&result| self.meet(result, Shape::Varying));
                }
                _ => inst.results.iter().for_each(|&result| self.meet(result, self.derive(inst, result))),
            }
        }
    }

    fn branch(&mut self, inst: &InstData) {
        inst.regions.iter().for_each(|&arm| self.region(arm));
        let diverges = self.lanes.diverges(self.f, inst);
        for (at, &result) in inst.results.iter().enumerate() {
            let [then, otherwise] = [0, 1].map(|arm| self.lanes.shape(self.f[inst.regions[arm]].yields[at]));
            self.meet(result, if diverges { Shape::Varying } else { then.join(otherwise) });
        }
    }

    /// A lane that is off may start anywhere, so only the index of a common start has a pattern.
    fn index(&mut self, of_loop: &InstData) {
        let (index, start) = (self.f[of_loop.regions[0]].params[0], self.lanes.shape(of_loop.operands[0]));
        self.meet(index, if start == Shape::Uniform { start } else { Shape::Varying });
    }

    fn sequential_loop(&mut self, inst: &InstData) {
        let body = &self.f[inst.regions[0]];
        let carried = inst.results.len();
        let params = &body.params[body.params.len() - carried..];
        if inst.op == Op::For {
            self.index(inst);
        }
        for (&param, &initial) in params.iter().zip(&inst.operands[inst.operands.len() - carried..]) {
            self.meet(param, self.lanes.shape(initial));
        }
        self.region(inst.regions[0]);
        let diverges = self.lanes.diverges(self.f, inst);
        for ((&param, &next), &result) in params.iter().zip(&body.yields[1..]).zip(&inst.results) {
            self.meet(param, self.lanes.shape(next));
            self.meet(result, if diverges { Shape::Varying } else { self.lanes.shape(param) });
        }
    }

    /// A value keeps the first shape found for it, or else varies. So the sweeps end.
    fn meet(&mut self, value: Value, shape: Shape) {
        let known = self.lanes.0.get(&value).copied();
        let met = known.map_or(shape, |known| known.join(shape));
        self.changed |= known.is_some_and(|known| known != met);
        self.lanes.0.insert(value, met);
    }

    fn derive(&self, inst: &InstData, result: Value) -> Shape {
        let (f, operands) = (self.f, &inst.operands);
        if matches!(inst.op, Op::Alloc(_)) {
            return Shape::Varying;
        }
        // A back end runs interior iterations apart from the others.
        if inst.op == Op::Interior || operands.iter().all(|&operand| self.lanes.is_uniform(operand)) {
            return Shape::Uniform;
        }
        let ty = f.scalar(result);
        let stride = |at: usize| self.lanes.shape(operands[at]).stride();
        let constant = |at: usize| f.constant(operands[at]).map(Constant::bits);
        let linear = || match inst.op {
            Op::Binary(Binary::Add) => Some(stride(0)?.wrapping_add(stride(1)?)),
            Op::Binary(Binary::Sub) => Some(stride(0)?.wrapping_sub(stride(1)?)),
            Op::Binary(Binary::Mul) => Some(stride(0)?.wrapping_mul(constant(1)? as i64)),
            Op::Binary(Binary::Shl) => Some(stride(0)? << (constant(1)? % u64::from(ty.bits()))),
            Op::Unary(Unary::Neg) => Some(stride(0)?.wrapping_neg()),
            Op::Select if self.lanes.is_uniform(operands[0]) => stride(1).filter(|_| stride(1) == stride(2)),
            Op::Cast(_) => stride(0).filter(|&stride| {
                ty.bits() <= f.scalar(operands[0]).bits() || self.never_wraps(operands[0], stride)
            }),
            _ => None,
        };
        if ty.is_int() && !f.ty(result).is_array() { Shape::strided(ty, linear()) } else { Shape::Varying }
    }

    /// Wrapping between two lanes would be a jump across nearly the whole type.
    fn never_wraps(&self, value: Value, stride: i64) -> bool {
        self.ranges.of(self.f, value).width() + i128::from(stride).abs() < 1 << self.f.scalar(value).bits()
    }
}
