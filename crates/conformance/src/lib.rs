//! The tests that every Trefoil device must pass.

pub mod accuracy;
