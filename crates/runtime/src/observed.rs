//! A device whose calls show in the [log] and the [trace].

use crate::{
    Argument, Device, DeviceState, Memory, Pipe, PrintSink, Program, Results, Stats, info,
    log::{self, Seconds},
    trace,
};
use std::{sync::Arc, time::Instant};
use trefoil_ir::{Result, Sketch};

/// The same device, observed if the user has asked for either. Otherwise its calls pay nothing.
pub fn observed(device: Arc<dyn Device>) -> Arc<dyn Device> {
    if log::is_on() || trace::is_on() { Arc::new(Observed(device)) } else { device }
}

struct Observed(Arc<dyn Device>);

impl Device for Observed {
    fn state(&self) -> &DeviceState {
        self.0.state()
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        let (name, device) = (&program.function().name, self.state().name());
        let _span = trace::span("call", format_args!("{name} on {device}"));
        let start = Instant::now();
        let outcome = self.0.run(program, arguments);
        let verb = if outcome.is_ok() { "ran" } else { "failed" };
        info!("`{name}` {verb} on {device} in {}", Seconds(start.elapsed().as_secs_f64()));
        outcome
    }

    fn rehearse(&self, program: &Program, arguments: &[Sketch]) -> Result<()> {
        self.0.rehearse(program, arguments)
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.0.allocate(bytes)
    }

    fn room(&self) -> u64 {
        self.0.room()
    }

    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        self.0.emit(program, stage)
    }

    fn describe(&self) -> Result<String> {
        self.0.describe()
    }

    fn stats(&self) -> Stats {
        self.0.stats()
    }

    fn takes_locale(&self, name: &str) -> bool {
        self.0.takes_locale(name)
    }

    fn rank(&self) -> (usize, usize) {
        self.0.rank()
    }

    fn connect(&self, ranks: [usize; 2], capacity: u64) -> Result<Arc<Pipe>> {
        self.0.connect(ranks, capacity)
    }

    fn redirect_prints(&self, sink: PrintSink) {
        self.0.redirect_prints(sink);
    }
}
