//! The forms of a function's integers and truth values.

use super::forms::{Form, Knowledge};
use crate::analysis::Range;
use trefoil_ir::{Binary, Compare, Constant, Function, InstData, Op, Scalar, Unary, Value, eval};

/// How far a condition is taken apart into `&`, `|` and `!`.
const MAX_LOGIC_DEPTH: u32 = 6;

pub struct Numbers<'a> {
    f: &'a Function,
    pub knowledge: Knowledge,
    /// What each value is, modulo the size of its type.
    congruent: Vec<Option<Form>>,
    /// An unknown for each value that has no such form, or one that may wrap.
    opaque: Vec<Option<Form>>,
}

/// What a value may be in one of several cases.
pub struct Case {
    congruent: Form,
    range: Range,
}

impl<'a> Numbers<'a> {
    pub fn new(f: &'a Function) -> Self {
        let none = || vec![None; f.value_count()];
        Self { f, knowledge: Knowledge::default(), congruent: none(), opaque: none() }
    }

    pub fn is_number(&self, value: Value) -> bool {
        !self.f.ty(value).is_array() && !self.f.scalar(value).is_float()
    }

    pub fn bind(&mut self, value: Value, form: Option<Form>) {
        self.congruent[value.as_u32() as usize] = form;
    }

    /// A form that differs from the value by a multiple of the size of its type.
    pub fn congruent(&mut self, value: Value) -> Form {
        let known = self.congruent[value.as_u32() as usize].clone();
        let form = known.or_else(|| self.f.int_constant(value).map(Form::from));
        match (form, self.f.scalar(value)) {
            (None, _) => self.opaque(value),
            (Some(form), Scalar::Bool) => form,
            // Adding the greatest unsigned number is subtracting one.
            (Some(form), ty) => {
                let spare_bits = i128::BITS - ty.bits();
                Form { constant: form.constant << spare_bits >> spare_bits, ..form }
            }
        }
    }

    /// A form that equals the value.
    pub fn exact(&mut self, value: Value) -> Form {
        let (form, all) = (self.congruent(value), Range::of_type(self.f.scalar(value)));
        let (range, modulus) = (self.knowledge.range(&form), all.high - all.low + 1);
        let excess = (range.low - all.low) & -modulus;
        if range.high - excess <= all.high { form.shifted(-excess) } else { self.opaque(value) }
    }

    pub fn range(&mut self, value: Value) -> Range {
        let form = self.exact(value);
        self.knowledge.range(&form)
    }

    fn opaque(&mut self, value: Value) -> Form {
        let any = || self.knowledge.any(Range::of_type(self.f.scalar(value)));
        self.opaque[value.as_u32() as usize].get_or_insert_with(any).clone()
    }

    pub fn truth(&mut self, condition: Value) -> Option<bool> {
        let Range { low, high } = self.range(condition);
        (low == high).then_some(low != 0)
    }

    /// Takes it that a condition has this outcome. Says whether that may be so.
    pub fn assume(&mut self, condition: Value, outcome: bool) -> bool {
        self.assume_within(condition, outcome, MAX_LOGIC_DEPTH)
    }

    fn assume_within(&mut self, condition: Value, outcome: bool, depth: u32) -> bool {
        if let Some(truth) = self.truth(condition) {
            return truth == outcome;
        }
        let f = self.f;
        let mut part =
            |part: Value, outcome: bool| depth == 0 || self.assume_within(part, outcome, depth - 1);
        let is_ruled_out = |arm: Value| f.int_constant(arm) == Some((!outcome).into());
        match f.expression(condition) {
            Some((Op::Unary(Unary::Not), &[x])) => part(x, !outcome),
            Some((Op::Binary(Binary::And), &[a, b])) if outcome => part(a, true) && part(b, true),
            Some((Op::Binary(Binary::Or), &[a, b])) if !outcome => part(a, false) && part(b, false),
            Some((Op::Select, &[test, a, b])) if is_ruled_out(b) => part(test, true) && part(a, outcome),
            Some((Op::Select, &[test, a, b])) if is_ruled_out(a) => part(test, false) && part(b, outcome),
            Some((&Op::Compare(op), &[a, b])) if self.is_number(a) => {
                let op = if outcome { op } else { op.negated() };
                self.difference(a, b).is_none_or(|difference| self.assume_sign(op, difference))
            }
            _ => true,
        }
    }

    /// Takes it that a form compares so with zero.
    fn assume_sign(&mut self, op: Compare, form: Form) -> bool {
        let range = self.knowledge.range(&form);
        let mut natural = |sign: i128, least: i128| {
            form.times(sign).is_none_or(|form| self.knowledge.assume_natural(form.shifted(-least)))
        };
        match op {
            Compare::Lt => natural(-1, 1),
            Compare::Le => natural(-1, 0),
            Compare::Gt => natural(1, 1),
            Compare::Ge => natural(1, 0),
            Compare::Eq => natural(1, 0) && natural(-1, 0),
            Compare::Ne if range.low == 0 => natural(1, 1),
            Compare::Ne if range.high == 0 => natural(-1, 1),
            Compare::Ne => true,
        }
    }

    fn difference(&mut self, a: Value, b: Value) -> Option<Form> {
        self.exact(a).minus(&self.exact(b))
    }

    /// Runs `look` under the assumption, unless that cannot hold.
    pub fn supposing<T>(
        &mut self,
        condition: Value,
        outcome: bool,
        look: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let mark = self.knowledge.mark();
        let seen = self.assume(condition, outcome).then(|| look(self));
        self.knowledge.forget_since(mark);
        seen
    }

    pub fn case(&mut self, value: Value) -> Option<Case> {
        self.is_number(value).then(|| Case { congruent: self.congruent(value), range: self.range(value) })
    }

    /// A value that is one of two, of which either may be impossible.
    pub fn either(&mut self, cases: [Option<Case>; 2]) -> Option<Form> {
        match cases {
            [Some(a), Some(b)] if a.congruent != b.congruent => {
                let (a, b) = (a.range, b.range);
                Some(self.knowledge.any(Range { low: a.low.min(b.low), high: a.high.max(b.high) }))
            }
            [a, b] => a.or(b).map(|case| case.congruent),
        }
    }

    /// The result of a pure instruction that gives a number, if anything is known of it.
    pub fn derive(&mut self, inst: &InstData) -> Option<Form> {
        let (f, x) = (self.f, &inst.operands[..]);
        if !x.iter().all(|&operand| self.is_number(operand)) {
            return None;
        }
        let constant =
            |&operand: &Value| Some(Constant::int(f.scalar(operand), self.congruent(operand).as_constant()?));
        let constants: Option<smallvec::SmallVec<[Constant; 3]>> = x.iter().map(constant).collect();
        if let Some(result) = constants.and_then(|constants| eval::pure(&inst.op, &constants)) {
            return Some(result.as_int().into());
        }
        match inst.op {
            Op::Cast(to) if to.bits() <= f.scalar(x[0]).bits() => Some(self.congruent(x[0])),
            Op::Cast(_) => Some(self.exact(x[0])),
            Op::Bitcast(_) => Some(self.congruent(x[0])),
            Op::Unary(op) => self.unary(op, x[0]),
            Op::Binary(op) => self.binary(op, x[0], x[1]),
            Op::Compare(op) => self.compare(op, x[0], x[1]).map(|holds| i128::from(holds).into()),
            Op::Select => {
                let cases = [(true, x[1]), (false, x[2])]
                    .map(|(outcome, arm)| self.supposing(x[0], outcome, |this| this.case(arm)).flatten());
                self.either(cases)
            }
            _ => None,
        }
    }

    fn compare(&mut self, op: Compare, a: Value, b: Value) -> Option<bool> {
        let difference = self.difference(a, b)?;
        let Range { low, high } = self.knowledge.range(&difference);
        let surely = |op| match op {
            Compare::Lt => high < 0,
            Compare::Le => high <= 0,
            Compare::Gt => low > 0,
            Compare::Ge => low >= 0,
            Compare::Eq => low == 0 && high == 0,
            Compare::Ne => low > 0 || high < 0,
        };
        [(op, true), (op.negated(), false)].into_iter().find(|&(op, _)| surely(op)).map(|(_, holds)| holds)
    }

    fn unary(&mut self, op: Unary, x: Value) -> Option<Form> {
        let ty = self.f.scalar(x);
        match op {
            Unary::Neg => self.congruent(x).times(-1),
            Unary::Not => Form::from(if ty == Scalar::Bool { 1 } else { -1 }).minus(&self.congruent(x)),
            Unary::Abs => match self.range(x) {
                Range { low: 0.., .. } => Some(self.congruent(x)),
                Range { high: ..=0, .. } => self.congruent(x).times(-1),
                Range { low, high } => Some(self.between([0, high.max(-low)])),
            },
            _ => Some(self.between([0, ty.bits().into()])),
        }
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Option<Form> {
        let (ty, [x, y]) = (self.f.scalar(a), [a, b].map(|operand| self.congruent(operand)));
        let shift = y.as_constant().map(|count| 1i128 << count.rem_euclid(ty.bits().into()));
        let linear = match op {
            Binary::Add => x.plus(1, &y),
            Binary::Sub => x.minus(&y),
            Binary::Mul => y.as_constant().and_then(|y| x.times(y)).or_else(|| y.times(x.as_constant()?)),
            Binary::Shl => x.times(shift?),
            _ => None,
        };
        if linear.is_some() {
            return linear;
        }
        let ranges @ [p, q] = [self.range(a), self.range(b)];
        let is_natural = p.low >= 0 && q.low >= 0;
        match op {
            Binary::Add => self.at_corners(ranges, i128::checked_add),
            Binary::Sub => self.at_corners(ranges, i128::checked_sub),
            Binary::Mul => {
                self.at_corners(ranges, |a, b| a.checked_mul(b).filter(|c| c.unsigned_abs() < 1 << 66))
            }
            Binary::Min | Binary::Max => {
                match [(a, b), (b, a)].map(|(a, b)| self.compare(Compare::Le, a, b)) {
                    [Some(true), _] => Some(if op == Binary::Min { x } else { y }),
                    [_, Some(true)] => Some(if op == Binary::Min { y } else { x }),
                    _ => self
                        .at_corners(ranges, |a, b| Some(if op == Binary::Min { a.min(b) } else { a.max(b) })),
                }
            }
            Binary::Div if q.low > 0 => self.at_corners(ranges, i128::checked_div),
            Binary::Shr => {
                shift.map(|divisor| self.between([p.low, p.high].map(|end| end.div_euclid(divisor))))
            }
            Binary::Rem if p.low >= 0 && q.low > 0 && q.low == q.high => Some(self.modulo(a, q.low)),
            Binary::Rem => {
                let most = (q.high.max(-q.low) - 1).max(0);
                Some(self.between([p.low.clamp(-most, 0), p.high.clamp(0, most)]))
            }
            Binary::And if q.low == q.high && (q.low as u128).wrapping_add(1).is_power_of_two() => {
                Some(self.modulo(a, q.low + 1))
            }
            Binary::And => {
                let most = ranges.iter().filter(|range| range.low >= 0).map(|range| range.high).min()?;
                let least = if ty == Scalar::Bool { p.low & q.low } else { 0 };
                Some(self.between([least, most]))
            }
            Binary::Or | Binary::Xor if is_natural => {
                let all_ones = (p.high.max(q.high) as u128 + 1).next_power_of_two() as i128 - 1;
                let least = if op == Binary::Or { p.low.max(q.low) } else { 0 };
                Some(self.between([least, all_ones.min(p.high + q.high)]))
            }
            _ => None,
        }
    }

    /// The remainder that is not negative.
    fn modulo(&mut self, value: Value, divisor: i128) -> Form {
        let Range { low, high } = self.range(value);
        match [low, high].map(|end| end.div_euclid(divisor)) {
            [first, last] if first == last => self.exact(value).shifted(-first * divisor),
            _ => self.between([0, divisor - 1]),
        }
    }

    /// For an operation that only rises or only falls in each operand, while the other stays.
    fn at_corners(&mut self, [p, q]: [Range; 2], op: impl Fn(i128, i128) -> Option<i128>) -> Option<Form> {
        Some(self.between([op(p.low, q.low)?, op(p.low, q.high)?, op(p.high, q.low)?, op(p.high, q.high)?]))
    }

    fn between<const N: usize>(&mut self, ends: [i128; N]) -> Form {
        let [low, high] = [i128::min, i128::max].map(|pick| ends.into_iter().fold(ends[0], pick));
        self.knowledge.any(Range { low, high })
    }
}
