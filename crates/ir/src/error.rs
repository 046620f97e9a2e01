//! What can go wrong with a program, in any stage from reading it to running it.

use crate::{Constant, FaultKind, Loc};

/// The result of any stage.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of the inner crates. Each language binding turns it into its own kind.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A check failed while the program ran.
    #[error("{loc}: {message}")]
    Fault {
        /// What the check guards against.
        kind: FaultKind,
        /// The check's text, with the values filled in.
        message: String,
        /// The check's operands.
        values: Vec<Constant>,
        /// Where the check stands.
        loc: Loc,
    },
    /// One iteration of a parallel loop touches what another writes.
    #[error("{write}: {message} (the other access is at {other})")]
    Race {
        /// What is touched, and how.
        message: String,
        /// The write.
        write: Loc,
        /// The other iteration's read or write.
        other: Loc,
    },
    /// The program is well formed, but outside what Trefoil or the device takes.
    #[error("{loc}: {message}; {help}")]
    Unsupported {
        /// The construct.
        message: String,
        /// What to write instead.
        help: String,
        /// Where it stands.
        loc: Loc,
    },
    /// A malformed program, argument or device string.
    #[error("{}{message}", if loc.source.is_some() { format!("{loc}: ") } else { String::new() })]
    Invalid {
        /// The cause.
        message: String,
        /// The place, if it is in a file.
        loc: Loc,
    },
    /// A device, driver or library is missing. The text says what to install.
    #[error("{0}")]
    Unavailable(String),
    /// An allocation failed, or would pass the device's cap.
    #[error("out of memory: could not allocate {bytes} bytes: {reason}")]
    OutOfMemory {
        /// The size asked for.
        bytes: u64,
        /// The limit that was met.
        reason: String,
    },
    /// A defect in Trefoil itself.
    #[error("internal error in Trefoil: {0}")]
    Internal(String),
}

impl Error {
    /// Refuses the construct at `loc`, with `help` on what to write instead.
    pub fn unsupported(loc: &Loc, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Unsupported { message: message.into(), help: help.into(), loc: loc.clone() }
    }

    /// Rejects malformed input at `loc`.
    pub fn invalid(loc: &Loc, message: impl Into<String>) -> Self {
        Self::Invalid { message: message.into(), loc: loc.clone() }
    }
}
