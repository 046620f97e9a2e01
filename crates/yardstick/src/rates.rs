//! What a device can move and multiply at best, from which a workload's floor follows.

use crate::{Failure, bench::Bench};
use std::io::{Write, stdout};
use trefoil::{Device, kernel, parallel};

const CHAINS: usize = 12;
const TRIPS: usize = 4096;

#[kernel]
fn copy(from: &[f32], to: &mut [f32]) {
    for i in parallel(0..to.len()) {
        to[i] = from[i];
    }
}

/// The chains do not wait for each other.
#[kernel]
fn multiply_add(factor: f32, trips: usize, values: &mut [f32]) {
    for value in parallel(values.iter_mut()) {
        let mut chains = [0.0; CHAINS];
        for (nth, chain) in chains.iter_mut().enumerate() {
            *chain = *value + nth as f32;
        }
        for _ in 0..trips {
            chains = chains.map(|chain| chain.mul_add(factor, factor));
        }
        *value = chains.iter().sum();
    }
}

pub fn report(device: &str) -> Result<(), Failure> {
    let mut bench = Bench::new(Device::open(device)?, true);
    let per_second = |bench: &Bench, count: usize| 1e-6 * count as f64 / bench.ms.unwrap_or(f64::NAN);

    let (from, mut to) = (bench.random(1 << 28, 1, 0.0, 1.0)?, bench.output(1 << 28)?);
    bench.time(|device| copy::run(device, &from, &mut to))?;
    writeln!(stdout(), "a copy reads and writes {:.1} GB/s", per_second(&bench, 8 * from.len()))?;

    let mut values = bench.random(1 << 20, 1, 0.0, 1.0)?;
    bench.time(|device| multiply_add::run(device, 0.75, TRIPS, &mut values))?;
    let rate = per_second(&bench, values.len() * CHAINS * TRIPS);
    Ok(writeln!(stdout(), "it makes {rate:.1} billion multiply-adds in a second")?)
}
