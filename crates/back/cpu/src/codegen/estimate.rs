//! Under `math=fast`, a division by a square root or by a power of one starts from the processor's estimate.

use super::{
    function::Lowering,
    gang::Regs,
    register::{Reg, Ty},
};
use crate::isa::Isa;
use trefoil_ir::{Binary, Constant, InstData, Op, Scalar};
use trefoil_passes::analysis::{Shape, power_of_root};

/// The error grows with the square of the power.
const MAX_POWER: u32 = 3;

impl Lowering<'_> {
    pub fn estimated_quotient(&mut self, inst: &InstData) -> Option<Regs> {
        let is_quotient =
            inst.op == Op::Binary(Binary::Div) && inst.fast && self.f.scalar(inst.results[0]) == Scalar::F32;
        // With fewer lanes, the divider keeps up with the steps that refine an estimate.
        let has_estimate = self.out.target == Isa::Avx512 && self.gang.width == 16;
        let (square, power) =
            (is_quotient && has_estimate).then(|| power_of_root(self.f, inst.operands[1]))??;
        // A replay must come to the same values.
        if self.gang.replay.is_some()
            || !matches!(power, 1 | MAX_POWER)
            || self.shape(square) != Shape::Varying
        {
            return None;
        }
        let (dividends, squares) = (self.vectors(inst.operands[0]), self.vectors(square));
        let part = |(dividend, square): (Reg, Reg)| {
            let out = &mut self.out;
            let root =
                out.x86("avx512.rsqrt14.ps.512", &[square, square, Reg::from_bits(Ty::int(16), u64::MAX)]);
            let mut quotient = out.binary("fmul", dividend, root);
            let near_one = if power == 1 {
                let half_way = out.binary("fmul", square, root);
                out.binary("fmul", half_way, root)
            } else {
                let inverse = out.binary("fmul", root, root);
                quotient = out.binary("fmul", quotient, inverse);
                out.binary("fmul", square, inverse)
            };
            let half = f64::from(power) / 2.0;
            let [limit, slope, intercept] = [1.25, -half, 1.0 + half]
                .map(|number| out.constant(square.ty, Constant::float(Scalar::F32, number).bits()));
            // For zero and infinity the estimate is right as it is, and `near_one` is no number.
            let is_near = out.compare("olt", near_one, limit);
            let near_one = out.select(is_near, near_one, limit);
            let correction = out.intrinsic("fma", &[near_one, slope, intercept]);
            out.binary("fmul", quotient, correction)
        };
        Some(dividends.into_iter().zip(squares).map(part).collect())
    }
}
