//! `println!`, `panic!` and the assertions.

use crate::{
    Shape, Type,
    lowerer::{Flow, Lowerer, Stop},
    syntax::{Access, Expr, Fragment, Kind, Message, Site},
    val::{Group, Place, Val},
};
use trefoil_ir::{Align, Compare, FaultKind, Format, Piece, Style, Template, Value};

/// The most elements of an array that are shown.
const MAX_SHOWN: i128 = 256;

/// A template being made.
#[derive(Default)]
pub struct Text {
    pieces: Vec<Piece>,
    values: Vec<Value>,
    /// Whether what cannot be shown is left out, since the text is not the program's output.
    is_fault: bool,
}

impl Text {
    pub fn fault(start: &str) -> Self {
        let mut text = Self { is_fault: true, ..Self::default() };
        text.push(start);
        text
    }

    pub fn push(&mut self, text: &str) {
        match self.pieces.last_mut() {
            _ if text.is_empty() => {}
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.into())),
        }
    }

    fn position(&mut self, value: Value) -> usize {
        self.values.push(value);
        self.values.len() - 1
    }
}

impl Lowerer {
    pub fn print(&mut self, message: &'static Message) -> Flow {
        let mut text = Text::default();
        self.format(&mut text, message)?;
        self.b.print(Template(text.pieces), &text.values);
        Ok(Val::unit())
    }

    pub fn panic(&mut self, message: &'static Message) -> Flow {
        let never = self.b.literal(false);
        self.require(never, true, |this, text| this.format(text, message))?;
        Err(Stop::Diverged)
    }

    pub fn assertion(&mut self, condition: &'static Expr, message: &'static Message) -> Flow {
        let condition = self.number(condition)?;
        self.require(condition, is_harmless(message), |this, text| this.format(text, message))?;
        Ok(Val::unit())
    }

    pub fn compared_assertion(
        &mut self,
        op: Compare,
        site: Site,
        a: &'static Expr,
        b: &'static Expr,
        message: &'static Option<Message>,
    ) -> Flow {
        let (a, b) = (self.operand(a)?, self.operand(b)?);
        let holds = self.comparison(op, site, a.clone(), b.clone())?;
        self.require(holds, message.as_ref().is_none_or(is_harmless), |this, text| {
            text.push(if op == Compare::Eq {
                "assertion `left == right` failed"
            } else {
                "assertion `left != right` failed"
            });
            if let Some(message) = message {
                text.push(": ");
                this.format(text, message)?;
            }
            [("\n  left: ", a), ("\n right: ", b)].into_iter().try_for_each(|(label, val)| {
                text.push(label);
                this.debug(text, val)
            })
        })?;
        Ok(Val::unit())
    }

    /// Faults unless the condition holds. Unless `is_harmless`, the message is made only then.
    pub fn require(
        &mut self,
        condition: Value,
        is_harmless: bool,
        message: impl FnOnce(&mut Self, &mut Text) -> Flow<()>,
    ) -> Flow<()> {
        if self.truth(condition) == Some(true) {
            return Ok(());
        }
        let skips = if is_harmless { self.b.literal(false) } else { condition };
        self.if_else(
            skips,
            |_| Ok(()),
            |this| {
                let mut text = Text::fault("");
                message(this, &mut text)?;
                this.b.check(FaultKind::Assertion, condition, Template(text.pieces), &text.values);
                Ok(())
            },
        )
    }

    fn format(&mut self, text: &mut Text, Message(fragments, args): &'static Message) -> Flow<()> {
        let args = args.iter().map(|arg| self.operand(arg)).collect::<Flow<Vec<_>>>()?;
        for fragment in *fragments {
            match *fragment {
                Fragment::Text(literal) => text.push(literal),
                Fragment::Hole(position, format) => self.show(text, args[position].clone(), format)?,
            }
        }
        Ok(())
    }

    pub fn debug(&mut self, text: &mut Text, val: Val) -> Flow<()> {
        self.show(text, val, Format { style: Style::Debug, ..Format::default() })
    }

    fn show(&mut self, text: &mut Text, val: Val, format: Format) -> Flow<()> {
        let place = self.peel(Place::Value(val))?;
        if place.holds_sequence() {
            return self.show_sequence(text, &place, format);
        }
        match self.read(&place)? {
            Val::Scalar(value) => {
                let position = text.position(value);
                text.pieces.push(Piece::Value(position, format));
            }
            Val::Text(literal) => text.push(&padded(literal, format)),
            _ if format.style != Style::Debug || format.alternate => {
                return self.omit(
                    text,
                    "this format on a value that is not a number",
                    "use `{:?}`, or print its fields",
                );
            }
            Val::Enum(Type { shape: Shape::Enum(variants), .. }, value) => {
                let names = variants.iter().map(|variant| Template(vec![Piece::Text(variant.name.into())]));
                let position = text.position(value);
                text.pieces.push(Piece::Choice(position, names.collect()));
            }
            option @ Val::Option(..) => self.show_option(text, option, format)?,
            Val::Group(group, parts) => self.show_group(text, group, &parts, format)?,
            _ => return self.omit(text, "this in a message", "print numbers"),
        }
        Ok(())
    }

    fn omit(&self, text: &mut Text, construct: &str, help: &str) -> Flow<()> {
        text.push("..");
        if text.is_fault { Ok(()) } else { self.refuse(construct, help) }
    }

    fn show_option(&mut self, text: &mut Text, option: Val, format: Format) -> Flow<()> {
        // A variable copies what a reference in the payload refers to, and only if that exists.
        let copy = self.result_slot();
        self.write(&copy, option)?;
        let (is_some, payload) = self.option_parts(&copy)?;
        let outer = std::mem::take(&mut text.pieces);
        if let Some(payload) = payload {
            text.push("Some(");
            self.show(text, Val::reference(Access::Shared, payload), format)?;
            text.push(")");
        }
        let choices = vec![
            Template(vec![Piece::Text("None".into())]),
            Template(std::mem::replace(&mut text.pieces, outer)),
        ];
        let position = text.position(is_some);
        text.pieces.push(Piece::Choice(position, choices));
        Ok(())
    }

    fn show_sequence(&mut self, text: &mut Text, place: &Place, format: Format) -> Flow<()> {
        let sequence = self.sequence(place)?;
        let len = self.len(&sequence);
        let Some(len) = self.b.int_constant(len).filter(|&len| len <= MAX_SHOWN && !format.alternate) else {
            return self.omit(text, "a slice, or a long array, in a message", "print its elements in a loop");
        };
        let elements = (0..len as usize).map(|index| {
            let index = self.size(index);
            self.element(&sequence, index).map(|element| Val::reference(Access::Shared, element))
        });
        let elements = elements.collect::<Flow<Vec<_>>>()?;
        self.show_group(text, Group::Array(None), &elements, format)
    }

    fn show_group(&mut self, text: &mut Text, group: Group, parts: &[Val], format: Format) -> Flow<()> {
        let (name, fields) = match group {
            Group::Struct(&Type { shape: Shape::Record(name, fields), .. }) => (name, fields),
            _ => ("", &[][..]),
        };
        let has_names = fields.first().is_some_and(|field| field.name != "0");
        let dots = if matches!(group, Group::Range { closed: true, .. }) { "..=" } else { ".." };
        let [open, between, close] = match group {
            Group::Array(_) => ["[", ", ", "]"],
            Group::Range { start, end, .. } => {
                [if start { "" } else { dots }, dots, if start && !end { dots } else { "" }]
            }
            Group::Tuple if parts.len() == 1 => ["(", "", ",)"],
            Group::Struct(_) if parts.is_empty() => ["", "", ""],
            _ if has_names => [" { ", ", ", " }"],
            _ => ["(", ", ", ")"],
        };
        text.push(&[name, open].concat());
        for (position, part) in parts.iter().enumerate() {
            text.push(if position > 0 { between } else { "" });
            if has_names {
                text.push(&[fields[position].name, ": "].concat());
            }
            self.show(text, part.clone(), format)?;
        }
        text.push(close);
        Ok(())
    }
}

/// Whether a message's arguments can neither fault nor do anything.
fn is_harmless(message: &Message) -> bool {
    message
        .1
        .iter()
        .all(|arg| matches!(arg.1, Kind::Local(_) | Kind::Literal(..) | Kind::Constant(_) | Kind::Text(_)))
}

/// A string literal, as `format!` shows it.
fn padded(text: &str, format: Format) -> String {
    if format.style == Style::Debug {
        return format!("{text:?}");
    }
    let text: String = text.chars().take(format.precision.map_or(usize::MAX, usize::from)).collect();
    let room = usize::from(format.width.unwrap_or(0)).saturating_sub(text.chars().count());
    let (fill, align) = format.align.unwrap_or((' ', Align::Left));
    let before = match align {
        Align::Left => 0,
        Align::Center => room / 2,
        Align::Right => room,
    };
    [fill.to_string().repeat(before), text, fill.to_string().repeat(room - before)].concat()
}
