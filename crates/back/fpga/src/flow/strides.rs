//! Estimates how indices move, by working them out for one typical iteration and for its neighbours.
//!
//! That sees through clamps, casts and wraps, which defeat the proofs in `Bounds`. It only ever shapes caches and
//! windows, which are right for any addresses.

use super::{Order, Pattern, routes::loops_around};
use trefoil_ir::{Constant, Function, Inst, Op, Region, Value, eval};

/// Loops nested more deeply count as still.
const MAX_DEPTH: u32 = 8;

/// Typical numbers: an index, the size of a dimension, and the length of an array.
const INDEX: i128 = 45;
const SIZE: i128 = 1013;
const LENGTH: i128 = 1 << 16;

/// A step of up to so many bytes goes along memory.
const NEAR: u64 = 32;

/// A stencil's rows lie no more than so many bytes to the side of each other.
const MAX_SKEW: u64 = 256;

/// Sample 0 is the typical iteration, and sample `n` the next one of the loops at the depth `n`.
pub struct Strides {
    samples: Vec<Vec<Option<Constant>>>,
}

impl Strides {
    pub fn new(f: &Function) -> Self {
        let sample = |moved: u32| {
            let mut values = vec![None; f.value_count()];
            for (at, &param) in (0..).zip(f.params()) {
                values[param.as_u32() as usize] = Some(Constant::int(f.scalar(param), SIZE + 38 * at));
            }
            sample_region(f, f.body, (0, moved), &mut values);
            values
        };
        let depth = f
            .walk(f.body)
            .filter(|&inst| f[inst].op.is_access())
            .map(|inst| loops_around(f, inst).count() as u32)
            .max();
        Self { samples: (0..=depth.unwrap_or(0).min(MAX_DEPTH)).map(sample).collect() }
    }

    /// The byte that an access touches in a sample.
    pub fn offset(&self, f: &Function, access: Inst, sample: u32) -> u64 {
        let values = self.samples.get(sample as usize).unwrap_or(&self.samples[0]);
        value(f, values, f[access].operands[1]).bits().wrapping_mul(f.accessed_type(&f[access]).bytes())
    }

    /// The bytes by which each loop around an access moves it, from the inside out.
    fn steps(&self, f: &Function, access: Inst) -> impl Iterator<Item = i64> {
        let step = move |depth| self.offset(f, access, depth).wrapping_sub(self.offset(f, access, 0)) as i64;
        (1..=loops_around(f, access).count() as u32).rev().map(step)
    }

    /// `is_swept` says that the innermost loop's iterations follow each other, with none of other outer items between.
    pub fn pattern(&self, f: &Function, load: Inst, is_swept: bool) -> Pattern {
        let steps: Vec<_> = self.steps(f, load).map(i64::unsigned_abs).collect();
        // Interleaved items make the next loop out as good as the innermost.
        let inner = &steps[..steps.len().min(if is_swept { 1 } else { 2 })];
        match inner.iter().copied().filter(|&step| step > 0).min() {
            Some(step) if step > NEAR => Pattern::Scattered,
            _ if is_swept && steps.iter().skip(1).all(|&step| step > NEAR) => Pattern::Stream,
            _ => Pattern::Reused,
        }
    }

    /// The same for a store. Among interleaved items, the next to store is that of the next loop out.
    pub fn order(&self, f: &Function, store: Inst, is_swept: bool) -> Order {
        let (steps, is_near) =
            (Vec::from_iter(self.steps(f, store)), |step: i64| step.unsigned_abs() <= NEAR);
        let leading = usize::from(!is_swept && steps.len() > 1);
        match steps.iter().copied().skip(leading).find(|&step| step != 0) {
            Some(step) if is_near(step) && step < 0 => Order::Backwards,
            Some(step) if !is_near(step) && steps.iter().any(|&step| step != 0 && is_near(step)) => {
                Order::Across
            }
            _ => Order::Forwards,
        }
    }

    /// Whether one of these loads reads a row that another read in the iteration before, of the loop around theirs.
    pub fn share_rows(&self, f: &Function, loads: &[Inst]) -> bool {
        let follows = |a: Inst| {
            let depth = loops_around(f, a).count() as u32;
            let (now, next) = (self.offset(f, a, 0), self.offset(f, a, depth.saturating_sub(1)));
            let is_there = |&b: &Inst| self.offset(f, b, 0).abs_diff(next) <= MAX_SKEW;
            depth > 1 && now.abs_diff(next) > MAX_SKEW && loads.iter().any(is_there)
        };
        loads.iter().take(64).any(|&load| follows(load))
    }
}

fn value(f: &Function, values: &[Option<Constant>], value: Value) -> Constant {
    f.constant(value)
        .or(values[value.as_u32() as usize])
        .unwrap_or_else(|| Constant::int(f.scalar(value), SIZE))
}

fn sample_region(f: &Function, region: Region, (depth, moved): (u32, u32), values: &mut [Option<Constant>]) {
    for inst in f[region].insts.iter().map(|&inst| &f[inst]) {
        let operands: Vec<_> = inst.operands.iter().map(|&operand| value(f, values, operand)).collect();
        let int = |value: Value, number: i128| Some(Constant::int(f.scalar(value), number));
        let results = match inst.op {
            Op::Len => vec![int(inst.results[0], LENGTH)],
            Op::Load(_) => vec![int(inst.results[0], (operands[1].as_int() % LENGTH * 7919 + 13) % 30011)],
            Op::If => {
                inst.regions.iter().for_each(|&arm| sample_region(f, arm, (depth, moved), values));
                let yields = &f[inst.regions[usize::from(operands[0].bits() == 0)]].yields;
                yields.iter().map(|&yielded| Some(value(f, values, yielded))).collect()
            }
            ref op if op.is_loop() => {
                // What a loop carries counts as a counter.
                for &param in &f[inst.regions[0]].params {
                    values[param.as_u32() as usize] =
                        int(param, INDEX + i128::from(6 * depth) + i128::from(depth + 1 == moved));
                }
                sample_region(f, inst.regions[0], (depth + 1, moved), values);
                Vec::new()
            }
            ref op if op.is_pure() && inst.results.iter().all(|&result| !f.ty(result).is_array()) => {
                vec![eval::pure(op, &operands)]
            }
            _ => Vec::new(),
        };
        inst.results
            .iter()
            .zip(results)
            .for_each(|(result, sample)| values[result.as_u32() as usize] = sample);
    }
}
