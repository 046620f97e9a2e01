//! The queues of a device, which calls and copies borrow, and the memory that goes with each.

use crate::{
    datum::View,
    pool::{Block, Lease, Pool, Shelf},
    report::Status,
};
use std::{
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};
use trefoil_ir::{Result, Scalar};
use trefoil_runtime::{Address, Driver, Ledger, Queue, Reservation};

/// The largest of a program's arrays that goes to the [annex](crate::annex). The others have blocks of
/// their own, whose ends tools can watch.
const SMALL_ARRAY_BYTES: u64 = 64;

/// What a device shares with its buffers, which may outlive it.
pub struct Accelerator {
    pub driver: Arc<dyn Driver>,
    pub pool: Pool,
    ledger: Arc<Ledger>,
    #[expect(clippy::vec_box, reason = "every call moves one out and in")]
    idle: Mutex<Vec<Box<Stream>>>,
    turns: RwLock<()>,
}

/// A call's right to the device's memory. One that finds too little can wait until it has all to itself.
#[expect(dead_code, reason = "the guards are only held")]
pub enum Turn<'a> {
    Shared(RwLockReadGuard<'a, ()>),
    Sole(RwLockWriteGuard<'a, ()>),
}

impl Accelerator {
    pub fn new(driver: Arc<dyn Driver>, ledger: Arc<Ledger>) -> Self {
        Self {
            pool: Pool::new(driver.clone(), ledger.clone()),
            driver,
            ledger,
            idle: Mutex::default(),
            turns: RwLock::default(),
        }
    }

    pub fn shared_turn(&self) -> Turn<'_> {
        Turn::Shared(self.turns.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn sole_turn(&self) -> Turn<'_> {
        Turn::Sole(self.turns.write().unwrap_or_else(PoisonError::into_inner))
    }

    /// A stream that nobody else uses.
    pub fn lend(&self) -> Result<Loan<'_>> {
        let idle = self.idle().pop();
        let stream = match idle {
            Some(stream) => stream,
            None => Box::new(Stream::new(self)?),
        };
        Ok(Loan { accelerator: self, stream: Some(stream) })
    }

    #[expect(clippy::vec_box, reason = "it is the field's type")]
    fn idle(&self) -> MutexGuard<'_, Vec<Box<Stream>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A queue that is waited for only if it may have work left.
pub struct Commands {
    queue: Box<dyn Queue>,
    is_busy: bool,
    started: u64,
}

impl Commands {
    /// The queue, for a command that does not wait.
    pub fn start(&mut self) -> &mut dyn Queue {
        self.is_busy = true;
        self.started += 1;
        &mut *self.queue
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// How many commands there were that may change the device's memory.
    pub fn started(&self) -> u64 {
        self.started
    }

    pub fn read(&mut self, to: &mut [u8], from: &Address) -> Result<()> {
        self.is_busy = true;
        self.queue.read(to, from)?;
        self.is_busy = false;
        Ok(())
    }

    pub fn wait(&mut self) -> Result<()> {
        if self.is_busy {
            self.queue.wait()?;
            self.is_busy = false;
        }
        Ok(())
    }
}

/// A queue, with the memory that only its commands use.
pub struct Stream {
    pub commands: Commands,
    pub status: Status,
    retired: Arc<Shelf>,
}

impl Stream {
    #[cold]
    fn new(accelerator: &Accelerator) -> Result<Self> {
        let mut commands = Commands { queue: accelerator.driver.queue()?, is_busy: false, started: 0 };
        let status = Status::new(&accelerator.pool, &mut commands)?;
        Ok(Self { commands, status, retired: Arc::default() })
    }

    /// Copies to the host, after all commands so far.
    pub fn read(&mut self, to: &mut [u8], from: &Address) -> Result<()> {
        if !self.status.annex.holds(from) {
            return self.commands.read(to, from);
        }
        let contents = self.status.annex.contents(&mut self.commands)?;
        to.copy_from_slice(&contents[from.offset as usize..][..to.len()]);
        Ok(())
    }

    /// Makes it ready for another user, whatever the last one left undone.
    fn tidy(&mut self) -> Result<()> {
        self.status.collect(&mut self.commands)?;
        self.commands.wait()
    }
}

/// A stream that goes back to its accelerator when this is dropped, also in a panic.
pub struct Loan<'a> {
    pub accelerator: &'a Accelerator,
    stream: Option<Box<Stream>>,
}

impl Loan<'_> {
    /// A block of unspecified contents, for this stream's commands until they have been waited for.
    pub fn block(&mut self, bytes: u64) -> Result<(Block, Reservation)> {
        let pool = &self.accelerator.pool;
        let Stream { commands, retired, .. } = &mut **self;
        pool.allocate(bytes, retired, || commands.wait())
    }

    /// An array of the program's, of unspecified contents, for this stream's commands.
    pub fn array(&mut self, element: Scalar, length: u64) -> Result<View> {
        let bytes = length.saturating_mul(element.bytes());
        if bytes <= SMALL_ARRAY_BYTES && self.status.annex.has_room_for(bytes) {
            let ((), reservation) = self.accelerator.ledger.reserve(bytes, || Ok(()))?;
            return Ok(self.status.annex.admit(element, bytes, Some(reservation)));
        }
        self.leased(element, bytes)
    }

    /// The same, but surely in a block of its own.
    pub fn leased(&mut self, element: Scalar, bytes: u64) -> Result<View> {
        let lease = Lease::new(self.block(bytes)?, &self.retired);
        let address = lease.address();
        Ok(View::owned_by(Arc::new(lease), address, element, bytes))
    }

    /// Whether the next block may be one that this stream's commands still use.
    pub fn has_retired(&self) -> bool {
        !self.retired.is_empty()
    }

    /// Lets other streams have those blocks. This one must be idle.
    pub fn give_up_retired(&self) {
        self.accelerator.pool.reclaim(&self.retired);
    }

    /// An array for Trefoil's own needs. Those that fit the annex are outside the accounts.
    pub fn scratch(&mut self, element: Scalar, length: u64) -> Result<View> {
        let bytes = length.saturating_mul(element.bytes());
        if self.status.annex.has_room_for(bytes) {
            return Ok(self.status.annex.admit(element, bytes, None));
        }
        self.array(element, length)
    }
}

impl Deref for Loan<'_> {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        self.stream.as_ref().expect("only `drop` takes it")
    }
}

impl DerefMut for Loan<'_> {
    fn deref_mut(&mut self) -> &mut Stream {
        self.stream.as_mut().expect("only `drop` takes it")
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let Some(mut stream) = self.stream.take() else { return };
        // If the driver fails here, the borrower has met an error already. The stream is not used again.
        if stream.tidy().is_ok() {
            self.accelerator.pool.reclaim(&stream.retired);
            self.accelerator.idle().push(stream);
        }
    }
}
