//! Calls of host functions, as devices make them.

use crate::{Argument, ArrayRef, Given, Pipe, Program, Results};
use smallvec::SmallVec;
use std::{
    ops::Range,
    panic::{AssertUnwindSafe, RefUnwindSafe, catch_unwind},
    sync::Arc,
};
use trefoil_ir::{Callee, Constant, Error, FaultKind, Function, InstData, Op, Result, Role, Scalar};

/// Takes a scalar, a slice on the host or a channel for each of its parameters. An error is the text of a fault.
pub type HostFunction = Arc<dyn Fn(&mut [Argument]) -> Result<Results, String> + Send + Sync + RefUnwindSafe>;

/// An instruction that calls a host function. Its methods take the bits of its operands, in which an array's mean nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostCall {
    /// The function.
    pub callee: Arc<Callee>,
    types: Vec<Scalar>,
}

/// The part of an array that a host function gets.
pub struct Slice {
    /// The array's position among the operands.
    pub operand: usize,
    /// Its bytes.
    pub bytes: Range<u64>,
    /// Whether the function may write them.
    pub is_written: bool,
}

/// Copies on the host of all slices of a call.
pub struct Copies(Vec<(Slice, Vec<u64>)>);

impl HostCall {
    /// The call that an instruction makes, if any.
    pub fn of(f: &Function, inst: &InstData) -> Option<Self> {
        let Op::Host(callee) = &inst.op else { return None };
        Some(Self {
            callee: callee.clone(),
            types: inst.operands.iter().map(|&value| f.scalar(value)).collect(),
        })
    }

    /// Whether the function may wait for a channel.
    pub fn holds_ends(&self) -> bool {
        self.callee.roles.iter().any(|role| matches!(role, Role::End(_)))
    }

    /// The slices, in order.
    pub fn slices(&self, words: &[u64]) -> impl Iterator<Item = Slice> {
        let arrays =
            self.callee.roles.iter().enumerate().filter(|(_, role)| matches!(role, Role::Read | Role::Write));
        arrays.map(|(at, &role)| Slice {
            operand: at,
            bytes: words[at + 1]..words[at + 1].saturating_add(words[at + 2]),
            is_written: role == Role::Write,
        })
    }

    /// Calls the function with an array for each slice. `pipe` finds a channel by its number.
    pub fn run<'a>(
        &self,
        program: &Program,
        words: &[u64],
        mut arrays: impl Iterator<Item = ArrayRef<'a>>,
        mut pipe: impl FnMut(u64) -> Arc<Pipe>,
    ) -> Result<Results> {
        let Callee { name, number, roles, loc, .. } = &*self.callee;
        let function = program.host_function(*number).ok_or_else(|| {
            let message = format!("`{name}` is a host function, which is not part of the IR");
            Error::unsupported(loc, message, "run the program that defines it")
        })?;
        let (mut arguments, mut at) = (SmallVec::<[Argument; 8]>::new(), 0);
        while let Some(&role) = roles.get(at) {
            arguments.push(match role {
                Role::Value => Argument::Scalar(Constant::from_bits(self.types[at], words[at])),
                Role::Read | Role::Write => Argument::Array(arrays.next().expect("each slice has an array")),
                Role::End(end) => Argument::Channel(Given::end(pipe(words[at]), end)),
            });
            at += if matches!(role, Role::Read | Role::Write) { 3 } else { 1 };
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| function(&mut arguments))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(text.map_or_else(|| format!("`{name}` panicked"), String::from))
        });
        outcome.map_err(|message| Error::Fault {
            kind: FaultKind::Assertion,
            message,
            values: Vec::new(),
            loc: loc.clone(),
        })
    }

    /// Makes copies of the slices, which `read` fills.
    pub fn copy_in(
        &self,
        words: &[u64],
        mut read: impl FnMut(&Slice, &mut [u8]) -> Result<()>,
    ) -> Result<Copies> {
        let copy = |slice: Slice| {
            let bytes = slice.bytes.end - slice.bytes.start;
            let refused =
                |()| Error::OutOfMemory { bytes, reason: "the host has no room for the copy".into() };
            let mut copy = bytemuck::try_zeroed_vec(bytes.div_ceil(8) as usize).map_err(refused)?;
            if bytes > 0 {
                read(&slice, contents(&slice, &mut copy))?;
            }
            Ok((slice, copy))
        };
        self.slices(words).map(copy).collect::<Result<_>>().map(Copies)
    }
}

impl Copies {
    /// What to [run](HostCall::run) the function with.
    pub fn arrays(&mut self) -> impl Iterator<Item = ArrayRef<'_>> {
        self.0.iter_mut().map(|(slice, copy)| ArrayRef::host_mut(contents(slice, copy)))
    }

    /// Hands those that the function may have written to `write`.
    pub fn copy_out(self, mut write: impl FnMut(&Slice, &[u8]) -> Result<()>) -> Result<()> {
        let mut written = self.0.into_iter().filter(|(slice, _)| slice.is_written && !slice.bytes.is_empty());
        written.try_for_each(|(slice, mut copy)| write(&slice, contents(&slice, &mut copy)))
    }
}

fn contents<'c>(slice: &Slice, copy: &'c mut [u64]) -> &'c mut [u8] {
    &mut bytemuck::cast_slice_mut(copy)[..(slice.bytes.end - slice.bytes.start) as usize]
}
