//! Reductions of variables.

use crate::program::{AWKWARD, Program, array, assert_refused, program, scalar, sequences};
use trefoil_ir::{Binary, Inst, Op, Reducer};

/// A loop whose `body`, on line 2, may update `$a` and `$at` from `%v`, `%i`, `%a` and `%at`.
fn reduction(ty: &str, body: &str) -> String {
    format!(
        "fn @f(%x: [{ty}], %first: {ty}) -> {ty}, u64 {{ %n = len %x  var $a = %first  var $at = 99u64 \
         parallel %i in 0..%n {{ %v = load %x[%i]  %a = get $a  %at = get $at  %late = gt %i, 0
         {body}
         }} %r = get $a  %s = get $at  return %r, %s }}"
    )
}

fn reducers(program: &Program) -> Vec<Reducer> {
    let core = program.core();
    let of_loop =
        |inst: Inst| if let Op::Parallel(reducers) = &core[inst].op { reducers.clone() } else { Vec::new() };
    core.walk(core.body).flat_map(of_loop).collect()
}

#[track_caller]
fn assert_reduces_integers(body: &str) -> Program {
    let program = program(&reduction("i32", body));
    for x in sequences(&[i32::MIN, -3, 2, 7], 4) {
        [i32::MIN, 2].into_iter().for_each(|first| program.assert_plain(&[array(x.clone()), scalar(first)]));
    }
    program
}

#[track_caller]
fn assert_selects_floats(body: &str) {
    let program = program(&reduction("f32", body));
    for x in sequences(&AWKWARD, 3) {
        AWKWARD.into_iter().for_each(|first| program.assert_plain(&[array(x.clone()), scalar(first)]));
    }
}

#[test]
fn each_operation_reduces_from_either_side_and_under_a_condition() {
    for op in [Binary::Add, Binary::Mul, Binary::Min, Binary::Max, Binary::And, Binary::Or, Binary::Xor] {
        let name = op.name();
        let body = format!(
            "%b = {name} %a, %v  set $a, %b  if %late {{ %w = load %x[0]  %c = {name} %w, %b  set $a, %c }}"
        );
        assert_eq!(reducers(&assert_reduces_integers(&body)), [Reducer::Fold(op)]);
    }
}

#[test]
fn forms_that_the_simplifier_rewrites_still_reduce() {
    assert_reduces_integers("%b = add %a, %v  %c = sub %b, 5  %d = sub %c, %first  set $a, %d");
    assert_reduces_integers("%c = ge 2147483647i32, %a  if %c { set $a, 2147483647i32  set $at, %i }");
    assert_reduces_integers("%b = xor %a, -1  %c = xor %b, %v  set $a, %c");
    assert_reduces_integers(
        "%b = and %a, %v  set $a, %b  %c = eq %v, 7  if %c { %d = and %b, 0  set $a, %d }",
    );
    assert_reduces_integers(
        "%b = cast i64 %a  %w = cast i64 %i  %c = add %b, %w  %d = cast i32 %c  set $a, %d",
    );
}

#[test]
fn updates_may_stand_in_inner_loops_of_each_kind() {
    let update = "%b = get $a  %w = load %x[%j]  %c = add %b, %w  set $a, %c";
    assert_reduces_integers(&format!("for %j in 0..%i {{ {update} }}"));
    assert_reduces_integers(&format!(
        "%end = loop (%j = 0u64) {{ {update}  %k = add %j, 1  %more = lt %k, %i  yield %k while %more }}"
    ));
    assert_reduces_integers("%b = parallel %j in 0..%i (add %a) { %w = load %x[%j]  yield %w }  set $a, %b");
    let nest = assert_reduces_integers(&format!("parallel %j in 0..%i {{ {update} }}"));
    assert_eq!(reducers(&nest), [Reducer::Fold(Binary::Add); 2]);
}

#[test]
fn an_iterations_own_updates_make_its_term() {
    let program = program(&reduction("f32", "%b = add %a, %v  %c = add %b, %v  set $a, %c"));
    // One at a time, each 1 would be lost against 2^24.
    assert_eq!(program.run(&[array([1f32]), scalar(16_777_216f32)]).unwrap().0[0], 16_777_218f32.into());
    assert_eq!(program.run(&[array([-0f32]), scalar(-0f32)]).unwrap().0[0], (-0f32).into());
}

#[test]
fn a_running_best_treats_ties_and_nan_as_the_plain_loop_does() {
    for beats in ["lt", "le", "gt", "ge"] {
        for payload in ["", "set $at, %i", "set $at, 7u64"] {
            let adopt =
                |v: &str| format!("%b = get $a  %c = {beats} {v}, %b  if %c {{ set $a, {v}  {payload} }}");
            let (plain, inner) = (adopt("%v"), adopt("%w"));
            for body in [
                plain.clone(),
                format!("if %late {{ {plain} }}"),
                format!("%c = {beats} %a, %v  %both = and %c, %late  if %both {{ set $a, %v  {payload} }}"),
                format!("%c = {beats} %v, %a  if %c {{ if %late {{ set $a, %v  {payload} }} }}"),
                format!("for %j in %i..%n {{ %w = load %x[%j]  {inner} }}"),
                format!("parallel %j in 0..%i {{ %w = load %x[%j]  {inner} }}"),
                format!("if %late {{ %w = load %x[0]  {inner} }}  {plain}"),
            ] {
                assert_selects_floats(&body);
                assert_reduces_integers(&body);
            }
        }
    }
}

#[test]
fn a_best_may_load_its_candidate_twice_behind_a_guard() {
    assert_selects_floats(
        "%c = if %late { %j = sub %i, 1  %w = load %x[%j]  %c = gt %w, %a  yield %c } else { yield false }
         if %c { %j = sub %i, 1  %w = load %x[%j]  set $a, %w  set $at, %i }",
    );
}

#[test]
fn a_payload_faults_only_if_the_plain_loop_adopts_it() {
    for index in ["%j = add %n, 0", "%j = add 2u64, 0", "%j = mul %i, 2"] {
        let adopt = format!(
            "%c = gt %v, %a  if %c {{ {index}  %w = load %x[%j]  %k = cast u64 %w  set $a, %v  set $at, %k }}"
        );
        assert_reduces_integers(&adopt);
    }
    assert_reduces_integers(
        "parallel %j in 0..3 { %b = get $a  %c = gt %v, %b  if %c { %w = load %x[%j]  %k = cast u64 %w  set $a, %v  set $at, %k } }",
    );
}

#[test]
fn storing_one_value_reduces() {
    assert_selects_floats("%c = gt %v, 1.0  if %c { set $a, -0.0f32  set $at, %n }");
    assert_selects_floats("%c = gt %v, 1.0  if %c { set $a, nan_f32 }");
}

#[test]
fn flags_reduce_in_each_way_that_they_are_written() {
    for body in [
        "if %v { set $a, true }",
        "if %v { set $a, false }",
        "set $a, true",
        "if %v { %b = not %a  set $a, %b }",
        "%b = if %a { yield true } else { %w = load %x[%i]  yield %w }  set $a, %b",
        "%b = and %a, %v  set $a, %b  for %j in 2..%i { set $a, false }",
    ] {
        let program = program(&reduction("bool", body));
        for x in sequences(&[false, true], 4) {
            [false, true]
                .into_iter()
                .for_each(|first| program.assert_plain(&[array(x.clone()), scalar(first)]));
        }
    }
}

#[test]
fn a_variable_that_is_assigned_its_own_value_may_be_read() {
    assert_reduces_integers("set $at, %at  %w = cast i32 %at  %b = add %a, %w  set $a, %b");
    assert_reduces_integers("parallel %j in 0..%i { %same = get $a  set $a, %same }  print \"{}\", %a");
}

#[test]
fn any_other_use_is_refused() {
    for (body, words) in [
        ("set $a, %v", "overwrite `a`"),
        ("if %late { set $a, 1.0f32 } else { set $a, 2.0f32 }", "overwrite `a`"),
        ("%b = add %a, %v  set $a, %b  if %late { set $a, 0.0f32 }", "overwrite `a`"),
        ("%b = mul %a, 0.5  %c = add %b, %v  set $a, %c", "both `*` and `+`"),
        ("%b = sub %v, %a  set $a, %b", "depends on the order"),
        ("%b = div %a, %v  set $a, %b", "depends on the order"),
        ("%b = fma %v, %v, %a  set $a, %b", "write `a += a * b`"),
        ("%b = add %a, %a  set $a, %b", "use `a` only after the loop"),
        ("%b = add %a, %v  set $a, %b  print \"{}\", %b", "use `a` only after the loop"),
        ("%b = add %a, %v  set $a, %b  %k = cast u64 %a  %c = add %at, %k  set $at, %c", "depends on `a`"),
        ("%c = lt %a, 9.0  if %c { %b = add %a, %v  set $a, %b }", "tests `a`"),
        ("%c = gt %v, %a  if %c { set $a, %v  %more = add %at, 1  set $at, %more }", "tests `a`"),
        ("%c = gt %v, %a  if %c { set $a, %v  print \"better\" }", "depends on `a`"),
        (
            "%c = gt %v, %a  if %c { set $a, %v  %j = cast u64 %v  %w = load %x[%j]  %k = cast u64 %w  set $at, %k }",
            "may fault",
        ),
        // These adopt a NaN, or treat it differently for the key and the payload.
        ("%c = le %v, %a  if %c {} else { set $a, %v }", "tests `a`"),
        ("%c = gt %v, %a  if %c { set $at, %i }  %b = max %a, %v  set $a, %b", "tests `a`"),
        ("%c = gt %v, %a  if %c { set $a, %v }  %d = ge %v, %a  if %d { set $at, %i }", "tests `a`"),
        ("%c = gt %v, %a  if %c { set $a, %v  if %late { set $at, %i } }", "tests `a`"),
    ] {
        assert_refused(&reduction("f32", body), 2, words);
    }
}
