//! The twins by which kernels find scopes and channels, and how ends are passed.
#![allow(missing_docs)]

use super::{
    overload::Method,
    witness::{Source, never},
};
use crate::{Receiver, Scope, Sender, Value};
use std::{marker::PhantomData, sync::Arc};
use trefoil_ir::End;
use trefoil_runtime::{Given, Pipe};
use trefoil_rust::{Type, syntax::Fact};

/// As the macros make it of a method's name.
const fn key(name: &str) -> u64 {
    let (mut hash, mut at) = (0xcbf2_9ce4_8422_2325_u64, 0);
    while at < name.len() {
        (hash, at) = ((hash ^ name.as_bytes()[at] as u64).wrapping_mul(0x100_0000_01b3), at + 1);
    }
    hash
}

macro_rules! facts {
    ($($source:ident: $fact:ident),*) => {$(
        pub struct $source;

        impl Source for $source {
            fn fact() -> Fact {
                Fact::$fact
            }
        }
    )*};
}

facts!(Opens: Scope, Spawns: Spawn, Sends: Send, Receives: Receive);

pub struct Makes<T>(PhantomData<T>);

impl<T: Value> Source for Makes<T> {
    fn fact() -> Fact {
        Fact::Channel(T::TYPE)
    }
}

impl crate::scope {
    pub fn __twin<'env, T>(_: impl for<'scope> FnOnce(&Scope<'scope, 'env>) -> T) -> (T, Opens) {
        never()
    }
}

impl crate::channel {
    pub fn __twin<T: Value>(_: usize) -> ((Sender<T>, Receiver<T>), Makes<T>) {
        never()
    }
}

impl Method<{ key("spawn") }> for Scope<'_, '_> {
    type Owner = Self;
}

impl<'scope> Scope<'scope, '_> {
    #[doc(hidden)]
    pub fn __kernel_spawn(&self, _: impl FnOnce() + 'scope) -> ((), Spawns) {
        never()
    }
}

impl<T> Method<{ key("send") }> for Sender<T> {
    type Owner = Self;
}

impl<T> Sender<T> {
    #[doc(hidden)]
    pub fn __kernel_send(&self, _: T) -> (bool, Sends) {
        never()
    }
}

impl<T> Method<{ key("recv") }> for Receiver<T> {
    type Owner = Self;
}

impl<T> Receiver<T> {
    #[doc(hidden)]
    pub fn __kernel_recv(&self) -> (Option<T>, Receives) {
        never()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is named like an end of a channel, but is not Trefoil's",
    note = "make the channel with `trefoil::channel`, or rename the type"
)]
pub trait ChannelEnd: 'static {
    const END: End;
    const ITEM: &'static Type;

    fn over(pipe: Arc<Pipe>) -> Self;

    fn given(&self) -> Given;
}

macro_rules! ends {
    ($($end:ident)*) => {$(
        impl<T: Value> ChannelEnd for $end<T> {
            const END: End = End::$end;
            const ITEM: &'static Type = T::TYPE;

            fn over(pipe: Arc<Pipe>) -> Self {
                Self::new(pipe)
            }

            fn given(&self) -> Given {
                Given::end(self.pipe().clone(), End::$end)
            }
        }
    )*};
}

ends!(Sender Receiver);
