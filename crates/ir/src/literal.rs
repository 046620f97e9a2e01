//! Constants as people write them.

use crate::{Constant, Scalar};
use std::fmt;

impl Constant {
    /// Reads a value of a known type, or gives `None` if the text is not one or is out of range.
    ///
    /// Numbers are written as in Rust, without a suffix. Floats may also be `inf`, `nan`, or `nan_`
    /// and all the bits of a NaN, as in `nan_0x7fc00001`.
    pub fn parse(ty: Scalar, text: &str) -> Option<Self> {
        if ty == Scalar::Bool {
            return text.parse::<bool>().ok().map(Self::from);
        }
        if ty.is_float() {
            return parse_float(ty, text);
        }
        let value = parse_int(text)?;
        (ty.min_int()..=ty.max_int()).contains(&value).then(|| Self::int(ty, value))
    }

    /// The NaN that `nan` stands for: quiet, positive and without a payload.
    pub(crate) fn plain_nan(ty: Scalar) -> Self {
        Self::from_bits(ty, if ty == Scalar::F32 { 0x7fc0 << 16 } else { 0x7ff8 << 48 })
    }
}

fn parse_int(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits) = [(16, "0x"), (8, "0o"), (2, "0b")]
        .into_iter()
        .find_map(|(radix, prefix)| Some((radix, unsigned.strip_prefix(prefix)?)))
        .unwrap_or((10, unsigned));
    if !digits.starts_with(|first: char| first.is_digit(radix)) {
        return None;
    }
    let magnitude = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn parse_float(ty: Scalar, text: &str) -> Option<Constant> {
    if text.eq_ignore_ascii_case("nan") {
        return Some(Constant::plain_nan(ty));
    }
    if let Some(bits) = text.strip_prefix("nan_") {
        let nan = Constant::from_bits(ty, Constant::parse(ty.unsigned(), bits)?.bits());
        return nan.as_float().is_nan().then_some(nan);
    }
    let text = text.replace('_', "");
    // Going through f64 would round an f32 twice.
    let value: Constant =
        if ty == Scalar::F32 { text.parse::<f32>().ok()?.into() } else { text.parse::<f64>().ok()?.into() };
    let overflowed = value.as_float().is_infinite() && text.contains(|c: char| c.is_ascii_digit());
    (!overflowed).then_some(value)
}

/// The value as Rust's `{:?}` prints it.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty() {
            Scalar::Bool => fmt::Debug::fmt(&(self.bits() != 0), f),
            Scalar::F32 => fmt::Debug::fmt(&f32::from_bits(self.bits() as u32), f),
            Scalar::F64 => fmt::Debug::fmt(&self.as_float(), f),
            _ => fmt::Debug::fmt(&self.as_int(), f),
        }
    }
}
