//! Channels between tasks, devices and the host.

use crate::{
    Value,
    value::{from_words, to_words},
};
use std::{cell::Cell, fmt, marker::PhantomData, sync::Arc};
use trefoil_ir::End;
use trefoil_runtime::Pipe;

/// Makes a queue with one sender and one receiver, which holds `capacity` items before the sender has to wait.
///
/// An end may go to a task, to `run` as an argument, or stay with the host. Dropping it closes it. Tasks that hold ends
/// all run at once. On an FPGA the queue is hardware, and may hold more. GPUs have no channels.
///
/// ```
/// use trefoil::{Device, Receiver, Sender, kernel};
///
/// #[kernel]
/// fn keep_odd(items: Receiver<u32>, matches: Sender<u32>) {
///     for item in items {
///         if item % 2 == 1 {
///             matches.send(item);
///         }
///     }
/// }
///
/// let device = Device::open("interp")?;
/// let ((feed, items), (matches, found)) = (trefoil::channel(4), trefoil::channel(4));
/// std::thread::scope(|threads| {
///     threads.spawn(move || (0..7).all(|item| feed.send(item)));
///     let filter = threads.spawn(|| keep_odd::run(&device, items, matches));
///     assert_eq!(Vec::from_iter(found), [1, 3, 5]);
///     filter.join().unwrap()
/// })?;
/// # Ok::<(), trefoil::Error>(())
/// ```
///
/// # Panics
/// If `capacity` is 0.
pub fn channel<T: Value>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(capacity > 0, "a channel's capacity must be at least 1");
    let pipe = Arc::new(Pipe::new(capacity as u64));
    (Sender::new(pipe.clone()), Receiver::new(pipe))
}

/// The end of a [`channel`] that items go into.
pub struct Sender<T>(Arc<Pipe>, PhantomData<Cell<T>>);

/// The end of a [`channel`] that items come out of.
pub struct Receiver<T>(Arc<Pipe>, PhantomData<Cell<T>>);

impl<T: Value> Sender<T> {
    /// Waits for room, and sends an item. It is `false` once the receiver is gone.
    pub fn send(&self, item: T) -> bool {
        self.0.send(&to_words(&item))
    }
}

impl<T: Value> Receiver<T> {
    /// Waits for the next item. It is `None` once the sender is gone and all its items have come.
    pub fn recv(&self) -> Option<T> {
        self.0.receive().map(from_words)
    }

    /// The items that are yet to come.
    pub fn iter(&self) -> Received<&Self> {
        Received(self)
    }
}

/// The items of a [`Receiver`], or of a reference to one.
#[derive(Debug)]
pub struct Received<R>(R);

macro_rules! iterable {
    ($($receiver:ty),*) => {$(
        impl<T: Value> IntoIterator for $receiver {
            type Item = T;
            type IntoIter = Received<Self>;

            fn into_iter(self) -> Received<Self> {
                Received(self)
            }
        }

        impl<T: Value> Iterator for Received<$receiver> {
            type Item = T;

            fn next(&mut self) -> Option<T> {
                self.0.recv()
            }
        }
    )*};
}

iterable!(Receiver<T>, &Receiver<T>);

macro_rules! ends {
    ($($end:ident)*) => {$(
        impl<T> $end<T> {
            pub(crate) fn new(pipe: Arc<Pipe>) -> Self {
                Self(pipe, PhantomData)
            }

            pub(crate) fn pipe(&self) -> &Arc<Pipe> {
                &self.0
            }
        }

        impl<T> Drop for $end<T> {
            fn drop(&mut self) {
                self.0.close(End::$end);
            }
        }

        impl<T> fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($end)).finish_non_exhaustive()
            }
        }
    )*};
}

ends!(Sender Receiver);
