//! The frame of all loops, and the sequential ones.

use super::{
    Access, Action, Body, Carry, Kind, Loop, Route, Sum,
    faults::Fault,
    lower::{Lowering, Resource, Scope, choose},
    recurrences::has_slow_recurrence,
    routes::Routes,
    tasks::{keep_their_own_order, needs_solo},
};
use crate::logic::{Number, leaves};
use trefoil_ir::{Binary, Compare, Inst, Op, Scalar, Value};
use trefoil_netlist::Wire;
use trefoil_passes::analysis::Range;

/// A loop to make.
pub struct Head<'g> {
    pub kind: Kind,
    pub is_parallel: bool,
    /// A loop without bounds runs at least once. A sweep has some.
    pub bounds: Option<[Number<'g>; 2]>,
    /// Whether it stands for one of the IR's, and is not a part of that which Trefoil has made up.
    pub is_users: bool,
    /// Whether an iteration may end the loop, by a fault or by leaving it, so that later ones must have no effect.
    pub is_strict: bool,
}

/// What an iteration leaves.
#[derive(Default)]
pub struct Ending<'g> {
    /// Unless this holds, the loop stops early.
    pub again: Option<Wire<'g>>,
    pub results: Vec<Number<'g>>,
    pub sums: Vec<Sum<'g>>,
}

/// A body that has ended, as the one around it sees it.
pub struct Closed<'g> {
    pub body: Body<'g>,
    pub outputs: Vec<Wire<'g>>,
    pub results: Vec<Number<'g>>,
    pub fault: Fault<'g>,
    pub uses: Vec<(Resource, bool)>,
}

impl<'g> Lowering<'_, 'g> {
    pub fn sequential(&mut self, inst: Inst) -> Vec<Number<'g>> {
        let (f, data) = (self.f, &self.f[inst]);
        let (region, counters) = (data.regions[0], usize::from(data.op == Op::For));
        let bounds = (counters == 1).then(|| [0, 1].map(|at| self.number(data.operands[at])));
        let (initial, has_threads) = (self.numbers(&data.operands[2 * counters..]), self.routes.is_some());
        let is_solo = !has_threads
            && (f.contains(region, |op| matches!(op, Op::Parallel(_) | Op::Alloc(_)))
                || needs_solo(f, region));
        let lower = |this: &mut Self| {
            let kind = match bounds {
                _ if is_solo => Kind::Solo,
                _ if f.runs_every_trip(data) && !(has_threads && this.keeps_waiting(inst)) => Kind::Sweep,
                // With nothing else to do, it pays to guess that the loop goes on.
                _ if !has_threads && !this.keeps_waiting(inst) => Kind::Sweep,
                _ => {
                    let is_shared = |bound: &Number| {
                        this.sources.depth(bound.wire)
                            <= this.routes.as_ref().map_or(0, |routes| routes.depth)
                    };
                    Kind::Ring {
                        has_threads,
                        is_uniform: f.runs_every_trip(data) && bounds.iter().flatten().all(is_shared),
                    }
                }
            };
            let is_strict = !f.runs_every_trip(data)
                || f.contains(region, |op| matches!(op, Op::Check(..) | Op::Start(_)));
            let endless = || [0, u64::MAX].map(|bound| this.int(Scalar::U64, bound.into()));
            let bounds = bounds.or((kind == Kind::Sweep).then(endless));
            this.repeat(
                Head { kind, is_parallel: false, bounds, is_users: true, is_strict },
                |this, index| {
                    let params = &f[region].params[counters..];
                    let shapes: Vec<_> = params
                        .iter()
                        .flat_map(|&param| {
                            this.shape(f.ty(param)).into_iter().map(move |shape| (param, shape))
                        })
                        .collect();
                    let carry = |((param, (ty, range)), &initial): ((Value, _), &Number<'g>)| {
                        let (previous, current) = this.carried(initial, ty, range);
                        f[param].name.iter().for_each(|name| this.name(previous, name));
                        (previous, current)
                    };
                    let (previous, current): (Vec<_>, Vec<_>) =
                        shapes.into_iter().zip(&initial).map(carry).unzip();
                    let arguments = [vec![vec![index]; counters], this.data(params, current)].concat();
                    let yields = this.region(region, arguments).concat();
                    previous
                        .into_iter()
                        .zip(&yields[1..])
                        .for_each(|(previous, next)| this.carry(previous, next.wire));
                    Ending { again: Some(yields[0].wire), results: yields[1..].to_vec(), sums: Vec::new() }
                },
            )
        };
        let results = if is_solo { lower(self) } else { self.pipelined(inst, lower) };
        choose(self.has_trips(bounds), results, initial)
    }

    /// Whether an iteration is likely to wait for the one before, so that other outer items should fill the time.
    fn keeps_waiting(&self, inst: Inst) -> bool {
        let (f, region) = (self.f, self.f[inst].regions[0]);
        let is_ordered = |inner: Inst| match f[inner].op {
            Op::Load(_) | Op::Store | Op::Accumulate(_) => self.is_coherent(inner),
            ref op => op.is_loop() || matches!(op, Op::Print(_)),
        };
        f.walk(region).any(is_ordered) || has_slow_recurrence(f, inst)
    }

    /// Lowers the outermost loop of a pipelined nest between two syncs, or else just lowers a loop.
    pub fn pipelined<T>(&mut self, inst: Inst, lower: impl FnOnce(&mut Self) -> T) -> T {
        if self.routes.is_some() {
            return lower(self);
        }
        let touches_memory = self.f.contains(self.f[inst].regions[0], |op| {
            op.is_access() || matches!(op, Op::Alloc(_) | Op::Start(_))
        });
        if touches_memory {
            self.sync();
        }
        let before = self.scope().body.steps.len().checked_sub(1);
        self.routes = Some(Routes::new(self, inst));
        let lowered = lower(self);
        self.routes = None;
        self.scope().body.steps.last_mut().expect("a loop is a step").after.extend(before);
        if touches_memory {
            self.sync();
        }
        lowered
    }

    pub fn has_trips(&self, bounds: Option<[Number<'g>; 2]>) -> Wire<'g> {
        bounds.map_or(self.graph.truth(true), |[start, end]| self.calculator.compare(Compare::Lt, start, end))
    }

    /// A source for a carry, and the value that it stands for from the second iteration on.
    pub fn carried(&mut self, initial: Number<'g>, ty: Scalar, range: Range) -> (Wire<'g>, Number<'g>) {
        let (source, previous) = self.unknown(ty, range);
        (source, initial.or_else(self.scope().is_first, previous))
    }

    pub fn carry(&mut self, previous: Wire<'g>, next: Wire<'g>) {
        self.scope().body.carries.push(Carry { previous, next: next.resize(previous.width()) });
    }

    /// Makes a loop of what `iteration` does with the index. It gives the last results and then the sums, which are
    /// unspecified if there was no trip.
    pub fn repeat(
        &mut self,
        head: Head<'g>,
        iteration: impl FnOnce(&mut Self, Number<'g>) -> Ending<'g>,
    ) -> Vec<Number<'g>> {
        let (Head { kind, is_parallel, bounds, .. }, loc, calculator) =
            (&head, self.loc.clone(), self.calculator);
        let (path, loops) =
            (self.enable() & self.has_trips(*bounds), self.scope().loops + u32::from(head.is_users));
        let [start, end] = bounds.unwrap_or([self.int(Scalar::U64, 0); 2]);
        let is_last =
            |index| calculator.compare(Compare::Eq, index, calculator.binary_int(Binary::Sub, end, 1));

        self.scopes.push(Scope::new(path, path, *kind == Kind::Sweep, loops));
        let range = Range { low: start.range.low, high: start.range.low.max(end.range.high - 1) };
        let ((index, number), is_first, mark) =
            (self.unknown(start.ty, range), self.source(1), self.source(1));
        self.scope().is_first = is_first;
        let (ending, goes_on) = if *kind == Kind::Sweep {
            self.sweep_trip(head.is_strict, |this| iteration(this, number))
        } else {
            let ending = iteration(self, number);
            let goes_on = ending.again.into_iter().chain(bounds.map(|_| !is_last(number)));
            (ending, path & self.graph.all(goes_on))
        };
        // A later trip may be waiting for an item already, and the loop cannot end before that does.
        if *kind != Kind::Solo && self.scope().users.contains_key(&Resource::Console) {
            self.abort();
        }
        let again = goes_on & !self.scope().fault.happened;
        let (next_index, inputs) = match kind {
            Kind::Sweep => (index.resize(0), vec![start.wire, !path | is_last(start), end.wire - 2]),
            _ => (index + u128::from(bounds.is_some()), vec![start.wire]),
        };
        let inputs = (0..)
            .zip(inputs)
            .map(|(at, input)| input.resize(if at == 1 { 1 } else { index.width() }))
            .collect();

        let Closed { body, mut outputs, mut results, fault, uses } =
            self.close(&ending.results, !is_parallel && *kind != Kind::Solo);
        for sum in &ending.sums {
            let (source, total) = self.unknown(sum.ty, Range::of_type(sum.ty));
            outputs.push(source);
            results.push(total);
        }
        let (next_index, fault_results) = (next_index.resize(index.width()), fault.wires().len());
        let nest = Loop {
            kind: *kind,
            is_parallel: *is_parallel,
            body,
            index,
            is_first,
            mark,
            again,
            next_index,
            fault_results,
            sums: ending.sums,
        };
        self.loc = loc;
        self.step(Action::Loop(Box::new(nest)), inputs, outputs, &uses);
        self.raise(&fault);
        results
    }

    /// A sweep starts trips before it knows how earlier ones end, and so must pass on the fault or the results of the
    /// one that ends it. This also gives whether no trip has left the loop so far.
    fn sweep_trip(
        &mut self,
        is_strict: bool,
        trip: impl FnOnce(&mut Self) -> Ending<'g>,
    ) -> (Ending<'g>, Wire<'g>) {
        let (faulted, left, is_first) =
            (self.source(1), self.source(is_strict.into()), self.scope().is_first);
        let (has_faulted, has_left) = (faulted & !is_first, left.resize(1) & !is_first);
        if is_strict {
            self.scope().is_surplus = has_faulted | has_left;
        }
        let mut ending = trip(self);
        let ends = ending.again.map_or(self.graph.truth(false), |again| !again);
        let has_left = if ends.value() == Some(0) { ends } else { has_left };
        if is_strict {
            self.name(left, "leaving");
            self.carry(left, has_left | ends);
        }
        for result in ending.results.iter_mut().filter(|_| ends.value() != Some(0)) {
            let (previous, final_result) = self.unknown(result.ty, result.range);
            *result = final_result.or_else(has_left, *result);
            self.carry(previous, result.wire);
        }

        let Fault { happened, words } = self.scope().fault.clone();
        let own = Fault { happened: happened & !has_left, words };
        if own.happened.value() == Some(0) {
            self.carry(faulted, own.happened);
        } else {
            let keep =
                |&word: &Wire<'g>| if word.value().is_some() { word } else { self.source(word.width()) };
            let earlier = Fault { happened: has_faulted, words: own.words.iter().map(keep).collect() };
            self.scope().fault = earlier.or(&own);
            self.name(faulted, "fault");
            let pairs = [faulted].into_iter().chain(earlier.words).zip(self.scope().fault.wires());
            pairs
                .filter(|(previous, _)| previous.value().is_none())
                .for_each(|(previous, next)| self.carry(previous, next));
        }
        (ending, !(has_left | ends))
    }

    /// Ends the current body. If its iterations keep their order, so do their uses of each resource.
    pub fn close(&mut self, results: &[Number<'g>], keeps_order: bool) -> Closed<'g> {
        self.issue_stores();
        let Scope { mut body, fault, users, .. } = self.scopes.pop().expect("a body is open");
        for (&resource, users) in users.iter().filter(|(_, users)| keeps_order && users.writer.is_some()) {
            // A stream of stores keeps its order by itself, and no load sees it.
            if !keep_their_own_order(&body, &users.steps)
                && !matches!(
                    body.steps[users.steps[users.steps.len() - 1]].action,
                    Action::Access(Access { route: Route::Streamed(_), .. })
                )
            {
                let name = match resource {
                    Resource::Arrays(class) => format!("accesses to `{}`", self.array_name(class)),
                    Resource::Console => "prints, tasks or channels".into(),
                };
                body.exclusive.push((users.steps.clone(), name));
            }
        }
        let mut outputs = Vec::new();
        let mut export = |wire: Wire<'g>| {
            let is_computed = !leaves(wire).is_empty();
            body.results.push(wire.resize(if is_computed { wire.width() } else { 0 }));
            outputs.push(self.source(if is_computed { wire.width() } else { 0 }));
            if is_computed { outputs[outputs.len() - 1] } else { wire }
        };
        let fault = Fault::from_wires(&fault.wires().into_iter().map(&mut export).collect::<Vec<_>>());
        let results = results
            .iter()
            .map(|result| Number::within(result.ty, export(result.wire), result.range))
            .collect();
        let uses = users.iter().map(|(&resource, users)| (resource, users.writer.is_some())).collect();
        Closed { body, outputs, results, fault, uses }
    }
}
