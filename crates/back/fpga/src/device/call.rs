//! One call: copies in, starts the core, serves its messages, and copies out.

use super::memory::{Block, Board};
use crate::{
    Circuit,
    interface::{self, Argument as Register, Meaning, Registers},
    links::Link,
};
use std::{collections::VecDeque, ops::Range, sync::Arc, time::Instant};
use trefoil_ir::{Constant, Error, Function, Loc, Result, Scalar, Sketch};
use trefoil_runtime::{Argument, DeviceState, Reservation, Results, info};

pub struct Call<'a> {
    state: &'a DeviceState,
    board: &'a Arc<Board>,
    link: &'a mut dyn Link,
    circuit: &'a Circuit,
    registers: Registers,
    /// Each with the message that asked for it, if one did.
    blocks: Vec<(Option<usize>, Block, Reservation)>,
    /// The words of messages that were read and not yet served.
    words: VecDeque<u32>,
    failure: Option<Error>,
    /// The core goes on meanwhile, so a sink's panic waits until the call has ended.
    panic: Option<Box<dyn std::any::Any + Send>>,
}

impl<'a> Call<'a> {
    pub fn run(
        state: &'a DeviceState,
        board: &'a Arc<Board>,
        circuit: &'a Circuit,
        f: &Function,
        arguments: &mut [Argument],
    ) -> Result<Results> {
        let (mut link, registers) = (board.link(), circuit.interface.registers());
        let mut call = Call {
            state,
            board,
            link: &mut **link,
            circuit,
            registers,
            blocks: Vec::new(),
            words: VecDeque::new(),
            failure: None,
            panic: None,
        };
        let outcome = call.complete(f, arguments);
        call.panic.take().map_or(outcome, |panic| std::panic::resume_unwind(panic))
    }

    fn complete(&mut self, f: &Function, arguments: &mut [Argument]) -> Result<Results> {
        let (interface, written, ledger) = (&self.circuit.interface, f.written_params(), self.state.ledger());
        let sketch = |argument: &Argument| match argument {
            Argument::Scalar(value) => Sketch::Scalar(*value),
            Argument::Array(array) => Sketch::Array(array.size() as u64),
        };
        let usages = self.circuit.reaches.of_call(&arguments.iter().map(sketch).collect::<Vec<_>>()).usages;
        let (mut values, mut addresses, mut writable) = (Vec::new(), vec![0; arguments.len()], Vec::new());
        for (_, register) in &interface.arguments {
            values.push(match (register, arguments.get(register.parameter().unwrap_or(usize::MAX))) {
                (_, Some(Argument::Scalar(value))) => value.bits(),
                (&Register::Length(at), Some(Argument::Array(array))) => {
                    array.size() as u64 / f.scalar(f.params()[at]).bytes()
                }
                (&Register::Address(at), Some(Argument::Array(array))) => {
                    addresses[at] = match array.device_address() {
                        Some(address) => address.offset,
                        None => self
                            .upload(array.bytes().expect("it lies on the host"), usages[at].needed.iter())?,
                    };
                    writable.extend(written[at].then(|| addresses[at]..addresses[at] + array.size() as u64));
                    addresses[at]
                }
                (Register::Table(table), _) => {
                    self.upload(&table.bytes, std::iter::once(0..table.bytes.len() as u64))?
                }
                (&Register::Frames(bytes), _) => {
                    writable.push(self.allocate(None, bytes)?.addresses.clone());
                    writable[writable.len() - 1].start
                }
                _ => unreachable!("the arguments were checked"),
            });
        }
        self.link.prepare(self.circuit, writable)?;
        let results = self.execute(f, values);
        self.link.conclude(results.is_ok());
        let results = results?;
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        for ((argument, address), usage) in arguments.iter_mut().zip(addresses).zip(usages) {
            if let Argument::Array(array) = argument
                && let Some(bytes) = array.bytes_mut()
            {
                for range in usage.written.iter() {
                    self.link.read_memory(
                        address + range.start,
                        &mut bytes[range.start as usize..range.end as usize],
                    )?;
                    ledger.count_to_host(range.end - range.start);
                }
            }
        }
        Ok(results)
    }

    /// Sets the arguments, runs the core until it is done, and gives its results, which mean nothing after a fault.
    fn execute(&mut self, f: &Function, values: Vec<u64>) -> Result<Results> {
        let (interface, ledger) = (&self.circuit.interface, self.state.ledger());
        self.make_sure_of_the_core(f)?;
        // Until the start, the status is still that of the last call.
        self.failure = None;
        for (((_, register), offset), value) in
            interface.arguments.iter().zip(self.registers.arguments.clone()).zip(values)
        {
            self.write(offset, register.bits(), value)?;
        }
        self.link.write_register(interface::CONTROL, interface::START)?;
        ledger.count_launches(1);
        self.wait(f)?;
        let cycles = self.read(self.registers.cycles, 64)?;
        info!("`{}` took {cycles} cycles", f.name);
        ledger.count_cycles(cycles);
        let results = interface.results.iter().zip(self.registers.results.clone());
        results.map(|(&ty, offset)| Ok(Constant::from_bits(ty, self.read(offset, ty.bits())?))).collect()
    }

    fn make_sure_of_the_core(&mut self, f: &Function) -> Result<()> {
        let cause = if self.read(self.registers.identity, 64)? != self.circuit.identity {
            format!(
                "holds another circuit than that of `{}` with these options; make it with `trefoil synth`, and load it",
                f.name
            )
        } else if self.link.read_register(interface::CONTROL)? & interface::IDLE == 0
            || self.read_words()? > 0
        {
            "is still busy with an earlier call; reset it".into()
        } else {
            return Ok(());
        };
        Err(Error::Unavailable(format!("the board of `{}` {cause}", self.state.name())))
    }

    fn allocate(&mut self, message: Option<usize>, bytes: u64) -> Result<&Block> {
        let (block, reservation) = self.board.allocate(self.state.ledger(), bytes)?;
        self.blocks.push((message, block, reservation));
        Ok(&self.blocks[self.blocks.len() - 1].1)
    }

    /// Makes room for all the bytes, and copies some of them.
    fn upload(&mut self, bytes: &[u8], needed: impl Iterator<Item = Range<u64>>) -> Result<u64> {
        let address = self.allocate(None, bytes.len() as u64)?.addresses.start;
        for range in needed {
            self.link
                .write_memory(address + range.start, &bytes[range.start as usize..range.end as usize])?;
            self.state.ledger().count_to_device(range.end - range.start);
        }
        Ok(address)
    }

    fn read(&mut self, offset: u32, bits: u32) -> Result<u64> {
        (0..bits.div_ceil(32)).try_fold(0, |low, at| {
            Ok(low | u64::from(self.link.read_register(offset + 4 * at)?) << (32 * at))
        })
    }

    fn write(&mut self, offset: u32, bits: u32, value: u64) -> Result<()> {
        (0..bits.div_ceil(32))
            .try_for_each(|at| self.link.write_register(offset + 4 * at, (value >> (32 * at)) as u32))
    }

    fn wait(&mut self, f: &Function) -> Result<()> {
        let (mut is_done, mut quiet_polls, start) = (false, 0_u32, Instant::now());
        loop {
            // All words are counted by the time the core is done, so one more look finds the last.
            let was_done = is_done;
            is_done = is_done || self.link.read_register(interface::CONTROL)? & interface::DONE != 0;
            quiet_polls = if self.read_words()? > 0 { 0 } else { quiet_polls.saturating_add(1) };
            self.serve()?;
            match (was_done, is_done) {
                (true, _) => return Ok(()),
                (_, false) => {
                    self.board.check_time(start, f, self.state)?;
                    self.link.pause(quiet_polls)?;
                }
                _ => {}
            }
        }
    }

    fn read_words(&mut self) -> Result<u32> {
        let status = self.link.read_register(self.registers.status)?;
        if status & interface::BUS_ERROR != 0 {
            let message = format!(
                "the memory of `{}` answered with an error; check its platform's `memory`",
                self.state.name()
            );
            self.failure = Some(Error::Unavailable(message));
        }
        for _ in 0..status as u16 {
            self.words.push_back(self.link.read_register(self.registers.message)?);
        }
        Ok((status as u16).into())
    }

    /// Acts on each message that has come whole.
    fn serve(&mut self) -> Result<()> {
        while let Some(&number) = self.words.front() {
            let unknown =
                || Error::Internal(format!("the core sent the message {number}, which it does not have"));
            let message = self.circuit.interface.messages.get(number as usize).ok_or_else(unknown)?;
            if self.words.len() <= 2 * message.values {
                break;
            }
            let words: Vec<_> = self.words.drain(..=2 * message.values).skip(1).collect();
            let values: Vec<_> =
                words.chunks(2).map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32).collect();
            match &message.meaning {
                Meaning::Site(site) if site.kind.is_some() => {
                    self.failure.get_or_insert(site.error(values));
                }
                Meaning::Site(site) if self.panic.is_none() => {
                    let print = std::panic::AssertUnwindSafe(|| self.state.print(&site.line(values)));
                    self.panic = std::panic::catch_unwind(print).err();
                }
                &Meaning::Allocate(element) => {
                    let reply = self.make_array(number as usize, element, &values).unwrap_or_else(|error| {
                        self.failure = Some(error);
                        interface::REFUSAL
                    });
                    self.write(self.registers.reply, 64, reply)?;
                }
                Meaning::TooLarge(name) => {
                    let message =
                        format!("`{name}` is larger than the circuit on `{}` takes", self.state.name());
                    self.failure = Some(Error::unsupported(
                        &Loc::default(),
                        message,
                        "make it, and open the device, with `sizes=any`",
                    ));
                }
                Meaning::Site(_) | Meaning::Refused => {}
            }
        }
        Ok(())
    }

    /// `values` are its length, and the arrays from earlier trips that must stay.
    fn make_array(&mut self, message: usize, element: Scalar, values: &[u64]) -> Result<u64> {
        self.blocks.retain(|(maker, block, _)| {
            *maker != Some(message) || values[1..].contains(&block.addresses.start)
        });
        let addresses =
            self.allocate(Some(message), values[0].saturating_mul(element.bytes()))?.addresses.clone();
        self.link.clear_memory(addresses.clone())?;
        self.link.permit(addresses.clone());
        Ok(addresses.start)
    }
}
