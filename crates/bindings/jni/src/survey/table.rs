//! Takes the elements of arrays of references apart into columns, whose [`Layout`] grows as it meets them.

use super::{Input, Surveying, Surveyor};
use crate::{
    classes::{Field, View},
    jni::Local,
};
use std::sync::Arc;
use trefoil_ir::{Constant, Scalar, Type};
use trefoil_jvm::{
    Content, Entry, Holder, Layout, Span,
    descriptor::{Name, dotted},
};

/// How deep objects may nest in a table.
pub const MAX_DEPTH: usize = 32;
/// The most entries in one place. Each string takes one.
const MAX_ENTRIES: usize = 256;

/// Numbers of one type. Those that were never set are zeros.
#[derive(Clone)]
pub struct Column {
    ty: Scalar,
    length: usize,
    words: Vec<u64>,
}

impl Column {
    fn new(ty: Scalar) -> Self {
        Self { ty, length: 0, words: Vec::new() }
    }

    fn grow(&mut self, length: u64) {
        self.length = self.length.max(length as usize);
        self.words.resize((self.length * self.ty.bytes() as usize).div_ceil(8), 0);
    }

    fn set(&mut self, position: u64, bits: u64) {
        self.grow(position + 1);
        let size = self.ty.bytes() as usize;
        self.bytes_mut()[position as usize * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }

    pub fn get(&self, position: u64) -> Constant {
        let size = self.ty.bytes() as usize;
        let bytes = self
            .bytes()
            .get(position as usize * size..)
            .and_then(|rest| rest.get(..size))
            .unwrap_or_default();
        Constant::from_bits(self.ty, bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length * self.ty.bytes() as usize]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.length * self.ty.bytes() as usize]
    }
}

/// One place in a table: the elements themselves, or a field of some of them.
pub(super) struct Node {
    selectors: Column,
    entries: Vec<(Content, Columns)>,
}

enum Columns {
    None,
    /// The pool, and the spans.
    Array(usize, Column),
    /// The identities, and each field.
    Object(Arc<View>, Column, Vec<Result<Column, Node>>),
}

impl Node {
    /// The pool of the rows and their length, if the `count` elements are all of that pool's arrays in order.
    pub fn regular_rows(&self, count: u64) -> Option<(usize, i32)> {
        let [(_, Columns::Array(pool, spans))] = &self.entries[..] else { return None };
        let width = spans.get(0).bits() as i32 & i32::MAX;
        let is_next = |row: u64| spans.get(row).bits() == Span::word(row * width as u64, width);
        (width > 0 && (0..count).all(is_next)).then_some((*pool, width))
    }
}

impl Surveyor<'_, '_> {
    /// A node with entries for what the program stores there. `around` has the classes that it is part of.
    pub(super) fn new_node(&mut self, holder: &Holder, around: &mut Vec<Name>) -> Surveying<Node> {
        let mut node = Node { selectors: Column::new(Scalar::I32), entries: Vec::new() };
        for content in self.classes.needs.stored.get(holder).cloned().into_iter().flatten() {
            let view = match &content {
                Content::Object(class) if around.contains(class) || around.len() >= MAX_DEPTH => continue,
                Content::Object(class) => Some(match self.classes.view_named(class) {
                    Some(view) => view.clone(),
                    None if self.classes.find(self.env, class)?.is_none() => continue,
                    None => self.classes.to_mut().look_into(self.env, class)?,
                }),
                _ => None,
            };
            self.add_entry(&mut node, content, view, around)?;
        }
        Ok(node)
    }

    fn add_entry(
        &mut self,
        node: &mut Node,
        content: Content,
        view: Option<Arc<View>>,
        around: &mut Vec<Name>,
    ) -> Surveying<usize> {
        let columns = match (&content, view) {
            (Content::Array(ty), _) => Columns::Array(self.pool_for_rows(ty), Column::new(Scalar::U64)),
            (Content::Object(class), Some(view)) => {
                let View::Object(_, fields) = &*view else { unreachable!("the content says so") };
                around.push(class.clone());
                let mut columns = Vec::new();
                for Field { member, ty, .. } in fields {
                    columns.push(match *ty {
                        Some(ty) => Ok(Column::new(ty)),
                        None => Err(self.new_node(&Holder::Field(member.clone()), around)?),
                    });
                }
                around.pop();
                Columns::Object(view, Column::new(Scalar::I32), columns)
            }
            _ => Columns::None,
        };
        node.entries.push((content, columns));
        Ok(node.entries.len() - 1)
    }

    /// Enters a reference of the declared type at a position.
    pub(super) fn put(
        &mut self,
        node: &mut Node,
        position: u64,
        object: Option<Local>,
        declared: &Name,
        around: &mut Vec<Name>,
    ) -> Surveying<()> {
        let view = object
            .as_ref()
            .filter(|_| !super::is_exact(declared))
            .map(|object| self.view(object))
            .transpose()?;
        let mut content = match (&object, view.as_deref()) {
            (None, _) => Content::Null,
            (_, None) => Content::Array(declared.clone()),
            (_, Some(View::Array(ty))) => Content::Array(ty.clone()),
            (Some(text), Some(View::Text)) => Content::Text(self.env.text(text).into()),
            (_, Some(View::Channel)) => Content::Foreign("a channel that stands in an array".into()),
            (_, Some(View::Foreign(words))) => Content::Foreign(words.clone()),
            (_, Some(View::Object(class, _))) if around.contains(class) || around.len() >= MAX_DEPTH => {
                Content::Foreign(
                    format!("a `{}` that is linked to from its own kind in an array", dotted(class)).into(),
                )
            }
            (_, Some(View::Object(class, _))) => Content::Object(class.clone()),
        };
        let find = |node: &Node, content: &Content| node.entries.iter().position(|(own, _)| own == content);
        if node.entries.len() >= MAX_ENTRIES && find(node, &content).is_none() {
            content = Content::Foreign(
                format!("more than {MAX_ENTRIES} different strings or classes in an array").into(),
            );
        }
        let entry = match find(node, &content) {
            Some(entry) => entry,
            None => self.add_entry(node, content, view, around)?,
        };
        if entry > 0 {
            node.selectors.set(position, entry as u64);
        }
        match (&mut node.entries[entry], object) {
            ((Content::Array(ty), Columns::Array(pool, spans)), Some(array)) => {
                spans.set(position, self.span_of(array, ty, *pool)?)
            }
            ((_, Columns::Object(view, identities, columns)), Some(object)) => {
                let View::Object(class, fields) = &**view else { unreachable!("the content says so") };
                for (Field { member, id, .. }, column) in fields.iter().zip(columns) {
                    match column {
                        Ok(column) => {
                            column.set(position, self.env.number_in(&object, *id, column.ty).bits())
                        }
                        Err(node) => {
                            around.push(class.clone());
                            self.put(
                                node,
                                position,
                                self.env.reference_in(&object, *id),
                                &member.descriptor,
                                around,
                            )?;
                            around.pop();
                        }
                    }
                }
                if self.classes.needs.identities {
                    identities.set(position, self.census.objects.add(self.env, object)?.0 as u64 + 1);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Makes inputs of a node's columns. The entries are sorted, so that the layout does not depend on their order.
    pub(super) fn finish(&mut self, Node { mut selectors, entries }: Node, length: u64) -> Layout {
        let mut entries: Vec<_> = entries.into_iter().enumerate().collect();
        entries.sort_by(|(_, a), (_, b)| a.0.cmp(&b.0));
        if entries.len() > 1 {
            let mut ranks = vec![0; entries.len()];
            entries.iter().enumerate().for_each(|(rank, (entry, _))| ranks[*entry] = rank as u64);
            (0..length)
                .for_each(|position| selectors.set(position, ranks[selectors.get(position).bits() as usize]));
            self.column(selectors, length);
        }
        let entry = |(_, entry)| match entry {
            (_, Columns::Array(pool, spans)) => {
                self.column(spans, length);
                Entry::Array(pool)
            }
            (_, Columns::Object(view, identities, columns)) => {
                let View::Object(class, fields) = &*view else { unreachable!("the content says so") };
                if self.classes.needs.identities {
                    self.column(identities, length);
                }
                let field = |(field, column): (&Field, _)| match column {
                    Ok(column) => {
                        self.column(column, length);
                        (field.member.clone(), None)
                    }
                    Err(node) => (field.member.clone(), Some(self.finish(node, length))),
                };
                Entry::Object {
                    class: class.clone(),
                    fields: fields.iter().zip(columns).map(field).collect(),
                }
            }
            (Content::Text(text), _) => Entry::Text(text),
            (Content::Foreign(words), _) => Entry::Foreign(words),
            _ => Entry::Null,
        };
        Layout(entries.into_iter().map(entry).collect())
    }

    fn column(&mut self, mut column: Column, length: u64) {
        column.grow(length);
        self.input(Type::Array(column.ty), Input::Column(column));
    }
}
