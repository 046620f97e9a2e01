//! The last launch of a grid, which serves again while the sizes stay. A time loop of small launches would
//! otherwise spend about as long on planning each as the driver does on starting it.

use crate::{call::Call, code::Code, datum::Datum};
use smallvec::SmallVec;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use trefoil_ir::{Constant, Function, Result, Scalar};
use trefoil_passes::analysis::Workload;

/// The arguments of a kernel, after the hidden ones.
pub type Arguments = SmallVec<[Datum; 32]>;

type Key = SmallVec<[u64; 12]>;

pub struct Reruns {
    /// For each parameter, whether a scalar there has a say in the launch.
    decides: Vec<bool>,
    last: Mutex<Option<Arc<Rerun>>>,
}

/// A launch that runs a whole nest, with neither output nor scratch.
struct Rerun {
    key: Key,
    code: Arc<Code>,
    groups: u32,
    layout: Vec<Constant>,
}

impl Reruns {
    /// The guard takes the nest's parameters.
    pub fn new(nest: &Function, guard: Option<&Function>) -> Self {
        let steering = Workload::steering_params(nest);
        let is_guarded =
            |at: usize| guard.is_some_and(|f| f.uses(f.body).any(|value| value == f.params()[at]));
        let decides = (0..nest.params().len()).map(|at| steering.contains(&at) || is_guarded(at)).collect();
        Self { decides, last: Mutex::default() }
    }

    /// Takes the nest's arguments, and the numbers of the layout.
    pub fn remember(&self, arguments: &[Datum], layout: &[Datum], code: Arc<Code>, groups: u32) {
        let layout = layout.iter().map(Datum::scalar).collect();
        *self.last() = Some(Arc::new(Rerun { key: self.key(arguments).collect(), code, groups, layout }));
    }

    /// Launches as last time, unless these arguments need something else.
    pub fn repeat(&self, call: &mut Call, arguments: &[Datum]) -> Option<Result<()>> {
        let rerun = self.last().clone().filter(|rerun| self.key(arguments).eq(rerun.key.iter().copied()))?;
        let mut all = Arguments::new();
        all.extend(arguments.iter().cloned());
        all.extend(rerun.layout.iter().map(|&number| Datum::Scalar(number)));
        all.extend([(); 2].map(|()| Datum::Array(call.placeholder(Scalar::U64, 0))));
        rerun.code.accepts(&all).then(|| call.launch(&rerun.code, rerun.groups, &all))
    }

    fn key(&self, arguments: &[Datum]) -> impl Iterator<Item = u64> {
        arguments.iter().zip(&self.decides).map(|(argument, &decides)| match argument {
            Datum::Array(view) => 2 * view.bytes() + u64::from(view.is_whole()),
            Datum::Scalar(value) if decides => value.bits(),
            Datum::Scalar(_) => 0,
        })
    }

    fn last(&self) -> MutexGuard<'_, Option<Arc<Rerun>>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
