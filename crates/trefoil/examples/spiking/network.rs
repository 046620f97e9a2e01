//! Leaky integrate-and-fire neurons in fixed point, whose excitatory synapses learn from the timing of spikes.
//!
//! A step is a millisecond. Each neuron has a *trace*, which a spike fills and which then fades. So the trace says both
//! whether the neuron has just fired and how long ago it last did, and it is all that other neurons need to know.

use trefoil::{Value, kernel, parallel};

/// The steps in one call, each of which has a bit in a word of spikes.
pub const STEPS: u32 = u32::BITS;

const THRESHOLD: i32 = 1 << 16;
const FULL_TRACE: u16 = 1 << 12;
/// Potentials and traces lose a sixteenth in a step.
const FADING: u32 = 4;
const RESTING_STEPS: i32 = 3;

const STRONGEST: i32 = THRESHOLD / 6;
const INHIBITION: i32 = -THRESHOLD / 3;
/// What a pair of spikes changes a weight by, in 64ths of the trace. Forgetting must outweigh learning, or all weights grow.
const LEARNING: i32 = 4;
const FORGETTING: i32 = 5;

/// Each neuron has so many synapses, if there are neurons enough.
const SYNAPSES: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Value)]
pub struct Neuron {
    potential: i32,
    /// The steps until it listens again.
    resting: i32,
}

/// The synapses of each neuron in turn. All have equally many, so it is plain which of them a rank needs.
pub struct Wiring {
    pub sources: Vec<u32>,
    pub weights: Vec<i32>,
}

#[kernel]
fn hash(first: u32, second: u32) -> u32 {
    let mixed = (first ^ second.rotate_left(17)).wrapping_mul(0x9e37_79b1) ^ second;
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca77);
    mixed ^ mixed >> 13
}

/// Every fifth neuron is.
pub fn is_inhibitory(neuron: usize) -> bool {
    neuron % 5 == 4
}

impl Wiring {
    pub fn random(neurons: usize) -> Self {
        let mut sources = Vec::new();
        for neuron in 0..neurons {
            for synapse in 0..SYNAPSES.min(neurons / 4) {
                let distance = 1 + hash(neuron as u32, !(synapse as u32)) as usize % (neurons - 1);
                sources.push(((neuron + distance) % neurons) as u32);
            }
        }
        let weight = |&source: &u32| if is_inhibitory(source as usize) { INHIBITION } else { STRONGEST / 2 };
        Self { weights: sources.iter().map(weight).collect(), sources }
    }
}

/// How the weights of excitatory synapses are spread, in fifths of their range.
pub fn weight_shares(weights: &[i32]) -> [f64; 5] {
    let mut counts = [0_u32; 5];
    for &weight in weights.iter().filter(|&&weight| weight >= 0) {
        counts[(5 * weight / (STRONGEST + 1)) as usize] += 1;
    }
    counts.map(|count| f64::from(count) / f64::from(counts.iter().sum::<u32>().max(1)))
}

/// A synapse grows if its source fired before its target did, and shrinks if it fired after.
#[kernel]
fn learn(weight: i32, source: u16, target: u16) -> i32 {
    let change = match (source == FULL_TRACE, target == FULL_TRACE) {
        (false, true) => LEARNING * i32::from(source),
        (true, false) => -FORGETTING * i32::from(target),
        _ => 0,
    };
    if weight < 0 { weight } else { (weight + (change >> 6)).clamp(0, STRONGEST) }
}

#[kernel]
impl Neuron {
    /// Gives whether it fires.
    fn receive(&mut self, input: i32) -> bool {
        if self.resting > 0 {
            self.resting -= 1;
        } else {
            self.potential += input - (self.potential >> FADING);
        }
        let fires = self.potential >= THRESHOLD;
        if fires {
            *self = Self { potential: 0, resting: RESTING_STEPS };
        }
        fires
    }
}

/// Runs [`STEPS`] steps from the step `first`. The bit `k` of a neuron's `spikes` says whether it fired in the `k`th of them.
#[kernel]
pub fn simulate(
    first: u32,

    sources: &[u32],
    weights: &mut [i32],
    neurons: &mut [Neuron],
    traces: &mut [u16],
    spikes: &mut [u32],
) {
    let (synapses, mut spare) = (sources.len() / neurons.len(), vec![0; traces.len()]);
    let (mut before, mut after) = (traces, &mut spare[..]);
    for step in first..first + STEPS {
        for n in parallel(0..neurons.len()) {
            // Noise from outside brings a neuron near its threshold.
            let mut input = (hash(n as u32, step) >> 19) as i32;
            for synapse in n * synapses..(n + 1) * synapses {
                let source = before[sources[synapse] as usize];
                if source == FULL_TRACE {
                    input += weights[synapse];
                }
                weights[synapse] = learn(weights[synapse], source, before[n]);
            }
            let fires = neurons[n].receive(input);
            after[n] = if fires { FULL_TRACE } else { before[n] - (before[n] >> FADING) };
            spikes[n] = spikes[n] >> 1 | u32::from(fires) << (STEPS - 1);
        }
        // The count of steps is even, so the last traces end up where the first were.
        std::mem::swap(&mut before, &mut after);
    }
}
