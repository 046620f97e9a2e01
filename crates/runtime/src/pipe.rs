//! The queue behind a channel, on the host.

use crate::Blame;
use smallvec::SmallVec;
use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    task::Poll,
    thread::{self, Thread},
    time::Duration,
};
use trefoil_ir::End;

/// How often a thread looks again before it sleeps. Waking it costs as much.
const SECOND_LOOKS: u32 = 16;

/// The bits of each of an item's scalars.
pub type Item = SmallVec<[u64; 2]>;

/// A queue whose ends can be closed. A thread that is told to wait is unparked at the next change.
#[derive(Debug)]
pub struct Pipe {
    capacity: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    items: VecDeque<Item>,
    is_closed: [bool; 2],
    waiting: Vec<Thread>,
}

impl State {
    fn wait<T>(&mut self) -> Poll<T> {
        let thread = thread::current();
        if self.waiting.iter().all(|other| other.id() != thread.id()) {
            self.waiting.push(thread);
        }
        Poll::Pending
    }

    fn announce(&mut self) {
        self.waiting.drain(..).for_each(|thread| thread.unpark());
    }
}

impl Pipe {
    /// It has room for so many items, and for one at least. It takes memory only for those that it holds.
    pub fn new(capacity: u64) -> Self {
        Self { capacity: usize::try_from(capacity).unwrap_or(usize::MAX).max(1), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Appends an item if there is room. It is false if an end is closed.
    pub fn poll_send(&self, item: &[u64]) -> Poll<bool> {
        let mut state = self.state();
        if state.is_closed != [false; 2] {
            return Poll::Ready(false);
        }
        if state.items.len() >= self.capacity {
            return state.wait();
        }
        state.items.push_back(item.into());
        state.announce();
        Poll::Ready(true)
    }

    /// Takes the next item if there is one. It is none if no more will come.
    pub fn poll_receive(&self) -> Poll<Option<Item>> {
        let mut state = self.state();
        if state.is_closed[End::Receiver as usize] {
            return Poll::Ready(None);
        }
        match state.items.pop_front() {
            None if !state.is_closed[End::Sender as usize] => state.wait(),
            item => {
                state.announce();
                Poll::Ready(item)
            }
        }
    }

    /// Waits for room, and appends an item. It is false if an end is closed.
    pub fn send(&self, item: &[u64]) -> bool {
        block_on(|| self.poll_send(item))
    }

    /// Waits for the next item. It is none if no more will come.
    pub fn receive(&self) -> Option<Item> {
        block_on(|| self.poll_receive())
    }

    /// Puts items that were taken ahead of their use back in front, whatever the capacity.
    pub fn give_back(&self, items: impl DoubleEndedIterator<Item = Item>) {
        let mut state = self.state();
        items.rev().for_each(|item| state.items.push_front(item));
        state.announce();
    }

    /// Appends items that a device has sent already, whatever the capacity.
    pub fn deliver(&self, items: impl Iterator<Item = Item>) {
        let mut state = self.state();
        state.items.extend(items);
        state.announce();
    }

    /// Closes an end, if it is open.
    pub fn close(&self, end: End) {
        if thread::panicking() {
            Blame::note_panic();
        }
        let mut state = self.state();
        state.is_closed[end as usize] = true;
        state.announce();
    }

    /// Whether an end is closed.
    pub fn is_closed(&self, end: End) -> bool {
        self.state().is_closed[end as usize]
    }

    /// Its capacity, if no item waits and no end is closed.
    pub fn capacity_if_unused(&self) -> Option<u64> {
        let state = self.state();
        (state.items.is_empty() && state.is_closed == [false; 2]).then_some(self.capacity as u64)
    }

    /// Whether no item waits.
    pub fn is_empty(&self) -> bool {
        self.state().items.is_empty()
    }
}

/// Asks until there is an answer, and sleeps in between.
pub fn block_on<T>(poll: impl FnMut() -> Poll<T>) -> T {
    let sleep = || {
        thread::park();
        true
    };
    wait(poll, sleep).expect("it never gives up")
}

/// The same, but it gives up after one nap.
pub fn block_for<T>(nap: Duration, poll: impl FnMut() -> Poll<T>) -> Option<T> {
    wait(poll, || {
        thread::park_timeout(nap);
        false
    })
}

fn wait<T>(mut poll: impl FnMut() -> Poll<T>, sleep: impl Fn() -> bool) -> Option<T> {
    let mut looks = 0_u32;
    loop {
        match poll() {
            Poll::Ready(answer) => return Some(answer),
            Poll::Pending if looks < SECOND_LOOKS => thread::yield_now(),
            Poll::Pending if sleep() => {}
            Poll::Pending => return None,
        }
        looks = looks.saturating_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_pipe_holds_its_sender_back_and_loses_nothing() {
        let pipe = Pipe::new(2);
        assert_eq!(
            [1, 2, 3].map(|word| pipe.poll_send(&[word])),
            [Poll::Ready(true), Poll::Ready(true), Poll::Pending]
        );
        thread::scope(|scope| {
            scope.spawn(|| {
                (3..1000).for_each(|word| assert!(pipe.send(&[word])));
                pipe.close(End::Sender);
            });
            assert!(std::iter::from_fn(|| pipe.receive()).map(|item| item[0]).eq(1..1000));
        });
    }

    #[test]
    fn closing_the_receiver_frees_a_sender_that_waits() {
        let pipe = Pipe::new(1);
        assert!(pipe.send(&[1]));
        thread::scope(|scope| {
            scope.spawn(|| assert!(!pipe.send(&[2])));
            pipe.close(End::Receiver);
        });
        assert_eq!(pipe.receive(), None);
    }
}
