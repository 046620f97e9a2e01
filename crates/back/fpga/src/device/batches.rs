//! When a call runs in batches, and what the device does for those.

use super::{Fpga, memory::padded};
use crate::interface::Argument as Register;
use std::time::Instant;
use trefoil_envelope::Runner;
use trefoil_ir::{Error, Op, Result};
use trefoil_runtime::{Argument, Device, DeviceState, Program, Results};

struct Batched<'a> {
    device: &'a Fpga,
    program: &'a Program,
    start: Instant,
}

impl Fpga {
    pub(super) fn run_as_it_fits(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        // A board holds one circuit, which is for batches or not.
        if self.options.is_batched {
            return self.run_in_batches(program, arguments);
        } else if !self.is_simulated {
            return self.run_whole(program, arguments);
        }
        let f = program.function();
        let (mut host_bytes, mut leaves_traces) =
            (0, f.contains(f.body, |op| matches!(op, Op::Print(_) | Op::Host(_) | Op::Channel(_))));
        for (argument, &mutable) in arguments.iter().zip(&f.mutable) {
            let Argument::Array(array) = argument else { continue };
            host_bytes += array.bytes().map_or(0, |bytes| padded(bytes.len() as u64));
            leaves_traces |= mutable && array.memory().is_some();
        }
        if host_bytes > self.room() {
            return self.run_in_batches(program, arguments);
        }
        match self.run_whole(program, arguments) {
            Err(Error::OutOfMemory { bytes, reason }) if leaves_traces => Err(Error::OutOfMemory {
                bytes,
                reason: reason + "; with `batch=`, temporaries stay on the host",
            }),
            // Only the core knows how large its temporaries are. The host's arrays are as they were.
            Err(Error::OutOfMemory { .. }) => self.run_in_batches(program, arguments),
            outcome => outcome,
        }
    }

    fn run_in_batches(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        let batches = self.batches.get_or_make(program, || self.options.batches(program))?;
        batches.run(program, &Batched { device: self, program, start: Instant::now() }, arguments)
    }
}

impl Runner for Batched<'_> {
    fn state(&self) -> &DeviceState {
        &self.device.state
    }

    fn room_for(&self, program: &Program) -> Result<u64> {
        let registers = &self.device.circuit(program)?.interface.arguments;
        let frames = registers.iter().filter_map(|(_, register)| match *register {
            Register::Frames(bytes) => Some(padded(bytes)),
            _ => None,
        });
        Ok(frames.fold(self.device.room(), u64::saturating_sub))
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        self.device.run_whole(program, arguments)
    }

    fn may_go_on(&self) -> Result<()> {
        self.device.board.check_time(self.start, self.program.function(), self.state())
    }
}
