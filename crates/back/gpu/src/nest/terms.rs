//! Stored terms. Where iterations are heavy, or threads do not meet them in the fixed order, a kernel
//! stores the terms, and a second one reduces them.

use super::{emit::Arithmetic, reduction::Reduction};
use trefoil_ir::{Builder, Function, Scalar, Type, Value};

/// The index, in units of its own type, of the term for one of the reducers' positions.
pub fn term_index(
    b: &mut Builder,
    reduction: &Reduction,
    at: usize,
    [position, positions]: [Value; 2],
) -> Value {
    b.mul_add(positions, at as u64 * Scalar::U64.bytes() / reduction.terms[at].bytes(), position)
}

/// The nest that takes a count of iterations and their stored terms, and reduces those as `nest` would.
pub fn reducer(nest: &Function, reduction: &Reduction) -> Function {
    let parallel = &nest[*nest[nest.body].insts.last().expect("a nest ends with its loop")];
    let mut b = Builder::new(format!("{}.terms", nest.name), nest.loc.clone());
    let (count, words) = (b.param(Scalar::U64, false), b.param(Type::Array(Scalar::U64), false));
    let reducers: Vec<_> = reduction.parts.iter().map(|part| part.reducer).collect();
    let initial: Vec<Value> = reduction.terms.iter().map(|&ty| b.int(ty, 0)).collect();
    let first = b.literal(0u64);
    b.fast = parallel.fast;
    let results = b.parallel([first, count], &reducers, &initial, |b, position| {
        let load = |(at, &ty): (usize, &Scalar)| {
            let index = term_index(b, reduction, at, [position, count]);
            b.load(ty, words, index)
        };
        reduction.terms.iter().enumerate().map(load).collect()
    });
    b.finish(&results)
}
