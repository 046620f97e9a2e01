//! One call: loads the program and its arrays, serves the processor until it halts, and copies out.

use super::Simd;
use crate::{
    Assembly,
    assembly::{Message, SLOT_BYTES, words},
};
use std::{ops::Range, sync::atomic::Ordering::Relaxed, time::Instant};
use trefoil_fpga::kit::{BUS_ERROR, Block, CONTROL, DONE, Inbox, Link, START, bus_error};
use trefoil_ir::{Constant, Error, Result, Scalar};
use trefoil_passes::analysis::{ByteRanges, Usage};
use trefoil_runtime::{Argument, HostCall, Program, Reservation, Results, info, log::Seconds};

/// The reply that ends a program. No address is odd.
const REFUSAL: u64 = 1;

pub struct Job<'a> {
    pub program: &'a Program,
    pub assembly: &'a Assembly,
    /// What it does to each parameter, if that is known.
    pub usages: Option<Vec<Usage>>,
}

pub struct Call<'a> {
    device: &'a Simd,
    link: &'a mut dyn Link,
    job: Job<'a>,
    /// Each with the message that asked for it, or 0.
    blocks: Vec<(u32, Block, Reservation)>,
    inbox: Inbox,
    failure: Option<Error>,
}

impl<'a> Call<'a> {
    pub fn run(device: &'a Simd, job: Job<'a>, arguments: &mut [Argument]) -> Result<Results> {
        let (mut link, (blocks, inbox, failure)) = (device.board.link(), Default::default());
        let mut call = Call { device, link: &mut **link, job, blocks, inbox, failure };
        let outcome = call.complete(arguments);
        call.inbox.close(outcome)
    }

    /// Where the memory starts on the bus. A program's addresses count from there.
    fn base(&self) -> u64 {
        self.device.config.memory().base
    }

    fn allocate(&mut self, message: u32, bytes: u64) -> Result<Range<u64>> {
        let (block, reservation) = self.device.board.allocate(self.device.state.ledger(), bytes)?;
        let addresses = block.addresses.clone();
        self.blocks.push((message, block, reservation));
        Ok(addresses)
    }

    fn complete(&mut self, arguments: &mut [Argument]) -> Result<Results> {
        let (assembly, ledger, base) = (self.job.assembly, self.device.state.ledger(), self.base());
        let (begun, own) = (Instant::now(), self.allocate(0, assembly.bytes())?);
        let (mut image, mut writable) = (assembly.link((own.start - base) as u32), vec![own.clone()]);
        let (usages, mut copies, linking) = (self.job.usages.take(), Vec::new(), begun.elapsed());
        for (at, (argument, param)) in arguments.iter().zip(&assembly.parameters).enumerate() {
            let array = match argument {
                Argument::Scalar(value) => {
                    image.fill(
                        param.label,
                        if value.ty().is_signed() { value.as_int() as u64 } else { value.bits() },
                    );
                    continue;
                }
                Argument::Array(array) => array,
                Argument::Channel(_) => unreachable!("channels follow the parameters"),
            };
            let size = array.size() as u64;
            let start = array
                .device_address()
                .map_or_else(|| self.allocate(0, size).map(|own| own.start), |own| Ok(own.offset))?;
            if let Some(bytes) = array.bytes() {
                let all = |is_all: bool| ByteRanges::from(0..size * u64::from(is_all));
                let unknown = || Usage { needed: all(true), written: all(param.is_mutable) };
                let Usage { needed, written } =
                    usages.as_ref().map_or_else(unknown, |usages| usages[at].clone());
                for range in needed.iter() {
                    self.link.write_memory(
                        start + range.start,
                        &bytes[range.start as usize..range.end as usize],
                    )?;
                }
                ledger.count_to_device(needed.bytes());
                copies.push((at, start, written));
            }
            writable.extend(param.is_mutable.then_some(start..start + size));
            image.fill(param.label, (start - base) | (size / param.ty.scalar().bytes()) << 32);
        }
        let begun = Instant::now();
        self.link.write_memory(own.start, &image.bytes)?;
        self.link.clear_memory(own.start + image.bytes.len() as u64..own.end)?;
        let loading = Seconds((linking + begun.elapsed()).as_secs_f64());
        info!("loaded the {} bytes of `{}` in {loading}", image.bytes.len(), assembly.name);

        self.link.prepare(self.device.processor.as_core(), writable)?;
        let ended = self.execute(image.address);
        self.link.conclude(ended.is_ok());
        self.failure.take().map_or(ended, Err)?;
        for (at, start, written) in copies {
            let Argument::Array(array) = &mut arguments[at] else { unreachable!("it was copied") };
            if let Some(bytes) = array.bytes_mut() {
                for range in written.iter() {
                    self.link.read_memory(
                        start + range.start,
                        &mut bytes[range.start as usize..range.end as usize],
                    )?;
                }
                ledger.count_to_host(written.bytes());
            }
        }
        let result = |&(slot, ty): &(_, Scalar)| {
            let mut bytes = [0; SLOT_BYTES as usize];
            self.link.read_memory(base + u64::from(image.value(slot)), &mut bytes)?;
            Ok(Constant::from_bits(ty, u64::from_le_bytes(bytes)))
        };
        assembly.results.iter().map(result).collect()
    }

    fn execute(&mut self, address: u32) -> Result<()> {
        let (Simd { state, processor, board, .. }, f) = (self.device, self.job.program.function());
        let (core, mut quiet_polls) = (processor.as_core(), 0_u32);
        let registers = core.interface.registers();
        self.link.make_sure_of(core, "the processor", state)?;
        self.link.write(registers.arguments[0], 32, address.into())?;
        self.link.write_register(CONTROL, START)?;
        state.ledger().count_launches(1);
        let start = Instant::now();
        loop {
            // All words are counted by the time it is done, so the look after that finds the last.
            let is_done = self.link.read_register(CONTROL)? & DONE != 0;
            let (status, has_words) = self.inbox.collect(self.link, &registers)?;
            if status & BUS_ERROR != 0 {
                return Err(bus_error(state));
            }

            while let Some(reply) = self.serve()? {
                reply.map_or(Ok(()), |reply| self.link.write(registers.reply, 64, reply))?;
            }
            if is_done {
                break;
            }
            quiet_polls = if has_words { 0 } else { quiet_polls.saturating_add(1) };
            board.check_time(start, f, state)?;
            self.link.pause(quiet_polls)?;
        }
        if self.inbox.head().is_some() && self.failure.is_none() {
            return Err(Error::invalid(&f.loc, format!("`{}` halted in the middle of a message", f.name)));
        }
        let (cycles, issued) =
            (self.link.read(registers.cycles, 64)?, self.link.read(registers.results[0], 64)?);
        info!("`{}` took {cycles} cycles for {issued} instructions", f.name);
        state.ledger().count_cycles(cycles);
        self.device.instructions.fetch_add(issued, Relaxed);
        Ok(())
    }

    /// Acts on the next message, if it has come whole, and gives the reply if it takes one. Nothing after a fault counts.
    fn serve(&mut self) -> Result<Option<Option<u64>>> {
        let Some(number) = self.inbox.head().filter(|_| self.failure.is_none()) else { return Ok(None) };
        let assembly = self.job.assembly;
        let Some((_, message)) = assembly.messages.get((number as usize).wrapping_sub(1)) else {
            let message = format!("`{}` sent the message {number}, which it does not declare", assembly.name);
            return Err(Error::invalid(&assembly.loc, message));
        };
        let Some(mut rest) = self.inbox.take(message.words()).map(Vec::into_iter) else { return Ok(None) };
        let mut take = |count: usize| {
            rest.by_ref().take(count).zip([0, 32]).map(|(word, low)| u64::from(word) << low).sum::<u64>()
        };
        let reply = match message {
            Message::Site(site) => {
                let (values, state) = (site.types.iter().map(|&ty| take(words(ty))), &self.device.state);
                match site.kind {
                    Some(_) => self.failure = Some(site.error(values)),
                    None => self.inbox.print(state, site, values),
                }
                return Ok(Some(None));
            }
            &Message::Allocate(element, kept) => {
                let (length, base) = (take(2), self.base());
                let kept = Vec::from_iter((0..kept).map(|_| base + take(1)));
                self.blocks
                    .retain(|(maker, block, _)| *maker != number || kept.contains(&block.addresses.start));
                self.zeros(number, length.saturating_mul(element.bytes()))
            }
            Message::Host(call) => {
                self.call_host(call, take(1), &Vec::from_iter(call.callee.roles.iter().map(|_| take(2))))
            }
        };
        Ok(Some(Some(reply.unwrap_or_else(|error| {
            self.failure = Some(error);
            REFUSAL
        }))))
    }

    fn zeros(&mut self, message: u32, bytes: u64) -> Result<u64> {
        let addresses = self.allocate(message, bytes)?;
        self.link.clear_memory(addresses.clone())?;
        self.link.permit(addresses.clone());
        Ok(addresses.start - self.base())
    }

    fn call_host(&mut self, call: &HostCall, results_at: u64, words: &[u64]) -> Result<u64> {
        let (base, ledger) = (self.base(), self.device.state.ledger());
        // An array's high word is its length.
        let start = |slice: &trefoil_runtime::Slice| {
            base + u64::from(words[slice.operand] as u32) + slice.bytes.start
        };
        let mut copies = call.copy_in(words, |slice, to| {
            ledger.count_to_host(to.len() as u64);
            self.link.read_memory(start(slice), to)
        })?;
        let results =
            call.run(self.job.program, words, copies.arrays(), |_| unreachable!("it has no channels"))?;
        copies.copy_out(|slice, from| {
            ledger.count_to_device(from.len() as u64);
            self.link.write_memory(start(slice), from)
        })?;
        let bytes = Vec::from_iter(results.iter().flat_map(|result| result.bits().to_le_bytes()));
        self.link.write_memory(base + results_at, &bytes).map(|()| 0)
    }
}
