//! What compiled code and the host promise each other. All calls use the C convention.

use std::sync::Arc;
use trefoil_ir::{FaultKind, Function, Message, Op, Scalar};

/// The name of the one symbol that compiled code exports, an [`Entry`].
pub const ENTRY: &str = "trefoil_entry";

/// Runs a whole call, and returns whether it went to its end.
///
/// `arguments` holds one word for each parameter (a scalar's bits or an array's address), then the
/// length in elements of each array parameter, then the number of threads. Each result is one word.
/// Words hold a scalar's bits extended with zeros.
pub type Entry = unsafe extern "C" fn(frame: *mut Frame, arguments: *const u64, results: *mut u64) -> bool;

/// Runs one part of a launch, and returns whether it went to its end.
pub type Kernel = unsafe extern "C" fn(frame: *mut Frame, arguments: *const u64, part: u64) -> bool;

/// The start of the host's state for one running [`Entry`] or [`Kernel`]. Compiled code finds the
/// services by their position. Whatever a frame still has allocated is freed when its code returns.
#[repr(C)]
pub struct Frame {
    /// Runs parts `0..count`, each with a frame of its own thread. If one stops, the reason of the
    /// lowest that stopped becomes this frame's, and the result is false. Parts above a stopped one
    /// need not run.
    pub launch: unsafe extern "C" fn(*mut Frame, Kernel, arguments: *const u64, count: u64) -> bool,
    /// Makes a failed check this frame's reason to stop, in place of any earlier one.
    pub fail: unsafe extern "C" fn(*mut Frame, site: u64, values: *const u64),
    /// Prints a line.
    pub print: unsafe extern "C" fn(*mut Frame, site: u64, values: *const u64),
    /// Allocates `count` zeroed elements of `size` bytes, aligned to 64. Null means that the frame
    /// now has a reason to stop. The product may overflow, or be zero.
    pub allocate: unsafe extern "C" fn(*mut Frame, count: u64, size: u64) -> *mut u8,
    /// The number of this frame's live allocations.
    pub mark: unsafe extern "C" fn(*mut Frame) -> u64,
    /// Frees this frame's allocations but the first `mark`, and those among the `count` addresses
    /// at `keep`. Those that stay keep their order.
    pub release: unsafe extern "C" fn(*mut Frame, mark: u64, keep: *const u64, count: u64),
}

/// A check or a print. Compiled code names it by its position in [`Site::all`].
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
    pub fn of(function: &Function, inst: trefoil_ir::Inst) -> Option<Self> {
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
}
