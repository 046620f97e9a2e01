//! `#[kernel] impl`.

use crate::harness::floats;
use std::{cmp::Ordering, ops::*};
use trefoil::{Value, kernel, parallel};

#[derive(Clone, Copy, Debug, Default, PartialEq, Value)]
pub struct Vec3 {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

#[kernel]
impl Vec3 {
    pub const UP: Self = Self::new(0.0, 1.0, 0.0);

    pub const fn new(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }

    pub fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    pub fn unit(&self) -> Self {
        *self * self.len().recip()
    }

    fn len(&self) -> f32 {
        self.dot(*self).sqrt()
    }

    fn min(self, other: Self) -> Self {
        Self::new(self.x.min(other.x), self.y.min(other.y), self.z.min(other.z))
    }

    fn apply(mut self, f: impl Fn(f32) -> f32) -> Self {
        (self.x, self.y, self.z) = (f(self.x), f(self.y), f(self.z));
        self
    }

    fn swap(&mut self) {
        std::mem::swap(&mut self.x, &mut self.z);
    }
}

macro_rules! by_component {
    ($($name:ident $method:ident $sign:tt),*) => {$(
        #[kernel]
        impl $name for Vec3 {
            type Output = Self;

            fn $method(self, other: Self) -> Self::Output {
                Self::Output { x: self.x $sign other.x, y: self.y $sign other.y, z: self.z $sign other.z }
            }
        }
    )*};
}

by_component!(Add add +, Sub sub -, Mul mul *);

#[kernel]
impl Mul<f32> for Vec3 {
    type Output = Vec3;

    fn mul(self, factor: f32) -> Vec3 {
        self.apply(|v| v * factor)
    }
}

#[kernel]
impl Mul<Vec3> for f32 {
    type Output = Vec3;

    fn mul(self, vector: Vec3) -> Vec3 {
        vector * self
    }
}

#[kernel]
impl Sub<&Vec3> for &Vec3 {
    type Output = Vec3;

    fn sub(self, other: &Vec3) -> Vec3 {
        *self - *other
    }
}

#[kernel]
impl Neg for Vec3 {
    type Output = Self;

    fn neg(self) -> Self {
        -1.0 * self
    }
}

#[kernel]
impl AddAssign for Vec3 {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[kernel]
impl From<[f32; 3]> for Vec3 {
    fn from([x, y, z]: [f32; 3]) -> Self {
        Vec3 { x, y, z }
    }
}

#[kernel]
impl Index<usize> for Vec3 {
    type Output = f32;

    fn index(&self, axis: usize) -> &f32 {
        match axis {
            0 => &self.x,
            1 => &self.y,
            2 => &self.z,
            _ => panic!("no axis {axis}"),
        }
    }
}

#[kernel]
impl IndexMut<usize> for Vec3 {
    fn index_mut(&mut self, axis: usize) -> &mut Self::Output {
        match axis {
            0 => &mut self.x,
            1 => &mut self.y,
            _ => &mut self.z,
        }
    }
}

pub fn vectors(n: usize) -> Vec<Vec3> {
    floats(3 * n).chunks(3).map(|v| Vec3::new(v[0], v[1], v[2])).collect()
}

#[test]
fn operators_and_methods() {
    #[kernel]
    fn step(points: &mut [Vec3], other: &Vec3) -> (Vec3, Vec3) {
        let (mut sum, mut low) = (Vec3::default(), Vec3::from([f32::MAX; 3]));
        for (i, point) in parallel(points.iter_mut().enumerate()) {
            sum += *point;
            low = Vec3::min(low, *point);
            let scale: Vec3 = [1.0, 2.0, 3.0].into();
            let mut moved = &*point - other + 0.5 * -Vec3::UP * scale;
            moved[i % 3] += point[(i + 1) % 3] + point.len();
            *point += moved.unit().min(*other) * Vec3::dot(moved, *other);
            point.swap();
            point[i % 2] = 1.0;
        }
        (sum, low)
    }
    agree!(step(&mut points, &Vec3::new(1.0, 0.5, -2.0)); points = vectors(21));
}

#[test]
fn conversions_both_ways() {
    #[derive(Clone, Copy, Debug, Value)]
    struct Fixed(i32);

    #[kernel]
    impl From<i32> for Fixed {
        fn from(whole: i32) -> Self {
            Self(whole << 8)
        }
    }

    #[kernel]
    impl From<Fixed> for f32 {
        fn from(fixed: Fixed) -> f32 {
            fixed.0 as f32 / 256.0
        }
    }

    #[kernel]
    fn round_trip(n: i32) -> (f32, f32, Fixed) {
        let fixed: Fixed = n.into();
        (f32::from(fixed), fixed.into(), Fixed::from(2))
    }
    agree!(round_trip(3));
}

#[test]
fn a_fault_in_a_method_names_its_line() {
    #[kernel]
    fn axis(v: Vec3, axis: usize) -> f32 {
        v[axis]
    }
    faults!(axis(Vec3::UP, 3));
}

#[test]
fn state_behind_mut_self() {
    #[derive(Clone, Copy, Debug, Value)]
    struct Stack {
        items: [u32; 8],
        len: usize,
    }

    #[kernel]
    impl Stack {
        fn push(&mut self, item: u32) -> &mut Self {
            self.items[self.len] = item;
            self.len += 1;
            self
        }

        fn pop(&mut self) -> Option<u32> {
            self.len = self.len.checked_sub(1)?;
            Some(self.items[self.len])
        }
    }

    #[derive(Clone, Copy, Value)]
    struct Random(u32);

    #[kernel]
    impl Random {
        fn next(&mut self) -> u32 {
            self.0 = self.0.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            self.0 >> 28
        }
    }

    #[kernel]
    fn leaves(out: &mut [u32]) {
        for i in parallel(0..out.len()) {
            let (mut stack, mut random) = (Stack { items: [0; 8], len: 0 }, Random(i as u32));
            stack.push(Random(7).next() % 2 + 4);
            while let Some(depth) = stack.pop() {
                if depth > 0 && random.next() > 3 {
                    stack.push(depth - 1).push(depth - 1);
                } else {
                    out[i] += 1;
                }
            }
        }
    }
    agree!(leaves(&mut out); out = [0; 40]);
}

#[test]
fn traits_of_ones_own_and_comparisons() {
    #[derive(Clone, Copy, Debug, Value)]
    struct Fraction(i32, i32);

    #[derive(Clone, Copy, Debug, Value)]
    enum Turn {
        Left,
        Right,
    }

    trait Flip {
        fn flipped(&self) -> Self;
    }

    #[kernel]
    impl Flip for Fraction {
        fn flipped(&self) -> Self {
            Self(self.1, self.0)
        }
    }

    #[kernel]
    impl Flip for Turn {
        fn flipped(&self) -> Self {
            match self {
                Self::Left => Self::Right,
                Self::Right => Self::Left,
            }
        }
    }

    #[kernel]
    impl PartialEq for Fraction {
        fn eq(&self, other: &Self) -> bool {
            self.0 * other.1 == other.0 * self.1
        }
    }

    #[kernel]
    impl PartialOrd for Fraction {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            (self.0 * other.1).partial_cmp(&(other.0 * self.1))
        }
    }

    #[kernel]
    fn relate(a: Fraction, b: &Fraction, turn: Turn) -> ([bool; 4], Turn) {
        ([a == *b, &a != b, a < b.flipped(), a >= *b], turn.flipped())
    }
    agree!(relate(Fraction(1, 2), &Fraction(2, 4), Turn::Left));
    agree!(relate(Fraction(7, 2), &Fraction(2, 3), Turn::Right));
}

#[test]
fn unary_operators_whose_result_has_another_type() {
    #[derive(Clone, Copy, Value)]
    struct Debt(i32);

    #[kernel]
    impl Neg for Debt {
        type Output = i32;

        fn neg(self) -> i32 {
            -self.0
        }
    }

    #[kernel]
    fn opposites(x: &[f32], out: &mut [f32], flag: &bool, debt: Debt) -> (bool, i32, u64, i64) {
        for (i, v) in x.iter().enumerate() {
            out[i] = -v;
        }
        (!flag, -debt, !0, -(1 << 40))
    }
    agree!(opposites(&floats(5), &mut out, &true, Debt(3)); out = [0.0; 5]);
}

#[test]
fn casts_of_numbers_and_kernels_of_the_same_names() {
    use trefoil::{Float, Int};

    #[derive(Clone, Copy, Value)]
    struct Shade(u8);

    #[kernel]
    impl Shade {
        fn from_f32(part: f32) -> Self {
            Self((part * 255.0) as u8)
        }

        fn to_f32(self) -> f32 {
            self.0.to_f32() / 255.0
        }
    }

    #[kernel]
    fn convert<T: Float>(x: &mut [T]) -> (f32, u8, T) {
        let sum: f32 = x.iter_mut().map(|v| v.to_f32() + v.abs().to_f32()).sum();
        (
            Shade::from_f32(0.5).to_f32() + sum,
            u8::from_f32(sum),
            <T as Float>::from_i32(7) % x.first().unwrap(),
        )
    }
    agree!(convert<f32>(&mut x); x = [2.0, -1.5]);
}

#[test]
fn derived_comparisons_of_generic_structs() {
    #[derive(Clone, Copy, PartialEq, PartialOrd, Value)]
    struct Row<K, const N: usize, V = u8>(K, [V; N]);

    #[derive(Clone, Copy, PartialEq, Value)]
    struct Key<K: Ord, V>(K, V);

    #[kernel]
    fn relate(a: Row<i64, 2>, b: Row<i64, 2>) -> [bool; 3] {
        [a == b, Some(a) < Some(b), Key(a.0, 0.5) == Key(b.0, 0.5)]
    }
    agree!(relate(Row(1, [2, 3]), Row(1, [2, 4])));
}

#[test]
fn a_struct_of_one_number_finds_the_place_of_the_best() {
    #[derive(Clone, Copy, PartialEq, PartialOrd, Value)]
    struct Meters(f32);

    #[kernel]
    fn farthest(x: &[f32]) -> usize {
        let (mut best, mut at) = (Meters(f32::MIN), 0);
        for i in parallel(0..x.len()) {
            if Meters(x[i]) > best {
                best = Meters(x[i]);
                at = i;
            }
        }
        at
    }
    agree!(farthest(&floats(500)));
}
