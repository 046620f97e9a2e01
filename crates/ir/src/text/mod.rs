//! The text form, which `docs/ir.md` describes.
//!
//! [`Module`] and [`Function`](crate::Function) print it with `{}`, and with their locations with
//! `{:#}`. What they print reads back as the same program.

mod body;
mod cursor;
mod lexer;
mod operand;
mod outline;
mod printer;
mod quoted;
mod scope;
mod simple;
mod tasks;

use crate::{Error, Loc, Module, Op, Result, Source, verify};
use body::{Context, FunctionParser};
use std::sync::Arc;

/// The version of the format, which a file states first.
pub const VERSION: u32 = 1;

/// The size of the largest file.
pub const MAX_FILE_BYTES: usize = 32 << 20;

/// Reads and verifies a module. `file_name` is for locations.
pub fn parse(file_name: &str, text: &str) -> Result<Module> {
    read(file_name, text, false)
}

/// As [`parse`], but also takes `launch`, `interior` and `overlapping`, which only the compiler may
/// write, since nothing checks their rules. For its dumps and its tests.
pub fn parse_dump(file_name: &str, text: &str) -> Result<Module> {
    read(file_name, text, true)
}

fn read(file_name: &str, text: &str, is_dump: bool) -> Result<Module> {
    if text.len() > MAX_FILE_BYTES {
        let message = format!("{file_name} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Error::invalid(&Loc::default(), message));
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let source = Arc::new(Source { name: file_name.into(), first_line: 1, text });
    let outline = outline::read(&source)?;
    let build = |stated_locations| -> Result<Module> {
        let mut context = Context::new(is_dump, stated_locations);
        for entry in &outline {
            let function = FunctionParser::parse(entry.cursor.clone(), &mut context)?;
            context.define(entry.name, function);
        }
        Ok(context.module)
    };
    let module = build(true)?;
    // A malformed instruction is a mistake in this file, whatever source it says it came from.
    match verify(&module) {
        Ok(()) => Ok(module),
        Err(error) => verify(&build(false)?).and(Err(error)),
    }
}

/// A template in quotes, for other texts that hold some.
pub fn quote(template: &crate::Template) -> String {
    let mut text = String::new();
    quoted::write_template(&mut text, template).expect("a string takes all");
    text
}

/// Reads what [`quote`] writes. An error is the cause.
pub fn unquote(quoted: &str) -> Result<crate::Template, String> {
    quoted::read_template(quoted).map_err(|flaw| flaw.message)
}

/// The word that an operation starts with.
pub(crate) fn mnemonic(op: &Op) -> &'static str {
    match op {
        Op::Unary(op) => op.name(),
        Op::Binary(op) => op.name(),
        Op::Compare(op) => op.name(),
        Op::Math(op) => op.name(),
        Op::Interior => "interior",
        Op::Fma => "fma",
        Op::Select => "select",
        Op::Cast(_) => "cast",
        Op::Bitcast(_) => "bitcast",
        Op::Alloc(_) => "alloc",
        Op::Table(_) => "table",
        Op::Len => "len",
        Op::Load(_) => "load",
        Op::Store => "store",
        Op::Accumulate(_) => "accumulate",
        Op::Check(..) => "check",
        Op::Print(_) => "print",
        Op::If => "if",
        Op::Loop => "loop",
        Op::For => "for",
        Op::Parallel(_) => "parallel",
        Op::Call(_) => "call",
        Op::Launch(_) => "launch",
        Op::Thread(op) => op.name(),
        Op::Scope => "scope",
        Op::Spawn(_) => "spawn",
        Op::Start(_) => "start",
        Op::Host(_) => "host",
        Op::Channel(op) => op.name(),
        Op::Declare(_) => "var",
        Op::Get(_) => "get",
        Op::Set(_) => "set",
        Op::Block(_) => "block",
        Op::Exit(_) => "exit",
    }
}
