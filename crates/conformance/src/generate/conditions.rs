//! Conditions: on data, on the place in a loop, and joined.

use super::{Generator, data::Flavour};
use trefoil_ir::{Binary, Compare, Op, Scalar, Unary, Value};

impl Generator {
    pub(super) fn comparison(&mut self) -> Value {
        let ty = self.any_type();
        let (a, b) = (self.operand(ty), self.second_operand(ty));
        self.b.compare(self.dice.pick(Compare::ALL), a, b)
    }

    /// A condition on data, on the place in a loop, or on the arguments alone.
    pub(super) fn condition(&mut self) -> Value {
        let height = self.scope.height;
        self.scope.height = height.min(1);
        let condition = self.one_of(
            "condition",
            (),
            &[
                (6, |g, ()| Some(g.comparison())),
                (2, |g, ()| Some(g.value(Scalar::Bool))),
                (2, |g, ()| {
                    let holds = g.dice.percent(60);
                    Some(g.scalar_parameter("flag", holds.into()))
                }),
                (4, |g, ()| g.place_test()),
                (3, |g, ()| {
                    let first = g.place_test()?;
                    Some(g.joined(first, |g| g.place_test().expect("there is a loop")))
                }),
                (1, |g, ()| {
                    let first = g.comparison();
                    Some(g.joined(first, Self::comparison))
                }),
                (2, |g, ()| Some(g.mostly_true(3))),
            ],
        );
        self.scope.height = height;
        condition
    }

    /// Compares a loop's ordinal with a bound, most often at an end of its range.
    fn place_test(&mut self) -> Option<Value> {
        let ordinal = self.any_axis()?.ordinal;
        let any = self.dice.between(0, ordinal.most);
        let bound = self.dice.pick(&[0, 1, ordinal.most, any]);
        let (bound, op) = (self.size_of(bound), self.dice.pick(Compare::ALL));
        let ty = self.counter_type(ordinal.most);
        let [a, b] = [ordinal, bound].map(|index| index.emit(&mut self.b, ty));
        Some(self.b.compare(op, a, b))
    }

    fn joined(&mut self, first: Value, second: impl FnOnce(&mut Self) -> Value) -> Value {
        let op = self.dice.pick(&[Binary::And, Binary::Or]);
        let joined = self.logic(op, first, second);
        if self.dice.percent(20) { self.b.unary(Unary::Not, joined) } else { joined }
    }

    /// `And` or `Or`, with or without a short circuit.
    pub(super) fn logic(
        &mut self,
        op: Binary,
        first: Value,
        second: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if self.dice.percent(50) {
            let second = second(self);
            return self.b.binary(op, first, second);
        }
        let open = self.region(&[], |g, _| vec![second(g)]);
        let settled = self.region(&[], |g, _| vec![g.b.literal(op == Binary::Or)]);
        self.b.push(Op::If, &[first], &if op == Binary::And { [open, settled] } else { [settled, open] })[0]
    }

    /// A condition that fails about once in `period` times.
    pub(super) fn mostly_true(&mut self, period: i128) -> Value {
        let number = match self.any_axis() {
            Some(axis) if self.dice.percent(40) => {
                let other = self.dice.pick(&self.scope.axes).ordinal;
                (axis.ordinal + other * 2).emit(&mut self.b, Scalar::U32)
            }
            _ => self.load_fresh(Scalar::U32, Flavour::Plain),
        };
        let rest = self.b.binary_int(Binary::Rem, number, period);
        self.b.compare_int(Compare::Ne, rest, self.dice.between(0, period - 1))
    }
}
