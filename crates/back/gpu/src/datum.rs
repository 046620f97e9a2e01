//! The values that the host handles during a call.

use std::sync::Arc;
use trefoil_ir::{Constant, Scalar};
use trefoil_runtime::{Address, Operand};

/// A scalar on the host, or an array on the device.
#[derive(Clone)]
pub enum Datum {
    Scalar(Constant),
    Array(View),
}

impl Datum {
    pub fn scalar(&self) -> Constant {
        match self {
            Self::Scalar(value) => *value,
            Self::Array(_) => panic!("an array stands for a scalar"),
        }
    }

    pub fn array(&self) -> &View {
        match self {
            Self::Array(view) => view,
            Self::Scalar(_) => panic!("a scalar stands for an array"),
        }
    }

    pub fn as_array(&self) -> Option<&View> {
        if let Self::Array(view) = self { Some(view) } else { None }
    }
}

impl<T: Into<Constant>> From<T> for Datum {
    fn from(value: T) -> Self {
        Self::Scalar(value.into())
    }
}

/// A whole array in the device's memory.
#[derive(Clone)]
pub struct View {
    address: Address,
    bytes: u64,
    element: Scalar,
    /// A temporary's memory is free again when its last view has gone.
    _owner: Option<Arc<dyn Send + Sync>>,
}

impl View {
    /// An array that outlasts the commands that use it.
    pub fn new(address: Address, element: Scalar, bytes: u64) -> Self {
        Self { address, bytes, element, _owner: None }
    }

    /// A temporary.
    pub fn owned_by(owner: Arc<dyn Send + Sync>, address: Address, element: Scalar, bytes: u64) -> Self {
        Self { address, bytes, element, _owner: Some(owner) }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The address of the byte at `offset`.
    pub fn at(&self, offset: u64) -> Address {
        Address { block: self.address.block.clone(), offset: self.address.offset + offset }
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
        let (start, other_start) = (self.address.offset, other.address.offset);
        Arc::ptr_eq(&self.address.block, &other.address.block)
            && start.max(other_start) < (start + self.bytes).min(other_start + other.bytes)
    }

    pub fn operand(&self) -> Operand<'_> {
        Operand::Array(&self.address)
    }
}
