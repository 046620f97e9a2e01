//! Reads places, writes them, and finds their parts.

use crate::{
    Shape, Type,
    lowerer::{Flow, Lowerer},
    val::{Group, Place, Val},
};
use trefoil_ir::{Compare, Scalar, Value};

impl Lowerer {
    pub fn read(&mut self, place: &Place) -> Flow {
        Ok(match place.settled() {
            Place::Value(val) => val.clone(),
            &Place::Variable(variable, None) => Val::Scalar(self.b.get(variable)),
            &Place::Variable(variable, Some(ty)) => Val::Enum(ty, self.b.get(variable)),
            Place::Group(group, parts) => {
                Val::Group(*group, parts.iter().map(|part| self.read(part)).collect::<Flow<_>>()?)
            }
            Place::Option(..) => {
                let (is_some, payload) = self.option_parts(place)?;
                Val::Option(is_some, payload.map(|payload| self.read(&payload)).transpose()?.map(Into::into))
            }
            &Place::Stored(address, ty) => self.load(address, ty)?,
            &Place::Slice(slice) => match slice.whole {
                Some(ty) => self.load(slice.address, ty)?,
                // Only a reference to a reference to it can be read, and holders drop the outer one.
                None => Val::slice(crate::syntax::Access::Shared, slice),
            },
            Place::Choice(position, choices) => {
                let result = self.result_slot();
                self.each_choice(*position, choices, |this, choice| {
                    this.read(choice).and_then(|val| this.write(&result, val))
                })?;
                self.read(&result)?
            }
            Place::Reference(reference) => self.read_reference(reference)?,
            Place::Pending(pending) => return pending.read_empty(self),
        })
    }

    pub fn write(&mut self, place: &Place, val: Val) -> Flow<()> {
        match (place.settled(), val) {
            (Place::Pending(pending), val) => {
                let place = self.fill(pending, &val)?;
                self.write(&place, val)
            }
            (&Place::Variable(variable, _), Val::Scalar(value) | Val::Enum(_, value)) => {
                self.b.set(variable, value);
                Ok(())
            }
            (&Place::Value(Val::End(owner)), Val::End(new)) => {
                self.assign_end(owner, new);
                Ok(())
            }
            (Place::Group(_, places), Val::Group(_, vals)) => {
                places.iter().zip(&*vals).try_for_each(|(place, val)| self.write(place, val.clone()))
            }
            (Place::Option(flag, place), Val::Option(is_some, payload)) => {
                self.b.set(*flag, is_some);
                let Some(payload) = payload else { return Ok(()) };
                let is_valid = if payload.has_reference() { is_some } else { self.b.literal(true) };
                self.when(is_valid, |this| this.write(place, (*payload).clone()))
            }
            (&Place::Stored(address, ty), val) => self.store(address, ty, val),
            (&Place::Slice(slice), val @ (Val::Group(..) | Val::Bulk { .. })) if slice.whole.is_some() => {
                slice.whole.map_or(Ok(()), |ty| self.store(slice.address, ty, val))
            }
            (Place::Choice(position, choices), val) => {
                self.each_choice(*position, choices, |this, choice| this.write(choice, val.clone()))
            }
            (Place::Reference(reference), Val::Ref(access, target)) => {
                self.write_reference(reference, access, &target)
            }
            // rustc may have dereferenced either side to make the types fit.
            (Place::Variable(..) | Place::Group(..) | Place::Option(..), Val::Ref(_, target)) => {
                self.read(&target).and_then(|val| self.write(place, val))
            }
            (Place::Reference(_), val) => self.write(place, val.borrowed()),
            _ => self.refuse(
                "this assignment",
                "assign to a `mut` variable that holds plain data, or to an element",
            ),
        }
    }

    /// Runs `visit` on the one of `choices` that `position` selects.
    pub fn each_choice(
        &mut self,
        position: Value,
        choices: &[Place],
        mut visit: impl FnMut(&mut Self, &Place) -> Flow<()>,
    ) -> Flow<()> {
        choices.iter().enumerate().try_for_each(|(index, choice)| {
            self.check_limits()?;
            let is_chosen = self.compare_int(Compare::Eq, position, index as i128);
            self.when(is_chosen, |this| visit(this, choice))
        })
    }

    /// `*place`. A place that holds no reference is its own target, as where a coercion took one away.
    pub fn dereference(&mut self, place: Place) -> Flow<Place> {
        if !place.holds_reference() {
            return Ok(place);
        }
        match self.read(&place)? {
            Val::Ref(_, target) => Ok((*target).clone()),
            _ => self.unexpected(),
        }
    }

    /// The place behind all references.
    pub fn peel(&mut self, mut place: Place) -> Flow<Place> {
        while place.holds_reference() {
            place = self.dereference(place)?;
        }
        Ok(place)
    }

    /// The value behind all references.
    pub fn referent(&mut self, val: Val) -> Flow {
        if !matches!(val, Val::Ref(..)) {
            return Ok(val);
        }
        let place = self.peel(Place::Value(val))?;
        self.read(&place)
    }

    /// What kind of struct or tuple a place holds, and the number of its fields.
    pub fn group_of(&self, place: &Place) -> Flow<(Group, usize)> {
        match place.settled() {
            Place::Value(Val::Group(group, parts)) => Ok((*group, parts.len())),
            Place::Group(group, parts) => Ok((*group, parts.len())),
            Place::Stored(_, ty @ Type { shape: Shape::Record(_, fields), .. }) => {
                Ok((Group::of_record(ty), fields.len()))
            }
            Place::Choice(_, choices) => self.group_of(&choices[0]),
            Place::Pending(pending) => pending.read_empty(self),
            _ => self.unexpected(),
        }
    }

    pub fn field(&mut self, place: &Place, name: &str) -> Flow<Place> {
        match self.group_of(place)?.0.position(name) {
            Some(position) => self.field_at(place, position),
            None => self.refuse(format!("`Deref` to reach the field `{name}`"), "name the path to the field"),
        }
    }

    pub fn field_at(&mut self, place: &Place, position: usize) -> Flow<Place> {
        Ok(match place.settled() {
            Place::Value(Val::Group(_, parts)) => Place::Value(parts[position].clone()),
            Place::Group(_, parts) => parts[position].clone(),
            &Place::Stored(address, ty) => {
                let (address, ty) = self.part(address, ty, position);
                Place::Stored(address, ty)
            }
            Place::Choice(chosen, choices) => Place::Choice(
                *chosen,
                choices.iter().map(|choice| self.field_at(choice, position)).collect::<Flow<_>>()?,
            ),
            _ => return self.unexpected(),
        })
    }

    /// Whether an option is `Some`, and its payload, unless it is surely `None`.
    pub fn option_parts(&mut self, place: &Place) -> Flow<(Value, Option<Place>)> {
        let Some(payload) = self.payload(place)? else { return Ok((self.b.literal(false), None)) };
        let is_some = match *place.settled() {
            Place::Value(Val::Option(is_some, _)) => is_some,
            Place::Option(flag, _) => self.b.get(flag),
            Place::Stored(address, ty) => self.load_scalar(address, ty, 0, Scalar::Bool),
            Place::Choice(position, ref choices) => {
                let result = self.result_slot();
                self.each_choice(position, choices, |this, choice| {
                    this.option_parts(choice).and_then(|(is_some, _)| this.write(&result, is_some.into()))
                })?;
                self.read(&result).and_then(|is_some| self.scalar(is_some))?
            }
            _ => unreachable!("only an option has a payload"),
        };
        Ok((is_some, Some(payload)))
    }

    /// The place of an option's payload, which reads nothing.
    fn payload(&mut self, place: &Place) -> Flow<Option<Place>> {
        Ok(match place.settled() {
            Place::Value(Val::Option(_, payload)) => payload.as_deref().cloned().map(Place::Value),
            Place::Option(_, payload) => match payload.settled() {
                Place::Pending(pending) => {
                    pending.note_use(self);
                    None
                }
                payload => Some(payload.clone()),
            },
            &Place::Stored(address, ty @ Type { shape: Shape::Option(_), .. }) => {
                let (address, ty) = self.part(address, ty, 0);
                Some(Place::Stored(address, ty))
            }
            Place::Choice(position, choices) => {
                let payloads = choices.iter().map(|choice| self.payload(choice)).collect::<Flow<Vec<_>>>()?;
                // The payload of a `None` is never used, so any can stand in.
                payloads.iter().flatten().next().map(|any| {
                    let payloads = payloads.iter().map(|payload| payload.as_ref().unwrap_or(any).clone());
                    Place::Choice(*position, payloads.collect())
                })
            }
            Place::Pending(pending) => return pending.read_empty(self),
            _ => return self.unexpected(),
        })
    }
}
