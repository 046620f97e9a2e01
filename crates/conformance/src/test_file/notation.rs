//! Values in directives: constants without a suffix, and arrays such as `[7, 0; 100, 1..4]`.

use crate::Data;
use trefoil_ir::{Constant, Scalar, Type};

/// The longest array that a directive may spell.
const MAX_ELEMENTS: i128 = 1 << 24;
/// The shortest run that is written as one.
const MIN_RUN: usize = 4;

/// The parts between the commas that stand outside brackets.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    };
    if text.trim().is_empty() { Vec::new() } else { text.split(is_separator).map(str::trim).collect() }
}

/// Reads one value for each type.
pub fn read_list(types: &[Type], text: &str) -> Result<Vec<Data>, String> {
    let items = items(text);
    if items.len() != types.len() {
        return Err(format!("expected {} values, found {}", types.len(), items.len()));
    }
    types.iter().zip(items).map(|(&ty, item)| read(ty, item)).collect()
}

pub fn read(ty: Type, text: &str) -> Result<Data, String> {
    let Type::Array(element) = ty else { return constant(ty.scalar(), text).map(Data::Scalar) };
    let inside = text.trim().strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    let mut elements = Vec::new();
    for item in items(inside.ok_or_else(|| format!("expected an array in brackets, found `{text}`"))?) {
        let (first, count, step) = if let Some((value, count)) = item.split_once(';') {
            (constant(element, value)?, number(count)?, 0)
        } else if let Some((start, end)) = item.split_once("..") {
            (constant(element, start)?, number(end)? - number(start)?, 1)
        } else {
            (constant(element, item)?, 1, 0)
        };
        if !(0..=MAX_ELEMENTS - elements.len() as i128).contains(&count) {
            return Err(format!("`{item}` must leave the array with 0 to {MAX_ELEMENTS} elements"));
        }
        elements.extend((0..count).map(|offset| advanced(first, offset * step)));
    }
    Ok(Data::Array(element, elements))
}

fn constant(ty: Scalar, text: &str) -> Result<Constant, String> {
    Constant::parse(ty, text.trim()).ok_or_else(|| format!("`{}` is no {ty}", text.trim()))
}

fn number(text: &str) -> Result<i128, String> {
    constant(Scalar::I64, text).map(Constant::as_int)
}

fn advanced(first: Constant, offset: i128) -> Constant {
    match first.ty() {
        _ if offset == 0 => first,
        ty if ty.is_float() => Constant::float(ty, first.as_float() + offset as f64),
        ty => Constant::int(ty, first.as_int() + offset),
    }
}

pub fn write_list(list: impl IntoIterator<Item = Data>) -> String {
    list.into_iter().map(|data| write(&data)).collect::<Vec<_>>().join(", ")
}

pub fn write(data: &Data) -> String {
    let mut rest = match data {
        Data::Scalar(value) => return spell(*value),
        Data::Array(_, elements) => &elements[..],
    };
    let mut items = Vec::new();
    while let Some(&first) = rest.first() {
        let repeats = rest.iter().take_while(|&&element| element == first).count();
        let is_countable = first.ty().is_int() && first.as_int() < i64::MAX as i128 - MAX_ELEMENTS;
        let counts = |&(element, number): &(&Constant, i128)| is_countable && element.as_int() == number;
        let counted = rest.iter().zip(first.as_int()..).take_while(counts).count();
        let (item, length) = match (repeats, counted) {
            (MIN_RUN.., _) => (format!("{}; {repeats}", spell(first)), repeats),
            (_, MIN_RUN..) => (format!("{first}..{}", first.as_int() + counted as i128), counted),
            _ => (spell(first), 1),
        };
        items.push(item);
        rest = &rest[length..];
    }
    format!("[{}]", items.join(", "))
}

/// A NaN keeps its bits, which an input may depend on.
fn spell(value: Constant) -> String {
    let is_nan = value.ty().is_float() && value.as_float().is_nan();
    match value {
        _ if !is_nan => value.to_string(),
        _ if Constant::parse(value.ty(), "nan") == Some(value) => "nan".into(),
        _ => format!("nan_{:#x}", value.bits()),
    }
}
