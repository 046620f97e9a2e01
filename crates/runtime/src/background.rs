//! Jobs that nobody waits for, such as starting a driver. They run in order, on a thread that ends with them.
//!
//! A driver or compiler may crash if the process runs its exit handlers meanwhile. So the process waits
//! for running jobs as it exits, and starts no others.
#![allow(unsafe_code)]

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

type Job = Box<dyn FnOnce() + Send>;

/// Each running job holds it for reading.
static IS_EXITING: RwLock<bool> = RwLock::new(false);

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
    is_served: bool,
}

impl Background {
    /// Adds a job. If no thread can be started, it waits for the next one.
    pub fn start(&self, job: impl FnOnce() + Send + 'static) {
        guard_the_exit();
        let (mut queue, shared) = (self.0.queue(), self.0.clone());
        queue.jobs.push_back(Box::new(job));
        queue.is_served = queue.is_served
            || thread::Builder::new().name("trefoil-prepare".into()).spawn(move || shared.serve()).is_ok();
    }

    /// Waits for all jobs.
    pub fn finish(&self) {
        drop(self.0.emptied.wait_while(self.0.queue(), |queue| queue.is_served));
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
            queue.is_served = !queue.jobs.is_empty();
            queue.jobs.pop_front()
        };
        while let Some(job) = next() {
            let is_exiting = IS_EXITING.read().unwrap_or_else(PoisonError::into_inner);
            if !*is_exiting {
                // The panic has been reported, and later jobs should still run.
                let _ = catch_unwind(AssertUnwindSafe(job));
                guard_the_exit();
            }
        }
        self.emptied.notify_all();
    }
}

extern "C" fn stop_jobs() {
    *IS_EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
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
