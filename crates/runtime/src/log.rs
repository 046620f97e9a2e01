//! `TREFOIL_LOG=info`: what ran where, and why, on the standard error.
//!
//! A logging facade would need the process's one global logger, which is the user's to set.

use std::{
    fmt,
    io::{Write, stderr},
    sync::LazyLock,
    time::Duration,
};

static IS_ON: LazyLock<bool> = LazyLock::new(|| {
    let level = std::env::var_os("TREFOIL_LOG").unwrap_or_default();
    match &*level.to_string_lossy().trim().to_ascii_lowercase() {
        "" | "off" => false,
        "info" => true,
        other => {
            write_line(format_args!("warning: TREFOIL_LOG cannot be `{other}`; use `info` or `off`"));
            false
        }
    }
});

/// Whether the user has asked for the log.
#[inline]
pub fn is_on() -> bool {
    *IS_ON
}

/// Writes a line to the log, if that is on. Only then are the arguments evaluated.
#[macro_export]
macro_rules! info {
    ($($text:tt)*) => {
        if $crate::log::is_on() {
            $crate::log::write_line(format_args!("trefoil: {}", format_args!($($text)*)));
        }
    };
}

/// Writes a whole line to the standard error. A name that holds a line break cannot start another.
#[cold]
pub fn write_line(line: fmt::Arguments) {
    let line = line.to_string().replace(char::is_control, " ") + "\n";
    // A closed pipe must not end the program.
    let _ = stderr().write_all(line.as_bytes());
}

/// A time in seconds, which prints in the unit that suits it.
pub struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1?}", Duration::try_from_secs_f64(self.0).unwrap_or(Duration::MAX))
    }
}
