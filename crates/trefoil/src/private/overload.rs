//! Finds the kernel, if any, behind an operator or a method. `NAME` is a hash of the method's name.
#![allow(missing_docs, clippy::new_without_default)]

use super::witness::{never, witness};
use std::{marker::PhantomData, ops::Deref};
use trefoil_rust::syntax::Fact;

/// A type whose operators and methods are all built in. It also seals `Float` and `Int`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use this function of `{Self}`",
    note = "on a type parameter, require `trefoil::Float` or `trefoil::Int`"
)]
pub trait Number {}

pub fn number<T: Number>() {}

/// A number, where no type parameter hides that.
pub trait Primitive {}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        impl Number for $ty {}
        impl Primitive for $ty {}
    )*};
}

numbers!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

impl<T: Number> Number for &T {}
impl<T: Number> Number for &mut T {}

/// An operator, or `From`, that kernels can use.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use this operator on `{Self}` and `{Right}`",
    note = "on your own type, put `#[kernel]` on the operator's `impl`",
    note = "on a type parameter, require `trefoil::Float` or `trefoil::Int`"
)]
pub trait Operator<const NAME: u64, Right> {
    fn fact() -> Fact;
}

#[diagnostic::do_not_recommend]
impl<const NAME: u64, Left: Number, Right: Number> Operator<NAME, Right> for Left {
    fn fact() -> Fact {
        Fact::Builtin
    }
}

/// The types on the two sides of an operator.
pub struct Operands<const NAME: u64, Left, Right>(PhantomData<fn(Left, Right)>);
witness!(Operands[const NAME: u64, Left, Right][NAME, Left, Right]);

impl<const NAME: u64, Left, Right> Operands<NAME, Left, Right> {
    pub fn left(self, value: Left) -> Left {
        value
    }

    pub fn right(self, value: Right) -> Right {
        value
    }

    /// The left side of `+=` and the like.
    pub fn place<'a>(self, _: &Left) -> &'a mut Left {
        never()
    }

    pub fn operator(self) -> Fact
    where
        Left: Operator<NAME, Right>,
    {
        Left::fact()
    }
}

impl<const NAME: u64, T> Operands<NAME, T, T> {
    pub fn only(self, value: T) -> T {
        value
    }
}

/// Rust evaluates the right side of `+=` first only if it sees a number on each side.
pub trait ArePrimitive: Sized {
    fn evaluation(self) -> Fact {
        Fact::Builtin
    }
}

impl<const NAME: u64, Left: Primitive, Right: Primitive> ArePrimitive for Operands<NAME, Left, Right> {}

pub trait AreNotPrimitive: Sized {
    fn evaluation(self) -> Fact {
        Fact::OtherReceiver
    }
}

impl<const NAME: u64, Left, Right> AreNotPrimitive for &Operands<NAME, Left, Right> {}

pub trait HasConversion {
    fn conversion(self) -> Fact;
}

impl<const NAME: u64, To: Operator<NAME, From>, From> HasConversion for Operands<NAME, To, From> {
    fn conversion(self) -> Fact {
        To::fact()
    }
}

pub trait LacksConversion: Sized {
    fn conversion(self) -> Fact {
        Fact::Builtin
    }
}

impl<const NAME: u64, To, From> LacksConversion for &Operands<NAME, To, From> {}

/// A method of a `#[kernel] impl` whose name no built-in type has.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use this method of `{Self}`",
    label = "neither in a `#[kernel] impl` nor built in",
    note = "if the method is yours, put `#[kernel]` on its `impl`",
    note = "otherwise write it as a loop or a `#[kernel]` function; for a list that grows, index a `vec![value; n]`"
)]
pub trait Method<const NAME: u64> {
    /// The type itself, behind any references.
    type Owner;
}

impl<const NAME: u64, T: Method<NAME> + ?Sized> Method<NAME> for &T {
    type Owner = T::Owner;
}

impl<const NAME: u64, T: Method<NAME> + ?Sized> Method<NAME> for &mut T {
    type Owner = T::Owner;
}

pub fn owner<const NAME: u64, T: Method<NAME> + ?Sized>(_: &T) -> &T::Owner {
    never()
}

/// The references around a receiver.
#[derive(Clone, Copy, PartialEq)]
pub enum Through {
    Nothing,
    Shared,
    Mutable,
    Several,
}

/// A method of a `#[kernel] impl` whose name some built-in type has too. With the name of its
/// trait and the type on the right, it is that of a comparison or an index.
pub trait Overload<const NAME: u64, Right: ?Sized = ()> {
    fn fact() -> Fact;

    /// Whether rustc prefers it to a standard trait's method of its name, for a receiver behind these references.
    fn wins(_: Through) -> bool {
        true
    }
}

impl<const NAME: u64, Right: ?Sized, T: Overload<NAME, Right>> Overload<NAME, Right> for &T {
    fn fact() -> Fact {
        T::fact()
    }

    fn wins(outer: Through) -> bool {
        T::wins(if outer == Through::Nothing { Through::Shared } else { Through::Several })
    }
}

impl<const NAME: u64, Right: ?Sized, T: Overload<NAME, Right>> Overload<NAME, Right> for &mut T {
    fn fact() -> Fact {
        T::fact()
    }

    fn wins(outer: Through) -> bool {
        T::wins(if outer == Through::Nothing { Through::Mutable } else { Through::Several })
    }
}

// A probe takes a type that is not yet known for one that has the overload. Such a type ends as a number.
macro_rules! without_overloads {
    ($($ty:ty)*) => {$(
        impl<const NAME: u64, Right: ?Sized> Overload<NAME, Right> for $ty {
            fn fact() -> Fact {
                Fact::Builtin
            }
        }
    )*};
}

without_overloads!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

/// The type of a method's receiver, or those on both sides of a comparison or an index.
pub struct Receiver<const NAME: u64, T: ?Sized, Right: ?Sized = ()>(PhantomData<fn(&T, &Right)>);
witness!(Receiver[const NAME: u64, T: ?Sized, Right: ?Sized][NAME, T, Right]);

impl<const NAME: u64, T: ?Sized, Right: ?Sized> Receiver<NAME, T, Right> {
    pub fn bind_right<'a>(self, _: &Right) -> &'a mut Right {
        never()
    }

    pub fn bind<'a>(self, _: &T) -> &'a mut T {
        never()
    }
}

pub trait HasOverload {
    fn overload(self) -> Fact;
}

impl<const NAME: u64, T: Overload<NAME, Right>, Right: ?Sized> HasOverload for Receiver<NAME, T, Right> {
    fn overload(self) -> Fact {
        T::fact()
    }
}

pub trait IsNumber: Sized {
    fn overload(self) -> Fact {
        Fact::Builtin
    }
}

impl<const NAME: u64, T: Number, Right: ?Sized> IsNumber for &Receiver<NAME, T, Right> {}

/// The probe's third answer, which rustc tries last.
pub struct OtherReceiver;

impl OtherReceiver {
    pub fn overload(&self) -> Fact {
        Fact::OtherReceiver
    }
}

impl<const NAME: u64, T: ?Sized, Right: ?Sized> Deref for Receiver<NAME, T, Right> {
    type Target = OtherReceiver;

    fn deref(&self) -> &OtherReceiver {
        &OtherReceiver
    }
}
