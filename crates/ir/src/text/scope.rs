//! The names that are visible at a place in a function.

use super::{
    cursor::{Cursor, cite},
    lexer::Token,
};
use crate::{Label, Result, Value, Variable};
use std::collections::HashMap;

/// What a name stands for. Its sigil decides which of these it is.
#[derive(Clone, Copy)]
pub(super) enum Binding {
    Value(Value),
    Variable(Variable),
    Label(Label),
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    bindings: HashMap<&'a str, (Binding, u32)>,
    /// The visible names, in the order of their definitions.
    order: Vec<&'a str>,
}

impl<'a> Scope<'a> {
    /// Hiding a name is refused, since it would look like assigning to it.
    pub(super) fn define(&mut self, cursor: &Cursor, name: Token<'a>, binding: Binding) -> Result<()> {
        if let Some((_, line)) = self.bindings.insert(name.text, (binding, name.line)) {
            return Err(cursor.error(name, format!("{} is already defined, on line {line}", cite(name))));
        }
        self.order.push(name.text);
        Ok(())
    }

    pub(super) fn get(&self, name: Token) -> Option<Binding> {
        self.bindings.get(name.text).map(|&(binding, _)| binding)
    }

    /// A mark to [`close`](Self::close) back to.
    pub(super) fn open(&self) -> usize {
        self.order.len()
    }

    pub(super) fn close(&mut self, mark: usize) {
        for name in self.order.drain(mark..) {
            self.bindings.remove(name);
        }
    }
}
