//! One running call: its launches and copies, and when the host must wait for them.
//!
//! Commands are asynchronous. Before the host shows or uses anything that a fault of theirs would
//! have prevented, it *settles* the launches that can fault. Until then it may hold values that a
//! check of theirs has refused, such as an index that is out of bounds.

use crate::{
    code::Code,
    datum::{Datum, View},
    report::{Findings, Legend},
    stream::{Accelerator, Loan, Stream, Turn},
    tune::SHORT_BYTES,
};
use smallvec::SmallVec;
use trefoil_envelope::routine::Place;
use trefoil_ir::{Constant, Error, Result, Scalar, Table};
use trefoil_runtime::{Address, DeviceState, Dump, Handle, Ledger, Operand, Shape};

/// The launches after which a call settles, since a loop that follows a fault may have no end in sight.
const SETTLING_LAUNCHES: u64 = 64;

pub struct Call<'a> {
    stream: Loan<'a>,
    state: &'a DeviceState,
    shape: Shape,
    dump: &'a Dump,
    launches: u64,
    /// A rehearsal compiles the kernels that it would launch. Its arrays are placeholders, which read as zeros.
    is_rehearsal: bool,
    /// It comes last, so that the call's memory is free by the time that this ends.
    turn: Option<Turn<'a>>,
}

impl<'a> Call<'a> {
    pub fn begin(
        accelerator: &'a Accelerator,
        state: &'a DeviceState,
        shape: Shape,
        dump: &'a Dump,
    ) -> Result<Self> {
        Ok(Self {
            stream: accelerator.lend()?,
            state,
            shape,
            dump,
            launches: 0,
            is_rehearsal: false,
            turn: None,
        })
    }

    /// A part of this call that runs beside the rest, on another queue.
    pub fn beside(&self) -> Result<Self> {
        Self::begin(self.stream.accelerator, self.state, self.shape, self.dump)
    }

    /// Waits for such a part.
    pub fn join(&mut self, part: &mut Self) -> Result<()> {
        // It may have changed the annex, of which this stream keeps a copy.
        self.stream.commands.start();
        part.wait()
    }

    /// Makes sure that the commands so far start without a wait.
    pub fn submit(&mut self) -> Result<()> {
        self.stream.commands.start().submit()
    }

    pub fn device_name(&self) -> &'a str {
        self.state.name()
    }

    pub fn rehearse(&mut self) {
        self.is_rehearsal = true;
    }

    pub fn is_rehearsal(&self) -> bool {
        self.is_rehearsal
    }

    /// Waits for all commands.
    pub fn wait(&mut self) -> Result<()> {
        self.settle()?;
        self.stream.commands.wait()
    }

    /// Waits until no other call holds temporaries, and keeps it so. Says whether that is new.
    pub fn wait_for_others(&mut self) -> Result<bool> {
        if matches!(self.turn, Some(Turn::Sole(_))) {
            return Ok(false);
        }
        self.wait()?;
        self.stream.give_up_retired();
        self.turn = None;
        self.turn = Some(self.stream.accelerator.sole_turn());
        Ok(true)
    }

    pub fn accelerator(&self) -> &'a Accelerator {
        self.stream.accelerator
    }

    pub fn ledger(&self) -> &Ledger {
        self.state.ledger()
    }

    /// How many bytes more the cap allows.
    pub fn headroom(&self) -> u64 {
        self.ledger().headroom().unwrap_or(u64::MAX)
    }

    pub fn batch_bytes(&self) -> Option<u64> {
        self.state.batch_bytes()
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// A temporary of unspecified contents. Small ones come to the host with the status, in one copy.
    pub fn allocate(&mut self, element: Scalar, length: u64) -> Result<View> {
        if self.is_rehearsal {
            return Ok(self.placeholder(element, length * element.bytes()));
        }
        self.stream.scratch(element, length)
    }

    /// Memory for one of the program's arrays, of unspecified contents. Also says whether it is certain
    /// that no command still uses it.
    pub fn array(&mut self, element: Scalar, length: u64) -> Result<(View, bool)> {
        self.turn.get_or_insert_with(|| self.stream.accelerator.shared_turn());
        let is_unused = !self.stream.has_retired();
        Ok((self.stream.array(element, length)?, is_unused))
    }

    /// The same as a block of its own, which other queues may use while this one is idle.
    pub fn block(&mut self, bytes: u64) -> Result<View> {
        self.turn.get_or_insert_with(|| self.stream.accelerator.shared_turn());
        self.stream.leased(Scalar::U8, bytes)
    }

    pub fn placeholder(&self, element: Scalar, bytes: u64) -> View {
        View::placeholder(self.stream.status.lines.address().clone(), element, bytes)
    }

    pub fn clear(&mut self, at: &Address, bytes: u64) -> Result<()> {
        self.stream.commands.start().clear(at, bytes)
    }

    pub fn copy(&mut self, to: &Address, from: &Address, bytes: u64) -> Result<()> {
        self.stream.commands.start().copy(to, from, bytes)
    }

    pub fn upload(&mut self, to: &Address, from: &[u8]) -> Result<()> {
        if self.is_rehearsal { Ok(()) } else { self.stream.commands.start().write(to, from) }
    }

    /// The same for memory that no command uses. It runs beside the commands so far.
    pub fn upload_aside(&mut self, to: &Address, from: &[u8]) -> Result<()> {
        if !self.stream.commands.is_busy() {
            return self.upload(to, from);
        }
        let commands = &mut self.stream.accelerator.lend()?.commands;
        commands.start().write(to, from)?;
        commands.wait()
    }

    /// An array that is part of the program, and that any later call may use.
    pub fn install(&mut self, table: &Table) -> Result<View> {
        let bytes = table.bytes.len() as u64;
        let address = self.stream.accelerator.pool.allocate_uncounted(bytes)?;
        self.stream.commands.start().write(&address, &table.bytes)?;
        self.stream.commands.wait()?;
        Ok(View::new(address, table.element, bytes))
    }

    /// Copies to the host, unless a launch has faulted.
    pub fn download(&mut self, to: &mut [u8], from: &Address) -> Result<()> {
        self.settle()?;
        if self.is_rehearsal { Ok(()) } else { self.stream.read(to, from) }
    }

    /// The contents of an array, unless a launch has faulted.
    pub fn read(&mut self, array: &View) -> Result<Vec<u8>> {
        let mut bytes = vec![0; array.bytes() as usize];
        self.download(&mut bytes, array.address()).map(|()| bytes)
    }

    /// Prints a line of the host's.
    pub fn print(&self, line: &str) {
        if !self.is_rehearsal {
            self.state.print(line);
        }
    }

    /// Gives the first fault of the launches so far. It waits only if they can have one.
    pub fn settle(&mut self) -> Result<()> {
        self.collect()?.fault.map_or(Ok(()), |(error, _)| Err(error))
    }

    fn collect(&mut self) -> Result<Findings> {
        let Stream { status, commands, .. } = &mut *self.stream;
        status.collect(commands)
    }

    /// Starts a kernel, which is compiled on first use. An error may be the fault of an earlier launch.
    pub fn launch(&mut self, code: &Code, groups: u32, arguments: &[Datum]) -> Result<()> {
        if self.launches.is_multiple_of(SETTLING_LAUNCHES) {
            self.settle()?;
        }
        let pool = &self.stream.accelerator.pool;
        let handle = code.compiled(&*self.stream.accelerator.driver, self.dump)?;
        if self.is_rehearsal {
            return Ok(());
        }
        let launch = Launch { code, handle, groups, arguments };
        let Some(legend) = code.legend() else { return self.start(&launch, None) };
        if legend.prints || !self.stream.status.has_room_for(legend) {
            self.settle()?;
            let Stream { status, commands, .. } = &mut *self.stream;
            status.make_room_for(legend, pool, commands)?;
        }
        if legend.prints { self.run_printing(&launch, legend) } else { self.start(&launch, None) }
    }

    fn start(&mut self, launch: &Launch, lines: Option<&View>) -> Result<()> {
        let (code, hidden) = (launch.code, self.stream.status.arguments(lines));
        let prologue = code.prologue();
        let mut frame = prologue.frame(hidden.iter().chain(launch.arguments));
        prologue.run_pure(&mut frame);
        let packed: View;
        let operand = |&place: &Place| match place {
            Place::Scalar(register, ty) => Operand::Scalar(Constant::from_bits(ty, frame[register])),
            Place::Array(slot) => frame.array(slot).operand(),
        };
        let mut operands: SmallVec<[Operand; 16]> = prologue.results().iter().map(operand).collect();
        if code.packs_scalars() {
            let mut words = Vec::new();
            operands.retain(|operand| {
                let Operand::Scalar(value) = operand else { return true };
                words.extend(value.bits().to_le_bytes());
                false
            });
            packed = self.allocate(Scalar::U64, words.len() as u64 / Scalar::U64.bytes())?;
            self.stream.commands.start().write(packed.address(), &words)?;
            operands.push(packed.operand());
        }
        self.stream.commands.start().launch(launch.handle, launch.groups, &operands)?;
        self.launches += 1;
        if let Some(legend) = code.legend() {
            self.stream.status.expect(legend);
        }
        Ok(())
    }

    /// Runs a kernel to its end, and prints its lines. It cannot wait for the host to make room for
    /// them, so if they do not fit, its writes are undone and it runs again.
    #[cold]
    fn run_printing(&mut self, launch: &Launch, legend: &Legend) -> Result<()> {
        let mut snapshots = Vec::new();
        for array in launch.code.written(launch.arguments) {
            let (start, bytes) = array.held();
            let snapshot = self.allocate(Scalar::U8, bytes)?;
            self.copy(snapshot.address(), &start, bytes)?;
            snapshots.push((start, snapshot));
        }
        let mut lines = self.stream.status.lines.clone();
        let Findings { fault, printed } = loop {
            self.start(launch, Some(&lines))?;
            let findings = self.collect()?;
            if findings.printed <= lines.len() {
                break findings;
            }
            // How far the threads after a fault get may differ from run to run.
            let length = findings.printed.max(2 * lines.len());
            drop(lines);
            lines = self.allocate_lines(length)?;
            snapshots
                .iter()
                .try_for_each(|(start, snapshot)| self.copy(start, snapshot.address(), snapshot.bytes()))?;
        };
        if printed > 0 {
            let mut bytes = vec![0; (printed * lines.element().bytes()) as usize];
            self.stream.commands.read(&mut bytes, lines.address())?;
            let last_position = fault.as_ref().map_or(u32::MAX, |&(_, position)| position);
            legend.print(&bytes, last_position, |line| self.state.print(line))?;
        }
        fault.map_or(Ok(()), |(error, _)| Err(error))
    }

    fn allocate_lines(&mut self, length: u64) -> Result<View> {
        let bytes = length.saturating_mul(Scalar::U64.bytes());
        if bytes >= SHORT_BYTES {
            let reason =
                format!("the values that one parallel loop prints must take under {SHORT_BYTES} bytes");
            return Err(Error::OutOfMemory { bytes, reason });
        }
        self.allocate(Scalar::U64, length)
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if !self.is_rehearsal {
            self.state.ledger().count_launches(self.launches.max(1));
        }
    }
}

struct Launch<'a> {
    code: &'a Code,
    handle: &'a Handle,
    groups: u32,
    arguments: &'a [Datum],
}
