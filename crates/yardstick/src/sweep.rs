//! `auto` against each fixed device, on host data of all sizes.

use crate::{
    Failure,
    bench::{filled, median, milliseconds},
    kernels::{self, uniform},
    plot,
    workloads::{Size, Workload},
};
use std::{
    fs,
    io::{Write, stdout},
    path::Path,
    time::Instant,
};
use trefoil::{Device, Result};

/// The processor, the GPU, and `auto` over both.
pub const COLUMNS: usize = 3;

const LEAST_EXPONENT: u32 = 8;
const WARM_MS: f64 = 500.0;
const WARM_CALLS: u32 = 12;
/// The devices take turns, so that they meet the same noise. The median round counts.
const ROUNDS: usize = 7;
const ROUND_MS: f64 = 8.0;

/// The milliseconds of a call on each device, at a power of two of elements.
pub struct Point {
    pub exponent: u32,
    pub ms: [f64; COLUMNS],
}

/// Takes the number of elements, three inputs and two outputs of that length.
type Call = fn(&Device, usize, [&[f32]; 3], [&mut [f32]; 2], &mut [i32]) -> Result<()>;

/// Each with whether its `n` is the side of a square.
const SWEPT: [(&str, bool, Call); 6] = [
    ("saxpy", false, |device, _, [x, y, _], [out, _], _| kernels::saxpy::run(device, 2.5, x, y, out)),
    ("dot", false, |device, _, [x, y, _], [out, _], _| kernels::dot::run(device, x, y, &mut out[..1])),
    ("blackscholes", false, |device, _, [x, y, z], [a, b], _| {
        kernels::blackscholes::run(device, x, y, z, a, b)
    }),
    ("mandelbrot", true, |device, len, _, _, counts| kernels::mandelbrot::run(device, len.isqrt(), counts)),
    ("matmul", true, |device, len, [a, b, _], [c, _], _| kernels::matmul::run(device, len.isqrt(), a, b, c)),
    ("blur", true, |device, len, [image, ..], [out, _], _| {
        kernels::blur::run(device, len.isqrt(), image, out)
    }),
];

/// `gpu` is a device string, whose options go to all three devices.
pub fn report(gpu: &str, workloads: &[&Workload], size: Size, picture: Option<&Path>) -> Result<(), Failure> {
    let (kind, options) = gpu.split_at(gpu.find(',').unwrap_or(gpu.len()));
    let names = ["cpu".into(), kind.into(), format!("auto,among=cpu+{kind}")];
    let devices =
        names.iter().map(|name| Device::open(&format!("{name}{options}"))).collect::<Result<Vec<_>>>()?;
    let chosen = SWEPT.iter().filter_map(|&(name, is_square, call)| {
        let exponent = workloads.iter().find(|workload| workload.name == name)?.exponent(size);
        Some((name, if is_square { 2 * exponent } else { exponent }, call))
    });
    let longest =
        1 << chosen.clone().map(|(_, exponent, _)| exponent).max().ok_or("no such workload is swept")?;
    let inputs = [1, 2, 3].map(|seed| filled(longest, |i| 1.0 + uniform(seed, i)));
    let (mut outputs, mut counts) = ([(); 2].map(|()| filled(longest, |_| 1.0)), filled(longest, |_| 1));

    writeln!(
        stdout(),
        "{:<14}{:>9}{:>12}{:>12}{:>12}{:>13}",
        "µs a call",
        "elements",
        "cpu",
        kind,
        "auto",
        "auto / best"
    )?;
    let mut curves = Vec::new();
    for (name, most, call) in chosen {
        let mut points = Vec::new();
        for exponent in (LEAST_EXPONENT..=most).filter(|exponent| exponent % 2 == 0) {
            let len = 1 << exponent;
            let ms = measure(&devices, |device| {
                let inputs = inputs.each_ref().map(|input| &input[..len]);
                call(
                    device,
                    len,
                    inputs,
                    outputs.each_mut().map(|output| &mut output[..len]),
                    &mut counts[..len],
                )
            })?;
            let [cpu, gpu, auto] = ms.map(|ms| ms * 1e3);
            let (elements, ratio) = (format!("2^{exponent}"), auto / cpu.min(gpu));
            writeln!(stdout(), "{name:<14}{elements:>9}{cpu:>12.1}{gpu:>12.1}{auto:>12.1}{ratio:>13.2}")?;
            points.push(Point { exponent, ms });
        }
        curves.push((name, points));
    }

    let all: Vec<[f64; COLUMNS]> =
        curves.iter().flat_map(|(_, points)| points).map(|point| point.ms).collect();
    let close = all.iter().filter(|[cpu, gpu, auto]| *auto <= 1.1 * cpu.min(*gpu) + 2e-3).count();
    writeln!(stdout(), "auto is within 10% plus 2 µs of the better at {close} of {} points", all.len())?;
    for (column, name) in names[..2].iter().enumerate() {
        let gain = (all.iter().map(|ms| (ms[column] / ms[2]).ln()).sum::<f64>() / all.len() as f64).exp();
        writeln!(stdout(), "its gain over {name}, by geometric mean: {gain:.2}")?;
    }
    Ok(picture.map_or(Ok(()), |file| fs::write(file, plot::svg(&curves, ["cpu", kind, "auto"])))?)
}

fn measure(devices: &[Device], mut call: impl FnMut(&Device) -> Result<()>) -> Result<[f64; COLUMNS]> {
    let mut mean_ms = |device: &Device, least_ms: f64, least_calls: u32| {
        // The first call after another device's finds cold caches and sleeping threads.
        let first = milliseconds(|| call(device))?;
        let (start, mut calls) = (Instant::now(), 0);
        let batch = ((0.05 / first) as u32).max(1);
        while calls < least_calls || start.elapsed().as_secs_f64() * 1e3 < least_ms {
            (0..batch).try_for_each(|_| call(device))?;
            calls += batch;
        }
        Ok(start.elapsed().as_secs_f64() * 1e3 / f64::from(calls))
    };
    mean_ms(&devices[COLUMNS - 1], WARM_MS, WARM_CALLS)?;
    let mut rounds = [const { Vec::new() }; COLUMNS];
    for _ in 0..ROUNDS {
        for (device, times) in devices.iter().zip(&mut rounds) {
            times.push(mean_ms(device, ROUND_MS, 1)?);
        }
    }
    Ok::<_, trefoil::Error>(rounds.map(median))
}
