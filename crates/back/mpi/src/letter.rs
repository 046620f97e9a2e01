//! Values and errors as they travel between ranks.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::sync::Arc;
use trefoil_ir::{Constant, Error, FaultKind, Loc, Result, Scalar, Source};

pub fn write<T: Serialize>(value: &T) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data can be written")
}

pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|error| Error::Internal(format!("the ranks are out of step: {error}")))
}

/// A [`Constant`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Number(usize, u64);

#[derive(Clone, Serialize, Deserialize)]
pub struct Place(Option<(String, u32, String)>, u32, u32);

/// An [`Error`].
#[derive(Clone, Serialize, Deserialize)]
pub enum Failure {
    Fault(usize, String, Vec<Number>, Place),
    Race(String, Place, Place),
    Unsupported(String, String, Place),
    Invalid(String, Place),
    Unavailable(String),
    OutOfMemory(u64, String),
    Internal(String),
}

fn position<T: PartialEq>(all: &[T], one: T) -> usize {
    all.iter().position(|other| *other == one).expect("the list is whole")
}

impl From<Constant> for Number {
    fn from(value: Constant) -> Self {
        Self(position(&Scalar::ALL, value.ty()), value.bits())
    }
}

impl From<Number> for Constant {
    fn from(Number(ty, bits): Number) -> Self {
        Self::from_bits(Scalar::ALL[ty], bits)
    }
}

impl From<Loc> for Place {
    fn from(Loc { source, line, column }: Loc) -> Self {
        Self(source.map(|source| (source.name.clone(), source.first_line, source.text.clone())), line, column)
    }
}

impl From<Place> for Loc {
    fn from(Place(source, line, column): Place) -> Self {
        let source = source.map(|(name, first_line, text)| Arc::new(Source { name, first_line, text }));
        Self { source, line, column }
    }
}

pub fn converted<A, B: From<A>>(values: impl IntoIterator<Item = A>) -> Vec<B> {
    values.into_iter().map(B::from).collect()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Fault { kind, message, values, loc } => {
                Self::Fault(position(FaultKind::ALL, kind), message, converted(values), loc.into())
            }
            Error::Race { message, write, other } => Self::Race(message, write.into(), other.into()),
            Error::Unsupported { message, help, loc } => Self::Unsupported(message, help, loc.into()),
            Error::Invalid { message, loc } => Self::Invalid(message, loc.into()),
            Error::Unavailable(reason) => Self::Unavailable(reason),
            Error::OutOfMemory { bytes, reason } => Self::OutOfMemory(bytes, reason),
            Error::Internal(reason) => Self::Internal(reason),
        }
    }
}

impl Failure {
    /// The error of a rank. One that its machine may have caused names it.
    pub fn on(self, rank: usize) -> Error {
        let named = |reason: String| format!("on rank {rank}, {reason}");
        match self {
            Self::Fault(kind, message, values, loc) => Error::Fault {
                kind: FaultKind::ALL[kind],
                message,
                values: converted(values),
                loc: loc.into(),
            },
            Self::Race(message, write, other) => {
                Error::Race { message, write: write.into(), other: other.into() }
            }
            Self::Unsupported(message, help, loc) => Error::Unsupported { message, help, loc: loc.into() },
            Self::Invalid(message, loc) => Error::Invalid { message, loc: loc.into() },
            Self::Unavailable(reason) => Error::Unavailable(named(reason)),
            Self::OutOfMemory(bytes, reason) => Error::OutOfMemory { bytes, reason: named(reason) },
            Self::Internal(reason) => Error::Internal(named(reason)),
        }
    }
}
