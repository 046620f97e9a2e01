//! Cuts text into tokens. Their contents are decoded later, by whoever knows what they should be.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Number,
    /// With its quotes.
    String,
    /// A name, with this sigil before it.
    Name(char),
    Punctuation,
    /// Text that is no token, and why.
    Malformed(&'static str),
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    rest: &'a str,
    line: u32,
    column: u32,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1, column: 1 }
    }

    pub(super) fn next(&mut self) -> Token<'a> {
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            if !self.rest.starts_with("//") {
                break;
            }
            self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
        }
        let (line, column) = (self.line, self.column);
        let (kind, length) = first_token(self.rest);
        Token { kind, text: self.take(length), line, column }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        for c in taken.chars() {
            (self.line, self.column) =
                if c == '\n' { (self.line + 1, 1) } else { (self.line, self.column + 1) };
        }
        self.rest = rest;
        taken
    }
}

const UNCLOSED: Kind = Kind::Malformed("this string has no closing quote on its line");

fn first_token(text: &str) -> (Kind, usize) {
    let Some(first) = text.chars().next() else { return (Kind::End, 0) };
    match first {
        _ if text.starts_with("->") || text.starts_with("..") => (Kind::Punctuation, 2),
        '(' | ')' | '[' | ']' | '{' | '}' | ',' | ':' | '=' => (Kind::Punctuation, 1),
        '"' => string_length(text).map_or((UNCLOSED, 1), |length| (Kind::String, length)),
        '%' | '@' | '$' | '\'' => name(first, text),
        '0'..='9' | '-' | '+' => (Kind::Number, number_length(text)),
        _ if first.is_alphabetic() => (Kind::Word, word_length(text)),
        _ => (Kind::Malformed("this character means nothing here"), first.len_utf8()),
    }
}

fn name(sigil: char, text: &str) -> (Kind, usize) {
    let quoted = text[1..].starts_with('"');
    let end = match if quoted { string_length(&text[1..]) } else { Some(word_length(&text[1..])) } {
        None => return (UNCLOSED, 1),
        Some(0) => return (Kind::Malformed("a name must follow this sign"), 1),
        Some(length) => 1 + length,
    };
    let suffix = text[end..].strip_prefix('#').map_or(0, |rest| 1 + word_length(rest));
    (Kind::Name(sigil), end + suffix)
}

/// How much of the text is letters, digits, underscores, and single dots between those.
pub(super) fn word_length(text: &str) -> usize {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let joins = |at: usize, c: char| c == '.' && at > 0 && text[at + 1..].starts_with(is_part);
    text.char_indices().find(|&(at, c)| !is_part(c) && !joins(at, c)).map_or(text.len(), |(at, _)| at)
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let continues = |at: usize| match bytes[at] {
        b'.' => bytes.get(at + 1) != Some(&b'.'),
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

fn string_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    for (at, byte) in text.bytes().enumerate().skip(1) {
        match byte {
            b'\n' => break,
            b'"' if !escaped => return Some(at + 1),
            _ => escaped = byte == b'\\' && !escaped,
        }
    }
    None
}
