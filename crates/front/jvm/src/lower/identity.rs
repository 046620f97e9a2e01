//! `==` on references. What comes from outside the program has an identity, and what it makes is a value.

use super::{
    Lowerer, Lowering, Stop,
    arrays::Array,
    value::{Choice, Kind, Origin, Reference, Val},
};
use crate::{
    class::{ENUM, Member},
    descriptor::Primitive,
};
use trefoil_ir::{Binary, Compare, Value};

const NO_IDENTITY: &str = "this compares boxes, strings or objects that the program makes by `==`, but they are values without an identity";

impl Lowerer<'_, '_> {
    /// Which of the call's objects this is, as in a [table](crate::Entry::Object).
    pub(super) fn identity(&mut self, choice: &Choice) -> Lowering<Value> {
        match (&*choice.kind, choice.parts.first()) {
            (&Kind::Known(object), _) => Ok(self.b.literal(object as i32 + 1)),
            (Kind::Object(_), Some(&Val::Leaf(identity))) => Ok(identity),
            (Kind::Object(_), _) => {
                self.needs.identities = true;
                Err(Stop::Again)
            }
            _ => self.cannot_use(choice),
        }
    }

    pub(super) fn are_same(&mut self, a: &Reference, b: &Reference) -> Lowering<Value> {
        let mut result = self.b.literal(false);
        for (first, second) in
            a.choices.iter().flat_map(|first| b.choices.iter().map(move |second| (first, second)))
        {
            if self.may_be_same(first, second)? {
                let [is_first, is_second] = [(a, first), (b, second)]
                    .map(|(reference, choice)| self.is_among(reference, |own| own.number == choice.number));
                let are_chosen = self.binary(Binary::And, is_first, is_second);
                let are_same = self.are_same_choices(first, second, are_chosen)?;
                result = self.compute([result, are_chosen, are_same], |[earlier, chosen, same]| {
                    earlier | chosen & same
                });
            }
        }
        Ok(result)
    }

    fn may_be_same(&mut self, a: &Choice, b: &Choice) -> Lowering<bool> {
        Ok(match (&*a.kind, &*b.kind) {
            (Kind::Null, _)
            | (_, Kind::Null)
            | (Kind::Known(_), Kind::Known(_))
            | (Kind::Class(_), Kind::Class(_)) => a.kind == b.kind,
            (Kind::Foreign(_), _) => return self.cannot_use(a),
            (_, Kind::Foreign(_)) => return self.cannot_use(b),
            _ => self.type_of(a) == self.type_of(b),
        })
    }

    /// For two that [may be the same](Self::may_be_same).
    fn are_same_choices(&mut self, a: &Choice, b: &Choice, are_chosen: Value) -> Lowering<Value> {
        if let (Some(a), Some(b)) = (Array::of(a), Array::of(b)) {
            return self.are_same_arrays(&a, &b);
        }
        if let (Kind::Null | Kind::Class(_), _) | (Kind::Known(_), Kind::Known(_)) = (&*a.kind, &*b.kind) {
            return Ok(self.b.literal(true));
        }
        let (class, ordinal) = (
            self.class_of(a).filter(|class| Primitive::boxed_by(class).is_none()),
            Member::new(ENUM, "ordinal", "I"),
        );
        if let Some(class) = &class
            && self.fields_of(class)?.contains(&ordinal)
        {
            let (a, b) = (self.field_of(a, &ordinal)?, self.field_of(b, &ordinal)?);
            return Ok(self.compare(Compare::Eq, a.leaf(), b.leaf()));
        }
        if class.is_none() || [a, b].iter().all(|choice| choice.origins.contains(&Origin::MadeOnce)) {
            let help = match &*self.frame().method.id.name {
                "equals" => "drop this shortcut from `equals`",
                _ => "use `equals`, or compare their fields",
            };
            return self.refuse(NO_IDENTITY, help);
        }
        let (first, second) = (self.identity(a)?, self.identity(b)?);
        if a.may_be_made() && b.may_be_made() {
            let can_tell =
                self.compute([first, second, are_chosen], |[a, b, chosen]| (a | b).ne(0) | !chosen);
            self.require(can_tell, NO_IDENTITY)?;
        }
        Ok(self.compare(Compare::Eq, first, second))
    }

    pub(super) fn are_same_arrays(&mut self, a: &Array, b: &Array) -> Lowering<Value> {
        let both = || a.origins.intersection(&b.origins);
        if both().next().is_none() {
            return Ok(self.b.literal(false));
        }
        if both().any(|&origin| origin == Origin::MadeInLoop) && a.storage != b.storage {
            return self.refuse(
                "this compares arrays that were both made in a loop",
                "keep a number that tells them apart",
            );
        }
        Ok(self
            .compute([a.owner, b.owner, a.start, b.start], |[a, b, start, other]| a.eq(b) & start.eq(other)))
    }
}
