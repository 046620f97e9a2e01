//! Local arrays, and when they become variables.

use crate::program::{Program, array, assert_refused, program, scalar};
use trefoil_ir::Op;

fn allocations(program: &Program) -> usize {
    program.count(|op| matches!(op, Op::Alloc(_)))
}

#[test]
fn an_array_with_constant_indices_after_unrolling_goes() {
    let program = program(
        "fn @f(%x: mut [i32], %rounds: u64) {
            parallel %row in 0..2 {
                %sums = alloc i32 12
                for %round in 0..%rounds {
                    for %k in 0..12 { %old = load %sums[%k]  %v = load %x[%row]  %new = add %old, %v  store %sums[%k], %new }
                }
                %last = load %sums[11]
                store %x[%row], %last
            }
        }",
    );
    assert_eq!(allocations(&program), 0);
    program.assert_plain(&[array([3, 4]), scalar(5u64)]);
}

#[test]
fn the_array_of_a_sort_goes_though_its_loops_are_a_triangle() {
    let program = program(
        "fn @f(%x: [i32]) -> i32 {
            %w = alloc i32 5
            for %k in 0..5 { %v = load %x[%k]  store %w[%k], %v }
            for %i in 0..4 {
                %end = sub 4, %i
                for %j in 0..%end {
                    %next = add %j, 1  %a = load %w[%j]  %b = load %w[%next]  %swaps = gt %a, %b
                    if %swaps { store %w[%j], %b  store %w[%next], %a }
                }
            }
            %median = load %w[2]
            return %median
        }",
    );
    assert_eq!(allocations(&program), 0);
    program.assert_plain(&[array([9, 2, 7, 4, 1])]);
}

#[test]
fn parts_of_one_size_are_reinterpreted_and_others_stay_in_memory() {
    let reading = |ty: &str| {
        program(&format!(
            "fn @f(%x: f32, %c: bool) -> {ty} {{ %a = alloc f32 2  if %c {{ store %a[1], %x }}  %v = load {ty} %a[{}]  return %v }}",
            if ty == "u32" { 1 } else { 3 }
        ))
    };
    for (program, left) in [(reading("u32"), 0), (reading("u16"), 1)] {
        assert_eq!(allocations(&program), left);
        program.assert_plain(&[scalar(-1.5f32), scalar(true)]);
    }
}

#[test]
fn one_iteration_may_write_an_element_that_it_could_not_as_a_variable() {
    let program = program(
        "fn @f(%x: [i32]) -> i32 {
            %a = alloc i32 2
            parallel %i in 0..3 { %c = eq %i, 1  if %c { %v = load %x[%i]  store %a[0], %v } }
            %v = load %a[0]
            return %v
        }",
    );
    program.assert_plain(&[array([4, 5, 6])]);
}

#[test]
fn an_iteration_cannot_allocate_by_a_length_that_is_not_constant() {
    assert_refused(
        "fn @scratch(%n: u64) { %a = alloc f32 %n }
        fn @f(%n: u64) { parallel %i in 0..%n { call @scratch(%n) } }",
        1,
        "allocate before the loop",
    );
    program(
        "fn @scratch(%n: u64) { %a = alloc f32 %n } fn @f(%n: u64) { parallel %i in 0..%n { call @scratch(4) } }",
    );
}
