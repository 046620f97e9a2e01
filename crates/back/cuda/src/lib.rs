//! Trefoil's PTX writer and CUDA driver. Internal: depend on `trefoil` instead.
