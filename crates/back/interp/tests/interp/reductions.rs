//! Reducers, and the fixed order of float sums.

use crate::{Random, printed, run_on};

/// The order as the specification words it, with every missing term filled in.
fn specified_sum(initial: f32, terms: &[f32]) -> f32 {
    fn tree(mut level: Vec<f32>) -> f32 {
        level.resize(level.len().next_power_of_two(), -0.0);
        while level.len() > 1 {
            level = level.chunks(2).map(|pair| pair[0] + pair[1]).collect();
        }
        level[0]
    }
    let column = |run: &[f32], at: usize| {
        (0..32).fold(-0.0, |sum, row| sum + run.get(row * 128 + at).unwrap_or(&-0.0))
    };
    initial + tree(terms.chunks(4096).map(|run| tree((0..128).map(|at| column(run, at)).collect())).collect())
}

#[test]
fn float_sums_keep_the_fixed_order() {
    // Two rounds show that a loop starts afresh, and the offset that terms count from its start.
    let program = "fn @main(%x: [f32]) -> f32 {
        %n = len %x
        %end = add %n, 5
        %total = for %round in 0..2 (%before = 0.25f32) {
            %sum = parallel %i in 5..%end (add %before) { %at = sub %i, 5 %v = load %x[%at] yield %v }
            yield %sum
        }
        return %total
    }";
    let mut random = Random(1);
    for count in [0, 1, 2, 3, 127, 128, 129, 300, 4095, 4096, 4097, 3 * 4096, 6 * 4096 + 77] {
        let terms: Vec<f32> = (0..count).map(|_| (random.below(2_000_001) as f32 - 1e6) / 3.0).collect();
        let mut bytes: Vec<u8> = terms.iter().flat_map(|term| term.to_le_bytes()).collect();
        let expected = specified_sum(specified_sum(0.25, &terms), &terms);
        assert_eq!(run_on(program, &mut bytes).unwrap(), [expected.into()], "{count} terms");
    }
}

#[test]
fn folds_start_from_their_initial_values() {
    let lines = printed(
        r#"fn @main() {
            %a, %b, %c, %d = parallel %i in 1u8..5 (add 250u8, min 3u8, mul 0.5f64, add -0.0f32) {
                %real = cast f64 %i
                yield %i, %i, %real, -0.0
            }
            print "{} {} {} {}", %a, %b, %c, %d
        }"#,
    );
    assert_eq!(lines, ["4 1 12 -0"]);
}

#[test]
fn a_running_best_breaks_ties_as_the_plain_function() {
    let lines = printed(
        r#"fn @main() {
            %keys = table f32 [1, 7, nan, 9, 7, 2]
            %a, %b, %first, %c, %d, %last = parallel %i in 0..6
                (best gt (false, 0f32, 99u64), best ge (false, 0f32, 99u64)) {
                %key = load %keys[%i]
                %taken = ne %i, 3
                yield %taken, %key, %i, %taken, %key, %i
            }
            print "{} {} {} {}", %a, %b, %first, %last
        }"#,
    );
    assert_eq!(lines, ["true 7 1 4"]);
}
