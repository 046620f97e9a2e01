//! Arrays that an iteration makes for itself.

use super::{Lineup, SMALL, TINY, bytes, count, floats, indices, numbers};
use std::mem::swap;
use trefoil::{kernel, parallel};
use trefoil_ir::ThreadOp;
use trefoil_runtime::Kernel;

fn private_arrays(kernel: &Kernel) -> usize {
    count(kernel, |op| matches!(op, ThreadOp::Private(_)))
}

#[test]
fn local_arrays_meet_each_other_and_arguments() {
    #[kernel]
    fn churn(table: &[u32], keys: &[u32], out: &mut [u32]) {
        for i in parallel(0..out.len()) {
            let (mut short, mut long) = ([1_u32; 40], [0_u32; 100]);
            let (mut from, mut to) = (&mut short[..], &mut long[..]);
            for step in 0..i % 5 {
                to[(i + step) % to.len()] += from[(i + step + 39) % from.len()] + to.len() as u32;
                swap(&mut from, &mut to);
            }
            let chosen = if i % 3 == 0 { table } else { &*from };
            out[i] = chosen[(i + 1) % chosen.len()] + chosen[keys[i] as usize / 3] + to[i % 40];
        }
    }
    let (lineup, table) = (Lineup::open(), numbers(50, 999));
    returns!(lineup, churn(&table, &indices(300, &[]), &mut out); out = vec![0; 300]);
    for wrong in [99, 100, 101] {
        faults!(lineup, churn(&table, &indices(300, &[wrong, 200]), &mut [0; 300]));
    }
    lineup.has_compiled(TINY, 1, |kernel| private_arrays(kernel) == 1);
}

#[test]
fn large_local_arrays_start_afresh_in_each_iteration() {
    #[kernel]
    fn spread(x: &[f32], out: &mut [f32]) -> f64 {
        let mut sum = 0.0;
        for i in parallel(0..x.len()) {
            let (mut seen, mut values) = ([0_u8; 37], [0.0_f64; 520]);
            let before = if i > 0 { x[i - 1] } else { 1.0 };
            for step in 0..i % 7 {
                seen[(i + 5 * step) % 37] += 1;
                values[519 - step * i % 9] += before as f64;
            }
            out[i] = seen[i % 37] as f32 + seen[36] as f32;
            sum += values[519 - i % 9] / 3.0 + values[0];
        }
        sum
    }
    let lineup = Lineup::open();
    for n in [1, 129, 2100] {
        returns!(lineup, spread(&floats(n), &mut out); out = vec![0.0; n]);
    }
    lineup.has_compiled(TINY, 1, |kernel| private_arrays(kernel) == 0);
}

#[test]
fn an_insertion_sort_needs_no_array() {
    #[kernel]
    fn sort(x: &[u8], out: &mut [[u8; 2]]) {
        for i in parallel(0..out.len()) {
            let mut window: [u8; 6] = std::array::from_fn(|nth| x[i + nth]);
            for next in 1..6 {
                let mut at = next;
                while at > 0 && window[at - 1] > window[at] {
                    window.swap(at - 1, at);
                    at -= 1;
                }
            }
            let mut small = 0;
            while small < 6 && window[small] < 200 {
                small += 1;
            }
            assert!(i < 300 || small < 6);
            out[i] = [window[2], small as u8];
        }
    }
    let (lineup, x) = (Lineup::open(), bytes(305));
    returns!(lineup, sort(&x, &mut out); out = vec![[9; 2]; 300]);
    lineup.has_compiled(SMALL, 1, |kernel| private_arrays(kernel) == 0);
    faults!(lineup, sort(&bytes(405), &mut out); out = vec![[9; 2]; 400]);
}
