//! The native half of Trefoil's jar. Internal: use the jar instead.
//!
//! A call [surveys](survey) what the program's object refers to, finds or makes the [translation](program) for
//! that shape, [runs](call) it, and turns the outcome into Java's [values](make) and exceptions.

mod call;
mod classes;
mod copy;
mod device;
mod exports;
mod failure;
mod identity;
mod jni;
mod kept;
mod make;
mod program;
mod survey;
mod upcalls;
