//! The movable arrays of a run, and which of their bytes are on the device.

use super::transfer::Move;
use crate::{
    call::Call,
    datum::{Data, Datum, View, entry_of},
};
use std::{
    ops::{Index, IndexMut, Range},
    sync::{Arc, Weak},
};
use trefoil_ir::{Error, Result, Scalar};
use trefoil_passes::analysis::ByteRanges;

/// An upload of this size gets a queue of its own, so that it need not wait for running kernels.
const ASIDE_BYTES: u64 = 1 << 20;

/// Where an array lies on the host.
pub enum Home<'r> {
    Input(&'r [u8]),
    Output(&'r mut [u8]),
    /// A temporary's. It is empty until some of that has to be on the host.
    Spill(Vec<u8>),
}

pub struct Array<'r> {
    element: Scalar,
    pub bytes: u64,
    pub home: Home<'r>,
    /// Each view of the array holds this.
    views: Weak<()>,
    /// What the home has been given. A temporary's other bytes are zeros there.
    stored: ByteRanges,
    /// Whether copying it counts. The envelope's lone stores into a temporary are no copies.
    counts: bool,
    /// A block of the array's size.
    copy: Option<View>,
    /// Whether no command has had to do with that block.
    is_pristine: bool,
    /// What is right in the copy, and what is right only there.
    present: ByteRanges,
    dirty: ByteRanges,
}

impl Array<'_> {
    pub fn is_resident(&self) -> bool {
        self.copy.is_some()
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self.home, Home::Spill(_))
    }

    /// How many views the envelope and the stages hold.
    pub fn views(&self) -> usize {
        self.views.strong_count()
    }

    /// Whether no stage could change what is known of it.
    pub fn is_ready_for_anything(&self, may_write: bool) -> bool {
        self.is_resident() && if may_write { &self.dirty } else { &self.present }.covers(&(0..self.bytes))
    }

    /// Gives it a whole copy, with nothing in it yet.
    pub fn place(&mut self, call: &mut Call) -> Result<()> {
        let (copy, is_pristine) = call.array(self.element, self.bytes / self.element.bytes())?;
        (self.copy, self.is_pristine) = (Some(copy), is_pristine);
        Ok(())
    }

    /// Gives up the copy, but nothing that is in it.
    pub fn evict(&mut self, call: &mut Call) -> Result<()> {
        self.write_back(call)?;
        (self.copy, self.present) = Default::default();
        Ok(())
    }

    /// Makes these bytes right in the copy, if there is one.
    pub fn fetch(&mut self, call: &mut Call, needed: &ByteRanges) -> Result<()> {
        let Some(copy) = &self.copy else { return Ok(()) };
        let missing = needed - &self.present;
        let (stored, zeros) = self.sources(&missing);
        for range in stored.iter() {
            let (to, from) = (copy.at(range.start), &self.contents()[span(&range)]);
            match self.is_pristine && from.len() as u64 >= ASIDE_BYTES {
                true => call.upload_aside(&to, from)?,
                false => {
                    call.upload(&to, from)?;
                    self.is_pristine = false;
                }
            }
        }
        zeros.iter().try_for_each(|range| call.clear(&copy.at(range.start), range.end - range.start))?;
        self.count_upload(call, stored.bytes());
        self.present |= &missing;
        self.is_pristine = false;
        Ok(())
    }

    /// Of bytes that the device lacks, those that come from the home, and those that are zeros.
    pub fn sources(&self, missing: &ByteRanges) -> (ByteRanges, ByteRanges) {
        (missing & &self.stored, missing - &self.stored)
    }

    pub fn count_upload(&self, call: &Call, bytes: u64) {
        if self.counts && bytes > 0 {
            call.ledger().count_to_device(bytes);
        }
    }

    /// Notes what a kernel is about to write to the copy, if there is one.
    pub fn expect_writes(&mut self, written: &ByteRanges) {
        if self.is_resident() {
            self.present |= written;
            self.dirty |= written;
        }
    }

    /// Notes what is about to be copied to the home, and makes sure that there is one.
    pub fn expect_download(&mut self, bytes: &ByteRanges) -> Result<()> {
        if !bytes.is_empty() {
            self.contents_mut()?;
            self.stored |= bytes;
            self.counts = true;
        }
        Ok(())
    }

    /// A lone load. It waits for the device only if a kernel may have written these bytes.
    pub fn read(&mut self, call: &mut Call, bytes: Range<u64>, to: &mut [u8]) -> Result<()> {
        let wanted = ByteRanges::from(bytes.clone());
        match self.copy.clone().filter(|_| self.dirty.meets(&wanted)) {
            Some(copy) => self.fetch(call, &wanted).and_then(|()| call.download(to, &copy.at(bytes.start))),
            None => {
                self.contents().get(span(&bytes)).inspect(|stored| to.copy_from_slice(stored));
                Ok(())
            }
        }
    }

    /// A lone store.
    pub fn write(&mut self, call: &mut Call, bytes: Range<u64>, from: &[u8]) -> Result<()> {
        match &self.copy {
            Some(copy) => {
                call.upload(&copy.at(bytes.start), from)?;
                self.is_pristine = false;
                self.expect_writes(&bytes.into());
            }
            None => {
                self.contents_mut()?[span(&bytes)].copy_from_slice(from);
                self.stored.insert(bytes);
            }
        }
        Ok(())
    }

    fn write_back(&mut self, call: &mut Call) -> Result<()> {
        let (Some(copy), dirty) = (self.copy.clone(), std::mem::take(&mut self.dirty)) else { return Ok(()) };
        call.settle()?;
        self.expect_download(&dirty)?;
        call.ledger().count_to_host(dirty.bytes());
        dirty.iter().try_for_each(|range| {
            call.download(&mut self.contents_mut()?[span(&range)], &copy.at(range.start))
        })
    }

    fn contents(&self) -> &[u8] {
        match &self.home {
            Home::Input(bytes) => bytes,
            Home::Output(bytes) => bytes,
            Home::Spill(bytes) => bytes,
        }
    }

    fn contents_mut(&mut self) -> Result<&mut [u8]> {
        match &mut self.home {
            Home::Input(_) => Err(Error::Internal("an array that is only for reading was written".into())),
            Home::Output(bytes) => Ok(bytes),
            Home::Spill(bytes) => {
                if bytes.is_empty() {
                    let reason =
                        || "neither the device nor the host has room for a temporary of this size".into();
                    // The system gives such zeros a page at a time, as they are written.
                    *bytes = bytemuck::try_zeroed_vec(self.bytes as usize)
                        .map_err(|()| Error::OutOfMemory { bytes: self.bytes, reason: reason() })?;
                }
                Ok(bytes)
            }
        }
    }
}

pub fn span(range: &Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// An array's position here is its *entry*.
#[derive(Default)]
pub struct Arrays<'r>(Vec<Option<Array<'r>>>);

impl<'r> Arrays<'r> {
    /// The array has the size and the type of the placeholder.
    pub fn admit(&mut self, placeholder: View, home: Home<'r>) -> View {
        let (bytes, views, is_argument) =
            (placeholder.bytes(), Arc::new(()), !matches!(home, Home::Spill(_)));
        let entry = self.0.iter().position(Option::is_none).unwrap_or_else(|| {
            self.0.push(None);
            self.0.len() - 1
        });
        self.0[entry] = Some(Array {
            element: placeholder.element(),
            bytes,
            home,
            views: Arc::downgrade(&views),
            stored: (0..if is_argument { bytes } else { 0 }).into(),
            counts: is_argument,
            copy: None,
            is_pristine: false,
            present: ByteRanges::default(),
            dirty: ByteRanges::default(),
        });
        placeholder.movable(entry, views)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut Array<'r>)> {
        self.0.iter_mut().enumerate().filter_map(|(entry, array)| Some((entry, array.as_mut()?)))
    }

    /// The entries of those that have a copy.
    pub fn residents(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&entry| self.0[entry].as_ref().is_some_and(Array::is_resident))
    }

    /// Drops the arrays that have no views left, and owe the caller nothing.
    pub fn forget_unwanted(&mut self) {
        for slot in &mut self.0 {
            slot.take_if(|array| array.views() == 0 && (array.is_temporary() || array.dirty.is_empty()));
        }
    }

    /// The arguments for a nest, with the copies of the arrays that have one.
    pub fn resolve(&self, arguments: &[Datum]) -> Data {
        let copy = |argument: &Datum| self[entry_of(argument)?].copy.clone();
        arguments
            .iter()
            .map(|argument| copy(argument).map_or_else(|| argument.clone(), Datum::Array))
            .collect()
    }

    /// The downloads of the outputs that have no views left, and at least so many bytes to bring back.
    /// The caller makes them.
    pub fn finished_outputs(&mut self, least_bytes: u64) -> Vec<Move> {
        let mut moves = Vec::new();
        for (entry, array) in self.iter_mut().filter(|(_, array)| array.bytes >= least_bytes) {
            let is_due = array.views() == 0 && !array.is_temporary() && array.dirty.bytes() >= least_bytes;
            if let Some(copy) = array.copy.as_ref().filter(|_| is_due) {
                let dirty = std::mem::take(&mut array.dirty);
                moves.extend(dirty.iter().map(|bytes| Move { entry, at: copy.at(bytes.start), bytes }));
            }
        }
        moves
    }

    /// Brings back all that the outputs lack.
    pub fn write_back(&mut self, call: &mut Call) -> Result<()> {
        self.iter_mut()
            .filter(|(_, array)| !array.is_temporary())
            .try_for_each(|(_, array)| array.write_back(call))
    }
}

impl<'r> Index<usize> for Arrays<'r> {
    type Output = Array<'r>;

    fn index(&self, entry: usize) -> &Array<'r> {
        self.0[entry].as_ref().expect("an array is kept while it has views")
    }
}

impl<'r> IndexMut<usize> for Arrays<'r> {
    fn index_mut(&mut self, entry: usize) -> &mut Array<'r> {
        self.0[entry].as_mut().expect("an array is kept while it has views")
    }
}
