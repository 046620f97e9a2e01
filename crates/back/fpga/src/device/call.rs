//! One call: copies in, starts the core, serves it until it is done, and copies out.

use super::{
    Inbox,
    creator::Remote,
    memory::{Block, Board},
    requests::Requests,
};
use crate::{
    Circuit,
    interface::{self, Argument as Register, Registers},
    links::Link,
};
use std::{ops::Range, sync::Arc, time::Instant};
use trefoil_envelope::{Data, Datum};
use trefoil_ir::{Constant, Error, Result};
use trefoil_runtime::{Argument, DeviceState, Program, Reservation, Results, info};

pub struct Call<'a> {
    pub state: &'a DeviceState,
    pub board: &'a Arc<Board>,
    pub link: &'a mut dyn Link,
    pub circuit: &'a Circuit,
    pub program: &'a Program,
    pub registers: Registers,
    pub held: Vec<Held>,
    pub inbox: Inbox,
    pub requests: Requests<'a>,
    /// Each accelerator's number, and the cycles in which it has worked.
    pub work: Vec<(usize, Range<u64>)>,
    pub failure: Option<Error>,

    pub start: Instant,
    /// Whether the core is done, and all its messages are served.
    pub is_done: bool,
}

/// Memory that is freed at the end of the call, if not before.
pub struct Held {
    pub block: (Block, Reservation),
    /// The message that asked for it and its accelerator, if one did.
    pub maker: Option<(usize, u32)>,
    /// Whether a task may be using it.
    pub is_lent: bool,
}

impl<'a> Call<'a> {
    pub fn run(
        state: &'a DeviceState,
        board: &'a Arc<Board>,
        circuit: &'a Circuit,
        program: &'a Program,
        arguments: &mut [Argument],
    ) -> Result<Results> {
        let requests = Requests::new(program, state, &circuit.plan.outside, arguments)?;
        let (mut link, registers) = (board.link(), circuit.interface.registers());
        let (held, inbox, work, failure, is_done) = Default::default();
        let (link, start) = (&mut **link, Instant::now());
        let mut call = Call {
            state,
            board,
            link,
            circuit,
            program,
            registers,
            held,
            inbox,
            requests,
            work,
            failure,
            start,
            is_done,
        };
        let outcome = call.complete(arguments);
        let outcome = call.requests.finish(outcome);
        call.inbox.close(outcome)
    }

    fn complete(&mut self, arguments: &mut [Argument]) -> Result<Results> {
        let (f, ledger) = (self.program.function(), self.state.ledger());
        let usages = self.circuit.reaches.of_call(&Argument::sketches(arguments)).usages;
        let (mut data, mut writable) = (Data::new(), Vec::new());
        for (((argument, &param), is_written), usage) in
            arguments.iter().zip(f.params()).zip(f.written_params()).zip(&usages)
        {
            data.push(match argument {
                Argument::Scalar(value) => Datum::Scalar(*value),
                Argument::Array(array) => {
                    let start = match array.device_address() {
                        Some(address) => address.offset,
                        None => {
                            self.upload(array.bytes().expect("it lies on the host"), usage.needed.iter())?
                        }
                    };
                    writable.extend(is_written.then(|| start..start + array.size() as u64));
                    Datum::Array(Remote::new(start..start + array.size() as u64, f.scalar(param)))
                }
                Argument::Channel(_) => unreachable!("channels follow the parameters"),
            });
        }
        let mut values = Vec::new();
        for (_, register) in &self.circuit.interface.arguments {
            values.push(match register {
                Register::Table(table) => {
                    self.upload(&table.bytes, std::iter::once(0..table.bytes.len() as u64))?
                }
                &Register::Frames(bytes) => {
                    writable.push(self.allocate(bytes)?);
                    writable[writable.len() - 1].start
                }
                _ if self.circuit.plan.dispatch.is_some() => 0,
                _ => Remote::register(register, &data[register.parameter().expect("it is a parameter")]),
            });
        }

        self.link.prepare(self.circuit.as_core(), writable)?;
        let results = self.execute(values, &data);
        self.link.conclude(results.is_ok());
        let results = results?;
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        for ((argument, datum), usage) in arguments.iter_mut().zip(&data).zip(usages) {
            if let Argument::Array(array) = argument
                && let Some(bytes) = array.bytes_mut()
            {
                for range in usage.written.iter() {
                    let to = &mut bytes[range.start as usize..range.end as usize];
                    self.link.read_memory(datum.array().addresses.start + range.start, to)?;
                    ledger.count_to_host(range.end - range.start);
                }
            }
        }
        Ok(results)
    }

    /// Sets the arguments, runs the core until it is done, and gives its results, which mean nothing after a fault.
    fn execute(&mut self, values: Vec<u64>, data: &Data<Remote>) -> Result<Results> {
        let (Circuit { interface, plan, .. }, ledger) = (self.circuit, self.state.ledger());
        let what = format_args!("that of `{}`", self.program.function().name);
        self.link.make_sure_of(self.circuit.as_core(), what, self.state)?;
        for (at, &value) in values.iter().enumerate() {
            self.link.write(self.registers.arguments[at], interface.arguments[at].1.bits(), value)?;
        }
        self.link.write_register(interface::CONTROL, interface::START)?;
        self.start = Instant::now();
        ledger.count_launches(1);
        let created = plan
            .dispatch
            .as_ref()
            .map(|dispatch| self.create_tasks(dispatch, data.clone(), values))
            .transpose()?;
        self.serve_until(|_| false)?;
        let cycles = self.link.read(self.registers.cycles, 64)?;
        info!("`{}` took {cycles} cycles", self.program.function().name);
        ledger.count_cycles(cycles);
        self.trace_work();
        let results = interface.results.iter().zip(self.registers.results.clone());
        let read = |(&ty, offset)| {
            Ok(Constant::from_bits(ty, self.link.read(offset, trefoil_ir::Scalar::bits(ty))?))
        };
        created.map_or_else(|| results.map(read).collect(), Ok)
    }

    /// Serves the core until it is done, or the condition holds. It looks once at least.
    pub fn serve_until(&mut self, condition: impl Fn(&Self) -> bool) -> Result<()> {
        let mut quiet_polls = 0_u32;
        while !self.is_done {
            // All words are counted by the time the core is done, so the look after that finds the last.
            self.is_done = self.link.read_register(interface::CONTROL)? & interface::DONE != 0;
            quiet_polls = if self.serve()? { 0 } else { quiet_polls.saturating_add(1) };
            if self.is_done || condition(self) {
                break;
            }
            self.board.check_time(self.start, self.program.function(), self.state)?;
            self.link.pause(quiet_polls)?;
        }
        Ok(())
    }

    fn allocate(&mut self, bytes: u64) -> Result<Range<u64>> {
        let block = self.board.allocate(self.state.ledger(), bytes)?;
        let addresses = block.0.addresses.clone();
        self.held.push(Held { block, maker: None, is_lent: false });
        Ok(addresses)
    }

    /// Zeros that the core may write.
    pub fn zeros(&mut self, bytes: u64) -> Result<(Block, Reservation)> {
        let (block, reservation) = self.board.allocate(self.state.ledger(), bytes)?;
        self.link.clear_memory(block.addresses.clone())?;
        self.link.permit(block.addresses.clone());
        Ok((block, reservation))
    }

    /// Makes room for all the bytes, and copies some of them.
    fn upload(&mut self, bytes: &[u8], needed: impl Iterator<Item = Range<u64>>) -> Result<u64> {
        let address = self.allocate(bytes.len() as u64)?.start;
        for range in needed {
            self.link
                .write_memory(address + range.start, &bytes[range.start as usize..range.end as usize])?;
            self.state.ledger().count_to_device(range.end - range.start);
        }
        Ok(address)
    }
}
