//! A function that is ready for any device.
#![allow(unsafe_code)]

use crate::{Argument, DeviceState, Dump, HostFunction, prepared::Slots, with_large_stack};
use std::{fmt, sync::Arc};
use trefoil_ir::{Error, FuncId, Function, Module, Result, Type};

/// A verified function in core form, without calls, and the code that devices have made of it.
/// Clones share that code.
#[derive(Clone)]
pub struct Program {
    function: Arc<Function>,
    dump: Dump,
    hosts: Arc<[HostFunction]>,
    pub(crate) slots: Arc<Slots>,
}

impl Program {
    /// Verifies and normalises `entry`.
    ///
    /// # Safety
    /// No access leaves its array, whatever the arguments: devices add no checks of their own.
    pub unsafe fn from_trusted(module: &Module, entry: FuncId) -> Result<Self> {
        with_large_stack(|| {
            trefoil_ir::verify(module)?;
            Self::normalize(module, entry)
        })
    }

    /// As [`from_trusted`](Self::from_trusted), for any IR: each access gets a check.
    pub fn from_untrusted(module: &Module, entry: FuncId) -> Result<Self> {
        with_large_stack(|| {
            trefoil_ir::verify(module)?;
            Self::normalize(&trefoil_normalize::guard_accesses(module), entry)
        })
    }

    fn normalize(module: &Module, entry: FuncId) -> Result<Self> {
        let dump = Dump::from_environment(&module[entry].name, module);
        dump.write("source.tir", module);
        let function = trefoil_normalize::normalize(module, entry)?;
        dump.write("normalized.tir", &function);
        Ok(Self { function: Arc::new(function), dump, hosts: Arc::default(), slots: Arc::default() })
    }

    /// The program with its host functions, at their numbers.
    ///
    /// # Safety
    /// Each slice that it passes them lies within its array, and overlaps no other if it is written. They take and give
    /// what its calls say.
    pub unsafe fn with_hosts(self, hosts: Vec<HostFunction>) -> Self {
        Self { hosts: hosts.into(), ..self }
    }

    pub(crate) fn host_function(&self, number: u32) -> Option<&HostFunction> {
        self.hosts.get(number as usize)
    }

    /// The program with only those arrays mutable that it may write, for a language that does not say.
    pub fn with_inferred_mutability(self) -> Self {
        let mut function = Arc::unwrap_or_clone(self.function);
        function.mutable = function.written_params();
        Self { function: Arc::new(function), slots: Arc::default(), ..self }
    }

    /// A program of a function that was made from this one's, and is still in core form and without calls.
    ///
    /// # Safety
    /// It only gets arguments with which no access leaves its array.
    pub unsafe fn derived(&self, function: Function) -> Self {
        Self {
            dump: self.dump.within(&function.name),
            function: Arc::new(function),
            hosts: self.hosts.clone(),
            slots: Arc::default(),
        }
    }

    /// The normalised function.
    #[inline]
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Where the stages of compiling this program go.
    pub fn dump(&self) -> &Dump {
        &self.dump
    }

    /// Makes sure that the arguments suit the parameters, and that `device` may touch them.
    pub fn check_arguments(&self, device: &DeviceState, arguments: &[Argument]) -> Result<()> {
        let function = self.function();
        let (name, params) = (&function.name, function.params());
        let channels = arguments.iter().rev().take_while(|argument| matches!(argument, Argument::Channel(_)));
        let arguments = &arguments[..arguments.len() - channels.count()];
        if arguments.len() != params.len() {
            let (wanted, given) = (params.len(), arguments.len());
            let plural = if wanted == 1 { "" } else { "s" };
            let message = format!("`{name}` takes {wanted} argument{plural}, but was given {given}");
            return Err(Error::invalid(&function.loc, message));
        }
        for (position, (&param, argument)) in params.iter().zip(arguments).enumerate() {
            if let Some(cause) = mismatch(function.ty(param), function.mutable[position], argument, device) {
                let label = match &function[param].name {
                    Some(name) => format!("`{name}`"),
                    None => (position + 1).to_string(),
                };
                return Err(Error::invalid(&function.loc, format!("argument {label} of `{name}` {cause}")));
            }
        }
        Ok(())
    }
}

/// What is wrong with an argument, if anything.
#[inline]
fn mismatch(ty: Type, mutable: bool, argument: &Argument, device: &DeviceState) -> Option<String> {
    let element = ty.scalar().bytes() as usize;
    Some(match argument {
        Argument::Scalar(value) if ty == value.ty().into() => return None,
        Argument::Scalar(value) => format!("must have the type {ty}, but has {}", value.ty()),
        Argument::Array(_) if !ty.is_array() => format!("must have the type {ty}, but is an array"),
        Argument::Array(array) if array.is_foreign_to(device) => {
            "is a buffer of another device; read it to the host, and upload it to this one".into()
        }
        Argument::Array(array) if mutable && !array.is_mutable() => "must be mutable".into(),
        Argument::Array(array) if array.size() & (element - 1) != 0 => {
            format!("has {} bytes, which is no whole number of {}", array.size(), ty.scalar())
        }
        Argument::Array(array) if array.size() != 0 && !array.is_aligned_to(element) => {
            format!("is not aligned to the {element} bytes of {}", ty.scalar())
        }
        Argument::Array(_) => return None,
        Argument::Channel(_) => format!("must have the type {ty}, but is a channel"),
    })
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({:?})", self.function.name)
    }
}
