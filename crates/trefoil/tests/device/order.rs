//! A device may run ahead of the host, but faults and lines come in the plain function's order.

use crate::lineup;
use std::{
    panic::catch_unwind,
    sync::{Arc, Mutex},
};
use trefoil::{Device, Error, Result, kernel, parallel};

fn devices_that_print_to(
    sink: impl Fn(&str) + Clone + Send + Sync + 'static,
) -> impl Iterator<Item = Device> {
    lineup::names().map(move |name| {
        let device = trefoil_conformance::open_device(name).unwrap();
        device.redirect_prints(Arc::new(sink.clone()));
        Device::__from_back_end(device)
    })
}

/// `test` gets each device, and a function that takes the lines that it has printed.
fn on_each_device(test: impl Fn(&Device, &dyn Fn() -> Vec<String>)) {
    let lines = Arc::<Mutex<Vec<String>>>::default();
    let sink = lines.clone();
    for device in devices_that_print_to(move |line| sink.lock().unwrap().push(line.to_owned())) {
        test(&device, &|| std::mem::take(&mut lines.lock().unwrap()));
    }
}

#[track_caller]
fn fault<T: std::fmt::Debug>(result: Result<T>) -> String {
    match result {
        Err(Error::Fault { message, .. }) => message,
        other => panic!("{other:?}"),
    }
}

#[kernel]
fn count_down(counters: &mut [i32], steps: u32) {
    println!("start");
    for step in 0..steps {
        for i in parallel(0..counters.len()) {
            counters[i] -= 1;
            assert!(counters[i] >= 0, "counter {i} ran out in step {step}");
        }
    }
    assert!(steps < 90, "too many steps");
    println!("end");
}

#[test]
fn the_fault_of_an_early_launch_hides_all_that_follows() {
    on_each_device(|device, lines| {
        for lasts in [0, 1, 31, 32, 33, 70] {
            let mut counters = [lasts + 1; 40];
            counters[37] = lasts;
            for steps in [80, u32::MAX] {
                let message = fault(count_down::run(device, &mut counters.clone(), steps));
                assert_eq!(message, format!("counter 37 ran out in step {lasts}"), "{device:?}");
                assert_eq!(lines(), ["start"], "{device:?}");
            }
        }
        assert_eq!(fault(count_down::run(device, &mut [100], 95)), "too many steps");
        count_down::run(device, &mut [100], 80).unwrap();
        assert_eq!(lines(), ["start", "start", "end"], "{device:?}");
    });
}

/// Only the first use of `at` is checked, along with the loop that follows it.
#[kernel]
fn store_later(x: &mut [u32], at: usize, out: &mut [u32]) {
    x[at] = 1;
    for i in 1..x.len() {
        x[i] += x[i - 1];
    }
    for i in parallel(0..out.len()) {
        out[i] = 2;
    }
    x[at] = 99;
}

#[test]
fn a_store_after_a_failed_check_touches_no_other_memory() {
    on_each_device(|device, _| {
        let mut buffer = device.upload(&[0; 8]).unwrap();
        for at in [6, usize::MAX] {
            let result = store_later::run(device, &mut buffer.slice_mut(..4).unwrap(), at, &mut [0]);
            assert_eq!(fault(result), format!("index out of bounds: the len is 4 but the index is {at}"));
            assert_eq!(buffer.to_vec().unwrap()[4..], [0; 4], "{device:?}");
        }
    });
}

static SQUARES: [u32; 20] =
    [0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121, 144, 169, 196, 225, 256, 289, 324, 361];

#[kernel]
fn look_up_later(x: &mut [u32], at: usize) -> u32 {
    assert!(at < 20, "no such square");
    for i in 1..x.len() {
        x[i] += x[i - 1];
    }
    for i in parallel(0..x.len()) {
        x[i] += 2;
    }
    SQUARES[at]
}

#[test]
fn a_table_is_not_read_after_a_failed_check() {
    on_each_device(|device, _| {
        assert_eq!(look_up_later::run(device, &mut [1, 2], 19), Ok(361), "{device:?}");
        assert_eq!(fault(look_up_later::run(device, &mut [1, 2], 20)), "no such square", "{device:?}");
    });
}

#[kernel]
fn check_then_count(x: &[u32], trips: u64, bins: &mut [u64; 4]) {
    for i in parallel(0..x.len()) {
        assert!(x[i] != 0, "a zero at {i}");
    }
    for i in parallel(0..trips) {
        bins[(i % 4) as usize] += 1;
    }
}

#[test]
fn a_fault_ends_the_call_before_a_loop_of_countless_launches() {
    on_each_device(|device, _| {
        let result = check_then_count::run(device, &[1, 0], 1 << 62, &mut [0; 4]);
        assert_eq!(fault(result), "a zero at 1", "{device:?}");
    });
}

#[kernel]
fn total_unless_marked(rows: &[[u64; 20]]) -> u64 {
    let mut offset = vec![0; rows.len()];
    for i in parallel(0..rows.len()) {
        offset[i] = 100;
    }
    let mut total = 0;
    for i in parallel(0..rows.len()) {
        assert!(rows[i][0] != 0, "row {:?}", rows[i]);
        total += rows[i][1] + offset[i];
    }
    total + offset[0]
}

#[test]
fn a_fault_may_have_many_values() {
    let marked = std::array::from_fn(|at| (at as u64).wrapping_neg());
    on_each_device(|device, _| {
        assert_eq!(total_unless_marked::run(device, &[[1; 20], [2; 20]]), Ok(303), "{device:?}");
        let message = fault(total_unless_marked::run(device, &[[1; 20], marked, [0; 20]]));
        assert_eq!(message, format!("row {marked:?}"), "{device:?}");
    });
}

#[kernel]
fn increment_aloud(counters: &mut [u32]) {
    println!("before");
    for i in parallel(0..counters.len()) {
        counters[i] += 1;
        println!("{i} is {}", counters[i]);
    }
    println!("after {}", counters[0]);
}

#[test]
fn each_of_many_lines_comes_once_and_so_does_each_write() {
    on_each_device(|device, lines| {
        for len in [3, 20_000] {
            let mut counters = vec![6; len];
            increment_aloud::run(device, &mut counters).unwrap();
            let (mut lines, mut expected) = (lines(), Vec::from_iter((0..len).map(|i| format!("{i} is 7"))));
            assert_eq!([lines.remove(0), lines.pop().unwrap()], ["before", "after 7"], "{device:?}");
            lines.sort();
            expected.sort();
            assert!(lines == expected && counters == vec![7; len], "{device:?}");
        }
    });
}

/// `println!` panics if the standard output is closed.
#[test]
fn a_print_that_panics_reaches_the_caller_and_the_device_goes_on() {
    for device in devices_that_print_to(|line| assert_ne!(line, "1 is 13")) {
        assert!(catch_unwind(|| increment_aloud::run(&device, &mut [0, 12, 0])).is_err(), "{device:?}");
        let mut counters = [1, 2];
        increment_aloud::run(&device, &mut counters).unwrap();
        assert_eq!(counters, [2, 3], "{device:?}");
    }
}
