//! The methods of boxes, strings, enums, `Object` and `Objects`.

use crate::{
    class::{ENUM, Invocation, Member, OBJECT, STRING},
    descriptor::{Primitive, Signature, scalar},
    lower::{
        Lowerer, Lowering,
        arrays::Array,
        text::Text,
        value::{Choice, Kind, Reference, Val},
    },
};
use trefoil_ir::{Binary, Compare, FaultKind, Scalar, Style, Value};

const TO_STRING: &str = "()Ljava/lang/String;";

impl Lowerer<'_, '_> {
    pub(in crate::lower) fn jdk_constructor(&mut self, constructor: &Member, arguments: &[Val]) -> Lowering {
        match (&*constructor.class, &arguments[1..]) {
            (OBJECT | "java/lang/Record" | "java/lang/Number", []) => Ok(()),
            (ENUM, [name, ordinal]) => {
                self.put_field(
                    &arguments[0],
                    &Member::new(ENUM, "name", "Ljava/lang/String;"),
                    name.clone(),
                )?;
                self.put_field(&arguments[0], &Member::new(ENUM, "ordinal", "I"), ordinal.clone())
            }
            _ => self.unsupported_call(constructor),
        }
    }

    pub(super) fn static_value_method(&mut self, method: &Member, arguments: &[Val]) -> Lowering<Val> {
        let boxed = Primitive::boxed_by(&method.class);
        let takes_chars = method.descriptor.starts_with("([C");
        match (&*method.class, &*method.name, arguments) {
            (_, "valueOf", [Val::Leaf(_)]) if boxed.is_some() => self.object(&method.class, arguments.into()),
            (_, "toString", [Val::Leaf(_)])
                if boxed.is_some_and(|own| method.descriptor[1..].starts_with(own.descriptor)) =>
            {
                self.joined(arguments, Kind::Text)
            }
            (STRING, "valueOf", [_]) | ("java/util/Objects", "toString", [_]) if !takes_chars => {
                self.joined(arguments, Kind::Text)
            }
            ("java/lang/Integer" | "java/lang/Long", name, &[Val::Leaf(value)]) => {
                let style = match name {
                    "toHexString" => Style::LowerHex,
                    "toOctalString" => Style::Octal,
                    "toBinaryString" => Style::Binary,
                    "toUnsignedString" => Style::Display,
                    _ => return self.unsupported_call(method),
                };
                let mut text = Text::default();
                text.push_number(self.cast(self.b.scalar(value).unsigned(), value), style);
                Ok(self.finish_text(text, Kind::Text))
            }
            ("java/util/Objects", "requireNonNull", [Val::Reference(reference), rest @ ..])
                if !method.descriptor.contains("Supplier") =>
            {
                let is_there = self.is_among(reference, |choice| *choice.kind != Kind::Null);
                if let [message] = rest
                    && self.b.int_constant(is_there) != Some(1)
                {
                    self.check_present(is_there, message)?;
                }
                Ok(Val::Reference(self.non_null_saying(reference, None)?.into()))
            }
            ("java/util/Objects", "checkIndex", &[Val::Leaf(index), Val::Leaf(length)]) => {
                let is_inside =
                    self.compute([index, length], |[index, length]| index.ge(0) & index.lt(length));
                let texts = ["Index ", " out of bounds for length ", ""];
                self.check(
                    FaultKind::Index,
                    is_inside,
                    "IndexOutOfBoundsException",
                    &texts,
                    &[index, length],
                )?;
                Ok(Val::Leaf(index))
            }
            ("java/util/Objects", "equals", [a, b]) => self.are_equal(a, b).map(Val::Leaf),
            ("java/util/Objects", "hashCode", [a]) => self.hash_code(a).map(Val::Leaf),
            _ => self.unsupported_call(method),
        }
    }

    /// A method that the receiver, the first argument, has from the JDK.
    pub(in crate::lower) fn jdk_method(
        &mut self,
        method: &Member,
        receiver: &Choice,
        arguments: &[Val],
    ) -> Lowering<Option<Val>> {
        let takes_chars = method.descriptor.starts_with("([C");
        let val = match (&*receiver.kind, &*method.name, &arguments[1..]) {
            (Kind::Out, "println", rest) if !takes_chars => return self.println(rest).map(|()| None),
            (Kind::Foreign(what), ..) if !what.contains("`java.") => return self.cannot_use(receiver),
            (Kind::Foreign(_), ..) => return self.unsupported_call(method),
            (Kind::TextBuilder(_), "append", [_]) if !takes_chars => {
                self.joined(arguments, Kind::TextBuilder)?
            }
            (Kind::Text(_) | Kind::TextBuilder(_), "toString", []) => self.joined(arguments, Kind::Text)?,
            (Kind::Text(_), "concat", [Val::Reference(other)]) => {
                self.non_null_saying(other, None)?;
                self.joined(arguments, Kind::Text)?
            }
            (Kind::Text(_), ..) => self.text_method(method, receiver, &arguments[1..])?,
            (Kind::Array(..), "clone", []) => {
                self.clone_array(&Array::of(receiver).expect("it is an array"))?
            }
            (Kind::Class(_), "desiredAssertionStatus", []) => Val::Leaf(self.b.literal(false)),
            (_, "getClass", []) => {
                self.plain(Kind::Class(self.type_of(receiver).expect("it is neither null nor foreign")))
            }
            _ => self.object_method(method, receiver, arguments)?,
        };
        Ok(Some(val))
    }

    fn text_method(&mut self, method: &Member, receiver: &Choice, arguments: &[Val]) -> Lowering<Val> {
        let Some(text) = receiver.constant_text() else { return self.unsupported_call(method) };
        let units = || text.encode_utf16().map(i32::from);
        Ok(Val::Leaf(match (&*method.name, arguments) {
            ("equals", [Val::Reference(other)]) => self.is_text(other, &text)?,
            ("hashCode", []) => {
                self.b.literal(units().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit)))
            }
            ("length", []) => self.b.literal(units().count() as i32),
            ("isEmpty", []) => self.b.literal(text.is_empty()),
            _ => return self.unsupported_call(method),
        }))
    }

    /// Whether a reference is a string with this text.
    pub(in crate::lower) fn is_text(&mut self, reference: &Reference, text: &str) -> Lowering<Value> {
        if reference
            .choices
            .iter()
            .any(|choice| matches!(*choice.kind, Kind::Text(_)) && !choice.parts.is_empty())
        {
            return self.refuse("this compares a computed string", "compare its numbers");
        }
        Ok(self.is_among(reference, |choice| choice.constant_text().is_some_and(|own| own == text)))
    }

    pub(in crate::lower) fn unbox(&mut self, choice: &Choice, primitive: &Primitive) -> Lowering<Value> {
        Ok(self.field_of(choice, &Member::new(primitive.boxed, "value", primitive.descriptor))?.leaf())
    }

    fn object_method(&mut self, method: &Member, receiver: &Choice, arguments: &[Val]) -> Lowering<Val> {
        let class = self.class_of(receiver);
        if let Some(primitive) = class.as_ref().and_then(|class| Primitive::boxed_by(class)) {
            return self.box_method(method, receiver, primitive, &arguments[1..]);
        }
        let ordinal = Member::new(ENUM, "ordinal", "I");
        let is_constant = match &class {
            Some(class) => self.fields_of(class)?.contains(&ordinal),
            None => false,
        };
        match (&*method.name, arguments) {
            ("ordinal", [_]) if is_constant => self.field_of(receiver, &ordinal),
            ("name" | "toString", [_]) if is_constant && &*method.descriptor == TO_STRING => {
                self.field_of(receiver, &Member::new(ENUM, "name", "Ljava/lang/String;"))
            }
            ("compareTo", [_, Val::Reference(other)]) if is_constant => {
                let (own, other) = (self.field_of(receiver, &ordinal)?, self.get_field(other, &ordinal)?);
                Ok(Val::Leaf(self.binary(Binary::Sub, own.leaf(), other.leaf())))
            }
            ("equals", [Val::Reference(own), Val::Reference(other)]) => {
                self.are_same(own, other).map(Val::Leaf)
            }
            _ => self.unsupported_call(method),
        }
    }

    fn box_method(
        &mut self,
        method: &Member,
        receiver: &Choice,
        primitive: &Primitive,
        arguments: &[Val],
    ) -> Lowering<Val> {
        let (own, name) = (self.unbox(receiver, primitive)?, &*method.name);
        let result = Signature::of(&method.descriptor).result.and_then(scalar);
        let value = match (name, arguments, result) {
            ("toString", [], _) => return self.joined(&[Val::Leaf(own)], Kind::Text),
            (_, [], Some(ty)) if name.ends_with("Value") => {
                // A float becomes a `byte` or `short` by way of `int`.
                let own = if primitive.scalar.is_float() && ty.bits() < 32 {
                    self.cast(Scalar::I32, own)
                } else {
                    own
                };
                Some(self.convert(own, ty))
            }
            ("equals", [Val::Reference(other)], _) => {
                return self.of_choices(other, |this, other| {
                    if this.class_of(other).as_deref() != Some(primitive.boxed) {
                        return Ok(Val::Leaf(this.b.literal(false)));
                    }
                    let other = this.unbox(other, primitive)?;
                    this.are_equal(&Val::Leaf(own), &Val::Leaf(other)).map(Val::Leaf)
                });
            }
            ("compareTo", [Val::Reference(other)], Some(ty)) => {
                let other =
                    self.get_field(other, &Member::new(primitive.boxed, "value", primitive.descriptor))?;
                self.numeric(primitive.boxed, "compare", &[own, other.leaf()], ty)?
            }
            ("hashCode" | "isNaN" | "isInfinite", [], Some(ty)) => {
                self.numeric(primitive.boxed, name, &[own], ty)?
            }
            _ => None,
        };
        value.map_or_else(|| self.unsupported_call(method), |value| Ok(Val::Leaf(value)))
    }

    /// A method of the box of a primitive that gives an `int`.
    fn of_box(&mut self, name: &str, arguments: &[Value]) -> Lowering<Value> {
        let class = Primitive::with(self.b.scalar(arguments[0])).boxed;
        Ok(self.numeric(class, name, arguments, Scalar::I32)?.expect("each box has this method"))
    }

    /// A method of `Object` that gives a number, or `if_null`.
    fn unless_null(&mut self, method: &Member, arguments: &[Val], if_null: Value) -> Lowering<Value> {
        let receiver = self.as_reference(&arguments[0])?;
        let result = self.for_groups(
            &receiver,
            |_, choice| Ok(*choice.kind == Kind::Null),
            |this, is_null, group| {
                let arguments = [&[Val::Reference(group.into())], &arguments[1..]].concat();
                if is_null {
                    Ok(Some(Val::Leaf(if_null)))
                } else {
                    this.invoke(Invocation::Virtual, method, arguments)
                }
            },
        )?;
        Ok(result.expect("each case has a value").leaf())
    }

    /// Equality as records have it for their components.
    pub(in crate::lower) fn are_equal(&mut self, a: &Val, b: &Val) -> Lowering<Value> {
        let Val::Reference(other) = b else {
            let order = self.of_box("compare", &[self.as_leaf(a)?, self.as_leaf(b)?])?;
            return Ok(self.compare_int(Compare::Eq, order, 0));
        };
        let is_null = self.is_among(other, |choice| *choice.kind == Kind::Null);
        self.unless_null(
            &Member::new(OBJECT, "equals", "(Ljava/lang/Object;)Z"),
            &[a.clone(), b.clone()],
            is_null,
        )
    }

    pub(in crate::lower) fn hash_code(&mut self, val: &Val) -> Lowering<Value> {
        let zero = self.b.literal(0i32);
        match *val {
            Val::Leaf(value) => self.of_box("hashCode", &[value]),
            _ => self.unless_null(&Member::new(OBJECT, "hashCode", "()I"), std::slice::from_ref(val), zero),
        }
    }
}
