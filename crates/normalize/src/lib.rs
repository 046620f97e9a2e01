//! Turns the source form of Trefoil's IR into SSA with reductions. Internal: depend on `trefoil` instead.

mod exits;
mod guard;
mod inline;
mod lengths;
mod locals;
mod reductions;
mod shadow;
mod ssa;

pub use guard::guard_accesses;
use trefoil_ir::{FuncId, Function, Module, Result};
use trefoil_passes::{simplify, unroll};

/// Turns a function of a verified module into the core form.
pub fn normalize(module: &Module, entry: FuncId) -> Result<Function> {
    let f = exits::remove_exits(inline::inline(module, entry)?)?;
    let mut f = simplify(&ssa::promote_variables(&f));
    if locals::is_indexed_by_loop(&f) {
        f = simplify(&unroll(&f));
    }
    if let Some(split) = locals::split_arrays(&f) {
        f = simplify(&ssa::promote_variables(&split));
    }
    let f = simplify(&lengths::carry_lengths(reductions::infer_reductions(f)?));
    locals::check_allocations(&f)?;
    Ok(f)
}
