//! Control flow, calls, accesses and faults.

use crate::{parse, printed, run_on};
use trefoil_ir::{Error, FaultKind, MAX_NESTING};

#[test]
fn carried_values_may_trade_places() {
    let lines = printed(
        r#"fn @main() {
            %a, %b = for %i in 0..3 (%x = 1u8, %y = 2u8) { yield %y, %x }
            %c, %d = loop (%x = true, %y = false) { yield %y, %x while %x }
            print "{} {} {} {}", %a, %b, %c, %d
        }"#,
    );
    assert_eq!(lines, ["2 1 true false"]);
}

#[test]
fn ranges_may_be_signed_empty_or_cut_short() {
    let lines = printed(
        r#"fn @main() {
            for %i in -1i8..1 { print "{}", %i }
            parallel %i in 254u8..255 { print "{}", %i }
            %kept = for %i in 5..2 (%x = 7u8) { yield 0 }
            %last = for %i in 0..9 (%x = 0u64) { %again = lt %i, 3 yield %i while %again }
            print "{} {}", %kept, %last
        }"#,
    );
    assert_eq!(lines, ["-1", "0", "254", "7 3"]);
}

#[test]
fn calls_launches_and_math() {
    let lines = printed(
        r#"cold fn @swap(%a: u8, %b: u8) -> u8, u8 { return %b, %a }
        fn @kernel(%part: u64, %out: mut [bool]) { %inside = interior %part, 1, 2 store %out[%part], %inside }
        fn @main() {
            %a, %b = call @swap(1, 2)
            %c, %d = call @swap(%a, 3)
            %out = alloc bool 3
            launch @kernel[3](%out)
            for %i in 0..3 { %inside = load %out[%i] print "{}", %inside }
            %near = sin 1.0f32
            %far = sin 1e22f64
            print "{} {} {} {} {:.5} {:.12}", %a, %b, %c, %d, %near, %far
        }"#,
    );
    assert_eq!(lines, ["false", "true", "false", "2 1 3 2 0.84147 -0.852200849767"]);
}

#[test]
fn the_source_form_runs_as_the_plain_function() {
    let module = parse(
        "fn @main() -> u64 {
            %count = alloc u64 1
            var $sum = 0u64
            parallel %i in 0..5 {
                block 'next {
                    %skip = eq %i, 2
                    if %skip { exit 'next }
                    %old = load %count[0] %new = add %old, 1 store %count[0], %new
                    %sum = get $sum %more = add %sum, %new set $sum, %more
                }
            }
            %sum = get $sum
            return %sum
        }",
    );
    let main = module.find("main").unwrap();
    assert_eq!(trefoil_interp::run_plain(&module, main, &mut [], |_| {}).unwrap()[..], [10u64.into()]);
    assert!(matches!(trefoil_interp::run(&module, main, &mut [], |_| {}), Err(Error::Race { .. })));
}

#[test]
fn leaving_a_parallel_loop_is_refused() {
    let outcome = run_on("fn @main(%a: [u8]) { block 'out { parallel %i in 0..2 { exit 'out } } }", &mut []);
    assert!(matches!(outcome, Err(Error::Unsupported { .. })));
}

#[test]
fn narrow_accesses_reach_the_fields_of_records() {
    let mut bytes = [1, 2, 3, 4];
    let program = "fn @main(%a: mut [u32]) -> bool, u32 {
        store %a[1], -2i16
        %flag = load bool %a[1]
        %whole = load %a[0]
        return %flag, %whole
    }";
    assert_eq!(run_on(program, &mut bytes).unwrap(), [true.into(), 0xfffe_0201u32.into()]);
}

#[test]
fn the_earliest_iteration_s_fault_counts() {
    let program = r#"fn @main(%a: [u8]) { parallel %i in 0..9 {
        %low = lt %i, 5 check index %low, "late"
        %other = ne %i, 3 check assertion %other, "at {}", %i
    } }"#;
    let Err(Error::Fault { kind, message, values, loc }) = run_on(program, &mut []) else { panic!() };
    assert_eq!((kind, &*message, values, loc.line), (FaultKind::Assertion, "at 3", vec![3u64.into()], 3));
}

#[test]
fn an_unchecked_access_outside_its_array_is_an_internal_error() {
    for access in
        ["load %a[2]", "store %a[0x8000000000000000], 1", "accumulate add %a[0xffffffffffffffff], 1"]
    {
        let outcome = run_on(&format!("fn @main(%a: mut [u16]) {{ {access} }}"), &mut [0; 4]);
        assert!(matches!(outcome, Err(Error::Internal(_))), "{access}: {outcome:?}");
    }
}

#[test]
fn unsuitable_arguments_are_refused() {
    for params in ["", "%a: u8", "%a: [u16]"] {
        assert!(matches!(run_on(&format!("fn @main({params}) {{}}"), &mut [0]), Err(Error::Invalid { .. })));
    }
}

#[test]
fn the_deepest_nests_and_long_chains_of_calls_fit_a_small_stack() {
    let loops: String = (0..MAX_NESTING).map(|depth| format!("parallel %i{depth} in 0..1 {{")).collect();
    let chain: String =
        (0..5_000).map(|link| format!("fn @f{link}() {{ call @f{}() }}\n", link + 1)).collect();
    let main = format!("fn @main() {{ {loops} call @f0() {} }}", "}".repeat(MAX_NESTING));
    assert_eq!(printed(&format!("{main} {chain} fn @f5000() {{ print \"deep\" }}")), ["deep"]);
}
