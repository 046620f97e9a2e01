//! LLVM, as a library that is found and loaded at run time, and only when there is something to compile.

mod api;
mod find;
mod module;

pub use api::Api;
pub use find::{LibraryFile, has_llvm, offer_llvm};
pub use module::{Module, Output};

/// The first version whose pointers are opaque, as in the text that `codegen` writes.
const OLDEST_VERSION: u32 = 15;
