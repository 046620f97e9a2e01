//! The basic optimisations.

use crate::{all, count, function, is_check, is_load};
use trefoil_ir::{Binary, Op};
use trefoil_passes::{simplify, unroll};

#[test]
fn constants_propagate_through_branches_and_dead_code_goes() {
    let f = function(
        "fn @f(%x: f32) -> i32 {
            %unused = sin %x
            %six = mul 2i32, 3
            %is_small = lt %six, 10
            %r = if %is_small { %s = add %six, 1 yield %s } else { print \"never\" yield 0i32 }
            return %r
        }",
    );
    assert_eq!(f.walk(f.body).count(), 0);
    assert_eq!(f.int_constant(f[f.body].yields[0]), Some(7));
}

#[test]
fn equal_expressions_and_loads_are_shared_until_a_store() {
    let f = function(
        "fn @f(%a: mut [i32], %i: u64, %j: u64) -> i32 {
            %first = add %i, %j
            %second = add %j, %i
            %x = load %a[%first]
            %y = load %a[%second]
            store %a[%j], 1
            %z = load %a[%first]
            %xy = xor %x, %y
            %r = or %xy, %z
            return %r
        }",
    );
    assert_eq!(count(&f, f.body, |op| *op == Op::Binary(Binary::Add)), 1);
    assert_eq!(count(&f, f.body, is_check), 2);
    let loads = all(&f, f.body, |op| is_load(op) || *op == Op::Store);
    assert_eq!(loads.iter().map(|&inst| is_load(&f[inst].op)).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn the_length_of_a_row_does_not_depend_on_the_row() {
    let f = function(
        "fn @f(%n: u64, %i: u64) -> u64 {
            %next = add %i, 1  %end = mul %next, %n  %start = mul %i, %n  %length = sub %end, %start
            return %length
        }",
    );
    assert_eq!(f[f.body].yields[..], f.params()[..1]);
}

#[test]
fn invariant_arithmetic_leaves_loops_and_checks_do_not() {
    let f = function(
        "fn @f(%a: mut [f32], %x: f32, %n: u64, %k: u64) {
            for %i in 0..%n { %root = sqrt %x store %a[%k], %root }
        }",
    );
    let body = f[all(&f, f.body, Op::is_loop)[0]].regions[0];
    assert_eq!(count(&f, body, Op::is_pure), 0);
    assert_eq!(count(&f, body, is_check), 1);
}

#[test]
fn unrolling_turns_weights_into_constants() {
    let f = simplify(&unroll(&function(
        "fn @f() -> i32 {
            %weights = table i32 [1, 20, 300]
            %sum = for %i in 0..3 (%s = 0i32) { %w = load %weights[%i] %t = add %s, %w yield %t }
            return %sum
        }",
    )));
    assert_eq!(f.int_constant(f[f.body].yields[0]), Some(321));
}

#[test]
fn a_masked_byte_is_an_unsigned_one() {
    let f = function(
        "fn @f(%byte: i8) -> u64, i32 {
            %wide = cast i32 %byte  %whole = and %wide, 255  %index = cast u64 %whole  %more = and %wide, 511
            return %index, %more
        }",
    );
    assert_eq!(count(&f, f.body, |op| *op == Op::Binary(Binary::And)), 1);
    let (_, bits) = f.expression(f[f.body].yields[0]).unwrap();
    assert_eq!(f.scalar(bits[0]), trefoil_ir::Scalar::U8);
}

#[test]
fn a_byte_of_a_chosen_constant_is_a_chosen_byte() {
    let f = function(
        "fn @f(%a: bool, %b: bool) -> i8 {
            %later = select %b, -0x1200i32, 0x3400  %colour = select %a, %later, 0x5600
            %shifted = shr %colour, 40  %green = cast i8 %shifted
            return %green
        }",
    );
    let text = f.to_string();
    assert!(
        !text.contains("i32") && ["-18i8, 52i8", "86i8"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
fn a_counter_never_meets_what_it_steps_over() {
    for (start, step, checks) in [(3, 2, 0), (-6, 4, 0), (4, 2, 1), (3, 3, 1), (-8, -12, 1)] {
        let f = function(&format!(
            "fn @f(%end: i32) {{
                %last = loop (%d = {start}i32) {{
                    %holds = ne %d, 0
                    check division %holds, \"zero\"
                    %next = add %d, {step}
                    %again = ne %next, %end
                    yield %next while %again
                }}
            }}"
        ));
        assert_eq!(count(&f, f.body, is_check), checks, "from {start} by {step}");
    }
}
