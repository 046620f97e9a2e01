//! What the code that the macros generate refers to. No part of the interface.

mod call;
mod concurrent;
mod impostor;
mod incoming;
mod overload;
mod programs;
mod witness;

pub use crate::value::{enumeration, pack_variant, unpack_variant};
pub use call::{Call, Elements, ElementsMut, Runnable};
pub use concurrent::ChannelEnd;
pub use core;
pub use impostor::{LastResort, Nominal, TraitReceiver, traits, unclaimed};
pub use incoming::{Incoming, host_function};
pub use overload::{Method, Number, Operands, Operator, Overload, Receiver, Through, number, owner};
pub use programs::{Parameter, Programs, text};
pub use trefoil_macros::a_callee_must_be_marked_as_kernel;
pub use trefoil_runtime::Program;
pub use trefoil_rust::{Comparisons, Field, Type, Variant, syntax};
pub use witness::{
    Builtin, CoreFunction, Found, HasInstance, Host, Kernel, LacksInstance, Never, Of, Parallel, Record,
    Source, kernel_or_core, list, never, option,
};

/// Methods that answer whether a type implements a trait.
///
/// Each is in two traits: one for witnesses whose type does, and one for references to any witness.
/// rustc tries the witness itself before it borrows it.
pub mod probes {
    pub use super::{
        overload::{
            AreNotPrimitive as _, ArePrimitive as _, HasConversion as _, HasOverload as _, IsNumber as _,
            LacksConversion as _,
        },
        witness::{HasEquality as _, HasOrder as _, HasTotalOrder as _, IsValue as _, Otherwise as _},
    };
}
