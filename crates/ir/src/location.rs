//! Places in a user's source.

use std::{fmt, sync::Arc};

/// A source file, with as much of its text as the front end has.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// The file's name, as the user's tools print it.
    pub name: String,
    /// The number of the line that `text` starts with, from 1.
    pub first_line: u32,
    /// Whole lines of the file, for diagnostics. May be empty.
    pub text: String,
}

/// A place in the source. The default is no place, for code that Trefoil made up.
#[derive(Clone, Default)]
pub struct Loc {
    /// The file.
    pub source: Option<Arc<Source>>,
    /// The line, from 1, or 0 where it is unknown.
    pub line: u32,
    /// The column in characters, from 1, or 0 where it is unknown.
    pub column: u32,
}

impl Loc {
    /// A place in `source`.
    pub fn new(source: &Arc<Source>, line: u32, column: u32) -> Self {
        Self { source: Some(source.clone()), line, column }
    }

    /// The file's name, or nothing for no place.
    pub fn file(&self) -> &str {
        self.source.as_ref().map_or("", |source| &source.name)
    }

    /// The text of the line, where the front end supplied it.
    pub fn source_line(&self) -> Option<&str> {
        let source = self.source.as_ref()?;
        source.text.lines().nth(self.line.checked_sub(source.first_line)? as usize)
    }

    fn key(&self) -> (&str, u32, u32) {
        (self.file(), self.line, self.column)
    }
}

impl PartialEq for Loc {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Loc {}

impl std::hash::Hash for Loc {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Loc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key() {
            ("", ..) => f.write_str("<unknown>"),
            (file, 0, _) => f.write_str(file),
            (file, line, 0) => write!(f, "{file}:{line}"),
            (file, line, column) => write!(f, "{file}:{line}:{column}"),
        }
    }
}

impl fmt::Debug for Loc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
