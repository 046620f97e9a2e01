//! Draws the Mandelbrot set twice with one function: called as it is, and run on a device.
//!
//! `cargo run --release --example mandelbrot` writes `mandelbrot.png`. `TREFOIL_DEVICE` picks the device.

use std::{error::Error, fs::File, io::BufWriter, time::Instant};
use trefoil::{Device, kernel, parallel};

const WIDTH: usize = 1920;
const HEIGHT: usize = 1440;
const MAX_STEPS: u32 = 500;
const FILE: &str = "mandelbrot.png";

/// How many steps of z = z² + c take z from 0 to beyond a distance of 2.
#[kernel]
fn escape_time(cx: f32, cy: f32) -> u32 {
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < MAX_STEPS && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
        steps += 1;
    }
    steps
}

/// From blue through gold to black, which is the set itself.
#[kernel]
fn colour(steps: u32) -> [u8; 3] {
    let t = (steps as f32 / MAX_STEPS as f32).sqrt();
    let s = 1.0 - t;
    [(2400.0 * s * t * t * t) as u8, (3800.0 * s * s * t * t) as u8, (2200.0 * s * s * s * t) as u8]
}

#[kernel]
fn mandelbrot(width: usize, height: usize, pixels: &mut [[u8; 3]]) {
    let scale = 3.2 / width as f32;
    for row in parallel(0..height) {
        for col in parallel(0..width) {
            let steps = escape_time(scale * col as f32 - 2.2, scale * (row as f32 - height as f32 / 2.0));
            pixels[row * width + col] = colour(steps);
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut expected = vec![[0; 3]; WIDTH * HEIGHT];
    let ((), plain_ms) = timed(|| mandelbrot(WIDTH, HEIGHT, &mut expected));
    println!("plain function {plain_ms:8.1} ms");

    let device = Device::open("auto")?;
    let mut pixels = vec![[0; 3]; WIDTH * HEIGHT];
    for call in ["first call, with compiling", "second call"] {
        let (result, ms) = timed(|| mandelbrot::run(&device, WIDTH, HEIGHT, &mut pixels));
        result?;
        println!("{:14} {ms:8.1} ms, {:.1} times as fast ({call})", device.name(), plain_ms / ms);
    }
    let differing = pixels.iter().zip(&expected).filter(|(pixel, expected)| pixel != expected).count();

    write_png(&pixels).map_err(|error| format!("cannot write {FILE}: {error}"))?;
    println!("wrote {FILE}; {differing} pixels differ from the plain function's");
    Ok(())
}

/// What `work` gives, and the milliseconds that it takes.
fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64() * 1e3)
}

fn write_png(pixels: &[[u8; 3]]) -> Result<(), Box<dyn Error>> {
    let mut encoder = png::Encoder::new(BufWriter::new(File::create(FILE)?), WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    Ok(writer.finish()?)
}
