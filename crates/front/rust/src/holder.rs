//! Places for values that change: `mut` variables, and the results of branches.
//!
//! Lowering knows no types but those of the values that it has seen. So such a place takes its
//! shape from what is written to it, and declares its IR variables afterwards, back where it began.

use crate::{
    Type,
    lowerer::{Flow, Lowerer, Stop},
    syntax::Access,
    val::{Address, Group, Place, Slice, Val},
};
use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
};
use trefoil_ir::{Op, Scalar, Value, Variable};

/// Where a place was made, and what for.
#[derive(Clone)]
struct Origin {
    name: String,
    depth: usize,
    loops: usize,
    /// Whether the program can index it, so that its arrays must lie in memory.
    is_variable: bool,
    /// Such a read misses whatever shape the place gains later.
    is_read_in_loop: Cell<bool>,
}

/// A place that nothing was written to yet, when it was made.
pub struct Pending {
    origin: Origin,
    place: OnceCell<Place>,
}

/// A place for a reference.
pub struct Reference {
    origin: Origin,
    access: Access,
    /// The position of the target that is in use.
    selector: Variable,
    targets: RefCell<Vec<Target>>,
}

#[derive(Clone)]
enum Target {
    /// Anything of this type in memory, or elements of this type if there is a length.
    Memory {
        array: Variable,
        offset: Variable,
        len: Option<Variable>,
        ty: &'static Type,
        whole: Option<&'static Type>,
    },
    /// What a shared reference refers to cannot change, so a copy does as well.
    Copy(Place),
    /// One particular variable.
    Fixed(Place),
}

impl Origin {
    fn part(&self, name: impl std::fmt::Display) -> Self {
        Self { name: format!("{}.{name}", self.name), is_read_in_loop: false.into(), ..*self }
    }

    fn note_read(&self, lowerer: &Lowerer) {
        self.is_read_in_loop.set(self.is_read_in_loop.get() || lowerer.loops > self.loops);
    }

    fn note_growth(&self, lowerer: &mut Lowerer) {
        if self.is_read_in_loop.take() && lowerer.loops > self.loops {
            lowerer.outgrown = Some(lowerer.outgrown.unwrap_or(self.loops).min(self.loops));
        }
    }

    fn pending(self) -> Place {
        Place::Pending(Pending { origin: self, place: OnceCell::new() }.into())
    }
}

impl Pending {
    pub fn place(&self) -> Option<&Place> {
        self.place.get()
    }

    pub fn note_read(&self, lowerer: &Lowerer) {
        self.origin.note_read(lowerer);
    }

    /// rustc lets nothing be read before it is written, so such a read is never reached.
    pub fn read_empty<T>(&self, lowerer: &Lowerer) -> Flow<T> {
        self.note_read(lowerer);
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
            is_read_in_loop: false.into(),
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
                let (flag, inner) =
                    (self.declare_zero(&origin.part("is_some"), Scalar::Bool), origin.part("value"));
                let payload = match payload {
                    Some(payload) if !payload.has_reference() => self.reserve(&inner, payload)?,
                    _ => inner.pending(),
                };
                Place::Option(flag, payload.into())
            }
            Val::Ref(access, _) => {
                let (origin, selector) = (origin.clone(), self.declare_zero(origin, Scalar::U64));
                Place::Reference(Reference { origin, access, selector, targets: RefCell::default() }.into())
            }
            Val::Text(_) | Val::Closure(_) | Val::Iter(_) => {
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

    /// A variable for arrays like this one. Until it is written it holds that, or else an empty one.
    fn declare_array(&mut self, origin: &Origin, array: Value) -> Variable {
        let is_visible = self.b.open_regions()[..=origin.depth].contains(&self.b.region_of(array));
        let (element, zero) = (self.b.scalar(array), self.size(0));
        self.b.at_depth(origin.depth, |b| {
            let initial = if is_visible { array } else { b.op(Op::Alloc(element), &[zero]) };
            b.declare(&*origin.name, initial)
        })
    }

    pub fn read_reference(&mut self, reference: &Reference) -> Flow {
        reference.origin.note_read(self);
        let targets = reference.targets.borrow().clone();
        let places = targets.into_iter().map(|target| match target {
            Target::Memory { array, offset, len, ty, whole } => {
                let address = Address { array: self.b.get(array), offset: self.b.get(offset) };
                Ok(match len {
                    Some(len) => Place::Slice(Slice { address, len: self.b.get(len), element: ty, whole }),
                    None => Place::Stored(address, ty),
                })
            }
            Target::Copy(place) => self.read(&place).map(Place::Value),
            Target::Fixed(place) => Ok(place),
        });
        let places: Rc<[Place]> = places.collect::<Flow<_>>()?;
        let place = match &*places {
            [] => return Err(Stop::Diverged),
            [only] => only.clone(),
            _ => Place::Choice(self.b.get(reference.selector), places),
        };
        Ok(Val::reference(reference.access, place))
    }

    pub fn write_reference(&mut self, reference: &Reference, access: Access, place: &Place) -> Flow<()> {
        if let Place::Choice(position, choices) = place {
            return self.each_choice(*position, choices, |this, choice| {
                this.write_reference(reference, access, choice)
            });
        }
        // A reference to a vector is as good as one to its elements, and two of those can trade places.
        let behind = self.peel(place.clone())?;
        let position = match place.settled() {
            _ if self.is_addressable(&behind) => {
                let slice = self.slice(&behind)?;
                self.point(reference, slice.address, Some(slice.len), slice.element, slice.whole)
            }
            &Place::Stored(address, ty) if access == Access::Mutable || ty.is_bulky() => {
                self.point(reference, address, None, ty, None)
            }
            place if access == Access::Mutable => {
                let suits =
                    |_: &Self, target: &Target| matches!(target, Target::Fixed(known) if known.is(place));
                self.find_target(reference, suits, |_| Target::Fixed(place.clone())).0
            }
            _ => {
                let new = |_: &mut Self| Target::Copy(reference.origin.part("value").pending());
                let (position, target) =
                    self.find_target(reference, |_, target| matches!(target, Target::Copy(_)), new);
                let Target::Copy(copy) = target else { unreachable!("the target is a copy") };
                self.read(place).and_then(|val| self.write(&copy, val))?;
                position
            }
        };
        let position = self.size(position);
        self.b.set(reference.selector, position);
        Ok(())
    }

    /// Makes a reference point into memory, and gives the position of that target.
    fn point(
        &mut self,
        reference: &Reference,
        address: Address,
        length: Option<Value>,
        ty: &'static Type,
        whole: Option<&'static Type>,
    ) -> usize {
        let origin = &reference.origin;
        let suits = |this: &Self, target: &Target| matches!(*target, Target::Memory { array, .. } if this.b[array].ty == this.b.ty(address.array));
        let (position, target) = self.find_target(reference, suits, |this| Target::Memory {
            array: this.declare_array(origin, address.array),
            offset: this.declare_zero(&origin.part("offset"), Scalar::U64),
            len: length.map(|_| this.declare_zero(&origin.part("len"), Scalar::U64)),
            ty,
            whole,
        });
        let Target::Memory { array, offset, len, .. } = target else {
            unreachable!("the target is in memory")
        };
        for (variable, value) in
            [(array, address.array), (offset, address.offset)].into_iter().chain(len.zip(length))
        {
            self.b.set(variable, value);
        }
        position
    }

    /// The first target that `suits`, or a new one, with its position.
    fn find_target(
        &mut self,
        reference: &Reference,
        suits: impl Fn(&Self, &Target) -> bool,
        new: impl FnOnce(&mut Self) -> Target,
    ) -> (usize, Target) {
        let mut targets = reference.targets.borrow_mut();
        let position = targets.iter().position(|target| suits(self, target)).unwrap_or(targets.len());
        if position == targets.len() {
            reference.origin.note_growth(self);
            targets.push(new(self));
        }
        (position, targets[position].clone())
    }
}
