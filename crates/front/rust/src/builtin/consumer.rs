//! The methods that run an iterator. Each is a loop over variables, so on a parallel iterator it is
//! a reduction just when the same loop would be, written out.

use super::{Iter, Request, adapter::map, iter::Source};
use crate::{
    Shape,
    compare::Basis,
    lowerer::{Flow, Lowerer},
    val::{Place, Val},
};
use trefoil_ir::{Binary, Compare, Value};

impl Lowerer {
    pub(super) fn consumer(
        &mut self,
        items: &Iter,
        Request { name, args, result }: Request,
    ) -> Flow<Option<Val>> {
        Ok(Some(match (name, args, &items.source) {
            ("for_each", [f], _) => {
                items.for_each(self, &mut |this, item| this.apply(f, vec![item]).map(drop))?;
                Val::unit()
            }
            ("fold", [initial, f], _) => self
                .fold(items, name, initial.clone(), |this, folded, item| this.apply(f, vec![folded, item]))?,
            ("sum" | "product", [], _) => {
                let Some(ty) = result.filter(|ty| matches!(ty.shape, Shape::Scalar)) else {
                    return self.refuse(format!("`{name}` on anything but numbers"), "use `fold`");
                };
                let op = if name == "sum" { Binary::Add } else { Binary::Mul };
                let identity = self.b.literal(op.identity(ty.unit).expect("only numbers have sums"));
                self.fold(items, name, identity.into(), |this, folded, item| {
                    let (folded, item) = (this.scalar(folded)?, this.scalar(item)?);
                    Ok(this.binary(op, folded, item).into())
                })?
            }
            ("len", [], Source::Indexed(indexed)) => indexed.count(self).into(),
            ("count", [], Source::Indexed(indexed)) if !indexed.has_effects => indexed.count(self).into(),
            ("count", [], _) => {
                let zero = self.size(0).into();
                self.fold(items, name, zero, |this, count, _| {
                    this.scalar(count).map(|n| this.binary_int(Binary::Add, n, 1).into())
                })?
            }
            ("reduce", [f], _) => self.reduce(items, |this, best, item| this.apply(f, vec![best, item]))?,
            ("last", [], _) => self.reduce(items, |_, _, item| Ok(item))?,
            ("min" | "max", [], _) if items.is_parallel => self.parallel_extreme(items, name)?,
            ("min" | "max" | "min_by" | "max_by" | "min_by_key" | "max_by_key", [] | [_], _) => {
                self.extreme(items, name, args.first())?
            }
            ("any", [test], _) => self.any(items, |this, item| this.holds(test, item))?.into(),
            ("all", [test], _) => {
                let fails =
                    self.any(items, |this, item| this.holds(test, item).map(|holds| this.not(holds)))?;
                self.not(fails).into()
            }
            ("next", [], _) => self.find(items, |this, item| Ok(this.some(item)))?,
            ("find_map", [f], _) => self.find(items, |this, item| this.apply(f, vec![item]))?,
            ("find", [test], _) => self.find(items, |this, item| {
                Ok(Val::option(this.holds(test, item.clone().borrowed())?, item))
            })?,
            ("position", [test], _) => {
                let Some(numbered) =
                    self.adapter(items.clone(), Request { name: "enumerate", args: &[], result })?
                else {
                    unreachable!("`enumerate` is an adapter")
                };
                self.find(&numbered, |this, pair| {
                    let Val::Group(_, pair) = pair else { unreachable!("`enumerate` gives pairs") };
                    Ok(Val::option(this.holds(test, pair[1].clone())?, pair[0].clone()))
                })?
            }
            _ => return Ok(None),
        }))
    }

    fn fold(
        &mut self,
        items: &Iter,
        name: &str,
        initial: Val,
        mut step: impl FnMut(&mut Self, Val, Val) -> Flow,
    ) -> Flow {
        let folded = self.accumulator(name, initial)?;
        items.for_each(self, &mut |this, item| {
            let next = this.read(&folded).and_then(|so_far| step(this, so_far, item))?;
            this.write(&folded, next)
        })?;
        self.read(&folded)
    }

    /// The first item, combined with each of the others in turn.
    fn reduce(&mut self, items: &Iter, mut step: impl FnMut(&mut Self, Val, Val) -> Flow) -> Flow {
        if items.is_parallel {
            return self.refuse(
                "this method on a parallel iterator",
                "use `fold`, or a `for` loop with a running best",
            );
        }
        let (no, yes) = (self.b.literal(false), self.b.literal(true));
        let (has_any, reduced) = (self.b.declare("has_any", no), self.result_slot());
        items.for_each(self, &mut |this, item| {
            let is_later = this.b.get(has_any);
            let is_first = this.not(is_later);
            this.if_else(
                is_first,
                |this| this.write(&reduced, item.clone()),
                |this| {
                    let next = this.read(&reduced).and_then(|so_far| step(this, so_far, item.clone()))?;
                    this.write(&reduced, next)
                },
            )?;
            this.b.set(has_any, yes);
            Ok(())
        })?;
        self.read(&Place::Option(has_any, reduced.into()))
    }

    /// Of equal items, the least is the first and the greatest is the last.
    fn extreme(&mut self, items: &Iter, name: &str, f: Option<&Val>) -> Flow {
        let replaced_if = if name.starts_with("min") { Compare::Gt } else { Compare::Le };
        if let Some(key) = f.filter(|_| name.ends_with("key")) {
            return self.extreme_by_key(items, replaced_if, key.clone());
        }
        self.reduce(items, |this, best, item| {
            let [a, b] = [&best, &item].map(|val| val.clone().borrowed());
            let is_replaced = match f {
                None => this.compare_structures(Basis::Ord, replaced_if, a, b)?,
                Some(order) => this
                    .apply(order, vec![a, b])
                    .and_then(|ordering| this.ordering_is(replaced_if, ordering))?,
            };
            this.branch(is_replaced, |_| Ok(item), |_| Ok(best))
        })
    }

    /// The closure runs once for each item, since it may fault or count.
    fn extreme_by_key(&mut self, items: &Iter, replaced_if: Compare, key: Val) -> Flow {
        let keyed = map(items, true, move |this, item| {
            Ok(Val::tuple([this.apply(&key, vec![item.clone().borrowed()])?, item]))
        });
        let part = |pair: &Val, position: usize| match pair {
            Val::Group(_, parts) => parts[position].clone(),
            _ => unreachable!("each item has its key"),
        };
        let best = self.reduce(&keyed, |this, best, item| {
            let is_replaced =
                this.compare_structures(Basis::Ord, replaced_if, part(&best, 0), part(&item, 0))?;
            this.branch(is_replaced, |_| Ok(item), |_| Ok(best))
        })?;
        let Val::Option(is_some, pair) = best else { unreachable!("`reduce` gives an option") };
        Ok(Val::Option(is_some, pair.map(|pair| part(&pair, 1).into())))
    }

    /// `min` or `max` of integers, as two reductions.
    fn parallel_extreme(&mut self, items: &Iter, name: &str) -> Flow {
        let op = if name == "min" { Binary::Min } else { Binary::Max };
        let (no, yes, depth) = (self.b.literal(false), self.b.literal(true), self.region_depth());
        let (has_any, mut best) = (self.b.declare("has_any", no), None);
        items.for_each(self, &mut |this, item| {
            let item = this.scalar(item)?;
            let Some(identity) = op.identity(this.b.scalar(item)).map(|identity| this.b.literal(identity))
            else {
                return this.unexpected();
            };
            let best = *best.get_or_insert_with(|| this.b.at_depth(depth, |b| b.declare(name, identity)));
            let so_far = this.b.get(best);
            let next = this.binary(op, so_far, item);
            this.b.set(best, next);
            this.b.set(has_any, yes);
            Ok(())
        })?;
        Ok(Val::Option(self.b.get(has_any), best.map(|best| Val::Scalar(self.b.get(best)).into())))
    }

    pub(super) fn any(
        &mut self,
        items: &Iter,
        mut test: impl FnMut(&mut Self, Val) -> Flow<Value>,
    ) -> Flow<Value> {
        let found = self.find(items, |this, item| Ok(Val::option(test(this, item)?, Val::unit())))?;
        Ok(self.option_parts(&Place::Value(found))?.0)
    }

    /// The first `Some` that `attempt` makes of an item.
    fn find(&mut self, items: &Iter, mut attempt: impl FnMut(&mut Self, Val) -> Flow) -> Flow {
        let none = self.none();
        let found = self.accumulator("found", none)?;
        self.block(|this, exit| {
            items.for_each(this, &mut |this, item| {
                let option = attempt(this, item)?;
                let (is_some, payload) = this.option_parts(&Place::Value(option))?;
                let Some(payload) = payload else { return Ok(()) };
                this.when(is_some, |this| {
                    let some = this.read(&payload).map(|payload| this.some(payload))?;
                    this.write(&found, some)?;
                    this.exit(exit)
                })
            })
        })?;
        self.read(&found)
    }
}
