//! Whole-array expressions. This gives `trefoil_array` its static types.
#![allow(unsafe_code)]

mod combine;
mod elementwise;
mod evaluation;
mod moves;
#[cfg(feature = "ndarray")]
mod ndarray;
mod operators;

pub use combine::Scan;
pub use evaluation::Evaluation;
pub use moves::{Edge, Span};

use crate::{Buffer, Error, Result, Value, buffer::with_capacity};
use std::{fmt, marker::PhantomData, panic::AssertUnwindSafe, sync::Arc};
use trefoil_array::{Data, Expr, HostData, Origin};
use trefoil_ir::{Constant, Scalar};
use trefoil_runtime::ArrayRef;

/// A type that an [`Array`] can hold: `f32`, `f64`, an integer to 64 bits, or `bool`.
pub trait Element: Value + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($ty:ty)*) => {$(
        impl sealed::Sealed for $ty {}
        impl Element for $ty {}
    )*};
}

elements!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

/// An array of any rank, which is computed only when its elements are asked for.
///
/// Operators and methods build an expression, and cost the same for any size. Evaluating it fuses the operations
/// into few loops. Building the same expression again, with other data, sizes and scalars, reuses the code.
///
/// ```
/// use trefoil::{Array, Device, Edge};
///
/// let device = Device::open("auto")?;
/// let pixels = [1.0, 2.0, 4.0, 9.0, 5.0, 3.0];
/// let image = Array::from_slice(&pixels).reshape([2, 3]);
/// let edges = (image.shift([0, 1], Edge::Clamp) - image.shift([0, -1], Edge::Clamp)).abs() * 0.5;
/// let result: Vec<f32> = edges.to_vec(&device)?;
/// assert_eq!(result, [0.5, 1.5, 1.0, 2.0, 3.0, 1.0]);
/// # Ok::<(), trefoil::Error>(())
/// ```
///
/// An array is a value that never changes, and a clone shares it. Wherever an operand is `impl Into<Array<T>>`,
/// pass an array, a reference to one, or a scalar. Shapes broadcast as in NumPy.
///
/// Building never panics. A mistake, such as shapes that do not match, passes on to all that is built from the
/// result. [`shape`](Self::shape) and evaluating then return it, with the line that made it.
/// `docs/arrays.md` says more.
#[must_use = "an array is computed only by `to_vec`, `eval` and the like"]
pub struct Array<T> {
    expr: Result<Expr, Arc<Error>>,
    element: PhantomData<T>,
}

impl<T: Element> Array<T> {
    /// An array of rank 1 with a copy of `values`.
    #[track_caller]
    pub fn from_slice(values: &[T]) -> Self {
        Self::from_elements(values.iter().copied())
    }

    #[track_caller]
    fn from_elements(values: impl ExactSizeIterator<Item = T>) -> Self {
        match with_capacity(values.len()) {
            Ok(mut copy) => {
                copy.extend(values);
                Self::from_vec(copy)
            }
            Err(error) => Self::wrap(Err(Arc::new(error))),
        }
    }

    /// An array of rank 1 that takes over `values`, without a copy.
    #[track_caller]
    pub fn from_vec(values: Vec<T>) -> Self {
        let data = Data::Host(Arc::new(Owned(AssertUnwindSafe(values))));
        Self::wrap(Ok(Expr::load(Origin::caller(), scalar::<T>(), data)))
    }

    /// An array of rank 1 with what `buffer` holds now, without a copy. Only that buffer's device can evaluate it.
    ///
    /// If the buffer is written while this array, or one built from it, is still alive, the buffer first moves to
    /// a copy on its device.
    #[track_caller]
    pub fn from_buffer(buffer: &Buffer<T>) -> Self {
        Self::wrap(Ok(Expr::load(Origin::caller(), scalar::<T>(), Data::Device(buffer.block().clone()))))
    }

    /// An array whose elements are all `value`. It takes no memory.
    #[track_caller]
    pub fn full(shape: impl AsRef<[usize]>, value: T) -> Self {
        Self::from(value).broadcast(shape)
    }

    /// The numbers from 0 up to `len`, each [cast](Self::cast) to `T`. It takes no memory.
    #[track_caller]
    pub fn range(len: usize) -> Self {
        Self::new(Expr::range(Origin::caller(), scalar::<T>(), len))
    }

    /// The extent of each axis, or the first mistake in building this array.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(self.expr()?.shape())
    }

    fn expr(&self) -> Result<&Expr> {
        self.expr.as_ref().map_err(|error| Error::clone(error))
    }

    fn wrap(expr: Result<Expr, Arc<Error>>) -> Self {
        Self { expr, element: PhantomData }
    }

    fn new(built: trefoil_ir::Result<Expr>) -> Self {
        Self::wrap(built.map_err(|error| Arc::new(Error::new(error))))
    }

    /// What `build` makes of this array, unless that is a mistake already.
    #[track_caller]
    fn then<U: Element>(&self, build: impl FnOnce(&Expr, Origin) -> trefoil_ir::Result<Expr>) -> Array<U> {
        match &self.expr {
            Ok(expr) => Array::new(build(expr, Origin::caller())),
            Err(error) => Array::wrap(Err(error.clone())),
        }
    }

    /// The same for several arrays.
    #[track_caller]
    fn from_all<'a>(
        operands: impl IntoIterator<Item = &'a Result<Expr, Arc<Error>>>,
        build: impl FnOnce(&[&Expr], Origin) -> trefoil_ir::Result<Expr>,
    ) -> Self {
        match operands.into_iter().map(Result::as_ref).collect::<Result<smallvec::SmallVec<[_; 3]>, _>>() {
            Ok(exprs) => Self::new(build(&exprs, Origin::caller())),
            Err(error) => Self::wrap(Err(error.clone())),
        }
    }
}

/// An array of rank 0.
impl<T: Element> From<T> for Array<T> {
    #[track_caller]
    fn from(value: T) -> Self {
        Self::wrap(Ok(Expr::scalar(Origin::caller(), constant(value))))
    }
}

impl<T> From<&Array<T>> for Array<T> {
    fn from(array: &Self) -> Self {
        array.clone()
    }
}

impl<T> Clone for Array<T> {
    fn clone(&self) -> Self {
        Self { expr: self.expr.clone(), element: PhantomData }
    }
}

impl<T> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.expr {
            Ok(expr) => f.debug_struct("Array").field("shape", &expr.shape()).finish_non_exhaustive(),
            Err(error) => f.debug_struct("Array").field("error", error).finish(),
        }
    }
}

struct Owned<T>(AssertUnwindSafe<Vec<T>>);

impl<T: Element> HostData for Owned<T> {
    fn bytes(&self) -> ArrayRef<'_> {
        // SAFETY: elements are plain numbers, without padding.
        unsafe { ArrayRef::typed(&self.0) }
    }
}

fn scalar<T: Element>() -> Scalar {
    let mut only = Scalar::Bool;
    T::TYPE.each_scalar(0, &mut |scalar, _| only = scalar);
    only
}

fn constant<T: Element>(value: T) -> Constant {
    let mut bytes = [0; 8];
    value.pack(&mut bytes);
    Constant::from_bits(scalar::<T>(), u64::from_le_bytes(bytes))
}
