//! The language of kernels. Each kernel runs on every device, and must do what the plain function does.
#![forbid(unsafe_code)]
#![allow(
    clippy::needless_range_loop,
    clippy::type_complexity,
    reason = "kernels are written in many ways here"
)]

#[macro_use]
mod harness;

mod calls;
mod channels;
mod comparisons;
mod compiling;
mod control;
mod data;
mod faults;
mod generics;
mod iterators;
#[path = "../lineup/mod.rs"]
mod lineup;
mod messages;
mod methods;
mod numbers;
mod patterns;
mod placement;
mod programs;
mod references;
mod refused;
mod slices;
mod tasks;
