//! What is printed reads back as the same program, however the file was saved.

use std::hash::{BuildHasher, RandomState};
use trefoil_ir::{Builder, Constant, Loc, Scalar, Template, text};

const EVERY_OPERATION: &str = include_str!("every_operation.tir");

fn reprint(source: &str) -> String {
    text::parse_dump("test.tir", source).unwrap_or_else(|error| panic!("{}", error.render())).to_string()
}

#[test]
fn every_operation_prints_as_it_was_written() {
    assert_eq!(reprint(EVERY_OPERATION), EVERY_OPERATION.replace('\r', ""));
}

#[test]
fn locations_survive() {
    let module = text::parse_dump("first.tir", EVERY_OPERATION).unwrap();
    let again = text::parse_dump("second.tir", &format!("{module:#}")).unwrap();
    let hasher = RandomState::new();
    assert_eq!(hasher.hash_one(&module), hasher.hash_one(&again));

    let stated = "version 1\n\nfn @f() at \"a.rs\":3 {\n    \
                  check race false, \"\" at none blame 4:2 other \"b.rs\":5:1\n}\n";
    assert_eq!(format!("{:#}", text::parse("test.tir", stated).unwrap()), stated);
}

#[test]
fn line_endings_and_spacing_do_not_matter() {
    let clean = EVERY_OPERATION.replace('\r', "");
    let variants = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        format!("\n\n{}", clean.replace('\n', " \t\n\n")),
        clean.replace('\n', " // a \"comment\n").replace("    ", "\t"),
        clean.replace('\n', " "),
        clean.trim_end().to_owned(),
    ];
    for variant in variants {
        assert_eq!(reprint(&variant), clean);
    }
}

#[test]
fn callees_may_follow_their_callers() {
    let module = text::parse("test.tir", "version 1 fn @outer() { call @inner() } fn @inner() {}").unwrap();
    assert!(module.find("inner").unwrap() < module.find("outer").unwrap());
}

#[test]
fn constants_keep_their_bits() {
    let mut builder = Builder::new("constants", Loc::default());
    let edges = [0, 1, 0x7f, 0x80, 0x7f80_0000, 0xffc0_0000, 1 << 31, 1 << 63, 0x7ff << 52, u64::MAX];
    let scattered = (1..300u64).map(|step| step.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(step as u32));
    let patterns = scattered.chain(edges);
    let constants: Vec<_> =
        patterns.flat_map(|bits| Scalar::ALL.map(|ty| Constant::from_bits(ty, bits))).collect();
    let values: Vec<_> = constants.iter().map(|&constant| builder.literal(constant)).collect();
    let module = text::parse("test.tir", &builder.finish(&values).to_string()).unwrap();
    let function = &module[module.find("constants").unwrap()];
    let read = function[function.body].yields.iter().map(|&value| function.constant(value).unwrap());
    assert!(read.eq(constants));
}

#[test]
fn names_and_texts_stay_text() {
    for name in ["", "7", "a#2", "x.", "fn", "a\nb", "\"}\\", "// no", "{0}|", "\u{feff}\u{2028}\r", "名"] {
        let mut builder = Builder::new(name, Loc::default());
        let param = builder.param(Scalar::U8, false);
        builder.set_name(param, name);
        builder.declare(name, param);
        builder.print(Template::interleaved(&[name, name]), &[param]);
        let printed = builder.finish(&[]).to_string();
        assert_eq!(reprint(&printed), printed);
        let module = text::parse("test.tir", &printed).unwrap();
        let function = &module[module.find(name).unwrap()];
        assert_eq!(function[function.params()[0]].name.as_deref(), Some(name));
    }
}

#[test]
fn the_manual_s_examples_are_valid() {
    let manual = include_str!("../../../../docs/ir.md");
    let examples: Vec<_> =
        manual.split("```tir").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let printed = text::parse("ir.md", example).unwrap().to_string();
        assert_eq!(reprint(&printed), printed);
    }
}
