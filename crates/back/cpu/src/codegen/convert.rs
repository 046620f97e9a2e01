//! Casts, by Rust's rules.

use super::{
    register::{Reg, Ty},
    writer::Writer,
};
use crate::isa::Isa;
use trefoil_ir::{Constant, Scalar};

impl Writer<'_> {
    pub fn cast(&mut self, from: Scalar, to: Scalar, x: Reg) -> Reg {
        match (from.is_float(), to.is_float()) {
            (false, false) => self.resize(x, to.bits(), from.is_signed()),
            (true, true) => self.convert(if to == Scalar::F64 { "fpext" } else { "fptrunc" }, x, to),
            (false, true) => self.int_to_float(from, to, x),
            (true, false) => self.saturate(from, to, x),
        }
    }

    /// For each lane of a 64-bit integer, whether it is negative or needs more than 31 bits.
    pub fn is_wide(&mut self, x: Reg) -> Reg {
        self.compare_bits("ugt", x, i32::MAX as u64)
    }

    /// Before AVX-512, x86 converts 64-bit integers one lane at a time. Most are small indices.
    fn converts_by_lane(&self, int: Scalar, x: Reg) -> bool {
        int.bits() == 64 && x.ty.is_vector() && matches!(self.isa, Isa::Avx2 | Isa::Sse2)
    }

    /// A 64-bit integer that an `f64` holds exactly, and that rounds to the same `f32` as `x`. Where `x` has
    /// too many bits, the lowest one that stays is set if any below it was.
    fn round_to_odd(&mut self, x: Reg, signed: bool) -> Reg {
        const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
        const EXCESS: u64 = u64::MAX >> f64::MANTISSA_DIGITS;
        let excess = self.binary_bits("and", x, EXCESS);
        let carried = self.binary_bits("add", excess, EXCESS);
        let odd = self.binary("or", x, carried);
        let odd = self.binary_bits("and", odd, !EXCESS);
        let bias = if signed { EXACT } else { 0 };
        let biased = self.binary_bits("add", x, bias);
        let is_long = self.compare_bits("ugt", biased, bias + EXACT);
        self.select(is_long, odd, x)
    }

    fn int_to_float(&mut self, from: Scalar, to: Scalar, x: Reg) -> Reg {
        // For NEON, LLVM 15 converts such vectors by way of `f64`, which would round twice.
        let rounds_twice =
            self.isa == Isa::Neon && x.ty.is_vector() && from.bits() == 64 && to == Scalar::F32;
        let x = if rounds_twice { self.round_to_odd(x, from.is_signed()) } else { x };
        let whole = |out: &mut Self| out.convert(if from.is_signed() { "sitofp" } else { "uitofp" }, x, to);
        if !self.converts_by_lane(from, x) {
            return whole(self);
        }
        let is_wide = self.is_wide(x);
        let narrow = |out: &mut Self| {
            let low = out.resize(x, 32, false);
            out.convert("sitofp", low, to)
        };
        self.unless_any(is_wide, narrow, whole)
    }

    /// The raw conversion is poison out of range, but a select does not pass on what it leaves.
    fn saturate(&mut self, from: Scalar, to: Scalar, x: Reg) -> Reg {
        let float = |number: i128| Constant::int(from, number).bits();
        let whole = |out: &mut Self| out.convert(if to.is_signed() { "fptosi" } else { "fptoui" }, x, to);
        let mut result = if self.converts_by_lane(to, x) {
            let magnitude = self.intrinsic("fabs", &[x]);
            let is_wide = self.compare_bits("oge", magnitude, float(1 << 31));
            let narrow = |out: &mut Self| {
                let low = out.convert("fptosi", x, Ty::int(32));
                out.resize(low, 64, true)
            };
            self.unless_any(is_wide, narrow, whole)
        } else {
            whole(self)
        };
        let mut limits =
            vec![("ule", float(to.min_int()), to.min_int()), ("oge", float(to.max_int() + 1), to.max_int())];
        if to.is_signed() {
            limits.push(("uno", 0, 0));
        }
        for (predicate, limit, saturated) in limits {
            let is_beyond = self.compare_bits(predicate, x, limit);
            let saturated = self.constant(result.ty, saturated as u64);
            result = self.select(is_beyond, saturated, result);
        }
        result
    }
}
