//! Branches, sequential loops, calls, checks and prints.

use super::{Axis, Generator, Index, ranges::Span};
use trefoil_ir::{
    Binary, Builder, Compare, FaultKind, Loc, Op, Region, Rewrite, Rewriter, Scalar, Template, Type, Value,
    Values,
};

impl Generator {
    /// An `If` without an `else` or results.
    pub(super) fn when(&mut self, condition: Value, build: impl FnOnce(&mut Self)) {
        let then = self.region(&[], |g, _| {
            build(g);
            Vec::new()
        });
        let otherwise = self.region(&[], |_, _| Vec::new());
        self.b.push(Op::If, &[condition], &[then, otherwise]);
    }

    pub(super) fn branch(&mut self) -> Option<()> {
        let condition = self.may_nest().then(|| self.condition())?;
        let types = self.any_types(0, 2);
        let arms = [usize::from(types.is_empty()), 0].map(|least| {
            self.region(&[], |g, _| {
                g.statements(least, least + 1);
                g.results(&types)
            })
        });
        let results = self.b.push(Op::If, &[condition], &arms);
        self.offer(&results);
        Some(())
    }

    /// A `For`. `body` turns the axis and the carried values into `again` and the next ones.
    pub(super) fn for_over(
        &mut self,
        span: &Span,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &Axis, &[Value]) -> (Value, Vec<Value>),
    ) -> Values {
        let types = self.b.types(&[&span.bounds[..1], initial].concat());
        let region = self.region(&types, |g, params| {
            let axis = span.axis(params[0], false);
            g.scope.axes.push(axis.clone());
            let (again, next) = body(g, &axis, &params[1..]);
            [vec![again], next].concat()
        });
        self.b.push(Op::For, &[&span.bounds, initial].concat(), &[region])
    }

    /// The most iterations for a sequential loop. Outside parallel loops it leaves some for them.
    pub(super) fn sequential_limit(&mut self) -> i128 {
        let limit = if self.parallel_depth() == 0 { self.dice.pick(&[3, 5, 5, 300]) } else { 70 };
        self.spare_trips().min(limit)
    }

    fn initial_values(&mut self) -> Vec<Value> {
        let types = self.any_types(0, 3).into_iter();
        let initial = |ty| match self.any_axis() {
            Some(axis) if self.dice.percent(20) => axis.index,
            _ if self.dice.percent(50) => self.uniform(ty),
            _ => self.operand(ty),
        };
        types.map(initial).collect()
    }

    /// The statements of a loop, and the next values of those that it carries.
    fn loop_body(&mut self, carried: &[Value]) -> Vec<Value> {
        self.statements(usize::from(carried.is_empty()), 2);
        let mut next: Vec<Value> = carried.iter().map(|&value| self.successor(value, carried)).collect();
        self.settle(&mut next);
        next
    }

    fn successor(&mut self, value: Value, carried: &[Value]) -> Value {
        let ty = self.b.scalar(value);
        let step = match self.dice.below(10) {
            0 => {
                let other = self.dice.pick(carried);
                return self.convert(ty, other);
            }
            1 => return self.value(ty),
            2..=4 => return self.combined_with(value),
            5 => self.uniform(ty),
            _ => self.value(ty),
        };
        self.mix(value, step)
    }

    fn keeps_going(&mut self) -> Value {
        if self.dice.percent(30) { self.condition() } else { self.mostly_true(8) }
    }

    pub(super) fn counted_loop(&mut self) -> Option<()> {
        let limit = self.may_nest().then(|| self.sequential_limit())?;
        let (span, initial) = (self.span(limit), self.initial_values());
        let results = self.for_over(&span, &initial, |g, _, carried| {
            let next = g.loop_body(carried);
            let stops_early = g.allows("early stops") && g.dice.percent(35);
            (if stops_early { g.keeps_going() } else { g.b.literal(true) }, next)
        });
        self.offer(&results);
        Some(())
    }

    /// A `Loop` that counts by itself, in steps of one or more, and may stop sooner.
    pub(super) fn open_loop(&mut self) -> Option<()> {
        let limit = self.may_nest().then(|| self.sequential_limit())?;
        let count = self.size(limit - 1) + 1;
        let ty = self.counter_type(count.most + 3);
        let end = if self.dice.percent(50) { self.slot(&count) + 1 } else { count.clone() };
        let end = end.emit(&mut self.b, ty);
        let initial = [vec![self.b.int(ty, 0)], self.initial_values()].concat();
        let region = self.region(&self.b.types(&initial), |g, params| {
            let ordinal = Index::within(params[0], 0, count.most - 1);
            g.scope.axes.push(Axis { index: params[0], ordinal, count, is_parallel: false });
            let next = g.loop_body(&params[1..]);
            let counter = g.b.binary_int(Binary::Add, params[0], g.dice.pick(&[1, 1, 1, 2, 3]));
            let mut again = g.b.compare(Compare::Lt, counter, end);
            if g.dice.percent(60) {
                again = g.logic(Binary::And, again, Self::keeps_going);
            }
            [vec![again, counter], next].concat()
        });
        let results = self.b.push(Op::Loop, &initial, &[region]);
        self.offer(&results);
        Some(())
    }

    /// Makes a function, and calls it once or twice.
    pub(super) fn call(&mut self) -> Option<()> {
        let params = self.may_nest().then(|| self.any_types(0, 2))?;
        let results = self.any_types(0, 2);
        let types = |scalars: &[Scalar]| scalars.iter().map(|&ty| Type::Scalar(ty)).collect::<Vec<_>>();
        let region = self.region(&types(&params), |g, params| {
            g.scope.variables.clear();
            g.scope.reductions.clear();
            g.scope.labels.clear();
            g.offer(params);
            g.statements(1, 2);
            g.results(&results)
        });
        let captured = self.outline(region);
        let callee = self.module.functions.keys().next_back().expect("it was just added");
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            let arguments: Vec<Value> = params.iter().map(|&ty| self.operand(ty)).collect();
            let returned = self.b.call(callee, &[arguments, captured.clone()].concat(), &types(&results));
            self.offer(&returned);
        }
        Some(())
    }

    /// Adds the region to the module as a function. Its parameters are the region's, and then the
    /// values from outside that it uses, which are returned.
    fn outline(&mut self, region: Region) -> Vec<Value> {
        let old = &*self.b;
        let is_outside = |&value: &Value| old.constant(value).is_none() && !old.is_defined_in(value, region);
        let mut captured: Vec<Value> = old.uses(region).filter(is_outside).collect();
        captured.sort_unstable();
        captured.dedup();
        let name = format!("helper{}", self.module.functions.len());
        let mut copy = Rewriter::into_builder(old, Builder::new(name, Loc::default()));
        let params: Vec<Value> =
            old[region].params.iter().map(|&param| copy.new.param(old.ty(param), false)).collect();
        for &value in &captured {
            let param = copy.new.param(old.ty(value), self.writable.contains(&value));
            copy.bind(value, param);
        }
        let results = copy.splice(region, &params);
        self.module.functions.push(copy.new.finish(&results));
        captured
    }

    /// A template and its values: the iteration's tag, other loop indices, and some data.
    fn message(&mut self, topic: &str) -> (Template, Vec<Value>) {
        let (parallel, sequential): (Vec<&Axis>, Vec<&Axis>) =
            self.scope.axes.iter().partition(|axis| axis.is_parallel);
        let tag = vec!["{}"; parallel.len()].join(" ");
        let tag = if parallel.is_empty() { tag } else { format!("[{tag}] ") };
        let mut values: Vec<Value> = parallel.iter().chain(&sequential).map(|axis| axis.index).collect();
        let types = self.any_types(0, 2);
        values.extend(types.into_iter().map(|ty| self.operand(ty)));
        let holes = " {}".repeat(values.len() - self.parallel_depth());
        let text = format!("{tag}{topic} {}:{holes}", self.b.inst_count());
        (Template::interleaved(&text.split("{}").collect::<Vec<_>>()), values)
    }

    pub(super) fn check(&mut self, condition: Value) {
        let (template, values) = self.message("check");
        self.b.check(FaultKind::Assertion, condition, template, &values);
    }

    /// `index < bound`, perhaps among other tests, where the bound is `slack` above the least that always holds.
    fn is_below_bound(&mut self, slack: i128) -> Value {
        let index = self.free_index();
        let bound = self.hidden_size((index.most + 1 + slack).max(0));
        let ty = self.counter_type(index.most.max(bound.most));
        let [index, bound] = [index, bound].map(|side| side.emit(&mut self.b, ty));
        let is_below = self.b.compare(Compare::Lt, index, bound);
        match self.dice.below(6) {
            0 | 1 => self.logic(Binary::And, is_below, |g| g.is_below_bound(0)),
            2 => self.logic(Binary::Or, is_below, Self::condition),
            _ => is_below,
        }
    }

    /// A check that holds, though only just, or one that fails only where it is not reached.
    pub(super) fn sure_check(&mut self) -> Option<()> {
        if self.dice.percent(60) {
            let holds = self.is_below_bound(0);
            self.check(holds);
        } else {
            let holds = self.is_below_bound(-1);
            self.when(holds, |g| g.check(holds));
        }
        Some(())
    }

    /// A check that fails in the last iterations, in scattered ones, or wherever it happens to.
    pub(super) fn doubtful_check(&mut self) {
        let trips = self.trips();
        let condition = match self.dice.below(5) {
            0 => self.condition(),
            1 => self.is_below_bound(-1),
            2 => self.is_below_bound(-trips / 2),
            _ => self.mostly_true((trips / 4).max(2)),
        };
        self.check(condition);
    }

    pub(super) fn print(&mut self) -> Option<()> {
        (self.trips() <= 300).then_some(())?;
        let (template, values) = self.message("line");
        self.b.print(template, &values);
        Some(())
    }
}
