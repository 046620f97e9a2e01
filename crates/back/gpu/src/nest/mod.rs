//! Maps one outermost parallel loop to threads.
//!
//! `axes` finds the loops that make a box, and a `grid` runs them. It knows the iteration as a `body`.
//! For each call it picks a `schedule`, cuts the `domain` into pieces, and sizes a `launch` for each.
//! `emit` writes the kernel of a schedule when that is first needed.

mod axes;
mod bests;
mod body;
mod domain;
mod emit;
mod grid;
mod histograms;
mod host_loop;
mod launch;
mod layout;
mod made;
mod reduction;
mod rerun;
mod schedule;
mod terms;
mod totals;
mod trips;

use crate::{
    call::Call,
    datum::{Data, Datum, Routine},
    envelope::Plan,
};
use domain::{Domain, Span};
use grid::Grid;
use host_loop::HostLoop;
use made::Made;
use reduction::Reduction;
use std::{ops::Range, sync::Arc};
use trefoil_ir::{Constant, Function, Inst, Result, Value};
use trefoil_passes::{Rectangle, ahead_of};
use trefoil_runtime::{Kernel, Shape};

pub struct Nest {
    function: Arc<Function>,
    axes: Vec<Inst>,
    /// Gives the start and end of each axis, and then the loop's initial values.
    operands: Routine,
    /// For one axis, two, and so on. Fewer than all run only if the next is empty.
    grids: Vec<Made<Grid>>,
    unflattened: Option<Box<Unflattened>>,
}

/// The same nest, with rows and columns in the place of an index that it takes apart by `/` and `%`.
struct Unflattened {
    /// Gives whether the rows are whole.
    fits: Routine,
    nest: Nest,
}

impl Unflattened {
    fn new(f: &Function, axes: &[Inst]) -> Option<Box<Self>> {
        let Rectangle { fits, nest } = Rectangle::new(f, axes)?;
        let gains_an_axis = axes::axes(&nest).len() > axes.len();
        gains_an_axis.then(|| Box::new(Self { fits: Routine::new(&fits), nest: Nest::new(nest) }))
    }
}

/// Indices of the outermost loop, and the values that its reductions start from.
pub type Part = (Range<i128>, Vec<Constant>);

/// A nest whose outermost loop the host runs.
pub struct Peeled<'n> {
    nest: &'n Nest,
    host_loop: &'n HostLoop,
    reduction: &'n Reduction,
}

impl<'n> Peeled<'n> {
    /// `iterate` runs the plan of an iteration. The loop is not empty.
    pub fn run(
        &self,
        arguments: &[Datum],
        iterate: impl FnMut(&'n Plan, Data) -> Result<Vec<Constant>>,
    ) -> Result<Vec<Constant>> {
        let (indices, initial) = self.nest.outermost(arguments);
        let domain = Domain([Span::between(indices.start, indices.end)].into_iter().collect());
        self.host_loop.run(arguments, &domain, self.reduction, &initial, iterate)
    }
}

impl Nest {
    /// Takes a function of pure instructions and then one parallel loop, whose results it returns.
    /// It needs a large stack.
    pub fn new(f: Function) -> Self {
        let f = bests::track_inner_bests(f);
        let (axes, bounds) = (axes::axes(&f), |&axis: &Inst| &f[axis].operands[..2]);
        let operands: Vec<Value> =
            axes.iter().flat_map(bounds).chain(&f[axes[0]].operands[2..]).copied().collect();
        let mut ahead = ahead_of(&f, axes[0]);
        let operands = ahead.values(&operands);
        let operands = Routine::new(&ahead.new.finish(&operands));
        let (grids, unflattened) =
            (axes.iter().map(|_| Made::default()).collect(), Unflattened::new(&f, &axes));
        Self { function: Arc::new(f), axes, operands, grids, unflattened }
    }

    /// Runs a part, or all. It gives the loop's results; if there are none, its launches may still be pending.
    pub fn run(&self, call: &mut Call, arguments: &[Datum], part: Option<Part>) -> Result<Vec<Constant>> {
        if let (Some(unflattened), None) = (&self.unflattened, &part)
            && unflattened.fits.evaluate(arguments)[0].scalar().bits() != 0
        {
            return unflattened.nest.run(call, arguments, None);
        }
        let (is_all, usual) = (part.is_none(), self.grids[self.axes.len() - 1].made());
        if let Some(launched) = usual.filter(|_| is_all).and_then(|grid| grid.reruns.repeat(call, arguments))
        {
            return launched.map(|()| Vec::new());
        }
        let (mut domain, mut initial) = self.domain(arguments);
        if let Some((indices, from)) = part {
            (domain.0[0], initial) = (Span::between(indices.start, indices.end), from);
        }
        let axes = domain.0.iter().take_while(|span| span.count > 0).count();
        if axes == 0 {
            return Ok(initial);
        }
        domain.0.truncate(axes);
        self.grid(axes)?.run(call, arguments, &domain, &initial, is_all)
    }

    /// The part that is all.
    pub fn outermost(&self, arguments: &[Datum]) -> Part {
        let (domain, initial) = self.domain(arguments);
        (domain.0[0].start..domain.0[0].end(), initial)
    }

    /// There is none unless an iteration has parallel loops.
    pub fn peeled(&self) -> Result<Option<Peeled<'_>>> {
        Ok(self.grid(1)?.host_loop().map(|(host_loop, reduction)| Peeled {
            nest: self,
            host_loop,
            reduction,
        }))
    }

    /// With the initial values.
    fn domain(&self, arguments: &[Datum]) -> (Domain, Vec<Constant>) {
        let operands = self.operands.evaluate(arguments);
        let (bounds, initial) = operands.split_at(2 * self.axes.len());
        (Domain::from_bounds(bounds), initial.iter().map(Datum::scalar).collect())
    }

    fn grid(&self, axes: usize) -> Result<&Grid> {
        self.grids[axes - 1].get(|| Grid::new(&self.function, &self.axes[..axes]))
    }

    /// The kernels that it would launch for typical arguments. It needs a large stack.
    pub fn kernels(&self, shape: Shape) -> Vec<Kernel> {
        if let Some(unflattened) = &self.unflattened {
            return unflattened.nest.kernels(shape);
        }
        let constant_trips = |&axis: &Inst| {
            let [start, end] = [0, 1].map(|at| self.function.int_constant(self.function[axis].operands[at]));
            u64::try_from(end? - start?).ok()
        };
        Grid::new(&self.function, &self.axes)
            .kernels(shape, &self.axes.iter().map(constant_trips).collect::<Vec<_>>())
    }
}
