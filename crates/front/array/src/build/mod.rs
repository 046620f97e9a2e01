//! Makes nodes, and checks their shapes and types. Programs index without checks, so they rely on this.

mod combine;
mod elementwise;
mod moves;

pub use moves::{Edge, Span};

use crate::graph::{Data, Expr, Layout, Node, Op, Origin, Shape};
use std::sync::Arc;
use trefoil_ir::{Constant, Result, Scalar};

/// The most axes that an array may have.
pub const MAX_RANK: usize = 32;

/// The most elements, which keeps all arithmetic on indices and sizes from wrapping.
const MAX_LEN: usize = 1 << 56;

impl Expr {
    /// An array of rank 1 with all of `data`.
    pub fn load(origin: Origin, ty: Scalar, data: Data) -> Self {
        let len = data.bytes().size() / ty.bytes() as usize;
        Self::stored(origin, ty, &[len], data)
    }

    /// An array of a valid shape, whose elements `data` holds.
    pub(crate) fn stored(origin: Origin, ty: Scalar, shape: &[usize], data: Data) -> Self {
        let mut node = Node::new(origin, Op::Load, ty, shape.into(), &[], Layout::Flat);
        assert_eq!(node.bytes(), data.bytes().size() as u64);
        node.data = Some(data);
        node.finish()
    }

    /// An array of rank 0.
    pub fn scalar(origin: Origin, value: Constant) -> Self {
        Node::new(origin, Op::Scalar, value.ty(), Shape::new(), &[], Layout::Flat).with([value.bits()])
    }

    /// The numbers from 0 up to `len`, cast to `ty`.
    pub fn range(origin: Origin, ty: Scalar, len: usize) -> Result<Self> {
        let shape = checked(origin, [len][..].into())?;
        Node::new(origin, Op::Range, Scalar::U64, shape, &[], Layout::Flat).finish().cast(origin, ty)
    }

    fn rank(&self) -> usize {
        self.0.shape.len()
    }

    /// The axis along which neighbours are close in memory, if there is one.
    fn close_axis(&self) -> Option<usize> {
        match self.0.layout {
            Layout::Flat => self.rank().checked_sub(1),
            Layout::Along(axis) => Some(axis),
            Layout::Pairs => None,
        }
    }

    /// The layout of a node in which each axis of this one has become `renamed(axis)`.
    fn layout_after(&self, renamed: impl FnOnce(usize) -> usize) -> Layout {
        self.close_axis().map_or(Layout::Pairs, |axis| Layout::Along(renamed(axis)))
    }

    fn check_axis(&self, origin: Origin, axis: usize) -> Result<()> {
        if axis < self.rank() {
            return Ok(());
        }
        Err(origin.error(format!("an array of shape {:?} has no axis {axis}", self.shape())))
    }

    /// The shape with another extent along one axis.
    fn resized(&self, origin: Origin, axis: usize, extent: usize) -> Result<Shape> {
        let mut shape = self.0.shape.clone();
        shape[axis] = extent;
        checked(origin, shape)
    }
}

impl Node {
    fn new(origin: Origin, op: Op, ty: Scalar, shape: Shape, inputs: &[&Expr], layout: Layout) -> Self {
        Self {
            op,
            ty,
            len: shape.iter().product(),
            shape,
            inputs: inputs.iter().copied().cloned().collect(),
            numbers: [0; 3],
            data: None,
            origin,
            layout,
            height: inputs.iter().map(|input| input.0.height.saturating_add(1)).max().unwrap_or(0),
        }
    }

    fn with<const N: usize>(mut self, numbers: [u64; N]) -> Expr {
        self.numbers[..N].copy_from_slice(&numbers);
        self.finish()
    }

    fn finish(self) -> Expr {
        Expr(Arc::new(self))
    }
}

/// Refuses a shape that is past the limits.
fn checked(origin: Origin, shape: Shape) -> Result<Shape> {
    if shape.len() > MAX_RANK {
        return Err(origin.error(format!("an array may have {MAX_RANK} axes, but not {}", shape.len())));
    }
    // An empty axis may be reduced away, so the others must fit too.
    if shape.iter().fold(1_usize, |len, &extent| len.saturating_mul(extent.max(1))) > MAX_LEN {
        return Err(origin.error(format!("an array may have 2^56 elements, but not the shape {shape:?}")));
    }
    Ok(shape)
}

fn check_same_type(origin: Origin, what: &str, a: Scalar, b: Scalar) -> Result<()> {
    if a == b {
        return Ok(());
    }
    Err(origin.error(format!("`{what}` takes elements of one type, not {a} and {b}; cast one of them")))
}

fn check_accepted(origin: Origin, what: &str, ty: Scalar, is_accepted: bool) -> Result<()> {
    if is_accepted { Ok(()) } else { Err(origin.error(format!("`{what}` takes no elements of type {ty}"))) }
}
