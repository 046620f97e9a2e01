//! Trefoil's math library, written in its IR. Internal: depend on `trefoil` instead.
