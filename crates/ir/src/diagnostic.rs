//! Errors as rustc shows them, with their source lines.

use crate::{Error, Loc};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use std::ops::Range;

impl Error {
    /// The error with the source lines that it names, without colour or a final line break.
    pub fn render(&self) -> String {
        let group = match self {
            Self::Fault { message, loc, .. } | Self::Invalid { message, loc } => {
                show(title(message), loc, AnnotationKind::Primary, None)
            }
            Self::Unsupported { message, help, loc } => {
                show(title(message), loc, AnnotationKind::Primary, None).element(Level::HELP.message(help))
            }
            Self::Race { message, write, other } if write == other => {
                show(title(message), write, AnnotationKind::Primary, Some("in both iterations"))
            }
            Self::Race { message, write, other } => {
                let group = show(title(message), write, AnnotationKind::Primary, Some("the write"));
                show(group, other, AnnotationKind::Context, Some("the other iteration's access"))
            }
            _ => return format!("error: {self}"),
        };
        Renderer::plain().render(&[group])
    }
}

fn title(message: &str) -> Group<'_> {
    Group::with_title(Level::ERROR.primary_title(message))
}

fn show<'a>(group: Group<'a>, loc: &'a Loc, kind: AnnotationKind, label: Option<&'a str>) -> Group<'a> {
    match loc.source_line() {
        Some(line) => {
            let snippet = Snippet::source(line).path(loc.file()).line_start(loc.line as usize);
            group.element(snippet.annotation(kind.span(token_at(line, loc.column)).label(label)))
        }
        None if loc.source.is_some() => group.element(Origin::path(loc.to_string())),
        None => group,
    }
}

/// The bytes of the word or sign at a column, or of the line's text where the column is unknown.
fn token_at(line: &str, column: u32) -> Range<usize> {
    let Some(before) = column.checked_sub(1) else {
        let start = line.len() - line.trim_start().len();
        return start..line.trim_end().len().max(start);
    };
    let mut rest = line.char_indices().skip(before as usize);
    let start = rest.next().map_or(line.len(), |(at, _)| at);
    let end = rest.find(|&(_, c)| !c.is_alphanumeric() && c != '_').map_or(line.len(), |(at, _)| at);
    start..end
}
