//! Operands and constants. A number without a suffix waits until its place gives it a type.

use super::{
    body::FunctionParser,
    cursor::{Cursor, cite},
    lexer::{Kind, Token},
    scope::Binding,
};
use crate::{Constant, Error, Result, Scalar, Type, Value, Values};
use std::fmt::{self, Write};

#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    Typed(Value),
    Bare(Token<'a>),
}

impl<'a> FunctionParser<'a, '_> {
    pub(super) fn at_operand(&self) -> bool {
        self.cursor.next.kind == Kind::Name('%') || is_literal(self.cursor.next)
    }

    pub(super) fn operand(&mut self) -> Result<Operand<'a>> {
        let token = self.cursor.next;
        if !self.at_operand() || self.cursor.then_is("=") {
            return Err(self.cursor.missing("a value or a constant"));
        }
        self.cursor.take();
        if token.kind == Kind::Name('%') {
            let Some(Binding::Value(value)) = self.scope.get(token) else {
                return Err(self.undefined(token));
            };
            return Ok(Operand::Typed(value));
        }
        Ok(match split_suffix(token.text) {
            (_, Some(ty)) => Operand::Typed(self.builder.literal(constant(&self.cursor, token, ty)?)),
            (_, None) => Operand::Bare(token),
        })
    }

    /// Exactly `count` operands, with commas between them.
    pub(super) fn operands(&mut self, count: usize) -> Result<Vec<Operand<'a>>> {
        let mut operands = vec![self.operand()?];
        while operands.len() < count {
            self.cursor.expect(",")?;
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    /// The operand as a value. `hint` is the type that its place expects.
    pub(super) fn resolve(&mut self, operand: Operand, hint: Option<Type>) -> Result<Value> {
        match (operand, hint) {
            (Operand::Typed(value), _) => Ok(value),
            (Operand::Bare(token), Some(Type::Scalar(ty))) => {
                Ok(self.builder.literal(constant(&self.cursor, token, ty)?))
            }
            (Operand::Bare(token), Some(ty)) => {
                Err(self.cursor.error(token, format!("expected an array, {ty}, found {}", cite(token))))
            }
            (Operand::Bare(token), None) => {
                let message = format!("{} needs a type here, as in `1u32` or `0.5f32`", cite(token));
                Err(self.cursor.error(token, message))
            }
        }
    }

    /// Operands that share a type, which is `default` if none of them has one.
    pub(super) fn resolve_alike(&mut self, operands: &[Operand], default: Option<Type>) -> Result<Values> {
        let known = operands.iter().find_map(|operand| match *operand {
            Operand::Typed(value) => Some(self.builder.ty(value)),
            Operand::Bare(_) => None,
        });
        operands.iter().map(|&operand| self.resolve(operand, known.or(default))).collect()
    }

    pub(super) fn value(&mut self, hint: Option<Type>) -> Result<Value> {
        let operand = self.operand()?;
        self.resolve(operand, hint)
    }

    pub(super) fn value_of(&mut self, hint: Scalar) -> Result<Value> {
        self.value(Some(hint.into()))
    }

    /// The rest of a list in parentheses.
    pub(super) fn arguments(&mut self, hints: &[Type]) -> Result<Values> {
        let mut values = Values::new();
        while self.cursor.list_goes_on(")", values.is_empty())? {
            values.push(self.value(hints.get(values.len()).copied())?);
        }
        Ok(values)
    }

    pub(super) fn undefined(&self, name: Token) -> Error {
        self.cursor.error(name, format!("{} is not defined here", cite(name)))
    }
}

pub(super) fn is_literal(token: Token) -> bool {
    let special = |word| token.text.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(word));
    match token.kind {
        Kind::Word => matches!(token.text, "true" | "false") || special("inf") || special("nan"),
        kind => kind == Kind::Number,
    }
}

/// The literal as a constant of this type, which its suffix must not contradict.
pub(super) fn constant(cursor: &Cursor, literal: Token, ty: Scalar) -> Result<Constant> {
    let (digits, suffix) = split_suffix(literal.text);
    let constant = Constant::parse(ty, digits).filter(|_| suffix.is_none_or(|suffix| suffix == ty));
    constant.ok_or_else(|| cursor.error(literal, format!("{} is not a value of type {ty}", cite(literal))))
}

fn split_suffix(literal: &str) -> (&str, Option<Scalar>) {
    if matches!(literal, "true" | "false") {
        return (literal, Some(Scalar::Bool));
    }
    // In `0x1f32`, all are digits.
    let hex = literal.trim_start_matches(['-', '+']).starts_with("0x");
    let mut types = Scalar::ALL.into_iter().filter(|ty| ty.is_int() || (ty.is_float() && !hex));
    let split = types.find_map(|ty| Some((literal.strip_suffix(ty.name())?.trim_end_matches('_'), Some(ty))));
    split.unwrap_or((literal, None))
}

/// Writes a constant so that it reads back bit for bit.
pub(super) fn write_constant(out: &mut impl Write, constant: Constant, with_suffix: bool) -> fmt::Result {
    let ty = constant.ty();
    let number = if ty.is_float() { constant.as_float() } else { 0.0 };
    if !number.is_nan() {
        write!(out, "{constant}")?;
    } else if constant == Constant::plain_nan(ty) {
        out.write_str("nan")?;
    } else {
        write!(out, "nan_{:#x}", constant.bits())?;
    }
    if with_suffix && ty != Scalar::Bool {
        write!(out, "{}{ty}", if number.is_finite() { "" } else { "_" })?;
    }
    Ok(())
}
