//! The `wrapping_`, `checked_`, `overflowing_` and `saturating_` methods.
//!
//! Each operation has a wrapped result, a test for overflow, and a limit. A method makes only those
//! that it needs, so that `sum.wrapping_add(x)` is a plain sum.

use super::Request;
use crate::{
    lowerer::{Flow, Lowerer},
    val::Val,
};
use trefoil_ir::{Binary, Compare, Scalar, Unary, Value};

/// An operation by the name that follows the prefix, with its operands. A unary one has `a` twice.
#[derive(Clone, Copy)]
struct Operation<'a> {
    name: &'a str,
    a: Value,
    b: Value,
}

impl Operation<'_> {
    fn division(self) -> Option<Binary> {
        [Binary::Div, Binary::Rem].into_iter().find(|op| self.name.starts_with(op.name()))
    }
}

impl Lowerer {
    pub(super) fn overflowing_method(&mut self, a: Value, request: Request) -> Flow<Option<Val>> {
        let Some((mode @ ("wrapping" | "checked" | "overflowing" | "saturating"), name)) =
            request.name.split_once('_')
        else {
            return Ok(None);
        };
        let b = if request.args.is_empty() { a } else { self.numbers::<1>(request)?[0] };
        let operation = Operation { name, a, b };
        if (mode, name) == ("saturating", "sub") && !self.b.scalar(a).is_signed() {
            return Ok(Some(self.excess(a, b).into()));
        }
        if let Some(op) = operation.division().filter(|_| mode != "checked") {
            self.check_divisor(op, b);
        }
        let Some(wrapped) = self.wrapped(operation) else { return Ok(None) };
        if mode == "wrapping" {
            return Ok(Some(wrapped.into()));
        }
        let overflows = self.overflows(operation, wrapped);
        Ok(Some(match mode {
            "overflowing" => Val::tuple([wrapped.into(), overflows.into()]),
            "checked" => {
                let mut exists = self.not(overflows);
                if operation.division().is_some() {
                    let is_divisor = self.compare_int(Compare::Ne, b, 0);
                    exists = self.and(exists, is_divisor);
                }
                Val::option(exists, wrapped.into())
            }
            _ => {
                let limit = self.limit(operation);
                self.select(overflows, limit, wrapped).into()
            }
        }))
    }

    fn wrapped(&mut self, operation @ Operation { name, a, b }: Operation) -> Option<Value> {
        Some(match (name, operation.division()) {
            ("div" | "rem", Some(op)) => self.binary(op, a, b),
            (_, Some(op)) => self.euclid(op, a, b),
            ("add" | "add_signed" | "add_unsigned", _) => self.operator(Binary::Add, a, b),
            ("sub" | "sub_unsigned", _) => self.operator(Binary::Sub, a, b),
            ("mul", _) => self.mul(a, b),
            ("shl", _) => self.operator(Binary::Shl, a, b),
            ("shr", _) => self.operator(Binary::Shr, a, b),
            ("neg", _) => self.unary(Unary::Neg, a),
            ("abs", _) => self.wrapping_abs(a),
            ("pow", _) => self.power(a, b, false).0,
            _ => return None,
        })
    }

    fn overflows(&mut self, operation @ Operation { name, a, b }: Operation, wrapped: Value) -> Value {
        let ty = self.b.scalar(a);
        match name {
            _ if operation.division().is_some() => self.quotient_overflows(a, b),
            "sub" if !ty.is_signed() => self.compare(Compare::Lt, a, b),
            // The result moves away from `a` in the wrong direction.
            "add" | "add_signed" | "add_unsigned" | "sub" | "sub_unsigned" => {
                let fell =
                    self.compare(if name.starts_with("add") { Compare::Lt } else { Compare::Gt }, wrapped, a);
                let should_fall = self.is_negative(b);
                self.xor(fell, should_fall)
            }
            "mul" => self.product_overflows(a, b, wrapped),
            "shl" | "shr" => self.compare_int(Compare::Ge, b, ty.bits().into()),
            "neg" if !ty.is_signed() => self.compare_int(Compare::Ne, a, 0),
            "pow" => self.power(a, b, true).1,
            _ => self.compare_int(Compare::Eq, a, ty.min_int()),
        }
    }

    fn product_overflows(&mut self, a: Value, b: Value, low: Value) -> Value {
        let high = self.binary(Binary::MulHigh, a, b);
        let sign = if self.b.scalar(a).is_signed() {
            self.binary_int(Binary::Shr, low, -1)
        } else {
            self.like(a, 0)
        };
        self.compare(Compare::Ne, high, sign)
    }

    /// The end of the type's range that an overflow passes.
    fn limit(&mut self, Operation { name, a, b }: Operation) -> Value {
        let is_low = match name {
            "add" | "add_signed" => self.is_negative(b),
            "sub" | "sub_unsigned" => self.compare_int(Compare::Ge, b, 0),
            "mul" => {
                let signs = self.xor(a, b);
                self.is_negative(signs)
            }
            "pow" => {
                let (is_negative, last_bit) = (self.is_negative(a), self.binary_int(Binary::And, b, 1));
                let is_odd = self.compare_int(Compare::Ne, last_bit, 0);
                self.and(is_negative, is_odd)
            }
            _ => self.b.literal(false),
        };
        let ty = self.b.scalar(a);
        let [low, high] = [ty.min_int(), ty.max_int()].map(|limit| self.like(a, limit));
        self.select(is_low, low, high)
    }

    /// `base.pow(exponent)` by squaring and, if asked for, whether it overflows.
    pub(super) fn power(&mut self, base: Value, exponent: Value, tests: bool) -> (Value, Value) {
        let fits = self.b.literal(false);
        let mut state = [self.like(base, 1), fits, base, fits, exponent];
        if self.b.constant(exponent).is_some() {
            while self.b.int_constant(state[4]) != Some(0) {
                state = self.power_step(state, tests);
            }
            return (state[0], state[1]);
        }
        let carried = self.b.begin(&self.b.types(&state));
        let next = self.power_step(std::array::from_fn(|position| carried[position]), tests);
        let again = self.compare_int(Compare::Ne, next[4], 0);
        let body = self.b.end(&[&[again], &next[..]].concat());
        let last = self.b.push(trefoil_ir::Op::Loop, &state, &[body]);
        (last[0], last[1])
    }

    /// Takes in the exponent's lowest bit. The product and the square each go with whether they overflowed.
    fn power_step(
        &mut self,
        [product, product_lost, square, square_lost, exponent]: [Value; 5],
        tests: bool,
    ) -> [Value; 5] {
        let mut multiply = |a, b, was_lost| {
            let product = self.mul(a, b);
            let is_lost =
                if tests { self.product_overflows(a, b, product) } else { self.b.int(Scalar::Bool, 0) };
            let is_lost = self.or(is_lost, square_lost);
            (product, self.or(is_lost, was_lost))
        };
        let (with_square, next_square) =
            (multiply(product, square, product_lost), multiply(square, square, square_lost));
        let bit = self.binary_int(Binary::And, exponent, 1);
        let is_set = self.compare_int(Compare::Ne, bit, 0);
        [
            self.select(is_set, with_square.0, product),
            self.select(is_set, with_square.1, product_lost),
            next_square.0,
            next_square.1,
            self.binary_int(Binary::Shr, exponent, 1),
        ]
    }
}
