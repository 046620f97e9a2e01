//! The methods of `Option`, and of the `Result` of `try_from`, which is held as one.

use super::Request;
use crate::{
    Shape, Type,
    lowerer::{Flow, Lowerer, Stop},
    syntax::Access,
    val::{Place, Slice, Val},
};
use trefoil_ir::Compare;

impl Lowerer {
    pub(super) fn option_method(
        &mut self,
        place: &Place,
        Request { name, args, .. }: Request,
    ) -> Flow<Option<Val>> {
        let (is_some, inner) = self.option_parts(place)?;
        let payload = |this: &mut Self| this.read(inner.as_ref().ok_or(Stop::Diverged)?);
        let mapped =
            |this: &mut Self, f: &Val| payload(this).and_then(|payload| this.apply(f, vec![payload]));
        let whole = |this: &mut Self| this.read(place);
        let none = |this: &mut Self| Ok(this.none());
        let given = |val: &Val| {
            let val = val.clone();
            |_: &mut Self| Ok(val)
        };
        Ok(Some(match (name, args) {
            ("ok", []) => whole(self)?,
            ("is_some" | "is_ok", []) => is_some.into(),
            ("is_none" | "is_err", []) => self.not(is_some).into(),
            ("is_some_and" | "is_none_or", [test]) => {
                let otherwise = self.b.literal(name == "is_none_or").into();
                self.branch(is_some, |this| mapped(this, test), given(&otherwise))?
            }
            ("unwrap", []) => {
                self.assert(is_some, "called `Option::unwrap()` on a `None` value");
                payload(self)?
            }
            ("expect", [Val::Text(message)]) => {
                self.assert(is_some, message);
                payload(self)?
            }
            ("unwrap_or", [default]) => self.branch(is_some, payload, given(default))?,
            ("unwrap_or_else", [make]) => {
                self.branch(is_some, payload, |this| this.apply(make, Vec::new()))?
            }
            ("unwrap_or_default", []) => match payload(self)? {
                Val::Scalar(value) => {
                    let zero = self.like(value, 0);
                    self.select(is_some, value, zero).into()
                }
                _ => {
                    return self
                        .refuse("`unwrap_or_default` on this type", "write `unwrap_or(Default::default())`");
                }
            },
            ("map", [f]) => self.branch(is_some, |this| mapped(this, f).map(|val| this.some(val)), none)?,
            ("map_or", [default, f]) => self.branch(is_some, |this| mapped(this, f), given(default))?,
            ("map_or_else", [make, f]) => {
                self.branch(is_some, |this| mapped(this, f), |this| this.apply(make, Vec::new()))?
            }
            ("and_then", [f]) => self.branch(is_some, |this| mapped(this, f), none)?,
            ("and", [other]) => self.branch(is_some, given(other), none)?,
            ("or", [other]) => self.branch(is_some, whole, given(other))?,
            ("or_else", [make]) => self.branch(is_some, whole, |this| this.apply(make, Vec::new()))?,
            ("filter", [test]) => {
                let passes = |this: &mut Self| payload(this).and_then(|val| this.holds(test, val.borrowed()));
                let is_kept = self.short_circuit(is_some, false, passes)?;
                self.branch(is_kept, whole, none)?
            }
            ("zip", [other]) => {
                let (other_is_some, other) = self.option_parts(&Place::Value(other.clone()))?;
                let Some(other) = other.filter(|_| inner.is_some()) else { return none(self).map(Some) };
                Val::option(
                    self.and(is_some, other_is_some),
                    Val::tuple([payload(self)?, self.read(&other)?]),
                )
            }
            ("flatten", []) => self.branch(is_some, payload, none)?,
            ("copied" | "cloned", []) => self.branch(
                is_some,
                |this| payload(this).and_then(|val| this.copied(val)).map(|val| this.some(val)),
                none,
            )?,
            ("as_ref" | "as_mut", []) => {
                let access = if name == "as_mut" { Access::Mutable } else { Access::Shared };
                Val::Option(is_some, inner.clone().map(|inner| Val::reference(access, inner).into()))
            }
            ("take", []) => none(self).and_then(|none| self.replace(place, none))?,
            ("replace", [new]) => {
                let new = self.some(new.clone());
                self.replace(place, new)?
            }
            _ => return Ok(None),
        }))
    }

    /// `try_from`, between integers or from a slice to an array.
    pub(super) fn try_convert(&mut self, from: Val, to: &'static Type) -> Flow {
        match (from, to.shape) {
            (Val::Scalar(x), Shape::Scalar) if self.b.scalar(x).is_int() && to.unit.is_int() => {
                let from = self.b.scalar(x);
                let above = self.compare_int(Compare::Ge, x, to.unit.min_int().max(from.min_int()));
                let below = self.compare_int(Compare::Le, x, to.unit.max_int().min(from.max_int()));
                Ok(Val::option(self.and(above, below), self.cast(to.unit, x).into()))
            }
            (from @ Val::Ref(..), Shape::Array(_, len)) => {
                let slice = self.slice(&Place::Value(from))?;
                let fits = self.compare_int(Compare::Eq, slice.len, len as i128);
                let array = |this: &mut Self| this.load(slice.address, to).map(|array| this.some(array));
                self.branch(fits, array, |this| Ok(this.none()))
            }
            _ => self.refuse("this `TryFrom`", "write it as a method in a `#[kernel] impl`"),
        }
    }

    /// A clone of `*reference`.
    pub(super) fn copied(&mut self, reference: Val) -> Flow {
        let place = self.dereference(Place::Value(reference))?;
        if let Place::Slice(Slice { whole: None, .. }) = place {
            return self.copy_to_vector(&place);
        }
        self.read(&place).and_then(|val| self.duplicate(val, true))
    }
}
