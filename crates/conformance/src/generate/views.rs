//! Who may touch which elements. This is what keeps programs free of races.
//!
//! Code reaches memory only through the views in its scope. On entering a parallel loop, each view
//! that the code owns is split among the iterations, given over to one kind of shared update, or
//! made read-only. Any other view of an array that the loop writes is hidden.

use super::{Axis, Generator, Index, data::Flavour};
use crate::Data;
use trefoil_ir::{Binary, Constant, Op, Scalar, Value};

/// Some elements of an array, numbered by *slots* from 0.
#[derive(Clone)]
pub struct View {
    pub array: Value,
    /// The type of the accesses, which `place` counts in.
    pub ty: Scalar,
    /// The index of a slot. No two slots have the same.
    pub place: Index,
    /// The number of slots, a size.
    pub len: Index,
    pub right: Right,
    /// Views that may overlap have a root in common.
    pub roots: Vec<Value>,
}

/// What a view allows.
#[derive(Clone, Copy, PartialEq)]
pub enum Right {
    Read,
    /// Anything: no other iteration touches these elements.
    Own,
    Accumulate(Binary),
    /// Storing this constant.
    Mark(Constant),
}

impl View {
    pub fn is_readable(&self) -> bool {
        matches!(self.right, Right::Read | Right::Own)
    }
}

impl Generator {
    pub(super) fn views(&self) -> Vec<View> {
        let outputs = if self.parallel_depth() == 0 { &self.outputs[..] } else { &[] };
        [&self.inputs, outputs, &self.scope.views].concat()
    }

    /// A view that passes the test and has a slot to access.
    pub(super) fn view_where(&mut self, test: impl Fn(&View) -> bool) -> Option<View> {
        let is_unreached = self.is_unreached();
        let views = self.views().into_iter();
        self.dice.any(views.filter(|view| (is_unreached || view.len.most > 0) && test(view)))
    }

    pub(super) fn whole(&self, array: Value, len: Index, right: Right) -> View {
        View { array, ty: self.b.scalar(array), place: Index::SLOT, len, right, roots: vec![array] }
    }

    /// The length for an array that needs `needed` elements: a little more, or one too few.
    fn length_for(&mut self, needed: i128) -> i128 {
        if self.is_unreached() && self.dice.percent(60) {
            0
        } else if self.faulty && self.dice.percent(10) {
            (needed - self.dice.pick(&[1, 1, 1, 2, needed / 2])).max(0)
        } else {
            needed + self.dice.pick(&[0, 0, 0, 1, 3])
        }
    }

    /// A new parameter that no scope knows of.
    pub(super) fn array_parameter(&mut self, ty: Scalar, len: i128, flavour: Flavour, right: Right) -> View {
        let data = Data::Array(ty, self.dice.elements(ty, len, flavour));
        let is_input = right == Right::Read;
        let array = self.parameter(if is_input { "in" } else { "out" }, data, !is_input);
        self.whole(array, Index::len(array, len), right)
    }

    pub(super) fn new_input(&mut self, ty: Scalar, needed: i128, flavour: Flavour) -> View {
        let len = self.length_for(needed);
        let view = self.array_parameter(ty, len, flavour, Right::Read);
        self.inputs.push(view.clone());
        view
    }

    /// A new output, of which the caller may touch the `len` slots at `place`.
    pub(super) fn new_output(&mut self, ty: Scalar, place: &Index, len: &Index) -> View {
        let needed = place.at(&(len.most - 1).into()).most + 1;
        let (actual, flavour) = (self.length_for(needed.max(0)), self.dice.flavour());
        let whole = self.array_parameter(ty, actual, flavour, Right::Own);
        self.outputs.push(whole.clone());
        View { place: place.clone(), len: len.clone(), ..whole }
    }

    /// Where each iteration of the enclosing parallel loops may keep `width` slots of a new array.
    pub(super) fn private_place(&mut self, width: &Index) -> Index {
        let mut axes = self.scope.axes.clone();
        axes.retain(|axis| axis.is_parallel || self.dice.percent(75));
        let (cell, total) = self.grid(axes);
        let place = self.one_of(
            "place",
            (&cell, &total, width),
            &[
                (10, |_, (cell, _, width)| Some(cell * width + Index::SLOT)),
                (2, |_, (cell, total, _)| Some(Index::SLOT * total + cell)),
                (2, |g, (cell, _, width)| Some(cell * (width + g.small_size(1, 2)) + Index::SLOT)),
            ],
        );
        if self.dice.percent(15) { place + self.small_size(1, 5) } else { place }
    }

    /// A new array of zeros that no scope knows of. `len` is a constant inside a parallel loop.
    pub(super) fn allocate(&mut self, ty: Scalar, len: &Index) -> View {
        let length = len.emit(&mut self.b, Scalar::U64);
        let array = self.b.op(Op::Alloc(ty), &[length]);
        self.writable.insert(array);
        self.whole(array, len.clone(), Right::Own)
    }

    /// Enters a parallel loop. Returns the iteration's one slot of `target`, which is no shorter
    /// than the loop.
    pub(super) fn enter_parallel(&mut self, axis: Axis, target: Option<&View>) -> Option<View> {
        let mut outer = self.views().split_off(self.inputs.len());
        self.dice.shuffle(&mut outer);
        self.scope.axes.push(axis.clone());
        self.scope.labels.clear();
        self.scope.variables.iter_mut().for_each(|(_, assignable)| *assignable = false);

        let part = target.map(|target| self.split(target, &axis, 1));
        let mut written: Vec<View> = outer.iter().filter(|view| !view.is_readable()).cloned().collect();
        written.extend(part.clone());
        let is_apart = |view: &View, written: &[View]| {
            written.iter().all(|other| other.roots.iter().all(|root| !view.roots.contains(root)))
        };
        for view in &outer {
            if view.right == Right::Own && is_apart(view, &written) {
                written.extend(self.lend(view, &axis));
            }
        }
        outer.retain(|view| is_apart(view, &written));
        let read = outer.into_iter().map(|view| View { right: Right::Read, ..view });
        self.scope.views = read.chain(written).collect();
        part
    }

    /// How a parallel loop may write a view that the code around it owns, if at all.
    fn lend(&mut self, view: &View, axis: &Axis) -> Option<View> {
        let share = view.len.most / axis.count.most.max(1);
        match self.dice.below(10) {
            0..=4 if share > 0 => {
                let width = self.dice.pick(&[1, share.min(3), share]);
                Some(self.split(view, axis, width))
            }
            5 => Some(View { right: self.shared_right(view.ty), ..view.clone() }),
            _ => None,
        }
    }

    fn split(&mut self, view: &View, axis: &Axis, width: i128) -> View {
        let len = if width == 1 { 1.into() } else { self.size_of(width) };
        let cell = self.rearranged(axis);
        let slot =
            if self.dice.percent(80) { cell * &len + Index::SLOT } else { Index::SLOT * &axis.count + cell };
        View { place: view.place.at(&slot), len, ..view.clone() }
    }

    /// A way for all iterations to update the same elements, whose order cannot matter.
    pub(super) fn shared_right(&mut self, ty: Scalar) -> Right {
        if self.dice.percent(25) {
            return Right::Mark(self.dice.constant(ty, Flavour::Small));
        }
        let op = self.reducing_op(ty);
        Right::Accumulate(if ty.is_float() && matches!(op, Binary::Add | Binary::Mul) {
            Binary::Max
        } else {
            op
        })
    }

    /// An operation that has an identity, most often the sum.
    pub(super) fn reducing_op(&mut self, ty: Scalar) -> Binary {
        let ops = Binary::ALL.iter().copied().chain([Binary::Add; 4]);
        self.dice.any(ops.filter(|op| op.identity(ty).is_some())).expect("every type has one")
    }
}
