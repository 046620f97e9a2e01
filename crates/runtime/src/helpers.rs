//! Threads that help with a copy, and then stay a while for the next. In a sandbox, starting or waking a
//! thread can take as long as copying a megabyte, so helpers share no lock, and do not sleep at once.
//!
//! Helpers block on drivers and on each other, so a pool whose waiting threads take other jobs could deadlock.
#![allow(unsafe_code)]

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    ptr,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{
            AtomicPtr,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

/// How long a thread waits before it sleeps, and a helper before it ends.
const WAKEFUL: Duration = Duration::from_micros(400);
const PATIENCE: Duration = Duration::from_secs(5);

/// What a mailbox holds, if not a request.
const EMPTY: *mut () = ptr::null_mut();
const WORKING: *mut () = ptr::without_provenance_mut(1);
const ENDED: *mut () = ptr::without_provenance_mut(2);

/// The latest last. Some may have ended.
static IDLE: Mutex<Vec<Helper>> = Mutex::new(Vec::new());

struct Helper {
    mailbox: Arc<AtomicPtr<()>>,
    thread: Thread,
}

struct Request<'a> {
    help: &'a (dyn Fn() + Sync),
    caller: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Does `work`, while up to `count` other threads each call `help`. Those that have not begun by the end
/// of `work` never do, so it must be able to do their part. A helper's panic reaches the caller.
pub fn with_helpers<T>(count: usize, help: &(dyn Fn() + Sync), work: impl FnOnce() -> T) -> T {
    if count == 0 {
        return work();
    }
    let request = Request { help, caller: thread::current(), panic: Mutex::default() };
    let mut crew = Crew { request: &request, helpers: Vec::with_capacity(count) };
    while crew.helpers.len() < count && crew.recruit() {}
    let result = work();
    drop(crew);
    let panic = lock(&request.panic).take();
    panic.map_or(result, |panic| resume_unwind(panic))
}

/// Dropping it withdraws the request, and waits for those who have taken it up.
struct Crew<'a> {
    request: &'a Request<'a>,
    helpers: Vec<Helper>,
}

impl Crew<'_> {
    fn address(&self) -> *mut () {
        ptr::from_ref(self.request).cast_mut().cast()
    }

    /// Says whether it is worth trying for more.
    fn recruit(&mut self) -> bool {
        let idle = lock(&IDLE).pop();
        let Some(helper) = idle.or_else(Helper::start) else { return false };
        if helper.mailbox.compare_exchange(EMPTY, self.address(), Release, Relaxed).is_ok() {
            helper.thread.unpark();
            self.helpers.push(helper);
        }
        true
    }
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        for Helper { mailbox, .. } in &self.helpers {
            let _ = mailbox.compare_exchange(self.address(), EMPTY, Relaxed, Relaxed);
        }
        for Helper { mailbox, .. } in &self.helpers {
            while !wait_until(|| mailbox.load(Acquire) != WORKING) {}
        }
        lock(&IDLE).extend(self.helpers.drain(..).rev());
    }
}

impl Helper {
    fn start() -> Option<Self> {
        let mailbox = Arc::new(AtomicPtr::new(EMPTY));
        let own = mailbox.clone();
        let handle = thread::Builder::new().name("trefoil-copy".into()).spawn(move || serve(&own)).ok()?;
        Some(Self { mailbox, thread: handle.thread().clone() })
    }
}

fn serve(mailbox: &AtomicPtr<()>) {
    loop {
        let has_mail = wait_until(|| mailbox.load(Relaxed) != EMPTY);
        if !has_mail && mailbox.compare_exchange(EMPTY, ENDED, Release, Relaxed).is_ok() {
            return;
        }
        let take = |mail: *mut ()| (mail != EMPTY).then_some(WORKING);
        let Ok(mail) = mailbox.fetch_update(Acquire, Relaxed, take) else { continue };
        // SAFETY: the crew keeps its request until the mailbox is empty again.
        let request = unsafe { &*mail.cast::<Request>() };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(request.help)) {
            *lock(&request.panic) = Some(panic);
        }
        let caller = request.caller.clone();
        mailbox.store(EMPTY, Release);
        caller.unpark();
    }
}

/// Says whether the condition came to hold in time. Whoever makes it so unparks this thread.
fn wait_until(condition: impl Fn() -> bool) -> bool {
    let (start, mut waits) = (Instant::now(), 0);
    while !condition() {
        match start.elapsed() {
            waited if waited < WAKEFUL => relax(&mut waits),
            waited if waited < PATIENCE => thread::park_timeout(PATIENCE - waited),
            _ => return false,
        }
    }
    true
}

/// A turn of a busy wait. Now and then it lets another thread have the core.
pub fn relax(waits: &mut u32) {
    *waits = waits.wrapping_add(1);
    if waits.is_multiple_of(64) { thread::yield_now() } else { (0..8).for_each(|_| std::hint::spin_loop()) }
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
