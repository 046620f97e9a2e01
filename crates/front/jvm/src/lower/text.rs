//! Strings, for prints and exceptions: text that is known at compile time, with holes for numbers.

use super::{
    Lowerer, Lowering,
    value::{Choice, Kind, Origin, Reference, Val},
};
use crate::class::{Invocation, Member, OBJECT};
use trefoil_ir::{Compare, Format, Piece, Style, Template, Value};

/// A string that is being put together.
#[derive(Default)]
pub(super) struct Text {
    pieces: Vec<Piece>,
    values: Vec<Value>,
}

impl Text {
    pub fn push_str(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.pieces.push(Piece::Text(text.into())),
        }
    }

    pub fn push_number(&mut self, value: Value, style: Style) {
        self.pieces.push(Piece::Value(self.values.len(), Format { style, ..Format::default() }));
        self.values.push(value);
    }

    /// The template of a string or builder, for the positions that its values get here.
    fn adopt(&mut self, choice: &Choice) -> Template {
        let template = match &*choice.kind {
            Kind::Text(template) | Kind::TextBuilder(template) => shifted(template, self.values.len()),
            _ => return interleaved(&["null"]),
        };
        self.values.extend(choice.parts.iter().map(Val::leaf));
        template
    }
}

/// The texts, with values in Java's notation between them.
pub(super) fn interleaved(texts: &[&str]) -> Template {
    let mut template = Template::interleaved(texts);
    for piece in &mut template.0 {
        if let Piece::Value(_, format) = piece {
            format.style = Style::Java;
        }
    }
    template
}

/// The template for values that stand so many positions later.
pub(super) fn shifted(template: &Template, by: usize) -> Template {
    let shift = |piece: &Piece| match piece {
        Piece::Text(_) => piece.clone(),
        Piece::Value(position, format) => Piece::Value(position + by, *format),
        Piece::Choice(position, options) => {
            Piece::Choice(position + by, options.iter().map(|option| shifted(option, by)).collect())
        }
    };
    Template(template.0.iter().map(shift).collect())
}

impl Choice {
    /// The string that this is, if that is known at compile time.
    pub fn constant_text(&self) -> Option<String> {
        let Kind::Text(template) = &*self.kind else { return None };
        self.parts.is_empty().then(|| template.render(&[]))
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn text_choice(&mut self, text: &str) -> Choice {
        self.choice(Kind::Text(interleaved(&[text])), Vec::new(), None)
    }

    pub(super) fn constant_text(&mut self, text: &str) -> Val {
        let choice = self.text_choice(text);
        self.surely(choice)
    }

    /// A string, or with `Kind::TextBuilder` a builder.
    pub(super) fn finish_text(&mut self, text: Text, kind: fn(Template) -> Kind) -> Val {
        let choice =
            self.choice(kind(Template(text.pieces)), text.values.into_iter().map(Val::Leaf).collect(), None);
        self.surely(choice)
    }

    /// Appends `String.valueOf` of a value.
    pub(super) fn append(&mut self, text: &mut Text, val: &Val) -> Lowering {
        let Val::Reference(reference) = val else {
            text.push_number(self.as_leaf(val)?, Style::Java);
            return Ok(());
        };
        let is_text =
            |choice: &Choice| matches!(*choice.kind, Kind::Null | Kind::Text(_) | Kind::TextBuilder(_));
        let strings = self.for_groups(
            reference,
            |_, choice| Ok(is_text(choice)),
            |this, is_text, group| {
                let group = Val::Reference(group.into());
                let method = Member::new(OBJECT, "toString", "()Ljava/lang/String;");
                if is_text { Ok(Some(group)) } else { this.invoke(Invocation::Virtual, &method, vec![group]) }
            },
        )?;
        let strings = self.as_reference(&strings.expect("each case has a value"))?;
        if let [only] = &strings.choices[..] {
            for piece in text.adopt(only).0 {
                if let Piece::Text(literal) = &piece {
                    text.push_str(literal)
                } else {
                    text.pieces.push(piece)
                }
            }
            return Ok(());
        }
        let selector = text.values.len();
        text.values.push(self.position_of_choice(&strings));
        let options = strings.choices.iter().map(|choice| text.adopt(choice)).collect();
        text.pieces.push(Piece::Choice(selector, options));
        Ok(())
    }

    /// The position of the choice that holds, as an `i32`.
    pub(super) fn position_of_choice(&mut self, reference: &Reference) -> Value {
        let mut position = self.b.literal(0i32);
        for (at, choice) in reference.choices.iter().enumerate().skip(1) {
            let (holds, at) = (
                self.compare_int(Compare::Eq, reference.tag.leaf(), choice.number.into()),
                self.b.literal(at as i32),
            );
            position = self.select(holds, at, position);
        }
        position
    }

    pub(super) fn joined(&mut self, parts: &[Val], kind: fn(Template) -> Kind) -> Lowering<Val> {
        let mut text = Text::default();
        parts.iter().try_for_each(|part| self.append(&mut text, part))?;
        Ok(self.finish_text(text, kind))
    }

    pub(super) fn new_text_builder(&mut self, arguments: &[Val]) -> Lowering<Val> {
        let is_capacity = matches!(arguments, [Val::Leaf(_)]);
        self.joined(if is_capacity { &[] } else { arguments }, Kind::TextBuilder)
    }

    /// A builder is a value here, which is right for as long as there is only one reference to it.
    pub(super) fn may_copy(&mut self, val: &Val) -> Lowering {
        match val {
            Val::Reference(reference)
                if reference.choices.iter().any(|choice| matches!(*choice.kind, Kind::TextBuilder(_))) =>
            {
                self.refuse("a `StringBuilder` is kept in a variable", "join strings with `+`")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn println(&mut self, arguments: &[Val]) -> Lowering {
        let mut text = Text::default();
        arguments.iter().try_for_each(|argument| self.append(&mut text, argument))?;
        self.writes.push(Origin::Print);
        self.b.print(Template(text.pieces), &text.values);
        Ok(())
    }
}
