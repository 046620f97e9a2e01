//! Iterations whose inner parallel loops a group shares out, or the host launches.

use super::{Lineup, SMALL, TINY, around, count, exchanges, floats, indices, numbers};
use trefoil::{kernel, parallel};
use trefoil_ir::ThreadOp;
use trefoil_runtime::Kernel;

fn is_team_of(threads: u32) -> impl Fn(&Kernel) -> bool {
    move |kernel| {
        let cooperates = exchanges(kernel) || count(kernel, |op| op == ThreadOp::Barrier) > 0;
        kernel.threads == threads
            && cooperates
            && kernel.entry().name.ends_with(".nest0")
            && !is_inner(kernel)
    }
}

/// Whether it is for a loop that the host has taken out of an iteration.
fn is_inner(kernel: &Kernel) -> bool {
    kernel.entry().name.matches(".nest").count() > 1
}

#[test]
fn inner_sums_keep_their_order_and_inner_bests_their_ties() {
    #[kernel]
    fn center(x: &mut [f32], peaks: &mut [usize], width: usize) -> (f32, usize) {
        let (mut total, mut highest, mut highest_row) = (0.5, f32::MIN, 0);
        for row in parallel(0..peaks.len()) {
            let (mut sum, mut peak, mut at) = (0.25, f32::MIN, width);
            for i in parallel(0..width) {
                let value = x[row * width + i];
                sum += value;
                if value >= peak {
                    (peak, at) = (value, i);
                }
            }
            peaks[row] = at;
            for i in parallel(0..width) {
                x[row * width + i] -= sum / width as f32;
            }
            total += sum;
            if peak > highest {
                (highest, highest_row) = (peak, row);
            }
        }
        (total, highest_row)
    }
    let lineup = Lineup::open();
    let widths = around(&[1, 32, 128, 256]).chain([4095, 4097]).map(|width| (9, width));
    for (height, width) in widths.chain([(2, 4097), (1, 32_769), (130, 17), (600, 17), (4099, 3)]) {
        returns!(lineup, center(&mut x, &mut peaks, width); x = floats(height * width), peaks = vec![0; height]);
    }
    lineup.has_compiled(SMALL, 1, is_team_of(32));
    lineup.has_compiled(SMALL, 1, is_team_of(128));
    lineup.has_compiled(SMALL, 2, is_inner);
    lineup.has_compiled(TINY, 1, is_team_of(32));
}

#[test]
fn a_team_stops_at_the_first_fault_of_its_loops_or_its_leader() {
    #[kernel]
    fn rounds(table: &[u32], x: &mut [u32], keys: &mut [u32], width: usize) {
        for row in parallel(0..keys.len()) {
            let mut again = true;
            while again {
                let mut sum = 0;
                for i in parallel(0..width) {
                    x[row * width + i] = table[x[row * width + i] as usize];
                    sum += x[row * width + i];
                }
                keys[row] = (table[keys[row] as usize] + sum + x[row * width + width - 1]) % 100;
                again = keys[row].is_multiple_of(3);
            }
        }
    }
    let (lineup, table) = (Lineup::open(), numbers(100, 100));
    for width in [45, 300] {
        let n = 9 * width;
        returns!(lineup, rounds(&table, &mut x, &mut keys, width); x = indices(n, &[]), keys = indices(9, &[]));
        let row = 2 * width;
        let cases: [(&[usize], &[usize]); 5] = [
            (&[row + 33, row + 31], &[]),
            (&[row + width - 1, row + width], &[2]),
            (&[row], &[1]),
            (&[row + 32, row + 1, row + 33], &[8]),
            (&[], &[8]),
        ];
        for (in_loop, in_leader) in cases {
            faults!(lineup, rounds(&table, &mut indices(n, in_loop), &mut indices(9, in_leader), width));
        }
    }
    // Each team takes several rows, and goes on after a fault.
    faults!(
        lineup,
        rounds(&table, &mut indices(600 * 64, &[260 * 64, 259 * 64 + 40]), &mut indices(600, &[515]), 64)
    );
    faults!(lineup, rounds(&table, &mut indices(4000, &[3999, 2000]), &mut indices(2, &[0]), 2000));
    faults!(lineup, rounds(&table, &mut indices(4000, &[1999]), &mut indices(2, &[0]), 2000));
    lineup.has_compiled(SMALL, 1, is_team_of(32));
    lineup.has_compiled(SMALL, 1, is_team_of(128));
    lineup.has_compiled(SMALL, 1, is_inner);
}

#[test]
fn a_few_long_chunks_each_get_the_whole_device() {
    #[kernel]
    fn sum_of_squared_sums(x: &[f32], length: usize) -> f32 {
        let mut total = 0.0;
        for chunk in parallel(x.chunks(length)) {
            let sum: f32 = parallel(chunk).sum();
            total += sum * sum;
        }
        total
    }
    let lineup = Lineup::open();
    returns!(lineup, sum_of_squared_sums(&floats(20_000), 9000));
    lineup.has_compiled(SMALL, 1, is_inner);
}

#[test]
fn segments_whose_lengths_are_data_may_be_empty_or_long() {
    #[kernel]
    fn segment_sums(x: &[f32], starts: &[usize], sums: &mut [f32]) {
        for segment in parallel(0..sums.len()) {
            let mut sum = 0.0;
            for i in parallel(starts[segment]..starts[segment + 1]) {
                sum += x[i];
            }
            sums[segment] = sum;
        }
    }
    let (lineup, x) = (Lineup::open(), floats(13_000));
    let starts = [0, 0, 1, 33, 33, 20, 148, 277, 4373, 4373, 12_570];
    returns!(lineup, segment_sums(&x, &starts, &mut sums); sums = vec![1.0; 10]);
    faults!(lineup, segment_sums(&x[..8469], &starts, &mut [0.0; 10]));
    lineup.has_compiled(TINY, 1, is_team_of(32));
    returns!(lineup, segment_sums(&x, &[5, 9000, 13_000], &mut sums); sums = vec![1.0; 2]);
    lineup.has_compiled(TINY, 1, is_inner);
}

#[test]
fn short_inner_loops_stay_in_one_thread() {
    #[kernel]
    fn float_sums(x: &[f32], sums: &mut [f32], width: usize) {
        for (sum, row) in parallel(sums.iter_mut().zip(x.chunks(width))) {
            *sum = parallel(row).sum();
        }
    }
    #[kernel]
    fn integer_sums(x: &[u32], sums: &mut [u32], width: usize) {
        for row in parallel(0..sums.len()) {
            sums[row] = parallel(&x[row * width..(row + 1) * width]).sum();
        }
    }
    let (lineup, height) = (Lineup::open(), 600);
    let run = |ordered: usize, free: usize| {
        returns!(lineup, float_sums(&floats(height * ordered), &mut sums, ordered); sums = vec![0.0; height]);
        returns!(lineup, integer_sums(&numbers(height * free, 999), &mut sums, free); sums = vec![0; height]);
    };
    run(15, 63);
    lineup.has_compiled(SMALL, 2, |kernel| !exchanges(kernel));
    run(16, 64);
    lineup.has_compiled(SMALL, 2, is_team_of(32));
}
