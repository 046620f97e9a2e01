//! Lowers Java class files to Trefoil's IR. Internal: use Trefoil's jar instead.
//!
//! [`lower()`] runs a method's bytecode on symbolic values, for a heap of a given [`Shape`], and inlines all
//! calls. Objects dissolve into their fields on the way. This crate never meets a JVM.

mod class;
pub mod descriptor;
mod flow;
mod lower;
mod output;
mod shape;
mod standalone;

pub use class::{Class, Invocation, Lambda, Library, Loader, Member, Method};
pub use lower::{CHANNEL, ENSEMBLE, Job, Statics, lower};
pub use output::{Call, Fault, HostMethod, Output, Outputs, Passed};
pub use shape::{
    Channel, Content, Elements, Entry, Held, Holder, Layout, Length, Needs, Object, Pool, Shape, Span,
};
pub use standalone::Standalone;
