//! The IR's operations by Berkeley SoftFloat.
#![allow(unsafe_code)]

use softfloat_sys::*;
use trefoil_ir::{Binary, Compare, Constant, Op, Scalar, Unary};

macro_rules! of_floats {
    ($op:ident, $operands:ident, $float:ident: $add:ident $sub:ident $mul:ident $div:ident $sqrt:ident $fma:ident
        $round:ident $eq:ident $lt:ident $le:ident $other:ident $to_signed:ident $to_unsigned:ident) => {{
        let ty = $operands[0].ty();
        let x = |nth: usize| $float { v: $operands[nth].bits() as _ };
        let float = |result: $float| Constant::from_bits(ty, result.v.into());
        let number = $operands[0].as_float().trunc();
        match *$op {
            Op::Binary(Binary::Add) => float($add(x(0), x(1))),
            Op::Binary(Binary::Sub) => float($sub(x(0), x(1))),
            Op::Binary(Binary::Mul) => float($mul(x(0), x(1))),
            Op::Binary(Binary::Div) => float($div(x(0), x(1))),
            Op::Unary(Unary::Sqrt) => float($sqrt(x(0))),
            Op::Fma => float($fma(x(0), x(1), x(2))),
            Op::Unary(Unary::Floor) => float($round(x(0), softfloat_round_min, false)),
            Op::Unary(Unary::Ceil) => float($round(x(0), softfloat_round_max, false)),
            Op::Unary(Unary::Trunc) => float($round(x(0), softfloat_round_minMag, false)),
            Op::Unary(Unary::RoundEven) => float($round(x(0), softfloat_round_near_even, false)),
            Op::Compare(Compare::Eq) => $eq(x(0), x(1)).into(),
            Op::Compare(Compare::Ne) => (!$eq(x(0), x(1))).into(),
            Op::Compare(Compare::Lt) => $lt(x(0), x(1)).into(),
            Op::Compare(Compare::Le) => $le(x(0), x(1)).into(),
            Op::Compare(Compare::Gt) => $lt(x(1), x(0)).into(),
            Op::Compare(Compare::Ge) => $le(x(1), x(0)).into(),
            Op::Cast(to) if to.is_float() => Constant::from_bits(to, $other(x(0)).v.into()),
            // Beyond an integer's range SoftFloat follows x86, and the IR saturates.
            Op::Cast(to) if (to.min_int() as f64..(to.max_int() + 1) as f64).contains(&number) => {
                match to.is_signed() {
                    true => Constant::int(to, $to_signed(x(0), false).into()),
                    false => Constant::int(to, $to_unsigned(x(0), false).into()),
                }
            }
            _ => return None,
        }
    }};
}

/// Gives nothing for what SoftFloat lacks: signs, and the lesser and greater of two.
pub fn berkeley(op: &Op, operands: &[Constant]) -> Option<Constant> {
    let (ty, number) = (operands[0].ty(), operands[0].as_int());
    // SAFETY: the functions take and return numbers, and keep their flags for each thread.
    Some(unsafe {
        match (ty, op) {
            (Scalar::F32, _) => {
                of_floats!(op, operands, float32_t: f32_add f32_sub f32_mul f32_div f32_sqrt f32_mulAdd
                f32_roundToInt f32_eq f32_lt f32_le f32_to_f64 f32_to_i64_r_minMag f32_to_ui64_r_minMag)
            }
            (Scalar::F64, _) => {
                of_floats!(op, operands, float64_t: f64_add f64_sub f64_mul f64_div f64_sqrt f64_mulAdd
                f64_roundToInt f64_eq f64_lt f64_le f64_to_f32 f64_to_i64_r_minMag f64_to_ui64_r_minMag)
            }
            (Scalar::U64, Op::Cast(Scalar::F32)) => f32::from_bits(ui64_to_f32(number as u64).v).into(),
            (Scalar::U64, _) => f64::from_bits(ui64_to_f64(number as u64).v).into(),
            (_, Op::Cast(Scalar::F32)) => f32::from_bits(i64_to_f32(number as i64).v).into(),
            _ => f64::from_bits(i64_to_f64(number as i64).v).into(),
        }
    })
}
