//! Operations that only pick elements. Each node changes one axis, or renames axes.

use super::{MAX_LEN, check_same_type, checked};
use crate::graph::{Border, Expr, Layout, Move, Node, Op, Origin, Shape};
use smallvec::{SmallVec, smallvec};
use trefoil_ir::{Constant, Result};

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, Debug)]
pub enum Edge {
    /// The nearest element.
    Clamp,
    /// The other end.
    Wrap,
    /// This value.
    Constant(Constant),
}

/// Positions along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first that may be taken.
    pub start: usize,
    /// The one after the last that may be taken, or else the extent.
    pub end: Option<usize>,
    /// The distance between those that are taken. If negative, they are taken from the last one down.
    pub step: isize,
}

impl Expr {
    /// The same elements, row by row, in another shape.
    pub fn reshape(&self, origin: Origin, shape: &[usize]) -> Result<Self> {
        let shape = checked(origin, shape.into())?;
        let (from, len) = (self.shape(), shape.iter().product::<usize>());
        if len != self.count() {
            let message =
                format!("the shape {from:?} has {} elements, but {shape:?} has {len}", self.count());
            return Err(origin.error(message));
        }
        let (runs, layout) = match self.0.layout {
            Layout::Flat => (smallvec![[self.rank() as u8, shape.len() as u8]], Layout::Flat),
            _ if from == &shape[..] => return Ok(self.clone()),
            _ => {
                let runs = matching_runs(from, &shape);
                let layout = self.layout_after(|axis| end_of_run(&runs, axis));
                (runs, layout)
            }
        };
        let layout = if shape.is_empty() { Layout::Flat } else { layout };
        Ok(Node::new(origin, Op::Reshape(runs), self.ty(), shape, &[self], layout).finish())
    }

    /// The array whose `n`th axis is this one's `axes[n]`.
    pub fn permute(&self, origin: Origin, axes: &[usize]) -> Result<Self> {
        let position = |axis| axes.iter().position(|&listed| listed == axis).map(|at| at as u8);
        let renamed: SmallVec<[Option<u8>; 8]> = (0..self.rank()).map(position).collect();
        if axes.len() != self.rank() || renamed.contains(&None) {
            let shape = self.shape();
            return Err(origin.error(format!("{axes:?} does not list each axis of the shape {shape:?} once")));
        }
        if axes.is_sorted() {
            return Ok(self.clone());
        }
        let shape = axes.iter().map(|&axis| self.shape()[axis]).collect();
        let layout = self.layout_after(|axis| renamed[axis].map_or(0, usize::from));
        Ok(Node::new(origin, Op::Axes(renamed), self.ty(), shape, &[self], layout).finish())
    }

    /// Another node with the same elements.
    pub(crate) fn alias(&self) -> Self {
        let Node { origin, ty, ref shape, layout, .. } = *self.0;
        let axes = (0..self.rank() as u8).map(Some).collect();
        Node::new(origin, Op::Axes(axes), ty, shape.clone(), &[self], layout).finish()
    }

    /// The array with its axes in the opposite order.
    pub fn transpose(&self, origin: Origin) -> Result<Self> {
        self.permute(origin, &(0..self.rank()).rev().collect::<Shape>())
    }

    /// The elements at some positions of each axis.
    pub fn section(&self, origin: Origin, spans: &[Span]) -> Result<Self> {
        self.along_each(origin, "section", spans, |array, axis, &Span { start, end, step }| {
            let (shape, extent) = (self.shape(), self.shape()[axis]);
            let is_whole = start == 0 && end.is_none();
            let end = end.unwrap_or(extent);
            if start > end || end > extent {
                let message =
                    format!("the range {start}..{end} is not within axis {axis} of the shape {shape:?}");
                return Err(origin.error(message));
            }
            if step == 0 {
                return Err(origin.error(format!("the step along axis {axis} is 0")));
            }
            let (array, start, end) = match step < 0 {
                true => (array.reverse(origin, axis)?, extent - end, extent - start),
                false => (array, start, end),
            };
            let step = step.unsigned_abs().min(MAX_LEN);
            if is_whole && step == 1 {
                return Ok(array);
            }
            let taken = (end - start).div_ceil(step);
            let numbers = [start, step, extent - end].map(|number| number as u64);
            Ok(array.moved(origin, axis, Move::Section, taken, None)?.with(numbers))
        })
    }

    /// The elements at some positions of one axis.
    pub fn section_axis(&self, origin: Origin, axis: usize, span: Span) -> Result<Self> {
        self.check_axis(origin, axis)?;
        let mut spans: SmallVec<[Span; 4]> = smallvec![Span { start: 0, end: None, step: 1 }; self.rank()];
        spans[axis] = span;
        self.section(origin, &spans)
    }

    /// The elements in the opposite order along an axis.
    pub fn reverse(&self, origin: Origin, axis: usize) -> Result<Self> {
        self.check_axis(origin, axis)?;
        Ok(self.moved(origin, axis, Move::Reverse, self.shape()[axis], None)?.finish())
    }

    /// Each element several times in a row, along each axis.
    pub fn stretch(&self, origin: Origin, factors: &[usize]) -> Result<Self> {
        self.along_each(origin, "stretch", factors, |array, axis, &factor| {
            if factor == 1 {
                return Ok(array);
            }
            let extent = self.shape()[axis].saturating_mul(factor);
            Ok(array.moved(origin, axis, Move::Stretch, extent, None)?.with([factor as u64]))
        })
    }

    /// Moves the elements up each axis, so that element `i` of the result is element `i - offset`.
    pub fn shift(&self, origin: Origin, offsets: &[isize], edge: Edge) -> Result<Self> {
        let (border, fill) = self.border(origin, "shift", edge)?;
        self.along_each(origin, "shift", offsets, |array, axis, &offset| {
            let extent = self.shape()[axis];
            let distance = match offset.unsigned_abs() {
                distance if border == Border::Wrap && distance > extent => distance % extent.max(1),
                distance => distance.min(MAX_LEN),
            } as u64;
            if distance == 0 {
                return Ok(array);
            }
            let numbers = if offset > 0 { [distance, 0] } else { [0, distance] };
            Ok(array.moved(origin, axis, Move::Shift(border), extent, fill.as_ref())?.with(numbers))
        })
    }

    /// Adds so many elements before and after each axis.
    pub fn pad(&self, origin: Origin, widths: &[[usize; 2]], edge: Edge) -> Result<Self> {
        let (border, fill) = self.border(origin, "pad", edge)?;
        self.along_each(origin, "pad", widths, |array, axis, &[before, after]| {
            let (shape, extent) = (self.shape(), self.shape()[axis]);
            let border = match border {
                _ if before == 0 && after == 0 => return Ok(array),
                Border::Clamp | Border::Wrap if extent == 0 => {
                    let message = format!("axis {axis} of the shape {shape:?} has no element to pad with");
                    return Err(origin.error(message));
                }
                Border::Wrap if before.max(after) > extent => Border::Cycle,
                border => border,
            };
            let padded = extent.saturating_add(before).saturating_add(after);
            let node = array.moved(origin, axis, Move::Pad(border), padded, fill.as_ref())?;
            Ok(node.with([before as u64, 0, after as u64]))
        })
    }

    /// The arrays one after another along an axis.
    pub fn concat(origin: Origin, axis: usize, parts: &[&Self]) -> Result<Self> {
        let first = parts.first().ok_or_else(|| origin.error("`concat` needs at least one array"))?;
        first.check_axis(origin, axis)?;
        for part in parts {
            check_same_type(origin, "concat", first.ty(), part.ty())?;
            let (a, b) = (first.shape(), part.shape());
            if a.len() != b.len() || a[..axis] != b[..axis] || a[axis + 1..] != b[axis + 1..] {
                return Err(
                    origin.error(format!("the shapes {a:?} and {b:?} differ in more than axis {axis}"))
                );
            }
        }
        Self::join(origin, axis, parts)
    }

    /// A balanced tree, so that an element is found by few tests.
    fn join(origin: Origin, axis: usize, parts: &[&Self]) -> Result<Self> {
        if let [only] = parts {
            return Ok((*only).clone());
        }
        let (front, back) = parts.split_at(parts.len() / 2);
        let (front, back) = (Self::join(origin, axis, front)?, Self::join(origin, axis, back)?);
        let shape = front.resized(origin, axis, front.shape()[axis] + back.shape()[axis])?;
        let layout = front.layout_after(|axis| axis);
        Ok(Node::new(origin, Op::Concat(axis), front.ty(), shape, &[&front, &back], layout).finish())
    }

    /// The elements at `positions` along an axis, whose place the axes of `positions` take.
    pub fn gather(&self, origin: Origin, axis: usize, positions: &Self) -> Result<Self> {
        self.check_axis(origin, axis)?;
        if !positions.ty().is_int() {
            return Err(origin.error(format!("positions must be integers, not {}", positions.ty())));
        }
        let (before, after) = (&self.shape()[..axis], &self.shape()[axis + 1..]);
        let shape = checked(origin, [before, positions.shape(), after].concat().into())?;
        let layout = shape.len().checked_sub(1).map_or(Layout::Flat, Layout::Along);
        Ok(Node::new(origin, Op::Gather(axis), self.ty(), shape, &[self, positions], layout).finish())
    }

    fn along_each<T>(
        &self,
        origin: Origin,
        what: &str,
        settings: &[T],
        change: impl Fn(Self, usize, &T) -> Result<Self>,
    ) -> Result<Self> {
        if settings.len() != self.rank() {
            let (shape, given) = (self.shape(), settings.len());
            let message =
                format!("`{what}` needs one entry for each axis of the shape {shape:?}, but has {given}");
            return Err(origin.error(message));
        }
        settings
            .iter()
            .enumerate()
            .try_fold(self.clone(), |array, (axis, setting)| change(array, axis, setting))
    }

    fn moved(
        &self,
        origin: Origin,
        axis: usize,
        how: Move,
        extent: usize,
        fill: Option<&Self>,
    ) -> Result<Node> {
        let inputs: SmallVec<[&Self; 2]> = [self].into_iter().chain(fill).collect();
        let (shape, layout) = (self.resized(origin, axis, extent)?, self.layout_after(|axis| axis));
        Ok(Node::new(origin, Op::Move(axis, how), self.ty(), shape, &inputs, layout))
    }

    fn border(&self, origin: Origin, what: &str, edge: Edge) -> Result<(Border, Option<Self>)> {
        Ok(match edge {
            Edge::Clamp => (Border::Clamp, None),
            Edge::Wrap => (Border::Wrap, None),
            Edge::Constant(value) => {
                check_same_type(origin, what, self.ty(), value.ty())?;
                (Border::Fill, Some(Self::scalar(origin, value)))
            }
        })
    }
}

/// The shortest runs of axes that hold equally many elements in both shapes, so that few indices need dividing.
fn matching_runs(from: &[usize], to: &[usize]) -> SmallVec<[[u8; 2]; 4]> {
    if from.contains(&0) {
        return smallvec![[from.len() as u8, to.len() as u8]];
    }
    let (mut rest, mut runs) = ([from, to], SmallVec::new());
    while rest.iter().any(|side| !side.is_empty()) {
        let mut taken = match rest.map(<[usize]>::first) {
            [a, b] if a == b => [1, 1],
            [Some(1), _] => [1, 0],
            [_, Some(1)] => [0, 1],
            _ => [1, 1],
        };
        loop {
            let [a, b] = [0, 1].map(|side| rest[side][..taken[side]].iter().product::<usize>());
            if a == b {
                break;
            }
            taken[usize::from(b < a)] += 1;
        }
        rest = [0, 1].map(|side| &rest[side][taken[side]..]);
        runs.push(taken.map(|axes| axes as u8));
    }
    runs
}

/// The last new axis of the run that holds an old one.
fn end_of_run(runs: &[[u8; 2]], axis: usize) -> usize {
    let ends = runs.iter().scan([0, 0], |ends, run| {
        *ends = [0, 1].map(|side| ends[side] + usize::from(run[side]));
        Some(*ends)
    });
    ends.into_iter().find(|&[old, _]| axis < old).map_or(0, |[_, new]| new.saturating_sub(1))
}
