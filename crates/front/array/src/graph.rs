//! The graph of an expression. Nodes never change, so any number of expressions and threads may share one.

use crate::{Block, Function, Reduction};
use smallvec::SmallVec;
use std::{
    panic::{Location, RefUnwindSafe, UnwindSafe},
    sync::Arc,
};
use trefoil_ir::{Error, Loc, Scalar, Source};
use trefoil_runtime::ArrayRef;

pub(crate) type Shape = SmallVec<[usize; 4]>;

/// An array that is yet to be computed.
#[derive(Clone)]
pub struct Expr(pub(crate) Arc<Node>);

pub(crate) struct Node {
    pub op: Op,
    pub ty: Scalar,
    pub shape: Shape,
    /// The number of elements.
    pub len: usize,
    pub inputs: SmallVec<[Expr; 3]>,
    /// What [`Op`] lists in brackets. Programs take these as arguments.
    pub numbers: [u64; 3],
    pub data: Option<Data>,
    pub origin: Origin,
    pub layout: Layout,
    /// The longest path to a node without inputs.
    pub height: u32,
}

/// What a node does, without its sizes and values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// Reads the node's data, row by row.
    Load,
    /// `[bits]`, of rank 0.
    Scalar,
    /// 0, 1, 2 and so on.
    Range,

    /// Each input has the node's shape, or rank 0.
    Apply(Function),
    Cast,
    /// `[exponent]`: an `i32` for floats, and a `u32` for integers.
    Power,

    /// Transposes and broadcasts. For each axis of the input, the node's axis that runs along it, or none if
    /// its extent is 1.
    Axes(SmallVec<[Option<u8>; 8]>),
    /// Runs of neighbouring axes, by their number in the input and in the node, that hold the same elements.
    Reshape(SmallVec<[[u8; 2]; 4]>),
    /// Changes the index along one axis.
    Move(usize, Move),
    /// The first input and then the second, along an axis.
    Concat(usize),
    /// The second input holds positions along this axis of the first.
    Gather(usize),

    Reduce(usize, Reduction, Order),
    /// Running results along an axis. With a second input, `[block length]`: each block starts anew, and joins
    /// that input's element to each result.
    Scan(usize, Reduction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Move {
    /// `[start, step, tail]`, where `tail` elements of the input follow the last that is taken.
    Section,
    Reverse,
    /// `[factor]`.
    Stretch,
    /// `[before, skip]`. The extent stays.
    Shift(Border),
    /// `[before, 0, after]`.
    Pad(Border),
}

/// What lies beyond an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Border {
    Clamp,
    /// The other end, no further than once round.
    Wrap,
    /// The same, at any distance.
    Cycle,
    /// The second input.
    Fill,
}

/// The order in which a reduction combines. It is fixed as the node is built, so no plan changes the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    /// As a parallel loop does.
    Tree,
    /// One element after another.
    Sequence,
    /// `[block length]`. Each block in sequence, and the axis stays, with an element for each.
    Blocks,
}

/// How a node's elements lie in the memory that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Row by row, so one flat index serves.
    Flat,
    /// Neighbours along this axis are close.
    Along(usize),
    /// It pairs up the elements of smaller arrays.
    Pairs,
}

/// Where an array's elements come from.
#[derive(Clone)]
pub enum Data {
    /// Memory of the host.
    Host(Arc<dyn HostData>),
    /// Memory of a device.
    Device(Block),
}

/// Bytes on the host, aligned for their elements, that never change.
pub trait HostData: Send + Sync + UnwindSafe + RefUnwindSafe {
    /// The bytes.
    fn bytes(&self) -> ArrayRef<'_>;
}

impl Data {
    pub(crate) fn bytes(&self) -> ArrayRef<'_> {
        match self {
            Self::Host(data) => data.bytes(),
            Self::Device(block) => block.bytes(),
        }
    }
}

/// The place in a user's source that built a node.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The file's name.
    pub file: &'static str,
    /// The line, from 1.
    pub line: u32,
    /// The column from 1, or 0.
    pub column: u32,
}

impl Origin {
    /// No place.
    pub const NOWHERE: Self = Self { file: "", line: 0, column: 0 };

    /// The place of the call, in Rust.
    #[track_caller]
    #[inline]
    pub fn caller() -> Self {
        let location = Location::caller();
        Self { file: location.file(), line: location.line(), column: location.column() }
    }

    pub(crate) fn loc(self) -> Loc {
        if self.file.is_empty() {
            return Loc::default();
        }
        let source = Arc::new(Source { name: self.file.into(), first_line: 1, text: String::new() });
        Loc::new(&source, self.line, self.column)
    }

    /// The error for a mistake made here.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::invalid(&self.loc(), message)
    }
}

impl Expr {
    /// The type of the elements.
    pub fn ty(&self) -> Scalar {
        self.0.ty
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.0.len
    }

    /// The node with the same elements in the same order, before any reshaping.
    pub(crate) fn unshaped(&self) -> &Self {
        let mut expr = self;
        while let Op::Reshape(_) = expr.0.op {
            expr = &expr.0.inputs[0];
        }
        expr
    }
}

impl Node {
    pub fn bytes(&self) -> u64 {
        self.len as u64 * self.ty.bytes()
    }
}

impl Op {
    /// Whether this only picks elements of its inputs.
    pub fn is_view(&self) -> bool {
        matches!(self, Self::Axes(_) | Self::Reshape(_) | Self::Move(..) | Self::Concat(_) | Self::Gather(_))
    }

    pub fn is_source(&self) -> bool {
        matches!(self, Self::Load | Self::Scalar | Self::Range)
    }

    pub fn is_elementwise(&self) -> bool {
        matches!(self, Self::Apply(_) | Self::Cast | Self::Power)
    }
}

/// Frees a long chain without recursion.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans: SmallVec<[Expr; 16]> = self.inputs.drain(..).collect();
        while let Some(Expr(node)) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(node) {
                orphans.extend(node.inputs.drain(..));
            }
        }
    }
}
