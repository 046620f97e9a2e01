//! The edge cases that the comments on `Op` settle.

use trefoil_ir::{Binary, Compare, Constant, Op, Scalar, Unary, eval};

macro_rules! assert_gives {
    ($op:expr, [$($operand:expr),*], $result:expr) => {
        assert_eq!(eval::pure(&$op, &[$($operand.into()),*]), Some($result.into()))
    };
}

#[test]
fn integers_have_a_result_for_every_input() {
    assert_gives!(Op::Binary(Binary::Div), [7i32, 0i32], 7i32);
    assert_gives!(Op::Binary(Binary::Div), [i64::MIN, -1i64], i64::MIN);
    assert_gives!(Op::Binary(Binary::Rem), [-7i8, 2i8], -1i8);
    assert_gives!(Op::Binary(Binary::Rem), [i16::MIN, -1i16], 0i16);
    assert_gives!(Op::Binary(Binary::Shl), [1u8, 9u8], 2u8);
    assert_gives!(Op::Binary(Binary::Shr), [-8i16, -15i16], -4i16);
    assert_gives!(Op::Binary(Binary::MulHigh), [u64::MAX, u64::MAX], u64::MAX - 1);
    assert_gives!(Op::Binary(Binary::MulHigh), [-2i8, 1i8], -1i8);
    assert_gives!(Op::Unary(Unary::Abs), [i8::MIN], i8::MIN);
    assert_gives!(Op::Unary(Unary::LeadingZeros), [0u16], 16u16);
}

#[test]
fn extremes_order_zeros_and_treat_nan_as_named() {
    assert_gives!(Op::Binary(Binary::Min), [0.0f32, -0.0f32], -0.0f32);
    assert_gives!(Op::Binary(Binary::Max), [-0.0f64, 0.0f64], 0.0f64);
    assert_gives!(Op::Binary(Binary::Min), [f32::NAN, 1.0f32], 1.0f32);
    assert_gives!(Op::Binary(Binary::MaxNan), [1.0f32, f32::NAN], f32::NAN);
    assert_gives!(Op::Compare(Compare::Ne), [f32::NAN, f32::NAN], true);
    assert_gives!(Op::Compare(Compare::Ge), [f32::NAN, f32::NAN], false);
}

#[test]
fn casts_are_rust_s() {
    assert_gives!(Op::Cast(Scalar::U8), [300.0f32], 255u8);
    assert_gives!(Op::Cast(Scalar::I32), [f64::NAN], 0i32);
    assert_gives!(Op::Cast(Scalar::U64), [-1i8], u64::MAX);
    assert_gives!(Op::Cast(Scalar::F32), [(1u64 << 60) + (1 << 36) + 1], ((1u64 << 60) + (1 << 37)) as f32);
}

#[test]
fn the_interior_is_half_open() {
    assert_gives!(Op::Interior, [-1i32, -1i32, 1i32], true);
    assert_gives!(Op::Interior, [1i32, -1i32, 1i32], false);
}

#[test]
fn identities_change_nothing() {
    for (&op, ty) in Binary::ALL.iter().flat_map(|op| Scalar::ALL.map(|ty| (op, ty))) {
        let Some(identity) = op.identity(ty) else { continue };
        for value in [0, 1, -1, 100].map(|value| Constant::int(ty, value)) {
            assert_eq!(eval::pure(&Op::Binary(op), &[identity, value]), Some(value), "{op:?} on {ty}");
        }
    }
}
