//! LLVM's types and values.

use std::fmt;
use trefoil_ir::{Constant, Scalar, Type};

/// The type of a scalar, or of each lane of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Int(u32),
    Float(u32),
    Pointer,
    /// A `bool` as an integer of this many equal bits, in the vectors of a processor without mask registers.
    Mask(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub element: Element,
    /// A scalar has one.
    pub lanes: u32,
}

impl Ty {
    pub const BOOL: Self = Self::int(1);
    pub const WORD: Self = Self::int(64);
    pub const POINTER: Self = Self { element: Element::Pointer, lanes: 1 };

    pub const fn int(bits: u32) -> Self {
        Self { element: Element::Int(bits), lanes: 1 }
    }

    pub const fn times(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub const fn scalar(self) -> Self {
        if matches!(self.element, Element::Mask(_)) { Self::BOOL } else { self.times(1) }
    }

    /// As many lanes of another type.
    pub fn of(self, other: impl Into<Self>) -> Self {
        other.into().times(self.lanes)
    }

    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The bits in one lane.
    pub const fn bits(self) -> u32 {
        match self.element {
            Element::Int(bits) | Element::Float(bits) | Element::Mask(bits) => bits,
            Element::Pointer => 64,
        }
    }

    /// The type that holds such a value in memory, where a `bool` is a byte.
    pub fn in_memory(self) -> Self {
        if self.scalar() == Self::BOOL { self.of(Self::int(8)) } else { self }
    }

    /// The type's part in the name of an intrinsic.
    pub fn mangled(self) -> String {
        let lanes = if self.is_vector() { format!("v{}", self.lanes) } else { String::new() };
        match self.element {
            Element::Int(bits) | Element::Mask(bits) => format!("{lanes}i{bits}"),
            Element::Float(bits) => format!("{lanes}f{bits}"),
            Element::Pointer => format!("{lanes}p0"),
        }
    }
}

impl From<Scalar> for Ty {
    fn from(scalar: Scalar) -> Self {
        let element =
            if scalar.is_float() { Element::Float(scalar.bits()) } else { Element::Int(scalar.bits()) };
        Self { element, lanes: 1 }
    }
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        if ty.is_array() { Self::POINTER } else { ty.scalar().into() }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element {
            _ if self.is_vector() => write!(f, "<{} x {}>", self.lanes, self.times(1)),
            Element::Int(bits) | Element::Mask(bits) => write!(f, "i{bits}"),
            Element::Float(32) => f.write_str("float"),
            Element::Float(_) => f.write_str("double"),
            Element::Pointer => f.write_str("ptr"),
        }
    }
}

/// A value. It displays with its type, as an operand does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg {
    pub ty: Ty,
    pub name: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Local(u32),
    Int(u64),
    /// The bits of a float of this many bits.
    Float(u64, u32),
    Zero,
    Table(usize),
    Function(u32),
}

impl Reg {
    pub const fn zero(ty: Ty) -> Self {
        Self { ty, name: Name::Zero }
    }

    /// A scalar from the low bits of `bits`.
    pub fn from_bits(ty: Ty, bits: u64) -> Self {
        let bits = bits & (u64::MAX >> (64 - ty.bits()));
        let name =
            if let Element::Float(size) = ty.element { Name::Float(bits, size) } else { Name::Int(bits) };
        Self { ty, name }
    }

    pub fn word(number: impl TryInto<u64>) -> Self {
        Self::from_bits(Ty::WORD, number.try_into().ok().expect("a count fits a word"))
    }

    pub fn truth(holds: bool) -> Self {
        Self::from_bits(Ty::BOOL, holds.into())
    }
}

impl<T: Into<Constant>> From<T> for Reg {
    fn from(constant: T) -> Self {
        let constant = constant.into();

        Self::from_bits(constant.ty().into(), constant.bits())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Local(number) => write!(f, "%r{number}"),
            Self::Int(bits) => write!(f, "{bits}"),
            Self::Float(bits, size) => {
                write!(f, "bitcast (i{size} {bits} to {})", Ty { element: Element::Float(size), lanes: 1 })
            }
            Self::Zero => f.write_str("zeroinitializer"),
            Self::Table(number) => write!(f, "@table{number}"),
            Self::Function(number) => write!(f, "@function{number}"),
        }
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

/// The items, with commas between them.
pub fn listed(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
