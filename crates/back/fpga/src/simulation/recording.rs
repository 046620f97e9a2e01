//! For tests: the levels at a core's ports in each cycle.

use super::{
    Simulation,
    bench::Bench,
    model::{Interpreted, Model, Pin, Pins},
};
use crate::{Circuit, platform::Memory};
use std::sync::{Arc, Mutex};
use trefoil_netlist::Module;

/// For each edge of the clock, the inputs before it and the outputs after it.
#[derive(Clone, Default)]
pub struct Recording(Arc<Mutex<Vec<Pins>>>);

struct Recorder(Interpreted, Recording);

impl Model for Recorder {
    fn step(&mut self, pins: &mut Pins) {
        self.0.step(pins);
        self.1.0.lock().unwrap().push(Pins(pins.0.clone()));
    }
}

impl Recording {
    /// A board with this circuit. With a seed, its buses stall.
    pub fn board(&self, circuit: &Circuit, memory: Memory, seed: Option<u64>) -> Simulation {
        let mut board = Simulation::new(memory, Default::default(), None);
        let model = Box::new(Recorder(Interpreted::new(&circuit.core, false), self.clone()));
        board.benches.insert(circuit.identity, Bench::new(&circuit.core, model, memory, seed).unwrap());
        board
    }

    /// A port's limbs in each cycle.
    pub fn of(&self, core: &Module, port: &str) -> Vec<Vec<u64>> {
        let pin = Pin::named(core, port);
        self.0.lock().unwrap().iter_mut().map(|pins| pins.limbs(pin).to_vec()).collect()
    }
}
