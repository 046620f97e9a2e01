//! What a host must know to use a core: its registers, and what its messages mean.

use std::sync::Arc;
use trefoil_ir::{Scalar, Table};
use trefoil_runtime::{HostCall, Site};

/// The registers that every Vitis kernel has, and their bits.
pub const CONTROL: u32 = 0x00;
pub const GLOBAL_INTERRUPT_ENABLE: u32 = 0x04;
pub const INTERRUPT_ENABLE: u32 = 0x08;
pub const INTERRUPT_STATUS: u32 = 0x0c;
pub const START: u32 = 1;
pub const DONE: u32 = 2;
pub const IDLE: u32 = 4;
pub const AUTO_RESTART: u32 = 0x80;
const FIRST_ARGUMENT: u32 = 0x10;

/// The bit of the status register that says that the memory has answered with an error. Below it is a count of words.
pub const BUS_ERROR: u32 = 1 << 31;

/// The bit that says that a fault has closed all channels.
pub const ABORTED: u32 = 1 << 30;
/// The first word of a message has so many bits for its position. Above them is the number of its accelerator.
pub const MESSAGE_BITS: u32 = 16;
/// The reply to a request for memory that there is none. No address is odd.
pub const REFUSAL: u64 = 1;

#[derive(Clone, Default)]
pub struct Interface {
    pub arguments: Vec<(String, Argument)>,
    pub results: Vec<Scalar>,
    /// A message is its position here, and then its values, each as a low and a high word.
    pub messages: Vec<Message>,
}

#[derive(Clone)]
pub enum Argument {
    /// The parameter at this position.
    Scalar(usize, Scalar),
    /// The same for a `u64` that may be at most this, since indices are made of it.
    Size(usize, u64),
    /// Where that parameter's array starts.
    Address(usize),
    /// Its number of elements.
    Length(usize),
    /// Where the host has put a table.
    Table(Arc<Table>),
    /// Where so many bytes are free for local arrays.
    Frames(u64),
    /// The number of an accelerator, which comes before the numbers of those within it. The core itself has 0.
    Number,
}

#[derive(Clone)]
pub struct Message {
    pub meaning: Meaning,
    pub values: usize,
}

#[derive(Clone)]
pub enum Meaning {
    /// A line to print, or the fault that ends the call.
    Site(Site),
    /// A request for zeros of this type. Its values are their number, and the addresses of those arrays from the same
    /// request that may still be in use. Tasks may use one that is lent, too, until it is returned.
    Allocate { element: Scalar, is_lent: bool },
    /// No task uses the arrays from these requests any more.
    Return(Vec<usize>),
    /// A request with the bits of its operands. The reply has its results, as `reply_places` says. An odd one is
    /// twice the ticket of a fault and 1.
    Host(HostCall),
    /// A request for the next word of a long reply.
    RestOfReply,
    /// The call ends with the fault of this ticket.
    HostFault,
    /// The accelerator has worked from one cycle to another.
    Worked,
    /// The call ends because a request was refused.
    Refused,
    /// The call ends before it has done anything, because the [`Argument::Size`] of this name is too large.
    TooLarge(String),
}

/// The offsets of the registers after the fixed four.
pub struct Registers {
    pub arguments: Vec<u32>,
    pub results: Vec<u32>,
    /// The number of words that wait in `message`, and [`BUS_ERROR`].
    pub status: u32,
    /// Reading it takes the next word.
    pub message: u32,
    /// Writing its high word lets the core go on.
    pub reply: u32,
    /// Of the last call, from start to done.
    pub cycles: u32,
    /// A hash of the circuit.
    pub identity: u32,
    /// The number of the accelerator that the next reply is for.
    pub asker: u32,
    pub end: u32,
}

impl Argument {
    pub fn parameter(&self) -> Option<usize> {
        if let Self::Scalar(at, _) | Self::Size(at, _) | Self::Address(at) | Self::Length(at) = *self {
            Some(at)
        } else {
            None
        }
    }

    pub fn bits(&self) -> u32 {
        match self {
            Self::Scalar(_, ty) => ty.bits(),
            Self::Number => 32 - MESSAGE_BITS,
            _ => 64,
        }
    }
}

impl Meaning {
    pub fn ends_call(&self) -> bool {
        matches!(
            self,
            Self::Site(Site { kind: Some(_), .. }) | Self::Refused | Self::TooLarge(_) | Self::HostFault
        )
    }
}

/// The word and the lowest bit of each result in a reply, and the number of words.
pub fn reply_places(results: &[Scalar]) -> (Vec<(usize, u32)>, usize) {
    let (mut word, mut used) = (0, 1);
    let place = |ty: &Scalar| {
        if used + ty.bits() > 64 {
            (word, used) = (word + 1, 0);
        }
        used += ty.bits();
        (word, used - ty.bits())
    };
    (results.iter().map(place).collect(), word + 1)
}

impl Interface {
    /// As in Vitis, each value takes its words and one more.
    pub fn registers(&self) -> Registers {
        let mut end = FIRST_ARGUMENT;
        let mut next = |bits: u32| {
            let offset = end;
            end += 4 * bits.div_ceil(32) + 4;
            offset
        };
        let arguments = self.arguments.iter().map(|(_, argument)| next(argument.bits())).collect();
        let results = self.results.iter().map(|ty| next(ty.bits())).collect();
        let [status, message, reply, cycles, identity, asker] = [32, 32, 64, 64, 64, 32].map(next);
        Registers { arguments, results, status, message, reply, cycles, identity, asker, end }
    }
}
