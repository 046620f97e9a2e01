//! The methods that only pick elements. They are index arithmetic, and copy nothing.

use super::{Array, Element, constant};
use crate::Int;
use smallvec::SmallVec;
use std::{
    borrow::Borrow,
    ops::{self, Bound, RangeBounds},
};
use trefoil_array::Expr;

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Edge<T> {
    /// The nearest element.
    Clamp,
    /// The elements of the other end.
    Wrap,
    /// This value.
    Constant(T),
}

impl<T: Element> Edge<T> {
    fn inner(self) -> trefoil_array::Edge {
        match self {
            Self::Clamp => trefoil_array::Edge::Clamp,
            Self::Wrap => trefoil_array::Edge::Wrap,
            Self::Constant(value) => trefoil_array::Edge::Constant(constant(value)),
        }
    }
}

/// Positions along an axis, for [`Array::section`]. Any range converts into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(trefoil_array::Span);

impl Span {
    /// All positions in `range`.
    pub fn new(range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => Some(last.saturating_add(1)),
            Bound::Excluded(&end) => Some(end),
            Bound::Unbounded => None,
        };
        Self(trefoil_array::Span { start, end, step: 1 })
    }

    /// Only every `step`th position. A negative step starts at the range's last position, and goes down.
    #[must_use]
    pub fn step(self, step: isize) -> Self {
        Self(trefoil_array::Span { step, ..self.0 })
    }
}

macro_rules! span_from {
    ($($range:ty),*) => {$(
        impl From<$range> for Span {
            fn from(range: $range) -> Self {
                Self::new(range)
            }
        }
    )*};
}

span_from!(
    ops::Range<usize>,
    ops::RangeInclusive<usize>,
    ops::RangeFrom<usize>,
    ops::RangeTo<usize>,
    ops::RangeToInclusive<usize>,
    ops::RangeFull
);

impl<T: Element> Array<T> {
    /// The same elements, row by row, in another shape.
    #[track_caller]
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Self {
        self.then(|expr, origin| expr.reshape(origin, shape.as_ref()))
    }

    /// Repeats the array along its axes of extent 1, and along new axes in front.
    #[track_caller]
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Self {
        self.then(|expr, origin| expr.broadcast(origin, shape.as_ref()))
    }

    /// The array with its axes in the opposite order.
    #[track_caller]
    pub fn transpose(&self) -> Self {
        self.then(Expr::transpose)
    }

    /// The array whose axis `n` is this one's axis `axes[n]`.
    #[track_caller]
    pub fn permute(&self, axes: impl AsRef<[usize]>) -> Self {
        self.then(|expr, origin| expr.permute(origin, axes.as_ref()))
    }

    /// The elements within a range or a [`Span`] on each axis. A range that leaves its axis is a mistake.
    ///
    /// ```
    /// # use trefoil::{Array, Device, Span};
    /// # let device = Device::open("interp")?;
    /// let grid = Array::<i32>::range(12).reshape([3, 4]);
    /// assert_eq!(grid.section([1..3, 0..2]).to_vec(&device)?, [4, 5, 8, 9]);
    /// assert_eq!(grid.section([Span::new(..1), Span::new(..).step(-2)]).to_vec(&device)?, [3, 1]);
    /// # Ok::<(), trefoil::Error>(())
    /// ```
    #[track_caller]
    pub fn section(&self, spans: impl IntoIterator<Item: Into<Span>>) -> Self {
        let spans: SmallVec<[_; 4]> = spans.into_iter().map(|span| span.into().0).collect();
        self.then(|expr, origin| expr.section(origin, &spans))
    }

    /// A [`section`](Self::section) of one axis, with all of the others.
    #[track_caller]
    pub fn section_axis(&self, axis: usize, span: impl Into<Span>) -> Self {
        self.then(|expr, origin| expr.section_axis(origin, axis, span.into().0))
    }

    /// The elements in the opposite order along an axis.
    #[track_caller]
    pub fn reverse(&self, axis: usize) -> Self {
        self.then(|expr, origin| expr.reverse(origin, axis))
    }

    /// Moves the elements up each axis: element `i` of the result is element `i - offset`.
    #[track_caller]
    pub fn shift(&self, offsets: impl AsRef<[isize]>, edge: Edge<T>) -> Self {
        self.then(|expr, origin| expr.shift(origin, offsets.as_ref(), edge.inner()))
    }

    /// Adds so many elements before and after each axis.
    #[track_caller]
    pub fn pad(&self, widths: impl AsRef<[(usize, usize)]>, edge: Edge<T>) -> Self {
        let widths: SmallVec<[[usize; 2]; 4]> = widths.as_ref().iter().map(|&pair| pair.into()).collect();
        self.then(|expr, origin| expr.pad(origin, &widths, edge.inner()))
    }

    /// Repeats each element so many times along each axis: `[1, 2]` stretched by 2 is `[1, 1, 2, 2]`.
    #[track_caller]
    pub fn stretch(&self, factors: impl AsRef<[usize]>) -> Self {
        self.then(|expr, origin| expr.stretch(origin, factors.as_ref()))
    }

    /// The arrays one after another along an axis. Their other extents must be equal.
    #[track_caller]
    pub fn concat(axis: usize, parts: impl IntoIterator<Item: Borrow<Self>>) -> Self {
        let parts: Vec<_> = parts.into_iter().collect();
        let exprs = parts.iter().map(|part| &part.borrow().expr);
        Self::from_all(exprs, |parts, origin| Expr::concat(origin, axis, parts))
    }

    /// [`gather_axis`](Self::gather_axis) along the first axis.
    #[track_caller]
    pub fn gather<I: Int>(&self, positions: &Array<I>) -> Self {
        self.gather_axis(0, positions)
    }

    /// The elements at `positions` along an axis, whose place the axes of `positions` take.
    /// A position outside the axis, a negative one too, is an [`Error::Fault`](crate::Error::Fault).
    #[track_caller]
    pub fn gather_axis<I: Int>(&self, axis: usize, positions: &Array<I>) -> Self {
        Self::from_all([&self.expr, &positions.expr], |both, origin| both[0].gather(origin, axis, both[1]))
    }
}
