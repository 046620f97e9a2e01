//! Gives each rank of `mpi` its part of its machine.

use crate::{gpu::BackEnd, open_spec};
use std::sync::Arc;
use trefoil_ir::Result;
use trefoil_mpi::{Mail, Mpi, Neighbours};
use trefoil_runtime::{Binding, Device, Spec};

pub fn open(spec: &Spec) -> Result<Arc<dyn Device>> {
    // A mistake in the string is reported first, since that is the same on every machine.
    Mpi::own_spec(spec)?;
    Ok(Arc::new(open_rank(spec, trefoil_mpi::join()?)?))
}

/// Opens `mpi` on one rank of any job.
pub fn open_rank(spec: &Spec, mail: Arc<Mail>) -> Result<Mpi> {
    Mpi::open(spec, mail, |own, neighbours| open_spec(&shared_out(own, neighbours)))
}

/// Unless the user has said otherwise, ranks on one machine divide its cores, and take its GPUs in turn.
fn shared_out(own: Spec, Neighbours { earlier, threads }: Neighbours) -> Spec {
    match BackEnd::named(own.kind()).map(BackEnd::count) {
        Some(count @ 2..) => own.or_index(earlier % count),
        None if own.kind() == "cpu" && !Binding::KEYS.iter().any(|key| own.has(key)) => {
            own.or_key("threads", threads)
        }
        _ => own,
    }
}
