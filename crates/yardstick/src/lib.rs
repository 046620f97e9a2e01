//! Trefoil's benchmark workloads.
