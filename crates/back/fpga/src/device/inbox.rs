//! What a core has sent during a call, on its way to being served.

use crate::{interface::Registers, links::Link};
use std::{
    any::Any,
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};
use trefoil_ir::Result;
use trefoil_runtime::{DeviceState, Site};

/// The words of messages that were read and not yet served.
#[derive(Default)]
pub struct Inbox {
    words: VecDeque<u32>,
    /// The core goes on meanwhile, so a sink's panic waits until the call has ended.
    panic: Option<Box<dyn Any + Send>>,
}

impl Inbox {
    /// Reads the status and the words that it counts. Gives that status, and whether any came.
    pub fn collect(&mut self, link: &mut dyn Link, registers: &Registers) -> Result<(u32, bool)> {
        let status = link.read_register(registers.status)?;
        for _ in 0..status as u16 {
            self.words.push_back(link.read_register(registers.message)?);
        }
        Ok((status, status as u16 > 0))
    }

    /// The word that says what the next message is.
    pub fn head(&self) -> Option<u32> {
        self.words.front().copied()
    }

    /// Removes the next message, if the `count` words after its head have come, and gives those.
    pub fn take(&mut self, count: usize) -> Option<Vec<u32>> {
        (self.words.len() > count).then(|| self.words.drain(..=count).skip(1).collect())
    }

    /// Prints the line of a site.
    pub fn print(&mut self, state: &DeviceState, site: &Site, values: impl IntoIterator<Item = u64>) {
        if self.panic.is_none() {
            self.panic = catch_unwind(AssertUnwindSafe(|| state.print(&site.line(values)))).err();
        }
    }

    /// Gives the outcome of the call, unless a print has panicked.
    pub fn close<T>(&mut self, outcome: T) -> T {
        self.panic.take().map_or(outcome, |panic| resume_unwind(panic))
    }
}
