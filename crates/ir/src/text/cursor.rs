//! A place among the tokens, with the small steps of parsing and their errors.

use super::{
    lexer::{Kind, Lexer, Token},
    quoted,
};
use crate::{Error, Loc, Result, Scalar, Source, Template, Type};
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    /// The token that has not been taken yet.
    pub next: Token<'a>,
    previous: Token<'a>,
    lexer: Lexer<'a>,
    source: &'a Arc<Source>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: &'a Arc<Source>) -> Self {
        let mut lexer = Lexer::new(&source.text);
        let next = lexer.next();
        let line = if next.kind == Kind::End { 1 } else { next.line };
        Self { next, previous: Token { kind: Kind::End, text: "", line, column: 1 }, lexer, source }
    }

    pub(super) fn take(&mut self) -> Token<'a> {
        self.previous = std::mem::replace(&mut self.next, self.lexer.next());
        self.previous
    }

    pub(super) fn is(&self, text: &str) -> bool {
        self.next.text == text
    }

    /// Whether the token after the next is this one.
    pub(super) fn then_is(&self, text: &str) -> bool {
        self.lexer.clone().next().text == text
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.is(text);
        if found {
            self.take();
        }
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.missing(&format!("`{text}`"))) }
    }

    pub(super) fn take_kind(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        if self.next.kind == kind { Ok(self.take()) } else { Err(self.missing(what)) }
    }

    /// Whether another item follows in a list with commas that `close` ends.
    pub(super) fn list_goes_on(&mut self, close: &str, first: bool) -> Result<bool> {
        if !first && !self.is(close) && !self.eat(",") {
            return Err(self.missing(&format!("`,` or `{close}`")));
        }
        Ok(!self.eat(close))
    }

    /// The one of `all` that the next word names.
    pub(super) fn one_of<T: Copy>(&mut self, all: &[T], name: fn(T) -> &'static str) -> Result<T> {
        match all.iter().find(|&&item| self.eat(name(item))) {
            Some(&item) => Ok(item),
            None => {
                let names: Vec<_> = all.iter().map(|&item| name(item)).collect();
                Err(self.missing(&format!("one of `{}`", names.join(" "))))
            }
        }
    }

    pub(super) fn scalar(&mut self) -> Result<Scalar> {
        self.one_of(&Scalar::ALL, Scalar::name)
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
        if !self.eat("[") {
            return self.scalar().map(Type::Scalar);
        }
        let element = self.scalar()?;
        self.expect("]").map(|()| Type::Array(element))
    }

    pub(super) fn count(&mut self, what: &str) -> Result<u32> {
        let count = self.next.text.parse().map_err(|_| self.missing(what))?;
        self.take();
        Ok(count)
    }

    pub(super) fn template(&mut self) -> Result<Template> {
        let token = self.take_kind(Kind::String, "text in quotes")?;
        quoted::read_template(token.text).map_err(|flaw| self.flaw(token, 0, flaw))
    }

    pub(super) fn string(&mut self) -> Result<String> {
        let token = self.take_kind(Kind::String, "text in quotes")?;
        quoted::read_string(token.text).map_err(|flaw| self.flaw(token, 0, flaw))
    }

    /// What a name token calls its bearer: its text without the sigil, quotes and `#` suffix.
    pub(super) fn spelling(&self, name: Token) -> Result<String> {
        let text = &name.text[1..];
        match text.rfind('"') {
            Some(last) => quoted::read_string(&text[..=last]).map_err(|flaw| self.flaw(name, 1, flaw)),
            None => Ok(text.split_once('#').map_or(text, |(word, _)| word).into()),
        }
    }

    pub(super) fn loc(&self, token: Token) -> Loc {
        Loc::new(self.source, token.line, token.column)
    }

    pub(super) fn error(&self, token: Token, message: impl Into<String>) -> Error {
        Error::invalid(&self.loc(token), message)
    }

    fn flaw(&self, token: Token, sigil: u32, flaw: quoted::Flaw) -> Error {
        self.error(Token { column: token.column + sigil + flaw.offset, ..token }, flaw.message)
    }

    /// The error for a construct that lacks a part. Where its line has ended, that is the place.
    pub(super) fn missing(&self, what: &str) -> Error {
        if self.next.line > self.previous.line && self.next.kind != Kind::End {
            return self.error(self.past_previous(), format!("expected {what}, found the end of the line"));
        }
        self.unexpected(what)
    }

    /// The error for a next token that is not `what`.
    pub(super) fn unexpected(&self, what: &str) -> Error {
        match self.next.kind {
            Kind::End => {
                self.error(self.past_previous(), format!("expected {what}, found the end of the file"))
            }
            Kind::Malformed(why) => self.error(self.next, why),
            _ => self.error(self.next, format!("expected {what}, found {}", cite(self.next))),
        }
    }

    fn past_previous(&self) -> Token<'a> {
        Token { column: self.previous.column + self.previous.text.chars().count() as u32, ..self.previous }
    }
}

/// A token for a message, cut short if it is long.
pub(super) fn cite(token: Token) -> String {
    match token.text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}...`", &token.text[..end]),
        None => format!("`{}`", token.text),
    }
}
