//! Printed text matches Rust's own, and diagnostics show the source.

use std::sync::Arc;
use trefoil_ir::{Constant, Error, Loc, Op, Source, text};

fn render(template: &str, values: &[Constant]) -> String {
    let operands: String = values.iter().map(|value| format!(", {}", zero_of(*value))).collect();
    let module =
        text::parse("t.tir", &format!("version 1 fn @f() {{ print {template:?}{operands} }}")).unwrap();
    let function = &module[module.find("f").unwrap()];
    let Op::Print(message) = &function[function[function.body].insts[0]].op else { unreachable!() };
    message.template.render(values)
}

fn zero_of(value: Constant) -> String {
    if value.ty().bits() == 1 { "false".into() } else { format!("0{}", value.ty()) }
}

macro_rules! assert_like_rust {
    ($values:expr, $($template:literal)*) => {
        for value in $values {
            $(assert_eq!(render($template, &[value.into()]), format!($template, value), "{}", $template);)*
        }
    };
}

#[test]
fn values_print_as_in_rust() {
    assert_like_rust!([0i16, -1, 1200, i16::MIN], "{}" "{:+}" "{:08}" "{:*^9}" "{:<7}|" "{:#010x}" "{:X}"
        "{:+#o}" "{:#b}" "{:e}" "{:.1E}" "{:.2}" "{:>06?}");
    assert_like_rust!([0, u64::MAX], "{}" "{:e}" "{:#x}" "{{{}}}");
    assert_like_rust!([0.1f32, -0.0, 2.5, 1e20, 1e-7, f32::NAN, f32::NEG_INFINITY], "{}" "{:?}" "{:.0}"
        "{:+09.2}" "{:é>12.3e}" "{:E}" "{:.1?}");
    assert_like_rust!([0.1f64, f64::MAX, 5e-324], "{}" "{:?}" "{:.20}");
    assert_like_rust!([true, false], "{}" "{:7}|" "{:>07?}" "{:.1}");
}

#[test]
fn a_value_selects_an_alternative() {
    let option = |tag: i8| render("<{0?None|Some({1})}>", &[tag.into(), 2.5f32.into()]);
    assert_eq!([0, 1, 2, -1].map(option), ["<None>", "<Some(2.5)>", "<>", "<>"]);
}

#[test]
fn a_diagnostic_shows_the_line_and_the_help() {
    let source =
        Arc::new(Source { name: "a.rs".into(), first_line: 7, text: "fn f() {\n    break;\n}".into() });
    let error = Error::unsupported(&Loc::new(&source, 8, 5), "`break` leaves a parallel loop", "set a flag");
    let expected = "\
error: `break` leaves a parallel loop
 --> a.rs:8:5
  |
8 |     break;
  |     ^^^^^
  |
  = help: set a flag";
    assert_eq!(error.render(), expected);
}

#[test]
fn a_race_shows_both_lines() {
    let source =
        Arc::new(Source { name: "a.rs".into(), first_line: 1, text: "x[0] = i;\ny[i] = x[0];".into() });
    let race = Error::Race {
        message: "a race".into(),
        write: Loc::new(&source, 1, 1),
        other: Loc::new(&source, 2, 8),
    };
    let shown = race.render();
    assert!(shown.contains("1 | x[0] = i;") && shown.contains("2 | y[i] = x[0];"), "{shown}");
}

#[test]
fn an_access_that_races_with_itself_is_shown_once() {
    let source = Arc::new(Source { name: "a.rs".into(), first_line: 1, text: "x[0] = i;".into() });
    let place = Loc::new(&source, 1, 1);
    let shown = Error::Race { message: "a race".into(), write: place.clone(), other: place }.render();
    assert_eq!(shown.matches("x[0] = i;").count(), 1, "{shown}");
    assert!(shown.contains("in both iterations"), "{shown}");
}

#[test]
fn a_place_without_text_is_still_named() {
    let source = Arc::new(Source { name: "A.java".into(), first_line: 1, text: String::new() });
    assert!(Error::invalid(&Loc::new(&source, 3, 0), "wrong").render().contains("A.java:3"));
    assert_eq!(Error::invalid(&Loc::default(), "wrong").render(), "error: wrong");
}
