//! Format strings. rustc checks them in the function itself, so this need not explain malformed ones.

use proc_macro2::TokenStream;
use quote::quote;

use crate::body::optional;

/// A part of a format string.
pub enum Fragment {
    Text(String),
    /// What stands before the colon, and the `Format` of what follows it.
    Hole(String, TokenStream),
}

/// Splits a format string. An error names a feature that kernels lack.
pub fn parse(mut rest: &str) -> Result<Vec<Fragment>, &'static str> {
    let mut fragments = Vec::new();
    while let Some(brace) = rest.find(['{', '}']) {
        let (text, from_brace) = rest.split_at(brace);
        fragments.push(Fragment::Text(text.into()));
        if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
            fragments.push(Fragment::Text(from_brace[..1].into()));
            rest = &from_brace[2..];
            continue;
        }
        let (hole, after) = from_brace[1..].split_once('}').ok_or("an unmatched brace")?;
        let (argument, spec) = hole.split_once(':').unwrap_or((hole, ""));
        fragments.push(Fragment::Hole(argument.trim().into(), format(spec.trim_end())?));
        rest = after;
    }
    fragments.push(Fragment::Text(rest.into()));
    Ok(fragments)
}

fn format(mut spec: &str) -> Result<TokenStream, &'static str> {
    let side = |sign| match sign {
        '<' => Some(quote!(Align::Left)),
        '^' => Some(quote!(Align::Center)),
        '>' => Some(quote!(Align::Right)),
        _ => None,
    };
    let mut align = None;
    for (offset, sign) in spec.char_indices().take(2) {
        if let Some(side) = side(sign) {
            let fill = spec[..offset].chars().next().unwrap_or(' ');
            align = Some((quote!((#fill, #side)), offset + 1));
        }
    }
    spec = &spec[align.as_ref().map_or(0, |&(_, length)| length)..];
    let [plus, _, alternate, zero_pad] = ['+', '-', '#', '0'].map(|flag| eat(&mut spec, flag));
    let width = number(&mut spec);
    let precision = if eat(&mut spec, '.') { number(&mut spec) } else { None };
    let style = match spec {
        "" => quote!(Display),
        "?" => quote!(Debug),
        "x" => quote!(LowerHex),
        "X" => quote!(UpperHex),
        "o" => quote!(Octal),
        "b" => quote!(Binary),
        "e" => quote!(LowerExp),
        "E" => quote!(UpperExp),
        _ if spec.contains(['$', '*']) => return Err("a width or precision from an argument"),
        _ => return Err("this format"),
    };
    let (align, width, precision) =
        (optional(align.map(|(align, _)| align)), optional(width), optional(precision));
    Ok(quote!(Format {
        style: Style::#style, align: #align, plus: #plus, alternate: #alternate, zero_pad: #zero_pad,
        width: #width, precision: #precision,
    }))
}

fn eat(spec: &mut &str, sign: char) -> bool {
    spec.strip_prefix(sign).map(|rest| *spec = rest).is_some()
}

fn number(spec: &mut &str) -> Option<u16> {
    let (digits, rest) = spec.split_at(spec.find(|c: char| !c.is_ascii_digit()).unwrap_or(spec.len()));
    *spec = rest;
    digits.parse().ok()
}
