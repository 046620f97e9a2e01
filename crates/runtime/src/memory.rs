//! Blocks of a device's memory, wherever they lie.
#![allow(unsafe_code)]

use crate::{Address, DeviceState, Reservation};
use std::{
    any::Any,
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    ptr::NonNull,
};
use trefoil_ir::Result;

/// The bytes behind a [`Memory`]. Dropping it frees them.
///
/// # Safety
/// They start as zeros, at an address that is a multiple of 64 and never changes.
pub unsafe trait Storage: Any + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// The number of bytes.
    fn size(&self) -> usize;

    /// The address of the first byte, if the host can reach it.
    fn host_address(&self) -> Option<NonNull<u8>>;

    /// The address of the first byte, if a driver allocated it.
    fn device_address(&self) -> Option<&Address> {
        None
    }

    /// Copies `size` bytes at `offset` to the host.
    ///
    /// # Safety
    /// Both ranges are valid. Nothing else writes either of them, or reads the host's, meanwhile.
    unsafe fn read(&self, offset: usize, to: NonNull<u8>, size: usize) -> Result<()>;

    /// Copies `size` bytes from the host to `offset`.
    ///
    /// # Safety
    /// Both ranges are valid. Nothing else writes either of them, or reads the device's, meanwhile.
    unsafe fn write(&self, offset: usize, from: NonNull<u8>, size: usize) -> Result<()>;
}

/// Bytes that the host reaches only through a [`Driver`](crate::Driver). They start as zeros.
pub trait RemoteBlock: 'static + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// The number of bytes.
    fn size(&self) -> usize;

    /// Where they start.
    fn address(&self) -> &Address;

    /// Copies bytes at `offset` to the host.
    fn read(&self, offset: usize, to: &mut [u8]) -> Result<()>;

    /// Copies bytes from the host to `offset`.
    fn write(&self, offset: usize, from: &[u8]) -> Result<()>;
}

// SAFETY: the host gets no address, so its memory is safe whatever the block holds.
unsafe impl<B: RemoteBlock> Storage for B {
    fn size(&self) -> usize {
        RemoteBlock::size(self)
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        None
    }

    fn device_address(&self) -> Option<&Address> {
        Some(self.address())
    }

    unsafe fn read(&self, offset: usize, to: NonNull<u8>, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        RemoteBlock::read(self, offset, unsafe { std::slice::from_raw_parts_mut(to.as_ptr(), size) })
    }

    unsafe fn write(&self, offset: usize, from: NonNull<u8>, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        RemoteBlock::write(self, offset, unsafe { std::slice::from_raw_parts(from.as_ptr(), size) })
    }
}

/// A block of one device's memory, which may outlive the device. [`ArrayRef`](crate::ArrayRef) borrows it.
pub struct Memory {
    storage: Box<dyn Storage>,
    reservation: Reservation,
}

impl Memory {
    /// Takes over `storage`, which `reservation` pays for.
    pub fn new(storage: impl Storage, reservation: Reservation) -> Self {
        Self { storage: Box::new(storage), reservation }
    }

    /// The number of bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.storage.size()
    }

    /// What holds the bytes, if that is a `T`.
    #[inline]
    pub fn storage<T: Storage>(&self) -> Option<&T> {
        (&*self.storage as &dyn Any).downcast_ref()
    }

    #[inline]
    pub(crate) fn host_address(&self) -> Option<NonNull<u8>> {
        self.storage.host_address()
    }

    #[inline]
    pub(crate) fn device_address(&self) -> Option<&Address> {
        self.storage.device_address()
    }

    #[inline]
    pub(crate) fn belongs_to(&self, device: &DeviceState) -> bool {
        std::ptr::eq(self.reservation.ledger(), &**device.ledger())
    }

    /// [`Storage::read`], counted.
    pub(crate) unsafe fn read(&self, offset: usize, to: NonNull<u8>, size: usize) -> Result<()> {
        self.reservation.ledger().count_to_host(size as u64);
        // SAFETY: the caller's promise.
        unsafe { self.storage.read(offset, to, size) }
    }

    /// [`Storage::write`], counted.
    pub(crate) unsafe fn write(&self, offset: usize, from: NonNull<u8>, size: usize) -> Result<()> {
        self.reservation.ledger().count_to_device(size as u64);
        // SAFETY: the caller's promise.
        unsafe { self.storage.write(offset, from, size) }
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Memory({} bytes)", self.size())
    }
}
