//! Writes lines without the panic of `println!` when a stream is closed.

use crate::mistake;
use std::{
    io::{self, Write},
    sync::OnceLock,
};
use trefoil_ir::Result;

/// The standard output, for any thread. It remembers its first failure.
#[derive(Default)]
pub struct Stdout {
    failure: OnceLock<io::Error>,
}

impl Stdout {
    pub fn line(&self, line: &str) {
        if self.failure.get().is_none()
            && let Err(error) = writeln!(io::stdout().lock(), "{line}")
        {
            self.failure.get_or_init(|| error);
        }
    }

    /// A reader that has seen enough, such as `head`, is no failure.
    pub fn status(&self) -> Result<()> {
        match self.failure.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            Some(error) => Err(mistake(format!("cannot write the standard output: {error}"))),
            None => Ok(()),
        }
    }
}

/// Writes to the standard error, whose own failure there is nowhere to report.
pub fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
