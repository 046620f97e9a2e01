//! The first look at a file: its version, where each function starts, and which it calls.
//!
//! Names have sigils, so the word `fn` marks a function wherever it stands, and every other
//! `@name` is a call. That gives an order with callees first before any body is parsed.

use super::{
    VERSION,
    cursor::{Cursor, cite},
    lexer::{Kind, Token},
};
use crate::{Result, Source};
use std::{collections::HashMap, sync::Arc};

/// The words that may stand before `fn`.
pub(super) const MODIFIERS: [&str; 3] = ["cold", "fast", "overlapping"];

/// A function that has not been parsed yet.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    /// As it is written, with the sigil.
    pub name: &'a str,
    /// At its first token.
    pub cursor: Cursor<'a>,
    calls: Vec<Token<'a>>,
}

/// The functions of a file, callees first and otherwise in the file's order.
pub(super) fn read(source: &Arc<Source>) -> Result<Vec<Entry<'_>>> {
    let mut cursor = Cursor::new(source);
    version(&mut cursor)?;
    expect_function_or_end(&cursor)?;
    let mut entries: Vec<Entry> = Vec::new();
    let mut positions = HashMap::new();
    while cursor.next.kind != Kind::End {
        let start = cursor.clone();
        modifiers(&mut cursor);
        if cursor.eat("fn") {
            let name = cursor.take_kind(Kind::Name('@'), "a function's name, such as `@main`")?;
            if positions.insert(name.text, entries.len()).is_some() {
                return Err(cursor.error(name, format!("{} is defined twice", cite(name))));
            }
            entries.push(Entry { name: name.text, cursor: start, calls: Vec::new() });
        } else if let (Kind::Name('@'), Some(caller)) = (cursor.next.kind, entries.last_mut()) {
            caller.calls.push(cursor.take());
        } else {
            cursor.take();
        }
    }
    callees_first(&entries, &positions)
}

fn version(cursor: &mut Cursor) -> Result<()> {
    if !cursor.eat("version") {
        return Err(cursor.unexpected(&format!("`version {VERSION}`, which starts a file of Trefoil's IR")));
    }
    let token = cursor.next;
    match cursor.count("the format's version")? {
        VERSION => Ok(()),
        other => {
            Err(cursor.error(token, format!("this Trefoil reads version {VERSION} of the IR, not {other}")))
        }
    }
}

/// Takes the words that stand before `fn`.
pub(super) fn modifiers<'a>(cursor: &mut Cursor<'a>) -> Vec<Token<'a>> {
    std::iter::from_fn(|| MODIFIERS.contains(&cursor.next.text).then(|| cursor.take())).collect()
}

/// Refuses stray text between functions, which nothing else would look at.
pub(super) fn expect_function_or_end(cursor: &Cursor) -> Result<()> {
    if cursor.next.kind == Kind::End {
        return Ok(());
    }
    let mut ahead = cursor.clone();
    modifiers(&mut ahead);
    if ahead.is("fn") { Ok(()) } else { Err(ahead.unexpected("`fn`")) }
}

/// A depth-first search with its own stack, since a chain of calls may be long.
fn callees_first<'a>(entries: &[Entry<'a>], positions: &HashMap<&str, usize>) -> Result<Vec<Entry<'a>>> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Unseen,
        Open,
        Placed,
    }
    let mut states = vec![State::Unseen; entries.len()];
    let mut order = Vec::new();
    for root in 0..entries.len() {
        let mut path = vec![(root, entries[root].calls.iter())];
        while states[root] != State::Placed
            && let Some((caller, calls)) = path.last_mut()
        {
            let (caller, cursor) = (*caller, &entries[*caller].cursor);
            states[caller] = State::Open;
            let Some(&call) = calls.next() else {
                states[caller] = State::Placed;
                order.push(entries[caller].clone());
                path.pop();
                continue;
            };
            // The parser reports a name that no function has.
            match positions.get(call.text).map(|&callee| (callee, states[callee])) {
                Some((callee, State::Unseen)) => path.push((callee, entries[callee].calls.iter())),
                Some((_, State::Open)) => {
                    let message = format!("this call of {} is recursive: write a loop instead", cite(call));
                    return Err(cursor.error(call, message));
                }
                _ => {}
            }
        }
    }
    Ok(order)
}
