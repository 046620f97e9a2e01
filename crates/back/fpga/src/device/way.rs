//! The way to a board or a simulator, as a device string chooses it.

use super::Board;
use crate::{
    Platform,
    links::{self, Link},
    platform::Memory,
    simulation::{Engine, Settings, Simulation},
};
use std::{path::Path, sync::Arc, time::Duration};
use trefoil_ir::{Error, Loc, Result};
use trefoil_runtime::Spec;

const BOARD_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Way {
    link: Box<dyn Link>,
    /// That of a simulated board.
    pub(crate) engine: Option<Engine>,
    timeout: Option<Duration>,
}

impl Way {
    pub const KEYS: [&str; 6] = ["link", "path", "timeout", "stalls", "latency", "waveform"];

    /// Opens the link to the platform's board. A simulator is not needed until a call.
    pub fn open(spec: &Spec, platform: &Platform) -> Result<Self> {
        let waveform = spec.verbatim("waveform")?.map(Into::into);
        let engine = spec.choice("link", &[("sim", Engine::Verilator), ("netlist", Engine::Netlist)])?;
        let is_hostile = spec.choice("stalls", &[("none", false), ("random", true)])?.unwrap_or(false);
        if engine == Some(Engine::Netlist) && waveform.is_some() {
            return Err(Error::invalid(&Loc::default(), "only `link=sim` can write a `waveform`"));
        }
        let latency = spec.number("latency", 0..=100_000)?;
        let is_simulated = engine.is_some() || is_hostile || waveform.is_some() || latency.is_some();
        let settings =
            Settings { engine: engine.unwrap_or_default(), is_hostile, latency: latency.unwrap_or(0) as u32 };
        let link =
            if is_simulated { None } else { links::open(platform, spec.verbatim("path")?.map(Path::new))? };
        Ok(Self {
            engine: link.is_none().then_some(settings.engine),
            timeout: timeout(spec)?.or(link.is_some().then_some(BOARD_TIMEOUT)),
            link: link.unwrap_or_else(|| Box::new(Simulation::new(platform.memory, settings, waveform))),
        })
    }

    /// Through a link of the device's own.
    pub fn through(spec: &Spec, link: impl Link + 'static) -> Result<Self> {
        Ok(Self { link: Box::new(link), engine: None, timeout: timeout(spec)? })
    }

    /// Gives the words for where a core runs. That may look for the simulator.
    pub fn describer(&self) -> impl Fn() -> Result<String> + Send + Sync + use<> {
        let engine = self.engine;
        move || {
            engine.map_or(Ok("on its board".into()), |engine| {
                engine.describe().map(|name| format!("in {name}"))
            })
        }
    }

    /// Large blocks lie `skew` bytes further apart than they must.
    pub fn into_board(self, memory: Memory, skew: u64) -> Arc<Board> {
        Board::new(self.link, memory, self.timeout, skew)
    }
}

fn timeout(spec: &Spec) -> Result<Option<Duration>> {
    Ok(spec.number("timeout", 1..=1_000_000_000)?.map(|seconds| Duration::from_secs(seconds as u64)))
}
