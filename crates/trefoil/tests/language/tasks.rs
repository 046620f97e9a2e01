//! Scopes, tasks and host functions.

use crate::{
    harness::{DEVICES, ints},
    lineup,
    refused::assert_refused,
};
use std::sync::{LazyLock, Mutex};
use trefoil::{Device, Error, Value, host, kernel, parallel, scope};

/// The usual devices, and circuits.
static ALL: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let circuit = lineup::open("fpga,link=netlist,stalls=random,queue=2,timeout=100");
    DEVICES.iter().cloned().chain([circuit]).collect()
});

#[track_caller]
fn assert_leaves<T: Value + PartialEq + std::fmt::Debug + Clone>(
    initial: &[T],
    plain: impl FnOnce(&mut [T]),
    run: impl Fn(&Device, &mut [T]) -> trefoil::Result<()>,
) {
    let mut expected = initial.to_vec();
    plain(&mut expected);
    for device in &*ALL {
        let mut found = initial.to_vec();
        run(device, &mut found).unwrap_or_else(|error| panic!("on {device:?}: {error}"));
        assert_eq!(found, expected, "on {device:?}");
    }
}

#[kernel(instances = 3)]
fn update(block: &mut [i32], value: i32) {
    for i in 0..block.len() {
        block[i] += value;
    }
}

#[kernel]
fn update_blocked(data: &mut [i32], value: i32, size: usize) {
    scope(|tasks| {
        for block in data.chunks_mut(size) {
            tasks.spawn(move || update(block, value));
        }
    });
}

#[test]
fn a_task_for_each_block() {
    for (len, size) in [(0, 4), (1, 4), (100, 7), (64, 64)] {
        assert_leaves(
            &ints(len),
            |data| update_blocked(data, 5, size),
            |device, data| update_blocked::run(device, data, 5, size),
        );
    }
}

#[test]
fn tasks_nest_and_spawn_under_conditions() {
    #[kernel]
    fn rounds(data: &mut [i32], count: i32) {
        for round in 0..count {
            scope(|tasks| {
                for (at, row) in data.chunks_mut(24).enumerate() {
                    if row[0] % 2 == 0 {
                        tasks.spawn(move || update_blocked(row, round + at as i32, 5));
                    } else {
                        row[0] += 1;
                    }
                }
            });
        }
    }
    assert_leaves(&ints(100), |data| rounds(data, 3), |device, data| rounds::run(device, data, 3));
}

#[test]
fn tasks_give_results_through_variables() {
    #[kernel]
    fn halves(data: &mut [i32]) {
        let (mut low, mut high, mut extremes) = (0, 0, [0; 2]);
        let (left, right) = data.split_at(data.len() / 2);
        let own = scope(|tasks| {
            tasks.spawn(|| low = left.iter().sum());
            tasks.spawn(|| high = parallel(0..right.len()).map(|i| right[i] * 2).sum());
            tasks.spawn(|| extremes = [left[0], right[right.len() - 1]]);
            left[1]
        });
        data[..5].copy_from_slice(&[low, high, extremes[0], extremes[1], own]);
    }
    assert_leaves(&ints(50), halves, halves::run);
}

#[test]
fn a_task_keeps_what_it_has_moved() {
    #[kernel]
    #[allow(clippy::explicit_counter_loop)]
    fn stamps(data: &mut [i32]) {
        scope(|tasks| {
            let mut stamp = 1;
            for block in data.chunks_mut(3) {
                let mut weights = vec![stamp; block.len()];
                weights[0] = -stamp;
                tasks.spawn(move || {
                    stamp += 100;
                    for i in 0..block.len() {
                        block[i] = weights[i] * stamp;
                    }
                });
                stamp += 1;
            }
        });
    }
    assert_leaves(&ints(40), stamps, stamps::run);
}

#[test]
fn the_fault_of_the_earliest_task_counts() {
    #[kernel(instances = 4)]
    fn work(block: &mut [i32], number: usize) {
        // The earlier a task is, the longer it takes to get to its fault.
        for _ in 0..200 / (number + 1) {
            block[0] = block[0].wrapping_mul(3);
        }
        assert!(number < 2, "task {number} has failed");
    }

    #[kernel]
    fn failing(data: &mut [i32]) {
        scope(|tasks| {
            for (number, block) in data.chunks_mut(2).enumerate() {
                tasks.spawn(move || work(block, number));
            }
            panic!("so has its creator");
        })
    }
    for device in &*ALL {
        for (len, expected) in
            [(40, "task 2 has failed"), (4, "so has its creator"), (40, "task 2 has failed")]
        {
            let result = failing::run(device, &mut ints(len));
            assert!(
                matches!(&result, Err(Error::Fault { message, .. }) if message == expected),
                "{result:?} on {device:?}"
            );
        }
    }
}

#[test]
fn a_fault_stops_a_creator_that_would_go_on_for_ever() {
    #[kernel]
    fn endless(limit: u64) {
        scope(|tasks| {
            let mut number = 0_u64;
            loop {
                tasks.spawn(move || assert!(number < limit, "too many"));
                number += 1;
            }
        })
    }
    for device in &*ALL {
        assert!(matches!(endless::run(device, 30), Err(Error::Fault { .. })), "on {device:?}");
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Summary {
    least: i32,
    mean: f64,
    is_sorted: bool,
}

#[host]
fn sort(block: &mut [i32], is_descending: bool) -> Summary {
    let is_sorted = block.is_sorted();
    block.sort_by_key(|&value| if is_descending { -value } else { value });
    let least = block.iter().copied().min().expect("a block is not empty");
    Summary { least, mean: f64::from(block.iter().sum::<i32>()) / block.len() as f64, is_sorted }
}

#[test]
fn host_functions_are_called_and_spawned() {
    #[kernel]
    fn sorted(data: &mut [i32]) {
        update(data, 1);
        scope(|tasks| {
            for block in data.chunks_mut(10) {
                tasks.spawn(move || {
                    let summary = sort(block, block[0] > 0);
                    update(block, summary.least + summary.mean as i32 + summary.is_sorted as i32);
                });
            }
        });
        data[0] = sort(&mut data[5..30], false).least;
    }
    assert_leaves(&ints(45), sorted, sorted::run);
}

#[test]
fn host_functions_are_called_once_and_in_order() {
    static NOTES: Mutex<Vec<String>> = Mutex::new(Vec::new());

    #[host]
    fn note(step: u8, seen: &[i32], count: &mut u32) {
        NOTES.lock().unwrap().push(format!("{step} {seen:?}"));
        *count += 2;
    }

    #[kernel]
    fn noted(data: &mut [i32]) -> u32 {
        let mut count = 1;
        for step in 0..3 {
            for i in parallel(0..data.len()) {
                data[i] *= 2;
            }
            note(step, &data[1..], &mut count);
        }
        count
    }
    for device in &*ALL {
        assert_eq!(noted::run(device, &mut [1, 2, 3]).unwrap(), 7);
        assert_eq!(
            std::mem::take(&mut *NOTES.lock().unwrap()),
            ["0 [4, 6]", "1 [8, 12]", "2 [16, 24]"],
            "on {device:?}"
        );
    }
}

#[test]
fn a_panic_on_the_host_is_a_fault() {
    #[kernel]
    fn sorts_nothing(data: &mut [i32]) {
        scope(|tasks| tasks.spawn(|| _ = sort(&mut data[..0], true)));
    }
    for device in &*ALL {
        let Err(Error::Fault { message, location, .. }) = sorts_nothing::run(device, &mut [1]) else {
            panic!("on {device:?}")
        };
        assert_eq!(message, "a block is not empty");
        assert!(location.to_string().contains("tasks.rs"), "{location}");
    }
}

#[test]
fn what_cannot_stand_in_a_parallel_loop() {
    #[kernel]
    fn calls(data: &mut [i32]) {
        for i in parallel(0..data.len()) {
            data[i] = sort(&mut [1, 2], false).least;
        }
    }
    assert_refused(
        calls::run(&DEVICES[0], &mut [0]),
        "host function `sort` in a parallel loop",
        "sort(&mut [1, 2], false)",
    );

    #[kernel]
    fn spawns(n: u32) {
        scope(|tasks| {
            for i in parallel(0..n) {
                tasks.spawn(move || assert!(i < 9));
            }
        });
    }
    assert_refused(spawns::run(&DEVICES[0], 3), "task in a parallel loop", "tasks.spawn");
}
