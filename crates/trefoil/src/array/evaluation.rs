//! Computes arrays on a device.

use super::{Array, Element};
use crate::{
    __private::{Call, ElementsMut},
    Buffer, Device, Error, Result,
    buffer::filled,
};
use smallvec::SmallVec;
use std::{fmt, sync::Arc};
use trefoil_array::{Expr, Origin, evaluate, keep};
use trefoil_runtime::ArrayRef;

impl<T: Element> Array<T> {
    /// Computes the elements, and brings them to the host, row by row.
    #[track_caller]
    pub fn to_vec(&self, device: &Device) -> Result<Vec<T>> {
        let mut values = filled(T::unpack(&[0; 8]), self.expr()?.count())?;
        self.write_to(device, &mut values)?;
        Ok(values)
    }

    /// Computes an array's only element, such as a [`sum`](Self::sum).
    #[track_caller]
    pub fn to_scalar(&self, device: &Device) -> Result<T> {
        let mut only = [T::unpack(&[0; 8])];
        self.write_to(device, &mut only)?;
        Ok(only[0])
    }

    /// Computes the elements into a buffer, row by row. Kernels take that without a copy.
    #[track_caller]
    pub fn to_buffer(&self, device: &Device) -> Result<Buffer<T>> {
        let expr = self.expr()?;
        let (block, _) = keep(device.inner(), Origin::caller(), &[expr], []).map_err(Error::new)?.remove(0);
        Ok(Buffer::new(block, expr.count()))
    }

    /// Computes the elements, and leaves them on the device. Expressions that use the result start from there.
    #[track_caller]
    pub fn eval(&self, device: &Device) -> Result<Self> {
        let mut kept = self.clone();
        Evaluation::new().keep(&mut kept).run(device)?;
        Ok(kept)
    }

    /// Computes the elements into `destination`, row by row: a slice, a `Vec`, an array, a [`Buffer`] or a
    /// range of one, with just as many elements.
    #[track_caller]
    pub fn write_to(
        &self,
        device: &Device,
        destination: &mut (impl ElementsMut<Element = T> + ?Sized),
    ) -> Result<()> {
        let output = (self.expr()?, Call::destination(destination)?);
        evaluate(device.inner(), Origin::caller(), [output]).map_err(Error::new)
    }
}

/// Several arrays to compute at once, so that what they share is computed once.
///
/// ```
/// use trefoil::{Array, Device, Evaluation};
///
/// let device = Device::open("auto")?;
/// let squares = Array::<f32>::range(4).powi(2);
/// let (mut total, mut is_large) = ([0.0], [false; 4]);
/// let mut halves = &squares * 0.5;
/// Evaluation::new()
///     .write(&squares.sum(), &mut total)
///     .write(&squares.gt(2.0), &mut is_large)
///     .keep(&mut halves)
///     .run(&device)?;
/// assert_eq!((total, is_large), ([14.0], [false, false, true, true]));
/// # Ok::<(), trefoil::Error>(())
/// ```
#[derive(Default)]
#[must_use = "nothing is computed before `run`"]
pub struct Evaluation<'a> {
    written: SmallVec<[(Expr, ArrayRef<'a>); 4]>,
    kept: Vec<&'a mut Result<Expr, Arc<Error>>>,
    error: Option<Error>,
}

impl<'a> Evaluation<'a> {
    /// An evaluation of nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an array that goes to `destination`, as by [`Array::write_to`].
    pub fn write<T: Element>(
        mut self,
        array: &Array<T>,
        destination: &'a mut (impl ElementsMut<Element = T> + ?Sized),
    ) -> Self {
        match array.expr().and_then(|expr| Ok((expr.clone(), Call::destination(destination)?))) {
            Ok(output) => self.written.push(output),
            Err(error) => _ = self.error.get_or_insert(error),
        }
        self
    }

    /// Adds an array that stays on the device. `run` replaces it with what [`Array::eval`] would return.
    pub fn keep<T: Element>(mut self, array: &'a mut Array<T>) -> Self {
        self.kept.push(&mut array.expr);
        self
    }

    /// Computes them all.
    #[track_caller]
    pub fn run(mut self, device: &Device) -> Result<()> {
        self.error.map_or(Ok(()), Err)?;
        let exprs = self.kept.iter().map(|expr| expr.as_ref().map_err(|error| Error::clone(error)));
        let exprs = exprs.collect::<Result<Vec<&Expr>>>()?;
        let written = self.written.iter_mut().map(|(expr, array)| (&*expr, array.reborrow()));
        let results = keep(device.inner(), Origin::caller(), &exprs, written).map_err(Error::new)?;
        self.kept.into_iter().zip(results).for_each(|(slot, (_, expr))| *slot = Ok(expr));
        Ok(())
    }
}

impl fmt::Debug for Evaluation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluation")
            .field("arrays", &(self.written.len() + self.kept.len()))
            .finish_non_exhaustive()
    }
}
