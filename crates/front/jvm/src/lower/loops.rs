//! Loops. One that counts becomes a `For` or a `Parallel`, whose index analyses can bound.

use super::{
    Lowerer, Lowering,
    joins::{State, Target},
    number::Number,
    reached,
    value::{Origin, Val},
};
use crate::flow::{Counted, Loop, Step, Web};
use std::ops::Range;
use trefoil_ir::{Binary, Compare, Op, Region, Scalar, Type, Value};

/// How often a loop's body is lowered, while its references gain kinds.
const MAX_ROUNDS: usize = 12;

/// The iterations of a counted loop.
struct Trips {
    range: [Value; 2],
    /// The counter is `start + index * step`, or without these the index itself.
    progression: Option<[Value; 2]>,
    /// The counter at the end.
    last: Value,
    /// Whether the counter gets there without overflowing.
    is_finite: Value,
}

impl Lowerer<'_, '_> {
    pub(super) fn repeat(&mut self, header: usize, found: &Loop, next: Option<Target>) -> Lowering {
        let id = (self.frame().method.id.clone(), header);
        if let Some(counted) =
            found.counted.as_ref().filter(|_| found.is_parallel || !self.lessons.uncounted.contains(&id))
        {
            let (first_read, first_write, first_home) =
                (self.reads.len(), self.writes.len(), self.homes.next());
            let trips = self.trips(header, found, counted)?;
            let read = self.reads[first_read..].to_vec();
            let is_own = |written: &Origin| matches!(*written, Origin::Cell(cell) if cell >= first_home);
            let has_effects = !self.writes[first_write..].iter().all(is_own);
            if has_effects && found.is_parallel {
                return self.refuse(
                    "the bound of this parallel loop writes or prints",
                    "compute it before the loop",
                );
            }
            if let Some(trips) = &trips {
                self.count(header, found, counted, trips)?;
            }
            let changes_bound = |written: &Origin| {
                read.iter().any(|read| read == written || read.is_made() && written.is_made())
            };
            if has_effects || !found.is_parallel && self.writes[first_write..].iter().any(changes_bound) {
                self.lessons.uncounted.insert(id);
            }
            if trips.is_some() {
                return self.jump(counted.exit, next);
            }
        }
        let loc = self.frame().method.loc(self.frame().flow.blocks[header].instrs.start);
        let again = self.b.literal(true);
        let (body, _) = self.iterate(header, found, &[], &[again], |this, _| {
            this.block(header, Some(Target::Block(header)))
        })?;
        self.b.loc = loc;
        self.b.push(Op::Loop, &[], &[body]);
        Ok(())
    }

    /// Makes a loop's region, and an outline of the state before any iteration.
    fn iterate(
        &mut self,
        header: usize,
        found: &Loop,
        params: &[Type],
        yields: &[Value],
        lower: impl Fn(&mut Self, &[Value]) -> Lowering,
    ) -> Lowering<(Region, State)> {
        let loosened = |mut state: State| {
            let assigned = state.locals.iter_mut().filter(|(web, _)| found.assigned.contains(web));
            assigned.for_each(|(_, val)| *val = val.loosened());
            state
        };
        let (mut before, loc) = (self.state.clone(), self.b.loc.clone());
        let mut outline = loosened(before.clone());
        let edges_before: Vec<usize> = self.frame().joins.iter().map(|(_, join)| join.edges.len()).collect();
        for _ in 0..MAX_ROUNDS {
            let params = self.b.begin(params);
            self.state = self.read_state(outline.clone());
            let outer = found.is_parallel.then(|| (self.frame().homes.clone(), self.parallel_depth));
            if found.is_parallel {
                self.make_private(header, found);
            }
            self.open_join_before(header)?;
            self.open_loops += 1;
            reached(lower(self, &params))?;
            self.open_loops -= 1;
            let (_, mut join) = self.frame_mut().joins.pop().expect("it was pushed");
            let edges = self.end_join(&mut join);
            let region = self.b.end(yields);
            if let Some(outer) = outer {
                (self.frame_mut().homes, self.parallel_depth) = outer;
            }

            let widened = edges.into_iter().fold(outline.clone(), |widened, mut edge| {
                edge.stack.clear();
                edge.cells.retain(|cell, _| outline.cells.contains_key(cell));
                widened.or(&loosened(edge))
            });
            if found.is_parallel && self.open_starts(&mut before, &widened)? {
                outline = loosened(before.clone());
            } else if widened == outline {
                return Ok((region, outline));
            } else {
                outline = widened;
            }
            self.frame_mut()
                .joins
                .iter_mut()
                .zip(&edges_before)
                .for_each(|((_, join), &count)| join.edges.truncate(count));
        }
        self.b.loc = loc;
        self.refuse(
            "a variable in this loop holds ever more objects: a growing string or list, a long walk through linked \
             objects, or a new array of arrays from the iteration before",
            "keep the data in arrays that are made before the loop",
        )
    }

    /// A reduction may start from a known object, such as `Vec.ZERO`, and go on with new ones. It is of their fields,
    /// so this takes such starts apart. Returns whether there were any.
    fn open_starts(&mut self, before: &mut State, later: &State) -> Lowering<bool> {
        let changes = |(web, val): (&Web, &Val)| {
            let later = later.locals.get(web).filter(|later| *later != val && self.opens(val, later))?;
            Some((*web, later))
        };
        let starts: Vec<_> = before.locals.iter().filter_map(changes).collect();
        for &(web, later) in &starts {
            self.state = before.clone();
            let opened = self.opened(&before.locals[&web], later)?;
            self.assign(web, opened)?;
            before.clone_from(&self.state);
        }
        Ok(!starts.is_empty())
    }

    /// Gives the variables that an iteration does not inherit, and the counter, homes inside the current region.
    fn make_private(&mut self, header: usize, found: &Loop) {
        self.parallel_depth = self.depth();
        let (flow, counter) =
            (self.frame().flow.clone(), found.counted.as_ref().map(|counted| counted.counter));
        for &web in
            found.assigned.iter().filter(|&&web| Some(web) == counter || !flow.webs.is_live(web, header))
        {
            let name = self.homes.name(self.frame().homes[web]);
            self.frame_mut().homes[web] = self.homes.add(self.parallel_depth, name);
        }
    }

    fn count(&mut self, header: usize, found: &Loop, counted: &Counted, trips: &Trips) -> Lowering {
        let (loc, at) = (self.b.loc.clone(), self.frame().at);
        let again = Vec::from_iter((!found.is_parallel).then(|| self.b.literal(true)));
        let index = self.b.ty(trips.range[0]);
        let (body, outline) = self.iterate(header, found, &[index], &again, |this, params| {
            this.locate(at);
            let counter = match trips.progression {
                Some([start, step]) => this.compute([start, step, params[0]], |[start, step, index]| {
                    start + index.cast(start.ty()) * step
                }),
                None => params[0],
            };
            let counter = this.cast(counted.ty, counter);
            this.assign(counted.counter, Val::Leaf(counter))?;
            this.jump(counted.body, Some(Target::Block(header)))
        })?;
        self.frame_mut().at = at;
        self.b.loc = loc;
        self.b.push(
            if found.is_parallel { Op::Parallel(Vec::new()) } else { Op::For },
            &trips.range,
            &[body],
        );
        self.state = self.read_state(outline);
        let text = "the counter of this loop overflows or never gets to its bound, which is not supported in and of \
                    parallel loops; count with a `long`";
        self.require(trips.is_finite, text)?;
        if found.is_parallel {
            let last = self.cast(counted.ty, trips.last);
            self.assign(counted.counter, Val::Leaf(last))?;
        }
        Ok(())
    }

    /// Runs instructions that leave a number.
    fn evaluate(&mut self, instrs: Range<usize>) -> Lowering<Value> {
        if instrs.is_empty() {
            return Ok(self.b.literal(0i32));
        }
        self.run(instrs)?;
        let value = self.pop_leaf()?;
        Ok(self.promote(value))
    }

    /// The iterations, unless the loop is better left as it is written.
    fn trips(&mut self, header: usize, found: &Loop, counted: &Counted) -> Lowering<Option<Trips>> {
        // A search would carry its counter beside the index, which only pays if that saves checks.
        let is_bare_search = counted.is_search && !counted.may_index;
        if !found.is_parallel && (is_bare_search || matches!(counted.step, Step::Computed(..))) {
            return Ok(None);
        }
        let bound = self.evaluate(counted.bound.clone())?;
        let ty = self.b.scalar(bound);
        let step = match counted.step.clone() {
            Step::Constant(step) => self.b.int(ty, step.into()),
            Step::Computed(op, instrs) => {
                let (zero, amount) = (self.b.int(ty, 0), self.evaluate(instrs)?);
                let amount = self.cast(ty, amount);
                self.binary(op, zero, amount)
            }
        };
        self.locate(self.frame().flow.blocks[header].instrs.end - 1);
        let start = self.local(counted.counter)?;
        let start = self.as_leaf(&start)?;
        if !ty.is_int() || self.b.scalar(start).is_float() {
            return self.malformed("a loop counts with something other than integers");
        }
        let start = self.cast(ty, start);
        let is_plain = counted.op == Compare::Lt && self.b.int_constant(step) == Some(1) && counted.ty == ty;
        if is_plain {
            let (last, is_finite) = (self.binary(Binary::Max, start, bound), self.b.literal(true));
            return Ok(Some(Trips { range: [start, bound], progression: None, last, is_finite }));
        }

        let [first, end, last, is_finite] =
            self.compute_all([start, bound, step], |numbers| stepped(counted, numbers));
        let is_unit = self.b.int_constant(step) == Some(1) && ty == Scalar::I32;
        let trips =
            Trips { range: [first, end], progression: (!is_unit).then_some([start, step]), last, is_finite };
        // Java lets a counter wrap around. A counted loop reports that instead, so it must be worth it.
        Ok(match self.b.int_constant(is_finite) {
            _ if found.is_parallel => Some(trips),
            Some(is_finite) => (is_finite != 0).then_some(trips),
            None => (self.parallel_depth > 0 && counted.may_index).then_some(trips),
        })
    }
}

/// The range of indices, the last value of the counter, and whether it gets there, for any comparison and step.
fn stepped<'a>(counted: &Counted, [start, bound, step]: [Number<'a>; 3]) -> [Number<'a>; 4] {
    let (rises, is_inclusive) =
        (matches!(counted.op, Compare::Lt | Compare::Le), matches!(counted.op, Compare::Le | Compare::Ge));
    let (ty, enters) = (start.ty(), start.compare(counted.op, bound));
    let (low, high, stride) = if rises { (start, bound, step) } else { (bound, start, -step) };
    let [first, end, count] = if ty == Scalar::I32 {
        let [low, past, stride] = [
            low.cast(Scalar::I64),
            high.cast(Scalar::I64) + i64::from(is_inclusive),
            stride.cast(Scalar::I64),
        ];
        let count = (past - low + (stride - 1)) / stride;
        let [first, end] = if step.constant() == Some(1) { [low, past] } else { [low.like(0), count] };
        [first, end, count.max(0)]
    } else {
        let distance = (high - low).cast(Scalar::U64) - i64::from(!is_inclusive);
        let count = enters.select(distance / stride.cast(Scalar::U64) + 1, 0);
        [count.like(0), count, count]
    };
    let count = if step.constant().is_some() { count } else { enters.select(count, 0) };
    let end = if step.constant().is_some() { end } else { (enters & stride.gt(0)).select(end, first) };
    let last = start + count.cast(ty) * step;

    // The first test is enough in all but odd programs, and a guard can make it.
    let (within, limit) =
        if rises { (Compare::Le, counted.ty.max_int()) } else { (Compare::Ge, counted.ty.min_int()) };
    let room = start.like(limit) - step;
    let nearest = if is_inclusive { room } else { room + if rises { 1 } else { -1 } };
    let is_finite = stride.gt(0) & (bound.compare(within, nearest) | (last - step).compare(within, room));
    [first, end, last, is_finite | !enters]
}
