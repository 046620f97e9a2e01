//! Trefoil's procedural macros. Internal: depend on `trefoil` instead.
