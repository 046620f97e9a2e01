//! The `fpga` device.

mod batches;
mod call;
mod creator;
mod inbox;
mod memory;
mod messages;
mod requests;
mod way;

pub(crate) use creator::Remote;

pub use inbox::Inbox;
pub use memory::{Block, Board, Buffer, padded};
pub use way::Way;

use crate::{Circuit, Options, interface::Argument as Register};
use call::Call;
use std::sync::{Arc, Mutex, PoisonError};
use trefoil_envelope::Batches;
use trefoil_ir::{Result, Sketch};
use trefoil_runtime::{Argument, Device, DeviceState, Memory, Prepared, Program, Results, Spec, info};

/// Those of a device string, beside `math` and `memory`.
pub(crate) const KEYS: [&str; 13] = [
    "platform", "lanes", "ii", "sizes", "batch", "tasks", "queue", "link", "path", "timeout", "stalls",
    "latency", "waveform",
];

/// The stages that [`Device::emit`] knows.
const STAGES: [&str; 4] = ["ir", "verilog", "vhdl", "report"];

/// A circuit for each program, on a board or in a simulator.
pub struct Fpga {
    state: DeviceState,
    options: Options,
    is_simulated: bool,
    place: Box<dyn Fn() -> Result<String> + Send + Sync>,
    board: Arc<Board>,
    /// As the options say, and with `sizes=any`.
    circuits: [Prepared<Circuit>; 2],
    batches: Prepared<Batches>,
    /// A call holds this from when it looks how much room there is.
    turn: Mutex<()>,
}

impl Fpga {
    /// Opens the device, and the link to its board. A simulator is not needed until a call.
    pub fn open(spec: &Spec) -> Result<Self> {
        spec.allow_one_device()?;
        let (state, mut options) = (DeviceState::new(spec, &KEYS)?, Options::read(spec)?);
        let way = Way::open(spec, &options.platform)?;
        // A board holds a circuit that was made without that.
        options.traces_tasks = way.engine.is_some() && trefoil_runtime::trace::is_on();
        Ok(Self {
            state,
            is_simulated: way.engine.is_some(),
            place: Box::new(way.describer()),
            board: way.into_board(options.platform.memory, 0),
            options,
            circuits: Default::default(),
            batches: Default::default(),
            turn: Mutex::default(),
        })
    }

    /// The device with another board.
    #[cfg(test)]
    pub(crate) fn over(self, link: impl crate::links::Link + 'static) -> Self {
        Self { board: Board::new(Box::new(link), self.options.platform.memory, None, 0), ..self }
    }

    /// Whether [`Device::emit`] of this stage is for this device alone.
    pub fn has_stage(stage: &str) -> bool {
        STAGES[1..].contains(&stage)
    }

    fn run_whole(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        let is_too_large = |(_, register): &(_, Register)| matches!(*register, Register::Size(at, limit) if matches!(arguments[at], Argument::Scalar(size) if size.bits() > limit));
        // A simulator can take another circuit. That on a board refuses the call.
        let needs_any_sizes =
            self.is_simulated && self.circuit(program)?.interface.arguments.iter().any(is_too_large);
        Call::run(&self.state, &self.board, self.variant(program, needs_any_sizes)?, program, arguments)
    }

    fn circuit<'a>(&'a self, program: &'a Program) -> Result<&'a Circuit> {
        self.variant(program, false)
    }

    fn variant<'a>(&'a self, program: &'a Program, needs_any_sizes: bool) -> Result<&'a Circuit> {
        self.circuits[usize::from(needs_any_sizes)].get_or_make(program, || {
            let mut options = self.options.clone();
            options.has_any_sizes |= needs_any_sizes;
            let (circuit, dump) = (Circuit::whole(program, &options)?, program.dump().within("fpga"));
            self.state.ledger().count_compile();
            circuit.loops().for_each(|line| info!("{line}"));
            if dump.is_on() {
                dump.write("report.txt", &circuit.report);
                dump.write("core.v", &circuit.verilog());
                dump.write("core.vhd", &circuit.vhdl());
            }
            Ok(circuit)
        })
    }
}

impl Device for Fpga {
    fn state(&self) -> &DeviceState {
        &self.state
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(&self.state, arguments)?;
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.run_as_it_fits(program, arguments)
    }

    fn rehearse(&self, program: &Program, _: &[Sketch]) -> Result<()> {
        if self.options.is_batched { Ok(()) } else { self.circuit(program).map(drop) }
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let (block, reservation) = self.board.allocate(self.state.ledger(), bytes)?;
        Ok(Memory::new(Buffer::zeroed(block)?, reservation))
    }

    fn room(&self) -> u64 {
        self.board.free_bytes().min(self.state.ledger().headroom().unwrap_or(u64::MAX))
    }

    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        let circuit = || Circuit::new(program, &self.options);
        match stage {
            "ir" => Ok(program.function().to_string()),
            "verilog" => Ok(circuit()?.verilog()),
            "vhdl" => Ok(circuit()?.vhdl()),
            "report" => Ok(circuit()?.report),
            _ => Err(self.state.unknown_stage(stage, &STAGES)),
        }
    }

    fn takes_locale(&self, name: &str) -> bool {
        let is_meant = |listed: &String| listed.trim().to_lowercase() == name.trim().to_lowercase();
        self.options.platform.locales.as_ref().is_none_or(|listed| listed.iter().any(is_meant))
    }

    fn describe(&self) -> Result<String> {
        let platform = &self.options.platform;
        let place = (self.place)()?;
        Ok(format!(
            "{}: the platform `{}` at {} MHz, {place}",
            self.state.name(),
            platform.name,
            platform.clock_mhz
        ))
    }
}
