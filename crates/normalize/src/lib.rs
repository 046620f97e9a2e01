//! Turns the source form of Trefoil's IR into SSA with reductions. Internal: depend on `trefoil` instead.

mod guard;
mod inline;

pub use guard::guard_accesses;
use trefoil_ir::{FuncId, Function, Module, Result};

/// Turns a function of a verified module into the core form.
pub fn normalize(module: &Module, entry: FuncId) -> Result<Function> {
    Ok(trefoil_passes::simplify(&inline::inline(module, entry)?))
}
