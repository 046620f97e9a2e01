//! The system's MPI as a [`Wire`].
#![allow(unsafe_code)]

use crate::{Mail, Wire, lock};
use mpi::{
    Threading,
    attribute::CommAttribute,
    environment::{self, Universe},
    topology::{AnyCommunicator, SimpleCommunicator},
    traits::{Communicator, Destination, MatchedReceiveVec, Source},
};
use std::sync::{Arc, Mutex, OnceLock};
use trefoil_ir::{Error, Result};

static JOB: OnceLock<Result<Job>> = OnceLock::new();

struct Job {
    mail: Arc<Mail>,
    wire: Arc<System>,
    /// A forked child inherits the hook for the exit, but is no rank.
    process: u32,
}

struct System {
    place: (usize, usize),
    /// It is taken when the process ends.
    handles: Mutex<Option<Handles>>,
}

struct Handles {
    /// A copy of the world, so that the user's own messages never meet Trefoil's.
    world: SimpleCommunicator,
    /// Dropping it finalises MPI. There is none if the user has initialised that.
    _universe: Option<Universe>,
}

// SAFETY: at the level `Serialized` any thread may call MPI, one at a time, and the mutex sees to that.
unsafe impl Send for Handles {}

/// `MPI_Finalize` first drops the attributes of `MPI_COMM_SELF`, while MPI still works.
#[derive(Clone)]
struct Farewell;

impl CommAttribute for Farewell {}

impl Drop for Farewell {
    fn drop(&mut self) {
        leave();
    }
}

pub fn join() -> Result<Arc<Mail>> {
    JOB.get_or_init(start).as_ref().map(|job| job.mail.clone()).map_err(Error::clone)
}

/// Many MPIs link to UCX, which takes these signals as it is loaded.
pub fn give_signals_back() {
    // SAFETY: the name ends with a zero.
    let function = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"ucs_debug_disable_signal".as_ptr()) };
    // SAFETY: `ucs/debug/debug.h` declares it so. It restores the handler that was there before.
    let restore =
        unsafe { std::mem::transmute::<*mut libc::c_void, Option<extern "C" fn(libc::c_int)>>(function) };
    if let Some(restore) = restore {
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGHUP]
            .into_iter()
            .for_each(|signal| restore(signal));
    }
}

fn start() -> Result<Job> {
    if environment::is_finalized() {
        return Err(Error::Unavailable("this program has finalised MPI already".into()));
    }
    let universe = mpi::initialize_with_threading(Threading::Serialized).map(|(universe, _)| universe);
    if environment::threading_support() < Threading::Serialized {
        return Err(Error::Unavailable(
            "MPI must be initialised with `MPI_THREAD_SERIALIZED` or more".into(),
        ));
    }
    // The user finalises MPI before the process ends.
    if universe.is_none() {
        SimpleCommunicator::self_comm().set_attr(Farewell);
    }
    let world = SimpleCommunicator::world().duplicate();
    let place = (world.rank() as usize, world.size() as usize);
    let wire = Arc::new(System { place, handles: Mutex::new(Some(Handles { world, _universe: universe })) });
    // SAFETY: the hook is a plain function.
    unsafe { libc::atexit(leave) };
    Ok(Job { mail: Mail::new(wire.clone()), wire, process: std::process::id() })
}

/// `MPI_Finalize` waits for all ranks, so those that still wait for this one must hear that it has ended.
extern "C" fn leave() {
    let Some(Ok(job)) = JOB.get().filter(|_| !environment::is_finalized()) else { return };
    if job.process == std::process::id() {
        job.mail.leave();
        lock(&job.wire.handles).take();
    }
}

impl Wire for System {
    fn place(&self) -> (usize, usize) {
        self.place
    }

    fn send(&self, to: usize, bytes: &[u8], meanwhile: &mut dyn FnMut()) {
        mpi::request::scope(|scope| {
            let start =
                |handles: &Handles| handles.world.process_at_rank(to as i32).immediate_send(scope, bytes);
            let mut request = lock(&self.handles).as_ref().map(start);
            while let Some(pending) = request {
                let turn = lock(&self.handles);
                request = pending.test().err();
                drop(turn);
                request.iter().for_each(|_| meanwhile());
            }
        });
    }

    fn poll(&self) -> Option<(usize, Vec<u8>)> {
        let handles = lock(&self.handles);
        let (bytes, status) =
            handles.as_ref()?.world.any_process().immediate_matched_probe()?.matched_receive_vec();
        Some((status.source_rank() as usize, bytes))
    }
}
