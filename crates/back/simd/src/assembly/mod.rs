//! Programs whose addresses are still symbols. `docs/simd.md` gives their text.

mod link;
mod parse;
mod print;

pub use parse::is_name;

use crate::isa::{Instr, Label};
use trefoil_ir::{Builder, Function, Loc, Scalar, Type};
use trefoil_runtime::{HostCall, Site};

/// The version of the text, which a file states first.
pub const VERSION: u32 = 1;

/// What a parameter or a result takes: a number, or an array's address and length.
pub const SLOT_BYTES: u32 = 8;

/// A program for the processor.
#[derive(Clone, Debug, Default)]
pub struct Assembly {
    pub(crate) name: String,
    pub(crate) loc: Loc,
    /// The number of elements that it is written for, if it must have that.
    pub(crate) elements: Option<u32>,
    /// The name of each label.
    pub(crate) symbols: Vec<String>,
    pub(crate) constants: Vec<(Label, u32)>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) results: Vec<(Label, Scalar)>,
    /// Numbered from 1.
    pub(crate) messages: Vec<(Label, Message)>,
    pub(crate) data: Vec<Datum>,
    pub(crate) code: Vec<Line>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub label: Label,
    pub ty: Type,
    pub is_mutable: bool,
}

/// It is sent as its number, and then a word for each value, or two for one of 64 bits.
#[derive(Clone, Debug)]
pub enum Message {
    /// A line to print, or the fault that ends the call.
    Site(Site),
    /// A request for zeros of this type. Its values are their number as a `u64`, and so many addresses of arrays from the
    /// same request that must stay. The reply is an address, or 1 to refuse.
    Allocate(Scalar, u32),
    /// Its values are the address for the results, and each operand in two words. The reply is 0, or 1 after a fault.
    Host(HostCall),
}

#[derive(Clone, Debug)]
pub enum Datum {
    Label(Label),
    Align(u32),
    /// Numbers of this type.
    Bytes(Scalar, Vec<u8>),
    /// A symbol's value, and what is added to it.
    Address(Label, u32),
    Zeros(u64),
}

#[derive(Clone, Copy, Debug)]
pub enum Line {
    Label(Label),
    Instr(Instr),
}

/// The words that a value takes.
pub fn words(ty: Scalar) -> usize {
    ty.bytes().div_ceil(4) as usize
}

impl Message {
    /// The words after its number.
    pub fn words(&self) -> usize {
        match self {
            Self::Site(site) => site.types.iter().copied().map(words).sum(),
            &Self::Allocate(_, kept) => 2 + kept as usize,
            Self::Host(call) => 1 + 2 * call.callee.roles.len(),
        }
    }
}

impl Assembly {
    pub(crate) fn label(&mut self, name: String) -> Label {
        self.symbols.push(name);
        Label(self.symbols.len() as u32 - 1)
    }

    pub(crate) fn symbol(&self, label: Label) -> &str {
        &self.symbols[label.0 as usize]
    }

    /// A function that has its name, parameters and types of results, and does nothing.
    pub fn signature(&self) -> Function {
        let mut b = Builder::new(self.name.clone(), self.loc.clone());
        for &Parameter { label, ty, is_mutable } in &self.parameters {
            let param = b.param(ty, is_mutable);
            b.set_name(param, self.symbol(label));
        }
        let results = self.results.iter().map(|&(_, ty)| b.literal(trefoil_ir::Constant::from_bits(ty, 0)));
        let results = Vec::from_iter(results);
        b.finish(&results)
    }
}
