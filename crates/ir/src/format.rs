//! Fills a template's holes, as Rust's `format!` would.
//!
//! Rust formats the number itself. Only the padding is done here, since `format!` cannot take a
//! fill character or flags at run time.

use crate::{Align, Constant, Format, Piece, Scalar, Style, Template};
use std::{fmt, iter::repeat_n};

impl Template {
    /// The text, with `values` in its holes. A hole without a value stays empty.
    pub fn render(&self, values: &[Constant]) -> String {
        let mut text = String::new();
        self.render_into(&mut text, values);
        text
    }

    fn render_into(&self, text: &mut String, values: &[Constant]) {
        for piece in &self.0 {
            match piece {
                Piece::Text(literal) => text.push_str(literal),
                Piece::Value(position, format) => {
                    if let Some(&value) = values.get(*position) {
                        format.write(text, value);
                    }
                }
                Piece::Choice(position, choices) => {
                    let selector =
                        values.get(*position).and_then(|value| usize::try_from(value.as_int()).ok());
                    if let Some(choice) = selector.and_then(|selector| choices.get(selector)) {
                        choice.render_into(text, values);
                    }
                }
            }
        }
    }
}

impl Style {
    /// Whether this type can be printed in this notation.
    pub fn accepts(self, ty: Scalar) -> bool {
        match self {
            Self::Display | Self::Debug | Self::Java => true,
            Self::LowerExp | Self::UpperExp => ty != Scalar::Bool,
            Self::LowerHex | Self::UpperHex | Self::Octal | Self::Binary => ty.is_int(),
        }
    }
}

impl Format {
    fn write(&self, text: &mut String, value: Constant) {
        let digits = match value.ty() {
            Scalar::Bool => return self.pad(text, "", &self.precise(value), Align::Left),
            Scalar::U16 if self.style == Style::Java => {
                return self.pad(text, "", &String::from_utf16_lossy(&[value.bits() as u16]), Align::Left);
            }
            Scalar::F32 if self.style == Style::Java => java_float(f32::from_bits(value.bits() as u32)),
            Scalar::F64 if self.style == Style::Java => java_float(value.as_float()),
            Scalar::F32 => self.decimal(f32::from_bits(value.bits() as u32)),
            Scalar::F64 => self.decimal(value.as_float()),
            _ => match self.style {
                Style::LowerHex => format!("{:x}", value.bits()),
                Style::UpperHex => format!("{:X}", value.bits()),
                Style::Octal => format!("{:o}", value.bits()),
                Style::Binary => format!("{:b}", value.bits()),
                _ => self.decimal(value.as_int()),
            },
        };
        let (sign, digits) = match digits.strip_prefix('-') {
            Some(magnitude) => ("-", magnitude),
            None => (if self.plus && digits != "NaN" { "+" } else { "" }, &digits[..]),
        };
        let radix = match self.style {
            Style::LowerHex | Style::UpperHex if self.alternate => "0x",
            Style::Octal if self.alternate => "0o",
            Style::Binary if self.alternate => "0b",
            _ => "",
        };
        let prefix = [sign, radix].concat();
        if self.zero_pad {
            text.push_str(&prefix);
            text.extend(repeat_n('0', self.room(&prefix, digits)));
            text.push_str(digits);
        } else {
            self.pad(text, &prefix, digits, Align::Right);
        }
    }

    fn decimal<T: fmt::Display + fmt::Debug + fmt::LowerExp>(&self, number: T) -> String {
        match (self.style, self.precision) {
            (Style::Debug, None) => format!("{number:?}"),
            (Style::LowerExp, _) => self.scientific(number),
            (Style::UpperExp, _) => self.scientific(number).replace('e', "E"),
            _ => self.precise(number),
        }
    }

    fn precise(&self, value: impl fmt::Display) -> String {
        match self.precision.map(usize::from) {
            Some(precision) => format!("{value:.precision$}"),
            None => value.to_string(),
        }
    }

    fn scientific(&self, number: impl fmt::LowerExp) -> String {
        match self.precision {
            // Rust counts the leading digit too, and panics if that passes `u16::MAX`.
            Some(precision) => format!("{number:.*e}", usize::from(precision.min(u16::MAX - 1))),
            None => format!("{number:e}"),
        }
    }

    /// How many characters of the field the value leaves free.
    fn room(&self, prefix: &str, digits: &str) -> usize {
        usize::from(self.width.unwrap_or(0)).saturating_sub(prefix.len() + digits.len())
    }

    fn pad(&self, text: &mut String, prefix: &str, digits: &str, default: Align) {
        let room = self.room(prefix, digits);
        let (fill, align) = self.align.unwrap_or((' ', default));
        let before = match align {
            Align::Left => 0,
            Align::Center => room / 2,
            Align::Right => room,
        };
        text.extend(repeat_n(fill, before));
        text.push_str(prefix);
        text.push_str(digits);
        text.extend(repeat_n(fill, room - before));
    }
}

/// The shortest digits that tell a number from its neighbours, but at least two.
fn java_float<T: fmt::Debug + fmt::LowerExp + Into<f64> + Copy>(number: T) -> String {
    let magnitude = number.into().abs();
    if magnitude == 0.0 || (1e-3..1e7).contains(&magnitude) || !magnitude.is_finite() {
        return format!("{number:?}").replace("inf", "Infinity");
    }
    let shortest = format!("{number:e}").replace('e', "E");
    if shortest.contains('.') { shortest } else { format!("{number:.1e}").replace('e', "E") }
}
