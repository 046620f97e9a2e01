//! Each method, on values that tell it from the others.

use crate::{assert_gives, interp};
use trefoil::{Array, Edge, Float, Scan, Span, kernel};

fn grid() -> Array<i32> {
    Array::range(6).reshape([2, 3])
}

#[test]
fn operators_take_arrays_references_and_scalars() {
    let (a, b) = (Array::from_slice(&[7, -8, 9]), Array::from_vec(vec![2, 3, 9]));
    assert_gives(&a + &b * 2 - 1, &[3], &[10, -3, 26]);
    assert_gives(100 / &a + &a % b.clone(), &[3], &[15, -14, 11]);
    assert_gives((&a & &b) | (1 ^ &b), &[3], &[3, 2, 9]);
    assert_gives((&a << 34) >> &b, &[3], &[7, -4, 0]);
    assert_gives(-&a + !b.clone(), &[3], &[-10, 4, -19]);
    let mut total = a.clone();
    total += &b;
    total *= i32::MAX;
    assert_gives(total, &[3], &[9, -5, 18].map(|sum: i32| sum.wrapping_mul(i32::MAX)));
    assert_gives(a.lt(&b) | a.gt(8), &[3], &[false, true, true]);
    assert_gives(a.le(&b) & !a.ge(&b), &[3], &[false, true, false]);
    assert_gives(a.eq(&b) ^ a.ne(7) ^ true, &[3], &[true, false, true]);
    assert_gives(a.gt(0).select(&a, 0) + a.gt(8).select(10, 20), &[3], &[27, 20, 19]);
    assert_gives(a.abs().minimum(8).maximum(&b) + a.signum() + a.clamp(0, 8) + b.pow(2), &[3], &[19, 16, 99]);
    assert_gives(a.div_euclid(&b) * 10 + a.rem_euclid(&b), &[3], &[31, -29, 10]);
    assert_gives(
        b.count_ones() * 1000 + b.leading_zeros() * 10 + b.trailing_zeros(),
        &[3],
        &[1301, 2300, 2280],
    );
}

#[test]
fn shapes_broadcast() {
    assert_gives(grid() + Array::from_slice(&[10, 20, 30]), &[2, 3], &[10, 21, 32, 13, 24, 35]);
    let column = Array::from_slice(&[10, 20]).reshape([2, 1]);
    assert_gives(&column + Array::range(3), &[2, 3], &[10, 11, 12, 20, 21, 22]);
    assert_gives(&column * Array::full([0], 1), &[2, 0], &[]);
    assert_gives(column.broadcast([1, 2, 2]), &[1, 2, 2], &[10, 10, 20, 20]);
    assert_gives(Array::from(2.0) * 4.0, &[], &[8.0]);
}

#[test]
fn casts_are_rusts() {
    let x = Array::from_slice(&[-1.5_f32, 300.7, f32::NAN, -0.0]);
    assert_gives(x.cast::<u8>(), &[4], &[0, 255, 0, 0]);
    assert_gives(x.cast::<isize>().cast::<u8>(), &[4], &[255, 44, 0, 0]);
    assert_gives(x.cast::<bool>().cast::<f64>(), &[4], &[1.0, 1.0, 1.0, 0.0]);
}

/// Compares each method with a kernel that calls the one of the same name.
macro_rules! as_in_kernels {
    ($($method:ident($($operand:literal),*))*) => {$({
        #[kernel]
        fn plain(x: f32) -> f32 {
            x.$method($($operand),*)
        }
        let (device, inputs) = (interp(), [0.6, -2.5, 7.25, -0.0, f32::INFINITY]);
        let results = Array::from_slice(&inputs).$method($($operand),*).to_vec(&device).unwrap();
        let wanted = inputs.map(|x| plain::run(&device, x).unwrap());
        assert_eq!(format!("{results:?}"), format!("{wanted:?}"), stringify!($method));
    })*};
}

#[test]
fn math_gives_the_bits_that_kernels_get() {
    as_in_kernels! {
        abs() signum() sqrt() cbrt() recip() floor() ceil() trunc() round() round_ties_even() fract() to_degrees()
        to_radians() exp() exp2() exp_m1() ln() ln_1p() log2() log10() sin() cos() tan() asin() acos() atan() sinh()
        cosh() tanh() asinh() acosh() atanh() log(3.0) powf(1.5) atan2(2.0) hypot(2.0) copysign(-1.0) powi(-3) powi(2)
        mul_add(0.3, 0.7) div_euclid(-2.0) rem_euclid(-2.0) clamp(-1.0, 2.0)
    }
    let odd = Array::from_slice(&[1.0, f64::INFINITY, f64::NAN]);
    assert_gives(odd.is_finite(), &[3], &[true, false, false]);
    assert_gives(odd.is_infinite(), &[3], &[false, true, false]);
    assert_gives(odd.is_nan(), &[3], &[false, false, true]);
}

#[test]
fn code_can_be_generic_over_floats() {
    fn softmax<T: Float>(x: &Array<T>) -> Array<T> {
        let weights = (x - x.max()).exp();
        &weights / weights.sum() * T::ONE
    }
    assert_gives(softmax(&Array::from_slice(&[3.0_f64; 4])), &[4], &[0.25; 4]);
}

#[test]
fn moves_pick_elements() {
    assert_gives(grid().transpose(), &[3, 2], &[0, 3, 1, 4, 2, 5]);
    assert_gives(grid().reshape([1, 2, 3]).permute([2, 0, 1]).reshape([2, 3]), &[2, 3], &[0, 3, 1, 4, 2, 5]);
    assert_gives(grid().reverse(1), &[2, 3], &[2, 1, 0, 5, 4, 3]);
    assert_gives(grid().section([1..=1, 1..=2]), &[1, 2], &[4, 5]);
    assert_gives(grid().section_axis(1, Span::new(..).step(-2)), &[2, 2], &[2, 0, 5, 3]);
    assert_gives(grid().shift([0, 1], Edge::Clamp), &[2, 3], &[0, 0, 1, 3, 3, 4]);
    assert_gives(grid().shift([1, -4], Edge::Wrap), &[2, 3], &[4, 5, 3, 1, 2, 0]);
    assert_gives(grid().shift([-1, 1], Edge::Constant(9)), &[2, 3], &[9, 3, 4, 9, 9, 9]);
    assert_gives(grid().shift([isize::MIN, isize::MAX], Edge::Clamp), &[2, 3], &[3; 6]);
    let pair = Array::from_slice(&[1, 2]);
    assert_gives(pair.pad([(3, 1)], Edge::Wrap), &[6], &[2, 1, 2, 1, 2, 1]);
    assert_gives(Array::from_slice(&[]).pad([(1, 1)], Edge::Constant(5)), &[2], &[5, 5]);
    assert_gives(pair.stretch([2]), &[4], &[1, 1, 2, 2]);
    assert_gives(Array::concat(1, [&grid(), &pair.reshape([2, 1])]), &[2, 4], &[0, 1, 2, 1, 3, 4, 5, 2]);
    assert_gives(grid().gather(&Array::from(1_u8)), &[3], &[3, 4, 5]);
    assert_gives(grid().gather_axis(1, &pair.reshape([2, 1])), &[2, 2, 1], &[1, 2, 4, 5]);
}

#[test]
fn elements_combine() {
    let x = grid() - 2;
    assert_gives(x.sum() * 100 + x.product() + x.min() * 10 + x.max(), &[], &[283]);
    assert_gives(x.sum_axis(0) + x.product_axis(0) * 10, &[3], &[-21, -19, 3]);
    assert_gives(x.min_axis(1) * 10 + x.max_axis(1), &[2], &[-20, 13]);
    assert_gives(x.abs().argmin() * 10 + x.abs().argmax(), &[], &[25]);
    assert_gives(x.abs().argmin_axis(1) * 10 + x.abs().argmax_axis(1), &[2], &[20, 2]);
    assert_gives(x.gt(0).any_axis(0) & x.gt(0).any() & !x.gt(0).all(), &[3], &[true; 3]);
    assert_gives(x.gt(0).all_axis(1), &[2], &[false, true]);
    assert_gives(x.scan(1, Scan::Sum) + x.scan(0, Scan::Product) * 10, &[2, 3], &[-22, -13, -3, -19, -17, 6]);
    assert_gives(
        x.abs().scan(1, Scan::Min) * 10 + x.abs().scan(1, Scan::Max),
        &[2, 3],
        &[22, 12, 2, 11, 12, 13],
    );
    assert_gives(grid().inner(grid().transpose()), &[2, 2], &[5, 14, 14, 50]);
    assert_gives(Array::from_slice(&[1, 2]).outer(Array::range(3)), &[2, 3], &[0, 1, 2, 0, 2, 4]);
}

#[test]
fn nothing_sums_to_zero_and_a_nan_wins() {
    let empty = Array::<f32>::from_slice(&[]).reshape([0, 2]);
    assert_gives(empty.sum_axis(0).recip() * empty.product(), &[2], &[f32::INFINITY; 2]);
    let x = Array::from_slice(&[0.0, -0.0, f32::NAN, 1.0, f32::NAN]);
    assert_gives(x.min().is_nan() & x.max().is_nan() & x.minimum(0.0).is_nan().any(), &[], &[true]);
    assert_gives(x.argmin() * 10 + x.argmax(), &[], &[22]);
    assert_gives(x.section_axis(0, ..2).argmin(), &[], &[0]);
}
