//! A user's first program. It needs nothing but `trefoil` in its manifest.
#![deny(warnings)]
#![forbid(unsafe_code)]

use trefoil::{Device, kernel, parallel};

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

fn main() -> trefoil::Result<()> {
    let x = vec![3.0, 4.0];
    assert_eq!(norm(&x), 5.0);

    let device = Device::open("auto")?;
    assert_eq!(norm::run(&device, &x)?, 5.0);

    let input = device.upload(&x)?;
    let mut out = device.zeros::<f32>(2)?;
    square::run(&device, &input, &mut out)?;
    assert_eq!(out.to_vec()?, [9.0, 16.0]);

    println!("{}", norm::ir()?);
    Ok(())
}
