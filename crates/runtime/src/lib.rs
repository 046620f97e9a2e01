//! What all of Trefoil's devices share. Internal: depend on `trefoil` instead.
//!
//! A [`Device`] runs a [`Program`] on [`Argument`]s. This crate knows no back end.

mod argument;
mod background;
mod blame;
mod channels;
mod device;
mod disk_cache;
mod driver;
mod dump;
mod fingerprint;
mod helpers;
mod host;
mod host_block;
mod ledger;
pub mod log;
mod memory;
mod observed;
mod pipe;
mod places;
mod prepared;
mod program;
mod site;
mod spec;
mod stack;
mod staging;
mod tir;
pub mod trace;
mod traced;

pub use argument::{Argument, ArrayRef, Results};
pub use background::{Background, refuse_at_exit};
pub use blame::Blame;
pub use channels::{Channels, Given, Recent, lacks_channel};
pub use device::{Device, DeviceState, PrintSink};
pub use disk_cache::DiskCache;
pub use driver::{Address, Driver, Handle, Kernel, Operand, Queue, Resource, Shape};
pub use dump::Dump;
pub use fingerprint::Fingerprint;
pub use helpers::with_helpers;
pub use host::{Copies, HostCall, HostFunction, Slice};
pub use host_block::HostBlock;
pub use ledger::{Ledger, Reservation, Stats};
pub use memory::{Memory, RemoteBlock, Storage};
pub use observed::observed;
pub use pipe::{Item, Pipe, block_for, block_on};
pub use places::{Binding, Bound, Place, PlaceKind};
pub use prepared::Prepared;
pub use program::Program;
pub use site::Site;
pub use spec::Spec;
pub use stack::{with_large_stack, with_large_stack_while};
pub use staging::{Link, Staging};
pub use tir::{listed, read_module};
pub use traced::traced;
