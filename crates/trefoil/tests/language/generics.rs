//! Type parameters and const parameters.

use crate::{
    harness::{floats, ints},
    lineup,
};
use std::ops::{Add, Mul};
use trefoil::{Float, Int, Value, kernel, parallel};

#[kernel]
fn dot<T: Float>(x: &[T], y: &[T]) -> T {
    let mut sum = T::ZERO;
    for i in parallel(0..x.len()) {
        sum += x[i] * y[i];
    }
    sum
}

#[test]
fn floats_of_both_widths() {
    #[kernel]
    fn describe<T>(x: &[T], shift: T) -> (T, T, f64, i32, bool)
    where
        T: Float,
    {
        let norm = dot(x, x).sqrt() / T::from_usize(x.len()) + T::from_f64(0.1) * T::from(2.5) - T::ONE;
        let top = x.iter().fold(T::NEG_INFINITY, |top, v| top.max(shift - v));
        (T::abs(norm) * T::PI, top.mul_add(top, T::EPSILON), top.into(), norm.floor().to_i32(), top > norm)
    }
    agree!(describe<f32>(&floats(20), 0.1));
    agree!(describe<f64>(&[1.0, -2.0, 0.5], 0.1));
}

#[test]
fn integers_of_any_width() {
    #[kernel]
    fn mix<T: Int>(x: &[T]) -> (T, Option<T>, u64, f32) {
        let mut hash = T::MAX;
        for &value in x {
            hash = (hash ^ value).wrapping_mul(T::from_u32(31)).rotate_left(T::BITS / 2) | T::ONE << 2;
        }
        (
            hash.clamp(T::MIN, T::from_i32(100)) % T::from_u64(7),
            hash.checked_add(hash),
            hash.to_u64(),
            hash.to_f32(),
        )
    }
    agree!(mix<u8>(&[1, 200, 3]));
    agree!(mix<i32>(&ints(9)));
    agree!(mix<i64>(&[i64::MIN, 4]));
}

#[test]
fn any_value_can_be_moved_and_compared() {
    #[kernel]
    fn sort<T: Copy + PartialOrd>(x: &mut [T]) {
        for end in 1..x.len() {
            for k in (0..end).rev() {
                if x[k] <= x[k + 1] {
                    break;
                }
                x.swap(k, k + 1);
            }
        }
    }
    agree!(sort(&mut x); x = floats(20));
    agree!(sort(&mut x); x = [(2, true), (1, true), (2, false)]);
}

#[test]
fn const_parameters() {
    #[kernel]
    fn filter<T: Float, const N: usize, const NEGATE: bool>(x: &[T], taps: [T; N], out: &mut [T]) {
        for i in parallel(0..x.len() + 1 - N) {
            let value = dot::<T>(&x[i..i + N], &taps);
            out[i] = if NEGATE { -value } else { value };
        }
    }
    agree!(filter<f32, 3, false>(&floats(20), [1.0, 2.0, 1.0], &mut out); out = [0.0; 20]);
    agree!(filter<f32, 3, true>(&floats(20), [1.0, 2.0, 1.0], &mut out); out = [0.0; 20]);
    agree!(filter<f32, 18, true>(&floats(20), [0.5; 18], &mut out); out = [0.0; 20]);
}

#[derive(Clone, Copy, Debug, Value)]
struct Complex<T> {
    re: T,
    im: T,
}

#[kernel]
impl<T: Float> Complex<T> {
    fn new(re: T, im: T) -> Self {
        Complex { re, im }
    }

    fn abs(self) -> T {
        (self.re * self.re + self.im * self.im).sqrt()
    }

    fn cast<U: Float>(&self) -> Complex<U> {
        Complex::new(U::from_f64(self.re.to_f64()), U::from_f64(self.im.to_f64()))
    }
}

#[kernel]
impl<T: Float> Add for Complex<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

#[kernel]
impl<T: Float> Mul<T> for Complex<T> {
    type Output = Complex<T>;

    fn mul(self, factor: T) -> Self::Output {
        Self::Output::new(self.re * factor, self.im * factor)
    }
}

#[derive(Clone, Copy, Debug, Value)]
struct Matrix<const R: usize, const C: usize>([[f32; C]; R]);

#[kernel]
impl<const R: usize, const K: usize, const C: usize> Mul<Matrix<K, C>> for Matrix<R, K> {
    type Output = Matrix<R, C>;

    fn mul(self, other: Matrix<K, C>) -> Matrix<R, C> {
        Matrix(std::array::from_fn(|r| {
            std::array::from_fn(|c| (0..K).map(|k| self.0[r][k] * other.0[k][c]).sum())
        }))
    }
}

#[test]
fn generic_structs() {
    #[kernel]
    fn scale<T: Float>(z: &mut [Complex<T>], factor: T) -> (Complex<f32>, T) {
        for z in parallel(z.iter_mut()) {
            *z = *z * factor + Complex::new(z.abs(), T::ONE);
        }
        (z[0].cast::<f64>().cast(), Complex::abs(z[1]))
    }
    agree!(scale(&mut z, 0.3); z = [Complex::new(1.0_f64, 2.0); 3]);

    #[kernel]
    fn product(a: Matrix<2, 3>, b: Matrix<3, 9>) -> Matrix<2, 9> {
        a * b
    }
    agree!(product(Matrix([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]), Matrix([floats(9).try_into().unwrap(); 3])));
}

#[test]
fn each_instantiation_compiles_once() {
    for device in lineup::names().map(lineup::open) {
        let run_both = || {
            assert_eq!(dot::run(&device, &[2.0_f32], &[3.0]).unwrap(), 6.0);
            assert_eq!(dot::run(&device, &[0.1_f64], &[3.0]).unwrap(), 0.1 * 3.0);
            device.stats().compiles
        };
        assert_eq!(run_both(), run_both());
    }
    assert!(dot::ir::<f64>().unwrap().contains("f64") && !dot::ir::<f32>().unwrap().contains("f64"));
}

#[test]
fn an_update_of_a_type_parameter_finds_its_place_first() {
    #[kernel]
    fn generic<T: Int>(x: [T; 2], i: usize) -> bool {
        let mut y = x;
        y[i] += x[i + 1];
        x == y
    }
    faults!(generic([1, 2], 5));

    #[kernel]
    fn concrete(x: [u8; 2], i: usize) -> bool {
        let mut y = x;
        y[i] += x[i + 1];
        x == y
    }
    faults!(concrete([1, 2], 5));
}
