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
        if to == Scalar::F64 {
            return self.join_halves(x, from.is_signed());
        }
        let is_wide = self.is_wide(x);
        let narrow = |out: &mut Self| {
            let low = out.resize(x, 32, false);
            out.convert("sitofp", low, to)
        };
        let wide = |out: &mut Self| {
            let odd = out.round_to_odd(x, from.is_signed());
            let exact = out.join_halves(odd, from.is_signed());
            out.convert("fptrunc", exact, to)
        };
        self.unless_any(is_wide, narrow, wide)
    }

    /// A 64-bit integer as an `f64`. Each half becomes the low bits of a large float, so only their sum rounds.
    fn join_halves(&mut self, x: Reg, signed: bool) -> Reg {
        let [low_base, high_base] = [52, 84].map(|exponent| (1u128 << exponent) as f64);
        let bias: u64 = if signed { 1 << 31 } else { 0 };
        let halves = [self.binary_bits("and", x, u32::MAX.into()), self.binary_bits("lshr", x, 32)];
        let [low, high] =
            [(halves[0], low_base.to_bits()), (halves[1], high_base.to_bits() | bias)].map(|(half, base)| {
                let bits = self.binary_bits("xor", half, base);
                self.convert("bitcast", bits, Scalar::F64)
            });
        let high = self.binary_bits("fsub", high, (high_base + (bias << 32) as f64 + low_base).to_bits());
        self.binary("fadd", high, low)
    }

    fn saturate(&mut self, from: Scalar, to: Scalar, x: Reg) -> Reg {
        let wholly = |out: &mut Self| out.saturate_wholly(from, to, x);
        if !x.ty.is_vector() && matches!(to, Scalar::U32 | Scalar::U64) {
            // One test of the bits finds all that is negative, large or no number.
            let (bits, limit) =
                (self.convert("bitcast", x, from.unsigned()), to.max_int().min(i64::MAX.into()) + 1);
            let is_beyond = self.compare_bits("uge", bits, Constant::int(from, limit).bits());
            let plainly = |out: &mut Self| {
                let wide = out.convert("fptosi", x, Ty::WORD);
                out.resize(wide, to.bits(), false)
            };
            return self.unless_any(is_beyond, plainly, wholly);
        }
        if !self.converts_by_lane(to, x) {
            return wholly(self);
        }
        let size = if to.is_signed() { self.intrinsic("fabs", &[x]) } else { x };
        let is_wide = self.compare_bits("oge", size, Constant::int(from, 1 << 31).bits());
        let narrow = |out: &mut Self| {
            let is_kept =
                if to.is_signed() { out.compare("ord", x, x) } else { out.compare_bits("ogt", x, 0) };
            let kept = out.select(is_kept, x, Reg::zero(x.ty));
            let low = out.convert("fptosi", kept, Ty::int(32));
            out.resize(low, 64, to.is_signed())
        };
        self.unless_any(is_wide, narrow, wholly)
    }

    /// The raw conversion is poison out of range, but a select does not pass on what it leaves.
    fn saturate_wholly(&mut self, from: Scalar, to: Scalar, x: Reg) -> Reg {
        let float = |number: i128| Constant::int(from, number).bits();
        if to.bits() < 32 {
            // The limits are exact floats, and wide lanes need no narrow masks.
            let is_number = self.compare("ord", x, x);
            let mut kept = if to.is_signed() { self.select(is_number, x, Reg::zero(x.ty)) } else { x };
            for (predicate, limit) in [("ogt", to.min_int()), ("olt", to.max_int())] {
                let limit = self.constant(x.ty, float(limit));
                let is_inside = self.compare(predicate, kept, limit);
                kept = self.select(is_inside, kept, limit);
            }
            return self.convert(if to.is_signed() { "fptosi" } else { "fptoui" }, kept, to);
        }
        let mut result = self.convert(if to.is_signed() { "fptosi" } else { "fptoui" }, x, to);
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
