//! Loops in which many lanes of a vector need special care at once.

use super::{Axis, Generator, Index, data::Flavour};
use trefoil_ir::{Binary, Compare, Op, Scalar, Value};

impl Generator {
    /// One operation on many special values. Deep in an expression it would meet few of them.
    pub(super) fn sweep(&mut self) -> Option<()> {
        let count = self.size_of(self.spare_trips().min(300));
        let span = self.span_over(&count);
        self.for_each(&span, |g, _| {
            for _ in 0..3 {
                let ty = g.dice.pick(&g.types);
                let a = g.load_fresh(ty, Flavour::Edgy);
                let result = g.special_operation(a);
                g.output(result);
            }
        });
        Some(())
    }

    fn special_operation(&mut self, a: Value) -> Value {
        let ty = self.b.scalar(a);
        if self.dice.percent(if ty.is_float() { 50 } else { 20 }) {
            let to = self.dice.pick(&self.types);
            return self.convert(to, a);
        }
        let flavour = self.dice.pick(&[Flavour::Edgy, Flavour::Edgy, Flavour::Small, Flavour::Tied]);
        let constant = self.dice.constant(ty, flavour);
        let b = match self.dice.below(3) {
            0 => self.b.literal(constant),
            1 => self.scalar_parameter("k", constant),
            _ => self.load_fresh(ty, flavour),
        };
        let is_division = ty.is_int() && self.dice.percent(60);
        let op = if is_division { self.dice.pick(&[Binary::Div, Binary::Rem]) } else { self.binary_op(ty) };
        self.apply(op, a, b)
    }

    /// Checks in a row, in both arms of a branch and in an inner loop, which fail in neighbouring
    /// iterations. Lanes meet them in another order than the plain function does.
    pub(super) fn rival_faults(&mut self) -> Option<()> {
        let count = self.faulty.then(|| self.size((self.spare_trips() / 4).max(2)))?;
        let span = self.span_over(&count);
        self.loop_over(&span, |g, axis| {
            let calm = g.dice.between(0, axis.ordinal.most);
            let calm = g.hidden_size(calm);
            for _ in 0..g.dice.between(2, 3) {
                g.nested_fault(axis, &calm, 2);
            }
            g.computation();
        });
        Some(())
    }

    /// A check that holds in the first `calm` iterations, up to `depth` regions further in.
    fn nested_fault(&mut self, axis: &Axis, calm: &Index, depth: usize) {
        match self.dice.below(if depth == 0 { 1 } else { 3 }) {
            0 => {
                let [ordinal, calm] = [&axis.ordinal, calm].map(|index| index.emit(&mut self.b, Scalar::U64));
                let (is_calm, is_lucky) = (self.b.compare(Compare::Lt, ordinal, calm), self.mostly_true(7));
                let holds = self.b.binary(Binary::Or, is_calm, is_lucky);
                self.check(holds);
            }
            1 => {
                let condition = self.mostly_true(2);
                let arms = [(); 2].map(|()| {
                    self.region(&[], |g, _| {
                        g.nested_fault(axis, calm, depth - 1);
                        Vec::new()
                    })
                });
                self.b.push(Op::If, &[condition], &arms);
            }
            _ => {
                let span = self.span(self.spare_trips().min(5));
                self.for_over(&span, &[], |g, _, _| {
                    g.nested_fault(axis, calm, depth - 1);
                    (g.b.literal(true), Vec::new())
                });
            }
        }
    }
}
