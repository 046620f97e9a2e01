//! Reads a function from a `.tir` file.

use crate::Program;
use std::{fmt::Display, fs::File, io::Read, path::Path};
use trefoil_ir::{Error, FuncId, Loc, Module, Result, text};

/// How many of a file's functions a message lists.
const LISTED_FUNCTIONS: usize = 20;

impl Program {
    /// The function of this name in a `.tir` file.
    pub fn read(path: &Path, function: &str) -> Result<Self> {
        read_module(path, function).and_then(|(module, entry)| Self::from_untrusted(&module, entry))
    }

    /// The same, from the contents of a file that messages call `name`.
    pub fn parse(name: &str, bytes: &[u8], function: &str) -> Result<Self> {
        parse_module(name, bytes, function).and_then(|(module, entry)| Self::from_untrusted(&module, entry))
    }
}

/// The functions of a `.tir` file as they are written, and the one of this name.
pub fn read_module(path: &Path, function: &str) -> Result<(Module, FuncId)> {
    let name = path.display().to_string();
    // One byte past the limit is enough for the parser to refuse the file.
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(text::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| mistake(format!("cannot read {name}: {error}")))?;
    parse_module(&name, &bytes, function)
}

fn parse_module(name: &str, bytes: &[u8], function: &str) -> Result<(Module, FuncId)> {
    if bytes.len() <= text::MAX_FILE_BYTES
        && let Err(error) = str::from_utf8(bytes)
    {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        return Err(mistake(format!(
            "{name}:{line}: this is not UTF-8; a .tir file is text, saved as UTF-8"
        )));
    }
    let module = text::parse(name, &String::from_utf8_lossy(bytes))?;
    let entry =
        module.find(function).or_else(|| module.find(function.strip_prefix('@')?)).ok_or_else(|| {
            let names = listed(module.functions.values().map(|other| &other.name));
            mistake(format!("{name} has no function `{function}`; it has {names}"))
        })?;
    Ok((module, entry))
}

/// Names of functions, for a message.
pub fn listed(names: impl Iterator<Item = impl Display>) -> String {
    let mut names: Vec<_> = names.take(LISTED_FUNCTIONS + 1).map(|name| format!("`{name}`")).collect();
    if let Some(last) = names.get_mut(LISTED_FUNCTIONS) {
        *last = "...".into();
    }
    if names.is_empty() { "none at all".into() } else { names.join(", ") }
}

fn mistake(message: String) -> Error {
    Error::invalid(&Loc::default(), message)
}
