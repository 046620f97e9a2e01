//! Jobs that nobody waits for, such as starting a driver. They run in order, on a thread that ends with them.
//!
//! A driver or compiler may crash if the process runs its exit handlers meanwhile. So the process waits
//! for running jobs as it exits, and starts no others. A forked child has none of its parent's threads, and waits for none.
#![allow(unsafe_code)]

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    process,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    thread,
    time::Duration,
};
use trefoil_ir::{Error, Result};

type Job = Box<dyn FnOnce() + Send>;

static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// The id of a process in the high half, and the number of its running jobs in the low one.
static RUNNING: AtomicU64 = AtomicU64::new(0);

/// Refuses to call a compiler whose own exit handlers may have run, as from the destructor of a global in C++.
pub fn refuse_at_exit() -> Result<()> {
    match IS_EXITING.load(SeqCst) {
        true => Err(Error::Unavailable(
            "nothing can be compiled while the process exits; do this before `main` ends".into(),
        )),
        false => Ok(()),
    }
}

fn own_jobs(running: u64) -> u64 {
    if running >> 32 == u64::from(process::id()) { running & u64::from(u32::MAX) } else { 0 }
}

/// Dropping it waits for the job that is running, and discards the rest.
#[derive(Default)]
pub struct Background(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    emptied: Condvar,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    /// The process whose thread runs them.
    server: Option<u32>,
}

impl Queue {
    fn is_served(&self) -> bool {
        self.server == Some(process::id())
    }
}

impl Background {
    /// Adds a job. If no thread can be started, it waits for the next one.
    pub fn start(&self, job: impl FnOnce() + Send + 'static) {
        guard_the_exit();
        let (mut queue, shared) = (self.0.queue(), self.0.clone());
        queue.jobs.push_back(Box::new(job));
        if !queue.is_served() {
            let thread = thread::Builder::new().name("trefoil-prepare".into()).spawn(move || shared.serve());
            queue.server = thread.is_ok().then(process::id);
        }
    }

    /// Waits for all jobs.
    pub fn finish(&self) {
        drop(self.0.emptied.wait_while(self.0.queue(), |queue| queue.is_served()));
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let discarded = std::mem::take(&mut self.0.queue().jobs);
        self.finish();
        drop(discarded);
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        let next = || {
            let mut queue = self.queue();
            queue.server = queue.server.filter(|_| !queue.jobs.is_empty());
            queue.jobs.pop_front()
        };
        while let Some(job) = next() {
            let _ = RUNNING.fetch_update(SeqCst, SeqCst, |running| {
                Some(u64::from(process::id()) << 32 | (own_jobs(running) + 1))
            });
            if !IS_EXITING.load(SeqCst) {
                // The panic has been reported, and later jobs should still run.
                let _ = catch_unwind(AssertUnwindSafe(job));
                guard_the_exit();
            }
            RUNNING.fetch_sub(1, SeqCst);
        }
        self.emptied.notify_all();
    }
}

extern "C" fn stop_jobs() {
    IS_EXITING.store(true, SeqCst);
    while own_jobs(RUNNING.load(SeqCst)) > 0 {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Handlers run in reverse order, so ours must come after those of a driver that has just started. Each
/// takes memory, and only a process's first jobs start drivers.
fn guard_the_exit() {
    static REGISTERED: AtomicU64 = AtomicU64::new(0);
    if REGISTERED.fetch_add(1, Relaxed) < 32 {
        // SAFETY: the handler neither unwinds nor exits.
        unsafe { libc::atexit(stop_jobs) };
    }
}

/// A driver that is still starting registers handlers after ours. But when the main thread ends the
/// process, its locals go before them all.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static GUARD_THE_MAIN_THREAD: extern "C" fn() = {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            stop_jobs();
        }
    }
    thread_local!(static GUARD: Guard = const { Guard });
    extern "C" fn install() {
        // SAFETY: both only ask. Another thread may be loading Trefoil as a library.
        if unsafe { libc::gettid() == libc::getpid() } {
            GUARD.with(|_| ());
        }
    }
    install
};
