//! Each workload's sizes, inputs and outputs.

use crate::{
    bench::{Bench, element, sample, sample_by},
    expressions,
    kernels::{self, bits},
};
use trefoil::Result;

/// The class of device that a problem's size suits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Cpu,
    Gpu,
    /// Simulated hardware.
    Sim,
}

pub struct Workload {
    pub name: &'static str,
    /// The power of two that `n` is, for each [`Size`].
    exponents: [u32; 3],
    measure: fn(&mut Bench, usize) -> Result<Vec<f64>>,
}

macro_rules! workloads {
    ($($name:ident $exponents:expr,)*) => {
        &[$(Workload { name: stringify!($name), exponents: $exponents, measure: $name }),*]
    };
}

pub const WORKLOADS: &[Workload] = workloads! {
    saxpy [25, 28, 16],
    dot [25, 28, 16],
    blackscholes [22, 26, 15],
    montecarlo [18, 24, 8],
    nbody [13, 17, 8],
    dft [12, 16, 8],
    mandelbrot [11, 13, 6],
    matmul [10, 12, 6],
    blur [12, 14, 8],
    rendertrack [24, 28, 16],
    primes [21, 26, 14],
    histogram [25, 28, 16],
};

impl Workload {
    /// Leaves the times in `bench`, and returns a sample of the output.
    pub fn run(&self, bench: &mut Bench, size: Size) -> Result<Vec<f64>> {
        (self.measure)(bench, 1 << self.exponent(size))
    }

    /// The power of two that `n` is.
    pub fn exponent(&self, size: Size) -> u32 {
        self.exponents[size as usize]
    }
}

/// Times a workload's kernel, or its array expression.
macro_rules! time_either {
    ($bench:ident, $name:ident($($argument:expr),*)) => {
        $bench.time_either(|device, as_arrays| match as_arrays {
            true => expressions::$name(device, $($argument),*),
            false => kernels::$name::run(device, $($argument),*),
        })
    };
}

fn saxpy(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let (x, y) = (bench.random(n, 1, 0.0, 1.0)?, bench.random(n, 2, 0.0, 1.0)?);
    let mut out = bench.output(n)?;
    time_either!(bench, saxpy(2.5, &x, &y, &mut out))?;
    sample::<f32>(&[out])
}

fn dot(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let (x, y) = (bench.random(n, 1, 0.0, 1.0)?, bench.random(n, 2, 0.0, 1.0)?);
    let mut out = bench.output(1)?;
    time_either!(bench, dot(&x, &y, &mut out))?;
    sample::<f32>(&[out])
}

fn blackscholes(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let (spot, strike) = (bench.random(n, 1, 10.0, 90.0)?, bench.random(n, 2, 10.0, 90.0)?);
    let years = bench.random(n, 3, 1.0, 9.0)?;
    let (mut call, mut put) = (bench.output(n)?, bench.output(n)?);
    time_either!(bench, blackscholes(&spot, &strike, &years, &mut call, &mut put))?;
    sample::<f32>(&[call, put])
}

fn montecarlo(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let mut out = bench.output(n)?;
    bench.time(|device| kernels::montecarlo::run(device, &mut out))?;
    sample::<i32>(&[out])
}

fn nbody(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let input = |seed| bench.random(n, seed, 0.0, 1.0);
    let (x, y, z, mass) = (input(1)?, input(2)?, input(3)?, input(4)?);
    let (mut ax, mut ay, mut az) = (bench.output(n)?, bench.output(n)?, bench.output(n)?);
    time_either!(bench, nbody(&x, &y, &z, &mass, &mut ax, &mut ay, &mut az))?;
    sample::<f32>(&[ax, ay, az])
}

fn dft(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let (a, b) = (bench.random(n, 1, -0.5, 1.0)?, bench.random(n, 2, -0.5, 1.0)?);
    let (mut re, mut im) = (bench.output(n)?, bench.output(n)?);
    bench.time(|device| kernels::dft::run(device, &a, &b, &mut re, &mut im))?;
    sample::<f32>(&[re, im])
}

fn mandelbrot(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let mut out = bench.output(n * n)?;
    bench.time(|device| kernels::mandelbrot::run(device, n, &mut out))?;
    sample::<i32>(&[out])
}

fn matmul(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let (a, b) = (bench.random(n * n, 1, -0.5, 1.0)?, bench.random(n * n, 2, -0.5, 1.0)?);
    let mut c = bench.output(n * n)?;
    time_either!(bench, matmul(n, &a, &b, &mut c))?;
    sample::<f32>(&[c])
}

fn blur(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let image = bench.random(n * n, 1, 0.0, 1.0)?;
    let mut out = bench.output(n * n)?;
    time_either!(bench, blur(n, &image, &mut out))?;
    sample::<f32>(&[out])
}

fn rendertrack(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let status = bench.input(n, |i| (bits(1, i) % 8) as i32 - 6)?;
    let mut out = bench.input(n, |_| [1_u8; 3])?;
    bench.time(|device| kernels::rendertrack::run(device, &status, &mut out))?;
    sample_by(3 * n, |position| Ok(element(&out, position / 3)?[position % 3].into()))
}

fn primes(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let mut out = bench.output(n)?;
    bench.time(|device| kernels::primes::run(device, &mut out))?;
    sample::<u8>(&[out])
}

fn histogram(bench: &mut Bench, n: usize) -> Result<Vec<f64>> {
    let skewed_byte = |word: u32| (((word & 255) * ((word >> 8) & 255)) >> 8) as u8;
    let bytes = bench.input(n, |i| skewed_byte(bits(1, i)))?;
    let mut bins = bench.output(256)?;
    bench.time(|device| kernels::histogram::run(device, &bytes, &mut bins))?;
    sample::<u32>(&[bins])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::Form;
    use trefoil::Device;
    use trefoil_conformance::{open_device, usual_devices};

    fn bench(name: &str) -> Bench {
        Bench::new(Device::__from_back_end(open_device(name).unwrap()), false)
    }

    /// On a simulator with `~ptx`, this passes the kernels through NVIDIA's assembler too.
    #[test]
    fn each_workload_gives_the_interpreters_bits_and_comes_close_with_fast_math() {
        let names = usual_devices().unwrap();
        for workload in WORKLOADS {
            let sample = |name: &str| workload.run(&mut bench(name), Size::Sim).unwrap();
            let expected = sample("interp");
            assert!(expected.iter().any(|&value| value != 1.0), "{} wrote nothing", workload.name);
            let tolerance = 1e-3 * expected.iter().fold(0.0, |most, value| value.abs().max(most));
            for name in &names {
                assert!(sample(name) == expected, "{} differs on {name}", workload.name);
                // A rounding can tip a count, as at the edge of the Mandelbrot set.
                let fast = sample(&format!("{name},math=fast"));
                let close = fast.iter().zip(&expected).filter(|&(a, b)| (a - b).abs() <= tolerance).count();
                assert!(100 * close >= 98 * expected.len(), "{} strays on {name}", workload.name);
            }
        }
    }

    #[test]
    fn each_expression_gives_its_kernels_bits_and_stores_nothing() {
        for name in usual_devices().unwrap().iter().map(String::as_str).chain(["interp"]) {
            for workload in WORKLOADS.iter().filter(|workload| expressions::NAMES.contains(&workload.name)) {
                let [kernel, expression] = [Form::Loops, Form::Arrays].map(|form| {
                    let mut bench = bench(name);
                    bench.form = form;
                    (workload.run(&mut bench, Size::Sim).unwrap(), bench.device.stats().peak_bytes)
                });
                assert!(kernel.0 == expression.0, "{} differs on {name}", workload.name);
                assert!(expression.1 <= kernel.1, "{} takes more memory on {name}", workload.name);
            }
        }
    }
}
