//! The language of kernels. Each kernel runs on every device, and must do what the plain function does.

#[macro_use]
mod harness;

mod basics;
