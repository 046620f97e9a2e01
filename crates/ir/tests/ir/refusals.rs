//! Malformed files get an error with the place and the cause.

use trefoil_ir::text;

fn refusal(source: &str) -> String {
    text::parse("t.tir", source).expect_err(source).to_string()
}

#[test]
fn malformed_files() {
    for (source, expected) in [
        ("", "t.tir:1:1: expected `version 1`"),
        ("fn @f() {}", "t.tir:1:1: expected `version 1`"),
        ("version 2", "t.tir:1:9: this Trefoil reads version 1 of the IR, not 2"),
        ("version 1\nfn @f() {", "t.tir:2:10: expected an instruction, `return` or `}`, found the end"),
        ("version 1\nfn @f() {} }", "t.tir:2:12: expected `fn`, found `}`"),
        ("version 1\nfn @f() {}\nfn @f() {}", "t.tir:3:4: `@f` is defined twice"),
        (
            "version 1\nfn @f() { call @g() }\nfn @g() { call @f() }",
            "t.tir:3:16: this call of `@f` is recursive",
        ),
        ("version 1\nfn @f(%x: f16) {}", "t.tir:2:11: expected one of `bool i8"),
        ("version 1\nfn @f(%x: mut f32) {}", "t.tir:2:4: only an array parameter can be `mut`"),
        ("version 1\nfn @f() -> u8 {}", "t.tir:2:16: the function must return u8, not nothing"),
        ("version 1\nfn @f(%x: [u8]) -> [u8] { return %x }", "t.tir:2:4: a function cannot return an array"),
        ("version 1\ncold fn @f() { print \"\" }", "t.tir:2:16: a `cold` function has no effects"),
        ("version 1\noverlapping fn @f() {}", "t.tir:2:1: only the compiler may write `overlapping`"),
    ] {
        assert!(refusal(source).starts_with(expected), "{}", refusal(source));
    }
}

#[test]
fn malformed_instructions() {
    for (line, expected) in [
        ("%r = frob %n", "6: `frob` is no operation"),
        ("%r = add %n, %m", "14: `%m` is not defined here"),
        ("%r = add %n", "12: expected `,`, found the end of the line"),
        ("%r = add %n, %v", "6: `add` must take (u64, u64) here, not (u64, f32)"),
        ("%r = add %n, -1", "14: `-1` is not a value of type u64"),
        ("%r = add 1, 2", "10: `1` needs a type here"),
        ("%r = shl %v, %v", "6: `shl` is not defined on f32"),
        ("%r = cast bool %n", "6: there is no `cast` from u64 to bool"),
        ("%r = bitcast f32 %n", "6: there is no `bitcast` from u64 to f32"),
        ("%r = load f64 %x[0]", "6: `load` of f64 is wider than the elements of [f32]"),
        ("%n = len %x", "1: `%n` is already defined, on line 3"),
        ("%a, %b = len %x", "1: `len` gives u64"),
        ("store %x[0], %v", "1: this writes to the parameter `x`, which is not `mut`"),
        ("%a = select true, %out, %x store %a[0], %v", "28: this may write to the parameter `x`"),
        ("%t = table u8 [1] store %t[0], 2", "19: this writes to a table"),
        ("call @write(%x)", "1: `write` may write to the parameter `x`"),
        ("call @write(%n)", "1: `write` must take [f32] here, not u64"),
        ("call @nobody()", "6: `@nobody` is not defined here"),
        ("accumulate sub %out[0], %v", "1: `sub` cannot reduce f32"),
        ("%r = if true { yield %n }", "6: `if` must yield u64 here, not nothing"),
        ("if true { %a = len %x } %b = neg %a", "34: `%a` is not defined here"),
        ("loop { }", "8: expected `yield ... while CONDITION`"),
        ("for %i in %v..%v { }", "1: the bounds of a loop must be of one integer type"),
        ("%s = parallel %i in 0..%n (add %v) { }", "6: `parallel` must yield f32 here, not nothing"),
        ("parallel %i in 0..%n (best eq (true, %v)) { yield true, %v }", "1: `best` takes lt, le, gt or ge"),
        ("exit 'out", "6: `'out` is not defined here"),
        ("print \"{} {}\", %n", "1: the text has a hole for value 1"),
        ("print \"{:x}\", %v", "1: f32 cannot be printed as LowerHex"),
        ("print \"a\\q\"", "9: this is no valid escape"),
        ("print \"open", "7: this string has no closing quote"),
        ("len %x;", "7: this character means nothing here"),
        ("%r = not %v at \"elsewhere.rs\":9", "6: `not` is not defined on f32"),
        ("launch @write[1](%out)", "1: only the compiler may write `launch`"),
        ("%r = interior %n, %n, %n", "6: only the compiler may write `interior`"),
    ] {
        let head =
            "version 1\nfn @write(%a: mut [f32]) {}\nfn @f(%x: [f32], %out: mut [f32], %n: u64, %v: f32) {";
        let error = refusal(&format!("{head}\n{line}\n}}"));
        assert!(error.starts_with(&format!("t.tir:4:{expected}")), "{line}: {error}");
    }
}

#[test]
fn a_damaged_file_is_read_or_refused_with_its_place() {
    let words: Vec<_> = include_str!("every_operation.tir").split_inclusive([' ', '\n']).collect();
    let words: Vec<_> = words.into_iter().filter(|&word| word != " ").collect();
    for at in 0..words.len() {
        let (before, after) = (words[..at].concat(), words[at + 1..].concat());
        let stand_ins = ["", "%x ", "%n ", "1.5 ", "} ", words[at * 7 % words.len()]];
        let replaced = stand_ins.map(|word| format!("{before}{word}{after}"));
        for damaged in replaced.iter().chain([&before]) {
            match text::parse_dump("t.tir", damaged) {
                Ok(module) => assert!(text::parse_dump("t.tir", &module.to_string()).is_ok(), "{damaged}"),
                Err(error) => assert!(error.render().contains("--> t.tir:"), "{}", error.render()),
            }
        }
    }
}
