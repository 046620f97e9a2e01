//! The values that the host handles during a call.

use smallvec::SmallVec;
use trefoil_ir::{Constant, Scalar, Sketch};

/// A handle of an array, wherever that lies.
pub trait Array: Clone {
    /// Its size.
    fn bytes(&self) -> u64;

    /// The type of its elements.
    fn element(&self) -> Scalar;
}

/// The arguments of an envelope or a nest.
pub type Data<A> = SmallVec<[Datum<A>; 8]>;

/// One of those.
#[derive(Clone)]
pub enum Datum<A> {
    /// A value on the host.
    Scalar(Constant),
    /// An array.
    Array(A),
}

impl<A: Array> Datum<A> {
    /// Panics for an array.
    pub fn scalar(&self) -> Constant {
        match self {
            Self::Scalar(value) => *value,
            Self::Array(_) => panic!("an array stands for a scalar"),
        }
    }

    /// Panics for a scalar.
    pub fn array(&self) -> &A {
        self.as_array().expect("a scalar stands for an array")
    }

    /// The array, if it is one.
    pub fn as_array(&self) -> Option<&A> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    /// What analyses need of it.
    pub fn sketch(&self) -> Sketch {
        match self {
            // No analysis looks at a float, and one that changes should not cause another.
            Self::Scalar(value) if value.ty().is_float() => {
                Sketch::Scalar(Constant::from_bits(value.ty(), 0))
            }
            Self::Scalar(value) => Sketch::Scalar(*value),
            Self::Array(array) => Sketch::Array(array.bytes()),
        }
    }
}

impl<A, T: Into<Constant>> From<T> for Datum<A> {
    fn from(value: T) -> Self {
        Self::Scalar(value.into())
    }
}
