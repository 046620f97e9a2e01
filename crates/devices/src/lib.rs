//! Opens Trefoil's devices by name. Internal: depend on `trefoil` instead.
