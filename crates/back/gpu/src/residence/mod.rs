//! Where a call's arrays lie, and when they move.
//!
//! The host's slices and the program's temporaries are *movable*: a table of `arrays` knows which of
//! their bytes are where. A nest with its arguments is a `stage`, whose reach says what it needs. Most
//! stages run at once, on whole copies. One whose arrays are large waits in a *chain*, until something
//! needs its outcome. Then `placement` decides which arrays stay whole. The others pass through windows,
//! in `batches` that a `pipeline` takes through all stages of the chain. Stages that are independent
//! may run `aside`.

mod arrays;
mod aside;
mod batches;
mod pipeline;
mod placement;
mod stage;
mod transfer;

pub use arrays::Home;

use crate::{
    call::Call,
    datum::{Data, Datum, View, entry_of},
    envelope::Callee,
};
use arrays::Arrays;
use aside::Asides;
use stage::Stage;
use std::ops::Range;
use trefoil_ir::{Constant, Error, Result, Scalar};
use trefoil_passes::analysis::Usage;
use trefoil_runtime::Program;

/// A longer chain would gain little, since each stage of a stencil widens the windows.
const MAX_CHAIN: usize = 64;

/// No machine's addresses reach further.
const MAX_TEMPORARY_BYTES: u64 = 1 << 48;

/// An output of this size is worth a wait and a thread, so that it comes back while later kernels run.
const EARLY_BYTES: u64 = 4 << 20;

/// One run of an envelope. Launches may be pending afterwards, also after an error.
pub struct Run<'r, 'a> {
    pub call: &'r mut Call<'a>,
    /// Whose host functions it calls. The run of one nest has none.
    pub program: Option<&'r Program>,
    asides: Asides<'r, 'a>,
    arrays: Arrays<'r>,
    chain: Vec<Stage<'r>>,
}

impl<'r, 'a> Run<'r, 'a> {
    pub fn new(call: &'r mut Call<'a>, program: Option<&'r Program>) -> Self {
        Self { call, program, asides: Asides::default(), arrays: Arrays::default(), chain: Vec::new() }
    }

    /// Takes charge of an array, for as long as a view of it lives.
    pub fn admit(&mut self, element: Scalar, bytes: u64, home: Home<'r>) -> View {
        let placeholder = self.call.placeholder(element, bytes);
        if self.call.is_rehearsal() { placeholder } else { self.arrays.admit(placeholder, home) }
    }

    /// A temporary of zeros. It gets memory only when and where that is needed.
    pub fn zeros(&mut self, element: Scalar, length: u64) -> Result<View> {
        let bytes = length.saturating_mul(element.bytes());
        if bytes > MAX_TEMPORARY_BYTES {
            return Err(Error::OutOfMemory { bytes, reason: "no machine has that much".into() });
        }
        self.arrays.forget_unwanted();
        Ok(self.admit(element, bytes, Home::Spill(Vec::new())))
    }

    /// Runs a nest, or leaves it for later if it has no results.
    pub fn launch(&mut self, callee: &'r Callee, arguments: Data) -> Result<Vec<Constant>> {
        let is_ready = |(datum, &mutable): (&Datum, &bool)| {
            entry_of(datum).is_none_or(|entry| self.arrays[entry].is_ready_for_anything(mutable))
        };
        if self.chain.is_empty() && arguments.iter().zip(&callee.function().mutable).all(is_ready) {
            if self.arrays.is_empty() {
                return self.asides.run(self.call, callee, &arguments);
            }
            let resolved = self.arrays.resolve(&arguments);
            return self.run_resolved(callee, &resolved);
        }

        let stage = Stage::new(callee, arguments);
        // Batches take the stages in turns, so with two that fault, the first fault might not be the first.
        if callee.prints() || stage.reach.may_fault && self.may_fault_later() {
            self.flush()?;
        }
        self.arrays.forget_unwanted();
        if self.chain.is_empty() && self.place_if_modest(&stage)? {
            return self.run_in_place(&stage);
        }
        self.chain.push(stage);
        let is_due = callee.has_results() || callee.prints() || self.chain.len() == MAX_CHAIN;
        if is_due { self.flush() } else { Ok(Vec::new()) }
    }

    /// The bits of one element.
    pub fn load(&mut self, array: &View, index: u64, ty: Scalar) -> Result<u64> {
        let (bytes, mut word) = (self.element(array, index, ty)?, [0; 8]);
        self.read(array, bytes, &mut word[..ty.bytes() as usize])?;
        Ok(trefoil_envelope::routine::element(&word, 0, ty))
    }

    pub fn store(&mut self, array: &View, index: u64, value: Constant) -> Result<()> {
        let bytes = self.element(array, index, value.ty())?;
        self.write(array, bytes, &value.bits().to_le_bytes()[..value.ty().bytes() as usize])
    }

    /// Copies some bytes of an array over zeros on the host.
    pub fn read(&mut self, array: &View, bytes: Range<u64>, to: &mut [u8]) -> Result<()> {
        self.flush_for(array, &Usage { needed: bytes.clone().into(), ..Usage::default() })?;
        match array.entry() {
            Some(entry) => self.arrays[entry].read(self.call, bytes, to),
            None => self.call.download(to, &array.at(bytes.start)),
        }
    }

    pub fn write(&mut self, array: &View, bytes: Range<u64>, from: &[u8]) -> Result<()> {
        self.flush_for(array, &Usage { written: bytes.clone().into(), ..Usage::default() })?;
        match array.entry() {
            Some(entry) => self.arrays[entry].write(self.call, bytes, from),
            None => self.call.upload(&array.at(bytes.start), from),
        }
    }

    /// Gives the first fault of all nests so far.
    pub fn settle(&mut self) -> Result<()> {
        if self.may_fault_later() {
            self.flush()?;
        }
        self.call.settle()
    }

    /// Ends the run with the envelope's outcome, unless a nest has faulted: that came first.
    pub fn finish<T>(mut self, outcome: Result<T>) -> Result<T> {
        let outcome = outcome.and_then(|results| {
            self.flush()?;
            self.asides.join(self.call)?;
            self.arrays.write_back(self.call).map(|()| results)
        });
        if outcome.is_err() {
            self.settle()?;
        }
        outcome
    }

    /// The bytes of an element. An index beyond the array shows that a nest has faulted.
    fn element(&mut self, array: &View, index: u64, ty: Scalar) -> Result<Range<u64>> {
        if index >= array.bytes() / ty.bytes() {
            self.settle()?;
            return Err(Error::Internal(format!("no check has refused the index {index}")));
        }
        Ok(index * ty.bytes()..(index + 1) * ty.bytes())
    }

    fn may_fault_later(&self) -> bool {
        self.chain.iter().any(|stage| stage.reach.may_fault)
    }

    fn flush_for(&mut self, array: &View, usage: &Usage) -> Result<()> {
        let conflicts = |stage: &Stage| {
            stage
                .usages(&stage.reach)
                .any(|(other, own)| other.identity() == array.identity() && own.conflicts_with(usage))
        };
        if self.chain.iter().any(conflicts) {
            self.flush()?;
        }
        self.asides.join(self.call)
    }

    /// Runs a stage whose arrays all have whole copies.
    fn run_in_place(&mut self, stage: &Stage<'r>) -> Result<Vec<Constant>> {
        let arguments = self.prepare_copies(stage)?;
        self.run_resolved(stage.callee, &arguments)
    }

    /// Fills the whole copies as far as a stage needs them, and gives its arguments with those.
    fn prepare_copies(&mut self, stage: &Stage) -> Result<Data> {
        for (entry, usage) in stage.movable_usages(&stage.reach) {
            self.arrays[entry].fetch(self.call, &usage.needed)?;
        }
        for (entry, usage) in stage.movable_usages(&stage.reach) {
            self.arrays[entry].expect_writes(&usage.written);
        }
        Ok(self.arrays.resolve(&stage.arguments))
    }

    /// Runs a nest on whole copies, and meanwhile brings back the large outputs that the program is done with.
    fn run_resolved(&mut self, callee: &'r Callee, arguments: &[Datum]) -> Result<Vec<Constant>> {
        let downloads = self.arrays.finished_outputs(EARLY_BYTES);
        if downloads.is_empty() {
            return self.asides.run(self.call, callee, arguments);
        }
        self.asides.join(self.call)?;
        self.call.wait()?;
        transfer::alongside(self.call, &mut self.arrays, &[], &downloads, |call| callee.run(call, arguments))
    }
}
