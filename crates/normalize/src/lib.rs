//! Turns the source form of Trefoil's IR into SSA with reductions. Internal: depend on `trefoil` instead.
