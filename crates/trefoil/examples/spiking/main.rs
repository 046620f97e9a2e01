//! A network of spiking neurons that learns. `docs/applications.md` has its picture.
//!
//! ```sh
//! cargo run --release --example spiking -- --device cuda --neurons 100000
//! ```

mod network;
mod raster;
#[cfg(test)]
mod tests;

use clap::Parser;
use indicatif::ProgressBar;
use network::{Neuron, STEPS, Wiring, simulate};
use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    process::ExitCode,
    time::Instant,
};
use trefoil::Device;

/// The plot shows no more neurons.
const SHOWN: usize = 100;

/// Simulates a network of spiking neurons, and writes a raster plot.
#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "auto")]
    device: String,
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(2..=10_000_000))]
    neurons: u32,
    /// The milliseconds to simulate, which are rounded up to a multiple of 32.
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    steps: u32,
    #[arg(long, default_value = "spiking.svg")]
    out: PathBuf,
}

/// Gives the weights at the end. `watch` gets the spikes of each call.
fn run_network(
    device: &Device,
    neurons: usize,
    calls: u32,
    mut watch: impl FnMut(&[u32]),
) -> trefoil::Result<Vec<i32>> {
    let wiring = Wiring::random(neurons);
    let sources = device.upload(&wiring.sources)?;
    let (mut weights, mut states) = (device.upload(&wiring.weights)?, device.zeros::<Neuron>(neurons)?);
    let (mut traces, mut spikes) = (device.zeros(neurons)?, vec![0; neurons]);
    for call in 0..calls {
        simulate::run(device, call * STEPS, &sources, &mut weights, &mut states, &mut traces, &mut spikes)?;
        watch(&spikes);
    }
    weights.to_vec()
}

fn run(options: &Options) -> Result<(), Box<dyn std::error::Error>> {
    let (device, neurons, calls) =
        (Device::open(&options.device)?, options.neurons as usize, options.steps.div_ceil(STEPS));
    let progress = if device.rank() == 0 { ProgressBar::new(calls.into()) } else { ProgressBar::hidden() };
    let (mut shown, mut count, mut digest, start) = (Vec::new(), 0, DefaultHasher::new(), Instant::now());
    let weights = run_network(&device, neurons, calls, |spikes| {
        shown.push(spikes[..neurons.min(SHOWN)].to_vec());
        count += spikes.iter().map(|word| u64::from(word.count_ones())).sum::<u64>();
        spikes.hash(&mut digest);
        progress.inc(1);
    })?;
    progress.finish_and_clear();
    if device.rank() > 0 {
        return Ok(());
    }
    let (steps, seconds) = (calls * STEPS, start.elapsed().as_secs_f64());
    let rate = 1e3 * count as f64 / neurons as f64 / f64::from(steps);
    println!(
        "{neurons} neurons with {} synapses ran for {steps} ms, which took {} {seconds:.2} s.",
        weights.len(),
        device.name()
    );
    println!(
        "They fired {count} times, at {rate:.1} Hz each. The digest of the spikes is {:016x}.",
        digest.finish()
    );
    let shares = network::weight_shares(&weights).map(|share| format!("{:.0}%", 100.0 * share));
    println!("From the weakest fifth to the strongest, the excitatory synapses are {}.", shares.join(", "));
    let out = options.out.display();
    std::fs::write(&options.out, raster::Raster(&shown).to_string())
        .map_err(|error| format!("{out}: {error}"))?;
    println!("Wrote {out}.");
    Ok(())
}

fn main() -> ExitCode {
    run(&Options::parse())
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
