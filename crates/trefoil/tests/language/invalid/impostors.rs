//! rustc reports these only in a crate whose types are right.
#![allow(unused)]

use trefoil::{Value, kernel};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Value)]
struct Turn(u8);

impl Turn {
    fn min(self, _: Self) -> Self {
        self
    }

    fn lt(&self, _: &Self) -> bool {
        true
    }

    fn clone(&self) -> Self {
        Self(0)
    }

    fn from(_: u8) -> Self {
        Self(0)
    }

    fn into(self) -> u8 {
        0
    }

    fn area(self) -> u8 {
        0
    }
}

#[kernel]
fn inherent(a: Turn, b: &Turn) {
    a.min(a); //~ this `min`, which is not that of `Ord`
    a.min(Turn(u8::min(a.0, a.0.max(1)))); //~ this `min`
    a.lt(b); //~ this `lt`, which is not that of `PartialOrd`
    b.lt(b); //~ this `lt`
    b.clone(); //~ this `clone`
    Turn::from(1); //~ this `from`
    let _: u8 = a.into(); //~ this `into`
    (a.max(a), b.min(b), a.gt(b), a < *b, Some(a).clone());
}

trait Lanes: Copy {
    fn max(self, _: Self) -> Self {
        self
    }

    fn eq(self, _: &Self) -> bool {
        true
    }
}

impl Lanes for [f32; 2] {}
impl Lanes for f64 {}

#[kernel]
fn extension<T: Lanes>(a: [f32; 2], b: f64, c: T) {
    a.max(a); //~ this `max`
    b.eq(&b); //~ this `eq`
    c.max(c); //~ this `max`
    (3..1).eq(5..2); //~ this `eq`
    b.max(b);
}

trait Shape {
    fn area(self) -> u8;
}

#[kernel]
impl Shape for Turn { //~ the type's own method of that name
    fn area(self) -> u8 {
        1
    }
}

fn main() {}
