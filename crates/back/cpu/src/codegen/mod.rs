//! From a normalised function to LLVM text, with explicit vectors.
//!
//! The envelope is compiled as well as the kernels, so a call never comes back to an interpreter.
//! Each innermost parallel loop runs a *gang* of iterations at a time, one in each lane.

mod access;
mod accumulate;
mod allocate;
mod arithmetic;
mod branch;
mod bytes;
mod census;
mod convert;
mod divide;
mod estimate;
mod fault;
mod function;
mod gang;
mod interleave;
mod parallel;
mod reduce;
mod register;
mod remarks;
mod repeat;
mod scattered;
mod schedule;
mod search;
mod stream;
mod writer;

use crate::{isa::Isa, tasks::Request};
use function::{Lowering, Numbers, Role};
use std::fmt::Display;
use trefoil_ir::{FuncId, Function, Module, Scalar};
use trefoil_passes::{
    Blocking, Fusion, analysis::Roots, contract, expand_math, halve_sums, hasten, hoist_checks,
    hoist_elements, pack, prepare, share_sums, shorten, simplify, split, tile, unflatten, unroll,
    widen_unless_short,
};
use trefoil_runtime::Site;
use writer::{Globals, Writer};

/// The passes that LLVM runs. The code is already optimised, so they only tidy what lowering left.
pub const PIPELINE: &str = "function(sroa,early-cse,simplifycfg,loop-mssa(licm),adce)";

/// The rows of a tile.
const TILE_ROWS: usize = 4;

/// With fewer operations, handing a part to another thread takes longer than running it.
const GRAIN: f64 = 200_000.0;

/// Receives a file's name and each stage of the program.
type Dump<'a> = &'a mut dyn FnMut(&str, &dyn Display);

/// Makes the text of a module that exports [`ENTRY`](crate::abi::ENTRY).
/// It is shaped for `isa`, and uses instructions of `target`.
pub fn lower(function: &Function, [isa, target]: [Isa; 2], fast_math: bool, dump: Dump) -> String {
    let numbers = Numbers {
        sites: Site::all(function).into_iter().zip(0..).collect(),
        requests: Request::all(function).into_iter().zip(0..).collect(),
    };
    let (module, _) = optimize(function, isa, fast_math, dump);
    let (mut globals, mut text) = (Globals::default(), String::new());
    for (id, f) in &module.functions {
        let role = match f.cold {
            _ if id.as_u32() as usize == module.functions.len() - 1 => Role::Entry,
            true => Role::Cold(id),
            false => Role::Kernel(id),
        };
        text += &Lowering::new(f, roots(&module, id), Writer::new(isa, target, &mut globals), &numbers)
            .finish(role);
    }
    format!("{text}{globals}")
}

/// What is fused, vectorised and left checked, in sentences.
pub fn explain(function: &Function, isa: Isa, fast_math: bool) -> Vec<String> {
    let (module, fusions) = optimize(function, isa, fast_math, &mut |_, _| ());
    fusions.iter().map(Fusion::to_string).chain(remarks::remarks(&module, isa)).collect()
}

/// The cold functions, the kernels, and last the envelope.
fn optimize(function: &Function, isa: Isa, fast_math: bool, dump: Dump) -> (Module, Vec<Fusion>) {
    let ((mut f, fusions), mut module) = (prepare(function, fast_math), Module::default());
    f = simplify(&unflatten(&f));
    f = pack(&f, blocking(isa)).map_or(f, |f| simplify(&f));
    f = simplify(&widen_unless_short(&f));
    let tiled = tile(&f, TILE_ROWS).map(|f| simplify(&f));
    f = simplify(&hoist_checks(tiled.as_ref().unwrap_or(&f)));
    f = simplify(&hoist_elements(&f));
    f = shorten(&f).map_or(f, |f| simplify(&f));
    // Both give the processor several sums to work on at once.
    f = match tiled {
        Some(_) => hasten(&share_sums(&f, Scalar::I64).map_or(f, |f| simplify(&f))),
        None => halve_sums(&f).unwrap_or(f),
    };
    dump("optimized.tir", &f);
    f = simplify(&expand_math(&f, &mut module));
    f = simplify(&unroll(&f));
    // The baseline of x86-64 would call a function for each fused operation.
    if isa != Isa::Sse2 {
        f = contract(&f, &|_| false).unwrap_or(f);
    }
    let envelope = split(&f, &mut module, GRAIN);
    module.functions.push(envelope);
    module.functions.values_mut().for_each(|f| *f = simplify(f));
    dump("split.tir", &module);
    (module, fusions)
}

fn roots(module: &Module, id: FuncId) -> Roots {
    let (last, envelope) = module.functions.iter().next_back().expect("there is an envelope");
    if id == last { Roots::new(envelope) } else { Roots::of_kernel(module, id, envelope) }
}

fn blocking(isa: Isa) -> Blocking {
    // Enough sums to keep the multipliers busy, beside the registers for their operands.
    let (rows, vectors) = match isa {
        Isa::Avx512 => (8, 2),
        Isa::Avx2 | Isa::Sse2 => (6, 2),
        Isa::Neon => (6, 4),
    };
    // A panel fits a first-level cache, and with the running values the stack.
    Blocking {
        rows,
        row_bytes: vectors * u64::from(isa.vector_bytes()),
        cache_bytes: 32 << 10,
        min_terms: [24, 1 << 13],
    }
}
