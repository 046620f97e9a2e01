//! Writes the kernel for a schedule, in thread form.

mod arithmetic;
mod control;
mod faults;
mod flat;
mod group;
mod histogram;
mod locals;
mod output;
mod staged;
mod sweep;
mod team;

pub use arithmetic::Arithmetic;
pub use group::MAILBOX_BYTES;

use super::{
    body::{Body, Order, serialize},
    histograms::Histogram,
    layout::Layout,
    reduction::Reduction,
    schedule::{Mapping, Schedule},
};
use crate::report::Reports;
use faults::{Escape, Fault};
use output::Output;
use std::{
    collections::HashMap,
    ops::{Deref, DerefMut},
};
use trefoil_ir::{
    Bindings, Builder, Function, Inst, Op, Rewrite, Rewriter, Scalar, Type, Unary, Value, Values,
};
use trefoil_passes::{Jam, Weave};

/// What a kernel is made from.
pub struct Source<'a> {
    pub nest: &'a Function,
    pub axes: usize,
    pub order: Order,
    pub reduction: &'a Reduction,
    pub core: &'a Body,
    pub frame: &'a Body,
    pub histograms: &'a [Histogram],
}

/// The kernel takes the nest's arguments, the [`Layout`], an array of `u64` for its output, and one for scratch.
pub fn kernel(source: &Source, schedule: Schedule) -> (Function, Reports) {
    let mut e = Emitter::new(source, schedule.threads);
    let is_stopped = e.reports.is_stopped(&mut e.rewriter.new);
    let runs = e.unary(Unary::Not, is_stopped);
    e.when(runs, |e| {
        let histograms: Vec<Histogram> = schedule.copied(source.histograms).collect();
        e.with_private(&histograms, schedule.copy_bytes, |e| {
            let output = Output::new(e, source.reduction, schedule.stores_terms);
            match schedule.mapping {
                Mapping::Flat(patch) => flat::run(e, source, patch, schedule.persists, &output),
                Mapping::Staged(tiling) => staged::run(e, source.core, tiling, &output),
                Mapping::Team => team::run(e, source.core, &output),
                Mapping::Sweep => return sweep::run(e, source.core, &output),
            }
            output.finish(e);
        });
    });
    let mut function = e.rewriter.new.finish(&[]);
    function.overlapping = source.nest.overlapping;
    (function, e.reports)
}

/// A kernel being written. Iterations that it copies lose what the thread form does not have.
pub struct Emitter<'a> {
    rewriter: Rewriter<'a>,
    reports: Reports,
    threads: u32,
    group: Value,
    thread: Value,
    /// The nest's own.
    params: Vec<Value>,
    layout: Layout<Value, Value>,
    order: Order,
    output: Value,
    scratch: Value,
    /// Of the iteration being copied.
    position: Value,
    escape: Option<Escape>,
    fault: Option<Fault>,
    /// How many checks have been written that note their fault.
    checks: usize,
    mailbox: Option<Value>,
    locals: locals::Locals,
    /// The group's copies of histograms, by the original.
    copies: HashMap<Value, Value>,
}

/// One iteration, as a kernel finds it.
#[derive(Clone)]
struct Point {
    /// Each is a `u64`.
    indices: Vec<Value>,
    position: Value,
}

impl<'a> Emitter<'a> {
    fn new(source: &Source<'a>, threads: u32) -> Self {
        let nest = source.nest;
        let (mut b, reports) = Reports::begin(&nest.name, &nest.loc);
        let [group, thread] = [0, 1].map(|at| b.params()[at]);
        let declare = |(&param, &mutable): (&Value, &bool)| b.param(nest.ty(param), mutable);
        let params = nest.params().iter().zip(&nest.mutable).map(declare).collect();
        let mut named = |name: &str, ty: Type| {
            let param = b.param(ty, ty.is_array());
            b.set_name(param, name);
            param
        };
        let layout = Layout::blank(source.axes).map(|name, number| named(name, number.ty().into()));
        let [output, scratch] = ["output", "scratch"].map(|name| named(name, Type::Array(Scalar::U64)));
        Self {
            rewriter: Rewriter::into_builder(nest, b),
            reports,
            threads,
            group,
            thread,
            params,
            layout,
            order: source.order,
            output,
            scratch,
            position: group,
            escape: None,
            fault: None,
            checks: 0,
            mailbox: None,
            locals: locals::Locals::default(),
            copies: HashMap::new(),
        }
    }

    /// The thread's number in the whole launch.
    fn worker(&mut self) -> Value {
        self.mul_add(self.group, u64::from(self.threads), self.thread)
    }

    /// The iteration that lies so far from the start of each axis.
    fn point(&mut self, offsets: &[Value]) -> Point {
        let (mut indices, mut digits) = (Vec::new(), Vec::new());
        for (axis, &offset) in self.layout.axes.clone().iter().zip(offsets) {
            let wide = self.wide(offset);
            indices.push(self.add(axis.start, wide));
            digits.push((axis.count, offset));
        }
        self.order.arrange(&mut digits);
        let mut position = self.literal(0u32);
        for (count, offset) in digits {
            position = self.mul_add(position, count, offset);
        }
        Point { indices, position }
    }

    /// The iteration that comes after so many, in the layout's order.
    fn nth_point(&mut self, number: Value) -> Point {
        let counts: Vec<Value> = self.layout.axes.iter().map(|axis| axis.count).collect();
        let offsets = self.digits(number, &counts);
        self.point(&offsets)
    }

    fn arguments(&self, point: &Point) -> Vec<Value> {
        [&self.params[..], &point.indices].concat()
    }

    /// Copies of an iteration, of which nothing has run yet.
    fn jam(&mut self, body: &'a Body, points: &[Point]) -> Jam<'a> {
        let mut jam = Jam::new(&body.serial, &Bindings::default(), points.len());
        jam.each(self, |e, copy| {
            let arguments = e.arguments(&points[copy]);
            e.rewriter.bind_all(body.serial.params(), &arguments);
        });
        jam
    }

    /// Runs several iterations, an instruction of each in turn, and gives the terms of each. Their loads then come
    /// together, where they can be shared, merged and in flight at once.
    fn iterate_together(&mut self, body: &'a Body, points: &[Point]) -> Vec<Values> {
        let arguments: Vec<Values> = points.iter().map(|point| self.arguments(point).into()).collect();
        let weave = Weave { shared: &body.patch.shared_loops, is_fine: true };
        Jam::new(&body.serial, &Bindings::default(), points.len()).splice(
            self,
            body.serial.body,
            &arguments,
            weave,
        )
    }

    /// Runs one iteration, and gives its terms.
    fn iterate(&mut self, body: &'a Body, point: &Point) -> Values {
        self.position = point.position;
        self.place_locals(body);
        self.splice_function(&body.serial, &self.arguments(point))
    }
}

impl<'a> Rewrite<'a> for Emitter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        self.rewriter.imitate(inst);
        match data.op {
            Op::Check(..) => self.lower_check(inst),
            Op::Print(_) => self.lower_print(inst),
            Op::Alloc(_) => self.lower_alloc(inst),
            Op::Len => self.lower_len(inst),
            Op::Parallel(_) if Reduction::of(old, data).is_ordered() => sweep::alone(self, inst),
            Op::Parallel(_) => serialize(self, inst),
            Op::Accumulate(op) if self.accumulate_in_copy(inst, op) => {}
            _ if data.op.is_access() => self.lower_access(inst),
            _ => self.copy(inst),
        }
    }
}

impl Arithmetic for Emitter<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.rewriter.new
    }
}

impl Deref for Emitter<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.rewriter.new
    }
}

impl DerefMut for Emitter<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.rewriter.new
    }
}
