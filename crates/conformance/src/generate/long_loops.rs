//! Loops that are long, flat or sequential, each for a pass that looks for just that.

use super::{Generator, Index, data::Flavour, views::View};
use trefoil_ir::{Binary, Constant, Op, Scalar, Value};

impl Generator {
    /// A loop with enough work for several threads, whatever the sizes in the rest of the program.
    /// It may stand in an outer one with too few iterations to go round.
    pub(super) fn long_loop(&mut self) -> Option<()> {
        (self.scope.axes.is_empty() && self.max_trips >= 1200).then_some(())?;
        let usual = std::mem::replace(&mut self.max_trips, self.max_index);
        if self.dice.percent(60) {
            self.longest_loop();
        } else {
            let rows = self.small_size(1, 3);
            let span = self.span_over(&rows);
            self.loop_over(&span, |g, _| {
                g.statements(0, 1);
                g.longest_loop();
            });
        }
        self.max_trips = usual;
        Some(())
    }

    fn longest_loop(&mut self) {
        let spare = self.spare_trips();
        let count = self.dice.between(spare / 2, spare);
        let count = self.size_of(count);
        let span = self.span_from_anywhere(count);
        self.loop_over(&span, |g, axis| {
            g.statements(0, 1);
            match g.dice.below(3) {
                0 => g.shared_update(),
                _ => g.computation(),
            };
            // Divisions count for much in estimates of work, and add little code.
            let number = axis.ordinal.emit(&mut g.b, Scalar::U32);
            let divide = |number, divisor| g.b.binary_int(Binary::Rem, number, divisor);
            let rest = [1009, 101, 11].into_iter().fold(number, divide);
            g.offer(&[rest]);
        });
    }

    /// A loop that takes its index apart into a row and a column, by any width at all.
    pub(super) fn flat_loop(&mut self) -> Option<()> {
        let row_length = self.dice.pick(&[16, 16, 17, 32, 33, 64, 100]);
        let count = if row_length <= self.spare_trips() && self.dice.percent(40) {
            let rows = self.size(self.spare_trips() / row_length);
            self.size_of(rows.most * row_length)
        } else {
            self.size(self.spare_trips())
        };
        let ty = if self.dice.percent(50) { Scalar::I32 } else { self.counter_type(count.most) };
        let span = self.span_in(ty, &count);
        self.loop_over(&span, |g, axis| {
            let odd_width = g.dice.pick(&[3, 1, 0, -1, -3, -16, -20, ty.min_int(), ty.max_int()]);
            let width = Constant::int(ty, if g.dice.percent(55) { row_length } else { odd_width });
            let divisor =
                if g.dice.percent(60) { g.scalar_parameter("width", width) } else { g.b.literal(width) };
            let [row, column] = [Binary::Div, Binary::Rem].map(|op| g.b.binary(op, axis.index, divisor));
            g.offer(&[row, column]);
            let width = width.as_int();
            if (1..=100).contains(&width) {
                let row = Index::within(row, 0, axis.ordinal.most / width);
                let cell = row * g.size_of(width + 2) + Index::within(column, 0, width - 1);
                let (ty, flavour) = (g.any_type(), g.dice.flavour());
                let image = g.new_input(ty, cell.most + 1, flavour);
                let pixel = g.read(&image, &cell);
                g.offer(&[pixel]);
            }
            g.statements(0, 1);
        });
        Some(())
    }

    /// A `For` whose trips are independent, or just fail to be.
    pub(super) fn sequential_map(&mut self) -> Option<()> {
        let count = self.may_nest().then(|| self.size(self.spare_trips()))?;
        let span = self.span_over(&count);
        let stride = self.dice.pick(&[1, 1, 1, 2, 3]);
        let target = self.dice.percent(70).then(|| {
            let (ty, len) = (self.any_type(), (&count + 2) * stride);
            let place = self.private_place(&len);
            self.new_output(ty, &place, &len)
        });
        let types = self.any_types(usize::from(target.is_none()), 1 + usize::from(target.is_none()));
        let initial: Vec<Value> = types.into_iter().map(|ty| self.uniform(ty)).collect();
        let results = self.for_over(&span, &initial, |g, axis, carried| {
            // Only the updates below may use them, unless that is what keeps the loop sequential.
            if g.dice.percent(85) {
                g.scope.values.retain(|value| !carried.contains(value));
            }
            if let Some(target) = &target {
                g.map_step(target, &axis.ordinal * stride, stride);
            }
            let next = carried.iter().map(|&running| g.running_update(running)).collect();
            (g.b.literal(true), next)
        });
        self.offer(&results);
        Some(())
    }

    /// Writes a slot just above `first`, often from itself or a neighbour.
    fn map_step(&mut self, target: &View, first: Index, stride: i128) {
        let written = self.dice.between(stride, 2 * stride - 1);
        let mut value = self.load_fresh(target.ty, Flavour::Plain);
        if self.dice.percent(70) {
            let old = written + self.dice.pick(&[0, 0, -1, 1, -stride, -stride, stride]);
            let old = self.read(target, &(&first + old));
            value = self.mix(value, old);
        }
        self.write(target, &(first + written), value);
    }

    fn running_update(&mut self, running: Value) -> Value {
        let ty = self.b.scalar(running);
        let op = self.reducing_op(ty);
        let term = self.term(op, ty);
        let op = if op == Binary::Add && self.dice.percent(40) { Binary::Sub } else { op };
        let updated =
            self.b.op(Op::Binary(op), &self.dice.pick(&[[running, term], [running, term], [term, running]]));
        if self.dice.percent(60) {
            return updated;
        }
        let condition = self.condition();
        let [a, b] = self.dice.pick(&[[updated, running], [running, updated]]);
        self.b.select(condition, a, b)
    }
}
