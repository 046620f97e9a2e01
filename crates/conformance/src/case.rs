//! A program with the arguments of one call.

use trefoil_ir::{Constant, FuncId, Function, Module, Result, Scalar, Type, text};
use trefoil_runtime::Program;

/// One call: all that a device needs to give an [`Outcome`](crate::Outcome).
#[derive(Clone, Debug)]
pub struct Case {
    /// The program. Its accesses have no checks yet, as in a file.
    pub module: Module,
    /// The function to call.
    pub entry: FuncId,
    /// One for each of its parameters.
    pub arguments: Vec<Data>,
}

impl Case {
    /// The function to call.
    pub fn function(&self) -> &Function {
        &self.module[self.entry]
    }

    /// The program as devices take it.
    pub fn program(&self) -> Result<Program> {
        Program::from_untrusted(&self.module, self.entry)
    }

    /// The same call after printing and reading the program, which gives each instruction a line.
    pub fn reread(&self) -> Result<Self> {
        let module = text::parse("program.tir", &self.module.to_string())?;
        let entry = module.find(&self.function().name).expect("functions keep their names");
        Ok(Self { module, entry, arguments: self.arguments.clone() })
    }

    /// What messages and directives call the parameter at this position.
    pub(crate) fn parameter_name(&self, position: usize) -> String {
        let function = self.function();
        let name = &function[function.params()[position]].name;
        name.as_deref().map_or_else(|| format!("%{position}"), |name| format!("%{name}"))
    }
}

/// The contents of an argument.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// A number or a truth value.
    Scalar(Constant),
    /// The element type and the elements.
    Array(Scalar, Vec<Constant>),
}

impl Data {
    /// The array that these bytes hold. A `bool` keeps no more than its truth.
    pub(crate) fn from_bytes(ty: Scalar, bytes: &[u8]) -> Self {
        Self::Array(ty, bytes.chunks(ty.bytes() as usize).map(|element| decode(ty, element)).collect())
    }

    /// The type of a parameter that takes this.
    pub fn ty(&self) -> Type {
        match *self {
            Self::Scalar(constant) => Type::Scalar(constant.ty()),
            Self::Array(element, _) => Type::Array(element),
        }
    }

    /// A scalar's value.
    pub fn scalar(&self) -> Option<Constant> {
        if let Self::Scalar(value) = *self { Some(value) } else { None }
    }

    /// An array's elements. A scalar has none.
    pub fn elements(&self) -> &[Constant] {
        match self {
            Self::Scalar(_) => &[],
            Self::Array(_, elements) => elements,
        }
    }

    /// An array as it lies in memory.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        self.elements().iter().flat_map(|&element| encode(element)).collect()
    }
}

/// A value as it lies in memory.
fn encode(value: Constant) -> impl Iterator<Item = u8> {
    value.bits().to_le_bytes().into_iter().take(value.ty().bytes() as usize)
}

/// The value that lies in these bytes.
fn decode(ty: Scalar, bytes: &[u8]) -> Constant {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    if ty == Scalar::Bool { (bits != 0).into() } else { Constant::from_bits(ty, bits) }
}
