//! From a normalised function to LLVM text.

use crate::isa::Isa;
use std::fmt::Display;
use trefoil_ir::Function;

/// The passes that LLVM runs.
pub const PIPELINE: &str = "early-cse";

/// Not written yet: the module is empty, so loading it is an error.
pub fn lower(_: &Function, _: Isa, _: bool, _: &mut dyn FnMut(&str, &dyn Display)) -> String {
    String::new()
}
