//! Makes Java's objects of a call's numbers: its result, its exception, and the elements that it has stored.

use crate::{
    classes::{Classes, missing},
    failure::{Failure, Outcome},
    jni::{Argument, Env, FieldId, Global, Local, Object},
    survey::{Census, Column, Input},
    upcalls::{Upcalls, boxed},
};
use std::{collections::HashMap, sync::atomic::Ordering};
use trefoil_ir::{Constant, Error};
use trefoil_jvm::{
    Elements, Entry, Fault, Layout, Member, Output, Outputs, Span,
    descriptor::{Name, Primitive},
};

pub struct Maker<'a> {
    env: Env,
    classes: &'a Classes,
    census: &'a Census,
    /// The census's objects, on a thread other than its own.
    shared: &'a [Global],
    fields: HashMap<Member, FieldId>,
    /// The number of the array at each pool and span, once a table needs that.
    arrays: HashMap<(usize, u64), usize>,
}

/// A value for a field or a parameter.
pub enum Made {
    Number(Constant),
    Reference(Option<Local>),
}

impl Made {
    pub fn as_argument(&self) -> Argument<'_> {
        match self {
            Self::Number(number) => Argument::Number(*number),
            Self::Reference(object) => Argument::Reference(object.as_deref()),
        }
    }
}

impl<'a> Maker<'a> {
    pub fn new(env: Env, classes: &'a Classes, census: &'a Census) -> Self {
        Self { env, classes, census, shared: &[], fields: HashMap::new(), arrays: HashMap::new() }
    }

    pub fn knowing(self, shared: &'a [Global]) -> Self {
        Self { shared, ..self }
    }

    fn known(&self, number: usize) -> Option<&'a Object> {
        self.census.objects.get(number).or_else(|| self.shared.get(number).map(|object| &**object))
    }

    pub fn class(&self, name: &str) -> Outcome<Local> {
        self.classes.find(self.env, name)?.ok_or_else(|| missing(name))
    }

    /// The object that has an identity, unless the program made it.
    fn original(&self, identity: Constant) -> Outcome<Option<Local>> {
        let object = (identity.bits() as usize).checked_sub(1).and_then(|number| self.known(number));
        object.map(|object| self.env.another(object)).transpose()
    }

    /// A new object, whose constructor has run on the device.
    fn object<T>(
        &mut self,
        class: &Name,
        fields: &[(Member, T)],
        mut make: impl FnMut(&mut Self, &T) -> Outcome<Made>,
    ) -> Outcome<Option<Local>> {
        if let (Some(_), [(_, value)]) = (Primitive::boxed_by(class), fields)
            && let Made::Number(number) = make(self, value)?
        {
            return boxed(self.env, number);
        }
        self.env.reserve(8)?;
        let object = self.env.allocate(&*self.class(class)?)?;
        for (field, value) in fields {
            if !self.fields.contains_key(field) {
                let id =
                    self.env.field(&*self.class(&field.class)?, &field.name, &field.descriptor, false)?;
                self.fields.insert(field.clone(), id);
            }
            let value = make(self, value)?;
            self.env.set_field(&object, self.fields[field], value.as_argument());
        }
        Ok(Some(object))
    }

    pub fn reference(&mut self, output: &Output, numbers: &[Constant]) -> Outcome<Option<Local>> {
        match self.value(output, numbers)? {
            Made::Reference(object) => Ok(object),
            Made::Number(number) => boxed(self.env, number),
        }
    }

    pub fn value(&mut self, output: &Output, numbers: &[Constant]) -> Outcome<Made> {
        let env = self.env;
        Ok(Made::Reference(match output {
            &Output::Number(position) => return Ok(Made::Number(numbers[position])),
            Output::Choice(selector, options) => {
                return self.value(&options[numbers[*selector].bits() as usize], numbers);
            }
            Output::Null => None,
            Output::Text(template) => Some(env.string(&template.render(numbers))?),
            &Output::Known(number) => Some(env.another(self.known(number).expect("it is of the shape"))?),
            Output::Object { class, identity, fields } => {
                match identity.map(|at| self.original(numbers[at])).transpose()?.flatten() {
                    Some(original) => Some(original),
                    None => self.object(class, fields, |this, field| this.value(field, numbers))?,
                }
            }
            Output::Exception(constructor, arguments) => {
                env.reserve(8 + arguments.len() as i32)?;
                let class = self.class(&constructor.class)?;
                let arguments: Vec<Made> =
                    arguments.iter().map(|argument| self.value(argument, numbers)).collect::<Outcome<_>>()?;
                let arguments: Vec<Argument> = arguments.iter().map(Made::as_argument).collect();
                Some(env.construct(
                    &class,
                    env.method(&class, "<init>", &constructor.descriptor, false)?,
                    &arguments,
                )?)
            }
            Output::CastMessage([from, to]) => {
                Upcalls::get(env)?.cast_message(env, &*self.class(from)?, &*self.class(to)?)?
            }
        }))
    }

    /// What to throw for a call's error.
    pub fn exception(&mut self, outputs: &Outputs, error: Error) -> Outcome<Failure> {
        let trace = outputs.trace(&error);
        let (Some(Fault { exception: Some(output), patterns, .. }), Error::Fault { values, .. }) =
            (outputs.fault(&error), &error)
        else {
            return Ok(Failure::Error(Box::new(error), trace.into()));
        };
        let mut exception = self.reference(output, values)?.expect("null is not thrown");
        // One that was made before the call has its own trace.
        if !matches!(output, Output::Known(_)) {
            Upcalls::get(self.env)?.retrace(self.env, &exception, trace)?;
        }
        for trace in patterns {
            exception = self.match_exception(&exception)?;
            Upcalls::get(self.env)?.retrace(self.env, &exception, trace)?;
        }
        Ok(Failure::Thrown(exception.global()?))
    }

    fn match_exception(&self, cause: &Local) -> Outcome<Local> {
        let (env, class) = (self.env, self.env.find_class("java/lang/MatchException")?);
        let text = env.to_string(cause)?;
        let constructor =
            env.method(&class, "<init>", "(Ljava/lang/String;Ljava/lang/Throwable;)V", false)?;
        env.construct(&class, constructor, &[Argument::Reference(text.as_deref()), (&**cause).into()])
    }

    /// Stores the elements whose columns differ from what they were. Those are given for the inputs that may change.
    pub fn write_tables(&mut self, before: &[Option<Column>]) -> Outcome<()> {
        let census = self.census;
        for (pool, described) in census.pools.iter().zip(&census.shape.pools) {
            let Elements::Table { layout, columns: first } = &described.elements else { continue };
            let inputs = *first..first + layout.columns(self.classes.needs.identities).len();
            let column = |input: &'a Input| {
                if let Input::Column(column) = input { column } else { unreachable!("it is a table's") }
            };
            let columns: Vec<&Column> = census.inputs[inputs.clone()].iter().map(column).collect();
            let changed: Vec<_> = before[inputs]
                .iter()
                .zip(&columns)
                .filter_map(|(before, after)| Some((before.as_ref()?, after)))
                .collect();
            for part in pool.parts.iter().filter(|_| !changed.is_empty()) {
                for (index, position) in (0..part.length).zip(part.start..) {
                    if changed.iter().any(|(before, after)| before.get(position) != after.get(position)) {
                        let element = self.element(layout, &columns, position)?;
                        part.kept
                            .iter()
                            .for_each(|kept| kept.keeper.is_rearranged.store(true, Ordering::Relaxed));
                        self.env.set_element(part.elements(&census.arrays), index, element.as_deref())?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The reference at a position of the columns that start with a layout's.
    fn element(&mut self, layout: &Layout, columns: &[&Column], position: u64) -> Outcome<Option<Local>> {
        let has_identities = self.classes.needs.identities;
        let selected = if layout.0.len() > 1 { columns[0].get(position).bits() as usize } else { 0 };
        let mut columns = &columns[layout.first_column(selected, has_identities)..];
        match layout.0.get(selected) {
            Some(Entry::Text(text)) => self.env.string(text).map(Some),
            Some(&Entry::Array(pool)) => {
                if self.arrays.is_empty() {
                    let pools = self.census.pools.iter().enumerate();
                    let parts = pools.flat_map(|(pool, own)| own.parts.iter().map(move |part| (pool, part)));
                    self.arrays = parts
                        .map(|(pool, part)| ((pool, Span::word(part.start, part.length)), part.array))
                        .collect();
                }
                let array = self.arrays.get(&(pool, columns[0].get(position).bits()));
                array.map(|&array| self.env.another(&self.census.arrays[array])).transpose()
            }
            Some(Entry::Object { class, fields }) => {
                if has_identities {
                    if let Some(original) = self.original(columns[0].get(position))? {
                        return Ok(Some(original));
                    }
                    columns = &columns[1..];
                }
                self.object(class, fields, |this, layout| {
                    let own = columns;
                    columns =
                        &own[layout.as_ref().map_or(1, |layout| layout.columns(has_identities).len())..];
                    match layout {
                        Some(layout) => this.element(layout, own, position).map(Made::Reference),
                        None => Ok(Made::Number(own[0].get(position))),
                    }
                })
            }
            _ => Ok(None),
        }
    }
}
