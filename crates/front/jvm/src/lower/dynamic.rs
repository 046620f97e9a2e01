//! What javac leaves to `invokedynamic`: lambdas, joining strings, the methods of records, and patterns.

use super::{
    Frame, Lowerer, Lowering,
    text::Text,
    value::{Choice, Kind, Reference, Val},
};
use crate::{
    class::{CallSite, ENUM, Invocation, Lambda, Literal, Member},
    descriptor::{Name, Primitive, Signature, class_name, class_of, scalar, simple, type_of},
};
use trefoil_ir::{Binary, Compare, Scalar, Value};

impl Lowerer<'_, '_> {
    pub(super) fn call_site(&mut self, site: &CallSite, mut arguments: Vec<Val>) -> Lowering<Val> {
        for (argument, ty) in arguments.iter_mut().zip(Signature::of(&site.descriptor).params) {
            *argument = self.typed(argument.clone(), scalar(ty))?;
        }
        match (&*site.bootstrap.class, &*site.bootstrap.name, &arguments[..]) {
            ("java/lang/invoke/LambdaMetafactory", ..) => self.lambda(site, arguments),
            ("java/lang/invoke/StringConcatFactory", "makeConcat", _) => self.joined(&arguments, Kind::Text),
            ("java/lang/invoke/StringConcatFactory", ..) => self.concatenate(&site.arguments, &arguments),
            ("java/lang/runtime/ObjectMethods", _, [_, ..]) => self.record_method(site, &arguments),
            ("java/lang/runtime/SwitchBootstraps", _, [subject, Val::Leaf(restart)]) => {
                self.matching_case(site, subject, *restart).map(Val::Leaf)
            }
            _ => self.unsupported_call(&site.bootstrap),
        }
    }

    fn lambda(&mut self, site: &CallSite, captured: Vec<Val>) -> Lowering<Val> {
        let Signature { params, result } = Signature::of(&site.descriptor);
        let (
            [
                Literal::MethodType(erased),
                Literal::Method(invocation, target),
                Literal::MethodType(instantiated),
                more @ ..,
            ],
            Some(interface),
        ) = (&site.arguments[..], result.and_then(class_of))
        else {
            return self.malformed("a lambda lacks its method");
        };
        let Frame { method, at, .. } = self.frame();
        let lambda = Lambda {
            name: format!(
                "{}$$Lambda.{}{}.{at}",
                method.id.class,
                method.id.name,
                method.id.descriptor.replace([';', '['], "_")
            )
            .into(),
            implements: Member::new(interface, &site.name, erased),
            instantiated: instantiated.clone(),
            bridges: more
                .iter()
                .filter_map(|more| if let Literal::MethodType(ty) = more { Some(ty.clone()) } else { None })
                .collect(),
            markers: more
                .iter()
                .filter_map(
                    |more| if let Literal::Class(ty) = more { class_of(ty).map(Name::from) } else { None },
                )
                .collect(),
            target: target.clone(),
            invocation: *invocation,
            captured: params.into_iter().map(Name::from).collect(),
        };
        captured.iter().try_for_each(|val| self.may_keep(val))?;
        self.library.add_lambda(&lambda);
        self.object(&lambda.name, captured)
    }

    fn concatenate(&mut self, constants: &[Literal], arguments: &[Val]) -> Lowering<Val> {
        let [Literal::Text(recipe), constants @ ..] = constants else {
            return self.malformed("a string lacks its recipe");
        };
        let (mut text, mut arguments, mut constants) = (Text::default(), arguments.iter(), constants.iter());
        for character in recipe.chars() {
            let part = match character {
                '\u{1}' => arguments.next().cloned(),
                '\u{2}' => constants.next().map(|constant| self.literal(constant)).transpose()?,
                _ => {
                    text.push_str(character.encode_utf8(&mut [0; 4]));
                    continue;
                }
            };
            let Some(part) = part else { return self.malformed("a string lacks a part") };
            self.append(&mut text, &part)?;
        }
        Ok(self.finish_text(text, Kind::Text))
    }

    fn record_method(&mut self, site: &CallSite, arguments: &[Val]) -> Lowering<Val> {
        let Some(Literal::Class(ty)) = site.arguments.first() else {
            return self.malformed("a record lacks its class");
        };
        let fields: Vec<&Member> = site
            .arguments
            .iter()
            .filter_map(|literal| if let Literal::Field(field) = literal { Some(field) } else { None })
            .collect();
        let record = self.as_reference(&arguments[0])?;
        match (&*site.name, arguments) {
            ("toString", _) => {
                let mut text = Text::default();
                text.push_str(&format!("{}[", simple(class_name(ty))));
                for (position, field) in fields.iter().enumerate() {
                    text.push_str(&format!("{}{}=", if position > 0 { ", " } else { "" }, field.name));
                    let val = self.get_field(&record, field)?;
                    self.append(&mut text, &val)?;
                }
                text.push_str("]");
                Ok(self.finish_text(text, Kind::Text))
            }
            ("hashCode", _) => {
                let mut hash = self.b.literal(0i32);
                for field in fields {
                    let val = self.get_field(&record, field)?;
                    let own = self.hash_code(&val)?;
                    hash = self.compute([hash, own], |[hash, own]| hash * 31 + own);
                }
                Ok(Val::Leaf(hash))
            }
            ("equals", [_, Val::Reference(other)]) => {
                let is_alike =
                    |this: &mut Self, choice: &Choice| Ok(this.type_of(choice).as_ref() == Some(ty));
                let result = self.for_groups(other, is_alike, |this, is_alike, other| {
                    let mut all = this.b.literal(is_alike);
                    for field in fields.iter().filter(|_| is_alike) {
                        let (own, others) = (this.get_field(&record, field)?, this.get_field(&other, field)?);
                        let are_equal = this.are_equal(&own, &others)?;
                        all = this.binary(Binary::And, all, are_equal);
                    }
                    Ok(Some(Val::Leaf(all)))
                })?;
                Ok(result.expect("each case has a value"))
            }
            _ => self.unsupported_call(&site.bootstrap),
        }
    }

    /// The position of the first label from `restart` on that the subject matches, or -1 for null.
    fn matching_case(&mut self, site: &CallSite, subject: &Val, restart: Value) -> Lowering<Value> {
        let Val::Reference(reference) = subject else {
            return self.refuse("this matches a primitive against patterns", "use constants as labels");
        };
        let mut case = self.b.literal(site.arguments.len() as i32);
        for (position, label) in site.arguments.iter().enumerate().rev() {
            let matches = match label {
                Literal::Class(ty) => self.is_instance(reference, ty)?,
                Literal::Text(name) if &*site.bootstrap.name == "enumSwitch" => {
                    self.is_constant(reference, ENUM, name)?
                }
                Literal::Text(text) => self.is_text(reference, text)?,
                &Literal::Number(number) => {
                    let matches = self.of_choices(reference, |this, choice| {
                        let boxed = this.class_of(choice).and_then(|class| Primitive::boxed_by(&class));
                        let Some(primitive) = boxed.filter(|primitive| primitive.scalar.is_int()) else {
                            return Ok(Val::Leaf(this.b.literal(false)));
                        };
                        let own = this.unbox(choice, primitive)?;
                        let own = this.cast(Scalar::I64, own);
                        Ok(Val::Leaf(this.compare_int(Compare::Eq, own, number.as_int())))
                    })?;
                    matches.leaf()
                }
                // `EnumDesc.of(ClassDesc.of(class), name)`
                Literal::Computed(parts) => {
                    let [_, Literal::Computed(class), Literal::Text(name)] = &parts[..] else {
                        return self.unsupported_call(&site.bootstrap);
                    };
                    let [_, Literal::Text(class)] = &class[..] else {
                        return self.unsupported_call(&site.bootstrap);
                    };
                    self.is_constant(reference, &class.replace('.', "/"), name)?
                }
                _ => return self.unsupported_call(&site.bootstrap),
            };
            let position = self.b.literal(position as i32);
            case = self.compute([matches, restart, position, case], |[matches, restart, position, later]| {
                (matches & restart.le(position)).select(position, later)
            });
        }
        let (is_null, none) =
            (self.is_among(reference, |choice| *choice.kind == Kind::Null), self.b.literal(-1i32));
        Ok(self.select(is_null, none, case))
    }

    /// Whether a reference is the constant of an enum that has this name.
    fn is_constant(&mut self, reference: &Reference, class: &str, name: &str) -> Lowering<Value> {
        let matches = self.of_choices(reference, |this, choice| {
            let one = this.narrowed(reference, vec![choice.clone()]);
            let is_member = this.is_instance(&one, &type_of(class))?;
            if this.b.int_constant(is_member) == Some(0) {
                return Ok(Val::Leaf(is_member));
            }
            let method = Member::new(ENUM, "name", "()Ljava/lang/String;");
            let own = this.invoke(Invocation::Virtual, &method, vec![Val::Reference(one.into())])?;
            let own = this.as_reference(&own.expect("it has a result"))?;
            this.is_text(&own, name).map(Val::Leaf)
        })?;
        Ok(matches.leaf())
    }
}
