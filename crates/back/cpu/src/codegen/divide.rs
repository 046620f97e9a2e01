//! Integer division. Vector units have none, but a float holds a small quotient exactly.

use super::{
    arithmetic::Operands,
    register::{Reg, Ty},
    writer::Writer,
};
use trefoil_ir::{Binary, Constant, Scalar};

impl Writer<'_> {
    /// `Div` or `Rem`.
    pub fn divide(&mut self, op: Binary, known: Operands, a: Reg, b: Reg) -> Reg {
        let ty = known.ty;
        let divisor = self.safe_divisor(ty, a, b);
        let natively = |out: &mut Self| {
            out.binary(&format!("{}{}", if ty.is_signed() { 's' } else { 'u' }, op.name()), a, divisor)
        };
        // LLVM turns a constant divisor into a multiplication, but that has no 64-bit vector form.
        if !a.ty.is_vector() || (known.constant.is_some() && ty.bits() < 64) {
            return natively(self);
        }
        if ty.bits() < 64 {
            return self.through_floats(op, known, a, b);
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
        self.unless_any(is_wide, narrowly, natively)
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

    /// For up to 32 bits. With a half added, the true quotient lies further from any integer than
    /// the rounding errors reach, even those of multiplying by a reciprocal.
    fn through_floats(&mut self, op: Binary, known: Operands, a: Reg, b: Reg) -> Reg {
        let ty = known.ty;
        let float = if ty.bits() == 32 { Scalar::F64 } else { Scalar::F32 };
        let as_float = |out: &mut Self, x: Reg| {
            let is_zero = out.compare_bits("eq", x, 0);
            let one = out.constant(x.ty, 1);
            let divisor = out.select(is_zero, one, x);
            (divisor, out.cast(ty, float, divisor))
        };
        let dividend = self.cast(ty, float, a);
        let mut half = self.constant(dividend.ty, Constant::float(float, 0.5).bits());
        if ty.is_signed() {
            half = self.intrinsic("copysign", &[half, dividend]);
        }
        let dividend = self.binary("fadd", dividend, half);
        let (divisor, mut quotient) = match known.uniform {
            Some(uniform) => {
                let (divisor, as_float) = as_float(self, uniform);
                let reciprocal = self.binary("fdiv", Constant::float(float, 1.0).into(), as_float);
                let [divisor, reciprocal] = [divisor, reciprocal].map(|x| self.splat(x, a.ty.lanes));
                (divisor, self.binary("fmul", dividend, reciprocal))
            }
            None => {
                let (divisor, as_float) = as_float(self, b);
                (divisor, self.binary("fdiv", dividend, as_float))
            }
        };
        if ty == Scalar::I32 {
            // `MIN / -1` wraps.
            let overflows = self.compare_bits("oge", quotient, Constant::int(float, 1 << 31).bits());
            let least = self.constant(quotient.ty, Constant::int(float, ty.min_int()).bits());
            quotient = self.select(overflows, least, quotient);
        }
        let quotient =
            self.convert(if ty == Scalar::U32 { "fptoui" } else { "fptosi" }, quotient, Ty::int(32));
        let quotient = self.resize(quotient, ty.bits(), false);
        if op == Binary::Div {
            return quotient;
        }
        let whole = self.binary("mul", quotient, divisor);
        self.binary("sub", a, whole)
    }
}
