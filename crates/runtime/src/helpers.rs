//! Threads that help with a copy, and then stay a while for the next. In a sandbox, starting a thread can
//! take as long as copying megabytes.
//!
//! Helpers block on drivers and on each other, so a pool whose waiting threads take other jobs could deadlock.
#![allow(unsafe_code)]

use std::{
    any::Any,
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

const PATIENCE: Duration = Duration::from_secs(5);

struct Board {
    /// One entry for each helper that is still wanted.
    requests: VecDeque<Arc<Request>>,
    /// The threads that will look at them before they do anything else.
    idle: usize,
}

static BOARD: Mutex<Board> = Mutex::new(Board { requests: VecDeque::new(), idle: 0 });
static POSTED: Condvar = Condvar::new();

struct Request {
    /// Only for those that count as running.
    help: *const (dyn Fn() + Sync),
    state: Mutex<State>,
    finished: Condvar,
}

// SAFETY: `help` is `Sync`, and outlives its use.
unsafe impl Send for Request {}
// SAFETY: as above.
unsafe impl Sync for Request {}

#[derive(Default)]
struct State {
    running: usize,
    panic: Option<Box<dyn Any + Send>>,
}

/// Does `work`, while up to `count` other threads each call `help`. Those that have not begun by the end
/// of `work` never do, so it must be able to do their part. A helper's panic reaches the caller.
pub fn with_helpers<T>(count: usize, help: &(dyn Fn() + Sync), work: impl FnOnce() -> T) -> T {
    if count == 0 {
        return work();
    }
    // SAFETY: only the lifetime changes, and `Posting` outwaits all who use it.
    let help = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(help) };
    let request = Arc::new(Request { help, state: Mutex::default(), finished: Condvar::new() });
    let posting = Posting::new(&request, count);
    let result = work();
    drop(posting);
    let panic = lock(&request.state).panic.take();
    panic.map_or(result, |panic| resume_unwind(panic))
}

/// Dropping it withdraws the request, and waits for those who have taken it up.
struct Posting<'a>(&'a Arc<Request>);

impl<'a> Posting<'a> {
    fn new(request: &'a Arc<Request>, count: usize) -> Self {
        let (posting, mut board) = (Self(request), lock(&BOARD));
        board.requests.extend(std::iter::repeat_n(request.clone(), count));
        while board.idle < board.requests.len()
            && thread::Builder::new().name("trefoil-copy".into()).spawn(serve).is_ok()
        {
            board.idle += 1;
        }
        let wants_most = 2 * count >= board.idle;
        drop(board);
        if wants_most {
            POSTED.notify_all()
        } else {
            (0..count).for_each(|_| POSTED.notify_one())
        }
        posting
    }
}

impl Drop for Posting<'_> {
    fn drop(&mut self) {
        lock(&BOARD).requests.retain(|request| !Arc::ptr_eq(request, self.0));
        drop(self.0.finished.wait_while(lock(&self.0.state), |state| state.running > 0));
    }
}

fn serve() {
    let mut board = lock(&BOARD);
    loop {
        let waited = POSTED.wait_timeout_while(board, PATIENCE, |board| board.requests.is_empty());
        board = waited.unwrap_or_else(PoisonError::into_inner).0;
        board.idle -= 1;
        let Some(request) = board.requests.pop_front() else { return };
        lock(&request.state).running += 1;
        drop(board);

        // SAFETY: this thread counts as running, and did so before the request could be withdrawn.
        let panic = catch_unwind(AssertUnwindSafe(|| unsafe { (*request.help)() })).err();
        board = lock(&BOARD);
        board.idle += 1;
        let mut state = lock(&request.state);
        state.running -= 1;
        state.panic = state.panic.take().or(panic);
        if state.running == 0 {
            request.finished.notify_one();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering::Relaxed},
    };

    #[test]
    fn all_helpers_come_and_are_waited_for_even_if_they_ask_for_more() {
        for _ in 0..50 {
            let (all_here, done) = (Barrier::new(7), AtomicUsize::new(0));
            let meet = || {
                all_here.wait();
                done.fetch_add(1, Relaxed);
            };
            with_helpers(2, &|| with_helpers(2, &meet, meet), meet);
            assert_eq!(done.into_inner(), 7);
        }
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller() {
        let begun = Barrier::new(2);
        let help = || {
            begun.wait();
            resume_unwind(Box::new(7))
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| with_helpers(1, &help, || _ = begun.wait())));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&7));
    }
}
