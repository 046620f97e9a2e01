//! An opened device, and the lines that it prints.

use crate::{
    failure::{Failure, Outcome},
    jni::Env,
    upcalls::Upcalls,
};
use std::{
    cell::RefCell,
    collections::VecDeque,
    sync::{
        Arc, Mutex, PoisonError, RwLock,
        atomic::{AtomicU64, Ordering},
    },
};

use trefoil_runtime::{Device, Stats};

pub struct Opened {
    /// No other device has had this.
    pub id: u64,
    pub name: String,
    /// The device or, once that is closed, its last totals.
    device: RwLock<Result<Arc<dyn Device>, Stats>>,
    pub lines: Arc<Lines>,
}

/// What has been printed, but not yet handed to `System.out`. Only Java's own threads can do that.
#[derive(Default)]
pub struct Lines(Mutex<VecDeque<String>>);

thread_local! {
    /// What `System.out` has thrown during this thread's call.
    static PRINT_FAILURE: RefCell<Option<Failure>> = const { RefCell::new(None) };
}

impl Lines {
    pub fn next(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop_front()
    }

    pub fn flush(&self, env: Env) -> Outcome<()> {
        Upcalls::get(env)?.print_pending(env, std::ptr::from_ref(self) as i64)
    }

    fn add(&self, line: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push_back(line.into());
        if let Some(Err(failure)) = Env::current().map(|env| self.flush(env)) {
            PRINT_FAILURE.with_borrow_mut(|first| _ = first.get_or_insert(failure));
        }
    }
}

impl Opened {
    pub fn open(name: &str) -> Outcome<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let device = trefoil_devices::open(name).map_err(Failure::of_name)?;
        let lines = Arc::new(Lines::default());
        let sink = lines.clone();
        device.redirect_prints(Arc::new(move |line| sink.add(line)));
        let (id, name) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), device.state().name().into());
        Ok(Self { id, name, device: RwLock::new(Ok(device)), lines })
    }

    pub fn get(&self) -> Outcome<Arc<dyn Device>> {
        let device = self.device.read().unwrap_or_else(PoisonError::into_inner);
        device.clone().map_err(|_| Failure::State(format!("the device `{}` is closed", self.name)))
    }

    pub fn stats(&self) -> Stats {
        self.device
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .map_or_else(|last| *last, |device| device.stats())
    }

    pub fn close(&self) {
        let last = Err(self.stats());
        // Dropping a device may wait for its threads, which is done without the lock.
        let _device =
            std::mem::replace(&mut *self.device.write().unwrap_or_else(PoisonError::into_inner), last);
    }

    /// Prints what is left of a call's lines.
    pub fn finish_printing(&self, env: Env) -> Outcome<()> {
        let flushed = self.lines.flush(env);
        PRINT_FAILURE.take().map_or(flushed, Err)
    }
}
