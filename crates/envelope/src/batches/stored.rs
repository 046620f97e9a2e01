//! Where the arrays of a call lie between its batches.

use crate::{Array, Cut, routine::element};
use memmap2::MmapMut;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use trefoil_ir::{Constant, Error, Result, Scalar, Table};
use trefoil_runtime::{Argument, ArrayRef};

#[derive(Clone)]
pub struct Stored {
    home: Home,
    element: Scalar,
    bytes: u64,
    is_on_device: bool,
}

#[derive(Clone)]
enum Home {
    Argument(usize),
    Made(Arc<Mutex<MmapMut>>),
}

/// The right to an array's bytes.
pub enum Locked<'s> {
    Argument(usize),
    Made(MutexGuard<'s, MmapMut>),
}

/// The arrays among a call's arguments, each of which can be borrowed once.
pub type Lent<'a> = Vec<Option<ArrayRef<'a>>>;

pub fn lend<'a>(arguments: &'a mut [Argument]) -> Lent<'a> {
    let reborrow = |argument: &'a mut Argument| {
        if let Argument::Array(array) = argument { Some(array.reborrow()) } else { None }
    };
    arguments.iter_mut().map(reborrow).collect()
}

impl Array for Stored {
    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn element(&self) -> Scalar {
        self.element
    }
}

impl Cut for Stored {
    fn is(&self, other: &Self) -> bool {
        match (&self.home, &other.home) {
            (Home::Argument(own), Home::Argument(other)) => own == other,
            (Home::Made(own), Home::Made(other)) => Arc::ptr_eq(own, other),
            _ => false,
        }
    }

    fn is_in_place(&self) -> bool {
        self.is_on_device
    }
}

impl Stored {
    pub fn argument(at: usize, element: Scalar, array: &ArrayRef) -> Self {
        Self {
            home: Home::Argument(at),
            element,
            bytes: array.size() as u64,
            is_on_device: array.memory().is_some(),
        }
    }

    pub fn zeros(element: Scalar, length: u64) -> Result<Self> {
        Self::made(element, length.saturating_mul(element.bytes()), &[])
    }

    pub fn table(table: &Table) -> Result<Self> {
        Self::made(table.element, table.bytes.len() as u64, &table.bytes)
    }

    fn made(element: Scalar, bytes: u64, start: &[u8]) -> Result<Self> {
        let refused = |error| Error::OutOfMemory {
            bytes,
            reason: format!("the host has no such block to give: {error}"),
        };
        let mut block = MmapMut::map_anon(bytes as usize).map_err(refused)?;
        block[..start.len()].copy_from_slice(start);
        Ok(Self { home: Home::Made(Arc::new(Mutex::new(block))), element, bytes, is_on_device: false })
    }

    pub fn lock(&self) -> Locked<'_> {
        match &self.home {
            &Home::Argument(at) => Locked::Argument(at),
            Home::Made(block) => Locked::Made(block.lock().unwrap_or_else(PoisonError::into_inner)),
        }
    }

    pub fn load(&self, arguments: &mut [Argument], index: u64, ty: Scalar) -> Result<u64> {
        let mut word = vec![0; ty.bytes() as usize];
        self.read(arguments, index * ty.bytes(), &mut word)?;
        Ok(element(&word, 0, ty))
    }

    pub fn store(&self, arguments: &mut [Argument], index: u64, value: Constant) -> Result<()> {
        let word = &value.bits().to_le_bytes()[..value.ty().bytes() as usize];
        self.write(arguments, index * value.ty().bytes(), word)
    }

    pub fn read(&self, arguments: &mut [Argument], start: u64, to: &mut [u8]) -> Result<()> {
        let bytes = start as usize..start as usize + to.len();
        ArrayRef::host_mut(to).copy_plainly(&self.lock().borrow(&mut lend(arguments)).slice(bytes))
    }

    pub fn write(&self, arguments: &mut [Argument], start: u64, from: &[u8]) -> Result<()> {
        let bytes = start as usize..start as usize + from.len();
        self.lock().borrow(&mut lend(arguments)).slice(bytes).copy_plainly(&ArrayRef::host(from))
    }
}

impl Locked<'_> {
    pub fn borrow<'a: 'b, 'b>(&'b mut self, lent: &mut Lent<'a>) -> ArrayRef<'b> {
        match self {
            Self::Argument(at) => lent[*at].take().expect("each array is borrowed once"),
            Self::Made(block) => ArrayRef::host_mut(block),
        }
    }
}
