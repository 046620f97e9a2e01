//! Witnesses: values without a size, whose types rustc infers in a kernel's shadow.
//!
//! The shadow never runs. The same witnesses then give the facts, in code that does.
#![allow(unsafe_code, missing_docs, clippy::new_without_default)]

use crate::{Value, value::pack_slice};
use std::{cmp::Ordering, marker::PhantomData};
use trefoil_rust::{
    Relation,
    syntax::{Data, Describe, Fact, HostFunction, Instance},
};

/// Starts a shadow, which makes the rest of it dead code.
pub fn never() -> ! {
    unreachable!("a kernel's shadow never runs")
}

/// `!`, which stable Rust has only as the result of a function.
pub type Never = <fn() -> ! as Function>::Result;

pub trait Function {
    type Result;
}

impl<R> Function for fn() -> R {
    type Result = R;
}

/// Makes sure that a `None` is `Option`'s.
pub fn option<T>(option: Option<T>) -> Option<T> {
    option
}

pub fn list<T, const N: usize>(items: [T; N]) -> Vec<T> {
    items.into()
}

/// Gives a witness its constructor, and makes it `Copy` whatever its parameters are.
macro_rules! witness {
    ($name:ident [$($declared:tt)*] [$($used:tt)*]) => {
        impl<$($declared)*> $name<$($used)*> {
            pub const fn new() -> Self {
                Self(PhantomData)
            }
        }

        impl<$($declared)*> Clone for $name<$($used)*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($declared)*> Copy for $name<$($used)*> {}
    };
}
pub(super) use witness;

/// The type of an expression.
pub struct Of<T>(PhantomData<fn(T) -> T>);
witness!(Of[T][T]);

impl<T> Of<T> {
    pub fn like(_: &T) -> Self {
        Self::new()
    }

    pub fn bind(self, value: T) -> T {
        value
    }

    pub fn bind_ok<E>(self, result: Result<T, E>) -> Result<T, E> {
        result
    }

    /// The tuple of witnesses that was bound.
    pub fn witnesses(self) -> T
    where
        T: Copy,
    {
        conjure()
    }

    pub fn value_type(self) -> Fact
    where
        T: Value,
    {
        Fact::Type(T::TYPE)
    }

    pub fn record_type(self) -> Fact
    where
        T: Record,
    {
        Fact::Type(T::TYPE)
    }
}

/// A struct that a kernel can make.
#[diagnostic::on_unimplemented(
    message = "kernels cannot hold a `{Self}` here",
    label = "not a `trefoil::Value`",
    note = "on your own struct or field-less enum, write `#[derive(Clone, Copy, trefoil::Value)]`",
    note = "on a struct that holds borrows, write `#[kernel]`"
)]
pub trait Record {
    const TYPE: &'static trefoil_rust::Type;
}

#[diagnostic::do_not_recommend]
impl<T: Value> Record for T {
    const TYPE: &'static trefoil_rust::Type = <T as Value>::TYPE;
}

pub trait IsValue {
    fn maybe_type(self) -> Fact;
}

impl<T: Value> IsValue for Of<T> {
    fn maybe_type(self) -> Fact {
        self.value_type()
    }
}

pub trait HasEquality {
    fn equality(self) -> Option<Relation>;
}

impl<T: Value + PartialEq> HasEquality for Of<T> {
    fn equality(self) -> Option<Relation> {
        Some(Relation {
            ty: T::TYPE,
            apply: |a, b| (T::unpack(a) == T::unpack(b)).then_some(Ordering::Equal),
        })
    }
}

pub trait HasOrder {
    fn order(self) -> Option<Relation>;
}

impl<T: Value + PartialOrd> HasOrder for Of<T> {
    fn order(self) -> Option<Relation> {
        Some(Relation { ty: T::TYPE, apply: |a, b| T::unpack(a).partial_cmp(&T::unpack(b)) })
    }
}

pub trait HasTotalOrder {
    fn total_order(self) -> Option<Relation>;
}

impl<T: Value + Ord> HasTotalOrder for Of<T> {
    fn total_order(self) -> Option<Relation> {
        Some(Relation { ty: T::TYPE, apply: |a, b| Some(T::unpack(a).cmp(&T::unpack(b))) })
    }
}

pub trait Otherwise: Sized {
    fn maybe_type(self) -> Fact {
        Fact::Builtin
    }

    fn equality(self) -> Option<Relation> {
        None
    }

    fn order(self) -> Option<Relation> {
        None
    }

    fn total_order(self) -> Option<Relation> {
        None
    }
}

impl<T> Otherwise for &Of<T> {}

/// Generic arguments that meet the bounds of a struct.
pub trait HasInstance: Sized {
    type Instance;

    fn instance(self) -> Of<Self::Instance> {
        Of::new()
    }
}

pub trait LacksInstance: Sized {
    fn instance(self) -> Of<Never> {
        Of::new()
    }
}

impl<T> LacksInstance for &T {}

/// A type that stands for a fact. That lets a fact out of the shadow, where no value can go.
pub trait Source {
    fn fact() -> Fact;
}

/// A constant or a callee.
pub struct Found<S>(PhantomData<fn(S) -> S>);
witness!(Found[S][S]);

impl<S: Source> Found<S> {
    /// Passes on what a twin returns. Giving `R` alone would keep rustc from coercing it.
    pub fn callee<R>(self, call: (R, S)) -> (R, S) {
        call
    }

    pub fn fact(self) -> Fact {
        S::fact()
    }
}

impl<F: Fn(Sink<T, M>) -> Data + Copy, T, M> Found<Constant<F, T, M>> {
    /// Takes a closure that shows the constant to its sink.
    pub fn constant(self, _: F) -> T {
        never()
    }
}

/// The one value of a tuple of witnesses, or of a closure that captures only witnesses.
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: it has no bytes, and the macros ask only for types made of witnesses, which anyone may make.
    unsafe { std::mem::zeroed() }
}

pub struct Builtin;

impl Source for Builtin {
    fn fact() -> Fact {
        Fact::Builtin
    }
}

pub struct Parallel;

impl Source for Parallel {
    fn fact() -> Fact {
        Fact::Parallel
    }
}

/// A closure that describes a kernel.
pub struct Kernel<F>(pub F);

impl<F: Fn() -> Instance + Copy> Source for Kernel<F> {
    fn fact() -> Fact {
        Fact::Kernel(describer::<F>())
    }
}

/// A closure that describes a host function.
pub struct Host<F>(pub F);

impl<F: Fn() -> HostFunction + Copy> Source for Host<F> {
    fn fact() -> Fact {
        Fact::Host(conjure::<F>()())
    }
}

pub(super) fn describer<F: Fn() -> Instance + Copy>() -> Describe {
    || conjure::<F>()()
}

/// A closure that evaluates a constant of the type `T`.
pub struct Constant<F, T, M>(PhantomData<(F, T, M)>);

impl<F: Fn(Sink<T, M>) -> Data + Copy, T, M> Source for Constant<F, T, M> {
    fn fact() -> Fact {
        Fact::Constant(conjure::<F>()(Sink(PhantomData)))
    }
}

pub struct Sink<T, M>(PhantomData<(T, M)>);

impl<T, M> Sink<T, M> {
    pub fn take(self, constant: &T) -> Data
    where
        T: Static<M>,
    {
        constant.data()
    }
}

/// The type of a constant. `M` only keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use a constant, a static or a function of the type `{Self}` as a value",
    note = "constants and statics may hold a `trefoil::Value`, or a reference to one or to a slice of them",
    note = "to pass a function, write a closure that calls it"
)]
pub trait Static<M> {
    fn data(&self) -> Data;
}

fn packed<T: Value>(values: &[T]) -> Vec<u8> {
    let mut bytes = vec![0; values.len() * T::TYPE.size];
    pack_slice(values, &mut bytes);
    bytes
}

#[diagnostic::do_not_recommend]
impl<T: Value> Static<()> for T {
    fn data(&self) -> Data {
        Data::Value(T::TYPE, packed(std::slice::from_ref(self)))
    }
}

impl<T: Value> Static<()> for [T] {
    fn data(&self) -> Data {
        Data::Slice(T::TYPE, self.len(), packed(self))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Static<M> + ?Sized, M> Static<(M,)> for &T {
    fn data(&self) -> Data {
        Data::Reference(T::data(self).into())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Static<M> + ?Sized, M> Static<[M; 1]> for [&T] {
    fn data(&self) -> Data {
        Data::List(self.iter().map(|item| Data::Reference(T::data(item).into())).collect())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Static<M> + ?Sized, M, const N: usize> Static<[M; 1]> for [&T; N] {
    fn data(&self) -> Data {
        <[&T] as Static<[M; 1]>>::data(self)
    }
}

/// Stands in for the type beside a function with `N` parameters, where that is no kernel.
pub struct CoreFunction<const N: usize>;

impl CoreFunction<1> {
    pub fn __twin<A>(_: A) -> ((), Builtin) {
        ((), Builtin)
    }
}

impl CoreFunction<2> {
    pub fn __twin<A, B>(_: A, _: B) -> ((), Builtin) {
        ((), Builtin)
    }
}

/// A call of `F`, which is the kernel that `S` describes, or else should be built in.
pub struct KernelOrCore<S, F>(PhantomData<(S, F)>);

pub fn kernel_or_core<S, F>(_: S, function: F) -> (F, KernelOrCore<S, F>) {
    (function, KernelOrCore(PhantomData))
}

impl<S: Source, F> Source for KernelOrCore<S, F> {
    fn fact() -> Fact {
        match S::fact() {
            Fact::Builtin if !super::impostor::is_built_in::<F>() => Fact::PlainFunction,
            fact => fact,
        }
    }
}
