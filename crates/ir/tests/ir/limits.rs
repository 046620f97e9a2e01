//! The stated limits hold exactly, on a test thread's small stack.

use trefoil_ir::{MAX_INSTRUCTIONS, MAX_NESTING, text};

fn parse_body(body: &str) -> Result<String, String> {
    let module = text::parse("t.tir", &format!("version 1 fn @f() {{ {body} }}"));
    module.map(|module| module.to_string()).map_err(|error| error.to_string())
}

#[test]
fn nested_regions() {
    let nest = |depth| parse_body(&("if true {".repeat(depth) + &"}".repeat(depth)));
    assert_eq!(nest(MAX_NESTING).unwrap().matches("if true").count(), MAX_NESTING);
    for depth in [MAX_NESTING + 1, 100_000] {
        assert!(nest(depth).unwrap_err().contains("regions nest deeper than the limit of 256"));
    }
}

#[test]
fn nested_alternatives() {
    let nest = |depth| parse_body(&format!("print \"{}{}\", true", "{0?".repeat(depth), "}".repeat(depth)));
    assert!(nest(MAX_NESTING).is_ok());
    assert!(nest(100_000).unwrap_err().contains("alternatives nest deeper than the limit of 256"));
}

#[test]
fn instructions() {
    assert!(parse_body(&"not true\n".repeat(MAX_INSTRUCTIONS)).is_ok());
    let error = parse_body(&"not true\n".repeat(MAX_INSTRUCTIONS + 1)).unwrap_err();
    assert!(error.starts_with("t.tir:200001:1: the function passes the limit of 200000"), "{error}");
}

#[test]
fn file_size() {
    assert_eq!(
        parse_body(&" ".repeat(text::MAX_FILE_BYTES)).unwrap_err(),
        "t.tir is larger than the limit of 32 MiB"
    );
}

#[test]
fn a_long_chain_of_calls_needs_no_stack() {
    let chain: String =
        (0..20_000).map(|link| format!("fn @f{link}() {{ call @f{}() }}\n", link + 1)).collect();
    let module = text::parse("t.tir", &format!("version 1 {chain} fn @f20000() {{}}")).unwrap();
    assert_eq!(module.functions.len(), 20_001);
}
