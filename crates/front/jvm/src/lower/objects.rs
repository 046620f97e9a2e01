//! Objects, which are values: their fields, classes and identities. And static fields.

use super::{
    Lowerer, Lowering, Statics, Stop,
    value::{Choice, Kind, Origin, Reference, Val},
};
use crate::{
    class::{Declared, Instr, Library, Literal, Member, OBJECT, SWITCH_TABLE, is_in_jdk},
    descriptor::{Name, class_name, class_of, dotted, scalar, simple, spelled},
    shape::Held,
};
use std::rc::Rc;
use trefoil_ir::Value;

impl Lowerer<'_, '_> {
    /// A value of the shape.
    pub(super) fn held(&mut self, held: &Held) -> Val {
        match held {
            &Held::Number(input) => Val::Leaf(self.inputs[input]),
            &Held::Constant(constant) => Val::Leaf(self.b.literal(constant)),
            Held::Null => self.plain(Kind::Null),
            Held::Text(text) => self.constant_text(text),
            &Held::Object(object) => self.plain(Kind::Known(object)),
            &Held::Channel(position) => self.plain(Kind::Given(position)),
            Held::Foreign(what) => self.plain(Kind::Foreign(what.clone())),
            &Held::Array { pool, start, length } => {
                let array = self.pooled(pool, start.map(|input| self.inputs[input]), Err(length));
                self.array_value(array)
            }
        }
    }

    /// All fields of a class's objects.
    pub(super) fn fields_of(&mut self, class: &Name) -> Lowering<Rc<[Member]>> {
        if !self.fields.contains_key(class) {
            let fields = self.ask(|library, loader| library.fields(loader, class))?;
            self.fields.insert(class.clone(), fields.into());
        }
        Ok(self.fields[class].clone())
    }

    /// The class of an object whose fields programs can see.
    pub(super) fn class_of(&self, choice: &Choice) -> Option<Name> {
        match &*choice.kind {
            &Kind::Known(object) => Some(self.job.shape.objects[object].class.clone()),
            Kind::Object(class) | Kind::Unbuilt(class, _) => Some(class.clone()),
            _ => None,
        }
    }

    /// An object that the program has made, with these fields.
    pub(super) fn object(&mut self, class: &Name, fields: Vec<Val>) -> Lowering<Val> {
        self.fields_of(class)?;
        let parts = [vec![Val::Leaf(self.b.literal(0i32))], fields].concat();
        let choice = self.choice(Kind::Object(class.clone()), parts, Some(Origin::MadeOnce));
        Ok(self.surely(choice))
    }

    /// The fields in the outline `later` of the objects that have a choice's class, and are not known individually.
    fn later_fields<'v>(&self, choice: &Choice, later: &'v Val) -> Option<&'v [Val]> {
        let (Val::Reference(later), kind) = (later, Kind::Object(self.class_of(choice)?)) else {
            return None;
        };
        later.choices.iter().find(|own| *own.kind == kind).map(|own| &own.parts[1..])
    }

    /// Whether [`opened`](Self::opened) changes a value.
    pub(super) fn opens(&self, val: &Val, later: &Val) -> bool {
        let Val::Reference(reference) = val else { return false };
        reference.choices.iter().any(|choice| match (&*choice.kind, self.later_fields(choice, later)) {
            (Kind::Known(_), Some(_)) => true,
            (Kind::Object(_), Some(fields)) => {
                choice.parts[1..].iter().zip(fields).any(|(own, later)| self.opens(own, later))
            }
            _ => false,
        })
    }

    /// The value, with known objects as their identities and fields where the outline `later` has such.
    pub(super) fn opened(&mut self, val: &Val, later: &Val) -> Lowering<Val> {
        let (Val::Reference(reference), true) = (val, self.opens(val, later)) else { return Ok(val.clone()) };
        self.of_choices(reference, |this, choice| {
            let (Some(class), Some(later)) = (this.class_of(choice), this.later_fields(choice, later)) else {
                return Ok(this.surely(choice.clone()));
            };
            let mut parts = match choice.parts.first() {
                Some(identity) => vec![identity.clone()],
                None => vec![Val::Leaf(this.identity(choice)?)],
            };
            for (field, later) in this.fields_of(&class)?.iter().zip(later) {
                let own = this.field_if_read(choice, field)?;
                parts.push(this.opened(&own, later)?);
            }
            let choice = this.choice(Kind::Object(class), parts, choice.origins.clone());
            Ok(this.surely(choice))
        })
    }

    fn default_of(&mut self, ty: &str) -> Val {
        match scalar(ty) {
            Some(ty) => Val::Leaf(self.b.int(ty, 0)),
            None => self.plain(Kind::Null),
        }
    }

    pub(super) fn new_object(&mut self, class: &Name) -> Lowering<Val> {
        let is_opaque = &**class == "java/lang/StringBuilder" || self.is_exception(class)?;
        if !is_opaque && !Library::can_look_into(class) {
            return self.refuse(
                format!("this makes a `{}`", dotted(class)),
                "use arrays, records and classes of your own",
            );
        }
        // The cell that comes first tells the object from others, even if it has no fields.
        let first = self.homes.add(0, class.clone());
        if !is_opaque {
            self.prepare_class(class)?;
            for field in self.fields_of(class)?.iter() {
                let zero = self.default_of(&field.descriptor);
                self.new_cell(field.name.clone(), zero);
            }
        }
        Ok(self.plain(Kind::Unbuilt(class.clone(), first.after(1))))
    }

    /// Whether a class is a `Throwable`, by the name of its nearest class in the JDK.
    pub(super) fn is_exception(&mut self, class: &Name) -> Lowering<bool> {
        let mut class = class.clone();
        if !is_in_jdk(&class) {
            let lineage = self.ask(|library, loader| library.lineage(loader, &class))?;
            class =
                lineage.iter().find(|class| is_in_jdk(&class.name)).map_or(class, |class| class.name.clone());
        }
        Ok(is_in_jdk(&class) && ["Exception", "Error", "Throwable"].iter().any(|end| class.ends_with(end)))
    }

    /// Puts the finished object wherever the unbuilt one is.
    pub(super) fn replace_unbuilt(&mut self, unbuilt: &Val, built: &Val) {
        let held =
            self.state.stack.iter_mut().filter(|val| val.kind().is_some() && val.kind() == unbuilt.kind());
        held.for_each(|val| *val = built.clone());
    }

    /// Refuses to put away what only makes sense where it is.
    pub(super) fn may_keep(&mut self, val: &Val) -> Lowering {
        match val {
            Val::Reference(reference)
                if reference.choices.iter().any(|choice| matches!(*choice.kind, Kind::Unbuilt(..))) =>
            {
                self.refuse("an object escapes from its constructor", "pass its fields instead")
            }
            _ => self.may_copy(val),
        }
    }

    pub(super) fn cannot_use<T>(&mut self, choice: &Choice) -> Lowering<T> {
        match &*choice.kind {
            Kind::Foreign(what) => {
                let help = "use arrays, records and classes of your own, and lambdas that are serializable or stand in the program";
                self.refuse(format!("this uses {what}"), help)
            }
            Kind::Channel(_) | Kind::Given(_) => self.refuse(
                "this use of a channel is not supported",
                "keep it in a variable or a field of its own",
            ),
            Kind::Exception(..) => {
                self.refuse("this uses an exception for more than to throw it", "only throw it")
            }
            _ => {
                let ty = self.type_of(choice).map_or("null".into(), |ty| spelled(&ty));
                self.refuse(
                    format!("this use of a `{ty}` is not supported"),
                    "use arrays, records and classes of your own",
                )
            }
        }
    }

    fn declared(&mut self, field: &Member, is_static: bool) -> Lowering<Declared> {
        match self.ask(|library, loader| library.field(loader, field))? {
            Some(declared) if declared.is_static == is_static => Ok(declared),
            _ => {
                let message =
                    format!("`{}` has no field `{}` that Trefoil can read", dotted(&field.class), field.name);
                self.refuse(message, "read it before the call, or compile the classes together")
            }
        }
    }

    pub(super) fn get_field(&mut self, object: &Reference, field: &Member) -> Lowering<Val> {
        let (object, field) = (self.non_null(object)?, self.declared(field, false)?.id);
        self.of_choices(&object, |this, choice| this.field_of(choice, &field))
    }

    pub(super) fn field_of(&mut self, choice: &Choice, field: &Member) -> Lowering<Val> {
        match self.field_if_read(choice, field)? {
            Val::Unread => self.need_field(field),
            val => Ok(val),
        }
    }

    pub(super) fn field_if_read(&mut self, choice: &Choice, field: &Member) -> Lowering<Val> {
        let Some(class) = self.class_of(choice) else { return self.cannot_use(choice) };
        let Some(position) = self.fields_of(&class)?.iter().position(|own| own == field) else {
            return self.malformed(&format!("a `{}` has no field `{}`", dotted(&class), field.name));
        };
        match *choice.kind {
            Kind::Known(object) => {
                let held = self.job.shape.objects[object].fields.iter().find(|(own, _)| own == field);
                Ok(held.map_or(Val::Unread, |(_, held)| self.held(held)))
            }
            Kind::Unbuilt(_, first) => self.cell(first.after(position)),
            _ => Ok(choice.parts[1 + position].clone()),
        }
    }

    /// Asks for a field, and for those that are likely to be asked for next.
    fn need_field<T>(&mut self, field: &Member) -> Lowering<T> {
        let mut likely = vec![field.clone()];
        likely.extend(
            self.fields_of(&field.class)?.iter().filter(|own| scalar(&own.descriptor).is_some()).cloned(),
        );
        for instr in self.frames.iter().flat_map(|frame| &frame.method.code().instrs) {
            likely.extend(if let Instr::GetField(other) = instr { Some(other.clone()) } else { None });
        }
        let own = self.fields_of(&field.class)?;
        self.needs.fields.extend(likely.into_iter().filter(|likely| own.contains(likely)));
        Err(Stop::Again)
    }

    pub(super) fn put_field(&mut self, object: &Val, field: &Member, val: Val) -> Lowering {
        let Some(Kind::Unbuilt(class, first)) = object.kind() else {
            let message = format!("this writes the field `{}.{}`", simple(&field.class), field.name);
            return self.refuse(message, "return the value, make a new object, or keep it in an array");
        };
        let field = self.declared(field, false)?.id;
        let Some(position) = self.fields_of(class)?.iter().position(|own| *own == field) else {
            return self.malformed("a field of another class is written");
        };
        self.may_keep(&val)?;
        let val = self.typed(val, scalar(&field.descriptor))?;
        self.cell(first.after(position))?;
        self.set_cell(first.after(position), val);
        Ok(())
    }

    pub(super) fn get_static(&mut self, field: &Member) -> Lowering<Val> {
        if is_in_jdk(&field.class) {
            return self.jdk_static(field);
        }
        let Declared { id, is_final, .. } = self.declared(field, true)?;
        if self.job.statics == Statics::Computed {
            if !self.initialised.contains(&id.class) {
                self.needs.initialised.retain(|class| *class != id.class);
                self.needs.initialised.insert(0, id.class);
                return Err(Stop::Again);
            }
            return self.cell(self.statics[&id]);
        }
        if let Some((_, held)) = self.job.shape.statics.iter().find(|(own, _)| *own == id) {
            return Ok(self.held(held));
        }
        let class = self.ask(|library, loader| library.class(loader, &id.class))?;
        let instrs = &self.frame().method.clone();
        let is_read = |own: &&Declared| {
            own.id == id
                || instrs
                    .code()
                    .instrs
                    .iter()
                    .any(|instr| matches!(instr, Instr::GetStatic(read) if *read == own.id))
        };
        self.needs.statics.extend(
            class
                .fields
                .iter()
                .filter(|own| own.is_static)
                .filter(is_read)
                .map(|own| (own.id.clone(), own.is_final)),
        );
        self.needs.statics.insert(id, is_final);
        Err(Stop::Again)
    }

    pub(super) fn put_static(&mut self, field: &Member, val: Val) -> Lowering {
        // It only saves filling the table again.
        if field.name.starts_with(SWITCH_TABLE) {
            return Ok(());
        }
        let is_initialising = self.frames.first().is_some_and(|frame| &*frame.method.id.name == "<clinit>");
        let field = if is_initialising { self.declared(field, true)?.id } else { field.clone() };
        let Some(&cell) = self.statics.get(&field).filter(|_| is_initialising) else {
            let message = format!("this writes the static field `{}.{}`", simple(&field.class), field.name);
            return self.refuse(message, "return the value, or keep it in an array");
        };
        self.may_keep(&val)?;
        let val = self.typed(val, scalar(&field.descriptor))?;
        self.set_cell(cell, val);
        Ok(())
    }

    /// Has the JVM initialise a class whose code is used, as the plain program would.
    pub(super) fn prepare_class(&mut self, class: &Name) -> Lowering {
        if self.job.statics == Statics::Live && !is_in_jdk(class) && self.initialised.insert(class.clone()) {
            let has_initialiser =
                self.ask(|library, loader| library.class(loader, class))?.method("<clinit>", "()V").is_some();
            if has_initialiser && !self.needs.initialised.contains(class) {
                self.needs.initialised.push(class.clone());
            }
        }
        Ok(())
    }

    /// Starts the function with the initialisers of the classes whose static fields it reads.
    pub(super) fn run_initialisers(&mut self) -> Lowering {
        for name in self.needs.initialised.clone() {
            let class = self.ask(|library, loader| library.class(loader, &name))?;
            self.initialised.insert(name);
            for Declared { id, constant, .. } in class.fields.iter().filter(|field| field.is_static) {
                let val = match constant {
                    Some(literal @ (Literal::Number(_) | Literal::Text(_))) => self.literal(literal)?,
                    _ => self.default_of(&id.descriptor),
                };
                let val = self.typed(val, scalar(&id.descriptor))?;
                let cell = self.new_cell(id.name.clone(), val);
                self.statics.insert(id.clone(), cell);
            }
            if let Some(initialiser) = class.method("<clinit>", "()V") {
                self.inline(initialiser, Vec::new())?;
            }
        }
        Ok(())
    }

    /// Whether what a choice refers to has a type.
    fn has_type(&mut self, choice: &Choice, ty: &str) -> Lowering<Option<bool>> {
        match self.type_of(choice) {
            _ if class_of(ty) == Some(OBJECT) => Ok(Some(*choice.kind != Kind::Null)),
            Some(own) => self.ask(|library, loader| library.is_assignable(loader, &own, ty)),
            None => Ok((*choice.kind == Kind::Null).then_some(false)),
        }
    }

    pub(super) fn is_instance(&mut self, reference: &Reference, ty: &str) -> Lowering<Value> {
        let mut passing = Vec::new();
        for choice in &reference.choices {
            match self.has_type(choice, ty)? {
                Some(passes) => passing.extend(passes.then_some(choice.number)),
                None => return self.cannot_use(choice),
            }
        }
        Ok(self.is_among(reference, |choice| passing.contains(&choice.number)))
    }

    pub(super) fn check_cast(&mut self, reference: &Reference, ty: &str) -> Lowering<Val> {
        self.restrict(reference, ty, |this, holds, own| this.check_class(holds, [own, ty].map(class_name)))
    }

    /// The reference, if it is null or has this type. For each other type, `check` faults unless its condition holds.
    pub(super) fn restrict(
        &mut self,
        reference: &Reference,
        ty: &str,
        check: impl Fn(&mut Self, Value, &str) -> Lowering,
    ) -> Lowering<Val> {
        let mut passing = Vec::new();
        for choice in &reference.choices {
            // What is foreign stays so, and is refused where it is used.
            match (self.has_type(choice, ty)?, self.type_of(choice)) {
                (Some(false), Some(own)) => {
                    let is_other = self.is_among(reference, |other| other.number != choice.number);
                    check(self, is_other, &own)?;
                }
                _ => passing.push(choice.clone()),
            }
        }
        if passing.is_empty() {
            Err(Stop::Diverged)
        } else {
            Ok(Val::Reference(Rc::new(self.narrowed(reference, passing))))
        }
    }
}
