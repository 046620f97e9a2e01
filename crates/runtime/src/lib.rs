//! What all of Trefoil's devices share. Internal: depend on `trefoil` instead.
