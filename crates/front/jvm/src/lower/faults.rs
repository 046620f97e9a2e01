//! Checks, with the exceptions that they stand for. And values on their way out of the function.

use super::{
    Frame, Lowerer, Lowering, Stop, reached,
    text::shifted,
    value::{Choice, Kind, Val},
};
use crate::{
    class::{ENUM, Member},
    descriptor::{Primitive, dotted},
    output::{Call, Fault, Output},
};
use trefoil_ir::{FaultKind, Piece, Template, Value};

impl Lowerer<'_, '_> {
    /// Unless the condition holds, throws an exception of `java.lang`. Its message has the values between the
    /// texts. Without texts it has none.
    pub(super) fn check(
        &mut self,
        kind: FaultKind,
        holds: Value,
        class: &str,
        texts: &[&str],
        values: &[Value],
    ) -> Lowering {
        if self.b.int_constant(holds) == Some(1) {
            return Ok(());
        }
        let message = super::text::interleaved(texts);
        let argument = if texts.is_empty() { Output::Null } else { Output::Text(shifted(&message, 1)) };
        let constructor = Member::new(&format!("java/lang/{class}"), "<init>", "(Ljava/lang/String;)V");
        self.fault(kind, holds, Output::Exception(constructor, vec![argument]), values)
    }

    /// Unless the condition holds, a cast from the first class to the second fails.
    pub(super) fn check_class(&mut self, holds: Value, classes: [&str; 2]) -> Lowering {
        let constructor = Member::new("java/lang/ClassCastException", "<init>", "(Ljava/lang/String;)V");
        let exception = Output::Exception(constructor, vec![Output::CastMessage(classes.map(Into::into))]);
        let [from, to] = classes.map(dotted);
        let text = format!("java.lang.ClassCastException: class {from} cannot be cast to class {to}");
        self.emit_check(FaultKind::Assertion, holds, Some(exception), Template::interleaved(&[&text]), &[])
    }

    /// Unless the condition holds, ends the call with a message about one of Trefoil's own limits.
    pub(super) fn require(&mut self, holds: Value, message: &str) -> Lowering {
        if self.b.int_constant(holds) == Some(1) {
            return Ok(());
        }
        self.emit_check(FaultKind::Assertion, holds, None, Template::interleaved(&[message]), &[])
    }

    pub(super) fn throw_choice<T>(&mut self, thrown: &Choice) -> Lowering<T> {
        if !matches!(*thrown.kind, Kind::Exception(..) | Kind::Known(_)) {
            return self.refuse("this throws an exception from outside the program", "write `throw new ...`");
        }
        // The first place is for the fault's number.
        let (never, mut values) = (self.b.literal(false), vec![self.b.literal(0u32)]);
        let exception = self.output_choice(thrown, &mut values)?;
        reached(self.fault(FaultKind::Assertion, never, exception, &values[1..]))?;
        if let (Kind::Exception(_, trace), Some(fault)) = (&*thrown.kind, self.outputs.faults.last_mut()) {
            fault.trace.clone_from(trace);
        }
        Err(Stop::Diverged)
    }

    fn fault(&mut self, kind: FaultKind, holds: Value, exception: Output, values: &[Value]) -> Lowering {
        let mut pieces = Vec::new();
        if let Output::Exception(constructor, arguments) = &exception {
            pieces.push(Piece::Text(dotted(&constructor.class)));
            if let Some(Output::Text(message)) = arguments.first() {
                pieces.extend([Piece::Text(": ".into())].into_iter().chain(message.0.clone()));
            }
        }
        self.emit_check(kind, holds, Some(exception), Template(pieces), values)
    }

    fn emit_check(
        &mut self,
        kind: FaultKind,
        holds: Value,
        exception: Option<Output>,
        text: Template,
        values: &[Value],
    ) -> Lowering {
        let number = self.b.literal(self.outputs.faults.len() as u32);
        self.outputs.faults.push(Fault { exception, trace: self.trace(), patterns: self.patterns() });
        self.b.check(kind, holds, text, &[&[number], values].concat());
        if self.b.int_constant(holds) == Some(0) { Err(Stop::Diverged) } else { Ok(()) }
    }

    /// The traces of the record patterns whose accessors are running, from the inside out.
    fn patterns(&self) -> Vec<Vec<Call>> {
        let shown = self.frames.iter().rev().filter(|frame| !frame.method.is_hidden);
        let trace = |(inside, Frame { method, at, .. }): (usize, &Frame)| {
            let (_, handler) = method.code().accessors.iter().find(|(guarded, _)| guarded.contains(at))?;
            Some([&[method.call(method.line(*handler))], &self.trace()[inside + 1..]].concat())
        };
        shown.enumerate().filter_map(trace).collect()
    }

    /// Unless the condition holds, throws a `NullPointerException` with this string or null as its message.
    pub(super) fn check_present(&mut self, holds: Value, message: &Val) -> Lowering {
        let mut values = vec![self.b.literal(0u32)];
        let constructor = Member::new("java/lang/NullPointerException", "<init>", "(Ljava/lang/String;)V");
        let exception = Output::Exception(constructor, vec![self.output(message, &mut values)?]);
        self.fault(FaultKind::Assertion, holds, exception, &values[1..])
    }

    /// Refuses to hand out a new object of a class that the JVM does not have.
    pub(super) fn may_leave(&mut self, class: &str) -> Lowering {
        if self
            .ask(|library, loader| library.class(loader, class))?
            .methods
            .iter()
            .any(|method| method.is_hidden)
        {
            return self.refuse("a lambda that the program makes cannot leave it", "use a record");
        }
        Ok(())
    }

    /// Adds a value's numbers to `values`, and says how to make it of them.
    pub(super) fn output(&mut self, val: &Val, values: &mut Vec<Value>) -> Lowering<Output> {
        let Val::Reference(reference) = val else {
            return Ok(Output::Number(add(values, self.as_leaf(val)?)));
        };
        if let [only] = &reference.choices[..] {
            return self.output_choice(only, values);
        }
        let selector = self.position_of_choice(reference);
        let selector = add(values, selector);
        let options = reference.choices.iter().map(|choice| self.output_choice(choice, values));
        Ok(Output::Choice(selector, options.collect::<Lowering<_>>()?))
    }

    fn output_choice(&mut self, choice: &Choice, values: &mut Vec<Value>) -> Lowering<Output> {
        Ok(match &*choice.kind {
            Kind::Null => Output::Null,
            &Kind::Known(object) => Output::Known(object),
            Kind::Text(template) => {
                let template = shifted(template, values.len());
                values.extend(choice.parts.iter().map(Val::leaf));
                Output::Text(template)
            }
            Kind::Exception(constructor, _) => {
                let arguments = choice.parts.iter().map(|argument| self.output(argument, values));
                Output::Exception(constructor.clone(), arguments.collect::<Lowering<_>>()?)
            }
            Kind::Object(class) => {
                let identity = self.identity(choice)?;
                let identity = (self.b.int_constant(identity) != Some(0)).then(|| add(values, identity));
                // Only a class's initialiser makes the constants of an enum.
                let is_made = choice.may_be_made()
                    && (identity.is_none()
                        || !self.fields_of(class)?.iter().any(|field| &*field.class == ENUM));
                if is_made {
                    self.may_leave(class)?;
                }
                let mut fields = Vec::new();
                for field in
                    self.fields_of(class)?.iter().filter(|_| is_made || Primitive::boxed_by(class).is_some())
                {
                    let part = self.field_of(choice, field)?;
                    fields.push((field.clone(), self.output(&part, values)?));
                }
                Output::Object { class: class.clone(), identity, fields }
            }
            Kind::Array(..) => {
                return self.refuse(
                    "an array cannot be part of a program's result or exception",
                    "make it before the call, and fill it",
                );
            }
            _ => return self.cannot_use(choice),
        })
    }
}

fn add(values: &mut Vec<Value>, value: Value) -> usize {
    values.push(value);
    values.len() - 1
}
