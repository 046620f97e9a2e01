//! A program as a flat list of steps on registers.
//!
//! Functions do not recurse, so each value of each function has one register for the whole call. A
//! register holds a scalar's [bits](Constant::bits), or the number of an array.

use cranelift_entity::{PrimaryMap, entity_impl};
use std::sync::Arc;
use trefoil_ir::{
    Binary, ChannelOp, Constant, FaultKind, Loc, Message, Scalar, Table,
    eval::{BinaryFn, TernaryFn, UnaryFn},
};

use trefoil_runtime::HostCall;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) struct $name(u32);
        entity_impl!($name);
    )*};
}

handles! {
    /// Where a value is kept.
    Register;
    /// A place among the steps.
    Target;
    /// An instruction that touches an element.
    Site;
    /// A check or a print.
    Report;
    /// A float sum or product, which keeps the fixed order.
    Series;
    /// A call of a host function, or an operation on a channel.
    Request;
    /// A task that holds ends of channels.
    Fork;
}

/// The number that a register holds instead of an array's. Tables follow, from 1.
pub(crate) const NO_ARRAY: u64 = 0;

#[derive(Default)]
pub(crate) struct Code {
    pub steps: Vec<Step>,
    /// What the registers hold at the start.
    pub registers: PrimaryMap<Register, u64>,
    pub targets: PrimaryMap<Target, usize>,
    pub sites: PrimaryMap<Site, SiteData>,
    pub reports: PrimaryMap<Report, ReportData>,
    pub series: PrimaryMap<Series, BinaryFn>,
    pub tables: Vec<Arc<Table>>,
    pub requests: PrimaryMap<Request, RequestData>,
    pub forks: PrimaryMap<Fork, ForkData>,
}

/// How to call a function.
#[derive(Clone)]
pub(crate) struct Routine {
    pub start: Target,
    pub params: Vec<Register>,
    pub results: Vec<Register>,
}

#[derive(Clone, Copy)]
#[rustfmt::skip]
pub(crate) enum Step {
    Unary { function: UnaryFn, to: Register, x: Register },
    Binary { function: BinaryFn, to: Register, a: Register, b: Register },
    Ternary { function: TernaryFn, to: Register, operands: [Register; 3] },
    Copy { to: Register, from: Register },
    /// Copies a counted reference to an array, and gives up the one that `to` held.
    Hold { to: Register, from: Register },

    Alloc { to: Register, element: Scalar, length: Register },
    Len { to: Register, element: Scalar, array: Register },
    Load { to: Register, element: Element },
    Store { element: Element, value: Register },
    Accumulate { function: BinaryFn, element: Element, value: Register },

    Check { condition: Register, report: Report },
    Print(Report),

    Jump(Target),
    JumpIf(Register, Target),
    JumpUnless(Register, Target),
    Call(Target),
    Return,

    EnterParallel,
    BeginIteration,
    LeaveParallel,
    AddTerm(Series, Register),
    /// Combines the terms into the register, which holds the initial value, and forgets them.
    Total(Series, Register),
    Concurrent(Concurrent),
}

/// The steps of tasks.
#[derive(Clone, Copy)]
pub(crate) enum Concurrent {
    OpenScope,
    CloseScope,
    /// The steps between these two are a task that runs where it stands.
    BeginTask,
    EndTask,
    /// Those between these two run on a strand of their own.
    Fork(Fork),
    EndFork(Fork),
    Request(Request),
}

pub(crate) struct ForkData {
    /// Where the creator goes on.
    pub after: Target,
    /// The creator's arrays that the task uses.
    pub arrays: Vec<Register>,
}

pub(crate) struct RequestData {
    pub service: Service,
    pub operands: Vec<Register>,
    pub results: Vec<Register>,
    pub loc: Loc,
}

pub(crate) enum Service {
    /// With a site for each slice.
    Host(HostCall, Vec<Site>),
    Channel(ChannelOp),
}

/// The operands of an access.
#[derive(Clone, Copy)]
pub(crate) struct Element {
    pub array: Register,
    pub index: Register,
    pub ty: Scalar,
    pub site: Site,
}

pub(crate) struct SiteData {
    pub touch: Touch,
    pub loc: Loc,
    pub array_name: Option<Arc<str>>,
}

/// What an access does, as far as races are concerned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Touch {
    Read,
    Write,
    WriteConstant(Constant),
    Accumulate(Binary, Scalar),
}

pub(crate) struct ReportData {
    /// None for a print.
    pub kind: Option<FaultKind>,
    pub message: Arc<Message>,
    pub values: Vec<(Register, Scalar)>,
}
