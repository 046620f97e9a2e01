//! Why a native method ends early, and the exception for that.

use crate::{
    jni::{Env, Global, Local},
    upcalls::Upcalls,
};
use trefoil_ir::Error;
use trefoil_jvm::Call;

pub type Outcome<T> = Result<T, Failure>;

pub enum Failure {
    /// This is thrown as it is.
    Thrown(Global),
    /// An error of Trefoil's, and the program's calls that lead to it.
    Error(Box<Error>, Vec<Call>),
    /// An `IllegalStateException`.
    State(String),
    /// An `IllegalArgumentException`.
    Argument(String),
    /// The JVM could not give the elements of an array of so many bytes.
    Unpinned(u64),
    /// What is known of a program's classes no longer holds. This is never thrown.
    Outdated,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(Box::new(error), Vec::new())
    }
}

impl Failure {
    pub fn out_of_references() -> Self {
        Error::OutOfMemory { bytes: 8, reason: "the JVM has no room for a reference".into() }.into()
    }

    /// The error of a string that names a device or a place.
    pub fn of_name(error: Error) -> Self {
        match error {
            Error::Invalid { .. } => Self::Argument(error.to_string()),
            _ => error.into(),
        }
    }

    pub fn throw(self, env: Env) {
        match self.exception(env) {
            Ok(exception) => env.throw(&exception),
            Err(Self::Thrown(exception)) => env.throw(&exception),
            Err(_) => env.throw_out_of_memory(),
        }
    }

    fn exception(self, env: Env) -> Outcome<Local> {
        let (kind, message, trace) = match self {
            Self::Thrown(exception) => return env.another(&exception),
            Self::State(message) => ("STATE", message, Vec::new()),
            Self::Argument(message) => ("ARGUMENT", message, Vec::new()),
            Self::Outdated => ("UNSUPPORTED", "the program uses two classes of one name".into(), Vec::new()),
            Self::Unpinned(bytes) => {
                env.forget_exception();
                ("MEMORY", format!("the JVM could not copy an array of {bytes} bytes"), Vec::new())
            }
            Self::Error(error, trace) => {
                let kind = match *error {
                    Error::Fault { .. } | Error::Unsupported { .. } | Error::Invalid { .. } => "UNSUPPORTED",
                    Error::Race { .. } => "RACE",
                    Error::Unavailable(_) => "UNAVAILABLE",
                    Error::OutOfMemory { .. } => "MEMORY",
                    Error::Internal(_) => "INTERNAL",
                };
                (kind, error.to_string().replace("`parallel`", "`@Parallel`"), trace)
            }
        };
        let upcalls = Upcalls::get(env)?;
        let exception = upcalls.exception(env, kind, &message)?;
        upcalls.retrace(env, &exception, &trace)?;
        Ok(exception)
    }
}
