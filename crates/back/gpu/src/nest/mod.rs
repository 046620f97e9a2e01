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
mod schedule;
mod terms;
mod totals;
mod trips;

use crate::{call::Call, datum::Datum, routine::Routine};
use domain::Domain;
use grid::Grid;
use made::Made;
use std::sync::Arc;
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

    /// Gives the loop's results. If it has none, its launches may still be pending.
    pub fn run(&self, call: &mut Call, arguments: &[Datum]) -> Result<Vec<Constant>> {
        if let Some(unflattened) = &self.unflattened
            && unflattened.fits.evaluate(arguments)[0].scalar().bits() != 0
        {
            return unflattened.nest.run(call, arguments);
        }
        let operands = self.operands.evaluate(arguments);
        let (bounds, initial) = operands.split_at(2 * self.axes.len());
        let (mut domain, initial) =
            (Domain::from_bounds(bounds), initial.iter().map(Datum::scalar).collect::<Vec<_>>());
        let axes = domain.0.iter().take_while(|span| span.count > 0).count();
        if axes == 0 {
            return Ok(initial);
        }
        domain.0.truncate(axes);
        self.grids[axes - 1]
            .get(|| Grid::new(&self.function, &self.axes[..axes]))?
            .run(call, arguments, &domain, &initial)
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
