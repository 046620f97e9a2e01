//! To and from the arrays of the `ndarray` crate.

use super::{Array, Element};
use crate::{Device, Error, Result};
use ndarray::{ArrayBase, ArrayD, Data, Dimension};

impl<T: Element> Array<T> {
    /// An array with the shape of an `ndarray` array or view, whatever its strides, and a copy of its elements.
    /// Needs the feature `ndarray`.
    #[track_caller]
    pub fn from_ndarray<S: Data<Elem = T>, D: Dimension>(array: &ArrayBase<S, D>) -> Self {
        match array.as_slice() {
            Some(rows) => Self::from_slice(rows),
            None => Self::from_elements(array.iter().copied()),
        }
        .reshape(array.shape())
    }

    /// Computes the elements into an `ndarray` array of this shape. Needs the feature `ndarray`.
    #[track_caller]
    pub fn to_ndarray(&self, device: &Device) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(self.shape()?, self.to_vec(device)?)
            .map_err(|error| Error::invalid(error.to_string()))
    }
}
