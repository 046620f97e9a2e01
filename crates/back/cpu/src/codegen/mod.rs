//! From a normalised function to LLVM text, with explicit vectors.
//!
//! The envelope is compiled as well as the kernels, so a call never comes back to an interpreter.
//! Each innermost parallel loop runs a *gang* of iterations at a time, one in each lane.

mod access;
mod accumulate;
mod allocate;
mod arithmetic;
mod branch;
mod census;
mod convert;
mod divide;
mod fault;
mod function;
mod gang;
mod interleave;
mod parallel;
mod reduce;
mod register;
mod remarks;
mod repeat;
mod schedule;
mod writer;

use crate::{isa::Isa, tasks::Request};
use function::{Lowering, Numbers, Role};
use std::fmt::Display;
use trefoil_ir::{Function, Module};
use trefoil_passes::{
    Fusion, expand_math, hoist_checks, prepare, simplify, split, tile, unflatten, unroll, widen,
};
use trefoil_runtime::Site;
use writer::Globals;

/// The passes that LLVM runs. The code is already optimised, so they only tidy what lowering left.
pub const PIPELINE: &str = "function(sroa,early-cse,simplifycfg,loop-mssa(licm),adce)";

/// The rows of a tile.
const TILE_ROWS: usize = 4;

/// With fewer operations, handing a part to another thread takes longer than running it.
const GRAIN: f64 = 200_000.0;

/// Receives a file's name and each stage of the program.
type Dump<'a> = &'a mut dyn FnMut(&str, &dyn Display);

/// Makes the text of a module that exports [`ENTRY`](crate::abi::ENTRY).
pub fn lower(function: &Function, isa: Isa, fast_math: bool, dump: Dump) -> String {
    let numbers = Numbers {
        sites: Site::all(function).into_iter().zip(0..).collect(),
        requests: Request::all(function).into_iter().zip(0..).collect(),
    };
    let (module, _) = optimize(function, fast_math, dump);
    let (mut globals, mut text) = (Globals::default(), String::new());
    for (id, f) in &module.functions {
        let role = match f.cold {
            _ if id.as_u32() as usize == module.functions.len() - 1 => Role::Entry,
            true => Role::Cold(id),
            false => Role::Kernel(id),
        };
        text += &Lowering::new(f, isa, &numbers, &mut globals).finish(role);
    }
    format!("{text}{globals}")
}

/// What is fused, vectorised and left checked, in sentences.
pub fn explain(function: &Function, isa: Isa, fast_math: bool) -> Vec<String> {
    let (module, fusions) = optimize(function, fast_math, &mut |_, _| ());
    fusions.iter().map(Fusion::to_string).chain(remarks::remarks(&module, isa)).collect()
}

/// The cold functions, the kernels, and last the envelope.
fn optimize(function: &Function, fast_math: bool, dump: Dump) -> (Module, Vec<Fusion>) {
    let ((mut f, fusions), mut module) = (prepare(function, fast_math), Module::default());
    f = simplify(&unflatten(&f));
    f = simplify(&widen(&f));
    f = simplify(&tile(&f, TILE_ROWS));
    f = simplify(&hoist_checks(&f));
    dump("optimized.tir", &f);
    f = simplify(&expand_math(&f, &mut module));
    f = simplify(&unroll(&f));
    let envelope = split(&f, &mut module, GRAIN);
    module.functions.push(envelope);
    module.functions.values_mut().for_each(|f| *f = simplify(f));
    dump("split.tir", &module);
    (module, fusions)
}
