//! Inlining, its limits, and the checks for IR from files.

use crate::program::{array, assert_refused, program, scalar};
use trefoil_ir::{Error, FaultKind};

#[test]
fn each_call_has_its_own_variables_and_blocks() {
    let program = program(
        "fn @clamp(%x: i32) -> i32 {
            var $result = 9i32
            block 'return { %high = gt %x, 9  if %high { exit 'return }  set $result, %x }
            %result = get $result
            return %result
        }
        fn @f(%a: i32, %b: i32) -> i32, i32 { %x = call @clamp(%a)  %y = call @clamp(%b)  return %x, %y }",
    );
    assert_eq!(program.run(&[scalar(12), scalar(3)]).unwrap().0, [9.into(), 3.into()]);
}

#[test]
fn a_fast_call_makes_its_callee_fast() {
    let program = program(
        "fn @square(%x: f32) -> f32 { %y = mul %x, %x  return %y }
        fn @f(%a: f32, %b: f32) -> f32, f32 { %x = fast call @square(%a)  %y = call @square(%b)  return %x, %y }",
    );
    let core = program.core();
    let modes: Vec<bool> = core.walk(core.body).map(|inst| core[inst].fast).collect();
    assert_eq!(modes, [true, false]);
}

#[test]
fn an_exponential_call_tree_is_refused_without_being_built() {
    let levels: String =
        (1..100).map(|n| format!("fn @f{n}() {{ call @f{0}() call @f{0}() }} ", n - 1)).collect();
    assert_refused(&format!("fn @f0() {{}} {levels}"), 1, "more than 200000 instructions");
}

#[test]
fn nesting_counts_across_calls() {
    let levels: String =
        (1..200).map(|n| format!("fn @f{n}(%c: bool) {{ if %c {{ call @f{}(%c) }} }} ", n - 1)).collect();
    assert_refused(&format!("fn @f0(%c: bool) {{}} {levels}"), 1, "more than 256 deep");
}

#[test]
fn a_guard_counts_in_units_of_the_access() {
    let program = program("fn @f(%a: [u32], %i: u64) -> u8 { %v = load u8 %a[%i]  return %v }");
    let byte = |index: u64| program.run(&[array([0u32, 0x0500_0000]), scalar(index)]);
    assert_eq!(byte(7).unwrap().0, [5u8.into()]);
    let Err(Error::Fault { kind: FaultKind::Index, message, .. }) = byte(8) else { panic!("no fault") };
    assert_eq!(message, "index out of bounds: the len is 8 but the index is 8");
}

#[test]
fn lengths_follow_arrays_through_branches_and_loops() {
    let program = program(
        "fn @f(%a: [u8], %b: [u8], %swaps: u64, %own: bool) -> u64 {
            var $front = %a
            var $back = %b
            if %own { %new = alloc u8 %swaps  set $back, %new }
            for %i in 0..%swaps { %x = get $front  %y = get $back  set $front, %y  set $back, %x }
            %last = get $front
            %n = len %last
            return %n
        }",
    );
    for (swaps, own, length) in [(0u64, true, 2u64), (1, false, 5), (2, false, 2), (3, true, 3)] {
        let outcome = program.run(&[array([0u8; 2]), array([0u8; 5]), scalar(swaps), scalar(own)]);
        assert_eq!(outcome.unwrap().0, [length.into()]);
    }
}
