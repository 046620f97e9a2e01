//! What Rust's values and places become while a kernel is lowered.

use crate::{
    Shape, Type, builtin::Iter, call::Closure, channel::EndVal, holder::Pending, reference::Reference,
    syntax::Access,
};
use std::rc::Rc;
use trefoil_ir::{Value, Variable};

/// A Rust value.
#[derive(Clone)]
pub enum Val {
    Scalar(Value),
    /// The position of a variant.
    Enum(&'static Type, Value),
    Group(Group, Rc<[Val]>),
    /// Whether it is `Some`, and the payload, which means nothing otherwise and may then be missing.
    /// A reference in it may dangle unless it is `Some`.
    Option(Value, Option<Rc<Val>>),
    /// A [bulky](Type::is_bulky) array, in memory that nothing changes. If it is `unique`, nothing
    /// else refers to that memory, so a variable can take it over.
    Bulk {
        address: Address,
        ty: &'static Type,
        unique: bool,
    },
    /// A reference. A `Vec` is one that owns its elements.
    Ref(Access, Rc<Place>),
    Text(&'static str),
    Closure(Rc<Closure>),
    Iter(Iter),
    /// The scope that was opened as the one with this number.
    Scope(usize),
    End(EndVal),
}

/// What the parts of a [`Val::Group`] make up.
#[derive(Clone, Copy)]
pub enum Group {
    Tuple,
    Struct(&'static Type),
    /// An array, with its type if that is a `Value`.
    Array(Option<&'static Type>),
    /// The bounds that a range has.
    Range {
        start: bool,
        end: bool,
        closed: bool,
    },
}

/// Where a value lives.
#[derive(Clone)]
pub enum Place {
    /// A temporary, or a variable that is not `mut`.
    Value(Val),
    /// A scalar, or an enum of this type.
    Variable(Variable, Option<&'static Type>),
    Group(Group, Rc<[Place]>),
    /// The flag and the payload.
    Option(Variable, Rc<Place>),
    Stored(Address, &'static Type),
    Slice(Slice),
    /// The place whose position the `u64` gives.
    Choice(Value, Rc<[Place]>),
    Reference(Rc<Reference>),
    Pending(Rc<Pending>),
}

/// A position in an array. The offset counts the [units](Type::unit) of the type that lies there.
#[derive(Clone, Copy)]
pub struct Address {
    pub array: Value,
    pub offset: Value,
}

/// Elements in memory.
#[derive(Clone, Copy)]
pub struct Slice {
    pub address: Address,
    pub len: Value,
    pub element: &'static Type,
    /// The type of the array that these may be all of. It is used only where rustc saw an array.
    pub whole: Option<&'static Type>,
}

impl Val {
    pub fn unit() -> Self {
        Self::tuple([])
    }

    pub fn tuple<const N: usize>(fields: [Self; N]) -> Self {
        Self::Group(Group::Tuple, fields.into())
    }

    pub fn option(is_some: Value, payload: Self) -> Self {
        Self::Option(is_some, Some(payload.into()))
    }

    pub fn reference(access: Access, place: Place) -> Self {
        Self::Ref(access, place.into())
    }

    pub fn slice(access: Access, slice: Slice) -> Self {
        Self::reference(access, Place::Slice(slice))
    }

    /// A shared reference to a temporary.
    pub fn borrowed(self) -> Self {
        Self::reference(Access::Shared, Place::Value(self.shared()))
    }

    /// The same value, fit to be used more than once.
    pub fn shared(&self) -> Self {
        match self {
            &Self::Bulk { address, ty, .. } => Self::Bulk { address, ty, unique: false },
            Self::Group(group, parts) => Self::Group(*group, parts.iter().map(Self::shared).collect()),
            Self::Option(is_some, Some(payload)) => Self::option(*is_some, payload.shared()),
            _ => self.clone(),
        }
    }

    pub fn has_reference(&self) -> bool {
        self.has(|part| matches!(part, Self::Ref(..)))
    }

    pub fn has_end(&self) -> bool {
        !self.ends().is_empty()
    }

    /// The owners of the ends that go with it when it is moved.
    pub fn ends(&self) -> Vec<EndVal> {
        match self {
            &Self::End(owner) => vec![owner],
            Self::Group(_, parts) => parts.iter().flat_map(Self::ends).collect(),
            Self::Option(_, Some(payload)) => payload.ends(),
            Self::Closure(closure) => closure.values().flat_map(Self::ends).collect(),
            Self::Iter(items) => items.ends.clone(),
            _ => Vec::new(),
        }
    }

    pub fn has_vector(&self) -> bool {
        self.has(|part| matches!(part, Self::Ref(Access::Owned, _)))
    }

    /// Whether it holds a closure that could change what it owns.
    pub fn has_state(&self) -> bool {
        self.has(|part| match part {
            Self::Closure(closure) => closure.has_state(),
            Self::Iter(items) => items.has_state,
            _ => false,
        })
    }

    fn has(&self, test: fn(&Self) -> bool) -> bool {
        match self {
            Self::Group(_, parts) => parts.iter().any(|part| part.has(test)),
            Self::Option(_, Some(payload)) => payload.has(test),
            _ => test(self),
        }
    }
}

impl From<Value> for Val {
    fn from(value: Value) -> Self {
        Self::Scalar(value)
    }
}

impl Group {
    /// The group for a struct or a tuple.
    pub fn of_record(ty: &'static Type) -> Self {
        if matches!(ty.shape, Shape::Record("", _)) { Self::Tuple } else { Self::Struct(ty) }
    }

    /// The position of a field.
    pub fn position(self, name: &str) -> Option<usize> {
        match self {
            Self::Struct(Type { shape: Shape::Record(_, fields), .. }) => {
                fields.iter().position(|field| field.name == name)
            }
            Self::Range { start, .. } => Some(usize::from(start && name == "end")),
            _ => name.parse().ok(),
        }
    }
}

impl Place {
    /// The place itself, or what a pending one has become.
    pub fn settled(&self) -> &Self {
        match self {
            Self::Pending(pending) => pending.place().unwrap_or(self),
            _ => self,
        }
    }

    /// Whether the two are the same variables.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Variable(a, _) | Self::Option(a, _), Self::Variable(b, _) | Self::Option(b, _)) => a == b,
            (Self::Group(_, a), Self::Group(_, b)) => Rc::ptr_eq(a, b),
            (Self::Reference(a), Self::Reference(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Whether it holds a reference or a vector.
    pub fn holds_reference(&self) -> bool {
        self.holds(|place| matches!(place, Self::Reference(_) | Self::Value(Val::Ref(..))))
    }

    /// Whether it is an array or a slice.
    pub fn holds_sequence(&self) -> bool {
        self.holds(|place| {
            matches!(
                place,
                Self::Slice(_)
                    | Self::Group(Group::Array(_), _)
                    | Self::Stored(_, Type { shape: Shape::Array(..), .. })
                    | Self::Value(Val::Bulk { .. } | Val::Group(Group::Array(_), _))
            )
        })
    }

    /// Whether it is a sequence that is in memory, or could be put there.
    pub fn is_addressable(&self) -> bool {
        let is_opaque = matches!(
            self.settled(),
            Self::Group(Group::Array(None), _)
                | Self::Value(Val::Group(Group::Array(None), _))
                | Self::Choice(..)
        );
        self.holds_sequence() && !is_opaque
    }

    pub fn holds_option(&self) -> bool {
        self.holds(|place| {
            matches!(
                place,
                Self::Option(..)
                    | Self::Value(Val::Option(..))
                    | Self::Stored(_, Type { shape: Shape::Option(_), .. })
            )
        })
    }

    fn holds(&self, test: fn(&Self) -> bool) -> bool {
        match self.settled() {
            Self::Choice(_, choices) => choices.iter().any(|choice| choice.holds(test)),
            place => test(place),
        }
    }
}
