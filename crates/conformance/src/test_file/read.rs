//! Reads the directives of a test file.

use super::{Audience, Failure, Run, notation};
use crate::{Case, Data, Outcome};
use std::sync::Arc;
use trefoil_ir::{Error, Loc, Module, Result, Source, text};

pub fn runs(file_name: &str, text: &str) -> Result<Vec<Run>> {
    let module = text::parse(file_name, text)?;
    let source = Arc::new(Source { name: file_name.into(), first_line: 1, text: String::new() });
    let mut runs: Vec<Run> = Vec::new();
    for (number, directive) in directives(text) {
        let loc = Loc::new(&source, number, 0);
        let (word, rest) = directive.split_once(' ').unwrap_or((&directive, ""));
        let read = match runs.last_mut() {
            _ if word == "run" => call(&module, rest, &loc).map(|run| runs.push(run)),
            Some(run) => detail(run, word, rest),
            None => Err("the first directive must be `run`".into()),
        };
        read.map_err(|message| Error::invalid(&loc, message))?;
    }
    if runs.is_empty() {
        return Err(Error::invalid(&Loc::new(&source, 1, 0), "a test needs a `//! run` directive"));
    }
    Ok(runs)
}

/// Each directive with the number of its first line. One that is indented goes on with the one before.
fn directives(text: &str) -> Vec<(u32, String)> {
    let mut directives: Vec<(u32, String)> = Vec::new();
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let Some(line) = line.trim_start().strip_prefix("//!") else { continue };
        match directives.last_mut() {
            Some((_, directive)) if line.starts_with("  ") => *directive += &format!(" {}", line.trim()),
            _ => directives.push((number, line.trim().into())),
        }
    }
    directives
}

/// `@name(arguments) -> results`
fn call(module: &Module, text: &str, loc: &Loc) -> Result<Run, String> {
    let parts = text.strip_prefix('@').and_then(|text| text.split_once('('));
    let parts = parts.and_then(|(name, rest)| Some((name, rest.split_once(')')?)));
    let (name, (arguments, rest)) = parts.ok_or("expected `run @function(arguments)`")?;
    let entry = module.find(name).ok_or_else(|| format!("there is no function @{name}"))?;
    let function = &module[entry];
    let arguments = notation::read_list(&function.types(function.params()), arguments)?;
    let results = match rest.trim().strip_prefix("->") {
        Some(results) => notation::read_list(&function.result_types(), results)?,
        None if rest.trim().is_empty() => Vec::new(),
        None => return Err(format!("expected `-> results`, found `{}`", rest.trim())),
    };
    let results = results.iter().filter_map(Data::scalar).collect();
    Ok(Run {
        loc: loc.clone(),
        form: "",
        expected: Outcome { results: Ok(results), arguments: arguments.clone(), lines: Vec::new() },
        case: Case { module: module.clone(), entry, arguments },
        failure: None,
        audience: Audience::All,
        once: false,
    })
}

/// A directive that says more about the call before it.
fn detail(run: &mut Run, word: &str, rest: &str) -> Result<(), String> {
    match (word, rest) {
        ("leaves", _) => {
            let (name, contents) = rest.split_once('=').ok_or("expected `leaves %array = [elements]`")?;
            let position =
                (0..run.case.arguments.len()).find(|&at| run.case.parameter_name(at) == name.trim());
            let position = position.ok_or_else(|| format!("there is no parameter {}", name.trim()))?;
            run.expected.arguments[position] = notation::read(run.case.arguments[position].ty(), contents)?;
        }
        ("prints", _) => {
            let line = rest.strip_prefix('"').and_then(|line| line.strip_suffix('"'));
            run.expected.lines.push(line.ok_or("expected `prints \"line\"`")?.into());
        }
        ("fails", _) => {
            let (kind, rest) = rest.split_at(rest.find([' ', ':']).unwrap_or(rest.len()));
            let (place, rest) = match rest.strip_prefix(" at `") {
                Some(rest) => rest.split_once('`').ok_or("the place needs a closing backquote")?,
                None => ("", rest),
            };
            let message = rest.strip_prefix(':').or(rest.is_empty().then_some(""));
            let message = message.ok_or("expected ``fails KIND at `place`: message``")?.trim();
            run.failure = Some(Failure { kind: kind.into(), place: place.into(), message: message.into() });
        }
        ("once", "") => run.once = true,
        ("only", "interp") => run.audience = Audience::Reference,
        ("not", "interp") => run.audience = Audience::Compiled,
        _ => {
            return Err(
                "expected `run`, `leaves`, `prints`, `fails`, `once`, `only interp` or `not interp`".into()
            );
        }
    }
    Ok(())
}
