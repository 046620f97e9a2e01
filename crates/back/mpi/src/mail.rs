//! Messages between ranks, on numbered lines. Nobody waits for a rank that has ended.

use crate::lock;
use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, RwLock, Weak,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};
use trefoil_ir::{Error, Result};

/// The longest piece of a message. MPI counts bytes in an `int`.
pub const PIECE_BYTES: usize = 1 << 24;
/// The line of a rank's last message.
const FAREWELL: u64 = u64::MAX;
/// A piece ends with its line, and whether more of the message follows.
const TRAILER_BYTES: usize = 9;

/// Carries bytes between ranks. Those from one rank to another keep their order.
pub trait Wire: Send + Sync {
    /// This rank, and the number of ranks.
    fn place(&self) -> (usize, usize);

    /// Calls `meanwhile` for as long as it has to wait for the other rank to poll.
    fn send(&self, to: usize, bytes: &[u8], meanwhile: &mut dyn FnMut());

    /// Some bytes that have come, and the rank that they are from.
    fn poll(&self) -> Option<(usize, Vec<u8>)>;
}

/// What must be sent before the process ends.
pub(crate) type Flush = dyn Fn() + Send + Sync;

/// One rank's end of a job.
pub struct Mail {
    wire: Arc<dyn Wire>,
    inbox: Mutex<Inbox>,
    /// Senders hold this, so that the farewell comes last.
    has_left: RwLock<bool>,
    devices: AtomicU32,
    flushes: Mutex<Vec<Weak<Flush>>>,
}

struct Inbox {
    /// By rank and line.
    whole: HashMap<(usize, u64), VecDeque<Vec<u8>>>,
    begun: HashMap<(usize, u64), Vec<u8>>,
    has_ended: Vec<bool>,
}

/// Waits longer each time. MPI's own waits spin, which starves ranks that share a core.
#[derive(Default)]
pub(crate) struct Patience(u32);

impl Patience {
    const YIELDS: u32 = 2000;

    pub fn wait(&mut self) {
        self.0 = self.0.saturating_add(1);
        match self.0.checked_sub(Self::YIELDS) {
            None => thread::yield_now(),
            Some(naps) => thread::park_timeout(Duration::from_micros((20 + u64::from(naps) * 2).min(2000))),
        }
    }
}

impl Mail {
    /// There is one for each rank.
    pub fn new(wire: Arc<dyn Wire>) -> Arc<Self> {
        let inbox =
            Inbox { whole: HashMap::new(), begun: HashMap::new(), has_ended: vec![false; wire.place().1] };
        let (inbox, has_left) = (Mutex::new(inbox), RwLock::new(false));
        Arc::new(Self { wire, inbox, has_left, devices: AtomicU32::new(0), flushes: Mutex::default() })
    }

    pub(crate) fn place(&self) -> (usize, usize) {
        self.wire.place()
    }

    /// The first of a new device's 2^32 lines. All ranks open their devices in one order.
    pub(crate) fn new_lines(&self) -> u64 {
        u64::from(self.devices.fetch_add(1, Relaxed)) << u32::BITS
    }

    /// Only one thread at a time may send on a line.
    pub(crate) fn send(&self, to: usize, line: u64, mut message: Vec<u8>) {
        let has_left = self.has_left.read().unwrap_or_else(PoisonError::into_inner);
        if *has_left {
            return;
        }
        let early = message.len().saturating_sub(1) / PIECE_BYTES * PIECE_BYTES;
        message[..early]
            .chunks(PIECE_BYTES)
            .for_each(|piece| self.send_piece(to, line, piece.to_vec(), true));
        message.drain(..early);
        self.send_piece(to, line, message, false);
    }

    fn send_piece(&self, to: usize, line: u64, mut piece: Vec<u8>, goes_on: bool) {
        piece.extend(line.to_le_bytes().into_iter().chain([goes_on.into()]));
        let mut patience = Patience::default();
        // The other rank may be sending too.
        self.wire.send(to, &piece, &mut || {
            drop(self.collect());
            patience.wait();
        });
    }

    /// Sorts all that has come.
    fn collect(&self) -> MutexGuard<'_, Inbox> {
        let mut inbox = lock(&self.inbox);
        while let Some((from, mut piece)) = self.wire.poll() {
            let trailer = piece.split_off(piece.len() - TRAILER_BYTES);
            let (line, goes_on) =
                (bytemuck::pod_read_unaligned::<u64>(&trailer[..8]).to_le(), trailer[8] != 0);
            if let Some(mut begun) = inbox.begun.remove(&(from, line)) {
                begun.append(&mut piece);
                piece = begun;
            }
            match line {
                FAREWELL => inbox.has_ended[from] = true,
                _ if goes_on => drop(inbox.begun.insert((from, line), piece)),
                _ => inbox.whole.entry((from, line)).or_default().push_back(piece),
            }
        }
        inbox
    }

    /// The next message, if it has come. It is an error if none ever will.
    pub(crate) fn try_receive(&self, from: usize, line: u64) -> Result<Option<Vec<u8>>> {
        let mut inbox = self.collect();
        match inbox.whole.get_mut(&(from, line)).and_then(VecDeque::pop_front) {
            None if inbox.has_ended[from] => Err(has_ended(from)),
            message => Ok(message),
        }
    }

    /// Waits for the next message.
    pub(crate) fn receive(&self, from: usize, line: u64) -> Result<Vec<u8>> {
        let mut patience = Patience::default();
        loop {
            match self.try_receive(from, line)? {
                Some(message) => return Ok(message),
                None => patience.wait(),
            }
        }
    }

    /// Has `flush` called as this rank leaves, if it is alive then.
    pub(crate) fn before_leaving(&self, flush: &Arc<Flush>) {
        let mut flushes = lock(&self.flushes);
        flushes.retain(|flush| flush.strong_count() > 0);
        flushes.push(Arc::downgrade(flush));
    }

    /// Tells the other ranks that this one has ended, and waits until all have.
    pub fn leave(&self) {
        std::mem::take(&mut *lock(&self.flushes)).iter().filter_map(Weak::upgrade).for_each(|flush| flush());
        *self.has_left.write().unwrap_or_else(PoisonError::into_inner) = true;
        let (rank, ranks) = self.place();
        (0..ranks).filter(|&to| to != rank).for_each(|to| self.send_piece(to, FAREWELL, Vec::new(), false));
        lock(&self.inbox).has_ended[rank] = true;
        let mut patience = Patience::default();
        while self.collect().has_ended.contains(&false) {
            patience.wait();
        }
    }
}

pub(crate) fn has_ended(rank: usize) -> Error {
    Error::Unavailable(format!("rank {rank} has ended, but all ranks must make the same calls on `mpi`"))
}
