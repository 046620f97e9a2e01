//! The tasks of one scope. Workers take them from a queue, and so does the creator when that is long or it has to wait.
#![allow(unsafe_code)]

use super::{Failure, Team, Words};
use crate::{executable::Executable, heap::Allocation, pool::Standing};
use smallvec::SmallVec;
use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::JoinHandle,
};
use trefoil_ir::{Error, Result};

/// For each thread, how many tasks may wait. They hold their arrays meanwhile.
const WAITING_TASKS: usize = 16;

pub struct Task<'a> {
    pub executable: &'a Executable,
    pub operands: Words,
    /// Those that the creator has made, and might free.
    pub _arrays: SmallVec<[Arc<Allocation>; 1]>,
}

pub struct Scope<'a> {
    shared: Arc<Shared<'a>>,
    helpers: Option<Standing<'a>>,
    /// Of the tasks that hold ends.
    threads: Vec<JoinHandle<()>>,
    spawned: u64,
}

struct Shared<'a> {
    team: &'a Team<'a>,
    queue: Mutex<VecDeque<(u64, Task<'a>)>>,
    /// The failure that counts so far, and the number of its task.
    failure: Mutex<Option<(Failure, u64)>>,
    /// Tasks after this one need not run.
    last_wanted: AtomicU64,
}

impl<'a> Scope<'a> {
    pub fn open(team: &'a Team<'a>) -> Self {
        let shared =
            Shared { team, queue: Mutex::default(), failure: Mutex::default(), last_wanted: u64::MAX.into() };
        Self { shared: Arc::new(shared), helpers: None, threads: Vec::new(), spawned: 0 }
    }

    pub fn has_failed(&self) -> bool {
        self.shared.last_wanted.load(Relaxed) != u64::MAX
    }

    pub fn start(&mut self, task: Task<'a>, holds_ends: bool) -> Result<()> {
        let (number, pool) = (self.spawned, &self.shared.team.host.pool);
        self.spawned += 1;
        if holds_ends {
            let shared = self.shared.clone();
            self.threads.extract_if(.., |thread| thread.is_finished()).for_each(|thread| _ = thread.join());
            // SAFETY: dropping the scope joins the thread, and nothing forgets a scope.
            let thread =
                unsafe { pool.spawn_unchecked("trefoil-task".into(), move || shared.run(number, task)) };
            self.threads.push(
                thread
                    .map_err(|error| Error::Unavailable(format!("cannot start a task's thread: {error}")))?,
            );
            return Ok(());
        }
        let mut queue = lock(&self.shared.queue);
        queue.push_back((number, task));
        let overflow =
            (queue.len() > WAITING_TASKS * (pool.threads() - 1)).then(|| queue.pop_front()).flatten();
        drop(queue);
        let stand = || {
            let shared = self.shared.clone();
            // SAFETY: as above, for the workers' visits.
            unsafe { pool.stand(move || shared.work()) }
        };
        self.helpers.get_or_insert_with(stand).announce();
        if let Some((number, task)) = overflow {
            self.shared.run(number, task);
        }
        Ok(())
    }

    /// Runs the tasks that no worker has taken.
    pub fn work(&self) {
        self.shared.work();
    }

    /// Waits for all tasks.
    pub fn close(self) -> Result<(), Failure> {
        self.work();
        let shared = self.shared.clone();
        drop(self);
        let failure = lock(&shared.failure).take();
        failure.map_or(Ok(()), |(failure, _)| Err(failure))
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Shared<'_> {
    fn work(&self) {
        let next = || lock(&self.queue).pop_front();
        while let Some((number, task)) = next() {
            self.run(number, task);
        }
    }

    fn run(&self, number: u64, task: Task) {
        if number > self.last_wanted.load(Relaxed) {
            return;
        }
        let Err(failure) = task.executable.run_task(self.team, &task.operands) else { return };
        let mut first = lock(&self.failure);
        if first.as_ref().is_none_or(|(other, at)| (failure.is_late, number) < (other.is_late, *at)) {
            *first = Some((failure, number));
        }
        self.last_wanted.fetch_min(number, Relaxed);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
