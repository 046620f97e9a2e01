//! What back ends make of tasks: functions of their own, or plain code.

mod outline;
mod serial;

pub use outline::{Outlined, TaskFunction, outline};
pub use serial::{serialize, serialize_where};
