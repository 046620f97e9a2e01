//! The values that the host handles during a call.

use std::{ops::Range, sync::Arc};
use trefoil_envelope::{Array, routine};
use trefoil_ir::Scalar;
use trefoil_runtime::{Address, Operand};

pub type Datum = trefoil_envelope::Datum<View>;
pub type Data = trefoil_envelope::Data<View>;
pub type Routine = routine::Routine<View>;

/// The entry of a movable array.
pub fn entry_of(datum: &Datum) -> Option<usize> {
    datum.as_array()?.entry
}

/// For another run, which does not know this one's entries. What has no copy by now, it will not touch.
pub fn fixed(datum: &Datum) -> Datum {
    datum.as_array().map_or_else(|| datum.clone(), |view| Datum::Array(View { entry: None, ..view.clone() }))
}

/// An array, of which the device's memory holds all, a window, or nothing.
#[derive(Clone)]
pub struct View {
    /// Of the first byte, as if that were held.
    address: Address,
    bytes: u64,
    held: Range<u64>,
    element: Scalar,
    /// For a movable array, whose bytes its [run](crate::residence) keeps track of.
    entry: Option<usize>,
    /// A temporary's memory is free again when its last view has gone.
    _owner: Option<Arc<dyn Send + Sync>>,
}

/// Tells arrays apart. Two that differ overlap only where neither is written.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Identity {
    Movable(usize),
    Fixed { block: usize, offset: u64 },
}

impl Array for View {
    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn element(&self) -> Scalar {
        self.element
    }
}

impl View {
    /// An array that outlasts the commands that use it.
    pub fn new(address: Address, element: Scalar, bytes: u64) -> Self {
        Self { address, bytes, held: 0..bytes, element, entry: None, _owner: None }
    }

    /// A temporary.
    pub fn owned_by(owner: Arc<dyn Send + Sync>, address: Address, element: Scalar, bytes: u64) -> Self {
        Self { _owner: Some(owner), ..Self::new(address, element, bytes) }
    }

    /// An array that has a length, but no memory of its own: nothing may access it.
    pub fn placeholder(anywhere: Address, element: Scalar, bytes: u64) -> Self {
        Self { held: 0..0, ..Self::new(anywhere, element, bytes) }
    }

    /// This placeholder, as the view of a movable array.
    pub fn movable(self, entry: usize, views: Arc<()>) -> Self {
        Self { entry: Some(entry), _owner: Some(views), ..self }
    }

    /// The same array, of which only these bytes are held, from `start` on.
    pub fn window(&self, mut start: Address, held: Range<u64>) -> Self {
        start.offset = start.offset.wrapping_sub(held.start);
        Self { held, ..Self::new(start, self.element, self.bytes) }
    }

    pub fn entry(&self) -> Option<usize> {
        self.entry
    }

    pub fn identity(&self) -> Identity {
        let (block, offset) = (Arc::as_ptr(&self.address.block).addr(), self.address.offset);
        self.entry.map_or(Identity::Fixed { block, offset }, Identity::Movable)
    }

    /// Where the bytes that are held start, and their number.
    pub fn held(&self) -> (Address, u64) {
        (self.at(self.held.start), self.held.end - self.held.start)
    }

    pub fn is_whole(&self) -> bool {
        self.held == (0..self.bytes)
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The address of the byte at `offset`.
    pub fn at(&self, offset: u64) -> Address {
        Address { block: self.address.block.clone(), offset: self.address.offset.wrapping_add(offset) }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn element(&self) -> Scalar {
        self.element
    }

    pub fn len(&self) -> u64 {
        self.bytes >> self.element.bytes().trailing_zeros()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let [own, others] = [self, other]
            .map(|view| [view.held.start, view.held.end].map(|end| view.address.offset.wrapping_add(end)));
        Arc::ptr_eq(&self.address.block, &other.address.block)
            && own[0].max(others[0]) < own[1].min(others[1])
    }

    pub fn operand(&self) -> Operand<'_> {
        Operand::Array(&self.address)
    }
}
