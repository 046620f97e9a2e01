//! What comes out of a lowered function, in Java's terms: its result, and the exception for each fault.

use crate::{class::Member, descriptor::Name};
use std::collections::HashMap;
use trefoil_ir::{Error, Loc, Scalar, Template};

/// How to make a Java value of the numbers that a function returns, or that a fault reports. Numbers of type
/// `usize` are positions among those, unless they say otherwise.
#[derive(Clone, Debug)]
pub enum Output {
    /// A primitive.
    Number(usize),
    /// Null.
    Null,
    /// A string. Its holes name positions too.
    Text(Template),
    /// The object at this position of [`Shape::objects`](crate::Shape::objects).
    Known(usize),
    /// An object, whose constructor has already run as part of the program.
    Object {
        /// Its class.
        class: Name,
        /// If it may be an element of a table: which one, as [there](crate::Entry::Object).
        identity: Option<usize>,
        /// All its fields, unless it is surely such an element.
        fields: Vec<(Member, Output)>,
    },
    /// An exception, whose constructor is still to be called.
    Exception(Member, Vec<Output>),
    /// The message for a failed cast from one class to another, which names their modules and loaders.
    CastMessage([Name; 2]),
    /// The alternative that an `i32` selects.
    Choice(usize, Vec<Output>),
}

/// A line of a stack trace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The method.
    pub method: Member,
    /// Its source file, if the class file says.
    pub file: Option<String>,
    /// The line, or 0.
    pub line: u32,
}

/// What a failed check means.
#[derive(Clone, Debug)]
pub struct Fault {
    /// What Java throws. Without one, the program has gone beyond what Trefoil takes.
    pub exception: Option<Output>,
    /// The calls that lead there, or to where the exception is made, from the inside out.
    pub trace: Vec<Call>,
    /// The same for each record pattern on the way out, which wraps the exception in a `MatchException`.
    pub patterns: Vec<Vec<Call>>,
}

/// A call of a method that is marked `@Host`. Its host function gets the number of the program's call, then the numbers
/// that its arguments are made of, and then an array for each array, and both ends of each channel.
#[derive(Clone, Debug)]
pub struct HostMethod {
    /// The method.
    pub method: Member,
    /// Whether it has no receiver.
    pub is_static: bool,
    /// Its receiver and arguments.
    pub arguments: Vec<Passed>,
    /// The primitives of what it returns.
    pub results: Vec<Scalar>,
}

/// An argument of a [`HostMethod`].
#[derive(Clone, Debug)]
pub enum Passed {
    /// A primitive, or an object without arrays.
    Value(Output),
    /// An array of these.
    Array(Scalar),
    /// A channel for this class.
    Channel(Name),
}

/// The meaning of a function's results and errors.
#[derive(Default)]
pub struct Outputs {
    /// What it returns, unless it is `void`.
    pub result: Option<Output>,
    /// The host functions, at their numbers. If there are any, the function's last parameter is a `u64` for them, which
    /// tells the calls of the program apart.
    pub hosts: Vec<HostMethod>,
    /// For each channel of the shape, whether the program uses its sender, and its receiver. The channels may follow a
    /// second time, which the host then always keeps.
    pub ends: Vec<[bool; 2]>,
    /// The first value of each check is its position here.
    pub(crate) faults: Vec<Fault>,
    /// For each line that was lowered, some calls that lead there.
    pub(crate) traces: HashMap<Loc, Vec<Call>>,
}

impl Outputs {
    /// What an error means, if it is one of the function's faults.
    pub fn fault(&self, error: &Error) -> Option<&Fault> {
        let Error::Fault { values, .. } = error else { return None };
        self.faults.get(usize::try_from(values.first()?.as_int()).ok()?)
    }

    /// The calls that lead to an error, from the inside out, if it has a place.
    pub fn trace(&self, error: &Error) -> &[Call] {
        let (Error::Fault { loc, .. }
        | Error::Race { write: loc, .. }
        | Error::Unsupported { loc, .. }
        | Error::Invalid { loc, .. }) = error
        else {
            return &[];
        };
        self.fault(error)
            .map(|fault| &fault.trace)
            .or_else(|| self.traces.get(loc))
            .map_or(&[], Vec::as_slice)
    }
}
