//! One running call: its launches and copies, and when the host must wait for them.
//!
//! Commands are asynchronous. Before the host shows or uses anything that a fault of theirs would
//! have prevented, it *settles* the launches that can fault. Until then it may hold values that a
//! check of theirs has refused, such as an index that is out of bounds.

use crate::{
    code::Code,
    datum::{Datum, View},
    report::{Findings, Legend},
    stream::{Accelerator, Loan, Stream},
    tune::SHORT_BYTES,
};
use smallvec::SmallVec;
use trefoil_ir::{Constant, Error, Result, Scalar, Table};
use trefoil_runtime::{DeviceState, Dump, Handle, Operand, Shape, Site};

/// The launches after which a call settles, since a loop that follows a fault may have no end in sight.
const SETTLING_LAUNCHES: u64 = 64;

pub struct Call<'a> {
    stream: Loan<'a>,
    state: &'a DeviceState,
    shape: Shape,
    dump: &'a Dump,
    launches: u64,
}

impl<'a> Call<'a> {
    pub fn begin(
        accelerator: &'a Accelerator,
        state: &'a DeviceState,
        shape: Shape,
        dump: &'a Dump,
    ) -> Result<Self> {
        Ok(Self { stream: accelerator.lend()?, state, shape, dump, launches: 0 })
    }

    /// Waits for all commands.
    pub fn finish(mut self) -> Result<()> {
        self.settle()?;
        self.stream.commands.wait()
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// A temporary of unspecified contents. Small ones come to the host with the status, in one copy.
    pub fn allocate(&mut self, element: Scalar, length: u64) -> Result<View> {
        self.stream.scratch(element, length)
    }

    /// An array of zeros that the program makes.
    pub fn zeros(&mut self, element: Scalar, length: u64) -> Result<View> {
        let view = self.stream.array(element, length)?;
        self.stream.commands.start().clear(view.address(), view.bytes())?;
        Ok(view)
    }

    /// A copy of one of the program's arguments.
    pub fn upload(&mut self, element: Scalar, bytes: &[u8]) -> Result<View> {
        let view = self.stream.array(element, bytes.len() as u64 / element.bytes())?;
        self.stream.commands.start().write(view.address(), bytes)?;
        self.state.ledger().count_to_device(view.bytes());
        Ok(view)
    }

    /// An array that has a length, but no memory of its own: nothing may access it.
    pub fn placeholder(&self, element: Scalar, bytes: u64) -> View {
        View::new(self.stream.status.lines.address().clone(), element, bytes)
    }

    /// An array that is part of the program, and that any later call may use.
    pub fn install(&mut self, table: &Table) -> Result<View> {
        let bytes = table.bytes.len() as u64;
        let address = self.stream.accelerator.pool.allocate_uncounted(bytes)?;
        self.stream.commands.start().write(&address, &table.bytes)?;
        self.stream.commands.wait()?;
        Ok(View::new(address, table.element, bytes))
    }

    /// Copies a whole array to the host, unless a launch has faulted.
    pub fn download(&mut self, to: &mut [u8], from: &View) -> Result<()> {
        self.settle()?;
        self.stream.read(to, from.address())
    }

    /// The contents of arrays, unless a launch has faulted.
    pub fn read(&mut self, views: &[View]) -> Result<Vec<Vec<u8>>> {
        self.settle()?;
        let contents = |view: &View| {
            let mut bytes = vec![0; view.bytes() as usize];
            self.download(&mut bytes, view).map(|()| bytes)
        };
        views.iter().map(contents).collect()
    }

    /// The bits of one element, unless a launch has faulted.
    pub fn load(&mut self, array: &View, index: u64, ty: Scalar) -> Result<u64> {
        self.settle()?;
        let mut word = [0; 8];
        self.stream.read(&mut word[..ty.bytes() as usize], &array.at(index * ty.bytes()))?;
        Ok(crate::routine::element(&word, 0, ty))
    }

    /// Writes one element. This waits only if the index shows that a launch has faulted.
    pub fn store(&mut self, array: &View, index: u64, value: Constant) -> Result<()> {
        let (size, word) = (value.ty().bytes(), value.bits().to_le_bytes());
        if index >= array.bytes() / size {
            self.settle()?;
            return Err(Error::Internal(format!("no check has refused a store at index {index}")));
        }
        self.stream.commands.start().write(&array.at(index * size), &word[..size as usize])
    }

    /// Prints a line of the host's, unless a launch has faulted.
    pub fn print(&mut self, site: &Site, words: impl IntoIterator<Item = u64>) -> Result<()> {
        self.settle()?;
        self.state.print(&site.line(words));
        Ok(())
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
        let mut operands: SmallVec<[Operand; 16]> = prologue.operands(&frame).collect();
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
            let snapshot = self.allocate(array.element(), array.len())?;
            self.copy(&snapshot, array)?;
            snapshots.push((array, snapshot));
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
            snapshots.iter().try_for_each(|(array, snapshot)| self.copy(array, snapshot))?;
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

    fn copy(&mut self, to: &View, from: &View) -> Result<()> {
        self.stream.commands.start().copy(to.address(), from.address(), from.bytes())
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.state.ledger().count_launches(self.launches.max(1));
    }
}

struct Launch<'a> {
    code: &'a Code,
    handle: &'a Handle,
    groups: u32,
    arguments: &'a [Datum],
}
