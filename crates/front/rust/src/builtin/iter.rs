//! Iterators, and where they start: ranges, slices, arrays and options.
//!
//! An iterator is a recipe for a loop. Most are *indexed*: they can give the item at any index, so
//! that they become one counted loop whose indices are plain polynomials. The others, such as
//! `filter`, are *streams*, which wrap the body of another's loop.

use super::Request;
use crate::{
    channel::EndVal,
    lowerer::{Flow, Lowerer, Stop},
    sequence::{Range, Sequence},
    syntax::Access,
    val::{Place, Val},
};
use std::rc::Rc;
use trefoil_ir::{Binary, Compare, Op, Scalar, Value};

/// Lowers what is done with each item. It may be called for several loops.
pub type Sink<'a> = dyn FnMut(&mut Lowerer, Val) -> Flow<()> + 'a;

type Item = dyn Fn(&mut Lowerer, Value) -> Flow;
type Stream = dyn Fn(&mut Lowerer, Order, &mut Sink) -> Flow<()>;

#[derive(Clone)]
pub struct Iter {
    pub(super) source: Source,
    pub(super) is_parallel: bool,
    /// Whether one of its closures has, which a clone would share.
    pub has_state: bool,
    /// The ends that it or its closures own.
    pub ends: Vec<EndVal>,
}

#[derive(Clone)]
pub(super) enum Source {
    Indexed(Indexed),
    Stream(Rc<Stream>),
}

#[derive(Clone)]
pub(super) struct Indexed {
    /// The indices, as a range of any integer type.
    pub bounds: [Value; 2],
    pub item: Rc<Item>,
    /// Whether making an item runs a closure, which may do more than give it.
    pub has_effects: bool,
}

/// How a loop goes through the items.
#[derive(Clone, Copy)]
pub(super) struct Order {
    pub is_parallel: bool,
    pub is_reversed: bool,
}

impl Iter {
    pub fn in_parallel(self) -> Self {
        Self { is_parallel: true, ..self }
    }

    pub fn for_each(&self, lowerer: &mut Lowerer, sink: &mut Sink) -> Flow<()> {
        self.drive(lowerer, Order { is_parallel: false, is_reversed: false }, sink)
    }

    pub(super) fn drive(&self, lowerer: &mut Lowerer, order: Order, sink: &mut Sink) -> Flow<()> {
        let order = Order { is_parallel: order.is_parallel || self.is_parallel, ..order };
        let indexed = match &self.source {
            Source::Stream(stream) => return stream(lowerer, order, sink),
            Source::Indexed(indexed) if order.is_reversed => indexed.reversed(),
            Source::Indexed(indexed) => indexed.clone(),
        };
        let (runs, bounds) = indexed.guarded_bounds(lowerer);
        lowerer.when(runs, |this| {
            this.counted_loop(bounds, order.is_parallel, |this, index| {
                (indexed.item)(this, index).and_then(|item| sink(this, item))
            })
        })
    }

    /// Another source for a loop of the same kind.
    pub(super) fn indexed(&self, indexed: Indexed) -> Self {
        Self { source: Source::Indexed(indexed), ..self.clone() }
    }

    pub(super) fn stream(
        &self,
        stream: impl Fn(&mut Lowerer, Order, &mut Sink) -> Flow<()> + 'static,
    ) -> Self {
        Self { source: Source::Stream(Rc::new(stream)), ..self.clone() }
    }
}

impl Indexed {
    /// A condition, and the bounds if it holds. Else there are no items. With the condition outside it,
    /// a loop over `i - 1..=i + 1` has a constant count.
    fn guarded_bounds(&self, lowerer: &mut Lowerer) -> (Value, [Value; 2]) {
        let [start, end] = self.bounds;
        match lowerer.b.expression(end) {
            Some((Op::Select, &[condition, end, otherwise])) if otherwise == start => {
                (condition, [start, end])
            }
            _ => (lowerer.b.literal(true), self.bounds),
        }
    }

    /// The number of items, as a `u64`.
    pub fn count(&self, lowerer: &mut Lowerer) -> Value {
        let [start, end] = self.bounds;
        let is_from_zero = lowerer.b.int_constant(start) == Some(0) && !lowerer.b.scalar(start).is_signed();
        let count = if is_from_zero { end } else { lowerer.excess(end, start) };
        let count = lowerer.unsigned(count);
        lowerer.cast(Scalar::U64, count)
    }

    /// The item at a position, a `u64` that counts from 0.
    pub fn nth(&self, lowerer: &mut Lowerer, position: Value) -> Flow {
        let steps = lowerer.cast(lowerer.b.scalar(self.bounds[0]), position);
        let index = lowerer.add(self.bounds[0], steps);
        (self.item)(lowerer, index)
    }

    /// `count` items that `item` makes from their positions.
    pub fn derive(
        &self,
        lowerer: &mut Lowerer,
        count: Value,
        item: impl Fn(&mut Lowerer, &Self, Value) -> Flow + 'static,
    ) -> Self {
        let inner = self.clone();
        Self {
            bounds: [lowerer.size(0), count],
            item: Rc::new(move |this, position| item(this, &inner, position)),
            ..*self
        }
    }

    pub fn reversed(&self) -> Self {
        let Self { bounds: [start, end], item, .. } = self.clone();
        let item = move |this: &mut Lowerer, index| {
            let (last, steps) = (this.binary_int(Binary::Sub, end, 1), this.sub(index, start));
            let mirror = this.sub(last, steps);
            item(this, mirror)
        };
        Self { item: Rc::new(item), ..*self }
    }
}

impl Lowerer {
    /// `val.into_iter()`.
    pub fn iterate(&mut self, val: Val) -> Flow<Iter> {
        let ends = val.ends();
        self.items_of(val).map(|items| Iter { ends, ..items })
    }

    fn items_of(&mut self, val: Val) -> Flow<Iter> {
        let place = self.peel(Place::Value(val.clone()))?;
        let access = match val {
            Val::Ref(access, _) if access != Access::Owned => Some(access),
            _ => None,
        };
        match (Range::of(&val), val) {
            (Some(range), _) => self.each_number(range),
            (_, Val::Iter(items)) => Ok(items),
            (_, val) if matches!(place, Place::Value(Val::End(_))) => self.end(val).map(each_received),
            _ if place.holds_sequence() => {
                self.sequence(&place).map(|sequence| self.each_element(sequence, access))
            }
            _ if place.holds_option() => {
                let (is_some, payload) = self.option_parts(&place)?;
                let count = self.cast(Scalar::U64, is_some);
                Ok(self
                    .counted(count, move |this, _| this.item(payload.clone().ok_or(Stop::Diverged)?, access)))
            }
            _ => self.refuse(
                "a loop over this",
                "loop over a range or a slice, or over an iterator that is not borrowed",
            ),
        }
    }

    /// `count` items, made from their positions.
    pub(super) fn counted(
        &mut self,
        count: Value,
        item: impl Fn(&mut Self, Value) -> Flow + 'static,
    ) -> Iter {
        over([self.size(0), count], item)
    }

    /// References to the elements, or without an `access` their values.
    pub(super) fn each_element(&mut self, sequence: Sequence, access: Option<Access>) -> Iter {
        let len = self.len(&sequence);
        self.counted(len, move |this, index| {
            this.element(&sequence, index).and_then(|place| this.item(place, access))
        })
    }

    fn item(&mut self, place: Place, access: Option<Access>) -> Flow {
        match access {
            Some(access) => Ok(self.borrow(access, place)),
            None => self.read(&place),
        }
    }

    fn each_number(&mut self, Range { start, end, closed }: Range) -> Flow<Iter> {
        let Some(start) = start else { return self.unexpected() };
        let Some(end) = end else {
            let count = self.b.literal(u64::MAX);
            return Ok(self.progression(count, start, Binary::Add));
        };
        // A closed range is an open one, if either end is known to have room to move.
        let ty = self.b.scalar(start);
        Ok(match [start, end].map(|bound| self.b.int_constant(bound)) {
            _ if !closed => over([start, end], |_, index| Ok(index.into())),
            [_, Some(last)] if last < ty.max_int() => {
                over([start, self.like(end, last + 1)], |_, index| Ok(index.into()))
            }
            [Some(first), _] if first > ty.min_int() => {
                over([self.like(start, first - 1), end], |this, index| {
                    Ok(this.binary_int(Binary::Add, index, 1).into())
                })
            }
            _ => {
                let count = self.closed_count(start, end);
                self.progression(count, start, Binary::Add)
            }
        })
    }

    /// `count` numbers from `first`, going up or down.
    fn progression(&mut self, count: Value, first: Value, direction: Binary) -> Iter {
        self.counted(count, move |this, position| {
            let steps = this.cast(this.b.scalar(first), position);
            Ok(this.binary(direction, first, steps).into())
        })
    }

    /// How many numbers lie in `first..=last`. All 2^64 count as one less, which no loop gets to.
    fn closed_count(&mut self, first: Value, last: Value) -> Value {
        let distance = self.sub(last, first);
        let distance = self.unsigned(distance);
        let distance = self.cast(Scalar::U64, distance);
        let distance = self.binary_int(Binary::Min, distance, (u64::MAX - 1).into());
        let (has_any, count, zero) =
            (self.compare(Compare::Le, first, last), self.binary_int(Binary::Add, distance, 1), self.size(0));
        self.select(has_any, count, zero)
    }

    /// The methods that a range has beyond those of iterators, or does better.
    pub(super) fn range_method(&mut self, range: Range, request: Request) -> Flow<Option<Val>> {
        let below = if range.closed { Compare::Le } else { Compare::Lt };
        Ok(Some(match (request.name, range.start, range.end) {
            ("contains", start, end) => {
                let [x] = self.numbers(request)?;
                let limits =
                    start.map(|start| (Compare::Ge, start)).into_iter().chain(end.map(|end| (below, end)));
                Val::Scalar(limits.fold(self.b.literal(true), |all, (op, limit)| {
                    let holds = self.compare(op, x, limit);
                    self.and(all, holds)
                }))
            }
            ("is_empty", Some(start), Some(end)) => {
                let has_any = self.compare(below, start, end);
                self.not(has_any).into()
            }
            ("rev", Some(first), Some(last)) if range.closed => {
                let count = self.closed_count(first, last);
                Val::Iter(self.progression(count, last, Binary::Sub))
            }
            _ => return Ok(None),
        }))
    }
}

fn each_received(receiver: EndVal) -> Iter {
    let stream = move |this: &mut Lowerer, order: Order, sink: &mut Sink| {
        if order.is_parallel {
            return this
                .refuse("a parallel loop over a channel", "drop `parallel`, or spawn a task for each item");
        }
        this.block(|this, end| {
            this.endless_loop(|this| {
                let (has_come, item) = this.receive(receiver);
                this.if_else(has_come, |this| sink(this, item), |this| this.exit(end))
            })
        })
    };
    Iter { source: Source::Stream(Rc::new(stream)), is_parallel: false, has_state: false, ends: Vec::new() }
}

fn over(bounds: [Value; 2], item: impl Fn(&mut Lowerer, Value) -> Flow + 'static) -> Iter {
    Iter {
        source: Source::Indexed(Indexed { bounds, item: Rc::new(item), has_effects: false }),
        is_parallel: false,
        has_state: false,
        ends: Vec::new(),
    }
}
