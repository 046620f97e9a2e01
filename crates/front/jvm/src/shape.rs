//! What a program finds in the heap, without the numbers. Code is compiled for each shape.
//!
//! The numbers are the function's *inputs*. An object that the program reaches by fields alone is known
//! individually. Arrays lie in *pools*: a pool holds some arrays of one type end to end, and no array is
//! in two. So arrays that may be the same are parts of one array of the IR, and all others never overlap.

use crate::{
    class::{Library, Loader, Member},
    descriptor::{Name, scalar},
};
use std::collections::{BTreeMap, BTreeSet};
use trefoil_ir::{Constant, Result, Scalar, Type};

/// The heap of one call. Numbers of type `usize` in it are positions in `inputs`, unless they say otherwise.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Shape {
    /// The types of the function's parameters.
    pub inputs: Vec<Type>,
    /// The receiver and arguments of the first method.
    pub arguments: Vec<Held>,
    /// The static fields among [`Needs::statics`].
    pub statics: Vec<(Member, Held)>,
    /// The objects that are known individually.
    pub objects: Vec<Object>,
    /// The arrays.
    pub pools: Vec<Pool>,
    /// The channels, which follow the inputs in a call.
    pub channels: Vec<Channel>,
}

/// A channel from outside the program.
#[derive(Clone, PartialEq, Eq)]
pub struct Channel {
    /// The class of its items.
    pub item: Name,
    /// Its capacity, if a program that uses both ends may keep it to itself, and else 0.
    pub capacity: u64,
}

/// What a field holds.
#[derive(Clone, PartialEq, Eq)]
pub enum Held {
    /// A primitive.
    Number(usize),
    /// A primitive that is compiled in.
    Constant(Constant),
    /// Null.
    Null,
    /// A string, which is compiled in.
    Text(Name),
    /// The object at this position of [`Shape::objects`].
    Object(usize),
    /// The channel at this position of [`Shape::channels`].
    Channel(usize),
    /// An array.
    Array {
        /// The position in [`Shape::pools`].
        pool: usize,
        /// Where it starts there, as a `u64`, unless it is the whole pool.
        start: Option<usize>,
        /// Its length.
        length: Length,
    },
    /// Something that programs cannot look into, with the words for it.
    Foreign(Name),
}

/// The length of an array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// That of its pool of primitives.
    OfPool,
    /// It is compiled in.
    Fixed(i32),
    /// An `i32`.
    Input(usize),
}

/// An object that is known individually.
#[derive(Clone, PartialEq, Eq)]
pub struct Object {
    /// Its class.
    pub class: Name,
    /// Those among [`Needs::fields`].
    pub fields: Vec<(Member, Held)>,
}

/// Arrays of one type, end to end.
#[derive(Clone, PartialEq, Eq)]
pub struct Pool {
    /// Their type.
    pub ty: Name,
    /// Their elements.
    pub elements: Elements,
}

/// The elements of a pool.
#[derive(Clone, PartialEq, Eq)]
pub enum Elements {
    /// Primitives, in this array.
    Numbers(usize),
    /// All the arrays of another pool, in order. No other pool holds those.
    Rows {
        /// The position in [`Shape::pools`].
        pool: usize,
        /// The length of each, as an `i32`.
        width: usize,
    },
    /// Any references, taken apart into columns.
    Table {
        /// What the columns mean.
        layout: Layout,
        /// The first column. The others follow it.
        columns: usize,
    },
}

/// What the references in a table may be, in the order of their [`Content`]s.
///
/// If there are several entries, the first column is an `i32` that selects one. Then come the columns of
/// each entry.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Layout(pub Vec<Entry>);

/// One kind of reference in a table.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Entry {
    /// Null.
    Null,
    /// This string.
    Text(Name),
    /// An object. With [`Needs::identities`], its first column is an `i32`: 0 if the program made it, and
    /// otherwise 1 more than the number that it has in this call.
    Object {
        /// Its class.
        class: Name,
        /// Those among [`Needs::fields`]. A primitive has one column and no layout.
        fields: Vec<(Member, Option<Layout>)>,
    },
    /// An array in the pool at this position of [`Shape::pools`]. Its column holds a [`Span`].
    Array(usize),
    /// Something that programs cannot look into, with the words for it.
    Foreign(Name),
}

impl Layout {
    /// The types of the columns.
    pub fn columns(&self, has_identities: bool) -> Vec<Scalar> {
        let mut columns = Vec::from_iter((self.0.len() > 1).then_some(Scalar::I32));
        self.0.iter().for_each(|entry| columns.extend(entry.columns(has_identities)));
        columns
    }

    /// The position of an entry's first column.
    pub fn first_column(&self, entry: usize, has_identities: bool) -> usize {
        let earlier = self.0.iter().take(entry).map(|entry| entry.columns(has_identities).len());
        usize::from(self.0.len() > 1) + earlier.sum::<usize>()
    }
}

impl Entry {
    fn columns(&self, has_identities: bool) -> Vec<Scalar> {
        match self {
            Self::Null | Self::Text(_) | Self::Foreign(_) => Vec::new(),
            Self::Array(_) => vec![Scalar::U64],
            Self::Object { fields, .. } => {
                let of_field = |(field, layout): &(Member, Option<Layout>)| match layout {
                    Some(layout) => layout.columns(has_identities),
                    None => Vec::from_iter(scalar(&field.descriptor)),
                };
                has_identities
                    .then_some(Scalar::I32)
                    .into_iter()
                    .chain(fields.iter().flat_map(of_field))
                    .collect()
            }
        }
    }
}

/// An array's place in its pool, as one word, so that not even a race can pair a start with a wrong length.
/// No two arrays have the same, and 0 is none.
pub struct Span;

impl Span {
    pub(crate) const LENGTH_BITS: u32 = 31;
    /// The most elements in a pool. Empty arrays get starts of their own beyond that.
    pub const MAX_POOL: u64 = 1 << 32;

    /// The word for an array.
    pub fn word(start: u64, length: i32) -> u64 {
        (start + 1) << Self::LENGTH_BITS | length as u64
    }
}

/// What holds references: the elements of arrays of a type, or a field.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Holder {
    Elements(Name),
    Field(Member),
}

/// A kind of reference. An object has its class, and an array its type.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Content {
    Null,
    Text(Name),
    Object(Name),
    Array(Name),
    Foreign(Name),
}

/// What a program asks of a [`Shape`]. Lowering adds to it, and then wants a new shape.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Needs {
    /// The fields to read, in each object that has them.
    pub fields: BTreeSet<Member>,
    /// The static fields to read, and whether each is final.
    pub statics: BTreeMap<Member, bool>,
    /// The classes to initialise first, in order.
    pub initialised: Vec<Name>,
    /// Whether tables tell which object each element is.
    pub identities: bool,
    /// What the program stores in tables, which they need entries for. Arrays of these types are tables.
    pub stored: BTreeMap<Holder, BTreeSet<Content>>,
    /// The classes of the new objects among those.
    pub made: BTreeSet<Name>,
    /// The types whose arrays all lie in one pool.
    pub pooled: BTreeSet<Name>,
}

impl Needs {
    /// The fields that a shape has for an object of this class.
    pub fn fields_of(&self, library: &mut Library, loader: &mut Loader, class: &str) -> Result<Vec<Member>> {
        let mut fields = library.fields(loader, class)?;
        fields.retain(|field| self.fields.contains(field));
        Ok(fields)
    }
}
