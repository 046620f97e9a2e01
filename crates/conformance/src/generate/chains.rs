//! Loops that follow each other over the same line or plane, and so can often be fused.

use super::{
    Axis, Generator, Index,
    ranges::Span,
    views::{Right, View},
};
use trefoil_ir::{Binary, Reducer, Scalar, Value};

/// One loop of a chain.
struct Link<'a> {
    /// Of the rows, if there are several, and of the columns.
    extents: &'a [Index],
    sources: &'a [View],
    target: Option<&'a View>,
    /// The type of its sum, if it has one.
    sum: Option<Scalar>,
}

impl Generator {
    /// Each loop takes up what earlier ones have left in temporaries and outputs.
    pub(super) fn chain_of_loops(&mut self) -> Option<()> {
        (self.parallel_depth() == 0).then_some(())?;
        let steps = self.dice.percent(25).then(|| self.small_size(0, 3));
        let spare = (self.spare_trips() / 4).max(2);
        let extents = match self.dice.percent(70) {
            true => vec![self.size(spare)],
            false => vec![self.size(spare.isqrt()), self.size(spare.isqrt())],
        };
        let total = extents.iter().fold(Index::from(1), |product, extent| product * extent);
        let early: Vec<View> = (0..self.dice.below(3)).map(|_| self.chained_array(&total)).collect();
        let Some(steps) = steps else {
            self.links(&extents, &total, early);
            return Some(());
        };
        let span = self.span_over(&steps);
        self.for_over(&span, &[], |g, _, _| {
            g.links(&extents, &total, early);
            (g.b.literal(true), Vec::new())
        });
        Some(())
    }

    /// A temporary or an output, which no scope knows of.
    fn chained_array(&mut self, total: &Index) -> View {
        let (ty, flavour) = (self.any_type(), self.dice.flavour());
        if self.dice.percent(75) {
            return self.allocate(ty, total);
        }
        View { len: total.clone(), ..self.array_parameter(ty, total.most, flavour, Right::Own) }
    }

    fn links(&mut self, extents: &[Index], total: &Index, mut unwritten: Vec<View>) {
        let spans: Vec<Span> = extents.iter().map(|extent| self.span_over(extent)).collect();
        let (mut written, count) = (Vec::<View>::new(), self.dice.between(2, 4));
        for number in 1..=count {
            let is_last = number == count;
            let target = match self.dice.any(written.iter().cloned()) {
                _ if is_last && self.dice.percent(70) => None,
                Some(old) if self.dice.percent(25) => Some(old),
                _ => Some(unwritten.pop().unwrap_or_else(|| self.chained_array(total))),
            };
            let mut sources: Vec<View> = written.last().cloned().into_iter().collect();
            sources.extend(
                self.dice.any(written.iter().chain(&target).cloned()).filter(|_| self.dice.percent(40)),
            );
            let has_sum = self.dice.percent(if is_last { 60 } else { 15 });
            let sum = has_sum.then(|| self.type_where(|ty| ty != Scalar::Bool));

            let mut spans = spans.clone();
            if extents[0].most > 0 && self.dice.percent(8) {
                let fewer = self.hidden_size(extents[0].most - 1);
                spans[0] = self.span_in(self.b.scalar(spans[0].bounds[0]), &fewer);
            }
            let link = Link { extents, sources: &sources, target: target.as_ref(), sum };
            let results = self.link(&link, &spans, &[]);
            self.offer(&results);
            written.extend(target);
        }
    }

    /// The loops over the remaining spans. Gives their sum, if any.
    fn link(&mut self, link: &Link, spans: &[Span], axes: &[Axis]) -> Vec<Value> {
        let Some((span, inner)) = spans.split_first() else { return self.linked_iteration(link, axes) };
        let reducers = Vec::from_iter(link.sum.map(|_| Reducer::Fold(Binary::Add)));
        let initial = Vec::from_iter(link.sum.map(|ty| self.b.int(ty, 0)));
        let body =
            |g: &mut Self, axis: &Axis, _| g.link(link, inner, &[axes, std::slice::from_ref(axis)].concat());
        self.parallel_over(span, None, (&reducers, &initial), body).to_vec()
    }

    fn linked_iteration(&mut self, link: &Link, axes: &[Axis]) -> Vec<Value> {
        let placed = axes.iter().zip(link.extents);
        let slot = placed.fold(Index::from(0), |rows, (axis, extent)| match rows.is_constant() {
            true => axis.ordinal.clone(),
            false => rows * extent + &axis.ordinal,
        });
        let ty = link.target.map(|target| target.ty).or(link.sum).unwrap_or_else(|| self.any_type());
        let mut value = self.value(ty);
        for source in link.sources {
            let is_written = link.target.is_some_and(|target| target.array == source.array);
            let slot = match !is_written && self.dice.percent(10) {
                true => self.bounded(Binary::Rem, &(&slot + 1), &source.len, source.len.most - 1),
                false => slot.clone(),
            };
            let element = self.plainly_read(source, &slot);
            value = self.mix(value, element);
        }
        match link.target {
            Some(target) if self.dice.percent(20) => {
                let condition = self.condition();
                self.when(condition, |g| g.plainly_write(target, &slot, value));
            }
            Some(target) => self.plainly_write(target, &slot, value),
            None if link.sum.is_none() => self.offer(&[value]),
            None => {}
        }
        link.sum.map(|ty| self.convert(ty, value)).into_iter().collect()
    }

    /// Without the disguises of `subscript`, which would mostly keep the loops apart.
    fn plainly_read(&mut self, view: &View, slot: &Index) -> Value {
        let index = slot.emit(&mut self.b, Scalar::U64);
        self.b.load(view.ty, view.array, index)
    }

    fn plainly_write(&mut self, view: &View, slot: &Index, value: Value) {
        let index = slot.emit(&mut self.b, Scalar::U64);
        self.b.store(view.array, index, value);
    }
}
