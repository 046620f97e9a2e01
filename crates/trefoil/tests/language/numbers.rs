//! Operators, casts and methods of numbers, at the values where devices and languages tend to differ.

use crate::harness::{DEVICES, ints};
use trefoil::{kernel, parallel};

/// Defines a kernel that evaluates expressions of `a` and `b` for all pairs of `values`, and compares it.
macro_rules! for_all_pairs {
    ($values:expr, |$a:ident: $ty:ty, $b:ident| $($result:ty: [$($expr:expr),*]),*) => {{
        type Row = ($([$result; [$(stringify!($expr)),*].len()],)*);

        #[kernel]
        fn evaluate(values: &[$ty], rows: &mut [Option<Row>]) {
            for i in parallel(0..rows.len()) {
                let ($a, $b) = (values[i / values.len()], values[i % values.len()]);
                rows[i] = Some(($([$($expr),*],)*));
            }
        }

        let values: &[$ty] = &$values;
        agree!(evaluate(values, &mut rows); rows = vec![None; values.len().pow(2)]);
    }};
}

macro_rules! integer_tests {
    ($($ty:ident as $unsigned:ident),*) => {$(
        #[test]
        fn $ty() {
            let small = [0, 1, 2, 3, 7, 8, 10, 33, 64, 100].into_iter().flat_map(|n: $ty| [n, n.wrapping_neg()]);
            let large = [$ty::MIN, $ty::MIN + 1, $ty::MAX, $ty::MAX - 1, $ty::MAX / 2 + 1, $ty::MAX.isqrt() + 1];
            for_all_pairs!(Vec::from_iter(small.chain(large)), |a: $ty, b|
                $ty: [
                    a & b, a | b, a ^ b, !a, a.min(b), a.max(b), a.clamp(1, 9), a.midpoint(b),
                    a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(),
                    a.wrapping_shl(b as u32), a.wrapping_shr(b as u32), a.wrapping_pow(b as u32 % 70),
                    a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b), a.saturating_pow(b as u32 % 70),
                    a.rotate_left(b as u32), a.rotate_right(b as u32), a.swap_bytes(), a.reverse_bits(),
                    a.unbounded_shl(b as u32), a.unbounded_shr(b as u32), a.max(0).isqrt(),
                    $ty::from_be_bytes(a.to_le_bytes())
                ],
                Option<$ty>: [
                    a.checked_add(b), a.checked_sub(b), a.checked_mul(b), a.checked_div(b), a.checked_rem(b),
                    a.checked_neg(), a.checked_shl(b as u32), a.checked_pow(3), a.checked_pow(b as u32 % 70),
                    a.checked_div_euclid(b), a.checked_rem_euclid(b), (b != 0).then(|| a.wrapping_div(b)),
                    (b != 0).then(|| a.saturating_div(b)), (b > 0).then(|| a % b), (b > 0).then(|| a.rem_euclid(b))
                ],
                ($ty, bool): [a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b), a.overflowing_neg()],
                u32: [
                    a.count_ones(), a.count_zeros(), a.leading_zeros(), a.leading_ones(), a.trailing_zeros(),
                    a.trailing_ones(), a.max(1).ilog2(), a.max(1).ilog10()
                ],
                $unsigned: [a.abs_diff(b)],
                i64: [a as i8 as i64, a as u16 as i64, a as u32 as i64, a.cmp(&b) as i64, i64::from(a < b)],
                f64: [a as f64, a as f32 as f64]
            );
        }
    )*};
}

integer_tests!(i8 as u8, u8 as u8, i32 as u32, u32 as u32, i64 as u64, usize as usize);

#[test]
fn bytes_as_characters_and_partial_methods() {
    for_all_pairs!(Vec::from_iter((0..=255).step_by(3).chain([1, 2, 10, 32, 65, 91, 97, 122, 128])), |a: u8, b|
        u8: [a.to_ascii_lowercase(), a.to_ascii_uppercase()],
        bool: [a.is_ascii(), a.is_ascii_alphanumeric(), a.is_ascii_punctuation(), a.is_ascii_whitespace()],
        Option<u8>: [a.checked_next_power_of_two(), a.checked_next_multiple_of(b)],
        Option<u32>: [a.checked_ilog(b), a.checked_ilog2(), (a as i8).checked_ilog10()],
        Option<i8>: [(a as i8).checked_isqrt()]
    );
}

#[test]
fn signed_and_unsigned_methods() {
    for_all_pairs!([0, 1, -1, 5, -5, 300, i16::MIN, i16::MAX], |a: i16, b|
        i16: [
            a.signum(), a.wrapping_abs(), a.saturating_abs(), a.saturating_neg(), a.saturating_add_unsigned(b as u16),
            a.saturating_sub_unsigned(b as u16), a.unsigned_abs().cast_signed()
        ],
        Option<i16>: [a.checked_abs(), a.checked_add_unsigned(b as u16), a.checked_sub_unsigned(b as u16)],
        bool: [a.is_positive(), a.is_negative()]
    );
    for_all_pairs!([0, 1, 2, 3, 64, 100, 30_000, u16::MAX], |a: u16, b|
        u16: [
            a.div_ceil(b.max(1)), (a / 2).next_power_of_two(), (a / 2).next_multiple_of(b / 2 + 1),
            a.saturating_add_signed(b as i16), a.wrapping_add_signed(b as i16)
        ],
        Option<u16>: [a.checked_add_signed(b as i16)],
        bool: [a.is_power_of_two(), a.is_multiple_of(b)]
    );
}

macro_rules! float_tests {
    ($($ty:ident),*) => {$(
        #[test]
        fn $ty() {
            let magnitudes = [0.0, 0.5, 1.0, 2.5, 3.5, 300.7, 5e9, 3e19, $ty::MIN_POSITIVE / 4.0, $ty::MAX, $ty::INFINITY];
            let values = Vec::from_iter(magnitudes.into_iter().flat_map(|x| [x, -x]).chain([$ty::NAN]));
            for_all_pairs!(values, |a: $ty, b|
                $ty: [
                    a + b, a - b, a * b, a / b, a % b, -a, a.abs(), a.sqrt(), a.floor(), a.ceil(), a.trunc(), a.round(),
                    a.round_ties_even(), a.fract(), a.recip(), a.signum(), a.copysign(b), a.mul_add(b, 0.1),
                    a.clamp(-1.0, 2.0), a.min(b) + 0.0, a.max(b) + 0.0, a.rem_euclid(b), a.div_euclid(b), a.midpoint(b),
                    a.next_up(), a.next_down(),
                    a.to_degrees(), a.to_radians(), $ty::from_bits(a.to_bits() ^ 1), a as f32 as $ty,
                    $ty::from_le_bytes(a.to_le_bytes())
                ],
                bool: [
                    a == b, a != b, a < b, a >= b, a.is_nan(), a.is_finite(), a.is_infinite(), a.is_normal(),
                    a.is_subnormal(), a.is_sign_negative(), a.is_sign_positive(), a.total_cmp(&b).is_lt()
                ],
                Option<std::cmp::Ordering>: [a.partial_cmp(&b)],
                i64: [a as i8 as i64, a as u8 as i64, a as i32 as i64, a as u32 as i64, a as i64, a as u64 as i64]
            );
        }
    )*};
}

float_tests!(f32, f64);

#[test]
fn inexact_functions_are_the_ones_named() {
    #[kernel]
    fn all(x: f64) -> [f64; 28] {
        let (sin, cos) = x.sin_cos();
        [
            x.sin(),
            x.cos(),
            x.tan(),
            x.asin(),
            x.acos(),
            x.atan(),
            x.atan2(2.0),
            x.sinh(),
            x.cosh(),
            x.tanh(),
            x.asinh(),
            (x + 1.0).acosh(),
            x.atanh(),
            x.exp(),
            x.exp2(),
            x.exp_m1(),
            x.ln(),
            x.log2(),
            x.log10(),
            x.ln_1p(),
            x.log(3.0),
            x.powf(1.5),
            x.powi(-3),
            x.cbrt(),
            f64::hypot(x, 2.0),
            sin,
            cos,
            x * std::f64::consts::PI,
        ]
    }
    for device in &*DEVICES {
        for (found, expected) in all::run(device, 0.3).unwrap().into_iter().zip(all(0.3)) {
            assert!((found / expected - 1.0).abs() < 1e-14, "{found} is not {expected}");
        }
    }
}

#[test]
fn operators_wrap_as_in_a_release_build() {
    #[kernel]
    fn wrap(a: i8, b: u32, count: i64) -> (i8, i8, i8, u32, u32, i8, u32) {
        let mut c = b;
        c <<= count;
        (a + a, -(a + 28), (a + 28).abs(), b - 6, b.pow(20), a >> count, c)
    }
    for device in &*DEVICES {
        let expected = (-56, -128, -128, u32::MAX, 5_u32.wrapping_pow(20), 50, 10);
        assert_eq!(wrap::run(device, 100, 5, 33).unwrap(), expected);
    }
}

#[test]
#[allow(clippy::unnecessary_cast, clippy::excessive_precision)]
fn literals_take_the_types_that_rustc_infers() {
    #[kernel]
    fn literals(x: f32) -> (u64, i64, f32, f64, i8, u8, f32, u64, f32, i32) {
        let wide = 1;
        let shifted: i64 = wide << 40;
        let fallback = 0.1;
        // Rounding this to an `f64` first would give another `f32`.
        let halfway = 1.000_000_059_604_644_775_390_625_1;
        let unknown = 7;
        (
            4_000_000_000 as u64,
            shifted,
            x * 0.1,
            fallback + 0.2,
            -128,
            b'a',
            halfway,
            !0 as u64,
            3f32,
            unknown / 2,
        )
    }
    agree!(literals(3.0));
}

#[test]
fn conversions_and_truth_values() {
    #[kernel]
    fn convert(a: u8, p: bool, q: bool) -> (f32, i64, usize, f64, u8, [bool; 6]) {
        let wide: f64 = f32::from(a).into();
        let mut r = p;
        r ^= q;
        (f32::from(p), a.into(), usize::from(a), wide, p as u8, [p & q, p | q, r, !p, p == q, p.max(q)])
    }
    agree!(convert(200, true, false));
    agree!(convert(0, false, false));
}

#[test]
fn a_lane_that_is_switched_off_neither_divides_nor_loads() {
    #[kernel]
    fn guarded(x: &[i32], table: &[i32], out: &mut [i32]) {
        for i in parallel(0..x.len()) {
            let far = x[i] as usize;
            out[i] = if x[i] % 3 != 0 { 1000 / (x[i] % 3) } else { -1 };
            if far < table.len() {
                out[i] += table[far];
            }
        }
    }
    agree!(guarded(&ints(333), &ints(50), &mut out); out = [0; 333]);
}
