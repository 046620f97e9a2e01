//! All that a call shows, and when two calls count as the same.

use crate::{
    Case, Data,
    guarded::{Fenced, Guarded},
};
use std::{fmt, sync::Mutex};
use trefoil_ir::{Constant, Error, Result, Scalar};
use trefoil_runtime::{Argument, ArrayRef, Results};

/// What a call did.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What it returned, or why it did not.
    pub results: Result<Vec<Constant>>,
    /// The arguments afterwards. They are unspecified after an error.
    pub arguments: Vec<Data>,
    /// The lines that it printed.
    pub lines: Vec<String>,
}

/// The first way in which an outcome is not the expected one.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The sort of difference, without the particulars. It stays the same while a case shrinks.
    pub kind: String,
    /// What was expected and found, for people.
    pub detail: String,
}

impl Difference {
    /// The kind for a race that is reported in a program without one.
    pub const RACE: &str = "race";
    /// The kind for a valid program that is refused.
    pub const REFUSAL: &str = "refusal";

    fn new(kind: &str, subject: &str, expected: impl fmt::Display, found: impl fmt::Display) -> Self {
        Self { kind: kind.into(), detail: format!("{subject}: expected {expected}, found {found}") }
    }

    /// An error where there should be none, or another one.
    pub(crate) fn unexpected(error: &Error) -> Self {
        let detail = error.to_string();
        let kind = match error {
            Error::Fault { .. } => "fault".into(),
            Error::Race { .. } => Self::RACE.into(),
            Error::Unsupported { .. } => Self::REFUSAL.into(),
            // Its first words tell one complaint from another, and its numbers and names do not.
            _ => detail.split(' ').filter(|word| word.chars().all(char::is_alphabetic)).take(8).collect(),
        };
        Self { kind, detail: format!("unexpected error: {detail}") }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl Outcome {
    /// Lays the case's arrays out in [`Guarded`] memory, and notes what `run` does. It gets the
    /// arguments and a function that takes printed lines.
    pub fn observe(
        case: &Case,
        run: impl FnOnce(&mut [Argument], &(dyn Fn(&str) + Sync)) -> Result<Results>,
    ) -> Self {
        let mut memories: Vec<Option<Guarded>> = case.arguments.iter().map(lay_out).collect();
        let parts = case.arguments.iter().zip(&mut memories).zip(&case.function().mutable);
        let mut arguments: Vec<Argument> = parts
            .map(|((data, memory), &mutable)| match memory {
                None => Argument::Scalar(data.scalar().expect("every array has memory")),
                Some(memory) => {
                    Argument::Array(if mutable { ArrayRef::host_mut(memory) } else { ArrayRef::host(memory) })
                }
            })
            .collect();
        let lines = Mutex::new(Vec::new());
        let mut results = run(&mut arguments, &|line| lines.lock().expect("no panic").push(line.to_owned()));

        let mut arguments = case.arguments.clone();
        for (position, memory) in memories.iter().enumerate() {
            let Some(memory) = memory else { continue };
            let ty = arguments[position].ty().scalar();
            arguments[position] = Data::from_bytes(ty, memory);
            let mut blame = |what| {
                results = Err(Error::Internal(format!("{} {what}", case.parameter_name(position))));
            };
            if memory.is_overrun() {
                blame("was written out of bounds");
            } else if ty == Scalar::Bool && memory.iter().any(|&byte| byte > 1) {
                blame("holds a byte that is no bool");
            } else if !case.function().mutable[position] && arguments[position] != case.arguments[position] {
                blame("was written, though it is not mutable");
            }
        }
        Self {
            results: results.map(Results::into_vec),
            arguments,
            lines: lines.into_inner().expect("no panic"),
        }
    }

    /// How this outcome of `case` differs from the expected one, if it does. All NaNs are alike.
    ///
    /// A printed line that starts with a tag in brackets, such as `[3 7]`, comes from an iteration
    /// of a parallel loop. Lines with different tags may interleave, and after a fault there may
    /// be more of them, from later iterations. All other lines keep their order.
    pub fn difference(&self, expected: &Self, case: &Case) -> Option<Difference> {
        match (&expected.results, &self.results) {
            (Ok(wanted), Ok(found)) => {
                values_difference("results", "the results", wanted, found).or_else(|| {
                    expected.arguments.iter().zip(&self.arguments).enumerate().find_map(
                        |(at, (wanted, found))| {
                            values_difference(
                                "array",
                                &case.parameter_name(at),
                                wanted.elements(),
                                found.elements(),
                            )
                        },
                    )
                })
            }
            (Err(wanted), Err(found)) if is_same_error(wanted, found) => None,
            (Err(wanted), Err(found @ Error::Fault { .. })) => {
                Some(Difference::new("another fault", "the fault", quoted(wanted), quoted(found)))
            }
            (_, Err(found)) => Some(Difference::unexpected(found)),
            (Err(wanted), Ok(_)) => Some(Difference::new("no fault", "the fault", quoted(wanted), "none")),
        }
        .or_else(|| lines_difference(&expected.lines, &self.lines, expected.results.is_err()))
    }
}

/// Most overruns are at the end, but the start gets its turn.
fn lay_out(data: &Data) -> Option<Guarded> {
    data.ty().is_array().then(|| {
        let fenced = if data.elements().len() % 5 == 4 { Fenced::Start } else { Fenced::End };
        let bytes = data.to_bytes();
        let mut memory = Guarded::new(bytes.len(), fenced);
        memory.copy_from_slice(&bytes);
        memory
    })
}

fn quoted(text: impl fmt::Display) -> String {
    format!("`{text}`")
}

fn is_same_value(a: Constant, b: Constant) -> bool {
    a == b || a.ty() == b.ty() && a.ty().is_float() && a.as_float().is_nan() && b.as_float().is_nan()
}

fn values_difference(kind: &str, name: &str, wanted: &[Constant], found: &[Constant]) -> Option<Difference> {
    if wanted.len() != found.len() {
        return Some(Difference::new(kind, &format!("the length of {name}"), wanted.len(), found.len()));
    }
    let mut wrong = (0..wanted.len()).filter(|&at| !is_same_value(wanted[at], found[at]));
    let first = wrong.next()?;
    let subject = format!("{name} at {first} ({} of {} differ)", wrong.count() + 1, wanted.len());
    Some(Difference::new(kind, &subject, wanted[first], found[first]))
}

fn is_same_error(a: &Error, b: &Error) -> bool {
    match (a, b) {
        (Error::Fault { kind, values, .. }, Error::Fault { kind: other_kind, values: others, .. }) => {
            kind == other_kind
                && a.to_string() == b.to_string()
                && values_difference("", "", values, others).is_none()
        }
        _ => a == b,
    }
}

/// The iteration that a line says it comes from.
fn tag(line: &str) -> Option<&str> {
    Some(line.strip_prefix('[')?.split_once(']')?.0)
}

/// The lines with each run of tagged ones in the order of their tags.
fn ordered(lines: &[String]) -> Vec<&str> {
    let mut lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    lines.split_mut(|line| tag(line).is_none()).for_each(|run| run.sort_by_key(|line| tag(line)));
    lines
}

pub(crate) fn lines_difference(wanted: &[String], found: &[String], faulted: bool) -> Option<Difference> {
    let (wanted, found) = (ordered(wanted), ordered(found));
    let last_run = wanted.iter().rposition(|line| tag(line).is_none()).map_or(0, |last| last + 1);
    let mut next = 0;
    for line in found {
        let expected = wanted.get(next).copied();
        // An iteration may print more than expected, but only after all that is expected of it.
        let is_later = tag(line).is_some() && expected.is_none_or(|expected| tag(line) < tag(expected));
        if expected == Some(line) {
            next += 1;
        } else if !(faulted && next >= last_run && is_later) {
            let expected = expected.map_or("no more".into(), quoted);
            return Some(Difference::new("lines", "the printed lines", expected, quoted(line)));
        }
    }
    wanted.get(next).map(|missing| Difference::new("lines", "the printed lines", quoted(missing), "no more"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(wanted: &str, found: &str, faulted: bool) -> bool {
        let lines = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        lines_difference(&lines(wanted), &lines(found), faulted).is_none()
    }

    #[test]
    fn only_iterations_interleave() {
        assert!(agree("a [0]x [0]y [1]x b", "a [1]x [0]x [0]y b", false));
        assert!(!agree("[0]x [0]y", "[0]y [0]x", false));
        assert!(!agree("a [0]x", "[0]x a", false));
        assert!(!agree("a b", "b a", false));
        assert!(!agree("[0]x", "[0]x [0]x", false));
        assert!(!agree("[0]x [1]x", "[0]x", false));
    }

    #[test]
    fn only_later_iterations_print_past_a_fault() {
        assert!(agree("a [0]x [2]x", "a [10]x [2]x [0]x [3]x", true));
        assert!(!agree("a [0]x", "a [0]x b", true));
        assert!(!agree("[0]x [1]x", "[1]x [2]x", true));
        assert!(!agree("[0]x a", "[0]x [1]x a", true));
    }

    #[test]
    fn zeros_differ_and_nans_do_not() {
        assert!(!is_same_value(0.0f32.into(), (-0.0f32).into()));
        assert!(is_same_value(f32::NAN.into(), (-f32::NAN).into()));
        assert!(!is_same_value(f32::NAN.into(), f64::NAN.into()));
    }
}
