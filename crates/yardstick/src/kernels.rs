//! The workloads, as the plain loops of their definitions. Matrices and images are `n` by `n`, row by row.

use std::f32::consts::TAU;
use trefoil::{kernel, parallel};

/// Scrambles the bits of `x`.
#[kernel]
pub fn mix(mut x: u32) -> u32 {
    x ^= x >> 16;
    x = x.wrapping_mul(0x7feb_352d);
    x ^= x >> 15;
    x = x.wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

/// The `i`th random word of the stream `seed`.
#[kernel]
pub fn bits(seed: u32, i: u32) -> u32 {
    mix(i.wrapping_add(seed.wrapping_mul(0x9e37_79b9)))
}

/// The `i`th random number of the stream `seed`, from 0 up to 1.
#[kernel]
pub fn uniform(seed: u32, i: u32) -> f32 {
    (bits(seed, i) >> 8) as f32 / 16_777_216.0
}

#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: &[f32], out: &mut [f32]) {
    for i in parallel(0..out.len()) {
        out[i] = a * x[i] + y[i];
    }
}

#[kernel]
pub fn dot(x: &[f32], y: &[f32], out: &mut [f32]) {
    let mut sum = 0.0;
    for i in parallel(0..x.len()) {
        sum += x[i] * y[i];
    }
    out[0] = sum;
}

/// The normal distribution function, by Abramowitz and Stegun 26.2.17.
#[kernel]
fn normal(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.2316419 * x.abs());
    let series = t * (0.31938154 + t * (-0.35656378 + t * (1.7814779 + t * (-1.8212559 + t * 1.3302745))));
    let tail = 0.3989423 * (-0.5 * x * x).exp() * series;
    if x > 0.0 { 1.0 - tail } else { tail }
}

/// The prices of European options.
#[kernel]
pub fn blackscholes(spot: &[f32], strike: &[f32], years: &[f32], call: &mut [f32], put: &mut [f32]) {
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    for i in parallel(0..spot.len()) {
        let (s, k, t) = (spot[i], strike[i], years[i]);
        let spread = VOLATILITY * t.sqrt();
        let d1 = ((s / k).ln() + (RATE + VOLATILITY * VOLATILITY / 2.0) * t) / spread;
        let discounted = k * (-RATE * t).exp();
        let price = s * normal(d1) - discounted * normal(d1 - spread);
        call[i] = price;
        put[i] = price - s + discounted;
    }
}

/// How many of 256 random points lie in the unit circle.
#[kernel]
pub fn montecarlo(out: &mut [i32]) {
    for i in parallel(0..out.len()) {
        let mut hits = 0;
        for j in 0..256 {
            let draw = (i as u32).wrapping_mul(256) + j;
            let (x, y) = (uniform(1, draw), uniform(2, draw));
            if x * x + y * y <= 1.0 {
                hits += 1;
            }
        }
        out[i] = hits;
    }
}

/// Each body's acceleration by the pull of all.
#[kernel]
pub fn nbody(x: &[f32], y: &[f32], z: &[f32], mass: &[f32], ax: &mut [f32], ay: &mut [f32], az: &mut [f32]) {
    for i in parallel(0..x.len()) {
        let (mut sum_x, mut sum_y, mut sum_z) = (0.0, 0.0, 0.0);
        for j in 0..x.len() {
            let (dx, dy, dz) = (x[j] - x[i], y[j] - y[i], z[j] - z[i]);
            let square = dx * dx + dy * dy + dz * dz + 0.01;
            let pull = mass[j] / (square * square.sqrt());
            sum_x += pull * dx;
            sum_y += pull * dy;
            sum_z += pull * dz;
        }
        ax[i] = sum_x;
        ay[i] = sum_y;
        az[i] = sum_z;
    }
}

/// The Fourier transform of `a + ib` by its direct sum. The length is a power of two.
#[kernel]
pub fn dft(a: &[f32], b: &[f32], re: &mut [f32], im: &mut [f32]) {
    let n = a.len();
    let step = TAU / n as f32;
    for k in parallel(0..n) {
        let (mut sum_re, mut sum_im) = (0.0, 0.0);
        for t in 0..n {
            let angle = step * ((k * t) & (n - 1)) as f32;
            let (sin, cos) = (angle.sin(), angle.cos());
            sum_re += a[t] * cos + b[t] * sin;
            sum_im += b[t] * cos - a[t] * sin;
        }
        re[k] = sum_re;
        im[k] = sum_im;
    }
}

/// The steps that each point takes to escape, up to 256.
#[kernel]
pub fn mandelbrot(n: usize, out: &mut [i32]) {
    let step = 3.0 / n as f32;
    for row in parallel(0..n) {
        for col in parallel(0..n) {
            let (cx, cy) = (-2.0 + step * col as f32, -1.5 + step * row as f32);
            let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
            while steps < 256 && x * x + y * y <= 4.0 {
                (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
                steps += 1;
            }
            out[row * n + col] = steps;
        }
    }
}

#[kernel]
pub fn matmul(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in parallel(0..n) {
        for j in parallel(0..n) {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

/// A binomial filter of 5 by 5, with coordinates clamped to the edge.
#[kernel]
pub fn blur(n: usize, image: &[f32], out: &mut [f32]) {
    const WEIGHTS: [f32; 5] = [1.0, 4.0, 6.0, 4.0, 1.0];
    for row in parallel(0..n) {
        for col in parallel(0..n) {
            let mut sum = 0.0;
            for (dy, row_weight) in WEIGHTS.iter().enumerate() {
                for (dx, col_weight) in WEIGHTS.iter().enumerate() {
                    let y = (row + dy).saturating_sub(2).min(n - 1);
                    let x = (col + dx).saturating_sub(2).min(n - 1);
                    sum += row_weight * col_weight / 256.0 * image[y * n + x];
                }
            }
            out[row * n + col] = sum;
        }
    }
}

/// A colour for each pixel's tracking status.
#[kernel]
pub fn rendertrack(status: &[i32], out: &mut [[u8; 3]]) {
    for i in parallel(0..status.len()) {
        out[i] = match status[i] {
            1 => [128, 128, 128],
            -1 => [0, 0, 0],
            -2 => [255, 0, 0],
            -3 => [0, 255, 0],
            -4 => [0, 0, 255],
            -5 => [255, 255, 0],
            _ => [255, 128, 128],
        };
    }
}

#[kernel]
fn is_prime(n: u32) -> bool {
    if n < 2 || n.is_multiple_of(2) {
        return n == 2;
    }
    let mut divisor = 3;
    while divisor * divisor <= n {
        if n.is_multiple_of(divisor) {
            return false;
        }
        divisor += 2;
    }
    true
}

/// 1 at each prime, by trial division.
#[kernel]
pub fn primes(out: &mut [u8]) {
    for i in parallel(0..out.len()) {
        out[i] = is_prime(i as u32) as u8;
    }
}

#[kernel]
pub fn histogram(bytes: &[u8], bins: &mut [u32]) {
    bins.fill(0);
    for i in parallel(0..bytes.len()) {
        bins[bytes[i] as usize] += 1;
    }
}
