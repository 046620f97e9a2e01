//! What stands in quotes: plain strings, and templates with their holes. Reads and writes both.

use crate::{Align, Format, MAX_NESTING, Piece, Style, Template};
use std::fmt::{self, Write};

const ALIGNS: [(char, Align); 3] = [('<', Align::Left), ('^', Align::Center), ('>', Align::Right)];
const STYLES: [(char, Style); 8] = [
    ('?', Style::Debug),
    ('x', Style::LowerHex),
    ('X', Style::UpperHex),
    ('o', Style::Octal),
    ('b', Style::Binary),
    ('e', Style::LowerExp),
    ('E', Style::UpperExp),
    ('j', Style::Java),
];

/// A mistake, this many characters after the opening quote.
pub(super) struct Flaw {
    pub offset: u32,
    pub message: String,
}

pub(super) fn read_string(quoted: &str) -> Result<String, Flaw> {
    let mut reader = Reader::new(quoted);
    std::iter::from_fn(|| reader.character().transpose()).collect()
}

pub(super) fn read_template(quoted: &str) -> Result<Template, Flaw> {
    Reader::new(quoted).template(0)
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    inside: &'a str,
    rest: &'a str,
    /// The position that the next `{}` stands for.
    implicit: usize,
}

impl<'a> Reader<'a> {
    fn new(quoted: &'a str) -> Self {
        let inside = &quoted[1..quoted.len() - 1];
        Self { inside, rest: inside, implicit: 0 }
    }

    fn flaw(&self, message: impl Into<String>) -> Flaw {
        let read = &self.inside[..self.inside.len() - self.rest.len()];
        Flaw { offset: 1 + read.chars().count() as u32, message: message.into() }
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn eat_one_of<T: Copy>(&mut self, signs: &[(char, T)]) -> Option<T> {
        let &(_, meaning) = signs.iter().find(|(sign, _)| self.rest.starts_with(*sign))?;
        self.rest = &self.rest[1..];
        Some(meaning)
    }

    /// The next character, or the one that an escape stands for.
    fn character(&mut self) -> Result<Option<char>, Flaw> {
        let mut chars = self.rest.chars();
        let character = match chars.next() {
            Some('\\') => Some(unescape(&mut chars).ok_or_else(|| self.flaw("this is no valid escape"))?),
            plain => plain,
        };
        self.rest = chars.as_str();
        Ok(character)
    }

    fn number(&mut self) -> Result<Option<u16>, Flaw> {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - rest.len()];
        let number = (!digits.is_empty()).then(|| digits.parse()).transpose();
        let number = number.map_err(|_| self.flaw(format!("a number in a hole is at most {}", u16::MAX)))?;
        self.rest = rest;
        Ok(number)
    }

    /// The whole text, or at a depth above 0, one alternative.
    fn template(&mut self, depth: usize) -> Result<Template, Flaw> {
        if depth > MAX_NESTING {
            return Err(self.flaw(format!("alternatives nest deeper than the limit of {MAX_NESTING}")));
        }
        let mut pieces = Vec::new();
        while depth == 0 || !self.rest.starts_with(['|', '}']) {
            let character = if self.eat("{{") {
                '{'
            } else if self.eat("}}") {
                '}'
            } else if self.eat("{") {
                pieces.push(self.hole(depth)?);
                continue;
            } else if self.rest.starts_with('}') {
                return Err(self.flaw("this brace closes no hole: write `}}` to print one"));
            } else if let Some(character) = self.character()? {
                character
            } else {
                break;
            };
            match pieces.last_mut() {
                Some(Piece::Text(text)) => text.push(character),
                _ => pieces.push(Piece::Text(character.into())),
            }
        }
        Ok(Template(pieces))
    }

    fn hole(&mut self, depth: usize) -> Result<Piece, Flaw> {
        let position = self.number()?.map(usize::from).unwrap_or_else(|| {
            self.implicit += 1;
            self.implicit - 1
        });
        let piece = if self.eat("?") {
            let mut choices = vec![self.template(depth + 1)?];
            while self.eat("|") {
                choices.push(self.template(depth + 1)?);
            }
            Piece::Choice(position, choices)
        } else {
            Piece::Value(position, if self.eat(":") { self.format()? } else { Format::default() })
        };
        if self.eat("}") { Ok(piece) } else { Err(self.flaw("expected `}`, to end the hole")) }
    }

    fn format(&mut self) -> Result<Format, Flaw> {
        let mut ahead = *self;
        let fill = if self.rest.starts_with('}') { None } else { ahead.character()? };
        let align = match fill.zip(ahead.eat_one_of(&ALIGNS)) {
            Some(filled) => {
                *self = ahead;
                Some(filled)
            }
            None => self.eat_one_of(&ALIGNS).map(|align| (' ', align)),
        };
        let (plus, alternate, zero_pad) = (self.eat("+"), self.eat("#"), self.eat("0"));
        let width = self.number()?;
        let precision = match self.eat(".") {
            true => Some(self.number()?.ok_or_else(|| self.flaw("expected a precision"))?),
            false => None,
        };
        let style = self.eat_one_of(&STYLES).unwrap_or_default();
        Ok(Format { style, align, plus, alternate, zero_pad, width, precision })
    }
}

/// Reads what follows a backslash.
fn unescape(chars: &mut std::str::Chars) -> Option<char> {
    match chars.next()? {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        '0' => Some('\0'),
        'u' => {
            let (hex, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
            *chars = rest.chars();
            char::from_u32(u32::from_str_radix(hex, 16).ok()?)
        }
        sign @ ('\\' | '"' | '\'' | '{' | '}' | '|') => Some(sign),
        _ => None,
    }
}

pub(super) fn write_string(out: &mut impl Write, text: &str) -> fmt::Result {
    out.write_char('"')?;
    text.chars().try_for_each(|c| write_character(out, c, ""))?;
    out.write_char('"')
}

pub(super) fn write_template(out: &mut impl Write, template: &Template) -> fmt::Result {
    out.write_char('"')?;
    write_pieces(out, template, "{}")?;
    out.write_char('"')
}

/// Writes a character, escaped if it must be, or if it is `reserved`.
fn write_character(out: &mut impl Write, character: char, reserved: &str) -> fmt::Result {
    match character {
        '\'' => out.write_char(character),
        _ if reserved.contains(character) => write!(out, "\\{character}"),
        _ => write!(out, "{}", character.escape_debug()),
    }
}

fn write_pieces(out: &mut impl Write, template: &Template, reserved: &str) -> fmt::Result {
    template.0.iter().try_for_each(|piece| match piece {
        Piece::Text(text) => text.chars().try_for_each(|c| write_character(out, c, reserved)),
        Piece::Value(position, format) => {
            let mut spec = String::new();
            write_format(&mut spec, format)?;
            write!(out, "{{{position}{}{spec}}}", if spec.is_empty() { "" } else { ":" })
        }
        Piece::Choice(position, choices) => {
            write!(out, "{{{position}?")?;
            for (at, choice) in choices.iter().enumerate() {
                out.write_str(if at > 0 { "|" } else { "" })?;
                write_pieces(out, choice, "{}|")?;
            }
            out.write_char('}')
        }
    })
}

fn write_format(out: &mut String, format: &Format) -> fmt::Result {
    fn sign<T: PartialEq>(signs: &[(char, T)], meaning: T) -> Option<char> {
        signs.iter().find(|(_, other)| *other == meaning).map(|&(sign, _)| sign)
    }
    if let Some((fill, align)) = format.align {
        if fill != ' ' {
            write_character(out, fill, "{}")?;
        }
        out.extend(sign(&ALIGNS, align));
    }
    let flags = [(format.plus, '+'), (format.alternate, '#'), (format.zero_pad, '0')];
    out.extend(flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)));
    // A width of 0 does nothing, and would read as the flag.
    if let Some(width @ 1..) = format.width {
        write!(out, "{width}")?;
    }
    if let Some(precision) = format.precision {
        write!(out, ".{precision}")?;
    }
    out.extend(sign(&STYLES, format.style));
    Ok(())
}
