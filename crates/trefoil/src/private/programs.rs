//! A kernel's programs: one for each instantiation, made at its first call.
#![allow(unsafe_code, missing_docs, clippy::new_without_default)]

use crate::{Error, Result, Value};
use std::{any::TypeId, sync::OnceLock};
use trefoil_ir::Module;
use trefoil_runtime::{Program, with_large_stack};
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
    let params: Vec<_> = params.iter().map(|param| param.0).collect();
    let mut module = Module::default();
    let entry = module.functions.push(with_large_stack(|| trefoil_rust::lower(describe, &params, result))?);
    // SAFETY: the front end checks each index, as Rust does.
    unsafe { Program::from_trusted(&module, entry) }
}

pub fn text(program: &Program) -> String {
    program.function().to_string()
}

/// Each constructor describes what the method of [`Call`](super::Call) with its name passes.
pub struct Parameter(trefoil_rust::Parameter);

impl Parameter {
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
