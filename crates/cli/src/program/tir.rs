//! Reads a function from a `.tir` file.

use super::listed;
use crate::mistake;
use std::{fs::File, io::Read, path::Path};
use trefoil_ir::{Module, Result, text};
use trefoil_runtime::Program;

pub fn load(path: &Path, function: &str) -> Result<Program> {
    let module = read_module(path)?;
    let entry =
        module.find(function).or_else(|| module.find(function.strip_prefix('@')?)).ok_or_else(|| {
            let names = listed(module.functions.values().map(|other| &other.name));
            mistake(format!("{} has no function `{function}`; it has {names}", path.display()))
        })?;
    Program::from_untrusted(&module, entry)
}

fn read_module(path: &Path) -> Result<Module> {
    let name = path.display().to_string();
    // One byte past the limit is enough for the parser to refuse the file.
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(text::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| mistake(format!("cannot read {name}: {error}")))?;
    if bytes.len() <= text::MAX_FILE_BYTES
        && let Err(error) = str::from_utf8(&bytes)
    {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        return Err(mistake(format!(
            "{name}:{line}: this is not UTF-8; a .tir file is text, saved as UTF-8"
        )));
    }
    text::parse(&name, &String::from_utf8_lossy(&bytes))
}
