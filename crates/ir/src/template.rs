//! The text of prints and faults, with holes for values.

/// Text with holes, which name an instruction's values by position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Template(pub Vec<Piece>);

/// A part of a [`Template`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// Literal text.
    Text(String),
    /// The value at this position.
    Value(usize, Format),
    /// The template that the `bool` or integer at this position selects, or nothing if it is out
    /// of range. This prints enums and options.
    Choice(usize, Vec<Template>),
}

/// How to print a value. The fields mean what they do in Rust's `format!`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Format {
    /// The notation.
    pub style: Style,
    /// The fill character and the side that the value keeps to.
    pub align: Option<(char, Align)>,
    /// `+`
    pub plus: bool,
    /// `#`
    pub alternate: bool,
    /// `0`
    pub zero_pad: bool,
    /// The least number of characters.
    pub width: Option<u16>,
    /// The number of digits after the point.
    pub precision: Option<u16>,
}

/// Rust's formatting traits, and Java's notation.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Style {
    #[default]
    Display,
    Debug,
    LowerHex,
    UpperHex,
    Octal,
    Binary,
    LowerExp,
    UpperExp,
    /// As `String.valueOf` in Java 19 and later. A `u16` is a `char`.
    Java,
}

/// Where a value stands in a wider field.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Align {
    Left,
    Center,
    Right,
}

impl Template {
    /// The texts with values 0, 1, ... between them, in the default format.
    pub fn interleaved(texts: &[&str]) -> Self {
        let mut pieces = Vec::new();
        for (position, text) in texts.iter().enumerate() {
            if position > 0 {
                pieces.push(Piece::Value(position - 1, Format::default()));
            }
            if !text.is_empty() {
                pieces.push(Piece::Text((*text).to_owned()));
            }
        }
        Self(pieces)
    }
}
