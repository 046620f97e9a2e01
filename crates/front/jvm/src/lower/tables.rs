//! Arrays of objects, as columns: see [`Layout`].

use super::{
    Lowerer, Lowering, Statics, Stop,
    arrays::Array,
    value::{Choice, Kind, Origin, Reference, Val},
};
use crate::{
    descriptor::{Name, scalar, spelled},
    shape::{Content, Entry, Holder, Layout},
};
use std::rc::Rc;
use trefoil_ir::{Compare, Value};

impl Lowerer<'_, '_> {
    /// The reference at a position of a table's columns.
    pub(super) fn gather(
        &mut self,
        layout: &Layout,
        columns: &[Value],
        position: Value,
        is_written: bool,
    ) -> Lowering<Val> {
        self.gather_next(layout, &mut columns.iter().copied(), position, is_written)
    }

    fn gather_next(
        &mut self,
        layout: &Layout,
        columns: &mut impl Iterator<Item = Value>,
        position: Value,
        is_written: bool,
    ) -> Lowering<Val> {
        fn next(this: &mut Lowerer, columns: &mut impl Iterator<Item = Value>, position: Value) -> Value {
            let column = columns.next().expect("the layout counts its columns");
            this.b.load(this.b.scalar(column), column, position)
        }
        let selector = (layout.0.len() > 1).then(|| next(self, columns, position));
        let mut choices = Vec::new();
        for entry in &layout.0 {
            choices.push(match entry {
                Entry::Null => self.choice(Kind::Null, Vec::new(), None),
                Entry::Foreign(what) => self.choice(Kind::Foreign(what.clone()), Vec::new(), None),
                Entry::Text(text) => self.text_choice(text),
                &Entry::Array(pool) => {
                    let span = next(self, columns, position);
                    let [start, length] = self.unspan(span);
                    let array = self.pooled(pool, Some(start), Ok(length));
                    self.array_choice(array)
                }
                Entry::Object { class, fields } => {
                    let all = self.fields_of(class)?;
                    let mut parts = vec![Val::Unread; 1 + all.len()];
                    if self.needs.identities {
                        parts[0] = Val::Leaf(next(self, columns, position));
                    }
                    for (field, layout) in fields {
                        let at = all.iter().position(|own| own == field).expect("the field is the class's");
                        parts[1 + at] = match layout {
                            Some(layout) => self.gather_next(layout, columns, position, is_written)?,
                            None => Val::Leaf(next(self, columns, position)),
                        };
                    }
                    let may_be_made = is_written && self.needs.made.contains(class);
                    self.choice(Kind::Object(class.clone()), parts, may_be_made.then_some(Origin::Stored))
                }
            });
        }
        let Some(first) = choices.first() else { return Ok(self.plain(Kind::Null)) };
        let mut tag = self.b.literal(first.number);
        for (entry, choice) in choices.iter().enumerate().skip(1) {
            let is_chosen =
                self.compare_int(Compare::Eq, selector.expect("there are several"), entry as i128);
            let number = self.b.literal(choice.number);
            tag = self.select(is_chosen, number, tag);
        }
        choices.sort_by_key(|choice| choice.number);
        Ok(Val::Reference(Rc::new(Reference { tag: Val::Leaf(tag), choices })))
    }

    /// Makes sure that tables have room for a value. One from outside the program must give back objects.
    pub(super) fn announce(&mut self, holder: Holder, val: &Val, is_outside: bool) -> Lowering {
        let before = self.needs.clone();
        self.needs.identities |= is_outside;
        self.announce_within(holder, val, is_outside, &mut Vec::new())?;
        if *self.needs == before { Ok(()) } else { Err(Stop::Again) }
    }

    fn announce_within(
        &mut self,
        holder: Holder,
        val: &Val,
        is_outside: bool,
        around: &mut Vec<Name>,
    ) -> Lowering {
        let Val::Reference(reference) = val else { return Ok(()) };
        for choice in &reference.choices {
            let content = self.content(choice)?;
            self.needs.stored.entry(holder.clone()).or_default().insert(content.clone());
            let Content::Object(class) = content else { continue };
            if around.contains(&class) {
                let message = format!("this stores a `{}` that holds another in an array", spelled(&class));
                return self.refuse(message, "refer to the other by its index");
            }
            if choice.origins.contains(&Origin::MadeOnce) {
                self.needs.made.insert(class.clone());
                if is_outside {
                    self.may_leave(&class)?;
                }
            }
            around.push(class.clone());
            for field in self.fields_of(&class)?.iter() {
                if is_outside && choice.may_be_made() {
                    self.needs.fields.insert(field.clone());
                }
                if self.needs.fields.contains(field) {
                    let part = self.field_if_read(choice, field)?;
                    self.announce_within(Holder::Field(field.clone()), &part, is_outside, around)?;
                }
            }
            around.pop();
        }
        Ok(())
    }

    fn content(&mut self, choice: &Choice) -> Lowering<Content> {
        Ok(match &*choice.kind {
            Kind::Null => Content::Null,
            &Kind::Known(object) => Content::Object(self.job.shape.objects[object].class.clone()),
            Kind::Object(class) => Content::Object(class.clone()),
            Kind::Array(ty, _) => Content::Array(ty.clone()),
            Kind::Text(template) if choice.parts.is_empty() => Content::Text(template.render(&[]).into()),
            Kind::Text(_) => {
                return self.refuse("this stores a computed string in an array", "store its numbers");
            }
            _ => return self.cannot_use(choice),
        })
    }

    /// Writes a reference that has been [announced](Self::announce) to a position of a table's columns.
    pub(super) fn scatter(
        &mut self,
        layout: &Layout,
        columns: &[Value],
        position: Value,
        val: &Val,
    ) -> Lowering {
        let (reference, identities) = (self.as_reference(val)?, self.needs.identities);
        self.for_choices(&reference, |this, choice| {
            let content = this.content(choice)?;
            let Some(at) = layout.0.iter().position(|entry| this.suits(entry, &content)) else {
                return this.misplaced(choice);
            };
            if layout.0.len() > 1 {
                let selector = this.b.literal(at as i32);
                this.b.store(columns[0], position, selector);
            }
            let mut columns = &columns[layout.first_column(at, identities)..];
            match &layout.0[at] {
                &Entry::Array(pool) => {
                    let array = Array::of(choice).expect("the entry suits it");
                    if array.origins != this.pooled(pool, None, Ok(array.length)).origins {
                        return this.misplaced(choice);
                    }
                    let span = this.span(array.start, array.length);
                    this.b.store(columns[0], position, span);
                }
                Entry::Object { fields, .. } => {
                    if identities {
                        let identity = this.identity(choice)?;
                        this.b.store(columns[0], position, identity);
                        columns = &columns[1..];
                    }
                    for (field, layout) in fields {
                        let part = this.field_of(choice, field)?;
                        match layout {
                            Some(layout) => this.scatter(layout, columns, position, &part)?,
                            None => this.b.store(columns[0], position, part.leaf()),
                        }
                        columns =
                            &columns[layout.as_ref().map_or(1, |layout| layout.columns(identities).len())..];
                    }
                }
                Entry::Null | Entry::Text(_) | Entry::Foreign(_) => {}
            }
            Ok(None)
        })?;
        Ok(())
    }

    fn suits(&self, entry: &Entry, content: &Content) -> bool {
        match (entry, content) {
            (Entry::Null, Content::Null) => true,
            (Entry::Text(own), Content::Text(other))
            | (Entry::Object { class: own, .. }, Content::Object(other)) => own == other,
            (&Entry::Array(pool), Content::Array(ty)) => self.job.shape.pools[pool].ty == *ty,
            _ => false,
        }
    }

    /// A table cannot refer to this as things are. It could if it is an array from outside, in another pool.
    fn misplaced<T>(&mut self, choice: &Choice) -> Lowering<T> {
        match &*choice.kind {
            Kind::Array(..) if self.job.statics == Statics::Computed && !choice.may_be_made() => self.refuse(
                "this stores an argument in an array whose length is not a small constant",
                "call it from Java",
            ),
            Kind::Array(ty, _) if !choice.may_be_made() && self.needs.pooled.insert(ty.clone()) => Err(Stop::Again),
            Kind::Array(..) => self.refuse(
                "this stores a new array in an array from outside the program, or in one whose length is not a small constant",
                "make all rows at once, as in `new float[rows][columns]`, or before the call",
            ),
            _ => self.refuse("this stores an object in an array whose elements link to their own kind", "link them by indices"),
        }
    }

    /// Whether arrays are stored in arrays of this type, directly or inside objects.
    pub(super) fn holds_arrays(&self, ty: &Name) -> bool {
        let stores = |holder: &Holder, test: fn(&Content) -> bool| {
            self.needs.stored.get(holder).is_some_and(|all| all.iter().any(test))
        };
        let (own, is_array): (_, fn(&Content) -> bool) =
            (Holder::Elements(ty.clone()), |content| matches!(content, Content::Array(_)));
        let in_fields = || {
            self.needs
                .stored
                .keys()
                .any(|holder| matches!(holder, Holder::Field(_)) && stores(holder, is_array))
        };
        ty.starts_with("[[")
            || stores(&own, is_array)
            || stores(&own, |content| matches!(content, Content::Object(_))) && in_fields()
    }

    /// The layout for a new array of references: null, and all that the program stores.
    pub(super) fn layout_for(&mut self, ty: &str) -> Lowering<Layout> {
        let mut layout = self.layout_within(&Holder::Elements(ty.into()), &mut Vec::new())?;
        if layout.0.first() != Some(&Entry::Null) {
            layout.0.insert(0, Entry::Null);
        }
        Ok(layout)
    }

    fn layout_within(&mut self, holder: &Holder, around: &mut Vec<Name>) -> Lowering<Layout> {
        let mut entries = Vec::new();
        for content in self.needs.stored.get(holder).cloned().into_iter().flatten() {
            entries.extend(match content {
                Content::Null => Some(Entry::Null),
                Content::Text(text) => Some(Entry::Text(text)),
                Content::Array(ty) if self.needs.pooled.contains(&ty) => {
                    self.job.shape.pools.iter().position(|pool| pool.ty == ty).map(Entry::Array)
                }
                Content::Object(class) if !around.contains(&class) => {
                    around.push(class.clone());
                    let mut fields = Vec::new();
                    for field in self
                        .fields_of(&class)?
                        .iter()
                        .filter(|field| self.needs.fields.contains(field))
                        .cloned()
                        .collect::<Vec<_>>()
                    {
                        let is_reference = scalar(&field.descriptor).is_none();
                        let layout =
                            is_reference.then(|| self.layout_within(&Holder::Field(field.clone()), around));
                        fields.push((field, layout.transpose()?));
                    }
                    around.pop();
                    Some(Entry::Object { class, fields })
                }
                _ => None,
            });
        }
        Ok(Layout(entries))
    }
}
