use crate::harness::*;
use trefoil::{kernel, parallel};

#[kernel]
fn square(x: &[f32], out: &mut [f32]) {
    for i in parallel(0..out.len()) {
        out[i] = x[i] * x[i];
    }
}

#[kernel]
fn norm(x: &[f32]) -> f32 {
    let mut squares = vec![0.0; x.len()];
    square(x, &mut squares);
    let mut sum = 0.0;
    for i in parallel(0..x.len()) {
        sum += squares[i];
    }
    f32::sqrt(sum)
}
#[test]
fn first() {
    agree!(square(&floats(10), &mut out); out = vec![0.0; 10]);
    agree!(norm(&floats(10)));
    faults!(square(&floats(10), &mut [0.0; 11]));
}
