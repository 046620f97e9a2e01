//! The methods of integers.

use super::Request;
use crate::{
    lowerer::{Flow, Lowerer},
    val::{Group, Val},
};
use trefoil_ir::{Binary, Compare, Op, Scalar, Unary, Value};

impl Lowerer {
    pub(super) fn int_method(&mut self, x: Value, request: Request) -> Flow<Option<Val>> {
        let ty = self.b.scalar(x);
        if let Some(val) = self.partial_method(x, request)? {
            return Ok(Some(val));
        }
        if let Some(val) = self.overflowing_method(x, request)? {
            return Ok(Some(val));
        }
        let result = match (request.name, request.args.len()) {
            ("to_le_bytes" | "to_ne_bytes" | "to_be_bytes", 0) => {
                return Ok(Some(self.split_bytes(x, request)));
            }
            ("cmp" | "partial_cmp", _) => None,
            (name, 0) => self.unary_int(name, ty, x),
            (name, 1) => self.numbers(request).map(|[y]| self.binary_int_method(name, ty, x, y))?,
            ("clamp", 2) => {
                let [low, high] = self.numbers(request)?;
                self.check_interval(low, high, "min > max. min = ")?;
                let at_least_low = self.binary(Binary::Max, x, low);
                Some(self.binary(Binary::Min, at_least_low, high))
            }
            _ => None,
        };
        Ok(result.map(Val::Scalar))
    }

    /// The `checked_` forms of methods that have no wrapping one.
    fn partial_method(&mut self, x: Value, request: Request) -> Flow<Option<Val>> {
        let (name, max) =
            (request.name.strip_prefix("checked_").unwrap_or_default(), self.b.scalar(x).max_int());
        let exists = match name {
            "ilog2" | "ilog10" => self.compare_int(Compare::Gt, x, 0),
            "isqrt" => self.compare_int(Compare::Ge, x, 0),
            "next_power_of_two" => self.compare_int(Compare::Le, x, max / 2 + 1),
            "ilog" => {
                let [base] = self.numbers(request)?;
                let (is_positive, is_base) =
                    (self.compare_int(Compare::Gt, x, 0), self.compare_int(Compare::Gt, base, 1));
                self.and(is_positive, is_base)
            }
            "next_multiple_of" => {
                let ([step], max) = (self.numbers(request)?, self.like(x, max));
                let spare = self.binary(Binary::Rem, max, step);
                let last = self.sub(max, spare);
                let (fits, is_step) =
                    (self.compare(Compare::Le, x, last), self.compare_int(Compare::Ne, step, 0));
                self.and(fits, is_step)
            }
            _ => return Ok(None),
        };
        let result = |this: &mut Self| {
            Ok(Val::Option(
                this.b.literal(true),
                this.int_method(x, Request { name, ..request })?.map(Into::into),
            ))
        };
        self.branch(exists, result, |this| Ok(this.none())).map(Some)
    }

    /// The assertion of `clamp`.
    pub(super) fn check_interval(&mut self, low: Value, high: Value, start: &str) -> Flow<()> {
        let is_ordered = self.compare(Compare::Le, low, high);
        self.require(is_ordered, true, |this, text| {
            [(start, low), (", max = ", high)].into_iter().try_for_each(|(label, bound)| {
                text.push(label);
                this.debug(text, bound.into())
            })
        })
    }

    fn unary_int(&mut self, name: &str, ty: Scalar, x: Value) -> Option<Value> {
        Some(match name {
            "abs" => self.wrapping_abs(x),
            "unsigned_abs" => {
                let magnitude = self.wrapping_abs(x);
                self.unsigned(magnitude)
            }
            "signum" => {
                let at_most_one = self.binary_int(Binary::Min, x, 1);
                self.binary_int(Binary::Max, at_most_one, if ty.is_signed() { -1 } else { 0 })
            }
            "is_positive" => self.compare_int(Compare::Gt, x, 0),
            "is_negative" => self.is_negative(x),
            "count_ones" => self.count_bits(Unary::CountOnes, x, false),
            "count_zeros" => self.count_bits(Unary::CountOnes, x, true),
            "leading_zeros" => self.count_bits(Unary::LeadingZeros, x, false),
            "leading_ones" => self.count_bits(Unary::LeadingZeros, x, true),
            "trailing_zeros" => self.count_bits(Unary::TrailingZeros, x, false),
            "trailing_ones" => self.count_bits(Unary::TrailingZeros, x, true),
            "swap_bytes" | "to_be" => self.swap_bytes(x),
            "reverse_bits" => self.reverse_groups(x, 1),
            "to_le" => x,
            "cast_unsigned" => self.unsigned(x),
            "cast_signed" => {
                let signed =
                    Scalar::ALL.into_iter().find(|other| other.is_signed() && other.bits() == ty.bits())?;
                self.cast(signed, x)
            }
            "is_power_of_two" => {
                let ones = self.unary(Unary::CountOnes, x);
                self.compare_int(Compare::Eq, ones, 1)
            }
            "next_power_of_two" => {
                let (below, ones) = (self.binary_int(Binary::Sub, x, 1), self.like(x, -1));
                let zeros = self.unary(Unary::LeadingZeros, below);
                let mask = self.binary(Binary::Shr, ones, zeros);
                let (power, one) = (self.binary_int(Binary::Add, mask, 1), self.like(x, 1));
                let is_small = self.compare(Compare::Le, x, one);
                self.select(is_small, one, power)
            }
            "ilog2" | "ilog10" => self.logarithm(name, ty, x),
            "isqrt" => self.square_root(ty, x),
            _ => return self.ascii_method(name, x),
        })
    }

    fn binary_int_method(&mut self, name: &str, ty: Scalar, x: Value, y: Value) -> Option<Value> {
        Some(match name {
            "min" => self.binary(Binary::Min, x, y),
            "max" => self.binary(Binary::Max, x, y),
            "pow" => self.power(x, y, false).0,
            "ilog" => self.logarithm_to(x, y),
            "abs_diff" => {
                let [greater, less] = [Binary::Max, Binary::Min].map(|op| self.binary(op, x, y));
                let distance = self.sub(greater, less);
                self.unsigned(distance)
            }
            "div_euclid" | "rem_euclid" => {
                let op = if name == "div_euclid" { Binary::Div } else { Binary::Rem };
                self.check_divisor(op, y);
                self.check_quotient(op, x, y);
                self.euclid(op, x, y)
            }
            "div_ceil" => {
                self.check_divisor(Binary::Div, y);
                self.div_ceil(x, y)
            }
            "next_multiple_of" => {
                self.check_divisor(Binary::Rem, y);
                let multiples = self.div_ceil(x, y);
                self.mul(multiples, y)
            }
            "is_multiple_of" => {
                let (remainder, is_zero) =
                    (self.binary(Binary::Rem, x, y), self.compare_int(Compare::Eq, y, 0));
                let remainder = self.select(is_zero, x, remainder);
                self.compare_int(Compare::Eq, remainder, 0)
            }
            "midpoint" => {
                let (common, different) = (self.and(x, y), self.xor(x, y));
                let half = self.binary_int(Binary::Shr, different, 1);
                let floor = self.add(common, half);
                let is_negative = self.is_negative(floor);
                let rounds_up = self.cast(ty, is_negative);
                let step = self.and(rounds_up, different);
                self.add(floor, step)
            }
            "rotate_left" | "rotate_right" => {
                let (bits, count) = (self.unsigned(x), self.cast(ty.unsigned(), y));
                let mut counts = [count, self.unary(Unary::Neg, count)];
                if name == "rotate_right" {
                    counts.reverse();
                }
                let (high, low) =
                    (self.binary(Binary::Shl, bits, counts[0]), self.binary(Binary::Shr, bits, counts[1]));
                let rotated = self.or(high, low);
                self.cast(ty, rotated)
            }
            "unbounded_shl" | "unbounded_shr" => {
                let op = if name == "unbounded_shl" { Binary::Shl } else { Binary::Shr };
                let (shifted, fits) =
                    (self.operator(op, x, y), self.compare_int(Compare::Lt, y, ty.bits().into()));
                let keeps_sign = op == Binary::Shr && ty.is_signed();
                let beyond = if keeps_sign { self.binary_int(op, x, -1) } else { self.like(x, 0) };
                self.select(fits, shifted, beyond)
            }
            _ => return None,
        })
    }

    pub(super) fn wrapping_abs(&mut self, x: Value) -> Value {
        if self.b.scalar(x).is_signed() { self.unary(Unary::Abs, x) } else { x }
    }

    /// The quotient or remainder of the division whose remainder is never negative.
    pub(super) fn euclid(&mut self, op: Binary, x: Value, y: Value) -> Value {
        let truncated = self.binary(op, x, y);
        if !self.b.scalar(x).is_signed() {
            return truncated;
        }
        let remainder = self.binary(Binary::Rem, x, y);
        let step = match op {
            Binary::Rem => self.wrapping_abs(y),
            _ => {
                let (rounds_up, up, down) = (self.is_negative(y), self.like(y, 1), self.like(y, -1));
                self.select(rounds_up, up, down)
            }
        };
        let (is_negative, adjusted) = (self.is_negative(remainder), self.add(truncated, step));
        self.select(is_negative, adjusted, truncated)
    }

    fn count_bits(&mut self, op: Unary, x: Value, inverted: bool) -> Value {
        let x = if inverted { self.not(x) } else { x };
        let count = self.unary(op, x);
        self.cast(Scalar::U32, count)
    }

    pub(super) fn swap_bytes(&mut self, x: Value) -> Value {
        self.reverse_groups(x, 8)
    }

    /// Reverses the order of groups of `width` bits, by swapping halves, then quarters, and so on.
    fn reverse_groups(&mut self, x: Value, width: u32) -> Value {
        let ty = self.b.scalar(x);
        let mut bits = self.unsigned(x);
        for shift in [32, 16, 8, 4, 2, 1].into_iter().filter(|shift| (width..ty.bits()).contains(shift)) {
            let mask = i128::from(u64::MAX / ((1 << shift) + 1));
            let (low, high) =
                (self.binary_int(Binary::And, bits, mask), self.binary_int(Binary::Shr, bits, shift.into()));
            let (raised, lowered) =
                (self.binary_int(Binary::Shl, low, shift.into()), self.binary_int(Binary::And, high, mask));
            bits = self.or(raised, lowered);
        }
        self.cast(ty, bits)
    }

    fn logarithm(&mut self, name: &str, ty: Scalar, x: Value) -> Value {
        let is_positive = self.compare_int(Compare::Gt, x, 0);
        self.assert(is_positive, "argument of integer logarithm must be positive");
        if name == "ilog2" {
            let (top, zeros) =
                (self.b.literal(ty.bits() - 1), self.count_bits(Unary::LeadingZeros, x, false));
            return self.sub(top, zeros);
        }
        let powers = (1..).map(|exponent| 10_i128.pow(exponent)).take_while(|&power| power <= ty.max_int());
        powers.fold(self.b.literal(0_u32), |digits, power| {
            let is_reached = self.compare_int(Compare::Ge, x, power);
            let digit = self.cast(Scalar::U32, is_reached);
            self.add(digits, digit)
        })
    }

    /// Counts the divisions by `base` that leave something.
    fn logarithm_to(&mut self, x: Value, base: Value) -> Value {
        let (is_base, is_positive) =
            (self.compare_int(Compare::Gt, base, 1), self.compare_int(Compare::Gt, x, 0));
        self.assert(is_base, "base of integer logarithm must be at least 2");
        self.assert(is_positive, "argument of integer logarithm must be positive");
        let before_first = self.b.literal(u32::MAX);
        self.b.repeat(&[before_first, x], |b, carried| {
            let (count, rest) =
                (b.binary_int(Binary::Add, carried[0], 1), b.binary(Binary::Div, carried[1], base));
            (b.compare_int(Compare::Gt, rest, 0), vec![count, rest])
        })[0]
    }

    /// Finds one bit at a time, since a float's square root may be approximate on a device.
    fn square_root(&mut self, ty: Scalar, x: Value) -> Value {
        if ty.is_signed() {
            let has_root = self.compare_int(Compare::Ge, x, 0);
            self.assert(has_root, "argument of integer square root cannot be negative");
        }
        let square = self.unsigned(x);
        let root = (0..ty.bits() / 2).rfold(self.like(square, 0), |root, bit| {
            let trial = self.binary_int(Binary::Or, root, 1 << bit);
            let product = self.mul(trial, trial);
            let fits = self.compare(Compare::Le, product, square);
            self.select(fits, trial, root)
        });
        self.cast(ty, root)
    }

    /// `to_le_bytes` and the like, of any number.
    pub(super) fn split_bytes(&mut self, x: Value, request: Request) -> Val {
        let ty = self.b.scalar(x);
        let bits = if ty.is_float() { self.op(Op::Bitcast(ty.unsigned()), &[x]) } else { self.unsigned(x) };
        let bytes = (0..ty.bytes()).map(|position| {
            let position = if request.name == "to_be_bytes" { ty.bytes() - 1 - position } else { position };
            let shifted = self.binary_int(Binary::Shr, bits, (8 * position).into());
            Val::Scalar(self.cast(Scalar::U8, shifted))
        });
        Val::Group(Group::Array(request.result), bytes.collect())
    }

    /// `from_le_bytes` and the like, of any number.
    pub(super) fn join_bytes(&mut self, bytes: &Val, ty: Scalar, is_big_endian: bool) -> Flow<Value> {
        let Val::Group(_, bytes) = self.referent(bytes.clone())? else { return self.unexpected() };
        let mut bits = self.b.int(ty.unsigned(), 0);
        for (position, byte) in bytes.iter().enumerate() {
            let position = if is_big_endian { bytes.len() - 1 - position } else { position };
            let byte = self.scalar(byte.clone()).map(|byte| self.cast(ty.unsigned(), byte))?;
            let shifted = self.binary_int(Binary::Shl, byte, 8 * position as i128);
            bits = self.or(bits, shifted);
        }
        Ok(if ty.is_float() { self.op(Op::Bitcast(ty), &[bits]) } else { self.cast(ty, bits) })
    }
}
