#![allow(unused)]

use trefoil::{Value, kernel, parallel};

#[kernel]
fn breaks(x: &[u8]) {
    for i in parallel(0..x.len()).rev() {
        if x[i] == 0 {
            break; //~ `break` to leave a parallel loop; set a flag
        }
    }
}

#[kernel]
fn returns(x: &[u8]) -> u8 {
    for &value in parallel(x) {
        loop {
            return value; //~ `return` to leave a parallel loop
        }
    }
    0
}

#[kernel]
fn allocates(n: usize) {
    for i in parallel(0..n) {
        let scratch = vec![0; i]; //~ `vec!` in a parallel loop; use an array
    }
}

#[kernel]
fn recurses(n: u32) -> u32 {
    if n == 0 { 1 } else { n * recurses(n - 1) } //~ recursion; use a loop
}

#[kernel]
fn unchecked(x: &[u8]) -> u8 {
    unsafe { *x.get_unchecked(0) } //~ `unsafe`; use safe indexing
}

#[kernel]
fn formats(x: u8) {
    let text = format!("{x}"); //~ `format!`; print whole lines
}

#[kernel]
fn pads(x: u8, width: usize) {
    println!("{x:width$}"); //~ a width or precision from an argument
}

macro_rules! twice {
    ($x:expr) => {
        $x * 2
    };
}

#[kernel]
fn expands(x: u8) -> u8 {
    twice!(x) //~ the macro `twice!`; write a `#[kernel]` function
}

#[kernel]
fn grows() {
    let list: Vec<u8> = Vec::new(); //~ `Vec::new`; use an array, or `vec![value; n]`
}

#[kernel]
fn exits() {
    std::process::exit(1); //~ `exit` of the standard library
}

#[kernel]
fn letters(x: u32) -> bool {
    let letter = 'a'; //~ this kind of literal; use a number
    x == letter as u32
}

#[kernel]
async fn waits() {} //~ `async`; make it a plain function

#[kernel(fast)] //~ the options of `kernel` are `fast_math` and `instances = N`
fn misspelled() {}

#[kernel]
struct NoBorrows; //~ is for a struct that holds borrows

#[kernel] //~ goes on a function
enum NoFunction {}

#[derive(Clone, Copy, Value)]
enum Shape {
    Point,
    Circle(f32), //~ enum cannot have fields; use a struct
}

impl NoFunction {
    #[kernel]
    fn method(&self) {} //~ put `#[kernel]` on the `impl`
}

fn main() {}
