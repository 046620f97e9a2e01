//! A channel between two ranks is a pipe on each, and a thread on each that passes the items on.
//!
//! One parcel is under way at a time. The receiver's rank answers once its pipe has taken all of it.

use crate::{
    Mail,
    group::Group,
    letter, lock,
    mail::{Flush, Patience},
};
use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::Poll,
    thread,
};
use trefoil_ir::{End, Error, Result};
use trefoil_runtime::Pipe;

/// Items, and whether they are the last.
type Parcel = (Vec<Vec<u64>>, bool);

/// The most items of a parcel, but for the last.
const PARCEL_ITEMS: usize = 4096;

/// One rank's side of a channel.
struct Side {
    mail: Arc<Mail>,
    other: usize,
    line: u64,
    pipe: Arc<Pipe>,
    bytes_sent: Arc<AtomicU64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Outlet {
    Ready,
    AwaitsAnswer,
    Done,
}

/// `ends` has the ranks of the sender and the receiver.
pub fn connect(group: &Group, line: u64, ends: [usize; 2], capacity: u64) -> Result<Arc<Pipe>> {
    let pipe = Arc::new(Pipe::new(capacity));
    let [sends, receives] = ends.map(|rank| rank == group.rank);
    let (mail, bytes_sent) = (group.mail.clone(), group.bytes_sent.clone());
    let side = Side { mail, other: ends[usize::from(sends)], line, pipe: pipe.clone(), bytes_sent };
    let started = match sends != receives {
        true => thread::Builder::new()
            .name("trefoil-channel".into())
            .spawn(move || if sends { side.export() } else { side.import() })
            .map(drop)
            .map_err(|error| Error::Unavailable(format!("cannot start a thread for a channel: {error}"))),
        false => Ok(()),
    };
    group.agree(started).map(|_| pipe)
}

impl Side {
    fn send(&self, message: Vec<u8>) {
        self.bytes_sent.fetch_add(message.len() as u64, Relaxed);
        self.mail.send(self.other, self.line, message);
    }

    /// Whether to go on, once the other rank has answered or ended.
    fn answer(&self) -> Option<bool> {
        self.mail.try_receive(self.other, self.line).map_or(Some(false), |answer| Some(answer? == [1]))
    }

    fn export(self) {
        let outlet = Arc::new((self, Mutex::new(Outlet::Ready)));
        let (side, state) = &*outlet;
        let flush: Arc<Flush> = Arc::new({
            let outlet = outlet.clone();
            move || {
                outlet.0.step(&mut lock(&outlet.1), true);
            }
        });
        side.mail.before_leaving(&flush);
        let mut patience = Patience::default();
        while *lock(state) != Outlet::Done {
            if side.step(&mut lock(state), false) {
                patience = Patience::default();
            }
            patience.wait();
        }
    }

    /// Says whether anything has happened. The last items go without waiting, since the process may be about to end.
    fn step(&self, state: &mut Outlet, is_leaving: bool) -> bool {
        let is_last = is_leaving || self.pipe.is_closed(End::Sender);
        match (*state, self.answer()) {
            (Outlet::Done, _) => return false,
            (_, Some(false)) => {
                self.pipe.close(End::Receiver);
                *state = Outlet::Done;
                return true;
            }
            (Outlet::AwaitsAnswer, None) if !is_last => return false,
            _ => *state = Outlet::Ready,
        }
        let next = || {
            if let Poll::Ready(item) = self.pipe.poll_receive() {
                item.map(|item| item.to_vec())
            } else {
                None
            }
        };
        let items: Vec<_> =
            std::iter::from_fn(next).take(if is_last { usize::MAX } else { PARCEL_ITEMS }).collect();
        if items.is_empty() && !is_last {
            return false;
        }
        self.send(letter::write::<Parcel>(&(items, is_last)));
        *state = if is_last { Outlet::Done } else { Outlet::AwaitsAnswer };
        true
    }

    fn import(self) {
        while let Ok((items, is_last)) =
            self.mail.receive(self.other, self.line).and_then(|bytes| letter::read::<Parcel>(&bytes))
        {
            let is_open = items.iter().all(|item| self.pipe.send(item));
            if is_last {
                break;
            }
            self.send(vec![is_open.into()]);
            if !is_open {
                break;
            }
        }
        self.pipe.close(End::Sender);
    }
}
