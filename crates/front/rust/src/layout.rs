//! The types that kernels exchange with the host, and how they lie in a device's memory.
//!
//! A type keeps Rust's own layout where that is known, so that slices of it need no conversion.
//! Otherwise its fields follow each other in order. Either way, all zeros is a valid value.

use std::{any::TypeId, cmp::Ordering};
use trefoil_ir::Scalar;

/// A Rust type that implements `Value`.
#[derive(Debug)]
pub struct Type {
    /// What it is made of.
    pub shape: Shape,
    /// Its size on a device, in bytes.
    pub size: usize,
    /// Its widest scalar, which gives its alignment and the element type of arrays that hold it.
    pub unit: Scalar,
    /// Whether it lies on a device just as on the host.
    pub in_place: bool,
    /// How many scalars it holds.
    pub(crate) scalars: usize,
    /// Whether it is, or holds, an array that is too large to treat as separate scalars.
    pub(crate) bulky: bool,
    /// How the host compares it, if it is a struct or an enum.
    pub(crate) comparisons: fn() -> Comparisons,
}

/// A comparison of two values.
pub struct Relation {
    /// Their type. For a generic struct, it may have other arguments than the type in question.
    pub ty: &'static Type,
    /// Takes the values in their form on a device. `==` gives `Equal` or nothing.
    pub apply: fn(&[u8], &[u8]) -> Option<Ordering>,
}

/// What is known of a type's `PartialEq`, `PartialOrd` and `Ord`, in that order.
#[derive(Default)]
pub struct Comparisons {
    /// The type. Only those with `#[derive(Value)]` have it.
    pub(crate) id: Option<TypeId>,
    /// Whether each is derived, if the source shows that.
    pub(crate) is_derived: [Option<bool>; 3],
    pub(crate) relations: [Option<Relation>; 3],
}

impl Comparisons {
    /// Those that the type is known to have.
    pub fn new(relations: [Option<Relation>; 3]) -> Self {
        Self { relations, ..Self::default() }
    }

    /// Takes what is missing from `other`.
    pub fn or(mut self, other: Self) -> Self {
        for (own, other) in self.relations.iter_mut().zip(other.relations) {
            *own = own.take().or(other);
        }
        self
    }

    /// Says whose they are, and which are derived.
    pub fn of<T: 'static>(self, is_derived: [Option<bool>; 3]) -> Self {
        Self { id: Some(TypeId::of::<T>()), is_derived, ..self }
    }
}

/// What a [`Type`] is made of.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// A number or a `bool`.
    Scalar,
    /// A struct with this name, or a tuple, whose name is empty.
    Record(&'static str, &'static [Field]),
    /// `[T; N]`.
    Array(&'static Type, usize),
    /// A `bool` and, one unit further, the payload.
    Option(&'static Type),
    /// An enum without fields. It is stored as the position of its variant in this list.
    Enum(&'static [Variant]),
}

/// A field of a struct or tuple.
#[derive(Debug)]
pub struct Field {
    /// Its name or number.
    pub name: &'static str,
    /// Where Rust puts it.
    pub host_offset: usize,
    /// Its type.
    pub ty: &'static Type,
}

/// A variant of an enum.
#[derive(Debug)]
pub struct Variant {
    /// Its name.
    pub name: &'static str,
    /// What `as` makes of it.
    pub discriminant: i128,
}

/// The most scalars in an array that is handled as separate values.
const SMALL_ARRAY: usize = 16;

impl Type {
    /// A number or a `bool`.
    pub const fn scalar(unit: Scalar, host_size: usize) -> Self {
        let size = unit.bytes() as usize;
        Self {
            shape: Shape::Scalar,
            size,
            unit,
            in_place: size == host_size,
            scalars: 1,
            bulky: false,
            comparisons: Comparisons::default,
        }
    }

    /// A struct or tuple.
    pub const fn record(
        name: &'static str,
        fields: &'static [Field],
        host_size: usize,
        host_align: usize,
    ) -> Self {
        let (mut unit, mut in_place, mut end, mut scalars, mut bulky) =
            (Scalar::Bool, true, 0_usize, 0, false);
        let mut position = 0;
        while position < fields.len() {
            let Field { host_offset, ty, .. } = fields[position];
            unit = wider(unit, ty.unit);
            in_place &= ty.in_place && host_offset % ty.align() == 0 && host_align >= ty.align();
            end = end.next_multiple_of(ty.align()) + ty.size;
            scalars += ty.scalars;
            bulky |= ty.bulky;
            position += 1;
        }
        let size = if in_place { host_size } else { end.next_multiple_of(unit.bytes() as usize) };
        Self {
            shape: Shape::Record(name, fields),
            size,
            unit,
            in_place,
            scalars,
            bulky,
            comparisons: Comparisons::default,
        }
    }

    /// `[T; N]`.
    pub const fn array(element: &'static Self, len: usize) -> Self {
        let scalars = element.scalars * len;
        let shape = Shape::Array(element, len);
        Self {
            shape,
            size: element.size * len,
            scalars,
            bulky: scalars > SMALL_ARRAY || len > SMALL_ARRAY || element.bulky,
            ..*element
        }
    }

    /// `Option<T>`.
    pub const fn option(payload: &'static Self) -> Self {
        let (size, scalars) = (payload.align() + payload.size, 1 + payload.scalars);
        Self { shape: Shape::Option(payload), size, in_place: false, scalars, ..*payload }
    }

    /// An enum without fields, which has the integer `repr` of `host_size` bytes or Rust's choice.
    pub const fn enumeration(
        variants: &'static [Variant],
        host_size: usize,
        stored_as_position: bool,
    ) -> Self {
        let unit = match host_size {
            0 | 1 => Scalar::U8,
            2 => Scalar::U16,
            4 => Scalar::U32,
            _ => Scalar::U64,
        };
        let scalar = Self::scalar(unit, host_size);
        Self { shape: Shape::Enum(variants), in_place: scalar.in_place && stored_as_position, ..scalar }
    }

    /// The same type, with the host's way to compare it.
    pub const fn compared_by(self, comparisons: fn() -> Comparisons) -> Self {
        Self { comparisons, ..self }
    }

    /// The alignment on a device, in bytes.
    pub const fn align(&self) -> usize {
        self.unit.bytes() as usize
    }

    /// The size in units.
    pub(crate) const fn units(&self) -> u64 {
        (self.size / self.align()) as u64
    }

    /// Where the field at `position` of a struct or tuple lies on a device.
    pub const fn offset(&self, position: usize) -> usize {
        let Shape::Record(_, fields) = self.shape else { panic!("only records have fields") };
        if self.in_place {
            return fields[position].host_offset;
        }
        let (mut end, mut before) = (0_usize, 0);
        while before < position {
            end = end.next_multiple_of(fields[before].ty.align()) + fields[before].ty.size;
            before += 1;
        }
        end.next_multiple_of(fields[position].ty.align())
    }

    /// Whether an argument or result of this type travels in memory, and not as scalars.
    pub const fn is_bulky(&self) -> bool {
        self.bulky
    }

    /// Calls `visit` with the type and offset of each scalar, in the order of declaration.
    pub fn each_scalar(&self, offset: usize, visit: &mut impl FnMut(Scalar, usize)) {
        match self.shape {
            Shape::Scalar | Shape::Enum(_) => visit(self.unit, offset),
            Shape::Record(_, fields) => {
                for (position, field) in fields.iter().enumerate() {
                    field.ty.each_scalar(offset + self.offset(position), visit);
                }
            }
            Shape::Array(element, len) => {
                (0..len).for_each(|index| element.each_scalar(offset + index * element.size, visit));
            }
            Shape::Option(payload) => {
                visit(Scalar::Bool, offset);
                payload.each_scalar(offset + payload.align(), visit);
            }
        }
    }
}

/// Of two scalars of one size, the first, unless it is `bool`.
const fn wider(a: Scalar, b: Scalar) -> Scalar {
    if b.bytes() > a.bytes() || matches!(a, Scalar::Bool) { b } else { a }
}

/// `std::cmp::Ordering`.
pub static ORDERING: Type = Type::enumeration(
    &[
        Variant { name: "Less", discriminant: -1 },
        Variant { name: "Equal", discriminant: 0 },
        Variant { name: "Greater", discriminant: 1 },
    ],
    1,
    false,
);
