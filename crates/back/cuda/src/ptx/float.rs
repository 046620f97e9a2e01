//! Arithmetic on floats. PTX may fuse an addition or a multiplication unless it names its rounding.

use super::{
    Target,
    function::Writer,
    text::{Term, computed},
};
use std::collections::HashSet;
use trefoil_ir::{Approximation, Binary, Constant, Function, InstData, Op, Scalar, ThreadOp, Unary, Value};

impl Writer<'_> {
    pub fn float_unary(&mut self, op: Unary, inst: &InstData) -> Term {
        let (ty, x) = (self.f.scalar(inst.operands[0]), self.term(inst.operands[0]));
        // `neg` and `abs` are free, as part of the instruction that uses them, but may change a NaN.
        let keeps_nan = !inst.fast && self.seen_as_bits.contains(&inst.results[0]);
        let mut round =
            |mode: &str| self.text.arithmetic(format_args!("cvt.{mode}.{}", computed(ty)), ty, &[x]);
        match op {
            Unary::Floor => round("rmi"),
            Unary::Ceil => round("rpi"),
            Unary::Trunc => round("rzi"),
            Unary::RoundEven => round("rni"),
            Unary::Neg if keeps_nan => self.text.bitwise("xor", &[x, mask(ty, sign_bit(ty))]),
            Unary::Abs if keeps_nan => self.text.bitwise("and", &[x, mask(ty, !sign_bit(ty))]),
            Unary::Neg | Unary::Abs => self.text.arithmetic(op.name(), ty, &[x]),
            Unary::Sqrt if inst.fast && ty == Scalar::F32 => self.approximate(Approximation::Sqrt, x),
            Unary::Sqrt => self.text.arithmetic("sqrt.rn", ty, &[x]),
            _ => unreachable!("{op:?} takes integers"),
        }
    }

    pub fn float_binary(&mut self, op: Binary, ty: Scalar, fast: bool, a: Term, b: Term) -> Term {
        let name = match op {
            Binary::Div if fast && ty == Scalar::F32 => "div.full.ftz".into(),
            Binary::Add | Binary::Sub | Binary::Mul if fast => op.name().into(),
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Div => format!("{}.rn", op.name()),
            Binary::Min | Binary::Max => op.name().into(),
            Binary::MinNan => return self.extreme_or_nan("min", ty, a, b),
            Binary::MaxNan => return self.extreme_or_nan("max", ty, a, b),
            Binary::CopySign => {
                let magnitude = self.text.bitwise("and", &[a, mask(ty, !sign_bit(ty))]);
                let sign = self.text.bitwise("and", &[b, mask(ty, sign_bit(ty))]);
                return self.text.bitwise("or", &[magnitude, sign]);
            }
            _ => unreachable!("{op:?} takes integers"),
        };
        self.text.arithmetic(name, ty, &[a, b])
    }

    fn extreme_or_nan(&mut self, name: &str, ty: Scalar, a: Term, b: Term) -> Term {
        if ty == Scalar::F32 && self.target >= Target::Ampere {
            return self.text.arithmetic(format_args!("{name}.NaN"), ty, &[a, b]);
        }
        let extreme = self.text.arithmetic(name, ty, &[a, b]);
        let is_unordered = self.text.test("nan", ty, a, b);
        self.text.select(is_unordered, Constant::float(ty, f64::NAN).into(), extreme)
    }

    pub fn approximate(&mut self, function: Approximation, x: Term) -> Term {
        let name = match function {
            Approximation::Reciprocal => "rcp",
            Approximation::ReciprocalSqrt => "rsqrt",
            Approximation::Sqrt => "sqrt",
            Approximation::Exp2 => "ex2",
            Approximation::Log2 => "lg2",
            Approximation::Sin => "sin",
            Approximation::Cos => "cos",
        };
        self.text.arithmetic(format_args!("{name}.approx.ftz"), Scalar::F32, &[x])
    }
}

fn sign_bit(ty: Scalar) -> u64 {
    1 << (ty.bits() - 1)
}

fn mask(ty: Scalar, bits: u64) -> Term {
    Constant::from_bits(ty.unsigned(), bits).into()
}

/// The values with a use that can tell one NaN from another.
pub fn seen_as_bits(f: &Function) -> HashSet<Value> {
    let mut seen: HashSet<Value> = f[f.body].yields.iter().copied().collect();
    for inst in f.walk(f.body).map(|inst| &f[inst]) {
        let only_computes = match inst.op {
            Op::Unary(op) => !matches!(op, Unary::Neg | Unary::Abs),
            Op::Binary(op) => op != Binary::CopySign,
            Op::Compare(_) | Op::Fma | Op::Thread(ThreadOp::Approximate(_)) => true,
            Op::Cast(to) => to != f.scalar(inst.operands[0]),
            _ => false,
        };
        if !only_computes {
            seen.extend(
                inst.operands.iter().chain(inst.regions.iter().flat_map(|&region| &f[region].yields)),
            );
        }
    }
    seen
}
