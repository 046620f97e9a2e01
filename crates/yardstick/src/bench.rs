//! Makes a workload's inputs, times its calls and samples its outputs.

use crate::kernels::{mix, uniform};
use std::{thread, time::Instant};
use trefoil::{Buffer, Device, Result, Value};

const SAMPLES: u32 = 1024;
const MIN_CALLS: usize = 7;
/// Short calls are repeated up to this often, until they have taken `ENOUGH_MS` together.
const MAX_CALLS: usize = 101;
const ENOUGH_MS: f64 = 300.0;

/// How a workload that is written both ways runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Loops,
    Arrays,
    /// In turn, call by call, so that both meet the same noise.
    Both,
}

/// A device, and the figures of the workload that ran on it last.
pub struct Bench {
    pub device: Device,
    pub form: Form,
    /// Whether calls are repeated. Simulated hardware counts the cycles of one call instead.
    repeats: bool,
    /// The first call, with its compiling.
    pub first_ms: f64,
    /// The first call's clock cycles, on hardware that counts them.
    pub cycles: u64,
    /// The median of the calls after the first, if there were any.
    pub ms: Option<f64>,
    /// With [`Form::Both`], the same for the array expression.
    pub array_ms: Option<f64>,
}

impl Bench {
    pub fn new(device: Device, repeats: bool) -> Self {
        Self { device, form: Form::Loops, repeats, first_ms: 0.0, cycles: 0, ms: None, array_ms: None }
    }

    /// A buffer of `element(i)` for each `i` below `len`.
    pub fn input<T: Value + Default + Send>(
        &self,
        len: usize,
        element: impl Fn(u32) -> T + Sync,
    ) -> Result<Buffer<T>> {
        self.device.upload(&filled(len, element))
    }

    /// A buffer of random numbers from `low` up to `low + range`.
    pub fn random(&self, len: usize, seed: u32, low: f32, range: f32) -> Result<Buffer<f32>> {
        self.input(len, |i| low + range * uniform(seed, i))
    }

    /// A buffer for results. It holds ones, so that a kernel which relies on zeros gives a wrong answer.
    pub fn output<T: Value + Default + Send + From<u8>>(&self, len: usize) -> Result<Buffer<T>> {
        self.input(len, |_| T::from(1))
    }

    /// Times a call that is told whether to use the array expression.
    pub fn time_either(&mut self, mut call: impl FnMut(&Device, bool) -> Result<()>) -> Result<()> {
        let form = self.form;
        if form != Form::Both {
            return self.time(|device| call(device, form == Form::Arrays));
        }
        let mut times = [Vec::new(), Vec::new()];
        for nth in 0..2 * MAX_CALLS + 2 {
            times[nth % 2].push(milliseconds(|| call(&self.device, nth % 2 == 1))?);
        }
        [self.ms, self.array_ms] = times.map(|times| Some(median(times[1..].to_vec())));
        Ok(())
    }

    pub fn time(&mut self, mut call: impl FnMut(&Device) -> Result<()>) -> Result<()> {
        let cycles_before = self.device.stats().cycles;
        self.first_ms = milliseconds(|| call(&self.device))?;
        self.cycles = self.device.stats().cycles - cycles_before;
        if self.repeats {
            let mut times = Vec::new();
            while times.len() < MIN_CALLS
                || (times.len() < MAX_CALLS && times.iter().sum::<f64>() < ENOUGH_MS)
            {
                times.push(milliseconds(|| call(&self.device))?);
            }
            self.ms = Some(median(times));
        }
        Ok(())
    }
}

/// `element(i)` for each `i` below `len`.
pub fn filled<T: Clone + Default + Send>(len: usize, element: impl Fn(u32) -> T + Sync) -> Vec<T> {
    let (mut values, element) = (vec![T::default(); len], &element);
    let share = len.div_ceil(thread::available_parallelism().map_or(1, usize::from));
    thread::scope(|scope| {
        for (values, first) in values.chunks_mut(share).zip((0..).step_by(share)) {
            scope.spawn(move || values.iter_mut().zip(first..).for_each(|(value, i)| *value = element(i)));
        }
    });
    values
}

/// Values from scattered positions of outputs of one length, which count as one array.
pub fn sample<T: Value + Into<f64>>(outputs: &[Buffer<T>]) -> Result<Vec<f64>> {
    let len = outputs[0].len();
    sample_by(outputs.len() * len, |position| Ok(element(&outputs[position / len], position % len)?.into()))
}

/// `value` at scattered positions below `len`.
pub fn sample_by(len: usize, value: impl Fn(usize) -> Result<f64>) -> Result<Vec<f64>> {
    (1..=SAMPLES).map(|k| value(mix(k) as usize % len)).collect()
}

pub fn element<T: Value>(buffer: &Buffer<T>, position: usize) -> Result<T> {
    Ok(buffer.slice(position..=position)?.to_vec()?[0])
}

pub fn milliseconds<E>(work: impl FnOnce() -> Result<(), E>) -> Result<f64, E> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
