//! `break`, `continue` and `return`.

use crate::program::{array, assert_refused, program, scalar, sequences};
use trefoil_ir::Op;

#[test]
fn exits_from_a_nest_skip_what_they_should() {
    let program = program(
        r#"fn @f(%x: [u8]) -> u64 {
            %n = len %x
            var $steps = 0u64
            block 'return {
                block 'break {
                    for %i in 0..2 {
                        block 'continue {
                            for %j in 0..%n {
                                %v = load %x[%j]
                                %is1 = eq %v, 1
                                %w = if %is1 { print "next row" exit 'continue yield 0u8 } else { %w = add %v, 1 yield %w }
                                %high = gt %w, 2
                                if %high {
                                    %is2 = eq %v, 2
                                    if %is2 { exit 'break }
                                    %is3 = eq %v, 3
                                    if %is3 { exit 'return }
                                }
                                %s = get $steps  %t = add %s, 1  set $steps, %t
                                print "step {} {} {}", %i, %j, %w
                            }
                            print "whole row"
                        }
                    }
                    print "no break"
                }
                print "no return"
            }
            %steps = get $steps
            return %steps
        }"#,
    );
    sequences(&[0u8, 1, 2, 3, 4], 3).into_iter().for_each(|x| program.assert_plain(&[array(x)]));
}

#[test]
fn a_while_loop_carries_no_flag() {
    let program = program(
        "fn @f(%limit: u32) -> u32 {
            var $power = 1u32
            block 'break {
                loop {
                    %p = get $power
                    %below = lt %p, %limit
                    if %below {} else { exit 'break }
                    %next = mul %p, 3
                    set $power, %next
                    yield while true
                }
            }
            %power = get $power
            return %power
        }",
    );
    let core = program.core();
    let repeat = &core[core[core.body].insts[0]];
    assert_eq!(
        (&repeat.op, repeat.results.len(), core[repeat.regions[0]].insts.len()),
        (&Op::Loop, 1, 3),
        "{core}"
    );
    [0u32, 1, 2, 100].into_iter().for_each(|limit| program.assert_plain(&[scalar(limit)]));
}

#[test]
fn a_for_loop_with_a_break_stays_one() {
    let program = program(
        "fn @f(%x: mut [u8]) {
            %n = len %x
            block 'break { for %i in 0..%n { %v = load %x[%i]  %end = eq %v, 0  if %end { exit 'break }  store %x[%i], 7u8 } }
        }",
    );
    assert_eq!((program.count(|op| *op == Op::For), program.count(|op| *op == Op::If)), (1, 1));
    sequences(&[0u8, 1], 3).into_iter().for_each(|x| program.assert_plain(&[array(x)]));
}

#[test]
fn a_thousand_exits_in_a_row_neither_nest_nor_multiply() {
    let step = |k: usize| {
        format!(
            "%c{k} = eq %x, {k}  if %c{k} {{ exit 'return }}  var $v{k} = %s{k}
            %old{k} = get $v{}  %s{} = add %s{k}, %old{k}  set $result, %s{k}\n",
            k / 2,
            k + 1
        )
    };
    let steps: String = (0..1000).map(step).collect();
    let program = program(&format!(
        "fn @f(%x: u32, %s0: u32) -> u32 {{ var $result = 0u32  block 'return {{ {steps} }} %r = get $result  return %r }}"
    ));
    assert!(program.count(|_| true) < 20_000, "{}", program.count(|_| true));
    [0u32, 11, 12, 13, 500, 999, 1000]
        .into_iter()
        .for_each(|x| program.assert_plain(&[scalar(x), scalar(3u32)]));
}

#[test]
fn an_array_that_is_chosen_after_an_exit_is_carried() {
    let program = program(
        "fn @f(%a: mut [u8], %b: mut [u8], %stop: u64) {
            block 'break {
                %last = for %i in 0..3 (%current = %a) {
                    %done = eq %i, %stop
                    if %done { exit 'break }
                    %v = load %current[0]
                    %even = eq %v, 0
                    %next = select %even, %b, %a
                    store %next[1], 9u8
                    yield %next
                }
                store %last[0], 5u8
            }
        }",
    );
    (0..4u64).for_each(|stop| program.assert_plain(&[array([0u8, 0]), array([1u8, 1]), scalar(stop)]));
}

#[test]
fn an_exit_from_a_parallel_loop_is_refused() {
    assert_refused(
        "fn @f(%n: u64) { block 'break { parallel %i in 0..%n { %c = eq %i, 3
            if %c { exit 'break } } } }",
        2,
        "leaves a parallel loop",
    );
}
