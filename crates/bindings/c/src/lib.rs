//! Trefoil's C library. `include/trefoil.h` is generated from these comments and signatures.
//!
//! Every function is unsafe in the same way: a pointer that is not null must be what its comment says.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc, clippy::upper_case_acronyms)]

mod array;
mod boundary;
mod buffer;
mod data;
mod device;
mod enums;
mod float_mode;
mod program;
mod status;
