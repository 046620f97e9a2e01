//! Analyses and optimisations that all of Trefoil's back ends share. Internal: depend on `trefoil`.
//!
//! A pass reads one function and makes another, with the same results, faults and prints.

pub mod analysis;
mod carried;
mod contract;
mod dead;
mod elements;
mod equal_sums;
mod fuse;
mod hoist;
mod jam;
mod long_sums;
mod math;
mod peel;
mod plan;
mod prepare;
pub mod reduce;
mod shorten;
mod simplify;
mod soft;
mod split;
pub mod tasks;
mod tile;
mod unflatten;
mod unroll;
mod widen;

pub use carried::separate_carried;
pub use contract::contract;
pub use dead::deciding_faults;
pub use elements::hoist_elements;
pub use equal_sums::share_sums;
pub use fuse::{Fusion, fuse};
pub use hoist::{Interior, ahead_of, hoist_checks, iteration};
pub use jam::{Jam, Weave};
pub use long_sums::halve_sums;
pub use math::{expand_math, expand_math_where};
pub use peel::peel;
pub use plan::plan_text;
pub use prepare::{prepare, prepare_with};
pub use shorten::shorten;
pub use simplify::{simplify, simplify_keeping_updates};
pub use soft::{floats_as_bits, soften_floats};
pub use split::split;
pub use tile::{Blocking, hasten, pack, tile};
pub use unflatten::{Rectangle, unflatten};
pub use unroll::{unroll, unroll_sparingly, unroll_these, unroll_with_inner_parallel};
pub use widen::{widen, widen_unless_short};
