//! Which loops become one, and which temporaries go with that.

use crate::{all, count, function};
use trefoil_ir::{Function, Op, Region};
use trefoil_passes::{fuse, simplify};

/// For each fusion, the number of its loops and of the temporaries that it does without.
fn fusions(body: &str) -> Vec<(usize, usize)> {
    let (_, fusions) = fuse(&with_body(body));
    fusions.iter().map(|fusion| (fusion.loops.len(), fusion.needless.len())).collect()
}

fn with_body(body: &str) -> Function {
    function(&format!(
        "fn @f(%n: u64, %m: u64, %at: [u64], %x: [f32], %y: mut [f32], %out: mut [f32]) {{ {body} }}"
    ))
}

const FILL: &str =
    "%t = alloc f32 %n parallel %i in 0..%n { %v = load %x[%i] %w = mul %v, 2.0 store %t[%i], %w }";
const DRAIN: &str = "parallel %k in 0..%n { %e = load %t[%k] store %out[%k], %e }";

#[test]
fn maps_and_a_sum_become_one_loop_without_temporaries() {
    let f = with_body(&format!(
        "{FILL} %u = alloc f32 %n
         parallel %j in 0..%n {{ %a = load %t[%j] %b = add %a, 1.0 store %u[%j], %b }}
         %sum = parallel %k in 0..%n (add 0.0f32) {{ %c = load %u[%k] yield %c }}
         store %out[0], %sum"
    ));
    let f = simplify(&fuse(&f).0);
    let arms = &f[*all(&f, f.body, |op| *op == Op::If).last().unwrap()].regions;
    let census = |arm: Region| {
        [Op::is_parallel, |op: &Op| matches!(op, Op::Alloc(_)), Op::is_access]
            .map(|test| count(&f, arm, test))
    };
    assert_eq!([census(arms[0]), census(arms[1])], [[1, 0, 1], [3, 2, 5]]);
}

#[test]
fn bounds_that_may_differ_are_left_to_the_guard() {
    assert_eq!(fusions(&format!("{FILL} {}", DRAIN.replace("%n", "%m"))), [(2, 1)]);
    assert_eq!(fusions(&format!("{FILL} {}", DRAIN.replace("0..", "1.."))), []);
}

#[test]
fn a_temporary_that_is_used_later_stays() {
    assert_eq!(fusions(&format!("{FILL} {DRAIN} %last = load %t[%m] store %y[0], %last")), [(2, 0)]);
}

#[test]
fn a_loop_that_reads_a_neighbour_stays_apart() {
    let reader = "parallel %k in 0..%n { %next = add %k, 1 %e = load %t[%next] store %out[%k], %e }";
    assert_eq!(fusions(&format!("{FILL} {reader}")), []);
}

#[test]
fn only_one_of_the_loops_may_keep_a_check() {
    let gather = "parallel %i in 0..%n { %j = load %at[%i] %v = load %x[%j] store %y[%i], %v }";
    let copy = "parallel %k in 0..%n { %e = load %y[%k] store %out[%k], %e }";
    let second_gather = "parallel %k in 0..%n { %l = load %at[%k] %e = load %x[%l] store %out[%k], %e }";
    assert_eq!(fusions(&format!("{gather} {copy}")), [(2, 0)]);
    assert_eq!(fusions(&format!("{gather} {second_gather}")), []);
}

#[test]
fn a_loop_that_needs_a_sum_waits_for_it() {
    let body = "%sum = parallel %i in 0..%n (add 0.0f32) { %v = load %x[%i] yield %v }
        parallel %k in 0..%n { %e = load %x[%k] %share = div %e, %sum store %out[%k], %share }";
    assert_eq!(fusions(body), []);
}

#[test]
fn planes_are_fused_too() {
    let plane = |[i, j]: [&str; 2], work: &str| {
        format!(
            "parallel %{i} in 0..%n {{ parallel %{j} in 0..%m {{ %row{i} = mul %{i}, %m %at{i} = add %row{i}, %{j} {work} }} }}"
        )
    };
    let fill = plane(["i", "j"], "%v = load %x[%ati] store %t[%ati], %v");
    let drain = plane(["k", "l"], "%e = load %t[%atk] store %out[%atk], %e");
    assert_eq!(fusions(&format!("%all = mul %n, %m %t = alloc f32 %all {fill} {drain}")), [(2, 1)]);
}

#[test]
fn a_temporary_outside_a_time_loop_goes_only_if_no_step_reads_the_last_one() {
    let stepped =
        |first: &str| fusions(&format!("%t = alloc f32 %n for %step in 0..%m {{ {first} {DRAIN} }}"));
    assert_eq!(stepped("parallel %i in 0..%n { %v = load %x[%i] store %t[%i], %v }"), [(2, 1)]);
    assert_eq!(
        stepped("parallel %i in 0..%n { %v = load %t[%i] %w = add %v, 1.0 store %t[%i], %w }"),
        [(2, 0)]
    );
}

#[test]
fn a_histogram_joins_the_loop_before_but_not_one_that_reads_its_bins() {
    let count = "parallel %k in 0..%n { %e = load %t[%k] %bin = cast u64 %e accumulate max %y[%bin], %e }";
    let read = "parallel %l in 0..%n { %b = load %y[%l] store %out[%l], %b }";
    assert_eq!(fusions(&format!("{FILL} {count} {read}")), [(2, 1)]);
}
