//! Six of the workloads as array expressions. Each call builds its expression anew.

use trefoil::{Array, Buffer, Device, Edge, Evaluation, Result};

type Input<'a> = &'a Buffer<f32>;
type Output<'a> = &'a mut Buffer<f32>;

pub const NAMES: [&str; 6] = ["saxpy", "dot", "blackscholes", "nbody", "matmul", "blur"];

pub fn saxpy(device: &Device, a: f32, x: Input, y: Input, out: Output) -> Result<()> {
    (a * Array::from_buffer(x) + Array::from_buffer(y)).write_to(device, out)
}

pub fn dot(device: &Device, x: Input, y: Input, out: Output) -> Result<()> {
    Array::from_buffer(x).inner(Array::from_buffer(y)).write_to(device, out)
}

fn normal(x: &Array<f32>) -> Array<f32> {
    let t = 1.0 / (1.0 + 0.2316419 * x.abs());
    let series =
        &t * (0.31938154 + &t * (-0.35656378 + &t * (1.7814779 + &t * (-1.8212559 + &t * 1.3302745))));
    let tail = 0.3989423 * (x * -0.5 * x).exp() * series;
    x.gt(0.0).select(1.0 - &tail, &tail)
}

pub fn blackscholes(
    device: &Device,
    spot: Input,
    strike: Input,
    years: Input,
    call: Output,
    put: Output,
) -> Result<()> {
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    let [s, k, t] = [spot, strike, years].map(Array::from_buffer);
    let spread = VOLATILITY * t.sqrt();
    let d1 = ((&s / &k).ln() + (RATE + VOLATILITY * VOLATILITY / 2.0) * &t) / &spread;
    let discounted = k * (-RATE * t).exp();
    let price = &s * normal(&d1) - &discounted * normal(&(d1 - spread));
    Evaluation::new().write(&price, call).write(&(&price - s + discounted), put).run(device)
}

#[allow(clippy::too_many_arguments)]
pub fn nbody(
    device: &Device,
    x: Input,
    y: Input,
    z: Input,
    mass: Input,
    ax: Output,
    ay: Output,
    az: Output,
) -> Result<()> {
    let [dx, dy, dz] = [x, y, z].map(Array::from_buffer).map(|all| &all - all.reshape([x.len(), 1]));
    let square = &dx * &dx + &dy * &dy + &dz * &dz + 0.01;
    let pull = Array::from_buffer(mass) / (&square * square.sqrt());
    let total = |d: Array<f32>| (&pull * d).sum_axis(1);
    Evaluation::new().write(&total(dx), ax).write(&total(dy), ay).write(&total(dz), az).run(device)
}

pub fn matmul(device: &Device, n: usize, a: Input, b: Input, c: Output) -> Result<()> {
    let [a, b] = [a, b].map(|matrix| Array::from_buffer(matrix).reshape([n, n]));
    a.inner(b).write_to(device, c)
}

pub fn blur(device: &Device, n: usize, image: Input, out: Output) -> Result<()> {
    const WEIGHTS: [f32; 5] = [1.0, 4.0, 6.0, 4.0, 1.0];
    let (image, mut sum) = (Array::from_buffer(image).reshape([n, n]), Array::from(0.0));
    for (down, row_weight) in (-2..).zip(WEIGHTS) {
        for (right, col_weight) in (-2..).zip(WEIGHTS) {
            sum += row_weight * col_weight / 256.0 * image.shift([-down, -right], Edge::Clamp);
        }
    }
    sum.write_to(device, out)
}

/// Builds and evaluates twenty operations on host data.
pub fn twenty_operations(device: &Device, x: &[f32], y: &[f32], scale: f32) -> Result<Vec<f32>> {
    let (x, y) = (Array::from_slice(x), Array::from_slice(y));
    let mut value = x.clone();
    for _ in 0..4 {
        value = ((value * scale + &y).abs() - &x).maximum(0.5);
    }
    value.to_vec(device)
}
