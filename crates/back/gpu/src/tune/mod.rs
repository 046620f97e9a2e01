//! Turns a function in thread form into the kernel that a driver prints, and the host's share of it.
//!
//! Copying a function is most of a pass's time, so one that finds nothing to do gives `None`.

mod approximate;
mod bounds;
mod choices;
mod counted;
mod divide;
mod exits;
mod lengths;
mod merge;
mod multiples;
mod narrow;
mod neighbours;
mod prologue;
mod races;
#[cfg(test)]
mod tests;
mod uniform;
mod unroll;

use trefoil_ir::{Function, InstData, Module, Op, Scalar};
use trefoil_passes::{contract, expand_math_where, separate_carried, share_sums, simplify};
use trefoil_runtime::{Kernel, Shape};
use uniform::Uniform;

/// An array is *short* if it has fewer bytes than this. Every byte offset then fits an `i32`.
pub const SHORT_BYTES: u64 = 1 << 31;

/// What the host tests before it launches a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Assumed {
    /// Every array argument has fewer than [`SHORT_BYTES`] bytes.
    pub short_arrays: bool,
    /// The arguments meet the kernel's demands. Without this it makes none.
    pub aligned: bool,
}

/// A scalar's value, or an array's address, must be a multiple of a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    /// The position among the parameters of the function that was tuned.
    pub param: usize,
    pub multiple: u64,
}

pub struct Tuned {
    pub kernel: Kernel,
    /// Pure. From the function's parameters to the kernel's, both without the first two.
    pub prologue: Function,
    pub demands: Vec<Demand>,
}

/// `f` is in thread form, and may also have `Math` and `Len`. It needs a large stack.
pub fn tune(f: &Function, threads: u32, shape: Shape, assumed: Assumed) -> Tuned {
    let mut module = Module::default();
    let f = simplify(lengths::carry(f).as_ref().unwrap_or(f));
    let f = bounds::state(&f, threads, assumed.short_arrays);
    let f = arithmetic(f, shape, &mut module);
    // A processor's compiler makes vectors of plain loops, and of plain indices.
    let (f, demands) = if shape.group_threads > 1 { accesses(f, assumed) } else { (f, Vec::new()) };
    let (prologue, entry) = prologue::separate(&simplify(&bounds::forget(&f, threads)));
    module.functions.push(entry);
    Tuned { kernel: Kernel { module, threads }, prologue, demands }
}

/// Chooses the instructions, and the shape of branches. Cold functions go to `module`.
fn arithmetic(f: Function, shape: Shape, module: &mut Module) -> Function {
    let f = approximate::estimate(&f, shape.approximates).unwrap_or(f);
    let f = expand_math(&f, module).unwrap_or(f);
    let stops_early = |inst: &InstData| inst.op.is_loop() && !f.runs_every_trip(inst);
    let f = if has(&f, stops_early) { separate_carried(&f) } else { f };
    let f = simplify(&choices::speculate(&f).unwrap_or(f));
    let f = races::load_once(&f).unwrap_or(f);
    let f = choices::tabulate(&f).unwrap_or(f);
    let uniform = Uniform::new(&f);
    let f = contract(&f, &|product| uniform.has(&f, product)).unwrap_or(f);
    let f = exits::leave_early(&f).unwrap_or(f);
    simplify(&divide::cheapen(&f, shape.approximates).unwrap_or(f))
}

/// Leaves to the host the math functions that it can compute.
fn expand_math(f: &Function, module: &mut Module) -> Option<Function> {
    let uniform = has(f, |inst| matches!(inst.op, Op::Math(_))).then(|| Uniform::new(f))?;
    Some(expand_math_where(f, module, &|result| !uniform.has(f, result)))
}

/// Makes accesses few and wide, and their addresses cheap.
fn accesses(f: Function, assumed: Assumed) -> (Function, Vec<Demand>) {
    let f = counted::count_trips(&f).map_or(f, |f| simplify(&f));
    let f = unroll::unroll(&f).map_or(f, |f| simplify(&f));
    let f = simplify(&narrow::narrow(&f, assumed.short_arrays));
    merge::merge(&share_sums(&f, Scalar::I32).map_or(f, |f| simplify(&f)), assumed.aligned)
}

/// Whether any instruction passes the test.
fn has(f: &Function, test: impl Fn(&InstData) -> bool) -> bool {
    f.walk(f.body).any(|inst| test(&f[inst]))
}
