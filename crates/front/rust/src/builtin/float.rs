//! The methods of floats.

use super::Request;
use crate::{
    compare::Basis,
    lowerer::{Flow, Lowerer},
    syntax::Literal,
    val::Val,
};
use trefoil_ir::{Binary, Compare, Math, Op, Scalar, Unary, Value};

impl Lowerer {
    pub(super) fn float_method(&mut self, x: Value, request: Request) -> Flow<Option<Val>> {
        let result = match (request.name, request.args.len()) {
            ("to_le_bytes" | "to_ne_bytes" | "to_be_bytes", 0) => {
                return Ok(Some(self.split_bytes(x, request)));
            }
            ("sin_cos", 0) => {
                return Ok(Some(Val::tuple([Math::Sin, Math::Cos].map(|f| self.math(f, &[x]).into()))));
            }
            ("total_cmp", 1) => {
                let [y] = self.numbers(request)?;
                let [a, b] = [x, y].map(|x| self.total_order_key(x).into());
                return self.order(Basis::Ord, a, b).map(|(_, ordering)| Some(ordering));
            }
            (name, 0) => self.unary_float(name, x),
            (name, 1) => self.numbers(request).map(|[y]| self.binary_float(name, x, y))?,
            ("mul_add", 2) => self.numbers(request).map(|[y, z]| Some(self.op(Op::Fma, &[x, y, z])))?,
            ("clamp", 2) => {
                let [low, high] = self.numbers(request)?;
                self.check_interval(low, high, "min > max, or either was NaN. min = ")?;
                Some([(Compare::Lt, low), (Compare::Gt, high)].into_iter().fold(x, |x, (op, bound)| {
                    let is_beyond = self.compare(op, x, bound);
                    self.select(is_beyond, bound, x)
                }))
            }
            _ => None,
        };
        Ok(result.map(Val::Scalar))
    }

    fn math(&mut self, function: Math, operands: &[Value]) -> Value {
        self.b.op(Op::Math(function), operands)
    }

    /// One of two constants, by the type of `x`.
    fn float_like(&mut self, x: Value, single: f32, double: f64) -> Value {
        self.literal(Literal::Float(single.to_bits(), double.to_bits()), self.b.scalar(x))
    }

    fn unary_float(&mut self, name: &str, x: Value) -> Option<Value> {
        Some(match name {
            "abs" => self.unary(Unary::Abs, x),
            "sqrt" => self.unary(Unary::Sqrt, x),
            "floor" => self.unary(Unary::Floor, x),
            "ceil" => self.unary(Unary::Ceil, x),
            "trunc" => self.unary(Unary::Trunc, x),
            "round_ties_even" => self.unary(Unary::RoundEven, x),
            "fract" => {
                let whole = self.unary(Unary::Trunc, x);
                self.sub(x, whole)
            }
            "recip" => {
                let one = self.like(x, 1);
                self.binary(Binary::Div, one, x)
            }
            "signum" => {
                let (one, is_nan) = (self.like(x, 1), self.compare(Compare::Ne, x, x));
                let sign = self.binary(Binary::CopySign, one, x);
                self.select(is_nan, x, sign)
            }
            "to_degrees" => {
                let factor = self.float_like(x, 1_f32.to_degrees(), 1_f64.to_degrees());
                self.mul(x, factor)
            }
            "to_radians" => {
                let factor = self.float_like(x, 1_f32.to_radians(), 1_f64.to_radians());
                self.mul(x, factor)
            }
            "next_up" => self.next_up(x),
            "next_down" => {
                let mirrored = self.unary(Unary::Neg, x);
                let next = self.next_up(mirrored);
                self.unary(Unary::Neg, next)
            }
            "to_bits" => self.op(Op::Bitcast(self.b.scalar(x).unsigned()), &[x]),
            "is_nan" => self.compare(Compare::Ne, x, x),
            "is_sign_negative" | "is_sign_positive" => {
                let bits = self.signed_bits(x);
                self.compare_int(if name == "is_sign_negative" { Compare::Lt } else { Compare::Ge }, bits, 0)
            }
            "is_finite" | "is_infinite" | "is_normal" | "is_subnormal" => self.classify(name, x),
            _ => {
                let function = math_function(name, 1)?;
                self.math(function, &[x])
            }
        })
    }

    fn binary_float(&mut self, name: &str, x: Value, y: Value) -> Option<Value> {
        Some(match name {
            "min" => self.binary(Binary::Min, x, y),
            "max" => self.binary(Binary::Max, x, y),
            "copysign" => self.binary(Binary::CopySign, x, y),
            "log" => {
                let [x, base] = [x, y].map(|x| self.math(Math::Ln, &[x]));
                self.binary(Binary::Div, x, base)
            }
            "rem_euclid" => {
                let (remainder, step) = (self.math(Math::Fmod, &[x, y]), self.unary(Unary::Abs, y));
                let (is_negative, raised) = (self.is_negative(remainder), self.add(remainder, step));
                self.select(is_negative, raised, remainder)
            }
            "div_euclid" => {
                let (remainder, ratio) = (self.math(Math::Fmod, &[x, y]), self.binary(Binary::Div, x, y));
                let (quotient, one) = (self.unary(Unary::Trunc, ratio), self.like(x, 1));
                let step = self.binary(Binary::CopySign, one, y);
                let (is_negative, adjusted) = (self.is_negative(remainder), self.sub(quotient, step));
                self.select(is_negative, adjusted, quotient)
            }
            "midpoint" => {
                let (half, sum) = (self.float_like(x, 0.5, 0.5), self.add(x, y));
                let [half_x, half_y, half_sum] = [x, y, sum].map(|x| self.mul(x, half));
                let (fits, sum_of_halves) = (self.classify("is_finite", sum), self.add(half_x, half_y));
                self.select(fits, half_sum, sum_of_halves)
            }
            _ => {
                let function = math_function(name, 2)?;
                self.math(function, &[x, y])
            }
        })
    }

    fn classify(&mut self, name: &str, x: Value) -> Value {
        let (size, infinity) = (self.unary(Unary::Abs, x), self.float_like(x, f32::INFINITY, f64::INFINITY));
        let least_normal = self.float_like(x, f32::MIN_POSITIVE, f64::MIN_POSITIVE);
        let [above, below] = match name {
            "is_finite" => return self.compare(Compare::Lt, size, infinity),
            "is_infinite" => return self.compare(Compare::Eq, size, infinity),
            "is_normal" => {
                [self.compare(Compare::Ge, size, least_normal), self.compare(Compare::Lt, size, infinity)]
            }
            _ => [self.compare_int(Compare::Gt, size, 0), self.compare(Compare::Lt, size, least_normal)],
        };
        self.and(above, below)
    }

    fn next_up(&mut self, x: Value) -> Value {
        let (bits, infinity) = (self.signed_bits(x), self.float_like(x, f32::INFINITY, f64::INFINITY));
        let [smaller, larger] = [-1, 1].map(|step| self.binary_int(Binary::Add, bits, step));
        let (is_negative, least) = (self.is_negative(bits), self.like(bits, 1));
        let is_minus_zero = self.compare_int(Compare::Eq, bits, self.b.scalar(bits).min_int());
        let next = self.select(is_negative, smaller, larger);
        let next = self.select(is_minus_zero, least, next);
        let (has_next, next) =
            (self.compare(Compare::Lt, x, infinity), self.op(Op::Bitcast(self.b.scalar(x)), &[next]));
        self.select(has_next, next, x)
    }

    fn signed_bits(&mut self, x: Value) -> Value {
        let ty = if self.b.scalar(x) == Scalar::F32 { Scalar::I32 } else { Scalar::I64 };
        self.op(Op::Bitcast(ty), &[x])
    }

    /// An integer that orders floats as `total_cmp` does: a negative one has its magnitude inverted.
    fn total_order_key(&mut self, x: Value) -> Value {
        let bits = self.signed_bits(x);
        let sign = self.binary_int(Binary::Shr, bits, -1);
        let mask = self.binary_int(Binary::And, sign, self.b.scalar(bits).max_int());
        self.xor(bits, mask)
    }
}

fn math_function(name: &str, arity: usize) -> Option<Math> {
    Math::ALL.iter().copied().find(|function| function.name() == name && function.arity() == arity)
}
