//! Reductions, scans and products. The order of each follows from its shape and layout, never from the device.

use super::{Edge, check_accepted};
use crate::{
    Function, Reduction,
    graph::{Expr, Layout, Node, Op, Order, Origin, Shape},
};
use trefoil_ir::{Binary, Result, Scalar};

/// An axis up to this long is never cut into blocks, or shared among threads for its length alone.
const SHORT_AXIS: usize = 1024;

/// A line is long if it has this many times more elements than there are lines.
const LONG_LINE: usize = 16;

impl Expr {
    /// Combines all elements. A position counts row by row.
    pub fn reduce(&self, origin: Origin, reduction: Reduction) -> Result<Self> {
        self.check_reducible(origin, reduction, self.count())?;
        if self.0.layout == Layout::Flat || reduction.fold(self.ty()).is_none() {
            let line = if self.rank() == 1 { self } else { &self.reshape(origin, &[self.count()])? };
            return line.reduce_axis(origin, reduction, 0);
        }
        let mut rest = self.clone();
        while let Some(last) = rest.rank().checked_sub(1) {
            rest = rest.reduce_axis(origin, reduction, rest.close_axis().unwrap_or(last))?;
        }
        Ok(rest)
    }

    /// Combines the elements along an axis, which goes away.
    pub fn reduce_axis(&self, origin: Origin, reduction: Reduction, axis: usize) -> Result<Self> {
        self.check_axis(origin, axis)?;
        self.check_reducible(origin, reduction, self.shape()[axis])?;
        let folds = reduction.fold(self.ty()).is_some();
        let (input, order) = match self.close_axis() {
            close if close == Some(axis) || self.rank() == 1 => (self.clone(), Order::Tree),
            Some(_) if folds && self.shape()[axis] > SHORT_AXIS => {
                (self.reduce_blocks(origin, reduction, axis)?, Order::Tree)
            }
            _ if self.has_long_lines(axis) => (self.clone(), Order::Tree),
            _ => (self.clone(), Order::Sequence),
        };
        let mut shape = self.0.shape.clone();
        shape.remove(axis);
        let layout = match shape.len().checked_sub(1) {
            None => Layout::Flat,
            Some(last) => self
                .layout_after(|close| if close == axis { last } else { close - usize::from(close > axis) }),
        };
        let ty = if folds { self.ty() } else { Scalar::U64 };
        Ok(Node::new(origin, Op::Reduce(axis, reduction, order), ty, shape, &[&input], layout).finish())
    }

    /// The running results along an axis. Each includes its own element.
    pub fn scan(&self, origin: Origin, reduction: Reduction, axis: usize) -> Result<Self> {
        self.check_axis(origin, axis)?;
        self.check_reducible(origin, reduction, 1)?;
        let Some(fold) = reduction.fold(self.ty()) else {
            return Err(origin.error(format!("there is no scan by `{}`", reduction.name())));
        };
        let scan = |inputs: &[&Self]| {
            let (shape, ty) = (inputs[0].0.shape.clone(), self.ty());
            Node::new(origin, Op::Scan(axis, reduction), ty, shape, inputs, Layout::Flat)
        };
        if !self.has_long_lines(axis) {
            return Ok(scan(&[self]).finish());
        }
        let totals = self.reduce_blocks(origin, reduction, axis)?;
        let offsets: Vec<isize> = (0..self.rank()).map(|other| isize::from(other == axis)).collect();
        let nothing = Edge::Constant(fold.identity(self.ty()).expect("it reduces"));
        let earlier = scan(&[&totals]).finish().shift(origin, &offsets, nothing)?;
        Ok(scan(&[self, &earlier]).with([totals.0.numbers[0]]))
    }

    /// The sums of products along this array's last axis and the other's first.
    pub fn inner(&self, origin: Origin, other: &Self) -> Result<Self> {
        let (a, b) = (self.shape(), other.shape());
        if a.is_empty() || a.last() != b.first() {
            let message = format!(
                "the shapes {a:?} and {b:?} have no inner product: \
                the last axis of the first must be as long as the first axis of the second"
            );
            return Err(origin.error(message));
        }
        self.products(origin, other, other.rank() - 1)?.reduce_axis(origin, Reduction::Sum, self.rank() - 1)
    }

    /// The products of all pairs of elements, with this array's axes first.
    pub fn outer(&self, origin: Origin, other: &Self) -> Result<Self> {
        self.products(origin, other, other.rank())
    }

    fn products(&self, origin: Origin, other: &Self, new_axes: usize) -> Result<Self> {
        let shape: Shape = self.shape().iter().copied().chain(std::iter::repeat_n(1, new_axes)).collect();
        let left = if new_axes == 0 { self } else { &self.reshape(origin, &shape)? };
        Self::apply(origin, Function::Binary(Binary::Mul), &[left, other])
    }

    fn reduce_blocks(&self, origin: Origin, reduction: Reduction, axis: usize) -> Result<Self> {
        let extent = self.shape()[axis];
        // Odd, so that the blocks' starts do not share a cache's sets.
        let length = (extent.isqrt() / 4).max(32) | 1;
        let (shape, layout) =
            (self.resized(origin, axis, extent.div_ceil(length))?, self.layout_after(|axis| axis));
        let op = Op::Reduce(axis, reduction, Order::Blocks);
        Ok(Node::new(origin, op, self.ty(), shape, &[self], layout).with([length as u64]))
    }

    /// Whether the lines along an axis are too few, for their length, to give each one thread.
    fn has_long_lines(&self, axis: usize) -> bool {
        let extent = self.shape()[axis];
        extent > SHORT_AXIS && extent / LONG_LINE > self.count() / extent
    }

    fn check_reducible(&self, origin: Origin, reduction: Reduction, elements: usize) -> Result<()> {
        let name = reduction.name();
        check_accepted(origin, name, self.ty(), reduction.accepts(self.ty()))?;
        let picks =
            matches!(reduction, Reduction::Min | Reduction::Max | Reduction::ArgMin | Reduction::ArgMax);
        if picks && elements == 0 {
            return Err(origin.error(format!("`{name}` finds no element in the shape {:?}", self.shape())));
        }
        Ok(())
    }
}
