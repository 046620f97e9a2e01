//! Trefoil's reference interpreter. Internal: depend on `trefoil` instead.
