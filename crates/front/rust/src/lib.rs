//! Lowers Rust kernels to Trefoil's IR. Internal: depend on `trefoil` instead.
