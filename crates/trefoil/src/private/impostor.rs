//! Finds out whether a call with a built-in name is that of some other method.
//!
//! rustc does not say which method it chose, so each kind of call has a test of its own.
#![allow(missing_docs, clippy::new_without_default, clippy::should_implement_trait)]

use super::{
    overload::{Number, Overload, Receiver, Through},
    witness::{never, witness},
};
use std::{
    cmp::Ordering,
    marker::PhantomData,
    ops::{Deref, Range, RangeInclusive},
};
use trefoil_rust::syntax::Fact;

/// A type with `#[derive(Value)]`, or a reference to one.
pub trait Nominal {}

/// A type of the standard library, or a reference to one.
pub trait Standard {}

macro_rules! standard {
    ($([$($generics:tt)*] $ty:ty,)*) => {$(impl<$($generics)*> Standard for $ty {})*};
    ($($ty:ty)*) => {$(impl Standard for $ty {})*};
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Standard for ($first, $($rest,)*) {}
        tuples!($($rest)*);
    };
}

standard!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64 Ordering);
standard!([T] [T], [T, const N: usize] [T; N], [T] Vec<T>, [T] Option<T>, [T] Range<T>, [T] RangeInclusive<T>,);
standard!([T: Standard + ?Sized] &T, [T: Standard + ?Sized] &mut T,);
tuples!(A B C D E F G H I J K L);

impl<T: Nominal> Nominal for &T {}
impl<T: Nominal> Nominal for &mut T {}

/// Stands for the methods of a standard trait, where `T` has that trait.
pub trait Implemented<T: ?Sized> {}

/// Each is named as its trait, but for `min`, `max` and `clamp`, which floats have of their own.
pub mod traits {
    pub struct Clone;
    pub struct PartialEq;
    pub struct PartialOrd;
    pub struct Ord;
    pub struct Extremes;
    pub struct Into;
}

impl<T: Clone> Implemented<T> for traits::Clone {}
impl<T: PartialEq + ?Sized> Implemented<T> for traits::PartialEq {}
impl<T: PartialOrd + ?Sized> Implemented<T> for traits::PartialOrd {}
impl<T: Ord + ?Sized> Implemented<T> for traits::Ord {}
impl<T: Ord> Implemented<T> for traits::Extremes {}
impl<T> Implemented<T> for traits::Into {}

/// The type of a receiver, where a standard trait has a method of the name.
pub struct TraitReceiver<const NAME: u64, Trait, T: ?Sized>(PhantomData<fn(Trait, &T)>);
witness!(TraitReceiver[const NAME: u64, Trait, T: ?Sized][NAME, Trait, T]);

impl<const NAME: u64, Trait: Implemented<T>, T: Overload<NAME>> TraitReceiver<NAME, Trait, T> {
    pub fn overload(self) -> Fact {
        if T::wins(Through::Nothing) { T::fact() } else { Fact::Builtin }
    }
}

impl<const NAME: u64, Trait, T: ?Sized> Deref for TraitReceiver<NAME, Trait, T> {
    type Target = Receiver<NAME, T>;

    fn deref(&self) -> &Self::Target {
        // It has no size, so nothing leaks.
        Box::leak(Box::new(Receiver::new()))
    }
}

/// The test for the methods of the standard traits.
///
/// The shadow imports the trait for the call alone, and denies `unused_imports`. Where another method is
/// right too, or where rustc takes the trait from a bound, a second call uses the import: that on the
/// `()` from `excuse`. Otherwise that call is on a [`NoExcuse`]. rustc tries the steps in order.
pub struct Step<const STEP: u8, const NAME: u64, Trait, T: ?Sized>(PhantomData<fn(Trait, &T)>);

impl<const NAME: u64, Trait, T: ?Sized> TraitReceiver<NAME, Trait, T> {
    pub fn step(self) -> Step<0, NAME, Trait, T> {
        never()
    }
}

macro_rules! steps {
    ($($step:literal $(then $next:literal)?: [$($generics:tt)*] $trait:ty => $excuse:ty;)*) => {$(
        impl<const NAME: u64, $($generics)*> Step<$step, NAME, $trait, T> {
            pub fn excuse(&self) -> $excuse {
                never()
            }
        }

        $(impl<const NAME: u64, Trait, T: ?Sized> Deref for Step<$step, NAME, Trait, T> {
            type Target = Step<$next, NAME, Trait, T>;

            fn deref(&self) -> &Self::Target {
                never()
            }
        })?
    )*};
}

type Excuse = ();

steps! {
    0 then 1: [T: Number] traits::Extremes => Excuse;
    1 then 2: [Trait, T: Standard + ?Sized] Trait => NoExcuse;
    2 then 3: [Trait, T: Overload<NAME>] Trait => Excuse;
    3 then 4: [Trait, T: Nominal] Trait => NoExcuse;
    4 then 5: [Trait: Implemented<T>, T: ?Sized] Trait => Excuse;
    5: [Trait, T: ?Sized] Trait => NoExcuse;
}

/// Has a method of each of the standard traits as its own.
pub struct NoExcuse;

impl NoExcuse {
    pub fn clone(&self) {}

    pub fn eq(&self, (): &()) {}

    pub fn lt(&self, (): &()) {}

    pub fn cmp(&self, (): &()) {}

    pub fn into(self) {}
}

/// What the methods of [`LastResort`] give.
pub struct Unclaimed;

#[diagnostic::on_unimplemented(
    message = "a kernel cannot use this method, which another trait gives to an array or a vector",
    label = "not the method of slices",
    note = "write it as a `#[kernel]` function"
)]
pub trait IsUnclaimed {}

impl IsUnclaimed for Unclaimed {}

pub fn unclaimed(_: impl IsUnclaimed) {}

/// An array, or with `VECTORS` also a vector, behind any references.
pub trait Owning<const VECTORS: bool> {
    type Itself;
}

impl<T, const N: usize, const VECTORS: bool> Owning<VECTORS> for [T; N] {
    type Itself = Self;
}

impl<T> Owning<true> for Vec<T> {
    type Itself = Self;
}

impl<T: Owning<VECTORS>, const VECTORS: bool> Owning<VECTORS> for &T {
    type Itself = T::Itself;
}

impl<T: Owning<VECTORS>, const VECTORS: bool> Owning<VECTORS> for &mut T {
    type Itself = T::Itself;
}

/// Gives the receiver for [`LastResort`].
pub struct Owner<const VECTORS: bool, T: ?Sized>(PhantomData<fn(&T)>);

impl<const NAME: u64, T: ?Sized> Receiver<NAME, T> {
    pub fn owner<const VECTORS: bool>(self) -> Owner<VECTORS, T> {
        never()
    }
}

impl<const VECTORS: bool, T: Owning<VECTORS>> Owner<VECTORS, T> {
    pub fn get(&self) -> T::Itself {
        never()
    }
}

impl<const VECTORS: bool, T: ?Sized> Deref for Owner<VECTORS, T> {
    type Target = NoOwner;

    fn deref(&self) -> &NoOwner {
        &NoOwner
    }
}

pub struct NoOwner;

impl NoOwner {
    pub fn get(&self) -> NoArray {
        NoArray
    }
}

/// Has the methods of [`LastResort`] as its own.
pub struct NoArray;

macro_rules! last_resort {
    ($($($name:ident)*: $params:tt;)*) => {
        /// The test for the methods of slices. Each of these is the last that rustc tries before it takes
        /// an array or a vector for a slice, so any other trait's comes first, or is ambiguous.
        pub trait LastResort {
            $($(last_resort!(@method [] [&mut] $name $params);)*)*
        }

        impl NoArray {
            $($(last_resort!(@method [pub] [] $name $params);)*)*
        }
    };
    (@method [$($vis:tt)?] [$($borrow:tt)*] $name:ident ($($param:ty),*)) => {
        #[allow(clippy::wrong_self_convention)]
        $($vis)? fn $name($($borrow)* self, $(_: $param),*) -> Unclaimed {
            Unclaimed
        }
    };
}

last_resort! {
    len is_empty first first_mut last last_mut split_first split_last to_vec iter iter_mut reverse: ();
    get get_mut fill copy_from_slice clone_from_slice split_at split_at_mut contains: (());
    chunks chunks_mut chunks_exact chunks_exact_mut windows: (());
    swap copy_within: ((), ());
}

impl<T, const N: usize> LastResort for [T; N] {}
impl<T> LastResort for Vec<T> {}

/// The test for a call by a path: whether the function `F` is the standard library's, or of `Float` or `Int`.
pub(super) fn is_built_in<F>() -> bool {
    let mut path = std::any::type_name::<F>();
    if path.starts_with('<') {
        // `<Type as Trait>::name`, or `<Type>::name`.
        let mut depth = 0;
        let as_trait = path.char_indices().find(|&(at, sign)| {
            depth += i32::from(sign == '<') - i32::from(sign == '>' && !path[..at].ends_with('-'));
            depth == 1 && path[at..].starts_with(" as ")
        });
        path = &path[as_trait.map_or(1, |(at, _)| at + " as ".len())..];
    }
    let in_crate = |root: &str| path.strip_prefix(root).is_some_and(|rest| rest.starts_with("::"));
    ["core", "alloc", "std", "trefoil::number"].into_iter().any(in_crate)
}
