//! The fixed parts of circuits. They know streams of words, and nothing of programs.

pub mod bus;
pub mod cache;
pub mod channel;
pub mod coherent;
pub mod combiner;
pub mod control;
mod directory;
pub mod heads;
pub mod interconnect;
pub mod machine;
pub mod manager;
mod queue;
pub mod reorder;
pub mod sites;
mod stream;
pub mod sum;
mod walk;
pub mod writer;

pub use stream::{Ports, Stream};
