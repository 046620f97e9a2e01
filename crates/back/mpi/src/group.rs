//! The ranks behind one device, and the steps that they take together.
//!
//! A rank never stops by itself. It does its part of each exchange whatever has gone wrong, and all stop at the next
//! [agreement](Group::agree).

use crate::{
    Mail,
    letter::{self, Failure},
    lock, mail,
};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{
        Arc, Mutex, MutexGuard, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, ThreadId},
};
use trefoil_ir::{Error, Loc, Result};

/// The last byte of a message says whether it is the name of a rank that has ended, in the place of what was due.
const IS_ABANDONED: u8 = 1;

pub struct Group {
    pub mail: Arc<Mail>,
    pub rank: usize,
    pub ranks: usize,
    /// Those of its channels follow.
    pub line: u64,
    pub bytes_sent: Arc<AtomicU64>,
    turn: Mutex<()>,
    holder: Mutex<Option<ThreadId>>,
    /// What has gone wrong here since the last agreement.
    setback: Mutex<Option<Error>>,
    /// A rank that has ended, after which nothing works.
    lost: OnceLock<usize>,
}

/// One thread's right to take steps.
pub struct Turn<'g>(&'g Group, #[allow(dead_code)] MutexGuard<'g, ()>);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *lock(&self.0.holder) = None;
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Group {
    pub fn new(mail: Arc<Mail>) -> Self {
        let ((rank, ranks), line) = (mail.place(), mail.new_lines());
        let (bytes_sent, turn, holder, setback, lost) = Default::default();
        Self { mail, rank, ranks, line, bytes_sent, turn, holder, setback, lost }
    }

    /// Starts something that all ranks must do alike. `details` is a hash of how this one does it.
    pub fn begin(&self, action: &str, details: Result<u64>) -> Result<Turn<'_>> {
        let refuse = |message: String| Err(Error::invalid(&Loc::default(), message));
        if *lock(&self.holder) == Some(thread::current().id()) {
            return refuse(format!("a host function cannot {action} on the `mpi` device that calls it"));
        }
        let turn = Turn(self, lock(&self.turn));
        *lock(&self.holder) = Some(thread::current().id());
        let all = self.agree(details.map(|details| (action.to_owned(), details)))?;
        let Some(odd) = all.iter().position(|other| *other != all[0]) else { return Ok(turn) };
        let (first, other) = (&all[0].0, &all[odd].0);
        let deed = if first == other { "so with other arguments".into() } else { format!("to {other}") };
        let verb = if first == other { "does" } else { "wants" };
        refuse(format!(
            "all ranks must make the same calls on `mpi`, but rank 0 wants to {first}, and rank {odd} {verb} {deed}"
        ))
    }

    /// Keeps an error for the next agreement.
    pub fn note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            lock(&self.setback).get_or_insert(error);
        }
    }

    /// The value of each rank, or the error of the first that has one.
    pub fn agree<T: Serialize + DeserializeOwned>(&self, own: Result<T>) -> Result<Vec<T>> {
        let own = lock(&self.setback).take().map_or(own, Err).map_err(Failure::from);
        let open = |(rank, bytes): (usize, Vec<u8>)| {
            letter::read::<Result<T, Failure>>(&bytes)?.map_err(|failure| failure.on(rank))
        };
        self.gather(letter::write(&own))?.into_iter().enumerate().map(open).collect()
    }

    /// Bruck's way: each round doubles the ranks that one has heard from.
    fn gather(&self, own: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let mut all = vec![own];
        while all.len() < self.ranks {
            let known = all.len();
            let passed_on = letter::write(&&all[..known.min(self.ranks - known)]);
            self.send((self.rank + self.ranks - known) % self.ranks, passed_on);
            all.extend(letter::read::<Vec<Vec<u8>>>(&self.receive((self.rank + known) % self.ranks)?)?);
        }
        all.rotate_right(self.rank);
        Ok(all)
    }

    pub fn send(&self, to: usize, mut message: Vec<u8>) {
        if self.lost.get().is_none() {
            self.bytes_sent.fetch_add(message.len() as u64, Relaxed);
            message.push(0);
            self.mail.send(to, self.line, message);
        }
    }

    /// It fails only if a rank has ended. Then it does so on all ranks, and for good.
    pub fn receive(&self, from: usize) -> Result<Vec<u8>> {
        if let Some(&lost) = self.lost.get() {
            return Err(mail::has_ended(lost));
        }
        let lost = match self.mail.receive(from, self.line).map(|mut message| (message.pop(), message)) {
            Ok((Some(IS_ABANDONED), name)) => letter::read(&name)?,
            Ok((_, message)) => return Ok(message),
            Err(_) => from,
        };
        // Others may be waiting for this rank.
        let notice = [letter::write(self.lost.get_or_init(|| lost)), vec![IS_ABANDONED]].concat();
        (0..self.ranks)
            .filter(|&to| to != self.rank)
            .for_each(|to| self.mail.send(to, self.line, notice.clone()));
        Err(mail::has_ended(lost))
    }
}
