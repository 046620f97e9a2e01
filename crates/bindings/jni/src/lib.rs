//! The native half of Trefoil's jar. Internal: use the jar instead.
//!
//! A call surveys what the program's object refers to (`survey`), finds or makes the translation for that shape
//! (`program`), runs it (`call`), and turns the outcome into Java's values and exceptions (`make`).

mod call;
mod channel;
mod classes;
mod copy;
mod device;
mod exports;
mod failure;
mod host;
mod identity;
mod jni;
mod kept;
mod make;
mod pace;
mod places;
mod program;
mod survey;
mod upcalls;
