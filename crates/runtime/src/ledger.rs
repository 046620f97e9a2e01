//! A device's accounts: its totals, and its memory against the cap.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};
use trefoil_ir::{Error, Result};

/// A device's totals since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Programs made ready to run, from the disk cache or not.
    pub compiles: u64,
    /// Kernels started: at least one for each call.
    pub launches: u64,
    /// Bytes copied from the host.
    pub bytes_to_device: u64,
    /// Bytes copied to the host.
    pub bytes_to_host: u64,
    /// The most memory that buffers and temporaries held at once.
    pub peak_bytes: u64,
    /// Clock cycles, on hardware that counts them.
    pub cycles: u64,
    /// Instructions issued, on hardware that counts them.
    pub instructions: u64,
    /// Bytes sent to other ranks.
    pub bytes_to_ranks: u64,
}

/// The counters behind [`Stats`], which a device shares with its memory blocks.
#[derive(Debug, Default)]
pub struct Ledger {
    cap: Option<u64>,
    bytes_in_use: AtomicU64,
    peak_bytes: AtomicU64,
    compiles: AtomicU64,
    launches: AtomicU64,
    bytes_to_device: AtomicU64,
    bytes_to_host: AtomicU64,
    cycles: AtomicU64,
}

impl Ledger {
    pub(crate) fn new(cap: Option<u64>) -> Self {
        Self { cap, ..Self::default() }
    }

    /// Allocates by `allocate`, unless `bytes` more would pass the cap. They count as in use until
    /// the reservation is dropped.
    pub fn reserve<T>(
        self: &Arc<Self>,
        bytes: u64,
        allocate: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Reservation)> {
        let fits = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= self.cap.unwrap_or(u64::MAX));
        let before = self.bytes_in_use.fetch_update(Relaxed, Relaxed, fits).map_err(|used| {
            let reason = match self.cap {
                Some(cap) => format!("the device's cap is memory={cap}, and {used} bytes are in use"),
                None => "that is more than the address space holds".into(),
            };
            Error::OutOfMemory { bytes, reason }
        })?;
        let reservation = Reservation { ledger: self.clone(), bytes };
        let block = allocate()?;
        self.peak_bytes.fetch_max(before + bytes, Relaxed);
        Ok((block, reservation))
    }

    /// How many bytes more may be reserved, if there is a cap.
    pub fn headroom(&self) -> Option<u64> {
        self.cap.map(|cap| cap - self.bytes_in_use.load(Relaxed))
    }

    /// The bytes that are reserved now.
    pub fn bytes_in_use(&self) -> u64 {
        self.bytes_in_use.load(Relaxed)
    }

    /// Counts a program that was made ready.
    pub fn count_compile(&self) {
        self.compiles.fetch_add(1, Relaxed);
    }

    /// Counts kernels that were started.
    #[inline]
    pub fn count_launches(&self, launches: u64) {
        self.launches.fetch_add(launches, Relaxed);
    }

    /// Counts bytes that were copied from the host.
    pub fn count_to_device(&self, bytes: u64) {
        self.bytes_to_device.fetch_add(bytes, Relaxed);
    }

    /// Counts bytes that were copied to the host.
    pub fn count_to_host(&self, bytes: u64) {
        self.bytes_to_host.fetch_add(bytes, Relaxed);
    }

    /// Counts the clock cycles of a call.
    pub fn count_cycles(&self, cycles: u64) {
        self.cycles.fetch_add(cycles, Relaxed);
    }

    /// The totals now.
    pub fn stats(&self) -> Stats {
        Stats {
            compiles: self.compiles.load(Relaxed),
            launches: self.launches.load(Relaxed),
            bytes_to_device: self.bytes_to_device.load(Relaxed),
            bytes_to_host: self.bytes_to_host.load(Relaxed),
            peak_bytes: self.peak_bytes.load(Relaxed),
            cycles: self.cycles.load(Relaxed),
            instructions: 0,
            bytes_to_ranks: 0,
        }
    }
}

/// Bytes that count as in use until this is dropped.
#[derive(Debug)]
pub struct Reservation {
    ledger: Arc<Ledger>,
    bytes: u64,
}

impl Reservation {
    #[inline]
    pub(crate) fn ledger(&self) -> &Ledger {
        &self.ledger
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.ledger.bytes_in_use.fetch_sub(self.bytes, Relaxed);
    }
}
