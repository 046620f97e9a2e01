//! Trefoil's CPU device. Internal: depend on `trefoil` instead.
