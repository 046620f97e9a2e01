//! Trefoil's OpenCL C writer and OpenCL driver. Internal: depend on `trefoil` instead.
