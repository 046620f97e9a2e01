//! Tests that are `.tir` files, with calls and their outcomes in `//!` comments.
//!
//! `docs/testing.md` describes the directives.

mod forms;
pub(crate) mod notation;
mod read;
mod write;

pub use write::write_test;

use crate::{Case, Outcome, Target, outcome::lines_difference};
use std::{collections::HashMap, fmt::Write};
use trefoil_ir::{Constant, Error, FuncId, Loc, Result};
use trefoil_runtime::Program;

/// The calls that a file asks for.
#[derive(Debug)]
pub struct TestFile {
    runs: Vec<Run>,
}

#[derive(Clone, Debug)]
struct Run {
    /// The directive.
    loc: Loc,
    /// How the call differs from the one that the directive spells.
    form: &'static str,
    case: Case,
    expected: Outcome,
    /// The error that replaces the expected results.
    failure: Option<Failure>,
    audience: Audience,
    /// Whether it is too much work to repeat in other forms.
    once: bool,
}

/// The devices that a call is for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Audience {
    All,
    /// It has a race, which only `interp` must find.
    Reference,
    /// It is too much work for `interp` and the simulator.
    Compiled,
}

/// What a file says about an error.
#[derive(Clone, Debug)]
struct Failure {
    kind: String,
    /// A part of the line that the error names.
    place: String,
    /// A fault's whole message, or a part of another error's.
    message: String,
}

impl Failure {
    fn of(error: &Error) -> Self {
        let nowhere = &Loc::default();
        let (kind, loc, message) = match error {
            Error::Fault { kind, message, loc, .. } => (kind.name(), loc, message.clone()),
            Error::Race { write, message, .. } => ("race", write, message.clone()),
            Error::Unsupported { loc, message, help } => ("unsupported", loc, format!("{message}; {help}")),
            Error::OutOfMemory { .. } => ("memory", nowhere, error.to_string()),
            _ => ("error", nowhere, error.to_string()),
        };
        Self { kind: kind.into(), place: loc.source_line().unwrap_or("").trim().into(), message }
    }

    fn admits(&self, error: &Error) -> bool {
        let found = Self::of(error);
        let is_whole = matches!(error, Error::Fault { .. }) && !self.message.is_empty();
        found.kind == self.kind
            && found.place.contains(&self.place)
            && if is_whole { found.message == self.message } else { found.message.contains(&self.message) }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at `{}`: {}", self.kind, self.place, self.message)
    }
}

impl TestFile {
    /// Reads the program and its directives.
    pub fn read(file_name: &str, text: &str) -> Result<Self> {
        read::runs(file_name, text).map(|runs| Self { runs })
    }

    /// The first call.
    pub fn case(&self) -> &Case {
        &self.runs[0].case
    }

    /// One call of each function that the file runs, in each form.
    pub fn distinct_cases(&self) -> Vec<Case> {
        let firsts = self.runs.chunk_by(|a, b| a.case.entry == b.case.entry).map(|runs| runs[0].case.clone());
        firsts.chain(forms::derive(&self.runs).into_iter().map(|run| run.case)).collect()
    }

    /// Makes every call on every target, and describes those that went wrong, a line for each.
    pub fn check(&self, targets: &mut [Target]) -> Result<(), String> {
        let mut report = String::new();
        let mut programs: HashMap<FuncId, Result<Program>> = HashMap::new();
        for run in &self.runs {
            let program = programs.entry(run.case.entry).or_insert_with(|| run.case.program());
            run.check(program, targets, &mut report);
        }
        for run in forms::derive(&self.runs) {
            run.check(&run.case.program(), targets, &mut report);
        }
        if report.is_empty() { Ok(()) } else { Err(report) }
    }
}

impl Run {
    fn check(&self, program: &Result<Program>, targets: &mut [Target], report: &mut String) {
        for target in targets {
            let is_meant = match self.audience {
                Audience::All => true,
                Audience::Reference => target.name == Target::REFERENCE,
                Audience::Compiled => !target.interprets(),
            };
            if !is_meant {
                continue;
            }
            let outcome = match program {
                Ok(program) => target.run(program, &self.case),
                Err(error) => {
                    Outcome { results: Err(error.clone()), arguments: Vec::new(), lines: Vec::new() }
                }
            };
            if let Some(complaint) = self.complaint(&outcome) {
                let _ = writeln!(report, "{}{}: on {}: {complaint}", self.loc, self.form, target.name);
            }
        }
    }

    fn complaint(&self, outcome: &Outcome) -> Option<String> {
        let difference = match (&self.failure, &outcome.results) {
            (None, _) => outcome.difference(&self.expected, &self.case),
            (Some(failure), Err(error)) if failure.admits(error) => {
                lines_difference(&self.expected.lines, &outcome.lines, true)
            }
            (Some(failure), Err(error)) => {
                return Some(format!("expected {failure}, found {}", Failure::of(error)));
            }
            (Some(failure), Ok(_)) => return Some(format!("expected {failure}, but the call returned")),
        };
        difference.map(|difference| difference.detail)
    }

    fn results(&self) -> &[Constant] {
        self.expected.results.as_deref().unwrap_or_default()
    }
}
