//! A simulated board: a model of the core, between a model of memory and the host.

mod bench;
mod memory;
mod model;
#[cfg(test)]
pub mod recording;
mod verilator;

use crate::{Core, links::Link, platform::Memory};
use bench::Bench;
use indexmap::IndexMap;
pub use memory::Pages;
use model::{Interpreted, Model};
use std::{ops::Range, path::PathBuf};
use trefoil_ir::Result;
use verilator::Verilated;

/// How many cores keep their models between calls.
const MAX_BENCHES: usize = 16;

/// The most cycles between two looks at the registers.
const MAX_PAUSE: u32 = 256;

/// What runs a core.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Engine {
    /// Its Verilog, compiled.
    #[default]
    Verilator,
    /// Its netlist, which starts at once.
    Netlist,
}

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub engine: Engine,
    /// Whether each channel of each bus stalls at random. A netlist then also starts from random state.
    pub is_hostile: bool,
    /// The cycles that a link adds to each reading of a register. The host does not wait for writes.
    pub latency: u32,
}

impl Engine {
    pub fn describe(self) -> Result<String> {
        if self == Self::Verilator { verilator::version() } else { Ok("the simulator of netlists".into()) }
    }
}

pub struct Simulation {
    memory: Memory,
    settings: Settings,
    waveform: Option<PathBuf>,
    pages: Pages,
    /// By their circuits' identities. The last is the one in use.
    benches: IndexMap<u64, Bench>,
}

impl Simulation {
    pub fn new(memory: Memory, settings: Settings, waveform: Option<PathBuf>) -> Self {
        Self { memory, settings, waveform, pages: Pages::default(), benches: IndexMap::new() }
    }

    fn on_bench<T>(&mut self, work: impl FnOnce(&mut Bench, &mut Pages) -> Result<T>) -> Result<T> {
        let (_, bench) = self.benches.last_mut().expect("a call was prepared");
        work(bench, &mut self.pages)
    }
}

impl Link for Simulation {
    fn prepare(&mut self, core: Core, writable: Vec<Range<u64>>) -> Result<()> {
        self.pages.writable = writable;
        let mut bench = match self.benches.shift_remove(&core.identity) {
            Some(bench) => bench,
            None => {
                let model: Box<dyn Model> = match self.settings.engine {
                    Engine::Verilator => Box::new(Verilated::new(core.module, self.waveform.is_some())?),
                    Engine::Netlist => Box::new(Interpreted::new(core.module, self.settings.is_hostile)),
                };
                Bench::new(
                    core.module,
                    model,
                    self.memory,
                    self.settings.is_hostile.then_some(core.identity),
                )?
            }
        };
        bench.model.record(self.waveform.as_deref())?;
        if self.benches.len() == MAX_BENCHES {
            self.benches.shift_remove_index(0);
        }
        self.benches.insert(core.identity, bench);
        Ok(())
    }

    fn permit(&mut self, addresses: Range<u64>) {
        self.pages.writable.retain(|earlier| earlier.start != addresses.start);
        self.pages.writable.push(addresses);
    }

    fn read_register(&mut self, offset: u32) -> Result<u32> {
        let latency = self.settings.latency;
        self.on_bench(|bench, pages| {
            (0..latency / 2).try_for_each(|_| bench.cycle(pages))?;
            let word = bench.read(offset, pages)?;
            (latency / 2..latency).try_for_each(|_| bench.cycle(pages)).map(|()| word)
        })
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        self.on_bench(|bench, pages| bench.write(offset, value, pages))
    }

    fn read_memory(&mut self, address: u64, to: &mut [u8]) -> Result<()> {
        self.pages.read(address, to);
        Ok(())
    }

    fn write_memory(&mut self, address: u64, from: &[u8]) -> Result<()> {
        self.pages.write(address, from);
        Ok(())
    }

    fn clear_memory(&mut self, addresses: Range<u64>) -> Result<()> {
        self.pages.clear(addresses);
        Ok(())
    }

    fn pause(&mut self, quiet_polls: u32) -> Result<()> {
        self.on_bench(|bench, pages| (0..quiet_polls.min(MAX_PAUSE)).try_for_each(|_| bench.cycle(pages)))
    }

    fn conclude(&mut self, is_done: bool) {
        if let Some((_, bench)) = self.benches.last_mut() {
            // Only starting a waveform can fail.
            let _ = bench.model.record(None);
        }
        if !is_done {
            self.benches.pop();
        }
    }
}
