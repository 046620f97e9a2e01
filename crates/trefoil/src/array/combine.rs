//! The methods that combine elements.

use super::{Array, Element};
use std::ops::Add;
use trefoil_array::Reduction;

/// How [`Array::scan`] combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scan {
    /// Running sums, of numbers.
    Sum,
    /// Running products, of numbers.
    Product,
    /// The least so far. For `bool`, whether all so far are true.
    Min,
    /// The greatest so far. For `bool`, whether any so far is true.
    Max,
}

/// Declares each reduction, of all elements and along an axis.
macro_rules! reductions {
    ($($(#[$doc:meta])* $whole:ident $along:ident -> $result:ty = $reduction:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// The result has rank 0.
        #[track_caller]
        pub fn $whole(&self) -> Array<$result> {
            self.then(|expr, origin| expr.reduce(origin, Reduction::$reduction))
        }

        #[doc = concat!("[`", stringify!($whole), "`](Self::", stringify!($whole), ") along an axis, which the result lacks.")]
        #[track_caller]
        pub fn $along(&self, axis: usize) -> Array<$result> {
            self.then(|expr, origin| expr.reduce_axis(origin, Reduction::$reduction, axis))
        }
    )*};
}

impl<T: Element> Array<T> {
    reductions! {
        /// The least element, of which there must be one. A NaN wins.
        min min_axis -> T = Min;
        /// The greatest element, of which there must be one. A NaN wins.
        max max_axis -> T = Max;
        /// The first position, row by row, of the [least](Self::min) element.
        argmin argmin_axis -> usize = ArgMin;
        /// The first position, row by row, of the [greatest](Self::max) element.
        argmax argmax_axis -> usize = ArgMax;
    }

    /// The running results along an axis. Each includes its own element.
    #[track_caller]
    pub fn scan(&self, axis: usize, by: Scan) -> Self {
        let reduction = match by {
            Scan::Sum => Reduction::Sum,
            Scan::Product => Reduction::Product,
            Scan::Min => Reduction::Min,
            Scan::Max => Reduction::Max,
        };
        self.then(|expr, origin| expr.scan(origin, reduction, axis))
    }
}

impl Array<bool> {
    reductions! {
        /// Whether any element is true.
        any any_axis -> bool = Any;
        /// Whether all elements are true.
        all all_axis -> bool = All;
    }
}

impl<T: Element + Add> Array<T> {
    reductions! {
        /// The sum of the elements, in their own type. Integers wrap.
        sum sum_axis -> T = Sum;
        /// The product of the elements, in their own type. Integers wrap.
        product product_axis -> T = Product;
    }

    /// The sums of products along this array's last axis and the other's first: the dot product of two vectors,
    /// or the product of two matrices.
    #[track_caller]
    pub fn inner(&self, other: impl Into<Self>) -> Self {
        Self::from_all([&self.expr, &other.into().expr], |both, origin| both[0].inner(origin, both[1]))
    }

    /// The products of all pairs of elements, with this array's axes first.
    #[track_caller]
    pub fn outer(&self, other: impl Into<Self>) -> Self {
        Self::from_all([&self.expr, &other.into().expr], |both, origin| both[0].outer(origin, both[1]))
    }
}
