//! Parallel loops and their reducers.

use super::{Axis, Generator, data::Flavour, ranges::Span, views::View};
use trefoil_ir::{Binary, Compare, Op, Reducer, Scalar, Value, Values};

const MAX_PARALLEL_DEPTH: usize = 3;

impl Generator {
    pub(super) fn may_go_parallel(&self) -> bool {
        self.may_nest() && self.parallel_depth() < MAX_PARALLEL_DEPTH
    }

    pub(super) fn parallel_statement(&mut self) -> Option<()> {
        self.may_go_parallel().then_some(())?;
        self.one_of(
            "parallel",
            (),
            &[
                (8, |g, ()| g.map_loop()),
                (6, |g, ()| g.reducing_loop()),
                (3, |g, ()| g.inferred_reduction()),
                (3, |g, ()| g.nest()),
                (4, |g, ()| g.long_loop()),
                (3, |g, ()| g.flat_loop()),
                (2, |g, ()| g.sweep()),
                (4, |g, ()| g.rival_faults()),
                (3, |g, ()| g.matrix_product()),
                (2, |g, ()| g.stencil()),
                (2, |g, ()| g.histogram_loop()),
                (5, |g, ()| g.chain_of_loops()),
            ],
        );
        Some(())
    }

    /// A `Parallel`. `body` gets the axis and the iteration's slot of `target`, and gives the terms.
    pub(super) fn parallel_over(
        &mut self,
        span: &Span,
        target: Option<&View>,
        (reducers, initial): (&[Reducer], &[Value]),
        body: impl FnOnce(&mut Self, &Axis, Option<View>) -> Vec<Value>,
    ) -> Values {
        let region = self.region(&[self.b.ty(span.bounds[0])], |g, params| {
            let axis = span.axis(params[0], true);
            let part = g.enter_parallel(axis.clone(), target);
            body(g, &axis, part)
        });
        self.b.push(Op::Parallel(reducers.into()), &[&span.bounds, initial].concat(), &[region])
    }

    /// A `Parallel` without reducers.
    pub(super) fn for_each(&mut self, span: &Span, body: impl FnOnce(&mut Self, &Axis)) {
        self.parallel_over(span, None, (&[], &[]), |g, axis, _| {
            body(g, axis);
            Vec::new()
        });
    }

    /// A range that takes all the iterations there are to spare, or leaves some for inner loops.
    pub(super) fn parallel_span(&mut self) -> Span {
        let spare = self.spare_trips();
        let limit = self.dice.pick(&[spare, spare, (spare / 9).max(2), spare.isqrt() + 1]);
        self.span(limit)
    }

    fn map_loop(&mut self) -> Option<()> {
        let span = self.parallel_span();
        self.for_each(&span, |g, _| {
            g.statements(0, 3);
            g.store();
        });
        Some(())
    }

    fn histogram_loop(&mut self) -> Option<()> {
        let span = self.span(self.spare_trips());
        self.for_each(&span, |g, _| {
            g.shared_update();
            g.statements(0, 1);
        });
        Some(())
    }

    /// Two parallel loops with nothing between them.
    fn nest(&mut self) -> Option<()> {
        (self.parallel_depth() + 2 <= MAX_PARALLEL_DEPTH).then_some(())?;
        let outer = self.span(self.spare_trips().isqrt() + 1);
        self.for_each(&outer, |g, _| {
            g.map_loop();
        });
        Some(())
    }

    fn reducing_loop(&mut self) -> Option<()> {
        let span = if self.dice.percent(50) { self.span(self.spare_trips()) } else { self.parallel_span() };
        self.reduce_over(&span, |g, _| g.statements(0, 1));
        Some(())
    }

    /// A `Parallel` with or without reducers, which take up what `body` offers.
    pub(super) fn loop_over(&mut self, span: &Span, body: impl FnOnce(&mut Self, &Axis)) {
        if self.dice.percent(50) { self.for_each(span, body) } else { self.reduce_over(span, body) }
    }

    fn reduce_over(&mut self, span: &Span, body: impl FnOnce(&mut Self, &Axis)) {
        let (mut reducers, mut initial) = (Vec::new(), Vec::new());
        for ty in self.any_types(1, 3) {
            if ty != Scalar::Bool && self.dice.percent(25) {
                let payloads = self.dice.below(3);
                reducers.push(Reducer::Best { beats: self.ordering(), payloads });
                initial.extend([self.b.literal(false), self.uniform(ty)]);
                let types = [self.b.scalar(span.bounds[0]), self.any_type()];
                initial.extend(types[..payloads].iter().map(|&ty| self.uniform(ty)));
            } else {
                let op = self.reducing_op(ty);
                reducers.push(Reducer::Fold(op));
                initial.push(self.starting_value(op, ty));
            }
        }
        let types: Vec<Scalar> = initial.iter().map(|&value| self.b.scalar(value)).collect();
        let results = self.parallel_over(span, None, (&reducers, &initial), |g, axis, _| {
            body(g, axis);
            let mut terms = Vec::new();
            for (reducer, positions) in Reducer::positions(&reducers) {
                let types = &types[positions];
                if let Reducer::Fold(op) = reducer {
                    terms.push(g.term(op, types[0]));
                    continue;
                }
                terms.push(if g.dice.percent(50) { g.b.literal(true) } else { g.condition() });
                terms.push(g.key(types[1]));
                terms.extend(types.get(2).map(|_| axis.index));
                terms.extend(types.get(3).map(|&ty| g.value(ty)));
            }
            terms
        });
        self.offer(&results);
    }

    pub(super) fn ordering(&mut self) -> Compare {
        self.dice.pick(&[Compare::Lt, Compare::Le, Compare::Gt, Compare::Ge])
    }

    pub(super) fn starting_value(&mut self, op: Binary, ty: Scalar) -> Value {
        match self.dice.below(3) {
            0 => self.b.literal(op.identity(ty).expect("the operation reduces")),
            1 => self.b.literal(self.dice.constant(ty, Flavour::Plain)),
            _ => self.uniform(ty),
        }
    }

    /// A term of a reduction. Arbitrary ones soon drive most results to 0, an infinity or NaN,
    /// which would hide a lost term or a wrong order, so many come from data that does not.
    pub(super) fn term(&mut self, op: Binary, ty: Scalar) -> Value {
        match op {
            Binary::Mul if self.dice.percent(80) => self.load_fresh(ty, Flavour::Factor),
            Binary::Add if !ty.is_float() => self.value(ty),
            Binary::And | Binary::Or if self.dice.percent(60) => {
                let (is_usual, rare) = (self.mostly_true(self.trips().max(2)), self.value(ty));
                let usual = self.b.literal(op.identity(ty).expect("the operation reduces"));
                self.b.select(is_usual, usual, rare)
            }
            _ if self.scope.unused.is_empty() && self.dice.percent(50) => self.load_fresh(ty, Flavour::Plain),
            _ => self.value(ty),
        }
    }

    /// What a running best compares.
    pub(super) fn key(&mut self, ty: Scalar) -> Value {
        let flavour = self.dice.pick(&[Flavour::Tied, Flavour::Small, Flavour::Plain]);
        if self.dice.percent(65) { self.load_fresh(ty, flavour) } else { self.value(ty) }
    }
}
