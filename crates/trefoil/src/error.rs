//! What can go wrong, as users see it.

use std::fmt;
use trefoil_ir::{Error as Inner, Loc};

/// The result of anything in Trefoil that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a device could not be opened, or a call did not finish. The device goes on working.
///
/// It prints as rustc's errors do, with the source lines that it names. `Debug` prints the same after the
/// variant's name, since that is what `unwrap` and a `main` that returns an error show.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The plain function would have panicked: a bad index, a failed division or an assertion.
    #[non_exhaustive]
    Fault {
        /// The panic's text, with the values.
        message: String,
        /// Where it happened.
        location: Location,
    },
    /// One iteration of a parallel loop touches what another writes.
    #[non_exhaustive]
    Race {
        /// What is touched, and how.
        message: String,
        /// The write.
        write: Location,
        /// The other iteration's read or write.
        other: Location,
    },
    /// The kernel uses something that Trefoil, or this device, does not take.
    #[non_exhaustive]
    Unsupported {
        /// The construct.
        message: String,
        /// What to write instead.
        help: String,
        /// Where it stands.
        location: Location,
    },
    /// A device, driver or library is missing.
    #[non_exhaustive]
    Unavailable {
        /// What is missing, and what to install.
        message: String,
    },
    /// An allocation failed, or would pass the device's `memory` cap.
    #[non_exhaustive]
    OutOfMemory {
        /// The size asked for, or `u64::MAX` if it is larger still.
        bytes: u64,
        /// The limit that was met.
        reason: String,
    },
    /// A malformed device string, a range outside its buffer, or a buffer of another device.
    #[non_exhaustive]
    Invalid {
        /// The cause.
        message: String,
        /// The kernel, if one was called.
        location: Option<Location>,
    },
    /// A defect in Trefoil itself.
    #[non_exhaustive]
    Internal {
        /// What went wrong.
        message: String,
    },
}

impl Error {
    pub(crate) fn new(error: Inner) -> Self {
        match error {
            Inner::Fault { message, loc, .. } => Self::Fault { message, location: Location(loc) },
            Inner::Race { message, write, other } => {
                Self::Race { message, write: Location(write), other: Location(other) }
            }
            Inner::Unsupported { message, help, loc } => {
                Self::Unsupported { message, help, location: Location(loc) }
            }
            Inner::Invalid { message, loc } => {
                Self::Invalid { message, location: loc.source.is_some().then_some(Location(loc)) }
            }
            Inner::Unavailable(message) => Self::Unavailable { message },
            Inner::OutOfMemory { bytes, reason } => Self::OutOfMemory { bytes, reason },
            Inner::Internal(message) => Self::Internal { message },
        }
    }

    pub(crate) fn invalid(message: String) -> Self {
        Self::Invalid { message, location: None }
    }

    /// The variant's name, and the inner error that prints as this one should.
    fn to_inner(&self) -> (&'static str, Inner) {
        match self.clone() {
            Self::Fault { message, location } => ("Fault", Inner::invalid(&location.0, message)),
            Self::Race { message, write, other } => {
                ("Race", Inner::Race { message, write: write.0, other: other.0 })
            }
            Self::Unsupported { message, help, location } => {
                ("Unsupported", Inner::unsupported(&location.0, message, help))
            }
            Self::Unavailable { message } => ("Unavailable", Inner::Unavailable(message)),
            Self::OutOfMemory { bytes, reason } => ("OutOfMemory", Inner::OutOfMemory { bytes, reason }),
            Self::Invalid { message, location } => {
                ("Invalid", Inner::invalid(&location.map(|location| location.0).unwrap_or_default(), message))
            }
            Self::Internal { message } => ("Internal", Inner::Internal(message)),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.to_inner().1.render();
        // By Rust's custom, whoever reports the error says that it is one.
        f.write_str(text.strip_prefix("error: ").unwrap_or(&text))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.to_inner().0)
    }
}

impl std::error::Error for Error {}

/// A place in a kernel's source. It prints as `file:line:column`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Location(Loc);

impl Location {
    /// The file, as `file!()` names it.
    pub fn file(&self) -> &str {
        self.0.file()
    }

    /// The line, from 1.
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// The column in characters, from 1, or 0 where it is unknown.
    pub fn column(&self) -> u32 {
        self.0.column
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
