//! Tasks, as the plain function runs them.

use std::{
    any::Any,
    cell::Cell,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Mutex, PoisonError},
    thread,
};

/// The panic of the task that was spawned first among those that have had one, with its number.
type FirstPanic = Mutex<Option<(u64, Box<dyn Any + Send>)>>;

/// Spawns tasks, which end before its [`scope`] does.
pub struct Scope<'scope, 'env: 'scope> {
    threads: &'scope thread::Scope<'scope, 'env>,
    first_panic: Arc<FirstPanic>,
    spawned: Cell<u64>,
}

/// Runs `body`, which may spawn tasks, and returns its result when all of them have ended.
///
/// In a plain call each task is a thread. `cpu` runs tasks on its pool, and `fpga` on accelerators that take them from
/// queues on the chip. Of several panics, that of the task which was spawned first counts.
///
/// ```
/// use trefoil::{Device, kernel};
///
/// #[kernel(instances = 5)]
/// fn update(block: &mut [i32], value: i32) {
///     for i in 0..block.len() {
///         block[i] += value;
///     }
/// }
///
/// #[kernel]
/// fn update_blocked(data: &mut [i32], value: i32, size: usize) {
///     trefoil::scope(|tasks| {
///         for block in data.chunks_mut(size) {
///             tasks.spawn(move || update(block, value));
///         }
///     });
/// }
///
/// let mut data = [1, 2, 3, 4, 5];
/// update_blocked::run(&Device::open("interp")?, &mut data, 10, 2)?;
/// assert_eq!(data, [11, 12, 13, 14, 15]);
/// # Ok::<(), trefoil::Error>(())
/// ```
pub fn scope<'env, T>(body: impl for<'scope> FnOnce(&Scope<'scope, 'env>) -> T) -> T {
    let first_panic = Arc::<FirstPanic>::default();
    let outcome = thread::scope(|threads| {
        let scope = Scope { threads, first_panic: first_panic.clone(), spawned: Cell::new(0) };
        catch_unwind(AssertUnwindSafe(|| body(&scope)))
    });
    let of_task = first_panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    of_task.map_or(outcome, |(_, panic)| Err(panic)).unwrap_or_else(|panic| resume_unwind(panic))
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a task. It may open scopes of its own, but cannot spawn into this one.
    pub fn spawn(&self, task: impl FnOnce() + Send + 'scope) {
        let (number, first_panic) = (self.spawned.replace(self.spawned.get() + 1), self.first_panic.clone());
        self.threads.spawn(move || {
            let Err(panic) = catch_unwind(AssertUnwindSafe(task)) else { return };
            let mut first = first_panic.lock().unwrap_or_else(PoisonError::into_inner);
            if first.as_ref().is_none_or(|&(other, _)| number < other) {
                *first = Some((number, panic));
            }
        });
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("spawned", &self.spawned.get()).finish_non_exhaustive()
    }
}
