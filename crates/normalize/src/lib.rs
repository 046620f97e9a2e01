//! Turns the source form of Trefoil's IR into SSA with reductions. Internal: depend on `trefoil` instead.
//!
//! This is where `parallel` gets its meaning, for every language at once. [`normalize`] lists the
//! steps, and each has a module.

mod conjunctions;
mod elements;
mod exits;
mod guard;
mod inline;
mod lengths;
mod locals;
mod races;
mod recipe;
mod reductions;
mod repeats;
mod sequential;
mod shadow;
mod sharing;
mod ssa;
mod tasks;
mod uses;

pub use guard::guard_accesses;
use trefoil_ir::{FuncId, Function, Module, Result};
use trefoil_passes::{simplify, simplify_keeping_updates, unroll};

/// Turns a function of a verified module into the core form, or says why its loops cannot be parallel.
///
/// The result is simplified, has no calls, variables or blocks, and takes only the lengths of parameters.
pub fn normalize(module: &Module, entry: FuncId) -> Result<Function> {
    let inlined = tasks::admit_tasks(inline::inline(module, entry)?)?;
    let mut f = ssa::promote_variables(&exits::remove_exits(inlined)?);
    f = conjunctions::nest(&f).unwrap_or(f);

    // Simplifying shows most reductions, but can dissolve one, as in `if u8::MAX >= best`.
    f = reduce(&f).or_else(|refusal| {
        reductions::infer_reductions(repeats::share(&f))
            .and_then(|as_written| reduce(&as_written))
            .map_err(|_| refusal)
    })?;

    f = simplify(&lengths::carry_lengths(races::check_races(f)));
    inline::check_limits(&f)?;
    Ok(f)
}

/// For a function in core form, in which later passes have made the indices of a local array constant.
pub fn split_local_arrays(f: &Function) -> Option<Function> {
    Some(simplify(&ssa::promote_variables(&locals::split_arrays(f)?)))
}

/// Simplifies a function in SSA, and makes all its reductions explicit.
fn reduce(f: &Function) -> Result<Function> {
    let mut f = simplify_keeping_updates(f);
    // Unrolling an outer loop may give an inner one constant bounds, as in a sort.
    for _ in 0..3 {
        if locals::is_indexed_by_loop(&f) {
            f = tidy(&unroll(&f));
        }
    }
    f = locals::split_arrays(&f).map_or(f, |split| tidy(&split));
    locals::check_allocations(&f)?;
    f = elements::reduce_elements(f);
    f = reductions::version_loops(&f).map_or(f, |versioned| tidy(&versioned));
    reductions::infer_reductions(f)
}

/// What follows each step that makes variables or leaves work for the simplifier.
fn tidy(f: &Function) -> Function {
    simplify_keeping_updates(&ssa::promote_variables(f))
}
