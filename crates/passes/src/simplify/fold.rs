//! Algebra: each rule replaces a pure operation by a simpler one with the same result.
//!
//! The rules also keep one form for equal things. Constants stand on the right, and an added
//! constant stands outermost, where addresses and bounds can absorb it.

use super::Simplifier;
use smallvec::SmallVec;
use trefoil_ir::{Binary, Compare, Constant, Op, Scalar, Unary, Value, eval};

/// The longest chain of selects that a cast is moved into.
const MAX_CHOICES: usize = 16;

impl Simplifier<'_> {
    /// A simpler value for the operation, if a rule applies.
    pub(super) fn fold(&mut self, op: &Op, operands: &[Value]) -> Option<Value> {
        let constants: Option<SmallVec<[Constant; 3]>> =
            operands.iter().map(|&value| self.constant(value)).collect();
        if *op != Op::Interior
            && let Some(result) = constants.and_then(|constants| eval::pure(op, &constants))
        {
            return Some(self.rewriter.new.literal(result));
        }
        match (op, operands) {
            (&Op::Unary(op), &[x]) => self.fold_unary(op, x),
            (&Op::Binary(op), &[a, b]) if self.scalar(a).is_float() => self.fold_float(op, a, b),
            (&Op::Binary(op), &[a, b]) => self.fold_int(op, a, b),
            (&Op::Compare(op), &[a, b]) => self.fold_compare(op, a, b),
            (Op::Select, &[condition, a, b]) => self.fold_select(condition, a, b),
            (&Op::Cast(to), &[x]) => self.fold_cast(to, x),
            (&Op::Bitcast(to), &[x]) => match self.expression(x) {
                _ if self.scalar(x) == to => Some(x),
                _ if to.is_int() && self.scalar(x).is_int() => Some(self.pure(Op::Cast(to), &[x])),
                Some((Op::Bitcast(_), inner)) => Some(self.pure(Op::Bitcast(to), &inner)),
                _ => None,
            },
            (Op::Len, &[array]) => match self.expression(array)? {
                (Op::Alloc(_), length) => Some(length[0]),
                (Op::Table(table), _) => {
                    Some(self.rewriter.new.literal(table.bytes.len() as u64 / table.element.bytes()))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// The element of a table at a constant index.
    pub(super) fn table_element(&mut self, ty: Scalar, operands: &[Value]) -> Option<Value> {
        let (Op::Table(table), _) = self.expression(operands[0])? else { return None };
        let index = usize::try_from(self.int(operands[1])?).ok()?;
        let bytes = table.bytes.chunks_exact(ty.bytes() as usize).nth(index)?;
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let bits = if ty == Scalar::Bool { u64::from(bits != 0) } else { bits };
        Some(self.rewriter.new.literal(Constant::from_bits(ty, bits)))
    }

    fn fold_unary(&mut self, op: Unary, x: Value) -> Option<Value> {
        match (op, self.expression(x)?) {
            (Unary::Not | Unary::Neg, (Op::Unary(inner), operands)) if inner == op => Some(operands[0]),
            (Unary::Not, (Op::Compare(inner), operands))
                if !self.scalar(operands[0]).is_float() || matches!(inner, Compare::Eq | Compare::Ne) =>
            {
                Some(self.pure(Op::Compare(inner.negated()), &operands))
            }
            _ => None,
        }
    }

    fn fold_int(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let ty = self.scalar(a);
        let commutes = op.identity(ty).is_some();
        if commutes && self.stands_right_of(a, b) {
            return Some(self.binary(op, b, a));
        }
        let [range_a, range_b] = [a, b].map(|value| self.ranges.of(&self.rewriter.new, value));
        let all_ones = Constant::int(ty, -1).as_int();
        match (op, self.int(b)) {
            _ if commutes && self.constant(b) == op.identity(ty) => Some(a),
            (Sub | Shl | Shr, Some(0)) | (Div, Some(1)) => Some(a),
            (Mul | And, Some(0)) => Some(b),
            (Or, Some(mask)) if mask == all_ones => Some(b),
            (Xor, Some(mask)) if mask == all_ones => Some(self.pure(Op::Unary(Unary::Not), &[a])),
            (And | Or | Min | Max, _) if a == b => Some(a),
            (Sub | Xor, _) if a == b => Some(self.rewriter.new.int(ty, 0)),
            (Rem, Some(1)) => Some(self.rewriter.new.int(ty, 0)),
            (Min | Max, _) if range_a.high <= range_b.low => Some(if op == Min { a } else { b }),
            (Min | Max, _) if range_b.high <= range_a.low => Some(if op == Min { b } else { a }),
            (Rem, _) if range_a.low >= 0 && range_a.high < range_b.low => Some(a),
            (And, Some(mask)) if range_a.low >= 0 && range_a.high <= mask && (mask + 1).count_ones() == 1 => {
                Some(a)
            }
            (And, Some(mask)) if self.masked_extension(a, mask).is_some() => {
                let narrow = self.masked_extension(a, mask)?;
                let bits = self.pure(Op::Cast(self.scalar(narrow).unsigned()), &[narrow]);
                Some(self.pure(Op::Cast(ty), &[bits]))
            }
            (Sub, Some(constant)) => Some(self.binary_int(Add, a, -constant)),
            (Div | Rem, Some(divisor @ 1..)) if range_a.low >= 0 && divisor.count_ones() == 1 => {
                Some(match op {
                    Div => self.binary_int(Shr, a, divisor.trailing_zeros().into()),
                    _ => self.binary_int(And, a, divisor - 1),
                })
            }
            (_, Some(_)) if commutes => {
                let [x, inner] = self.operands_of(op, a).filter(|&[_, inner]| self.int(inner).is_some())?;
                let both = self.binary(op, inner, b);
                Some(self.binary(op, x, both))
            }
            (Add | Sub, None) => self.fold_sum(op, a, b),
            _ => None,
        }
    }

    /// The integer that a value was widened from, if a mask keeps just its bits, as in Java's `b & 255`.
    fn masked_extension(&self, value: Value, mask: i128) -> Option<Value> {
        let (Op::Cast(to), source) = self.expression(value)? else { return None };
        let narrow = self.scalar(source[0]);
        (narrow.is_int() && narrow.bits() < to.bits() && mask == narrow.unsigned().max_int())
            .then_some(source[0])
    }

    fn fold_sum(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        if op == Binary::Sub
            && let Some([x, y]) = self.operands_of(Binary::Add, a)
            && (x == b || y == b)
        {
            return Some(if x == b { y } else { x });
        }
        if op == Binary::Sub
            && let Some(difference) = self.rows_apart(a, b)
        {
            return Some(difference);
        }
        if op == Binary::Add
            && let Some(dividend) = self.reassembled(a, b).or_else(|| self.reassembled(b, a))
        {
            return Some(dividend);
        }
        let plus_constant =
            |value| self.operands_of(Binary::Add, value).filter(|&[_, last]| self.int(last).is_some());
        let (sum, outer, constant) = match (plus_constant(a), plus_constant(b)) {
            (Some([x, constant]), _) => ([x, b], Binary::Add, constant),
            (_, Some([y, constant])) => ([a, y], op, constant),
            _ => return None,
        };
        let sum = self.binary(op, sum[0], sum[1]);
        Some(self.binary(outer, sum, constant))
    }

    /// `k * n`, if the two are `(i + k) * n` and `i * n`. That is the length of `x[i * n..(i + 1) * n]`.
    fn rows_apart(&mut self, end: Value, start: Value) -> Option<Value> {
        let ([a, b], [c, d]) = (self.operands_of(Binary::Mul, end)?, self.operands_of(Binary::Mul, start)?);
        let (rows, n) = [(a, b), (b, a)].into_iter().find_map(|(later, n)| {
            let i = if d == n { c } else { Some(d).filter(|_| c == n)? };
            let [x, y] = self.operands_of(Binary::Add, later)?;
            Some((if x == i { y } else { Some(x).filter(|_| y == i)? }, n))
        })?;
        Some(self.binary(Binary::Mul, rows, n))
    }

    /// `i`, if the two are `i / n * n` and `i % n` for an `n` that is not zero.
    fn reassembled(&mut self, rows: Value, column: Value) -> Option<Value> {
        let [i, n] = self.operands_of(Binary::Rem, column)?;
        let [x, y] = self.operands_of(Binary::Mul, rows)?;
        let quotient = if y == n { x } else { Some(y).filter(|_| x == n)? };
        self.operands_of(Binary::Div, quotient).filter(|&operands| operands == [i, n])?;
        let zero = self.rewriter.new.int(self.scalar(n), 0);
        let is_divisor = self.pure(Op::Compare(Compare::Ne), &[n, zero]);
        (self.int(is_divisor) == Some(1)).then_some(i)
    }

    fn fold_float(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        let ty = self.scalar(a);
        let is_sum_or_product = matches!(op, Binary::Add | Binary::Mul);
        if is_sum_or_product && self.stands_right_of(a, b) {
            return Some(self.binary(op, b, a));
        }
        let constant = self.constant(b);
        let is_fast = self.rewriter.new.fast;
        match op {
            _ if constant.is_some() && constant == op.identity(ty) => Some(a),
            _ if self.constant(a).is_some() && self.constant(a) == op.identity(ty) => Some(b),
            Binary::Sub if constant == Some(Constant::float(ty, 0.0)) => Some(a),
            Binary::Div if self.constant(a) != Some(Constant::float(ty, 1.0)) => {
                // A reciprocal is exact for a power of two. Otherwise it must be allowed, and pay.
                let reciprocal =
                    constant.map(|divisor| Constant::float(ty, 1.0 / divisor.as_float()).as_float());
                let is_safe = reciprocal.is_some_and(|r| (1e-30..1e30).contains(&r.abs()));
                let is_exact =
                    is_safe && constant.is_some_and(|divisor| divisor.as_float().to_bits() << 12 == 0);
                let is_hoisted = constant.is_none()
                    && self.invariant_in(&[b]).is_some()
                    && self.invariant_in(&[a]).is_none();
                (is_exact || (is_fast && (is_safe || is_hoisted))).then(|| {
                    let one = self.rewriter.new.int(ty, 1);
                    let reciprocal = self.binary(Binary::Div, one, b);
                    self.binary(Binary::Mul, a, reciprocal)
                })
            }
            _ => None,
        }
    }

    fn fold_compare(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        if self.constant(a).is_some() {
            return Some(self.pure(Op::Compare(op.swapped()), &[b, a]));
        }
        let ty = self.scalar(a);
        if ty.is_float() {
            return None;
        }
        if ty == Scalar::Bool
            && let (Compare::Eq | Compare::Ne, Some(constant)) = (op, self.int(b))
        {
            let keeps = (op == Compare::Eq) == (constant == 1);
            return Some(if keeps { a } else { self.pure(Op::Unary(Unary::Not), &[a]) });
        }
        let [range_a, range_b] = [a, b].map(|value| self.ranges.of(&self.rewriter.new, value));
        let answer = match op {
            _ if a == b => Some(matches!(op, Compare::Eq | Compare::Le | Compare::Ge)),
            _ if self.is_below(a, b) => Some(matches!(op, Compare::Lt | Compare::Le | Compare::Ne)),
            _ if self.is_below(b, a) => Some(matches!(op, Compare::Gt | Compare::Ge | Compare::Ne)),
            Compare::Eq | Compare::Ne if self.steps_over(a, b) => Some(op == Compare::Ne),
            _ => range_a.compare(op, range_b),
        };
        if let Some(answer) = answer {
            return Some(self.rewriter.new.literal(answer));
        }
        // A tag that tells two cases apart is as good as the condition that chose it.
        if let Some((Op::Select, choice)) = self.expression(a)
            && [choice[1], choice[2], b].iter().all(|&value| self.int(value).is_some())
        {
            let [then, otherwise] = [choice[1], choice[2]].map(|arm| self.pure(Op::Compare(op), &[arm, b]));
            return Some(self.pure(Op::Select, &[choice[0], then, otherwise]));
        }
        if matches!(op, Compare::Eq | Compare::Ne)
            && self.int(b) == Some(0)
            && let Some(size) = self.but_for_sign(a)
        {
            return Some(self.pure(Op::Compare(op), &[size, b]));
        }
        // What was widened may be compared as it was.
        let (Op::Cast(_), source) = self.expression(a)? else { return None };
        let narrow = self.scalar(source[0]);
        let is_widened = narrow.is_int()
            && narrow.bits() < ty.bits()
            && self.ranges.of(&self.rewriter.new, source[0]).fits(ty);
        (is_widened && range_b.fits(narrow)).then(|| {
            let b = self.pure(Op::Cast(narrow), &[b]);
            self.pure(Op::Compare(op), &[source[0], b])
        })
    }

    /// Whether a counter never meets a constant, as an odd one never meets 0, even when it wraps.
    fn steps_over(&self, counter: Value, constant: Value) -> bool {
        let known = self.low_bits.get(&counter).zip(self.int(constant));
        known.is_some_and(|(&[mask, start], constant)| (start ^ constant) & mask != 0)
    }

    /// `x`, if a value is `c ? -x : x`.
    fn but_for_sign(&self, value: Value) -> Option<Value> {
        let (Op::Select, choice) = self.expression(value)? else { return None };
        let (Op::Unary(Unary::Neg), negated) = self.expression(choice[1])? else { return None };
        (negated[0] == choice[2]).then_some(choice[2])
    }

    /// Whether `index` counts up to `limit`, or to the least of it and others.
    fn is_below(&self, index: Value, limit: Value) -> bool {
        let mut ends = Vec::from_iter(self.loop_bounds.get(&index).map(|&[_, end]| end));
        for _ in 0..8 {
            let Some(end) = ends.pop() else { break };
            if end == limit {
                return true;
            }
            ends.extend(self.operands_of(Binary::Min, end).into_iter().flatten());
        }
        false
    }

    fn fold_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(holds) = self.int(condition) {
            return Some(if holds == 1 { a } else { b });
        }
        if a == b {
            return Some(a);
        }
        for (arm, holds) in [(a, true), (b, false)] {
            if let Some((Op::Select, inner)) = self.expression(arm)
                && inner[0] == condition
            {
                let operands = if holds { [condition, inner[1], b] } else { [condition, a, inner[2]] };
                return Some(self.pure(Op::Select, &operands));
            }
        }
        if self.rewriter.new.ty(a) == Scalar::Bool.into() {
            let (op, flips, other) = match (self.int(a), self.int(b)) {
                (Some(1), _) => (Binary::Or, false, b),
                (_, Some(0)) => (Binary::And, false, a),
                (Some(_), _) => (Binary::And, true, b),
                (_, Some(_)) => (Binary::Or, true, a),
                _ => return None,
            };
            let condition = if flips { self.pure(Op::Unary(Unary::Not), &[condition]) } else { condition };
            return Some(self.binary(op, condition, other));
        }
        match self.expression(condition)? {
            (Op::Unary(Unary::Not), inner) => Some(self.pure(Op::Select, &[inner[0], b, a])),
            (Op::Compare(op), compared)
                if self.scalar(a).is_int() && (compared[..] == [a, b] || compared[..] == [b, a]) =>
            {
                match if compared[0] == a { op } else { op.swapped() } {
                    Compare::Lt | Compare::Le => Some(self.binary(Binary::Min, a, b)),
                    Compare::Gt | Compare::Ge => Some(self.binary(Binary::Max, a, b)),
                    Compare::Eq => Some(b),
                    Compare::Ne => Some(a),
                }
            }
            _ => None,
        }
    }

    fn fold_cast(&mut self, to: Scalar, x: Value) -> Option<Value> {
        let from = self.scalar(x);
        if from == to {
            return Some(x);
        }
        if let Some(narrow) = (from.is_int() && to.is_int() && to.bits() < from.bits())
            .then(|| self.narrow_choice(to, x))
            .flatten()
        {
            return Some(narrow);
        }
        let (Op::Cast(_), source) = self.expression(x).filter(|_| from.is_int())? else { return None };
        let source = Some(source[0]).filter(|&source| self.scalar(source).is_int())?;
        let is_lossless = self.ranges.of(&self.rewriter.new, source).fits(from);
        let drops_what_changed = to.is_int() && to.bits() <= from.bits();
        (is_lossless || drops_what_changed).then(|| self.pure(Op::Cast(to), &[source]))
    }

    /// A field of a choice among constants, such as a byte of a packed colour, as a choice among the fields. A vector
    /// holds more of those.
    fn narrow_choice(&mut self, to: Scalar, x: Value) -> Option<Value> {
        let shifted =
            self.operands_of(Binary::Shr, x).and_then(|[word, distance]| Some((word, self.int(distance)?)));
        let (mut rest, distance) = shifted.unwrap_or((x, 0));
        let (distance, mut links) = (distance.rem_euclid(self.scalar(x).bits().into()), Vec::new());
        while let Some((Op::Select, choice)) = self.expression(rest).filter(|_| links.len() < MAX_CHOICES) {
            let fixed = [1, 2].into_iter().find(|&arm| self.int(choice[arm]).is_some())?;
            links.push((choice[0], fixed, self.int(choice[fixed])?));
            rest = choice[3 - fixed];
        }
        let last = self.int(rest).filter(|_| links.len() > 1)?;
        let last = self.rewriter.new.int(to, last >> distance);
        Some(links.into_iter().rev().fold(last, |rest, (condition, fixed, constant)| {
            let mut operands = [condition, rest, rest];
            operands[fixed] = self.rewriter.new.int(to, constant >> distance);
            self.pure(Op::Select, &operands)
        }))
    }

    /// The order of the operands of an operation that commutes.
    fn stands_right_of(&self, a: Value, b: Value) -> bool {
        (self.constant(a).is_some(), a) > (self.constant(b).is_some(), b)
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.pure(Op::Binary(op), &[a, b])
    }

    fn binary_int(&mut self, op: Binary, a: Value, b: i128) -> Value {
        let b = self.rewriter.new.int(self.scalar(a), b);
        self.binary(op, a, b)
    }

    fn operands_of(&self, op: Binary, value: Value) -> Option<[Value; 2]> {
        match self.rewriter.new.expression(value)? {
            (&Op::Binary(found), &[a, b]) if found == op => Some([a, b]),
            _ => None,
        }
    }

    fn expression(&self, value: Value) -> Option<(Op, trefoil_ir::Values)> {
        self.rewriter.new.expression(value).map(|(op, operands)| (op.clone(), operands.into()))
    }

    fn constant(&self, value: Value) -> Option<Constant> {
        self.rewriter.new.constant(value)
    }

    fn scalar(&self, value: Value) -> Scalar {
        self.rewriter.new.scalar(value)
    }
}
