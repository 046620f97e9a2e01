//! Reductions into the elements of arrays.

use crate::program::{AWKWARD, Input, Program, array, program, scalar, sequences};
use trefoil_ir::{Error, Op};

/// A loop whose `body` may update `%out` from `%v`, `%i`, `%k`, which is `keys[i]`, and `%m`.
fn updating(ty: &str, body: &str) -> Program {
    program(&format!(
        "fn @f(%x: [{ty}], %keys: [u64], %m: u64, %out: mut [{ty}], %at: mut [u64]) {{
            %n = len %x
            parallel %i in 0..%n {{ %v = load %x[%i]  %k = load %keys[%i]  %late = gt %i, 0  {body} }}
        }}"
    ))
}

fn add(index: &str) -> String {
    format!("block 'update {{ %old = load %out[{index}]  %new = add %old, %v  store %out[{index}], %new }}")
}

fn inputs(x: Input, m: u64, out: Input) -> [Input; 5] {
    [x, array([1u64, 0, 1, 1]), scalar(m), out, array([9u64; 2])]
}

fn accumulates(program: &Program) -> usize {
    program.count(|op| matches!(op, Op::Accumulate(_)))
}

#[track_caller]
fn assert_plain_for_integers(program: &Program) {
    for x in sequences(&[-3, 0, 7], 4) {
        for m in [0, 1, 100] {
            program.assert_plain(&inputs(array(x.clone()), m, array([5, -6, 7, 8, 1, 2, 3, 4])));
        }
    }
}

#[test]
fn private_elements_stay_loads_and_stores() {
    for body in [
        add("%i"),
        format!(
            "%j = mul %i, 2  {}  %next = add %j, 1  {}",
            add("%j"),
            add("%next").replace("'update", "'other")
        ),
        format!("for %c in 0..2 {{ %row = mul %c, %n  %j = add %row, %i  {} }}", add("%j")),
    ] {
        let program = updating("i32", &body);
        assert_eq!(accumulates(&program), 0, "{}", program.core());
        assert_plain_for_integers(&program);
    }
}

#[test]
fn elements_that_may_be_shared_are_accumulated() {
    for (body, count) in [
        (add("%k"), 1),
        (format!("{}  {}", add("%k"), add("%k").replace("'update", "'again")), 2),
        (format!("{}  %j = add %i, 1  {}", add("%i"), add("%j").replace("'update", "'next")), 2),
        (format!("parallel %j in 0..%i {{ {} }}", add("%j")), 1),
        ("%old = load %out[%k]  %less = sub %old, %v  %new = select %late, %less, %old  store %out[%k], %new".into(), 1),
        ("%old = load %out[%k]  %new = not %old  store %out[%k], %new".into(), 1),
        ("%old = load %out[%k]  %c = gt %v, %old  %both = and %late, %c  if %both { store %out[%k], %v }".into(), 1),
        ("%old = load %out[%k]  %new = and %old, %v  store %out[%k], %new  if %late { store %out[%i], 0i32 }".into(), 2),
        (
            "%bin = mul %k, 2  %beside = add %bin, 1  %bias = load %out[%beside]  %w = add %v, %bias
             %old = load %out[%bin]  %c = gt %w, %old  if %c { store %out[%bin], %w }"
                .into(),
            1,
        ),
        (
            "%re = mul %k, 2  %im = add %re, 1  %a = load %out[%re]  %b = load %out[%im]  %c = add %a, %v  %d = add %b, 1
             store %out[%re], %c  store %out[%im], %d"
                .into(),
            2,
        ),
    ] {
        let program = updating("i32", &body);
        assert_eq!(accumulates(&program), count, "{}", program.core());
        assert_plain_for_integers(&program);
    }
}

#[test]
fn where_sizes_decide_a_test_chooses_the_plain_version() {
    for (inner, is_private) in [
        ("%row = mul %i, %m  for %c in 0..%width { %j = add %row, %c", (|m| m >= 3) as fn(u64) -> bool),
        ("%row = mul %i, %m  parallel %c in 0..%width { %j = add %row, %c", |m| m >= 3),
        ("%row = mul %i, %m  %end = add %i, 1  for %c in 0..%end { %j = add %row, %c", |m| m >= 4),
        ("for %r in 0..%width { %row = mul %r, %m  %j = add %row, %i", |m| m >= 4),
        ("if true { %j = mul %i, %m", |m| m >= 1),
        ("%lo = mul %i, %m  %hi = add %lo, %width  %end = min %hi, %n  for %j in %lo..%end {", |m| m >= 3),
    ] {
        let program = updating("i32", &format!("%width = sub %n, 1  {inner} {} }}", add("%j")));
        for m in 0..6 {
            let inputs = inputs(array([1, 2, 3, 4]), m, array([0; 24]));
            program.assert_plain(&inputs);
            assert_eq!(!program.runs_accumulate(&inputs), is_private(m), "for {m} in {}", program.core());
        }
    }
}

#[test]
fn an_element_that_is_private_after_all_is_rounded_as_in_the_plain_function() {
    let program = updating(
        "f32",
        "%old = load %out[%k]  %once = add %old, %v  %new = add %once, %v  store %out[%k], %new",
    );
    program.assert_plain(&inputs(array([1f32, 1.0]), 0, array([16_777_216f32; 2])));
}

#[test]
fn a_fixed_element_reduces_like_a_variable() {
    for body in [
        add("%m"),
        format!("if %late {{ {} }}", add("%m")),
        format!("%j = load %keys[0]  {}", add("%j")),
        format!("{}  {}", add("%m"), add("0").replace("'update", "'zero")),
        format!("for %j in 0..3 {{ {} }}", add("%j")),
        format!("parallel %j in 0..%i {{ {} }}", add("%m")),
        format!("%j = add %i, 2  store %out[%j], %v  {}", add("1")),
        format!("%j = add %k, 2  %w = load %out[%j]  print \"{{}}\", %w  {}", add("1")),
        "%old = load %out[%m]  %new = for %j in 0..%i (%t = %old) { %u = add %t, %v  yield %u }  store %out[%m], %new".into(),
    ] {
        let program = updating("i32", &body);
        assert_eq!(accumulates(&program), 0, "{}", program.core());
        assert_plain_for_integers(&program);
    }
    // One at a time, each 1 would be lost against 2^24.
    let outcome = updating("f32", &add("%m")).run(&inputs(array([1f32; 4]), 0, array([16_777_216f32])));
    assert_eq!(outcome.unwrap().1[3], array([16_777_220f32]));
}

#[test]
fn an_inner_total_is_an_update_to_the_outer_loop() {
    for (index, count) in [("%i", 0), ("%k", 1)] {
        let program = updating("i32", &format!("parallel %j in 0..%n {{ {} }}", add(index)));
        assert_eq!(accumulates(&program), count, "{}", program.core());
        assert_plain_for_integers(&program);
    }
}

#[test]
fn a_fixed_best_and_its_payload_are_exact() {
    for beats in ["gt", "le"] {
        for payload in ["", "store %at[%m], %i"] {
            let body = format!(
                "%old = load %out[%m]  %c = {beats} %v, %old  if %c {{ store %out[%m], %v  {payload} }}"
            );
            let program = updating("f32", &body);
            assert_eq!(program.count(|op| matches!(op, Op::Parallel(reducers) if reducers.len() == 1)), 1);
            for (x, first) in sequences(&AWKWARD, 3).iter().flat_map(|x| AWKWARD.map(|first| (x, first))) {
                [0, 5]
                    .into_iter()
                    .for_each(|m| program.assert_plain(&inputs(array(x.clone()), m, array([first]))));
            }
        }
    }
}

#[test]
fn a_best_at_a_varying_index_keeps_a_nan_and_adopts_none() {
    let program = updating("f32", "%old = load %out[%k]  %c = lt %v, %old  if %c { store %out[%k], %v }");
    assert_eq!(accumulates(&program), 1);
    for x in sequences(&[f32::NAN, f32::INFINITY, 1.0, 2.0], 4) {
        program.assert_plain(&inputs(array(x), 0, array([f32::NAN, f32::INFINITY])));
    }
}

#[test]
fn a_best_with_a_payload_at_a_varying_index_runs_in_order() {
    let contest = |k| {
        format!(
            "%old = load %out[{k}]  %c = gt %v, %old  if %c {{ store %out[{k}], %v  store %at[{k}], %i }}"
        )
    };
    let (shared, private) = (updating("i32", &contest("%k")), updating("i32", &contest("%i")));
    assert_eq!([&shared, &private].map(|program| program.count(|op| matches!(op, Op::Parallel(_)))), [0, 1]);
    assert_plain_for_integers(&shared);
}

#[test]
fn an_element_that_one_iteration_owns_is_left_alone() {
    for body in [
        "if %late {} else { %old = load %out[%m]  %twice = mul %old, 2  %new = add %twice, %v  store %out[%m], %new }".into(),
        format!("if %late {{}} else {{ {} }}  %w = load %out[%i]  print \"{{}}\", %w", add("0")),
        // A comparison that fails writes nothing, so another iteration may read the element.
        "%w = load %out[3]  %j = add %k, 2  %old = load %out[%j]  %c = gt %w, %old  %d = gt %v, 0  %e = and %c, %d
         %f = eq %i, 1  %g = and %e, %f  if %g { store %out[%j], %w }"
            .into(),
    ] {
        let program = updating("i32", &body);
        sequences(&[-3, 7], 4).into_iter().for_each(|x| program.assert_plain(&inputs(array(x), 1, array([5, 6, 7, 8]))));
    }
}

#[test]
fn reading_a_total_is_a_race() {
    for body in [
        format!("{}  %w = load %out[0]  print \"{{}}\", %w", add("0")),
        format!("%w = load %out[%k]  print \"{{}}\", %w  {}", add("0")),
    ] {
        let outcome = updating("i32", &body).run_blind(&inputs(array([1, 2, 3]), 0, array([0, 0])));
        assert!(matches!(outcome, Err(Error::Race { .. })), "{outcome:?}");
    }
}
