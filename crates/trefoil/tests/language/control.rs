//! Branches, loops and the ways out of them.

use crate::harness::{floats, ints};
use trefoil::{kernel, parallel};

#[test]
fn the_right_side_runs_only_when_needed() {
    #[kernel]
    fn count(a: &[i32], n: usize) -> (u32, u32, u32) {
        let (mut both, mut either, mut calls) = (0, 0, 0);
        for i in parallel(0..n) {
            if i < a.len() && a[i] > 0 {
                both += 1;
            }
            if i >= a.len() || a[i] == 0 || 100 / a[i] > 3 {
                either += 1;
            }
            let _ = i % 3 == 0 && {
                calls += 1;
                true
            };
        }
        (both, either, calls)
    }
    agree!(count(&ints(300), 400));
}

#[test]
fn loops_with_several_exits() {
    #[kernel]
    fn search(grid: &[i32], width: usize, wanted: i32) -> (i32, usize) {
        let mut steps = 0;
        let found = 'rows: loop {
            'cells: for row in 0..grid.len() / width {
                let mut column = 0;
                while column < width {
                    let cell = grid[row * width + column];
                    column += 1;
                    steps += 1;
                    if cell < -90 {
                        continue 'cells;
                    } else if cell > 95 {
                        break;
                    } else if cell % 2 == 0 {
                        continue;
                    }
                    if cell == wanted {
                        break 'rows row as i32;
                    }
                    if steps > 150 {
                        return (-2, steps);
                    }
                }
            }
            if steps > 100 {
                break -1;
            }
        };
        (found, steps)
    }
    for wanted in ints(12) {
        agree!(search(&ints(200), 10, wanted));
        agree!(search(&ints(60), 6, wanted));
    }
}

#[test]
fn branches_and_blocks_are_values() {
    #[kernel]
    #[allow(clippy::needless_late_init)]
    fn classify(x: &[f32], out: &mut [(u8, f32)]) {
        'items: for i in parallel(0..x.len()) {
            let v = x[i];
            let kind = 'kind: {
                if v < -20.0 {
                    break 'kind 0;
                }
                if v > 20.0 {
                    continue 'items;
                }
                if v < 0.0 {
                    1
                } else if v == 0.0 {
                    2
                } else {
                    3
                }
            };
            let late;
            if kind == 1 {
                late = -v;
            } else {
                late = { v * 2.0 } + if v > 5.0 { 1.0 } else { 0.0 };
            }
            out[i] = (kind, late);
        }
    }
    agree!(classify(&floats(100), &mut out); out = [(9, 9.0); 100]);
}

#[test]
fn ranges_cover_the_same_indices() {
    #[kernel]
    fn trace(start: i8, end: i8, step: usize) -> [u64; 8] {
        let mut hashes = [0_u64; 8];
        let mut note = |k: usize, i: i8| hashes[k] = hashes[k].wrapping_mul(31).wrapping_add(i as u64 ^ 5);
        (start..end).for_each(|i| note(0, i));
        (start..=end).for_each(|i| note(1, i));
        (start..end).rev().for_each(|i| note(2, i));
        (start..=end).rev().for_each(|i| note(3, i));
        (start..end).step_by(step).for_each(|i| note(4, i));
        (start..=end).rev().step_by(step).for_each(|i| note(5, i));
        (start..end).step_by(step).rev().for_each(|i| note(6, i));
        (start..=127).skip(step).take(9).for_each(|i| note(7, i));
        hashes
    }
    for (start, end) in [(0, 10), (5, 5), (6, 5), (-128, 127), (127, 127), (-7, -1), (127, -128)] {
        for step in [1, 3, 200, usize::MAX] {
            agree!(trace(start, end, step));
        }
    }
}

#[test]
fn ranges_reach_the_end_of_their_type() {
    #[kernel]
    fn ends(low: u64) -> (u64, u64, u64) {
        let (mut mixed, mut top, mut square) = (0, 0, 0);
        for i in low..=u64::MAX {
            mixed ^= i;
        }
        for i in (0..=u64::MAX).rev() {
            if i % 5 == 0 {
                top = i;
                break;
            }
        }
        for i in 2.. {
            square = i * i;
            if square > 1000 {
                break;
            }
        }
        (mixed, top, square)
    }
    agree!(ends(u64::MAX - 2));
}

#[test]
fn parallel_loops_are_right_at_every_size() {
    #[kernel]
    fn mark(out: &mut [i32]) {
        let n = out.len();
        for i in parallel((0..n).rev().step_by(3)) {
            out[i] += 1;
        }
        for i in parallel(1..=n).step_by(2) {
            out[i - 1] += 10;
        }
        for i in parallel(-(n as i32)..0) {
            out[(-i - 1) as usize] += 100 * i;
        }
    }
    for n in [0, 1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 257] {
        agree!(mark(&mut out); out = ints(n));
    }
}

#[test]
fn parallel_loops_nest() {
    #[kernel]
    fn cube(n: usize, out: &mut [u32]) -> u32 {
        let mut total = 0;
        for z in parallel(0..n) {
            for y in parallel(0..n) {
                for x in parallel(0..=y) {
                    out[(z * n + y) * n + x] = (x + y * z) as u32;
                    total += x as u32;
                }
            }
        }
        total
    }
    agree!(cube(5, &mut out); out = [7; 125]);
}

#[test]
fn operands_are_evaluated_in_order() {
    #[kernel]
    fn next(counter: &mut usize) -> usize {
        *counter += 1;
        *counter
    }

    #[kernel]
    fn order(out: &mut [usize]) -> (usize, usize, [usize; 2]) {
        let mut n = 0;
        out[next(&mut n)] = next(&mut n) * 10;
        out[next(&mut n)] += next(&mut n);
        let sum = n + next(&mut n);
        (sum, n.min(next(&mut n)), [next(&mut n), n])
    }
    agree!(order(&mut out); out = [1; 6]);
}

#[test]
fn parameters_and_shadowed_names_are_variables_of_their_own() {
    #[kernel]
    fn gcd(mut a: u64, (mut b, _): (u64, bool)) -> u64 {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        let b = a;
        {
            let a = b * 2;
            let b = a + 1;
            assert!(b > a);
        }
        a + b
    }
    agree!(gcd(1071, (462, true)));
}

#[test]
fn chains_of_let_and_the_question_mark() {
    #[kernel]
    fn follow(links: &[u8], from: usize) -> Option<u8> {
        let mut at = from;
        while let Some(&next) = links.get(at)
            && next as usize > at
        {
            at = next.into();
        }
        let first = *links.get(at)?;
        if let Some(sum) = first.checked_add(250)
            && sum > 251
            && let Some(&last) = links.last()
        {
            Some(last)
        } else {
            let Some(less) = first.checked_sub(1) else { return Some(99) };
            Some(less)
        }
    }
    for from in 0..8 {
        agree!(follow(&[2, 0, 5, 1, 9, 4, 6], from));
    }
}
