//! A core that can be clocked, and the levels at its ports.

use std::path::Path;
use trefoil_ir::Result;
use trefoil_netlist::{Module, Simulator};

/// The bits of all ports, in their order, each in whole limbs.
pub struct Pins(pub Vec<u64>);

/// The limbs of one port.
#[derive(Clone, Copy)]
pub struct Pin {
    pub start: usize,
    pub limbs: usize,
}

impl Pin {
    pub fn all(core: &Module) -> Vec<Self> {
        let limbs = core.ports.iter().map(|port| core.width(port.net).div_ceil(64) as usize);
        limbs
            .scan(0, |end, limbs| Some(Self { start: std::mem::replace(end, *end + limbs), limbs }))
            .collect()
    }

    pub fn named(core: &Module, name: &str) -> Self {
        Self::all(core)[core.port(name).unwrap_or_else(|| panic!("the core has no port `{name}`"))]
    }
}

impl Pins {
    pub fn new(core: &Module) -> Self {
        Self(vec![0; Pin::all(core).iter().map(|pin| pin.limbs).sum()])
    }

    pub fn get(&self, pin: Pin) -> u64 {
        self.0[pin.start]
    }

    pub fn is_set(&self, pin: Pin) -> bool {
        self.get(pin) != 0
    }

    pub fn set(&mut self, pin: Pin, value: impl Into<u64>) {
        self.0[pin.start] = value.into();
    }

    pub fn limbs(&mut self, pin: Pin) -> &mut [u64] {
        &mut self.0[pin.start..][..pin.limbs]
    }
}

pub trait Model: Send {
    /// Gives the inputs a rising edge of the clock, and sets the outputs. No output may follow an input without one.
    fn step(&mut self, pins: &mut Pins);

    /// Starts a waveform in this file, or ends the current one.
    fn record(&mut self, _waveform: Option<&Path>) -> Result<()> {
        Ok(())
    }
}

pub struct Interpreted {
    simulator: Simulator,
    /// Each port, and whether it is an output.
    ports: Vec<(Pin, bool)>,
    /// `ap_rst_n`.
    runs: Pin,
}

impl Interpreted {
    pub fn new(core: &Module, is_scrambled: bool) -> Self {
        let (mut simulator, mut noise) = (Simulator::new(core), fastrand::Rng::with_seed(1));
        if is_scrambled {
            simulator.scramble(|| noise.u64(..));
        }
        Self {
            simulator,
            runs: Pin::named(core, "ap_rst_n"),
            ports: Pin::all(core).into_iter().zip(core.ports.iter().map(|port| port.is_output)).collect(),
        }
    }
}

impl Model for Interpreted {
    fn step(&mut self, pins: &mut Pins) {
        let ports = self.ports.iter().enumerate();
        ports
            .clone()
            .filter(|(_, port)| !port.1)
            .for_each(|(at, &(pin, _))| self.simulator.set(at, pins.limbs(pin)));
        self.simulator.settle();
        assert_eq!(
            self.simulator.breach().filter(|_| pins.is_set(self.runs)),
            None,
            "a defect in the circuit"
        );
        self.simulator.tick();
        ports
            .filter(|(_, port)| port.1)
            .for_each(|(at, &(pin, _))| pins.limbs(pin).copy_from_slice(self.simulator.get(at)));
    }
}
