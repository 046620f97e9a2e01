//! Places for values that change: `mut` variables, and the results of branches.
//!
//! Lowering knows no types but those of the values that it has seen. So such a place takes its
//! shape from what is written to it, and declares its IR variables afterwards, back where it began.

use crate::{
    Type,
    lowerer::{Flow, Lowerer, Stop},
    reference::Reference,
    val::{Group, Place, Val},
};
use std::cell::{Cell, OnceCell};
use trefoil_ir::{Op, Scalar, Variable};

/// Where a place was made, and what for.
#[derive(Clone)]
pub struct Origin {
    pub name: String,
    pub depth: usize,
    loops: usize,
    /// Whether the program can index it, so that its arrays must lie in memory.
    is_variable: bool,
    /// Such a use misses whatever shape the place gains later.
    is_used_in_loop: Cell<bool>,
}

/// A place that nothing was written to yet, when it was made.
pub struct Pending {
    origin: Origin,
    place: OnceCell<Place>,
}

impl Origin {
    fn part(&self, name: impl std::fmt::Display) -> Self {
        Self { name: format!("{}.{name}", self.name), is_used_in_loop: false.into(), ..*self }
    }

    /// For what an option or a reference holds, which users know by the same name.
    pub fn content(&self) -> Self {
        Self { name: self.name.clone(), is_used_in_loop: false.into(), ..*self }
    }

    pub fn note_use(&self, lowerer: &Lowerer) {
        self.is_used_in_loop.set(self.is_used_in_loop.get() || lowerer.loops > self.loops);
    }

    pub fn note_growth(&self, lowerer: &mut Lowerer) {
        if self.is_used_in_loop.take() && lowerer.loops > self.loops {
            lowerer.outgrown = Some(lowerer.outgrown.unwrap_or(self.loops).min(self.loops));
        }
    }

    pub fn pending(self) -> Place {
        Place::Pending(Pending { origin: self, place: OnceCell::new() }.into())
    }
}

impl Pending {
    pub fn place(&self) -> Option<&Place> {
        self.place.get()
    }

    pub fn note_use(&self, lowerer: &Lowerer) {
        self.origin.note_use(lowerer);
    }

    /// rustc lets nothing be read before it is written, so such a read is never reached.
    pub fn read_empty<T>(&self, lowerer: &Lowerer) -> Flow<T> {
        self.note_use(lowerer);
        Err(Stop::Diverged)
    }
}

impl Lowerer {
    fn origin(&self, name: &str, is_variable: bool) -> Origin {
        Origin {
            name: name.into(),
            depth: self.region_depth(),
            loops: self.loops,
            is_variable,
            is_used_in_loop: false.into(),
        }
    }

    /// A place for the value of a branching expression.
    pub fn result_slot(&self) -> Place {
        self.origin("result", false).pending()
    }

    /// A place for a value that a loop updates whole.
    pub fn accumulator(&mut self, name: &str, initial: Val) -> Flow<Place> {
        let place = self.origin(name, false).pending();
        self.write(&place, initial)?;
        Ok(place)
    }

    /// `let name;`
    pub fn uninitialized(&self, name: &str) -> Place {
        self.origin(name, true).pending()
    }

    /// `let mut name = val;`
    pub fn variable(&mut self, name: &str, val: Val) -> Flow<Place> {
        Ok(match val {
            Val::Scalar(value) => Place::Variable(self.b.declare(name, value), None),
            Val::Bulk { address, ty, unique: true } => {
                self.b.set_name(address.array, name);
                Place::Stored(address, ty)
            }
            // An owner is made of variables already.
            Val::End(_) => Place::Value(val),
            // These are `mut` only so that they can be called or consumed.
            Val::Closure(_) | Val::Iter(_) => Place::Value(val),
            _ => {
                let place = self.uninitialized(name);
                self.write(&place, val)?;
                place.settled().clone()
            }
        })
    }

    /// Gives a pending place the shape of `val`.
    pub fn fill(&mut self, pending: &Pending, val: &Val) -> Flow<Place> {
        pending.origin.note_growth(self);
        let place = self.reserve(&pending.origin, val)?;
        Ok(pending.place.get_or_init(|| place).clone())
    }

    fn reserve(&mut self, origin: &Origin, val: &Val) -> Flow<Place> {
        Ok(match *val {
            Val::Scalar(value) => Place::Variable(self.declare_zero(origin, self.b.scalar(value)), None),
            Val::Enum(ty, _) => Place::Variable(self.declare_zero(origin, ty.unit), Some(ty)),
            Val::Bulk { ty, .. } => self.reserve_memory(origin, ty),
            Val::Group(Group::Array(Some(ty)), _) if origin.is_variable => self.reserve_memory(origin, ty),
            Val::Group(group, ref parts) => {
                let name = |position: usize| match group {
                    Group::Struct(Type { shape: crate::Shape::Record(_, fields), .. }) => {
                        fields[position].name.into()
                    }
                    _ => position.to_string(),
                };
                let places =
                    parts.iter().enumerate().map(|(at, part)| self.reserve(&origin.part(name(at)), part));
                Place::Group(group, places.collect::<Flow<_>>()?)
            }
            Val::Option(_, ref payload) => {
                let (flag, inner) = (self.declare_zero(origin, Scalar::Bool), origin.content());
                let payload = match payload {
                    Some(payload) if !payload.has_reference() => self.reserve(&inner, payload)?,
                    _ => inner.pending(),
                };
                Place::Option(flag, payload.into())
            }
            Val::Ref(access, _) => Place::Reference(Reference::new(origin.clone(), access).into()),
            Val::End(_) => {
                let construct =
                    "an end of a channel that is chosen as it runs, or is part of a `mut` variable";
                return self.refuse(construct, "give it a `let` of its own, and assign to that");
            }
            Val::Text(_) | Val::Closure(_) | Val::Iter(_) | Val::Scope(_) => {
                let construct = "a string, closure or iterator that is chosen as it runs";
                return self.refuse(construct, "move the code that uses it into each branch");
            }
        })
    }

    fn declare_zero(&mut self, origin: &Origin, ty: Scalar) -> Variable {
        let zero = self.b.int(ty, 0);
        self.b.at_depth(origin.depth, |b| b.declare(&*origin.name, zero))
    }

    fn reserve_memory(&mut self, origin: &Origin, ty: &'static Type) -> Place {
        let units = self.b.literal(ty.units());
        let array = self.b.at_depth(origin.depth, |b| b.op(Op::Alloc(ty.unit), &[units]));
        self.b.set_name(array, &*origin.name);
        Place::Stored(self.start_of(array), ty)
    }
}
