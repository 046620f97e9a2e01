//! The methods that make one iterator from another.

use super::{
    Iter, Request,
    iter::{Indexed, Order, Sink, Source},
};
use crate::{
    lowerer::{Exit, Flow, Lowerer},
    val::{Place, Val},
};
use std::rc::Rc;
use trefoil_ir::{Binary, Compare, Value};

/// Where an item of a stream stands.
#[derive(Clone, Copy)]
struct Turn {
    /// How many items came before it.
    position: Value,
    /// The way out of the stream.
    end: Exit,
}

impl Lowerer {
    pub(super) fn adapter(&mut self, items: Iter, request: Request) -> Flow<Option<Iter>> {
        let arg = request.args.first().cloned().unwrap_or_else(Val::unit);
        Ok(Some(match request.name {
            "map" => map(&items, true, move |this, item| this.apply(&arg, vec![item])),
            "copied" | "cloned" => map(&items, false, Self::copied),
            "rev" => match &items.source {
                Source::Indexed(indexed) => items.indexed(indexed.reversed()),
                Source::Stream(_) => items.clone().stream(move |this, order, sink| {
                    items.drive(this, Order { is_reversed: !order.is_reversed, ..order }, sink)
                }),
            },
            "enumerate" => self.enumerate(items),
            "zip" => self.iterate(arg).and_then(|other| self.zip(items, other))?,
            "skip" | "take" | "step_by" => {
                self.numbers(request).map(|[n]| self.subset(items, request.name, n))?
            }
            "chain" => {
                let parts = [items.clone(), self.iterate(arg)?];
                items.stream(move |this, order, sink| {
                    let first = usize::from(order.is_reversed);
                    parts[first].drive(this, order, sink)?;
                    parts[1 - first].drive(this, order, sink)
                })
            }
            "filter" => expand(items, move |this, item, _, sink| {
                let passes = this.holds(&arg, item.clone().borrowed())?;
                this.when(passes, |this| sink(this, item))
            }),
            "filter_map" | "flat_map" | "flatten" => {
                let f = (request.name != "flatten").then_some(arg);
                expand(items, move |this, item, order, sink| {
                    let inner = if let Some(f) = &f { this.apply(f, vec![item])? } else { item };
                    this.each_inner(inner, order, sink)
                })
            }
            "take_while" => in_turn(items, "take_while", move |this, item, turn, sink| {
                let passes = this.holds(&arg, item.clone().borrowed())?;
                this.if_else(passes, |this| sink(this, item), |this| this.exit(turn.end))
            }),
            "skip_while" => items.clone().stream(move |this, order, sink| {
                let yes = this.b.literal(true);
                let skips = this.b.declare("skips", yes);
                this.check_in_order("skip_while", order)?;
                items.for_each(this, &mut |this, item| {
                    let skipped = this.b.get(skips);
                    let skipped =
                        this.short_circuit(skipped, false, |this| this.holds(&arg, item.clone().borrowed()))?;
                    this.b.set(skips, skipped);
                    this.if_else(skipped, |_| Ok(()), |this| sink(this, item))
                })
            }),
            _ => return Ok(None),
        }))
    }

    /// Passes on the items of an option or an iterator that is itself an item.
    fn each_inner(&mut self, inner: Val, order: Order, sink: &mut Sink) -> Flow<()> {
        if let Val::Option(..) = inner {
            let (is_some, Some(payload)) = self.option_parts(&Place::Value(inner))? else { return Ok(()) };
            return self.when(is_some, |this| this.read(&payload).and_then(|item| sink(this, item)));
        }
        self.iterate(inner)?.drive(self, order, sink)
    }

    fn enumerate(&mut self, items: Iter) -> Iter {
        let Source::Indexed(indexed) = &items.source else {
            return in_turn(items, "enumerate", |this, item, turn, sink| {
                sink(this, Val::tuple([turn.position.into(), item]))
            });
        };
        let count = indexed.count(self);
        items.indexed(
            indexed.derive(self, count, |this, inner, at| Ok(Val::tuple([at.into(), inner.nth(this, at)?]))),
        )
    }

    fn zip(&mut self, a: Iter, b: Iter) -> Flow<Iter> {
        let is_parallel = a.is_parallel || b.is_parallel;
        let zipped = match (a.source.clone(), b.source.clone()) {
            (Source::Indexed(first), Source::Indexed(second)) => {
                let (counts, has_effects) =
                    ([&first, &second].map(|side| side.count(self)), first.has_effects || second.has_effects);
                let count = self.binary(Binary::Min, counts[0], counts[1]);
                let pairs = first.derive(self, count, move |this, first, at| {
                    Ok(Val::tuple([first.nth(this, at)?, second.nth(this, at)?]))
                });
                a.indexed(Indexed { has_effects, ..pairs })
            }
            (Source::Stream(_), Source::Indexed(second)) => self.zip_stream(a, second, false),
            (Source::Indexed(first), Source::Stream(_)) => self.zip_stream(b, first, true),
            _ => {
                return self
                    .refuse("`zip` on two filtered or chained iterators", "use a loop with two indices");
            }
        };
        Ok(Iter { is_parallel, ..zipped })
    }

    fn zip_stream(&mut self, stream: Iter, other: Indexed, other_is_first: bool) -> Iter {
        let count = other.count(self);
        // As Rust does, this asks the first side for an item before it asks the second.
        let stream = if other_is_first { self.subset(stream, "take", count) } else { stream };
        in_turn(stream, "zip", move |this, item, turn, sink| {
            let has_partner = this.compare(Compare::Lt, turn.position, count);
            this.if_else(has_partner, |_| Ok(()), |this| this.exit(turn.end))?;
            let partner = other.nth(this, turn.position)?;
            sink(this, Val::tuple(if other_is_first { [partner, item] } else { [item, partner] }))
        })
    }

    /// `skip`, `take` or `step_by`.
    fn subset(&mut self, items: Iter, name: &str, n: Value) -> Iter {
        if name == "step_by" {
            let advances = self.compare_int(Compare::Ne, n, 0);
            self.assert(advances, "assertion failed: step != 0");
        }
        // A closure also runs for the items that are passed over.
        let indexed = match &items.source {
            Source::Indexed(indexed) if !indexed.has_effects || items.is_parallel || name == "take" => {
                indexed
            }
            _ => return stream_subset(items, name, n),
        };
        let (all, zero, one) = (indexed.count(self), self.size(0), self.size(1));
        let (count, first, step) = match name {
            "skip" => (self.excess(all, n), n, one),
            "take" => (self.binary(Binary::Min, all, n), zero, one),
            _ => (self.div_ceil(all, n), zero, n),
        };
        items.indexed(indexed.derive(self, count, move |this, inner, position| {
            let steps = this.mul(position, step);
            let position = this.add(first, steps);
            inner.nth(this, position)
        }))
    }

    fn check_in_order(&self, name: &str, order: Order) -> Flow<()> {
        if order.is_parallel {
            let construct = format!("`{name}` in a parallel loop, where it depends on the items before");
            return self.refuse(construct, "test each item with `if`, or drop `parallel`");
        }
        if order.is_reversed {
            return self.refuse(format!("`rev` after this `{name}`"), "reverse the range or slice first");
        }
        Ok(())
    }
}

fn stream_subset(items: Iter, name: &str, n: Value) -> Iter {
    match name {
        "skip" => in_turn(items, "skip", move |this, item, turn, sink| {
            let is_kept = this.compare(Compare::Ge, turn.position, n);
            this.when(is_kept, |this| sink(this, item))
        }),
        "step_by" => in_turn(items, "step_by", move |this, item, turn, sink| {
            let phase = this.binary(Binary::Rem, turn.position, n);
            let is_kept = this.compare_int(Compare::Eq, phase, 0);
            this.when(is_kept, |this| sink(this, item))
        }),
        _ => {
            // It ends without asking for one more item, which might never come.
            let taken = in_turn(items, "take", move |this, item, turn, sink| {
                sink(this, item)?;
                let next = this.binary_int(Binary::Add, turn.position, 1);
                let is_last = this.compare(Compare::Eq, next, n);
                this.when(is_last, |this| this.exit(turn.end))
            });
            taken.clone().stream(move |this, order, sink| {
                let takes_any = this.compare_int(Compare::Ne, n, 0);
                this.when(takes_any, |this| taken.drive(this, order, sink))
            })
        }
    }
}

pub(super) fn map(items: &Iter, has_effects: bool, f: impl Fn(&mut Lowerer, Val) -> Flow + 'static) -> Iter {
    let Source::Indexed(indexed) = &items.source else {
        return expand(items.clone(), move |this, item, _, sink| {
            f(this, item).and_then(|item| sink(this, item))
        });
    };
    let inner = indexed.item.clone();
    let item = Rc::new(move |this: &mut Lowerer, index| inner(this, index).and_then(|item| f(this, item)));
    items.indexed(Indexed { bounds: indexed.bounds, item, has_effects: has_effects || indexed.has_effects })
}

/// A stream in which each item, on its own, gives any number of items.
fn expand(items: Iter, each: impl Fn(&mut Lowerer, Val, Order, &mut Sink) -> Flow<()> + 'static) -> Iter {
    items.clone().stream(move |this, order, sink| {
        items.drive(this, order, &mut |this, item| each(this, item, order, sink))
    })
}

/// A stream whose items depend on their positions, or that may end early.
fn in_turn(
    items: Iter,
    name: &'static str,
    each: impl Fn(&mut Lowerer, Val, Turn, &mut Sink) -> Flow<()> + 'static,
) -> Iter {
    items.clone().stream(move |this, order, sink| {
        this.check_in_order(name, order)?;
        let zero = this.size(0);
        let counter = this.b.declare("position", zero);
        this.block(|this, end| {
            items.for_each(this, &mut |this, item| {
                let position = this.b.get(counter);
                let next = this.binary_int(Binary::Add, position, 1);
                this.b.set(counter, next);
                each(this, item, Turn { position, end }, sink)
            })
        })
    })
}
