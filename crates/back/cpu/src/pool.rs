//! The threads that share the parts of a launch.
//!
//! A caller pins its job to a free board, and starts on it at once. Workers visit the boards and help.
//! Each thread starts on its own share of the parts, so that a repeated launch finds its data in that
//! thread's cache. It then helps with the other shares, one part at a time, so uneven parts balance.
//!
//! Since a caller can finish its job alone, and only ever waits for parts that are running, callers cannot
//! deadlock each other, and a part may launch in turn. Locks are taken only to sleep and to wake.
#![allow(unsafe_code)]

use smallvec::SmallVec;
use std::{
    ptr::null_mut,
    sync::{
        Arc, Condvar, Mutex, OnceLock, PoisonError,
        atomic::{
            AtomicBool, AtomicPtr, AtomicU64, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};
use trefoil_runtime::Binding;

/// How many jobs get help at once. The callers of any more work alone.
const BOARDS: usize = 8;
/// How long a waiting thread keeps its core to itself: the gap between the launches of a loop.
const SPIN: Duration = Duration::from_micros(5);
/// How long it stays awake, yielding to other threads: a few times what waking it costs.
const WAKEFUL: Duration = Duration::from_micros(200);
const STACK_BYTES: usize = 8 << 20;

/// Runs one part, and says whether later ones are still wanted. It must not panic.
type Task<'a> = &'a (dyn Fn(u64) -> bool + Sync);

/// Threads that start with the first job, and end with the pool.
pub struct Pool {
    threads: usize,
    binding: Option<Binding>,
    shared: Arc<Shared>,
    /// With the process that they run in.
    workers: OnceLock<(u32, Vec<JoinHandle<()>>)>,
}

#[derive(Default)]
struct Shared {
    boards: [Board; BOARDS],
    /// Counts the jobs that were pinned.
    jobs: AtomicU64,
    closing: AtomicBool,
    news: Signal,
}

#[derive(Default)]
#[repr(align(128))]
struct Board {
    taken: AtomicBool,
    /// A job on its caller's stack, or null. The caller waits for the visitors who may have seen it.
    job: AtomicPtr<Job<'static>>,
    visitors: AtomicUsize,
    deserted: Signal,
}

struct Job<'a> {
    /// Without any, each visit calls the task once.
    shares: &'a [Share],
    /// Parts from this one on are not wanted.
    limit: AtomicU64,
    task: Task<'a>,
}

/// Consecutive parts that nobody has claimed yet.
#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
}

impl Pool {
    /// A pool in which `threads` work on a job, its caller among them.
    pub fn new(threads: usize) -> Self {
        Self { threads, binding: None, shared: Arc::default(), workers: OnceLock::new() }
    }

    /// The same, with threads that keep to some cores.
    pub fn bound(threads: usize, binding: Option<Binding>) -> Self {
        let mut pool = Self::new(threads);
        pool.binding = binding;
        pool
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `task` for each part in `0..count`. If it returns false, higher parts may be left out.
    pub fn run(&self, count: u64, task: Task) {
        let Some(board) = (count > 1).then(|| self.take_board()).flatten() else {
            (0..count).all(task);
            return;
        };

        // No job gets through 2^63 parts, and stopping there keeps the counters from wrapping.
        let count = count.min(1 << 63);
        let shares = Share::split(count, count.min(self.threads as u64));
        let job = Job { shares: &shares, limit: AtomicU64::new(count), task };
        let _pinned = board.pin(&job);
        self.shared.announce(shares.len() - 1);
        job.work(0);
    }

    /// Has idle workers call `work` after each announcement, if any can help. Dropping the result waits for them.
    ///
    /// # Safety
    /// The result is dropped before what `work` borrows.
    pub unsafe fn stand<'a>(&'a self, work: impl Fn() + Send + Sync + 'a) -> Standing<'a> {
        let task: Arc<dyn Fn(u64) -> bool + Send + Sync + 'a> = Arc::new(move |_| {
            work();
            true
        });
        // SAFETY: the result keeps both where they are, until it has taken the job down.
        let lasting = unsafe { &*Arc::as_ptr(&task) };
        let job = Arc::new(Job { shares: &[], limit: AtomicU64::new(0), task: lasting });
        // SAFETY: as above.
        let pinned = self.take_board().map(|board| board.pin(unsafe { &*Arc::as_ptr(&job) }));
        Standing { pinned, shared: &self.shared, _job: job, _task: task }
    }

    /// Starts a thread like a worker's.
    ///
    /// # Safety
    /// It is joined before what `work` borrows ends.
    pub unsafe fn spawn_unchecked(
        &self,
        name: String,
        work: impl FnOnce() + Send,
    ) -> std::io::Result<JoinHandle<()>> {
        let (builder, binding) =
            (thread::Builder::new().name(name).stack_size(STACK_BYTES), self.binding.clone());
        let bound = move || {
            // The caller has just been bound to the same cores, or has said why not.
            let _ = binding.as_ref().map(Binding::bind_thread);
            work()
        };
        // SAFETY: the caller's promise.
        unsafe { builder.spawn_unchecked(bound) }
    }

    /// A free board, if there are workers to visit it.
    fn take_board(&self) -> Option<&Board> {
        let board = self
            .shared
            .boards
            .iter()
            .filter(|_| self.threads > 1)
            .find(|board| !board.taken.swap(true, SeqCst))?;
        self.workers.get_or_init(|| (std::process::id(), self.start_workers()));
        Some(board)
    }

    /// If the system grants fewer threads, those do the work.
    fn start_workers(&self) -> Vec<JoinHandle<()>> {
        let start = |number| {
            let shared = self.shared.clone();
            // SAFETY: it borrows nothing.
            unsafe { self.spawn_unchecked(format!("trefoil-{number}"), move || shared.serve(number)) }.ok()
        };
        (1..self.threads).map_while(start).collect()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let Some((process, workers)) = self.workers.take() else { return };
        if process != std::process::id() {
            // A forked child has the handles, but not the threads.
            return std::mem::forget(workers);
        }
        self.shared.closing.store(true, SeqCst);
        self.shared.news.wake(usize::MAX);
        for worker in workers {
            let _ = worker.join();
        }
    }
}

/// Work that is offered to the workers for as long as this lives.
pub struct Standing<'a> {
    /// It comes first, so that no worker outlasts the rest.
    pinned: Option<Pinned<'a>>,
    shared: &'a Shared,
    _job: Arc<Job<'a>>,
    _task: Arc<dyn Fn(u64) -> bool + Send + Sync + 'a>,
}

impl Standing<'_> {
    /// Says that there is work for one more.
    pub fn announce(&self) {
        if self.pinned.is_some() {
            self.shared.announce(1);
        }
    }
}

impl Shared {
    fn announce(&self, workers: usize) {
        self.jobs.fetch_add(1, SeqCst);
        self.news.wake(workers);
    }

    /// A worker's life.
    fn serve(&self, number: usize) {
        while !self.closing.load(SeqCst) {
            let seen = self.jobs.load(SeqCst);
            self.boards.iter().for_each(|board| board.visit(number));
            self.news.wait_until(|| self.jobs.load(SeqCst) != seen || self.closing.load(SeqCst));
        }
    }
}

impl Board {
    fn pin<'a>(&'a self, job: &'a Job) -> Pinned<'a> {
        self.job.store(std::ptr::from_ref(job).cast_mut().cast(), SeqCst);
        Pinned(self)
    }

    fn visit(&self, number: usize) {
        if self.job.load(SeqCst).is_null() {
            return;
        }
        self.visitors.fetch_add(1, SeqCst);
        // SAFETY: the job was still pinned after this visit was counted, so its caller waits for the visit.
        if let Some(job) = unsafe { self.job.load(SeqCst).as_ref() } {
            job.work(number);
        }
        if self.visitors.fetch_sub(1, SeqCst) == 1 {
            self.deserted.wake(1);
        }
    }
}

/// Borrows a job while workers can see it. Dropping it takes the job down, and waits for them to leave.
struct Pinned<'a>(&'a Board);

impl Drop for Pinned<'_> {
    fn drop(&mut self) {
        let board = self.0;
        board.job.store(null_mut(), SeqCst);
        board.deserted.wait_until(|| board.visitors.load(SeqCst) == 0);
        board.taken.store(false, SeqCst);
    }
}

impl Job<'_> {
    /// Runs parts on the thread with this number, until none is left to claim.
    fn work(&self, number: usize) {
        if self.shares.is_empty() {
            (self.task)(0);
            return;
        }
        let (before, from_own) = self.shares.split_at(number % self.shares.len());
        for share in from_own.iter().chain(before) {
            while let Some(part) = share.claim_below(self.limit.load(Relaxed)) {
                if !(self.task)(part) {
                    self.limit.fetch_min(part, Relaxed);
                }
            }
        }
    }
}

impl Share {
    fn split(parts: u64, shares: u64) -> SmallVec<[Self; 8]> {
        let start = |share: u64| share * (parts / shares) + share.min(parts % shares);
        (0..shares).map(|share| Self { next: AtomicU64::new(start(share)), end: start(share + 1) }).collect()
    }

    fn claim_below(&self, limit: u64) -> Option<u64> {
        let end = self.end.min(limit);
        // Looking first lets all threads pass a finished share without taking its cache line in turn.
        (self.next.load(Relaxed) < end).then(|| self.next.fetch_add(1, Relaxed)).filter(|&part| part < end)
    }
}

/// Lets threads wait for a condition on sequentially consistent atomics: they spin, and then sleep.
#[derive(Default)]
struct Signal {
    sleepers: AtomicUsize,
    lock: Mutex<()>,
    condvar: Condvar,
}

impl Signal {
    fn wait_until(&self, condition: impl Fn() -> bool) {
        let mut start = None;
        loop {
            for _ in 0..64 {
                if condition() {
                    return;
                }
                std::hint::spin_loop();
            }
            match start.get_or_insert_with(Instant::now).elapsed() {
                waited if waited > WAKEFUL => break,
                waited if waited > SPIN => thread::yield_now(),
                _ => {}
            }
        }
        let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        self.sleepers.fetch_add(1, SeqCst);
        drop(self.condvar.wait_while(guard, |()| !condition()));
        self.sleepers.fetch_sub(1, SeqCst);
    }

    /// Wakes up to `count` sleepers, after a change that makes their condition hold.
    fn wake(&self, count: usize) {
        let sleepers = self.sleepers.load(SeqCst);
        if sleepers == 0 {
            return;
        }
        // A thread that found the condition false holds the lock until it sleeps.
        drop(self.lock.lock());
        if count >= sleepers {
            self.condvar.notify_all();
        } else {
            (0..count).for_each(|_| self.condvar.notify_one());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    /// How often each part ran, if the job stops at part `last`.
    fn visits(pool: &Pool, count: u64, last: u64) -> Vec<u64> {
        let visits: Vec<_> = (0..count).map(|_| AtomicU64::new(0)).collect();
        pool.run(count, &|part| {
            visits[part as usize].fetch_add(1, Relaxed);
            part != last
        });
        visits.into_iter().map(AtomicU64::into_inner).collect()
    }

    #[test]
    fn more_callers_than_boards_each_get_every_part_once() {
        let pool = Pool::new(3);
        thread::scope(|scope| {
            for _ in 0..BOARDS + 4 {
                scope.spawn(|| {
                    for count in 0..200 {
                        assert_eq!(visits(&pool, count, u64::MAX), vec![1; count as usize]);
                    }
                });
            }
        });
    }

    #[test]
    fn all_parts_below_a_stopped_one_run() {
        let pool = Pool::new(3);
        for last in 0..100 {
            assert!(visits(&pool, 100, last)[..=last as usize].iter().all(|&visits| visits == 1));
        }
        pool.run(u64::MAX, &|part| part < 1000);
    }

    #[test]
    fn sleeping_workers_wake_and_work_at_once() {
        let (pool, meeting) = (Pool::new(4), Barrier::new(4));
        for _ in 0..3 {
            let leaders = AtomicU64::new(0);
            pool.run(4, &|_| {
                leaders.fetch_add(meeting.wait().is_leader().into(), Relaxed);
                true
            });
            assert_eq!(leaders.into_inner(), 1);
            while pool.shared.news.sleepers.load(SeqCst) < 3 {
                thread::yield_now();
            }
        }
    }

    #[test]
    fn others_take_over_the_share_of_a_thread_that_is_held_up() {
        let pool = Pool::new(2);
        for slow in [0, 50] {
            let done = AtomicU64::new(0);
            pool.run(100, &|part| {
                while part == slow && done.load(SeqCst) < 99 {
                    thread::yield_now();
                }
                done.fetch_add(1, SeqCst);
                true
            });
            assert_eq!(done.into_inner(), 100);
        }
    }

    #[test]
    fn parts_may_launch() {
        let (pool, total) = (Pool::new(3), AtomicU64::new(0));
        pool.run(20, &|_| {
            total.fetch_add(visits(&pool, 30, u64::MAX).iter().sum(), Relaxed);
            true
        });
        assert_eq!(total.into_inner(), 600);
    }

    #[test]
    fn workers_start_late_and_end_with_the_pool() {
        let pool = Pool::new(3);
        let shared = Arc::downgrade(&pool.shared);
        visits(&pool, 1, u64::MAX);
        assert_eq!(shared.strong_count(), 1);
        visits(&pool, 2, u64::MAX);
        assert_eq!(shared.strong_count(), 3);
        drop(pool);
        assert_eq!(shared.strong_count(), 0);
    }
}
