//! Buffers whose bytes move to the member that uses them.
//!
//! Threads may use different parts of one buffer on different members at once, so each member's copy
//! knows which of its bytes are right. Only bytes that the caller has borrowed are ever copied or changed.
#![allow(unsafe_code)]

use super::{
    estimate,
    member::{self, Members, PerMember},
};
use smallvec::SmallVec;
use std::{
    ops::Range,
    ptr::NonNull,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use trefoil_ir::Result;
use trefoil_passes::analysis::ByteRanges;
use trefoil_runtime::{Argument, ArrayRef, Memory, Storage, info};

/// How much passes through the host at a time, from one GPU to another.
const BOUNCE_BYTES: u64 = 64 << 20;

pub struct Roaming {
    members: Members,
    size: u64,
    state: Mutex<State>,
}

struct State {
    copies: PerMember<Option<Copy>>,
    /// The other bytes are still zeros, as in a new copy.
    written: ByteRanges,
    /// The member that had it last, and gets what the host writes. It has a copy.
    home: usize,
    /// For each member, the time that calls have lost since the buffer was last there.
    regrets: PerMember<f64>,
}

struct Copy {
    memory: Arc<Memory>,
    right: ByteRanges,
}

impl Roaming {
    /// It starts on the first member that has room.
    pub fn zeros(members: &Members, size: u64) -> Result<Self> {
        let (home, memory) = member::first_that(members, |at, device| Ok((at, device.allocate(size)?)))?;
        let mut copies: PerMember<Option<Copy>> = members.iter().map(|_| None).collect();
        copies[home] = Some(Copy { memory: Arc::new(memory), right: (0..size).into() });
        let regrets = members.iter().map(|_| 0.0).collect();
        let state = Mutex::new(State { copies, written: ByteRanges::default(), home, regrets });
        Ok(Self { members: members.clone(), size, state })
    }

    /// The buffer and the bytes that an argument borrows.
    #[inline]
    fn of<'a>(argument: &Argument<'a>) -> Option<(&'a Self, Range<u64>)> {
        let Argument::Array(array) = argument else { return None };
        let (memory, offset) = array.memory()?;
        Some((memory.storage()?, offset as u64..(offset + array.size()) as u64))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes borrowed bytes right in a member's copy, and gives that.
    fn bring(&self, bytes: Range<u64>, at: usize) -> Result<Arc<Memory>> {
        let mut state = self.state();
        if state.copies[at].is_none() {
            let memory = Arc::new(self.members[at].device()?.allocate(self.size)?);
            state.copies[at] = Some(Copy { memory, right: &ByteRanges::from(0..self.size) - &state.written });
        }
        let (memory, missing) = (state.copy(at).memory.clone(), state.missing(bytes, at));
        if !missing.is_empty() {
            info!("auto moves {} bytes of a buffer to {}", missing.bytes(), self.members[at].name());
            for (source, range) in state.sources(missing.clone()) {
                // SAFETY: the caller has borrowed these bytes, so nobody writes them. Nobody reads them in the
                // target either, where they are not right.
                unsafe { transfer(&memory, &source, range)? };
            }
            state.copy(at).right |= &missing;
        }
        (state.home, state.regrets[at]) = (at, 0.0);
        Ok(memory)
    }
}

impl State {
    fn copy(&mut self, at: usize) -> &mut Copy {
        self.copies[at].as_mut().expect("the member has a copy")
    }

    fn missing(&self, bytes: Range<u64>, at: usize) -> ByteRanges {
        match &self.copies[at] {
            Some(copy) if copy.right.covers(&bytes) => ByteRanges::default(),
            Some(copy) => &ByteRanges::from(bytes) - &copy.right,
            None => &ByteRanges::from(bytes) & &self.written,
        }
    }

    /// Where these bytes are right, by preference on the host.
    fn sources(&self, mut bytes: ByteRanges) -> Vec<(Arc<Memory>, Range<u64>)> {
        let mut sources = Vec::new();
        for copy in self.copies.iter().flatten() {
            sources.extend((&bytes & &copy.right).iter().map(|range| (copy.memory.clone(), range)));
            bytes -= &copy.right;
        }
        sources
    }

    /// Notes that bytes are about to be written in one copy. Another with nothing right in it is freed.
    fn expect_writes(&mut self, bytes: Range<u64>, at: usize) {
        self.written.insert(bytes.clone());
        self.copy(at).right.insert(bytes.clone());
        for (_, copy) in self.copies.iter_mut().enumerate().filter(|&(other, _)| other != at) {
            copy.take_if(|copy| {
                copy.right.remove(bytes.clone());
                copy.right.is_empty()
            });
        }
        self.home = at;
    }
}

/// # Safety
/// Nothing else writes these bytes in either block, or reads them in the target.
unsafe fn transfer(to: &Memory, from: &Memory, bytes: Range<u64>) -> Result<()> {
    // SAFETY: the caller's promise.
    let parts = |bytes: Range<u64>| unsafe { (part(to, bytes.clone(), true), part(from, bytes, false)) };
    let (mut target, source) = parts(bytes.clone());
    match (target.bytes_mut(), source.bytes()) {
        (Some(target), Some(source)) => target.copy_from_slice(source),
        (Some(target), None) => ArrayRef::host_mut(target).copy_from(&source)?,
        (None, Some(source)) => target.copy_from(&ArrayRef::host(source))?,
        (None, None) => {
            let mut bounce = vec![0; BOUNCE_BYTES.min(bytes.end - bytes.start) as usize];
            for start in bytes.clone().step_by(BOUNCE_BYTES as usize) {
                let (mut target, source) = parts(start..bytes.end.min(start + BOUNCE_BYTES));
                let bounce = &mut bounce[..source.size()];
                ArrayRef::host_mut(bounce).copy_from(&source)?;
                target.copy_from(&ArrayRef::host(bounce))?;
            }
        }
    }
    Ok(())
}

/// # Safety
/// As for [`ArrayRef::shared_out`].
unsafe fn part(memory: &Memory, bytes: Range<u64>, mutable: bool) -> ArrayRef<'_> {
    // SAFETY: the caller's promise.
    unsafe { ArrayRef::shared_out(memory, bytes.start as usize..bytes.end as usize, mutable) }
}

// SAFETY: the host gets no address, and each copy starts as zeros.
unsafe impl Storage for Roaming {
    fn size(&self) -> usize {
        self.size as usize
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        None
    }

    unsafe fn read(&self, offset: usize, to: NonNull<u8>, size: usize) -> Result<()> {
        let sources = self.state().sources((offset as u64..(offset + size) as u64).into());
        sources.into_iter().try_for_each(|(memory, bytes)| {
            // SAFETY: the caller's promise, for a part of both ranges.
            unsafe {
                let (start, source) = (to.add(bytes.start as usize - offset), part(&memory, bytes, false));
                ArrayRef::host_mut(NonNull::slice_from_raw_parts(start, source.size()).as_mut())
                    .copy_from(&source)
            }
        })
    }

    unsafe fn write(&self, offset: usize, from: NonNull<u8>, size: usize) -> Result<()> {
        let (mut state, bytes) = (self.state(), offset as u64..(offset + size) as u64);
        let home = state.home;
        state.expect_writes(bytes.clone(), home);
        let memory = state.copy(home).memory.clone();
        drop(state);
        // SAFETY: the caller's promise.
        unsafe {
            part(&memory, bytes, true)
                .copy_from(&ArrayRef::host(NonNull::slice_from_raw_parts(from, size).as_ref()))
        }
    }
}

/// The seconds that bringing a call's buffers to a member takes, and those lost so far for want of that.
#[inline]
pub fn cost_of_moving(arguments: &[Argument], at: usize) -> (f64, f64) {
    arguments.iter().filter_map(Roaming::of).fold((0.0, 0.0), |(moving, regret), (buffer, bytes)| {
        let state = buffer.state();
        (moving + estimate::moving(state.missing(bytes, at).bytes()), regret + state.regrets[at])
    })
}

/// Notes how much sooner a member would have run a call, or how much later, had the buffers been there.
pub fn add_regret(arguments: &[Argument], at: usize, seconds: f64) {
    let buffers = || arguments.iter().filter_map(Roaming::of);
    let share = seconds / buffers().count() as f64;
    for (buffer, _) in buffers() {
        let regret = &mut buffer.state().regrets[at];
        *regret = (*regret + share).max(0.0);
    }
}

/// Gives `call` the arguments with a member's own copies for the buffers. After an error it was not called.
#[inline]
pub fn lend<T>(arguments: &mut [Argument], at: usize, call: impl FnOnce(&mut [Argument]) -> T) -> Result<T> {
    if arguments.iter().all(|argument| Roaming::of(argument).is_none()) {
        return Ok(call(arguments));
    }
    let bring = |argument| Roaming::of(argument).map(|(buffer, bytes)| buffer.bring(bytes, at)).transpose();
    let copies: SmallVec<[Option<Arc<Memory>>; 8]> = arguments.iter().map(bring).collect::<Result<_>>()?;
    let mut lent = SmallVec::<[Argument; 8]>::new();
    for (argument, copy) in arguments.iter_mut().zip(&copies) {
        lent.push(match (Roaming::of(argument).zip(copy.as_deref()), argument) {
            (_, Argument::Scalar(value)) => Argument::Scalar(*value),
            (_, Argument::Channel(given)) => Argument::Channel(given.clone()),
            (None, Argument::Array(array)) => Argument::Array(array.reborrow()),
            (Some(((buffer, bytes), copy)), Argument::Array(array)) => {
                if array.is_mutable() && !bytes.is_empty() {
                    buffer.state().expect_writes(bytes.clone(), at);
                }
                // SAFETY: the argument borrows these bytes with the same rights, for longer than the call.
                Argument::Array(unsafe { part(copy, bytes, array.is_mutable()) })
            }
        });
    }
    Ok(call(&mut lent))
}
