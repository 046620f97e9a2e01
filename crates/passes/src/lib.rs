//! Trefoil's analyses and optimisations. Internal: depend on `trefoil` instead.
