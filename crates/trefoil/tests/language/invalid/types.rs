#![allow(unused)]

use trefoil::{Device, Value, kernel};

#[derive(Clone, Copy, Value)]
struct Meters(f32);

impl Meters {
    fn doubled(self) -> Self {
        Self(self.0 * 2.0)
    }
}

impl std::ops::Neg for Meters {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

fn plain(x: f32) -> f32 {
    x
}

#[kernel]
fn calls_a_plain_function(x: f32) -> f32 {
    plain(x) //~ a_callee_must_be_marked_as_kernel
}

#[kernel]
fn calls_a_plain_method(x: Meters) -> Meters {
    x.doubled() //~ if the method is yours, put `#[kernel]` on its `impl`
}

#[kernel]
fn uses_a_plain_operator(x: Meters) -> Meters {
    -x //~ put `#[kernel]` on the operator's `impl`
}

trait Sample: Sized {
    fn to_f32(self) -> f32 {
        0.5
    }

    fn from_f32(_: f32) -> u8 {
        1
    }

    fn sqrt(self) -> Self {
        self
    }
}

impl Sample for u8 {}

#[kernel]
fn casts_by_another_trait(x: u8) -> f32 {
    x.to_f32() //~ `__kernel_to_f32`
}

#[kernel]
fn makes_by_another_trait(x: f32) -> u8 {
    u8::from_f32(x) //~ `__kernel_from_f32`
}

#[kernel]
fn names_another_trait(x: u8) -> u8 {
    <u8 as Sample>::sqrt(x) //~ write it as a `#[kernel]` function
}

#[kernel]
fn has_another_bound<T: Sample + Value>(x: T) -> T {
    T::sqrt(x) //~ require `trefoil::Float`
}

trait Length {
    fn len(&self) -> usize {
        7
    }

    fn first(&self) -> Option<&u8> {
        None
    }
}

impl Length for [u8; 3] {}
impl Length for Vec<u8> {}

#[kernel]
fn measures_by_another_trait(x: &[u8; 3], y: &[u8]) -> usize {
    let vector = y.to_vec();
    vector.first(); //~ another trait gives to an array or a vector
    let fine = y.len() + vector.len();
    x.len() //~ another trait gives to an array or a vector
}

#[allow(non_snake_case)]
fn Feet(x: f32) -> Meters {
    Meters(x * 0.3048)
}

#[kernel]
fn calls_what_looks_like_a_constructor(x: f32) -> Meters {
    Feet(x) //~ not a tuple struct
}

#[kernel]
fn sorts(x: &mut [u8]) {
    x.sort(); //~ write it as a loop or a `#[kernel]` function
}

#[kernel]
fn widens(x: u64) -> u64 {
    (x as u128 >> 64_u32) as u64 //~ kernels cannot hold a `u128`
}

#[kernel]
fn takes_a_string(name: String) {} //~ kernels cannot hold a `String`

#[kernel]
fn applies(f: impl Fn() -> u8) -> u8 {
    f()
}

fn main() {
    let device = Device::open("interp").unwrap();
    applies::run(&device, || 1); //~ only other kernels can call this one
    sorts::run(&device, &mut 1); //~ pass a `&mut` reference to a slice
}
