//! Whole patterns that an optimiser looks for, and that single random statements rarely add up to.

use super::{
    Axis, Generator, Index,
    data::Flavour,
    views::{Right, View},
};
use trefoil_ir::{Binary, Op, Reducer, Scalar, Value};

impl Generator {
    /// Two parallel loops around a sum, with one load shared along each of them, and at times one that is not.
    pub(super) fn matrix_product(&mut self) -> Option<()> {
        (self.parallel_depth() <= 1).then_some(())?;
        let ty = self.type_where(|ty| ty != Scalar::Bool);
        let depth = self.size(self.spare_trips().min(10));
        let area = (self.spare_trips() * 2 / depth.most.max(1)).max(4);
        let columns = self.size((area / 4).clamp(2, 140));
        let rows = self.size((area / columns.most.max(1)).clamp(2, 40));
        let spans = [rows, columns, depth].map(|count| self.span_over(&count));
        self.for_each(&spans[0], |g, row| {
            g.for_each(&spans[1], |g, column| {
                let initial = g.starting_value(Binary::Add, ty);
                let sum = g.for_over(&spans[2], &[initial], |g, step, sum| {
                    let across = if g.dice.percent(30) { [column, step] } else { [step, column] };
                    let [mut a, b] = [[row, step], across].map(|axes| g.matrix_element(ty, axes));
                    if g.dice.percent(30) {
                        let own = g.matrix_element(ty, [row, column]);
                        a = g.b.binary(Binary::Sub, a, own);
                    }
                    if g.dice.percent(15) {
                        g.statement();
                    }
                    let mut next = [g.multiply_add(a, b, sum[0])];
                    g.settle(&mut next);
                    (g.b.literal(true), next.to_vec())
                });
                g.offer(&sum);
                g.statements(0, 1);
            });
        });
        Some(())
    }

    fn matrix_element(&mut self, ty: Scalar, axes: [&Axis; 2]) -> Value {
        let (cell, _) = self.grid(axes.map(Axis::clone).to_vec());
        let view = self.new_input(ty, cell.most + 1, Flavour::Plain);
        self.read(&view, &cell)
    }

    fn multiply_add(&mut self, a: Value, b: Value, sum: Value) -> Value {
        if self.b.scalar(a).is_float() && self.dice.percent(25) {
            return self.b.op(Op::Fma, &[a, b, sum]);
        }
        let product = self.b.binary(Binary::Mul, a, b);
        self.b.binary(Binary::Add, sum, product)
    }

    /// A loop over a line or a plane that reads each element's neighbours.
    pub(super) fn stencil(&mut self) -> Option<()> {
        let (ty, flavour) = (self.any_type(), self.dice.flavour());
        if self.parallel_depth() > 1 || self.dice.percent(50) {
            let len = self.size(self.spare_trips());
            let image = View { len: len.clone(), ..self.new_input(ty, len.most, flavour) };
            let span = self.span_over(&len);
            self.for_each(&span, |g, axis| {
                let sum = g.neighbourhood(&image, axis);
                g.offer(&[sum]);
                g.statements(0, 1);
            });
            return Some(());
        }
        let columns = self.size((self.spare_trips() / 3).clamp(2, 140));
        let rows = self.size((self.spare_trips() / columns.most.max(1)).max(2));
        let image = self.new_input(ty, rows.most * columns.most, flavour);
        let spans = [&rows, &columns].map(|count| self.span_over(count));
        self.for_each(&spans[0], |g, row| {
            g.for_each(&spans[1], |g, column| {
                let sums = [g.dice.between(-1, 0), 1].map(|step| {
                    let y = g.neighbour(row, step);
                    let line =
                        View { place: y * &columns + Index::SLOT, len: columns.clone(), ..image.clone() };
                    g.neighbourhood(&line, column)
                });
                let sum = g.mix(sums[0], sums[1]);
                g.offer(&[sum]);
            });
        });
        Some(())
    }

    /// The ordinal `step` away, or the nearest that the loop has.
    fn neighbour(&mut self, axis: &Axis, step: i128) -> Index {
        let ty = self.dice.pick(&[Scalar::I32, Scalar::I64]);
        let [moved, last] = [&axis.ordinal + step, &axis.count - 1].map(|index| index.emit(&mut self.b, ty));
        let raised = self.b.binary_int(Binary::Max, moved, 0);
        Index::within(self.b.binary(Binary::Min, raised, last), 0, axis.count.most - 1)
    }

    /// The ordinal `step` away, going round at the ends.
    fn wrapped_neighbour(&mut self, axis: &Axis, step: i128) -> Index {
        let raised = if step < 0 || self.dice.percent(30) {
            &axis.ordinal + &axis.count
        } else {
            axis.ordinal.clone()
        };
        self.bounded(Binary::Rem, &(raised + step), &axis.count, axis.count.most - 1)
    }

    /// A mix of slots near the loop's ordinal. The view has as many as the loop has iterations.
    fn neighbourhood(&mut self, view: &View, axis: &Axis) -> Value {
        let mut sum = self.read(view, &axis.ordinal);
        for _ in 0..self.dice.between(1, 2) {
            let step = self.dice.pick(&[-3, -1, -1, 1, 1, 2]);
            let slot = match self.dice.below(4) {
                3 if axis.count.most >= 3 => Some(self.wrapped_neighbour(axis, step)),
                0 => Some(self.neighbour(axis, step)),
                1 => Some(self.clamped(&view.len)),
                _ => None,
            };
            let neighbour = match slot {
                Some(slot) => self.read(view, &slot),
                None => self.guarded_read(view),
            };
            sum = self.mix(sum, neighbour);
        }
        sum
    }

    /// A length that `Alloc` takes at this place.
    fn allocation_size(&mut self) -> Index {
        if self.parallel_depth() == 0 {
            self.size(self.spare_trips())
        } else {
            self.dice.pick(&[1, 2, 3, 4, 8, 9, 33]).min(self.spare_trips() + 2).into()
        }
    }

    /// A new array that is written, used by any statements, and then read.
    pub(super) fn temporary(&mut self) -> Option<()> {
        let len = self.may_nest().then(|| self.allocation_size())?;
        let ty = self.any_type();
        let view = self.allocate(ty, &len);
        if self.dice.percent(70) {
            self.fill(&view, |g, _| g.value(ty));
        }
        self.scope.views.push(view.clone());
        // An update also shows whether the array starts as zeros each time.
        if len.most > 0 {
            let slot = self.slot(&len);
            let old = self.read(&view, &slot);
            let new = self.combined_with(old);
            self.write(&view, &slot, new);
        }
        self.statements(0, 2);
        self.digest(&view);
        Some(())
    }

    /// A loop that writes every slot of a view that is not in scope.
    fn fill(&mut self, view: &View, element: impl FnOnce(&mut Self, &Axis) -> Value) {
        let span = self.span_over(&view.len);
        if self.parallel_depth() == 0 || self.may_go_parallel() && self.dice.percent(20) {
            self.parallel_over(&span, Some(view), (&[], &[]), |g, axis, part| {
                let value = element(g, axis);
                g.write(&part.expect("there is a target"), &0.into(), value);
                Vec::new()
            });
        } else {
            self.for_over(&span, &[], |g, axis, _| {
                let value = element(g, axis);
                g.write(view, &axis.ordinal, value);
                (g.b.literal(true), Vec::new())
            });
        }
    }

    /// Makes the contents of a view, which the code here owns, reach an output.
    fn digest(&mut self, view: &View) {
        let digest = if self.parallel_depth() > 0 && view.len.most > 0 && self.dice.percent(50) {
            let slot = self.slot(&view.len);
            self.read(view, &slot)
        } else {
            let (span, zero) = (self.span_over(&view.len), self.b.int(view.ty, 0));
            if self.parallel_depth() == 0 {
                let reducer = Reducer::Fold(if view.ty == Scalar::Bool { Binary::Xor } else { Binary::Add });
                let reducers = (&[reducer][..], &[zero][..]);
                self.parallel_over(&span, None, reducers, |g, axis, _| vec![g.read(view, &axis.ordinal)])[0]
            } else {
                self.for_over(&span, &[zero], |g, axis, sum| {
                    let element = g.read(view, &axis.ordinal);
                    (g.b.literal(true), vec![g.mix(element, sum[0])])
                })[0]
            }
        };
        self.offer(&[digest]);
    }

    /// Steps that each compute one array from another, and then exchange the two, or drop the old one.
    pub(super) fn swapping_loop(&mut self) -> Option<()> {
        let steps = self.may_go_parallel().then(|| self.small_size(0, 4))?;
        let (ty, len, span) = (self.any_type(), self.allocation_size(), self.span_over(&steps));
        let is_local = self.parallel_depth() > 0;
        let arrays = [(); 2].map(|()| {
            if is_local || self.dice.percent(30) {
                self.allocate(ty, &len).array
            } else {
                self.array_parameter(ty, len.most, Flavour::Plain, Right::Own).array
            }
        });
        let results = self.for_over(&span, &arrays, |g, _, carried| {
            g.writable.extend(carried);
            let source = g.whole(carried[0], len.clone(), Right::Read);
            let is_fresh = !is_local && g.dice.percent(30);
            let target =
                if is_fresh { g.allocate(ty, &len) } else { g.whole(carried[1], len.clone(), Right::Own) };
            g.scope.views.push(source.clone());
            g.fill(&target, |g, axis| {
                let (sum, other) = (g.neighbourhood(&source, axis), g.operand(ty));
                g.mix(sum, other)
            });
            (g.b.literal(true), vec![target.array, source.array])
        });
        self.digest(&self.whole(results[0], len, Right::Own));
        Some(())
    }
}
