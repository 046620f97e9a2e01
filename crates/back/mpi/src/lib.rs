//! All ranks of an MPI job, as one device. Internal: depend on `trefoil` instead.
//!
//! Each rank replays a call's envelope, and runs its share of each nest on a device of its own. All ranks work out
//! what every rank reaches, and keep the same directory of which bytes are right where. So nobody asks for anything:
//! each knows what to send, and what to wait for.

mod array;
mod call;
mod channel;
mod device;
mod directory;
mod group;
mod letter;
mod mail;
mod merge;
mod nest;
#[cfg(feature = "system")]
mod system;

pub use device::{Mpi, Neighbours};
pub use mail::{Mail, Wire};

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use trefoil_ir::Result;

/// Whether this build links to an MPI.
pub const HAS_SYSTEM: bool = cfg!(feature = "system");

/// This process's way to the other ranks. Without `mpiexec` it is the only one.
pub fn join() -> Result<Arc<Mail>> {
    #[cfg(feature = "system")]
    return system::join();
    #[cfg(not(feature = "system"))]
    Err(trefoil_ir::Error::Unavailable(
        "this build of Trefoil has no MPI; install one (Debian: `apt install mpich libmpich-dev libclang-dev`), \
         and build with the Cargo feature `mpi`"
            .into(),
    ))
}

/// Undoes what loading MPI's library has done to signals, for a process that handles them itself, as a JVM does.
pub fn give_signals_back() {
    #[cfg(feature = "system")]
    system::give_signals_back();
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
