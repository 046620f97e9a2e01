//! Checks and prints, as compiled code reports them: by a number, and the bits of their values.

use std::sync::Arc;
use trefoil_ir::{Constant, Error, FaultKind, Function, Inst, Message, Op, Scalar};

/// A check or a print.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The kind of a check. A print has none.
    pub kind: Option<FaultKind>,
    /// The text and place.
    pub message: Arc<Message>,
    /// The types of the values.
    pub types: Vec<Scalar>,
}

impl Site {
    /// The site of an instruction, if it is a check or a print.
    pub fn of(function: &Function, inst: Inst) -> Option<Self> {
        let inst = &function[inst];
        let (kind, message, values) = match &inst.op {
            Op::Check(kind, message) => (Some(*kind), message, &inst.operands[1..]),
            Op::Print(message) => (None, message, &inst.operands[..]),
            _ => return None,
        };
        let types = values.iter().map(|&value| function.scalar(value)).collect();
        Some(Self { kind, message: message.clone(), types })
    }

    /// The sites of a normalised function. Optimising adds none, so cached code needs no table.
    pub fn all(function: &Function) -> Vec<Self> {
        function.walk(function.body).filter_map(|inst| Self::of(function, inst)).collect()
    }

    /// The line that a print gives. `words` starts with the bits of each value.
    pub fn line(&self, words: impl IntoIterator<Item = u64>) -> String {
        self.message.template.render(&self.values(words))
    }

    /// The error that a check gives when it fails. `words` starts with the bits of each value.
    #[cold]
    pub fn error(&self, words: impl IntoIterator<Item = u64>) -> Error {
        let values = self.values(words);
        let (message, loc) = (self.message.template.render(&values), self.message.loc.clone());
        match self.kind {
            Some(FaultKind::Race) => Error::Race { message, write: loc, other: self.message.other.clone() },
            Some(kind) => Error::Fault { kind, message, values, loc },
            None => Error::Internal(format!("compiled code stopped at the print at {loc}")),
        }
    }

    fn values(&self, words: impl IntoIterator<Item = u64>) -> Vec<Constant> {
        self.types.iter().zip(words).map(|(&ty, word)| Constant::from_bits(ty, word)).collect()
    }
}
