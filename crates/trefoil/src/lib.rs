//! Runs plain Rust functions on all cores and vector lanes.
//!
//! Mark a function with [`#[kernel]`](kernel), and its independent loops with [`parallel`]. It stays
//! an ordinary function, and can also run on a [`Device`].
//!
//! ```
//! use trefoil::{Device, kernel, parallel};
//!
//! #[kernel]
//! fn square(x: &[f32], out: &mut [f32]) {
//!     for i in parallel(0..out.len()) {
//!         out[i] = x[i] * x[i];
//!     }
//! }
//!
//! #[kernel]
//! fn norm(x: &[f32]) -> f32 {
//!     let mut squares = vec![0.0; x.len()];
//!     square(x, &mut squares);
//!     let mut sum = 0.0;
//!     for i in parallel(0..x.len()) {
//!         sum += squares[i];
//!     }
//!     f32::sqrt(sum)
//! }
//!
//! fn main() -> trefoil::Result<()> {
//!     let x = vec![3.0, 4.0];
//!     assert_eq!(norm(&x), 5.0);                  // still a plain function
//!
//!     let device = Device::open("auto")?;
//!     assert_eq!(norm::run(&device, &x)?, 5.0);   // host data, copied as needed
//!
//!     let input = device.upload(&x)?;             // Buffer<f32>, stays on the device
//!     let mut out = device.zeros::<f32>(2)?;
//!     square::run(&device, &input, &mut out)?;
//!     assert_eq!(out.to_vec()?, [9.0, 16.0]);
//!
//!     println!("{}", norm::ir()?);                // the IR, as text
//!     Ok(())
//! }
//! ```
//!
//! If you would rather not write loops, build the computation from whole arrays: see [`Array`].

mod array;
mod buffer;
mod channels;
mod device;
mod error;
mod number;
mod place;
mod scopes;
mod stats;
mod value;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

pub use array::{Array, Edge, Element, Evaluation, Scan, Span};
pub use buffer::{Buffer, BufferSlice, BufferSliceMut};
pub use channels::{Received, Receiver, Sender, channel};
pub use device::Device;
pub use error::{Error, Location, Result};
pub use number::{Float, Int};
pub use place::{Place, PlaceKind};
pub use scopes::{Scope, scope};
pub use stats::Stats;
pub use trefoil_macros::Value;
pub use value::Value;

/// Lets a function run on a [`Device`], or lets kernels use the methods or the operator of an `impl`.
///
/// The function stays as it is. Beside it stands a type of the same name, with two functions:
///
/// - `name::run(&device, arguments..) -> Result<T>` runs it, and returns what it returns. A slice
///   parameter takes a reference to a slice, a `Vec`, an array, a [`Buffer`] or a range of one.
///   A generic kernel is `name::run::<T>(..)`.
/// - `name::ir() -> Result<String>` gives its IR as text.
///
/// `#[kernel(fast_math)]` lets the function and its callees fuse, reorder and approximate floats.
/// `#[kernel(instances = 5)]` gives a [task](scope()) that calls it five accelerators on an FPGA.
///
/// ```
/// use trefoil::{Device, Value, kernel, parallel};
///
/// #[derive(Clone, Copy, Value)]
/// struct Point {
///     x: f32,
///     y: f32,
/// }
///
/// #[kernel]
/// impl Point {
///     fn length(self) -> f32 {
///         self.x.hypot(self.y)
///     }
/// }
///
/// #[kernel]
/// fn farthest(points: &[Point]) -> f32 {
///     parallel(points).map(|point| point.length()).fold(0.0, f32::max)
/// }
///
/// let points = [Point { x: 3.0, y: 4.0 }, Point { x: 1.0, y: 1.0 }];
/// assert_eq!(farthest::run(&Device::open("interp")?, &points)?, 5.0);
/// # Ok::<(), trefoil::Error>(())
/// ```
///
/// The type clashes with a module of the same name, so `mod blur; use blur::blur;` does not compile.
/// Write `blur::blur::run(..)`, or rename one of them. `docs/rust.md` lists all that a kernel may use.
pub use trefoil_macros::kernel;

/// Lets kernels call or spawn a function that runs on the host, and so may be any Rust at all.
///
/// It takes what `run` takes, and returns a [`Value`]. Its panic is a fault at the line of the call. It cannot be called in
/// a parallel loop.
///
/// ```
/// #[trefoil::host]
/// fn sort(values: &mut [i32]) {
///     values.sort_unstable();
/// }
///
/// #[trefoil::kernel]
/// fn median(values: &mut [i32]) -> i32 {
///     sort(values);
///     values[values.len() / 2]
/// }
///
/// assert_eq!(median::run(&trefoil::Device::open("interp")?, &mut [9, 1, 5])?, 5);
/// # Ok::<(), trefoil::Error>(())
/// ```
pub use trefoil_macros::host;

/// Promises that no iteration over `items` touches what another writes, reductions aside.
///
/// A device may then run the iterations in any order, or at once. In a plain call this is just
/// `items.into_iter()`. Adapters may stand inside or outside: `parallel(0..n).step_by(2)`.
#[inline]
pub fn parallel<I: IntoIterator>(items: I) -> I::IntoIter {
    items.into_iter()
}

/// Kernels find `parallel` as they find each other, whatever it is imported as.
#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum parallel {}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum scope {}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum channel {}

impl parallel {
    #[doc(hidden)]
    pub fn __twin<I: IntoIterator>(items: I) -> (I::IntoIter, __private::Parallel) {
        (parallel(items), __private::Parallel)
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/arrays.md")]
struct Arrays;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/tasks.md")]
struct Tasks;
