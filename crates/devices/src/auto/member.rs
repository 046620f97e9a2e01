//! A device that `auto` may choose. It is opened when it is first needed.

use super::estimate::Profile;
use smallvec::SmallVec;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Device, PrintSink, info, trace};

pub type Members = Arc<[Member]>;

/// Something for each member, in their order.
pub type PerMember<T> = SmallVec<[T; 3]>;

/// A device that is yet to be opened.
pub struct Candidate {
    /// Its device string, whose kind says what to expect of it.
    pub name: String,
    /// Called once at most, on any thread.
    pub open: Box<dyn Fn() -> Result<Arc<dyn Device>> + Send + Sync>,
}

pub struct Member {
    candidate: Candidate,
    pub profile: Profile,
    device: OnceLock<Result<Arc<dyn Device>>>,
    sink: Mutex<Option<PrintSink>>,
}

// It keeps no half-made state across a panic, and neither does a device.
impl std::panic::RefUnwindSafe for Member {}

impl Member {
    pub fn new(candidate: Candidate) -> Self {
        let profile = Profile::of(candidate.name.split([',', ':']).next().unwrap_or_default());
        Self { candidate, profile, device: OnceLock::new(), sink: Mutex::default() }
    }

    pub fn name(&self) -> &str {
        &self.candidate.name
    }

    /// Opens it, or waits for the thread that does.
    #[inline]
    pub fn device(&self) -> Result<&dyn Device> {
        let opened = self.device.get().unwrap_or_else(|| self.open());
        opened.as_deref().map_err(Error::clone)
    }

    #[cold]
    fn open(&self) -> &Result<Arc<dyn Device>> {
        let opened = self.device.get_or_init(|| {
            let _span = trace::span("start", format_args!("start {}", self.name()));
            (self.candidate.open)().inspect_err(|error| info!("auto does without {}: {error}", self.name()))
        });
        self.pass_on_sink(None);
        opened
    }

    pub fn opened(&self) -> Option<&dyn Device> {
        self.device.get()?.as_deref().ok()
    }

    /// Why it could not be opened.
    pub fn failure(&self) -> Option<&Error> {
        self.device.get()?.as_ref().err()
    }

    /// The seconds until it could run a call of a new size.
    pub fn time_to_ready(&self, knows_the_program: bool) -> f64 {
        let starting = if self.device.get().is_some() { 0.0 } else { self.profile.starting };
        // Most sizes need no other kernel.
        starting + if knows_the_program { self.profile.compiling / 1000.0 } else { self.profile.compiling }
    }

    pub fn redirect_prints(&self, sink: PrintSink) {
        self.pass_on_sink(Some(sink));
    }

    fn pass_on_sink(&self, new: Option<PrintSink>) {
        let mut sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
        *sink = new.or(sink.take());
        if let (Some(device), Some(sink)) = (self.opened(), &*sink) {
            device.redirect_prints(sink.clone());
        }
    }
}

/// Tries the members in turn, with their positions. If all fail, the error is the first of one that opened.
pub fn first_that<T>(members: &[Member], action: impl Fn(usize, &dyn Device) -> Result<T>) -> Result<T> {
    let mut failure = None;
    for (at, member) in members.iter().enumerate() {
        match member.device().map(|device| action(at, device)) {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(error)) => _ = failure.get_or_insert(error),
            Err(_) => {}
        }
    }
    Err(failure.or_else(|| members[0].failure().cloned()).expect("each member has failed"))
}
