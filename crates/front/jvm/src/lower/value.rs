//! Java's values while lowering: trees, with values of the IR at the leaves.

use super::{Lowerer, Lowering, homes::Home};
use crate::{
    class::{Member, STRING},
    descriptor::{Name, type_of},
    output::Call,
    shape::Layout,
};
use std::{collections::BTreeSet, rc::Rc};
use trefoil_ir::{Binary, Compare, Template, Value};

#[derive(Clone, PartialEq)]
pub(super) enum Val {
    /// A primitive, or a part of a reference. An `int` may have any narrower type that holds it.
    Leaf(Value),
    Reference(Rc<Reference>),
    /// A field that the shape lacks, since nothing has read it yet.
    Unread,
    /// A leaf that depends on the way to a join, and must be fetched from its home.
    Varying,
}

/// One of several kinds of reference.
#[derive(Clone, PartialEq)]
pub(super) struct Reference {
    /// The number of the choice that holds, as an `i32`.
    pub tag: Val,
    /// In the order of their numbers.
    pub choices: Vec<Choice>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Choice {
    pub number: i32,
    pub kind: Rc<Kind>,
    pub parts: Vec<Val>,
    pub origins: BTreeSet<Origin>,
}

/// What is known of a reference at compile time. Each comment says what the parts are.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Null,
    /// An object of the shape.
    Known(usize),
    /// Of this class. Its identity, as in a [table](crate::Entry::Object), and then its fields.
    Object(Name),
    /// An object whose constructor has not ended. Its fields are the cells from this one on.
    Unbuilt(Name, Home),
    /// Of this type: see [`Array`](super::arrays::Array).
    Array(Name, Store),
    /// A string. The numbers in its holes.
    Text(Template),
    /// A `StringBuilder`, likewise.
    TextBuilder(Template),
    /// The arguments for this constructor, which these calls lead to.
    Exception(Member, Vec<Call>),
    /// The `Tasks` of the scope with this number.
    Scope(usize),
    /// A channel for this class that the program has made. The `u32` that stands for it.
    Channel(Name),
    /// The channel at this position of the shape's.
    Given(usize),
    /// `System.out`
    Out,
    /// The class object of a type.
    Class(Name),
    /// Something that programs cannot look into, with the words for it.
    Foreign(Name),
}

/// How an array holds its elements. Each comment says what its storage is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Store {
    /// An array of the IR.
    Numbers,
    /// Arrays that lie end to end. The length of each, and then their storage.
    Rows(Box<Store>),
    /// Arrays in any order. A column of their [`Span`](crate::Span)s, and then their storage.
    Spans(Box<Store>),
    /// The columns.
    Table(Rc<Layout>),
    /// None: the elements are so many cells, from this one on.
    Cells(Home, usize),
}

/// Where an array's elements, or an object, may come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    /// The pool that holds the elements, or those of the rows.
    Pool(usize),
    /// The program. For an array, at a place that runs once.
    MadeOnce,
    MadeInLoop,
    /// A table that the program stores into, so that it may have made the object.
    Stored,
    /// A cell, for what is read and written.
    Cell(Home),
    /// The terminal, for what is written.
    Print,
}

impl Origin {
    pub fn is_made(self) -> bool {
        matches!(self, Self::MadeOnce | Self::MadeInLoop | Self::Stored)
    }
}

impl Val {
    /// The value of a part that is always a leaf.
    pub fn leaf(&self) -> Value {
        let &Self::Leaf(value) = self else { unreachable!("this part is a leaf") };
        value
    }

    /// Whether two values differ in their numbers at most.
    pub fn is_like(&self, other: &Self) -> bool {
        let (Self::Reference(a), Self::Reference(b)) = (self, other) else { return true };
        let are_alike = |(a, b): (&Choice, &Choice)| {
            a.number == b.number && a.parts.iter().zip(&b.parts).all(|(a, b)| a.is_like(b))
        };
        a.choices.len() == b.choices.len() && a.choices.iter().zip(&b.choices).all(are_alike)
    }

    /// The kind of a reference that has only one.
    pub fn kind(&self) -> Option<&Kind> {
        let Self::Reference(reference) = self else { return None };
        let [choice] = &reference.choices[..] else { return None };
        Some(&choice.kind)
    }
}

impl Choice {
    pub fn may_be_made(&self) -> bool {
        self.origins.iter().any(|origin| origin.is_made())
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn choice(
        &mut self,
        kind: Kind,
        parts: Vec<Val>,
        origins: impl IntoIterator<Item = Origin>,
    ) -> Choice {
        let (kind, next) = (Rc::new(kind), self.kinds.len() as i32);
        let number = *self.kinds.entry(kind.clone()).or_insert(next);
        Choice { number, kind, parts, origins: origins.into_iter().collect() }
    }

    /// A reference that has this one choice.
    pub(super) fn surely(&mut self, choice: Choice) -> Val {
        Val::Reference(Rc::new(Reference {
            tag: Val::Leaf(self.b.literal(choice.number)),
            choices: vec![choice],
        }))
    }

    /// A reference without parts.
    pub(super) fn plain(&mut self, kind: Kind) -> Val {
        let choice = self.choice(kind, Vec::new(), None);
        self.surely(choice)
    }

    /// The reference, where it is known to be one of these choices.
    pub(super) fn narrowed(&mut self, reference: &Reference, choices: Vec<Choice>) -> Reference {
        let tag = if let [only] = &choices[..] {
            Val::Leaf(self.b.literal(only.number))
        } else {
            reference.tag.clone()
        };
        Reference { tag, choices }
    }

    /// Whether the choice that holds passes a test.
    pub(super) fn is_among(&mut self, reference: &Reference, test: impl Fn(&Choice) -> bool) -> Value {
        let (passing, failing): (Vec<&Choice>, Vec<&Choice>) =
            reference.choices.iter().partition(|choice| test(choice));
        let (listed, compare, combine) = match passing.len() <= failing.len() {
            true => (passing, Compare::Eq, Binary::Or),
            false => (failing, Compare::Ne, Binary::And),
        };
        let neutral = self.b.literal(combine == Binary::And);
        listed.iter().fold(neutral, |so_far, choice| {
            let holds = self.compare_int(compare, reference.tag.leaf(), choice.number.into());
            self.binary(combine, so_far, holds)
        })
    }

    /// The type of what a choice refers to, unless it is null or foreign.
    pub(super) fn type_of(&self, choice: &Choice) -> Option<Name> {
        Some(type_of(match &*choice.kind {
            &Kind::Known(object) => &self.job.shape.objects[object].class,
            Kind::Object(class) | Kind::Unbuilt(class, _) | Kind::Array(class, _) => class,
            Kind::Exception(constructor, _) => &constructor.class,
            Kind::Text(_) => STRING,
            Kind::TextBuilder(_) => "java/lang/StringBuilder",
            Kind::Scope(_) => super::tasks::TASKS,
            Kind::Channel(_) | Kind::Given(_) => super::CHANNEL,
            Kind::Out => "java/io/PrintStream",
            Kind::Class(_) => "java/lang/Class",
            Kind::Null | Kind::Foreign(_) => return None,
        }))
    }

    pub(super) fn as_reference(&self, val: &Val) -> Lowering<Rc<Reference>> {
        match val {
            Val::Reference(reference) => Ok(reference.clone()),
            _ => self.malformed("a number stands for a reference"),
        }
    }

    pub(super) fn as_leaf(&self, val: &Val) -> Lowering<Value> {
        match *val {
            Val::Leaf(value) => Ok(value),
            _ => self.malformed("a reference stands for a number"),
        }
    }
}
