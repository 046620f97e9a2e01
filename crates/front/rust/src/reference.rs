//! Places that hold references.
//!
//! The IR has no pointers. Such a place lists the kinds of target that it has been given, and holds a
//! number that selects one. Most have one target, and whatever never changes needs no variable.

use crate::{
    Type,
    holder::Origin,
    lowerer::{Flow, Lowerer, Stop},
    syntax::Access,
    val::{Address, Place, Slice, Val},
};
use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};
use trefoil_ir::{Op, Value, Variable};

pub struct Reference {
    origin: Origin,
    access: Access,
    /// The position of the target that is in use.
    selector: Component,
    targets: RefCell<Vec<Rc<Target>>>,
}

enum Target {
    /// A value of the type `ty` in memory or, with a length, elements of that type.
    Memory {
        array: Component,
        offset: Component,
        len: Option<Component>,
        ty: &'static Type,
        whole: Option<&'static Type>,
    },
    /// What a shared reference refers to cannot change, so a copy does as well.
    Copy(Place),
    /// One particular variable.
    Fixed(Place),
}

/// One IR value of a reference.
#[derive(Default)]
struct Component(Cell<State>);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Unwritten,
    Always(Value),
    Variable(Variable),
}

impl Reference {
    pub fn new(origin: Origin, access: Access) -> Self {
        Self { origin, access, selector: Component::default(), targets: RefCell::default() }
    }

    /// The first target that `suits`, or a new one, with its position.
    fn target(&self, suits: impl Fn(&Target) -> bool, new: impl FnOnce() -> Target) -> (usize, Rc<Target>) {
        let mut targets = self.targets.borrow_mut();
        let position = targets.iter().position(|target| suits(target)).unwrap_or(targets.len());
        if position == targets.len() {
            targets.push(new().into());
        }
        (position, targets[position].clone())
    }
}

impl Component {
    fn ty(&self, lowerer: &Lowerer) -> Option<trefoil_ir::Type> {
        match self.0.get() {
            State::Unwritten => None,
            State::Always(value) => Some(lowerer.b.ty(value)),
            State::Variable(variable) => Some(lowerer.b[variable].ty),
        }
    }

    fn read(&self, lowerer: &mut Lowerer) -> Value {
        match self.0.get() {
            State::Unwritten => unreachable!("a target is written when it is made"),
            State::Always(value) => value,
            State::Variable(variable) => lowerer.b.get(variable),
        }
    }

    fn write(&self, lowerer: &mut Lowerer, origin: &Origin, suffix: &str, value: Value) {
        let is_visible = lowerer.b.open_regions()[..=origin.depth].contains(&lowerer.b.region_of(value));
        let variable = match self.0.get() {
            State::Always(old) if old == value => return,
            State::Variable(variable) => variable,
            state => {
                origin.note_growth(lowerer);
                if matches!(state, State::Unwritten) && is_visible {
                    return self.0.set(State::Always(value));
                }
                let (ty, zero) = (lowerer.b.ty(value), lowerer.size(0));
                lowerer.b.at_depth(origin.depth, |b| {
                    let initial = match state {
                        State::Always(old) => old,
                        _ if ty.is_array() => b.op(Op::Alloc(ty.scalar()), &[zero]),
                        _ => zero,
                    };
                    b.declare([&origin.name, suffix].concat(), initial)
                })
            }
        };
        self.0.set(State::Variable(variable));
        lowerer.b.set(variable, value);
    }
}

impl Lowerer {
    pub fn read_reference(&mut self, reference: &Reference) -> Flow {
        reference.origin.note_use(self);
        let targets = reference.targets.borrow().clone();
        let places = targets.iter().map(|target| match **target {
            Target::Memory { ref array, ref offset, ref len, ty, whole } => {
                let address = Address { array: array.read(self), offset: offset.read(self) };
                Ok(match len {
                    Some(len) => Place::Slice(Slice { address, len: len.read(self), element: ty, whole }),
                    None => Place::Stored(address, ty),
                })
            }
            Target::Copy(ref place) => self.read(place).map(Place::Value),
            Target::Fixed(ref place) => Ok(place.clone()),
        });
        let places: Rc<[Place]> = places.collect::<Flow<_>>()?;
        let place = match &*places {
            [] => return Err(Stop::Diverged),
            [only] => only.clone(),
            _ => Place::Choice(reference.selector.read(self), places),
        };
        Ok(Val::reference(reference.access, place))
    }

    pub fn write_reference(&mut self, reference: &Reference, access: Access, place: &Place) -> Flow<()> {
        if let Place::Choice(position, choices) = place {
            return self.each_choice(*position, choices, |this, choice| {
                this.write_reference(reference, access, choice)
            });
        }
        let (origin, known) = (&reference.origin, reference.targets.borrow().len());
        // A reference to a vector is as good as one to its elements, and two of those can trade places.
        let behind = self.peel(place.clone())?;
        let position = match place.settled() {
            _ if behind.is_addressable() => {
                let slice = self.slice(&behind)?;
                let whole = slice.whole.filter(|_| !place.holds_reference());
                self.point(reference, slice.address, Some(slice.len), slice.element, whole)
            }
            &Place::Stored(address, ty) if access == Access::Mutable || ty.is_bulky() => {
                self.point(reference, address, None, ty, None)
            }
            place if access == Access::Mutable => {
                let suits = |target: &Target| matches!(target, Target::Fixed(known) if known.is(place));
                reference.target(suits, || Target::Fixed(place.clone())).0
            }
            _ => {
                let new = || Target::Copy(origin.content().pending());
                let (position, target) = reference.target(|target| matches!(target, Target::Copy(_)), new);
                let Target::Copy(copy) = &*target else { unreachable!("the target is a copy") };
                self.read(place).and_then(|val| self.write(copy, val))?;
                position
            }
        };
        if position == known {
            origin.note_growth(self);
        }
        let position = self.size(position);
        reference.selector.write(self, origin, ".target", position);
        // What needed no variable this time must be written after all, if it gains one in this loop.
        origin.note_use(self);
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
        let wanted = Some(self.b.ty(address.array));
        let suits =
            |target: &Target| matches!(target, Target::Memory { array, .. } if array.ty(self) == wanted);
        let new = Component::default;
        let (position, target) = reference.target(suits, || Target::Memory {
            array: new(),
            offset: new(),
            len: length.map(|_| new()),
            ty,
            whole,
        });
        let Target::Memory { array, offset, len, .. } = &*target else {
            unreachable!("the target is in memory")
        };
        array.write(self, &reference.origin, "", address.array);
        offset.write(self, &reference.origin, ".offset", address.offset);
        if let Some((len, length)) = len.as_ref().zip(length) {
            len.write(self, &reference.origin, ".len", length);
        }
        position
    }
}
