//! Races that the bounds of a loop prove.

use crate::program::{Program, array, program, scalar};
use trefoil_ir::{Error, FaultKind, Op};

/// A loop over `3..n` that reads `a[read]` on line 2 and writes `a[write]` on line 3. `indices`
/// defines the two from `%i`, `%n` and `%k`, and `around` may put them in a region.
fn copying(indices: &str, around: &str) -> Program {
    program(&format!(
        "fn @f(%a: mut [u64], %n: u64, %k: u64) {{ parallel %i in 3..%n {{ {around} {{ {indices}
            %v = load %a[%read]  %w = add %v, 1  %x = mul %w, %w
            store %a[%write], %x
        }} }} }}"
    ))
}

/// Asserts that the checks find a race just where the interpreter does, and that there are both cases.
#[track_caller]
fn assert_decides(program: &Program) {
    let mut races = 0;
    for (n, k) in (0..12u64).flat_map(|n| (0..14u64).map(move |k| (n, k))) {
        let inputs = [array([0u64; 200]), scalar(n), scalar(k)];
        if program.has_race(&inputs) {
            let Err(Error::Race { write, other, .. }) = program.run_blind(&inputs) else {
                panic!("missed for n = {n}, k = {k}\n{}", program.core());
            };
            assert!(write.line == 3 && (2..=3).contains(&other.line), "{write} and {other}");
            races += 1;
        } else {
            program.assert_plain(&inputs);
        }
    }
    assert!(0 < races && races < 12 * 14);
}

#[test]
fn the_checks_decide_regular_accesses_exactly() {
    for indices in [
        "%write = add %k, 0  %read = add %i, 50",
        "%write = add %i, 0  %read = add %i, 1",
        "%write = add %i, 0  %read = sub %i, 3",
        "%write = add %i, 4  %read = add %i, %k",
        "%write = mul %i, 2  %read = add %write, %k",
        "%write = sub 30u64, %i  %read = sub %write, %k",
        "%write = add %i, 0  %read = add %k, 0",
        "%write = add %i, 0  %last = add %k, 11  %read = sub %last, %i",
        "%write = div %i, 9  %read = add %i, 50",
        "%modulus = add %k, 1  %write = rem %i, %modulus  %read = add %i, 50",
        "%write = and %i, 3  %read = add %i, 50",
    ] {
        assert_decides(&copying(indices, "block 'body"));
    }
}

#[test]
fn inner_loops_and_conditions_count() {
    let rows = "%row = mul %i, %k  %write = add %row, %j  %read = sub %write, %k";
    assert_decides(&copying(rows, "for %j in 0..%k"));
    assert_decides(&copying(rows, "parallel %j in 0..%k"));
    let neighbour = "%write = add %i, 0  %read = sub %i, 1";
    assert_decides(&copying(neighbour, "%wanted = gt %k, 5  if %wanted"));
    assert_decides(&copying(neighbour, "%inner = gt %i, 3  if %inner"));
}

#[test]
fn the_message_names_the_iterations() {
    let outcome = copying("%write = add %i, 0  %read = add %i, 1", "block 'body").run_blind(&[
        array([0u64; 9]),
        scalar(5u64),
        scalar(0u64),
    ]);
    let Err(Error::Race { message, .. }) = outcome else { panic!("{outcome:?}") };
    assert_eq!(message, "iteration 4 of a parallel loop writes an element of `a` that iteration 3 reads");
}

#[test]
fn correct_loops_pass() {
    for (indices, around) in [
        ("%write = add %i, 0  %read = sub %i, 1", "%odd = and %i, 1  %red = eq %odd, 0  if %red"),
        ("%write = add %k, 0  %read = add %k, 0", "%chosen = eq %i, %k  if %chosen"),
        ("%next = add %i, %k  %write = rem %next, %n  %read = add %write, 0", "block 'body"),
    ] {
        let program = copying(indices, around);
        (0..12u64).for_each(|n| program.assert_plain(&[array([0u64; 30]), scalar(n), scalar(4u64)]));
    }
}

#[test]
fn loops_that_are_plainly_free_of_races_get_no_check() {
    let sieve = program("fn @f(%a: mut [bool], %n: u64) { parallel %i in 0..%n { store %a[0], true } }");
    let others = [
        copying("%write = add %i, 0  %read = add %i, 0", "block 'body"),
        copying("%write = mul %i, 2  %read = add %write, 1", "block 'body"),
        copying("%write = add %i, 0  %read = add 2u64, 0", "block 'body"),
        copying("%row = mul %i, %k  %write = add %row, %j  %read = add %write, 0", "parallel %j in 0..%k"),
    ];
    for program in others.iter().chain([&sieve]) {
        assert_eq!(program.count(|op| matches!(op, Op::Check(FaultKind::Race, _))), 0, "{}", program.core());
    }
}
