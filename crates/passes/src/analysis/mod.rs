//! Facts about a function. An analysis reads the IR and never changes it.

mod bounds;
mod byte_ranges;
mod checks;
mod cost;
mod footprint;
mod histograms;
mod lanes;
mod poly;
mod ranges;
mod reach;
mod roots;
mod square_roots;
mod targets;
mod workload;

pub use bounds::{Bounds, Claim, Edge, Side, Terms};
pub use byte_ranges::ByteRanges;
pub use checks::kept_checks;
pub use cost::{is_free, size, work};
pub use footprint::{Footprints, Span};
pub use histograms::histograms;
pub use lanes::{Lanes, Shape};
pub use poly::{Atom, Poly};
pub use ranges::{Range, Ranges};
pub use reach::{Reach, Reaches, Touch, Usage};
pub use roots::Roots;
pub use square_roots::power_of_root;
pub use targets::{access_targets, write_targets};
pub use workload::Workload;
