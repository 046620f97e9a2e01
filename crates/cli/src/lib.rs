//! Trefoil's command line.
