//! Constant bounds on integer values, which hold wherever the value is defined.

use std::collections::HashMap;
use trefoil_ir::{Binary, Compare, Function, InstData, Op, Scalar, Unary, Value};

/// No array has more elements: its bytes must fit an `isize`.
const MAX_LENGTH: i128 = i64::MAX as i128;

/// The numbers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The least.
    pub low: i128,
    /// The greatest.
    pub high: i128,
}

impl Range {
    /// All values of an integer type.
    pub fn of_type(ty: Scalar) -> Self {
        Self { low: ty.min_int(), high: ty.max_int() }
    }

    /// Whether the type can hold all of these.
    pub fn fits(self, ty: Scalar) -> bool {
        ty.min_int() <= self.low && self.high <= ty.max_int()
    }

    /// The distance from the least to the greatest.
    pub fn width(self) -> i128 {
        self.high - self.low
    }

    /// The answer, if it is the same for all numbers of both ranges.
    pub fn compare(self, op: Compare, other: Self) -> Option<bool> {
        match op {
            Compare::Lt if self.high < other.low => Some(true),
            Compare::Lt if self.low >= other.high => Some(false),
            Compare::Eq if self.high < other.low || other.high < self.low => Some(false),
            Compare::Lt | Compare::Eq => None,
            Compare::Gt => other.compare(Compare::Lt, self),
            Compare::Ne | Compare::Ge | Compare::Le => self.compare(op.negated(), other).map(|holds| !holds),
        }
    }

    /// What an operation on integers of this type gives if nothing wraps, where that is known.
    pub fn of_binary(op: Binary, ty: Scalar, a: Self, b: Self) -> Option<Self> {
        let natural = |range: Self| (range.low >= 0).then_some(range.high);
        let up_to = |high| Self { low: 0, high };
        let is_count = b.low >= 0 && b.high < ty.bits().into();
        match op {
            Binary::Add => a.corners(b, i128::checked_add),
            Binary::Sub => a.corners(b, i128::checked_sub),
            Binary::Mul => a.corners(b, i128::checked_mul),
            Binary::Min => a.corners(b, |a, b| Some(a.min(b))),
            Binary::Max => a.corners(b, |a, b| Some(a.max(b))),
            Binary::Shl if is_count => a.corners(b, |a, b| a.checked_mul(1 << b)),
            Binary::Shr if is_count => a.corners(b, |a, b| Some(a >> b)),
            Binary::Div if b.low > 0 => a.corners(b, i128::checked_div),
            Binary::Div if b.low == 0 => Some(a.hull(up_to(0))),
            Binary::Shr => Some(a.hull(up_to(0))),
            Binary::Rem => {
                let most = (b.high.abs().max(b.low.abs()) - 1).max(0);
                Some(Self { low: a.low.clamp(-most, 0), high: a.high.clamp(0, most) })
            }
            Binary::And => natural(a).into_iter().chain(natural(b)).min().map(up_to),
            Binary::Or | Binary::Xor => {
                Some(up_to((natural(a)?.max(natural(b)?) as u128 + 1).next_power_of_two() as i128 - 1))
            }
            _ => None,
        }
    }

    /// The least range that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// For operations that are monotonic in each operand.
    fn corners(self, other: Self, op: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let at = |a, b| op(a, b).map(|corner| Self { low: corner, high: corner });
        let (a, b) = (self, other);
        Some(at(a.low, b.low)?.hull(at(a.low, b.high)?).hull(at(a.high, b.low)?).hull(at(a.high, b.high)?))
    }
}

/// The range of each integer value of a function.
#[derive(Default)]
pub struct Ranges(HashMap<Value, Range>);

impl Ranges {
    /// Analyses a whole function.
    pub fn new(f: &Function) -> Self {
        let mut ranges = Self::default();
        for inst in f.walk(f.body) {
            let inst = &f[inst];
            match inst.op {
                Op::For | Op::Parallel(_) => {
                    ranges.note_index(f, f[inst.regions[0]].params[0], [inst.operands[0], inst.operands[1]]);
                }
                _ => ranges.note(f, inst),
            }
        }
        ranges
    }

    /// The range of an integer or `bool`.
    pub fn of(&self, f: &Function, value: Value) -> Range {
        match f.int_constant(value) {
            Some(constant) => Range { low: constant, high: constant },
            None => self.0.get(&value).copied().unwrap_or_else(|| Range::of_type(f.scalar(value))),
        }
    }

    /// Takes in the index of a loop, for a function that is still being built.
    pub fn note_index(&mut self, f: &Function, index: Value, [start, end]: [Value; 2]) {
        let low = self.of(f, start).low;
        self.0.insert(index, Range { low, high: low.max(self.of(f, end).high - 1) });
    }

    /// Takes in an instruction, for a function that is still being built.
    pub fn note(&mut self, f: &Function, inst: &InstData) {
        if let [result] = inst.results[..]
            && !f.ty(result).is_array()
            && f.scalar(result).is_int()
            && let Some(range) = self.derive(f, inst).filter(|range| range.fits(f.scalar(result)))
        {
            self.0.insert(result, range);
        }
    }

    fn derive(&self, f: &Function, inst: &InstData) -> Option<Range> {
        let operand = |at: usize| self.of(f, inst.operands[at]);
        let ty = f.scalar(inst.results[0]);
        match inst.op {
            Op::Len => {
                Some(Range { low: 0, high: MAX_LENGTH / i128::from(f.scalar(inst.operands[0]).bytes()) })
            }
            Op::Select => Some(operand(1).hull(operand(2))),
            Op::Cast(_) if !f.scalar(inst.operands[0]).is_float() => Some(operand(0)),
            Op::Unary(Unary::CountOnes | Unary::LeadingZeros | Unary::TrailingZeros) => {
                Some(Range { low: 0, high: ty.bits().into() })
            }
            Op::Unary(Unary::Abs) => Some(Range { low: 0, high: operand(0).high.max(-operand(0).low) }),
            Op::Unary(Unary::Neg) => Some(Range { low: -operand(0).high, high: -operand(0).low }),
            Op::Binary(op) => Range::of_binary(op, ty, operand(0), operand(1)),
            _ => None,
        }
    }
}
