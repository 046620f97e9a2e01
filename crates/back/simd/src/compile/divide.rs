//! Integer division, by a reciprocal. That of a constant folds, and that of a scalar is the sequencer's work.

use super::{
    code::{Code, ZERO},
    integers::Number,
};
use crate::isa::Opcode;
use trefoil_ir::{Binary, Compare, Scalar};

impl Code {
    /// The quotient and the remainder.
    pub fn divide(&mut self, a: Number, b: Number) -> [Number; 2] {
        let is_short = [a.high, b.high] == [ZERO; 2];
        let unsigned = if is_short { Scalar::U32 } else { Scalar::U64 };
        let signs = [a, b].map(|x| if x.ty.is_signed() { self.is_negative(x) } else { ZERO });
        let [x, y] = [0, 1].map(|at| self.negated_if(signs[at], [a, b][at].typed(unsigned)));
        let ([quotient, remainder], differ) =
            (self.divide_unsigned(x, y), self.op(Opcode::Xor, signs[0], signs[1]));
        let is_by_zero = self.compare(Compare::Eq, b, Number::int(b.ty, 0));
        [(quotient, differ, a), (remainder, signs[0], Number::int(a.ty, 0))].map(
            |(magnitude, is_negative, by_zero)| {
                let signed = self.negated_if(is_negative, magnitude);
                let result = self.cast(a.ty, signed);
                self.choose(is_by_zero, by_zero, result)
            },
        )
    }

    /// The first estimate of `2^bits / y` is at most half too small, and each of Newton's steps squares that error. What
    /// rounding leaves of it makes the quotient too small by 2 at most.
    fn divide_unsigned(&mut self, x: Number, y: Number) -> [Number; 2] {
        let (ty, zeros) = (x.ty, self.leading_zeros(y));
        let negated = self.binary(Binary::Sub, Number::int(ty, 0), y);
        let mut reciprocal = self.shift(true, Number::int(ty, 1), zeros);
        for _ in 0..ty.bits().ilog2() {
            let error = self.binary(Binary::Mul, negated, reciprocal);
            let correction = self.binary(Binary::MulHigh, reciprocal, error);
            reciprocal = self.binary(Binary::Add, reciprocal, correction);
        }
        let mut quotient = self.binary(Binary::MulHigh, x, reciprocal);
        let taken = self.binary(Binary::Mul, quotient, y);
        let mut remainder = self.binary(Binary::Sub, x, taken);
        for _ in 0..2 {
            let (fits, less) =
                (self.compare(Compare::Ge, remainder, y), self.binary(Binary::Sub, remainder, y));
            quotient = self.binary(Binary::Add, quotient, Number::word(ty, fits));
            remainder = self.choose(fits, less, remainder);
        }
        // Neither exceeds the dividend, nor the remainder the divisor.
        let short =
            |number: Number, is_short: bool| if is_short { Number { high: ZERO, ..number } } else { number };
        [short(quotient, x.high == ZERO), short(remainder, x.high == ZERO || y.high == ZERO)]
    }
}
