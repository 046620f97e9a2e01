//! Arrays of which each rank has some bytes.
#![allow(unsafe_code)]

use crate::{
    directory::{Directory, Move},
    group::Group,
    lock,
    mail::PIECE_BYTES,
};
use std::{
    ops::Range,
    ptr::NonNull,
    sync::{Arc, Mutex, MutexGuard},
};
use trefoil_envelope::{Array, Cut};
use trefoil_ir::{Result, Scalar, Table};
use trefoil_passes::analysis::ByteRanges;
use trefoil_runtime::{ArrayRef, Device, HostBlock, Memory};

/// Parts start at multiples of this, so that elements stay aligned.
const ALIGNMENT: u64 = 64;
/// A rank's block has this fraction more on each side, so that a halo seldom makes it grow.
const MARGIN: u64 = 32;

/// An array, as one rank sees it. Whoever uses its bytes has the group's turn.
pub struct Spread {
    pub size: u64,
    directory: Mutex<Directory>,
    holding: Holding,
}

enum Holding {
    /// All ranks have room for all of it on the host.
    Whole(Whole),
    /// Ranges in rising order that do not meet, in the memory of the rank's device. They only grow.
    Parts(Arc<dyn Device>, Mutex<Vec<(Range<u64>, Arc<Memory>)>>),
}

struct Whole {
    start: NonNull<u8>,
    /// Without it the bytes are an argument's.
    _owner: Option<HostBlock>,
}

// SAFETY: the bytes are borrowed or owned, and only the thread that has the turn touches them.
unsafe impl Send for Whole {}
// SAFETY: as above.
unsafe impl Sync for Whole {}

/// Bytes that this rank holds.
pub enum Held {
    Host(NonNull<[u8]>),
    Device(Arc<Memory>, Range<usize>),
}

impl Held {
    /// # Safety
    /// The array lives, and may be written if this is mutable. No two borrows meet unless both only read.
    pub unsafe fn borrow(&self, mutable: bool) -> ArrayRef<'_> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Host(bytes) if mutable => ArrayRef::host_mut(&mut *bytes.as_ptr()),
                Self::Host(bytes) => ArrayRef::host(bytes.as_ref()),
                Self::Device(memory, bytes) => ArrayRef::shared_out(memory, bytes.clone(), mutable),
            }
        }
    }
}

impl Spread {
    fn new(group: &Group, size: u64, holding: Holding) -> Arc<Self> {
        Arc::new(Self { size, directory: Mutex::new(Directory::new(group.ranks)), holding })
    }

    /// Each rank allocates its block. All fail if one does.
    pub fn zeros(group: &Group, device: &Arc<dyn Device>, size: u64) -> Result<Arc<Self>> {
        let array = Self::new(group, size, Holding::Parts(device.clone(), Mutex::default()));
        let block = array.block(group, group.rank);
        let margin = (block.end - block.start) / MARGIN;
        group.agree(
            array.make_room(block.start.saturating_sub(margin)..block.end.saturating_add(margin).min(size)),
        )?;
        Ok(array)
    }

    /// An argument, which is equal on all ranks.
    ///
    /// # Safety
    /// It is not used after the borrow has ended, nor written unless that is mutable.
    pub unsafe fn on_host(group: &Group, start: NonNull<u8>, size: u64) -> Arc<Self> {
        Self::new(group, size, Holding::Whole(Whole { start, _owner: None }))
    }

    pub fn table(group: &Group, table: &Table) -> Result<Arc<Self>> {
        let block = HostBlock::zeroed(table.bytes.len() as u64)?;
        let whole = Whole { start: block.start(), _owner: Some(block) };
        let array = Self::new(group, table.bytes.len() as u64, Holding::Whole(whole));
        array.write_here(0, &table.bytes).map(|()| array)
    }

    pub fn directory(&self) -> MutexGuard<'_, Directory> {
        lock(&self.directory)
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self.holding, Holding::Whole(_))
    }

    /// What a rank has room for from the start.
    fn block(&self, group: &Group, rank: usize) -> Range<u64> {
        let cut = |rank: usize| (u128::from(self.size) * rank as u128 / group.ranks as u128) as u64;
        cut(rank)..cut(rank + 1)
    }

    /// Makes sure that one part holds these bytes.
    pub fn make_room(&self, bytes: Range<u64>) -> Result<()> {
        let Holding::Parts(device, parts) = &self.holding else { return Ok(()) };
        let mut parts = lock(parts);
        let end = bytes.end.checked_next_multiple_of(ALIGNMENT).map_or(self.size, |end| end.min(self.size));
        let wanted = bytes.start / ALIGNMENT * ALIGNMENT..end;
        let met = parts.partition_point(|(own, _)| own.end <= wanted.start)
            ..parts.partition_point(|(own, _)| own.start < wanted.end);
        let all = parts[met.clone()]
            .iter()
            .fold(wanted, |all, (own, _)| all.start.min(own.start)..all.end.max(own.end));
        if bytes.is_empty() || matches!(&parts[met.clone()], [(own, _)] if *own == all) {
            return Ok(());
        }
        let memory = Arc::new(device.allocate(all.end - all.start)?);
        for (own, old) in &parts[met.clone()] {
            for piece in (&ByteRanges::from(own.clone()) & self.directory().written()).iter().flat_map(pieces)
            {
                let mut bounce = vec![0; (piece.end - piece.start) as usize];
                read(&within(old, own, &piece), &mut bounce)?;
                write(&within(&memory, &all, &piece), &bounce)?;
            }
        }
        parts.splice(met, [(all, memory)]);
        Ok(())
    }

    /// Bytes that one part holds.
    pub fn held(&self, bytes: Range<u64>) -> Held {
        match &self.holding {
            _ if bytes.is_empty() => Held::Host(NonNull::slice_from_raw_parts(NonNull::dangling(), 0)),
            Holding::Whole(whole) => {
                assert!(bytes.end <= self.size);
                // SAFETY: the bytes are the array's.
                let start = unsafe { whole.start.add(bytes.start as usize) };
                Held::Host(NonNull::slice_from_raw_parts(start, (bytes.end - bytes.start) as usize))
            }
            Holding::Parts(_, parts) => {
                let parts = lock(parts);
                let (own, memory) = &parts[parts.partition_point(|(own, _)| own.end <= bytes.start)];
                within(memory, own, &bytes)
            }
        }
    }

    /// Those of the bytes that this rank has room for, part by part, each with its place among them.
    fn held_among(&self, start: u64, count: usize) -> Vec<(Held, Range<usize>)> {
        let end = start + count as u64;
        let ranges = match &self.holding {
            Holding::Whole(_) => Vec::from_iter(Some(start..end)),
            Holding::Parts(_, parts) => {
                lock(parts).iter().map(|(own, _)| own.start.max(start)..own.end.min(end)).collect()
            }
        };
        let place = |bytes: Range<u64>| {
            (self.held(bytes.clone()), (bytes.start - start) as usize..(bytes.end - start) as usize)
        };
        ranges.into_iter().filter(|bytes| !bytes.is_empty()).map(place).collect()
    }

    /// Leaves alone what this rank has no room for.
    pub fn read_here(&self, start: u64, to: &mut [u8]) -> Result<()> {
        self.held_among(start, to.len()).into_iter().try_for_each(|(held, at)| read(&held, &mut to[at]))
    }

    /// Skips what this rank has no room for.
    pub fn write_here(&self, start: u64, from: &[u8]) -> Result<()> {
        self.held_among(start, from.len()).into_iter().try_for_each(|(held, at)| write(&held, &from[at]))
    }

    /// Does this rank's part of some moves. `take` gets each piece that comes, and where it starts.
    pub fn exchange(
        &self,
        group: &Group,
        moves: &[Move],
        mut take: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut outgoing = in_pieces(moves, |one| (one.from == group.rank).then_some(one.to));
        let mut incoming = in_pieces(moves, |one| (one.to == group.rank).then_some(one.from));
        for (to, piece) in &mut outgoing {
            let mut bytes = vec![0; (piece.end - piece.start) as usize];
            group.note(self.read_here(piece.start, &mut bytes));
            group.send(to, bytes);
        }
        incoming.try_for_each(|(from, piece)| {
            group.receive(from).map(|bytes| group.note(take(piece.start, &bytes)))
        })
    }

    /// Brings each rank the bytes that it needs, and has room for.
    pub fn fetch(&self, group: &Group, needs: impl IntoIterator<Item = (usize, ByteRanges)>) -> Result<()> {
        let moves: Vec<Move> =
            needs.into_iter().flat_map(|(to, bytes)| self.directory().moves(to, &bytes)).collect();
        self.exchange(group, &moves, |start, bytes| self.write_here(start, bytes))?;
        moves.iter().for_each(|done| self.directory().note_move(done));
        Ok(())
    }

    /// Copies bytes to the host on some ranks. `to` is as long as they are on those.
    pub fn read(&self, group: &Group, readers: Range<usize>, bytes: Range<u64>, to: &mut [u8]) -> Result<()> {
        let wanted = ByteRanges::from(bytes.clone());
        let moves: Vec<Move> =
            readers.clone().flat_map(|reader| self.directory().moves(reader, &wanted)).collect();
        if readers.contains(&group.rank) {
            to.fill(0);
            group.note(self.read_here(bytes.start, to));
        }
        self.exchange(group, &moves, |start, piece| {
            to[(start - bytes.start) as usize..][..piece.len()].copy_from_slice(piece);
            Ok(())
        })
    }

    /// Takes bytes that all ranks have. Each keeps those of its block, and those that it had right.
    pub fn write(&self, group: &Group, start: u64, from: &[u8]) {
        let (bytes, mut directory) = (ByteRanges::from(start..start + from.len() as u64), self.directory());
        let kept = |rank: usize| match self.holding {
            Holding::Whole(_) => bytes.clone(),
            Holding::Parts(..) => {
                &(&bytes & directory.right_on(rank)) | &(&bytes & &self.block(group, rank).into())
            }
        };
        let kept: Vec<ByteRanges> = (0..group.ranks).map(kept).collect();
        group.note(self.write_here(start, from));
        directory.note_copies(&kept);
    }
}

fn pieces(bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    bytes.clone().step_by(PIECE_BYTES).map(move |start| start..bytes.end.min(start + PIECE_BYTES as u64))
}

/// The pieces of the moves for which `other` gives a rank.
fn in_pieces(
    moves: &[Move],
    other: impl Fn(&Move) -> Option<usize>,
) -> impl Iterator<Item = (usize, Range<u64>)> {
    let own = moves.iter().filter_map(move |one| Some((other(one)?, one.bytes.clone())));
    own.flat_map(|(rank, bytes)| pieces(bytes).map(move |piece| (rank, piece)))
}

fn within(memory: &Arc<Memory>, own: &Range<u64>, bytes: &Range<u64>) -> Held {
    Held::Device(memory.clone(), (bytes.start - own.start) as usize..(bytes.end - own.start) as usize)
}

fn read(from: &Held, to: &mut [u8]) -> Result<()> {
    // SAFETY: this thread has the turn, and runs no nest meanwhile.
    ArrayRef::host_mut(to).copy_plainly(&unsafe { from.borrow(false) })
}

fn write(to: &Held, from: &[u8]) -> Result<()> {
    // SAFETY: as above, and only bytes that the caller may write ever change.
    unsafe { to.borrow(true) }.copy_plainly(&ArrayRef::host(from))
}

/// What a call has of an array.
#[derive(Clone)]
pub struct View {
    pub array: Arc<Spread>,
    pub bytes: Range<u64>,
    pub element: Scalar,
}

impl View {
    pub fn all_of(array: Arc<Spread>, element: Scalar) -> Self {
        Self { bytes: 0..array.size, array, element }
    }

    /// Where some of its bytes lie in the array.
    pub fn place(&self, bytes: Range<u64>) -> Range<u64> {
        self.bytes.start + bytes.start..self.bytes.start + bytes.end
    }
}

impl Array for View {
    fn bytes(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    fn element(&self) -> Scalar {
        self.element
    }
}

impl Cut for View {
    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.array, &other.array) && self.bytes == other.bytes && self.element == other.element
    }
}
