//! A host function's ends close as its panic unwinds, so others may fault by that before the panic is known as a fault.

use std::{
    cell::RefCell,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};
use trefoil_ir::{Error, Result};

thread_local! {
    /// That of the host function which this thread runs, and whether the function has taken it.
    static WATCHED: RefCell<Option<(Arc<Blame>, bool)>> = const { RefCell::new(None) };
}

/// Finds out whether a call's first fault is such a panic.
#[derive(Default)]
pub struct Blame {
    is_taken: AtomicBool,
    panic: OnceLock<Error>,
}

impl Blame {
    /// Runs a host function of the call.
    pub fn watch<T>(self: &Arc<Self>, function: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = WATCHED.replace(Some((self.clone(), false)));
        let outcome = function();
        match (WATCHED.replace(outer), &outcome) {
            (Some((_, true)), Err(error)) => _ = self.panic.set(error.clone()),
            // It has caught the panic.
            (Some((_, true)), Ok(_)) => self.is_taken.store(false, SeqCst),
            _ => {}
        }
        outcome
    }

    /// The error that counts, once all host functions have ended.
    pub fn cause_of(&self, error: Error) -> Error {
        self.panic.get().filter(|_| matches!(error, Error::Fault { .. })).cloned().unwrap_or(error)
    }

    /// Says whether no other fault has come before.
    pub(crate) fn take(&self) -> bool {
        !self.is_taken.swap(true, SeqCst)
    }

    /// Goes before a panic closes an end.
    pub(crate) fn note_panic() {
        let _ = WATCHED.try_with(|watched| {
            if let Some((blame, has_taken)) = &mut *watched.borrow_mut() {
                *has_taken |= blame.take();
            }
        });
    }
}
