//! Loads, stores and updates, and statements that make new views.

use super::{
    Generator, Index,
    data::Flavour,
    views::{Right, View},
};
use crate::Data;
use std::sync::Arc;
use trefoil_ir::{Binary, Compare, Op, Scalar, Table, Value};

impl Generator {
    pub(super) fn read(&mut self, view: &View, slot: &Index) -> Value {
        let index = self.subscript(&view.place.at(slot));
        self.b.load(view.ty, view.array, index)
    }

    pub(super) fn write(&mut self, view: &View, slot: &Index, value: Value) {
        let value = self.convert(view.ty, value);
        let index = self.subscript(&view.place.at(slot));
        self.b.store(view.array, index, value);
    }

    /// A value that comes from memory.
    pub(super) fn load(&mut self, ty: Scalar) -> Value {
        let loaded = self.one_of(
            "load",
            ty,
            &[
                (12, |g, ty| {
                    let index = g.free_index();
                    let view = g.view_for(ty, &index);
                    Some(g.read(&view, &index))
                }),
                (5, |g, _| {
                    let view = g.view_where(View::is_readable)?;
                    let slot = g.slot(&view.len);
                    Some(g.read(&view, &slot))
                }),
                (3, |g, _| {
                    let view = g.view_where(|view| view.right == Right::Own)?;
                    let slot = g.slot(&view.len);
                    Some(g.read(&view, &slot))
                }),
                (3, |g, ty| {
                    let index = g.free_index();
                    let view = g.view_for(ty, &index);
                    Some(g.guarded_read(&view))
                }),
                (2, Self::load_group),
                (2, Self::load_from_table),
                (2, |g, _| {
                    let (view, ty, index) = g.field(View::is_readable)?;
                    Some(g.b.load(ty, view.array, index))
                }),
            ],
        );
        self.convert(ty, loaded)
    }

    /// A readable view that has this slot, unless it is meant to be too short.
    fn view_for(&mut self, ty: Scalar, slot: &Index) -> View {
        let old = self.view_where(|view| view.is_readable() && view.ty == ty && slot.most < view.len.most);
        old.filter(|_| self.dice.percent(65)).unwrap_or_else(|| {
            let flavour = self.dice.flavour();
            self.new_input(ty, slot.most + 1, flavour)
        })
    }

    /// A value from a new input, which differs between all iterations.
    pub(super) fn load_fresh(&mut self, ty: Scalar, flavour: Flavour) -> Value {
        let (cell, _) = self.grid(self.scope.axes.clone());
        let view = self.new_input(ty, cell.most + 1, flavour);
        self.read(&view, &cell)
    }

    /// A load at an index that may lie outside the view, behind a test that it does not.
    pub(super) fn guarded_read(&mut self, view: &View) -> Value {
        let len = view.len.emit(&mut self.b, Scalar::U64);
        let (is_inside, slot) = match self.any_axis().filter(|axis| axis.count.most <= view.len.most) {
            Some(axis) if self.dice.percent(70) => {
                let step = self.dice.pick(&[-2, -1, -1, 1, 1, 2]);
                let slot = (&axis.ordinal + step).emit(&mut self.b, Scalar::U64);
                if step < 0 {
                    let ordinal = axis.ordinal.emit(&mut self.b, Scalar::U64);
                    (self.b.compare_int(Compare::Gt, ordinal, -step - 1), slot)
                } else {
                    (self.b.compare(Compare::Lt, slot, len), slot)
                }
            }
            _ => {
                let wild = self.wild_index();
                let slot = self.b.cast(Scalar::U64, wild);
                (self.b.compare(Compare::Lt, slot, len), slot)
            }
        };
        let slot = Index::within(slot, 0, view.len.most - 1);
        let inside = self.region(&[], |g, _| vec![g.read(view, &slot)]);
        let outside = self.region(&[], |g, _| vec![g.literal(view.ty)]);
        self.b.push(Op::If, &[is_inside], &[inside, outside])[0]
    }

    /// Several neighbours, such as the channels of a pixel.
    fn load_group(&mut self, ty: Scalar) -> Option<Value> {
        let width = self.dice.between(2, 4);
        let first = self.any_axis()?.ordinal * self.dice.pick(&[width, width, 1]);
        let view = self.view_for(ty, &(&first + (width - 1)));
        let members = self.members(width);
        let loaded: Vec<Value> =
            members.into_iter().map(|member| self.read(&view, &(&first + member))).collect();
        loaded.into_iter().reduce(|sum, member| self.mix(sum, member))
    }

    /// The numbers below `width`, sometimes out of order or without one of them.
    fn members(&mut self, width: i128) -> Vec<i128> {
        let mut members: Vec<i128> = (0..width).collect();
        if self.dice.percent(40) {
            self.dice.shuffle(&mut members);
            members.truncate((members.len() - self.dice.below(2)).max(1));
        }
        members
    }

    fn load_from_table(&mut self, element: Scalar) -> Option<Value> {
        let (len, flavour) = (self.dice.pick(&[1, 2, 4, 7, 8, 16, 17, 32, 64]), self.dice.flavour());
        let bytes = Data::Array(element, self.dice.elements(element, len, flavour)).to_bytes();
        let array = self.b.op(Op::Table(Arc::new(Table { element, bytes })), &[]);
        let view = self.whole(array, len.into(), Right::Read);
        self.scope.views.push(view.clone());
        let slot = self.slot(&view.len);
        Some(self.read(&view, &slot))
    }

    /// A part of an element, as a type and an index in its units. Floats have no parts, since those
    /// would show a NaN's payload.
    fn field(&mut self, test: impl Fn(&View) -> bool) -> Option<(View, Scalar, Value)> {
        let view = self.view_where(|view| view.ty.is_int() && test(view))?;
        let ty = self.allowed_type(|ty| ty.bytes() <= view.ty.bytes())?;
        let parts = i128::from(view.ty.bytes() / ty.bytes());
        let index = view.place.at(&self.slot(&view.len)) * parts + self.dice.between(0, parts - 1);
        let index = self.subscript(&index);
        Some((view, ty, index))
    }

    pub(super) fn store_field(&mut self) -> Option<()> {
        let (view, ty, index) = self.field(|view| view.right == Right::Own)?;
        let value = self.value(ty);
        let value = self.without_nan(value);
        self.b.store(view.array, index, value);
        Some(())
    }

    /// Stores the value where nothing overwrites it at once.
    pub(super) fn output(&mut self, value: Value) {
        let place = self.private_place(&1.into());
        let view = self.new_output(self.b.scalar(value), &place, &1.into());
        self.write(&view, &0.into(), value);
    }

    /// A view to write: an old one, or a few slots of a new output.
    fn own_view(&mut self) -> View {
        let old = self.view_where(|view| view.right == Right::Own);
        old.filter(|_| self.dice.percent(50)).unwrap_or_else(|| {
            let width = match self.dice.below(10) {
                0..=2 if self.allows("groups") => self.dice.between(2, 4).into(),
                3 if self.allows("rows") => self.size(self.spare_trips().min(40)) + 1,
                _ => Index::from(1),
            };
            let (ty, place) = (self.any_type(), self.private_place(&width));
            let view = self.new_output(ty, &place, &width);
            self.scope.views.push(view.clone());
            view
        })
    }

    pub(super) fn store(&mut self) -> Option<()> {
        let view = self.own_view();
        let slots = if (1..=4).contains(&view.len.most) && self.dice.percent(75) {
            self.members(view.len.most).into_iter().map(Index::from).collect()
        } else {
            vec![self.slot(&view.len)]
        };
        for slot in slots {
            let value = self.value(view.ty);
            self.write(&view, &slot, value);
        }
        Some(())
    }

    pub(super) fn update_in_place(&mut self) -> Option<()> {
        let view = self.own_view();
        let slot = self.slot(&view.len);
        let (op, term) = (self.reducing_op(view.ty), self.value(view.ty));
        self.update(&view, &slot, op, term, view.ty.is_float());
        Some(())
    }

    /// Combines a slot with `term`, by `Accumulate` or, as front ends do, by a load and a store.
    fn update(&mut self, view: &View, slot: &Index, op: Binary, term: Value, must_load: bool) {
        let index = self.subscript(&view.place.at(slot));
        if must_load || self.dice.percent(40) {
            let old = self.b.load(view.ty, view.array, index);
            let new = self.b.binary(op, old, term);
            self.b.store(view.array, index, new);
        } else {
            self.b.push(Op::Accumulate(op), &[view.array, index, term], &[]);
        }
    }

    /// A step of a histogram or a sieve.
    pub(super) fn shared_update(&mut self) -> Option<()> {
        if self.parallel_depth() == 0 {
            return None;
        }
        let old = self.view_where(|view| !view.is_readable());
        let view = old.filter(|_| self.dice.percent(70)).unwrap_or_else(|| self.new_bins());
        let slot = self.slot(&view.len);
        match view.right {
            Right::Mark(constant) => {
                let condition = self.condition();
                self.when(condition, |g| {
                    let value = g.b.literal(constant);
                    g.write(&view, &slot, value);
                });
            }
            Right::Accumulate(op) => {
                let term = match op {
                    Binary::Add if self.dice.percent(40) => self.b.int(view.ty, 1),
                    Binary::Add if view.ty.is_float() => {
                        let small = self.value(Scalar::I8);
                        self.b.cast(view.ty, small)
                    }
                    _ => self.value(view.ty),
                };
                let index = self.subscript(&view.place.at(&slot));
                self.b.push(Op::Accumulate(op), &[view.array, index, term], &[]);
            }
            Right::Read | Right::Own => unreachable!("the view is shared"),
        }
        Some(())
    }

    fn new_bins(&mut self) -> View {
        let (ty, len) =
            (self.any_type(), self.dice.pick(&[1, 2, 7, 16, 256, 256, 1000, 40_000]).min(self.max_index));
        let view = if ty.is_float() && self.dice.percent(60) {
            // Sums of small whole numbers are exact in any order, so nothing else may write these.
            self.array_parameter(ty, len, Flavour::Small, Right::Accumulate(Binary::Add))
        } else {
            let len = self.size_of(len);
            View { right: self.shared_right(ty), ..self.new_output(ty, &Index::SLOT, &len) }
        };
        self.scope.views.push(view.clone());
        view
    }

    /// A histogram as a front end writes it, which the normaliser must recognise.
    pub(super) fn inferred_histogram(&mut self) -> Option<()> {
        (self.parallel_depth() > 0).then_some(())?;
        let (ty, len) = (self.type_where(Scalar::is_int), self.small_size(2, 40));
        let view = self.new_output(ty, &Index::SLOT, &len);
        let (slot, op, term) = (self.slot(&len), self.reducing_op(ty), self.value(ty));
        self.update(&view, &slot, op, term, true);
        Some(())
    }

    /// One of two arrays, by any of the means that choose.
    fn either(&mut self, [a, b]: [Value; 2]) -> Value {
        let condition = self.condition();
        let chosen = match self.dice.below(3) {
            0 => self.b.select(condition, a, b),
            1 => self.b.if_else(condition, |_| vec![a], |_| vec![b])[0],
            _ => {
                let variable = self.b.declare("chosen", b);
                self.when(condition, |g| g.b.set(variable, a));
                self.b.get(variable)
            }
        };
        if self.writable.contains(&a) && self.writable.contains(&b) {
            self.writable.insert(chosen);
        }
        chosen
    }

    pub(super) fn choose_array(&mut self) -> Option<()> {
        let is_plain = |view: &View| view.is_readable() && view.place.is_slot();
        let a = self.view_where(is_plain).filter(|view| view.ty == self.b.scalar(view.array))?;
        let b = self.view_where(|view| is_plain(view) && view.ty == a.ty && view.array != a.array);
        let b = b.filter(|view| view.ty == self.b.scalar(view.array));
        let b = b.unwrap_or_else(|| self.new_input(a.ty, a.len.most, Flavour::Plain));
        let view = View {
            array: self.either([a.array, b.array]),
            len: if a.len.most <= b.len.most { a.len } else { b.len },
            right: if a.right == b.right { a.right } else { Right::Read },
            roots: [a.roots, b.roots].concat(),
            ..a
        };
        let len = self.b.op(Op::Len, &[view.array]);
        let loaded = self.guarded_read(&view);
        self.offer(&[len, loaded]);
        self.scope.views.push(view);
        Some(())
    }

    pub(super) fn store_to_either(&mut self) -> Option<()> {
        let (ty, len) = (self.any_type(), Index::from(1));
        let place = self.private_place(&len);
        let [a, b] = [(); 2].map(|()| self.new_output(ty, &place, &len));
        let view = View { array: self.either([a.array, b.array]), roots: [a.roots, b.roots].concat(), ..a };
        let value = self.value(ty);
        self.write(&view, &0.into(), value);
        self.scope.views.push(view);
        Some(())
    }

    /// Views an array of integers as more and narrower ones.
    pub(super) fn reinterpret(&mut self) -> Option<()> {
        let view = self.view_where(|view| view.is_readable() && view.place.is_slot() && view.ty.is_int())?;
        let ty = self.allowed_type(|ty| ty.is_int() && ty.bytes() < view.ty.bytes())?;
        self.scope.views.push(View { ty, len: &view.len * i128::from(view.ty.bytes() / ty.bytes()), ..view });
        self.store()
    }
}
