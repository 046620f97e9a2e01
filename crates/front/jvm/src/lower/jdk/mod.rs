//! The methods of the JDK that programs may call. They are written here, so that they need no JDK, and so
//! that those with an operation of their own get it.

mod bulk;
mod floats;
mod integers;
mod values;

use super::{
    Lowerer, Lowering,
    number::Number,
    value::{Kind, Val},
};
use crate::{
    class::Member,
    descriptor::{Primitive, Signature, scalar},
};
use trefoil_ir::{FaultKind, Math, Scalar, Value};

/// What must hold for a numeric method to return.
struct Demand {
    holds: Value,
    exception: &'static str,
    texts: Vec<&'static str>,
    values: Vec<Value>,
}

#[derive(Default)]
struct Demands(Vec<Demand>);

impl Demands {
    fn add(&mut self, holds: Number, exception: &'static str, texts: &[&'static str], values: &[Number]) {
        let values = values.iter().map(|number| number.value).collect();
        self.0.push(Demand { holds: holds.value, exception, texts: texts.into(), values });
    }

    fn arithmetic(&mut self, holds: Number, message: &'static str) {
        self.add(holds, "ArithmeticException", &[message], &[]);
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn jdk_static(&mut self, field: &Member) -> Lowering<Val> {
        match (&*field.class, &*field.name) {
            ("java/lang/System", "out") => Ok(self.plain(Kind::Out)),
            ("java/lang/Boolean", name @ ("TRUE" | "FALSE")) => {
                let truth = Val::Leaf(self.b.literal(name == "TRUE"));
                self.object(&field.class, vec![truth])
            }
            ("java/lang/System", "err") => {
                self.refuse("this uses `System.err`", "print with `System.out.println`")
            }
            (class, name) => {
                let message = format!("this reads `{}.{name}`", crate::descriptor::simple(class));
                self.refuse(message, "read it before the call")
            }
        }
    }

    pub(super) fn jdk_static_method(&mut self, method: &Member, arguments: &[Val]) -> Lowering<Option<Val>> {
        let leaf = |val: &Val| if let &Val::Leaf(value) = val { Some(value) } else { None };
        let is_numeric = matches!(&*method.class, "java/lang/Math" | "java/lang/StrictMath")
            || Primitive::boxed_by(&method.class).is_some();
        if let (Some(numbers), Some(result)) = (
            arguments.iter().map(leaf).collect::<Option<Vec<_>>>(),
            Signature::of(&method.descriptor).result.and_then(scalar),
        ) && is_numeric
            && let Some(value) = self.numeric(&method.class, &method.name, &numbers, result)?
        {
            return Ok(Some(Val::Leaf(value)));
        }
        match &*method.class {
            "java/lang/IO" if &*method.name == "println" => self.println(arguments).map(|()| None),
            "java/lang/System" | "java/util/Arrays" => self.bulk_method(method, arguments),
            _ => self.static_value_method(method, arguments).map(Some),
        }
    }

    /// A static method of `Math`, `StrictMath` or a box, from numbers to a number.
    fn numeric(
        &mut self,
        class: &str,
        name: &str,
        arguments: &[Value],
        result: Scalar,
    ) -> Lowering<Option<Value>> {
        let Some(&first) = arguments.first() else { return Ok(None) };
        if let (Some(function), "java/lang/Math") = (floats::inexact(name), class)
            && arguments.len() == function.arity()
        {
            let value = self.b.op(trefoil_ir::Op::Math(function), arguments);
            let Math::Powf = function else { return Ok(Some(value)) };
            let [base, exponent] = [first, arguments[1]].map(|argument| self.as_written(argument));
            // C makes these 1.
            return Ok(Some(self.compute([base, exponent, value], |[base, exponent, power]| {
                let is_undefined = !exponent.abs().lt(f64::INFINITY);
                let is_undefined = if is_undefined.constant() == Some(0) {
                    is_undefined
                } else {
                    is_undefined & base.abs().eq(1.0)
                };
                is_undefined.select(power.literal(f64::NAN), power)
            })));
        }
        let (is_float, mut demands) =
            (self.b.scalar(first).is_float() || result.is_float(), Demands::default());
        let value = self.with_numbers(arguments, |numbers| {
            let family = if is_float { floats::method } else { integers::method };
            family(name, numbers, result, &mut demands)
                .filter(|number| number.ty() == result)
                .map(|number| number.value)
        });
        for Demand { holds, exception, texts, values } in demands.0 {
            let kind = if texts == ["/ by zero"] { FaultKind::Division } else { FaultKind::Assertion };
            self.check(kind, holds, exception, &texts, &values)?;
        }
        Ok(value)
    }
}
