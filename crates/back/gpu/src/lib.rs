//! Trefoil's GPU lowering, and the device that runs it over any driver. Internal: depend on `trefoil` instead.
