//! The passes that every back end starts with.

use crate::{Fusion, fuse, separate_carried, simplify, unroll_with_inner_parallel};
use trefoil_ir::Function;

/// Takes a normalised function, and also says what was fused. The result is simplified.
pub fn prepare(function: &Function, fast_math: bool) -> (Function, Vec<Fusion>) {
    prepare_with(function, fast_math, unroll_with_inner_parallel)
}

/// The same, with another way to unroll.
pub fn prepare_with(
    function: &Function,
    fast_math: bool,
    unroll: fn(&Function) -> Function,
) -> (Function, Vec<Fusion>) {
    let mut f = function.clone();
    if fast_math {
        f.make_fast();
    }
    // Unrolling an outer loop may give an inner one constant bounds.
    for _ in 0..2 {
        f = simplify(&unroll(&f));
    }
    let (f, fusions) = fuse(&simplify(&separate_carried(&f)));
    (if fusions.is_empty() { f } else { simplify(&f) }, fusions)
}
