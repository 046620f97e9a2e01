use crate::{LARGE, devices, double, gather_sum, interprets, lineup};
use std::{sync::Barrier, thread};
use trefoil::Error;

#[test]
fn host_threads_that_share_a_device_each_get_their_own_answer_or_fault() {
    const THREADS: usize = 12;
    for device in devices("") {
        let len = if interprets(&device) { 1000 } else { LARGE };
        let start = Barrier::new(THREADS);
        let work = |caller: usize| {
            let (table, mut indices) = ([0, caller as u32], vec![1; len]);
            start.wait();
            for round in 0..10 {
                let fails = (caller + round).is_multiple_of(3);
                indices[len - 1 - caller] = if fails { 100 + caller } else { 1 };
                match gather_sum::run(&device, &table, &indices) {
                    Ok(sum) => assert!(!fails && sum == (caller * len) as u64),
                    Err(Error::Fault { message, .. }) => {
                        assert!(fails && message.ends_with(&(100 + caller).to_string()))
                    }
                    Err(error) => panic!("{error:?}"),
                }
            }
        };
        thread::scope(|scope| {
            for caller in 0..THREADS {
                scope.spawn(move || work(caller));
            }
        });
        assert!(device.stats().compiles <= 1);
    }
}

#[test]
fn threads_may_write_parts_of_one_buffer_at_once() {
    for device in devices("") {
        let (input, mut out) = (device.upload(&[21; 500]).unwrap(), device.zeros::<u32>(1000).unwrap());
        let (front, back) = out.split_at_mut(500).unwrap();
        thread::scope(|scope| {
            for mut half in [front, back] {
                let (device, input) = (device.clone(), &input);
                scope.spawn(move || double::run(&device, input, &mut half).unwrap());
            }
        });
        assert_eq!(out.to_vec().unwrap(), [42; 1000]);
    }
}

#[test]
fn a_thread_with_a_small_stack_can_compile_and_run() {
    for name in lineup::names() {
        let work = || gather_sum::run(&lineup::open(name), &[5, 6], &[1, 0, 1]);
        assert_eq!(thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap(), Ok(17));
    }
}
