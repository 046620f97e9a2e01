//! Integer division. Vector units have none, so they multiply by a reciprocal, or divide floats.

use super::{
    arithmetic::Operands,
    register::{Reg, Ty},
    writer::Writer,
};
use trefoil_ir::{Binary, Constant, Scalar};

/// Three roundings move a smaller quotient by less than a half.
const MAX_ESTIMATED: f64 = (1u64 << 50) as f64;

/// Adding this leaves the nearest integer in a float's low bits.
const WHOLE: f64 = (1u64 << 52) as f64;

impl Writer<'_> {
    /// `Div` or `Rem`.
    pub fn divide(&mut self, op: Binary, known: Operands, a: Reg, b: Reg) -> Reg {
        let ty = known.ty;
        let divisor = self.safe_divisor(ty, a, b);
        let natively = |out: &mut Self| {
            out.binary(&format!("{}{}", if ty.is_signed() { 's' } else { 'u' }, op.name()), a, divisor)
        };
        // LLVM turns a constant divisor into a multiplication, but with 64 bits it does that lane by lane.
        if !a.ty.is_vector() || (known.constant.is_some() && ty.bits() < 64) {
            return natively(self);
        }
        if ty.bits() < 64 {
            return match known.uniform {
                Some(divisor) => self.by_reciprocal(op, ty, a, divisor),
                None if ty.bits() < 32 => self.through_floats(op, ty, Scalar::F32, a, divisor),
                None => {
                    let both = self.binary("or", a, b);
                    let is_long = self.compare_bits("uge", both, 1 << f32::MANTISSA_DIGITS);
                    self.if_any(
                        is_long,
                        |out| out.through_floats(op, ty, Scalar::F64, a, divisor),
                        |out| out.through_floats(op, Scalar::I32, Scalar::F32, a, divisor),
                    )
                }
            };
        }
        let both = self.binary("or", a, b);
        let is_wide = self.is_wide(both);
        let narrowly = |out: &mut Self| {
            let [a, b] = [a, b].map(|x| out.resize(x, 32, false));
            let uniform = known.uniform.map(|divisor| out.resize(divisor, 32, false));
            let constant = known.constant.map(|divisor| Constant::int(Scalar::I32, divisor.as_int()));
            let result = out.divide(op, Operands { ty: Scalar::I32, constant, uniform, ..known }, a, b);
            out.resize(result, 64, false)
        };
        // A small constant would often leave too large a quotient.
        let widely = |out: &mut Self| match known.constant {
            Some(constant) if constant.as_int() < (u64::MAX / MAX_ESTIMATED as u64).into() => natively(out),
            _ => out.through_estimate(op, ty, [a, divisor], natively),
        };
        self.if_any(is_wide, widely, narrowly)
    }

    /// For 64 bits, and a safe divisor. Up to [`MAX_ESTIMATED`], the nearest integer to a quotient of floats is right or
    /// one too large. Larger quotients and negative numbers go `natively`.
    fn through_estimate(
        &mut self,
        op: Binary,
        ty: Scalar,
        [a, b]: [Reg; 2],
        natively: impl FnOnce(&mut Self) -> Reg,
    ) -> Reg {
        let [dividend, divisor] = [a, b].map(|x| self.cast(Scalar::U64, Scalar::F64, x));
        let estimate = self.binary("fdiv", dividend, divisor);
        let is_long = self.compare_bits("oge", estimate, MAX_ESTIMATED.to_bits());
        let signs = if ty.is_signed() { self.binary("or", a, b) } else { b };
        let has_top_bit = self.compare_bits("slt", signs, 0);
        let is_beyond = self.binary("or", is_long, has_top_bit);
        let corrected = |out: &mut Self| {
            let rounded = out.binary_bits("fadd", estimate, WHOLE.to_bits());
            let rounded = out.convert("bitcast", rounded, Scalar::U64);
            let quotient = out.binary_bits("xor", rounded, WHOLE.to_bits());
            let whole = out.binary("mul", quotient, b);
            let rest = out.binary("sub", a, whole);
            let is_too_large = out.compare_bits("slt", rest, 0);
            let (first, corrected) = match op {
                Binary::Div => (quotient, out.binary_bits("sub", quotient, 1)),
                _ => (rest, out.binary("add", rest, b)),
            };
            out.select(is_too_large, corrected, first)
        };
        self.unless_any(is_beyond, corrected, natively)
    }

    /// One in place of a divisor that would trap, which gives the results that the IR defines.
    fn safe_divisor(&mut self, ty: Scalar, a: Reg, b: Reg) -> Reg {
        let mut traps = self.compare_bits("eq", b, 0);
        if ty.is_signed() {
            let is_least = self.compare_bits("eq", a, ty.min_int() as u64);
            let is_minus_one = self.compare_bits("eq", b, u64::MAX);
            let overflows = self.binary("and", is_least, is_minus_one);
            traps = self.binary("or", traps, overflows);
        }
        let one = self.constant(b.ty, 1);
        self.select(traps, one, b)
    }

    /// For up to 32 bits, and one scalar divisor. The reciprocal is rounded down, so the first
    /// quotient is right or one too small.
    fn by_reciprocal(&mut self, op: Binary, ty: Scalar, a: Reg, b: Reg) -> Reg {
        let (lanes, signed) = (a.ty.lanes, ty.is_signed());
        let [a, b] = [a, b].map(|x| self.resize(x, 32, signed));
        let [dividend, divisor] =
            [a, b].map(|x| if signed { self.intrinsic("abs", &[x, Reg::truth(false)]) } else { x });
        let divisor = self.intrinsic("umax", &[divisor, 1u32.into()]);
        let reciprocal = self.binary("udiv", u32::MAX.into(), divisor);
        let [divisor, reciprocal] = [divisor, reciprocal].map(|x| self.splat(x, lanes));

        let estimate = self.arithmetic(Binary::MulHigh, Operands::of_type(Scalar::U32), dividend, reciprocal);
        let whole = self.binary("mul", estimate, divisor);
        let rest = self.binary("sub", dividend, whole);
        let less = self.binary("sub", rest, divisor);
        let remainder = self.intrinsic("umin", &[rest, less]);
        let (mut result, mut sign) = (remainder, a);
        if op == Binary::Div {
            let is_short = self.compare("eq", remainder, less);
            let correction = self.resize(is_short, 32, false);
            let b = self.splat(b, lanes);
            (result, sign) = (self.binary("add", estimate, correction), self.binary("xor", a, b));
        }
        if signed {
            let sign = self.binary_bits("ashr", sign, 31);
            let flipped = self.binary("xor", result, sign);
            result = self.binary("sub", flipped, sign);
        }
        self.resize(result, ty.bits(), false)
    }

    /// For up to 32 bits, and a safe divisor. The float holds both exactly, and then rounding never
    /// carries a quotient over to the next integer.
    fn through_floats(&mut self, op: Binary, ty: Scalar, float: Scalar, a: Reg, b: Reg) -> Reg {
        let [dividend, divisor] = [a, b].map(|x| self.cast(ty, float, x));
        let quotient = self.binary("fdiv", dividend, divisor);
        let quotient =
            self.convert(if ty == Scalar::U32 { "fptoui" } else { "fptosi" }, quotient, Ty::int(32));
        let quotient = self.resize(quotient, ty.bits(), false);
        if op == Binary::Div {
            return quotient;
        }
        let whole = self.binary("mul", quotient, b);
        self.binary("sub", a, whole)
    }
}
