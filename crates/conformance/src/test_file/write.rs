//! Writes a case as a test file.

use super::{Failure, notation};
use crate::{Case, Data, Outcome};

/// The text of a test file that expects this outcome, or that only makes the call if there is none.
pub fn write_test(case: &Case, expected: Option<&Outcome>) -> String {
    let arguments = notation::write_list(case.arguments.iter().cloned());
    let mut directives = vec![format!("run @{}({arguments})", case.function().name)];
    if let Some(Outcome { results, arguments, lines }) = expected {
        match results {
            Ok(results) => {
                if !results.is_empty() {
                    directives[0] +=
                        &format!(" -> {}", notation::write_list(results.iter().copied().map(Data::Scalar)));
                }
                for (at, after) in
                    arguments.iter().enumerate().filter(|&(at, after)| *after != case.arguments[at])
                {
                    directives.push(format!(
                        "leaves {} = {}",
                        case.parameter_name(at),
                        notation::write(after)
                    ));
                }
            }
            Err(error) => directives.push(format!("fails {}", Failure::of(error))),
        }
        directives.extend(lines.iter().map(|line| format!("prints \"{line}\"")));
    }
    let directives: String = directives.iter().map(|directive| format!("//! {directive}\n")).collect();
    format!("{}\n\n{directives}", case.module.to_string().trim_end())
}
