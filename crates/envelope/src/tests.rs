use super::*;
use trefoil_ir::{Op, text, verify};
use trefoil_runtime::{Argument, ArrayRef};

/// Splits `@f(%x: mut [u8], %n: u64)`, and makes sure that it still does the same.
fn checked_split(signature_and_body: &str) -> Vec<Function> {
    let source = format!("version 1 fn @f(%x: mut [u8], %n: u64) {signature_and_body}");
    let whole = text::parse("test.tir", &source).unwrap();
    let parts = split(&whole[whole.find("f").unwrap()]);
    verify(&parts).unwrap();
    let outcome = |module: &Module, n: u64| {
        let (mut x, mut lines): (Vec<u8>, _) = ((1..=9).collect(), Vec::new());
        let mut arguments = [Argument::Array(ArrayRef::host_mut(&mut x)), Argument::Scalar(n.into())];
        let entry = module.find("f").unwrap();
        let results = trefoil_interp::run(module, entry, &mut arguments, |line| lines.push(line.to_owned()));
        (results.unwrap(), x, lines)
    };
    for n in [1, 2, 9] {
        assert_eq!(outcome(&parts, n), outcome(&whole, n));
    }
    parts.functions.into_iter().map(|(_, f)| f).collect()
}

fn has(f: &Function, test: impl Fn(&Op) -> bool) -> bool {
    f.contains(f.body, test)
}

#[test]
fn a_nest_repeats_integer_arithmetic_and_takes_its_tables() {
    let [nest, envelope] = &checked_split(
        "{ %length = len %x
           %last = sub %length, 1
           parallel %i in 0..%n {
               %table = table u8 [4, 5]
               %back = sub %last, %i
               %parity = and %i, 1
               %v = load %table[%parity]
               store %x[%back], %v
           } }",
    )[..] else {
        panic!("there is one nest")
    };
    assert_eq!((&nest.mutable[..], nest.overlapping), (&[true, false, false][..], false));
    assert!(has(nest, |op| *op == Op::Len) && !has(nest, |op| matches!(op, Op::Table(_))));
    assert!(!has(envelope, |op| op.is_access() || op.is_parallel()));
}

#[test]
fn a_sequential_loop_over_an_array_leaves_the_host() {
    let [nest, envelope] = &checked_split(
        "-> f32, bool, u64 {
            %twice = mul %n, 2
            %total = for %i in 0..%n (%sum = -0.5f32) {
                accumulate add %x[0], 3u8
                %v = load %x[%i]
                print \"{}\", %v
                %term = cast f32 %v
                %next = sub %sum, %term
                yield %next
            }
            %is_low = lt %total, -10.0
            return %total, %is_low, %twice
        }",
    )[..] else {
        panic!("there is one nest")
    };
    assert_eq!(nest.result_types().len(), 2, "the host works out `%twice`");
    assert!(!has(envelope, |op| op.is_access() || op.is_loop()));
}

#[test]
fn lone_accesses_need_no_launch() {
    let functions = checked_split("-> u8 { accumulate max %x[1], 7u8 %v = load %x[1] return %v }");
    assert!(functions.len() == 1 && !has(&functions[0], |op| matches!(op, Op::Accumulate(_))));
}

#[test]
fn a_loop_that_gives_an_array_stays_on_the_host() {
    let [nest, envelope] = &checked_split(
        "-> u8 {
            %scratch = alloc u8 9
            %last, %other = for %step in 0..%n (%from = %x, %to = %scratch) {
                for %i in 0..9 {
                    %v = load %from[%i]
                    %w = add %v, %v
                    store %to[%i], %w
                }
                yield %to, %from
            }
            %pause = alloc u8 %n
            %result = load %last[3]
            return %result
        }",
    )[..] else {
        panic!("there is one nest")
    };
    assert!(nest.overlapping && has(envelope, |op| *op == Op::For) && !has(envelope, |op| *op == Op::Store));
}

#[test]
fn a_small_array_that_no_parallel_loop_uses_needs_no_launch() {
    let functions = checked_split(
        "-> u64 {
            %table = alloc u64 9
            for %i in 0u64..9 {
                %at = rem %n, 9
                %old = load %table[%at]
                %new = add %old, %i
                store %table[%i], %new
            }
            %last = load %table[8]
            return %last
        }",
    );
    assert!(functions.len() == 1 && has(&functions[0], |op| *op == Op::Store));
}
