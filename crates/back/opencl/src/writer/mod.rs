//! Writes kernels as OpenCL C 1.2, which leaves nothing to undefined behaviour.
//!
//! Each value is a variable, and each instruction a statement. Control flow is `goto` within one scope,
//! because regions nest deeper than compilers let brackets nest.

mod access;
mod arithmetic;
mod atomic;
mod control;
mod exchange;
mod function;
mod needs;
mod types;

pub use needs::Needs;

use function::Writer;
use std::collections::BTreeSet;
use trefoil_runtime::Kernel;

/// What the text may use beyond the standard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Attributes that GCC and Clang know.
    Portable,
    /// Also inline PTX, for compute capability 7.0 and later.
    Nvidia,
}

/// What stands before the functions, and is found while they are written.
#[derive(Default)]
struct Preamble {
    /// The types in which memory is accessed.
    accessed_types: BTreeSet<String>,
    /// The definitions of tables.
    tables: Vec<String>,
}

/// The name of the `__kernel` function for the kernel at this position. Profilers show it.
pub fn entry_name(kernel: &Kernel, position: usize) -> String {
    let name = kernel.entry().name.chars().take(48).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    format!("k{position}_entry_{}", name.collect::<String>())
}

/// One program with all the kernels. An array parameter becomes two: a buffer, and an offset in bytes.
pub fn write(kernels: &[Kernel], needs: &Needs, dialect: Dialect) -> String {
    let mut preamble = Preamble::default();
    let mut functions = Vec::new();
    for (position, kernel) in kernels.iter().enumerate() {
        for (id, f) in &kernel.module.functions {
            let writer = Writer::new(f, position, kernel.threads, dialect, &mut preamble);
            let is_entry = std::ptr::eq(f, kernel.entry());
            functions.push(if is_entry {
                writer.entry(&entry_name(kernel, position))
            } else {
                writer.cold(id)
            });
        }
    }

    let pragmas = [
        (needs.unfused.is_some(), "FP_CONTRACT OFF"),
        (needs.doubles.is_some(), "EXTENSION cl_khr_fp64 : enable"),
        (needs.wide_atomics.is_some(), "EXTENSION cl_khr_int64_base_atomics : enable"),
        (needs.wide_atomics.is_some(), "EXTENSION cl_khr_int64_extended_atomics : enable"),
    ];
    let mut head = format!("// Build with: {}\n", needs.build_options());
    head.extend(
        pragmas.iter().filter(|(is_on, _)| *is_on).map(|(_, text)| format!("#pragma OPENCL {text}\n")),
    );
    // One array may be accessed in several types.
    let alias = |ty| format!("typedef {ty} __attribute__((may_alias)) any_{ty};\n");
    head.extend(preamble.accessed_types.iter().map(alias));
    head.extend(preamble.tables);
    format!("{head}\n{}", functions.join("\n"))
}
