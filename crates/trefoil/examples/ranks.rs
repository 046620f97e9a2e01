//! Heat spreads over a plate, which is spread over the ranks of an MPI job.
//!
//! ```sh
//! cargo build --release --features mpi --example ranks
//! mpiexec -n 4 target/release/examples/ranks
//! ```

use trefoil::{Device, kernel, parallel};

const SIDE: usize = 2048;
const STEPS: usize = 100;

#[kernel]
fn step(from: &[f32], to: &mut [f32]) {
    for row in parallel(1..SIDE - 1) {
        for column in parallel(1..SIDE - 1) {
            let at = row * SIDE + column;
            to[at] = 0.25 * (from[at - SIDE] + from[at - 1] + from[at + 1] + from[at + SIDE]);
        }
    }
}

#[kernel]
fn warm_the_edge(plate: &mut [f32]) {
    for row in parallel(0..SIDE) {
        plate[row * SIDE] = 100.0;
    }
}

#[kernel]
fn mean(plate: &[f32]) -> f32 {
    parallel(plate).copied().sum::<f32>() / plate.len() as f32
}

fn main() -> trefoil::Result<()> {
    let device = Device::open(&std::env::args().nth(1).unwrap_or("mpi".into()))?;
    let (mut plate, mut next) = (device.zeros(SIDE * SIDE)?, device.zeros(SIDE * SIDE)?);
    warm_the_edge::run(&device, &mut plate)?;
    warm_the_edge::run(&device, &mut next)?;
    let before = device.stats().bytes_to_ranks;
    for _ in 0..STEPS {
        step::run(&device, &plate, &mut next)?;
        std::mem::swap(&mut plate, &mut next);
    }
    let (sent, heat) = (device.stats().bytes_to_ranks - before, mean::run(&device, &plate)?);
    let share = 100.0 * device.stats().peak_bytes as f64 / (2 * SIDE * SIDE * size_of::<f32>()) as f64;
    let (rank, each_step) = (device.rank(), sent / STEPS as u64);
    println!(
        "rank {rank}: the mean is {heat}; it held {share:.1}% of the data, and sent {each_step} bytes a step"
    );
    Ok(())
}
