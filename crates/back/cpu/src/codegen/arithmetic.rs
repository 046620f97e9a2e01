//! The pure operations, on scalars and vectors alike. None leaves a result undefined.

use super::{
    register::{Reg, Ty},
    writer::Writer,
};
use trefoil_ir::{Binary, Compare, Constant, Function, InstData, Op, Scalar, Unary};

/// What is known of an operation's operands, beside their registers.
#[derive(Clone, Copy)]
pub struct Operands {
    pub ty: Scalar,
    pub fast: bool,
    /// The second operand, if it is a constant.
    pub constant: Option<Constant>,
    /// The second operand as a scalar, if it is the same in all lanes.
    pub uniform: Option<Reg>,
}

impl Operands {
    pub fn of_type(ty: Scalar) -> Self {
        Self { ty, fast: false, constant: None, uniform: None }
    }
}

impl Writer<'_> {
    /// `uniform` is the second operand as a scalar, if it is the same in all lanes.
    pub fn pure(&mut self, f: &Function, inst: &InstData, operands: &[Reg], uniform: Option<Reg>) -> Reg {
        let ty = f.scalar(inst.operands[0]);
        let constant = |at: usize| inst.operands.get(at).and_then(|&operand| f.constant(operand));
        let known = Operands { ty, fast: inst.fast, constant: constant(1), uniform };
        match (&inst.op, operands) {
            (&Op::Unary(op), &[x]) => self.unary(op, ty, x),
            (&Op::Binary(op), &[a, b]) if op.identity(ty).is_some() && constant(0).is_some() => {
                self.arithmetic(op, Operands { constant: constant(0), uniform: None, ..known }, b, a)
            }
            (&Op::Binary(op), &[a, b]) => self.arithmetic(op, known, a, b),
            (&Op::Compare(op), &[a, b]) => {
                let [a, b] = constant(1).and_then(|limit| self.squeezed(a, limit)).unwrap_or([a, b]);
                self.comparison(op, ty, a, b)
            }
            (Op::Fma, _) => self.intrinsic("fma", operands),
            (Op::Select, &[condition, a, b]) => self.select(condition, a, b),
            (&Op::Cast(to), &[x]) => self.cast(ty, to, x),
            (&Op::Bitcast(to), &[x]) => self.convert("bitcast", x, to),
            (op, _) => unreachable!("{op:?} is not arithmetic"),
        }
    }

    fn unary(&mut self, op: Unary, ty: Scalar, x: Reg) -> Reg {
        let never_poison = Reg::truth(false);
        match op {
            Unary::Neg if ty.is_float() => self.value(x.ty, format_args!("fneg {x}")),
            Unary::Neg => self.binary("sub", Reg::zero(x.ty), x),
            Unary::Not => self.not(x),
            Unary::Abs if ty.is_float() => self.intrinsic("fabs", &[x]),
            Unary::Abs => self.intrinsic("abs", &[x, never_poison]),
            Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Trunc => self.intrinsic(op.name(), &[x]),
            Unary::RoundEven => self.intrinsic("roundeven", &[x]),
            Unary::CountOnes => self.intrinsic("ctpop", &[x]),
            Unary::LeadingZeros => self.intrinsic("ctlz", &[x, never_poison]),
            Unary::TrailingZeros => self.intrinsic("cttz", &[x, never_poison]),
        }
    }

    pub fn arithmetic(&mut self, op: Binary, known: Operands, a: Reg, b: Reg) -> Reg {
        let (ty, signed) = (known.ty, known.ty.is_signed());
        if ty.is_float() {
            return match op {
                Binary::CopySign => self.intrinsic("copysign", &[a, b]),
                Binary::Min | Binary::Max | Binary::MinNan | Binary::MaxNan => {
                    self.float_extreme(op, known, a, b)
                }
                _ => self.binary(&format!("f{}", op.name()), a, b),
            };
        }
        match op {
            Binary::Div | Binary::Rem => self.divide(op, known, a, b),
            Binary::MulHigh => {
                let [a, b] = [a, b].map(|x| self.resize(x, 2 * ty.bits(), signed));
                let product = self.binary("mul", a, b);
                let count = self.constant(a.ty.of(Ty::int(8)), ty.bits().into());
                let count = self.resize(count, 2 * ty.bits(), false);
                let high = self.binary("lshr", product, count);
                self.resize(high, ty.bits(), false)
            }
            Binary::Shl | Binary::Shr => {
                let count = self.binary_bits("and", b, (ty.bits() - 1).into());
                let right = if signed { "ashr" } else { "lshr" };
                self.binary(if op == Binary::Shl { "shl" } else { right }, a, count)
            }
            Binary::Min | Binary::Max => {
                self.intrinsic(&format!("{}{}", if signed { 's' } else { 'u' }, op.name()), &[a, b])
            }
            _ => self.binary(op.name(), a, b),
        }
    }

    /// Written as comparisons, because LLVM's own minimum treats zeros differently from version to version.
    fn float_extreme(&mut self, op: Binary, known: Operands, a: Reg, b: Reg) -> Reg {
        let is_min = matches!(op, Binary::Min | Binary::MinNan);
        let nan_wins = matches!(op, Binary::MinNan | Binary::MaxNan);
        let (beats, beats_or_ties) = if is_min { ("lt", "le") } else { ("gt", "ge") };
        if let Some(limit) = known.constant.map(Constant::as_float).filter(|limit| !limit.is_nan()) {
            let loses_ties = limit == 0.0 && limit.is_sign_negative() != is_min;
            let order = if loses_ties { beats_or_ties } else { beats };
            let keeps_a = self.compare(&format!("{}{order}", if nan_wins { 'u' } else { 'o' }), a, b);
            return self.select(keeps_a, a, b);
        }
        let is_better = self.compare(&format!("o{beats}"), a, b);
        let better = self.select(is_better, a, b);
        let decisive = if nan_wins { a } else { b };
        let is_nan = self.compare("uno", decisive, decisive);
        let result = self.select(is_nan, a, better);
        if known.fast {
            return result;
        }
        let [bits_a, bits_b] = [a, b].map(|x| self.convert("bitcast", x, Ty::int(x.ty.bits())));
        let zero_bits = self.binary(if is_min { "or" } else { "and" }, bits_a, bits_b);
        let (tied, are_equal) = (self.convert("bitcast", zero_bits, a.ty), self.compare("oeq", a, b));
        self.select(are_equal, tied, result)
    }

    /// An integer that takes several registers, saturated into one, and a small constant to compare
    /// it with. Several comparisons then share one narrowing, where each mask would need its own.
    fn squeezed(&mut self, x: Reg, limit: Constant) -> Option<[Reg; 2]> {
        let (ty, bits) = (limit.ty(), self.isa.vector_bytes() * 8 / x.ty.lanes);
        let narrow = Scalar::ALL.into_iter().find(|narrow| {
            narrow.is_int() && narrow.bits() == bits && narrow.is_signed() == ty.is_signed()
        })?;
        let is_inside =
            (narrow.min_int() < limit.as_int() || !ty.is_signed()) && limit.as_int() < narrow.max_int();
        (ty.is_int() && bits < ty.bits().min(32) && is_inside).then(|| {
            let clamps = [(Binary::Min, narrow.max_int()), (Binary::Max, narrow.min_int())];
            let clamped = clamps.into_iter().fold(x, |x, (op, bound)| {
                let bound = self.constant(x.ty, bound as u64);
                self.arithmetic(op, Operands::of_type(ty), x, bound)
            });
            let narrowed = self.resize(clamped, bits, false);
            [narrowed, self.constant(narrowed.ty, limit.bits())]
        })
    }

    pub fn comparison(&mut self, op: Compare, ty: Scalar, a: Reg, b: Reg) -> Reg {
        let kind = match op {
            Compare::Ne if ty.is_float() => "u",
            _ if ty.is_float() => "o",
            Compare::Eq | Compare::Ne => "",
            _ if ty.is_signed() => "s",
            _ => "u",
        };
        self.compare(&format!("{kind}{}", op.name()), a, b)
    }
}
