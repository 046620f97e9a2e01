//! A kernel's programs: one for each instantiation, made at its first call.
#![allow(unsafe_code, missing_docs, clippy::new_without_default)]

use super::ChannelEnd;
use crate::{Error, Result, Value};
use std::{
    any::TypeId,
    sync::{Arc, OnceLock},
};
use trefoil_ir::Module;
use trefoil_runtime::{Argument, HostFunction, Program, with_large_stack};
use trefoil_rust::{
    Passing,
    syntax::{Access, Describe, Instance},
};

/// A list that only grows, so that reading it takes no lock.
pub struct Programs(OnceLock<Box<Entry>>);

struct Entry {
    key: TypeId,
    program: Program,
    next: Programs,
}

impl Programs {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The program of the instance that the closure describes. Its type tells instantiations apart.
    #[inline]
    pub fn get<R: Value, F: Fn() -> Instance + Copy + 'static>(
        &self,
        _describe: F,
        params: &[Parameter],
    ) -> Result<&Program> {
        let mut rest = self;
        while let Some(entry) = rest.0.get() {
            if entry.key == TypeId::of::<F>() {
                return Ok(&entry.program);
            }
            rest = &entry.next;
        }
        let program = build(super::witness::describer::<F>(), params, R::TYPE).map_err(Error::new)?;
        Ok(rest.insert(TypeId::of::<F>(), program))
    }

    /// Appends a program, unless another thread was quicker with the same one.
    fn insert(&self, key: TypeId, program: Program) -> &Program {
        let mut rest = self;
        loop {
            let entry =
                rest.0.get_or_init(|| Box::new(Entry { key, program: program.clone(), next: Self::new() }));
            if entry.key == key {
                return &entry.program;
            }
            rest = &entry.next;
        }
    }
}

#[cold]
fn build(
    describe: Describe,
    params: &[Parameter],
    result: &'static trefoil_rust::Type,
) -> trefoil_ir::Result<Program> {
    let (function, hosts) =
        with_large_stack(|| trefoil_rust::lower(describe, Parameter::inner(params), result))?;
    let hosts = hosts
        .into_iter()
        .map(|host| Arc::new(move |arguments: &mut [Argument]| Ok((host.call)(arguments))) as HostFunction);
    let mut module = Module::default();
    let entry = module.functions.push(function);
    // SAFETY: the front end checks each index, as Rust does, and rustc has checked the calls and their borrows.
    unsafe { Ok(Program::from_trusted(&module, entry)?.with_hosts(hosts.collect())) }
}

pub fn text(program: &Program) -> String {
    program.function().to_string()
}

/// Each constructor describes what the method of [`Call`](super::Call) with its name passes.
#[repr(transparent)]
pub struct Parameter(trefoil_rust::Parameter);

impl Parameter {
    pub(super) fn inner(params: &[Self]) -> &[trefoil_rust::Parameter] {
        // SAFETY: the type is transparent.
        unsafe { std::slice::from_raw_parts(params.as_ptr().cast(), params.len()) }
    }

    pub const fn end<E: ChannelEnd>() -> Self {
        Self(trefoil_rust::Parameter { passing: Passing::End { end: E::END, is_lent: false }, ty: E::ITEM })
    }

    pub const fn lent_end<E: ChannelEnd>() -> Self {
        Self(trefoil_rust::Parameter { passing: Passing::End { end: E::END, is_lent: true }, ty: E::ITEM })
    }

    const fn new<T: Value>(passing: Passing) -> Self {
        Self(trefoil_rust::Parameter { passing, ty: T::TYPE })
    }

    pub const fn value<T: Value>() -> Self {
        Self::new::<T>(Passing::Value)
    }

    pub const fn shared<T: Value>() -> Self {
        Self::new::<T>(Passing::Reference(Access::Shared))
    }

    pub const fn mutable<T: Value>() -> Self {
        Self::new::<T>(Passing::Reference(Access::Mutable))
    }

    pub const fn slice<T: Value>() -> Self {
        Self::new::<T>(Passing::Slice(Access::Shared))
    }

    pub const fn slice_mut<T: Value>() -> Self {
        Self::new::<T>(Passing::Slice(Access::Mutable))
    }
}
