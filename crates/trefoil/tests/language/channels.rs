//! Channels between tasks, with the host and between devices.

use crate::{harness::DEVICES, lineup};
use std::{sync::LazyLock, thread};
use trefoil::{Device, Error, Receiver, Sender, channel, host, kernel, scope};

const CIRCUIT: &str = "fpga,link=netlist,stalls=random,timeout=100";

fn has_channels(device: &Device) -> bool {
    ["interp", "cpu", "fpga"].iter().any(|kind| device.name().starts_with(kind))
}

static ALL: LazyLock<Vec<Device>> = LazyLock::new(|| {
    DEVICES.iter().filter(|device| has_channels(device)).cloned().chain([lineup::open(CIRCUIT)]).collect()
});

/// A receiver of these items, and then of no more.
fn filled<T: trefoil::Value>(items: impl ExactSizeIterator<Item = T>) -> Receiver<T> {
    let (sender, receiver) = channel(items.len().max(1));
    items.for_each(|item| assert!(sender.send(item)));
    receiver
}

#[kernel]
fn filter(items: Receiver<(u32, f32)>, matches: Sender<f64>, key: u32) -> u32 {
    let mut seen = 0;
    for (own_key, weight) in items {
        seen += 1;
        if own_key % 7 == key {
            matches.send(f64::from(weight));
        }
    }
    seen
}

#[test]
fn a_stream_goes_in_and_the_matches_come_out() {
    for (device, count) in ALL.iter().flat_map(|device| [0, 3, 2000].map(|count| (device, count))) {
        let ((feed, items), (matches, found)) = (channel(5), channel(2));
        thread::scope(|threads| {
            threads.spawn(move || assert!((0..count).all(|item| feed.send((item, -(item as f32))))));
            let call = threads.spawn(|| filter::run(device, items, matches, 2));
            assert!(
                found.into_iter().eq((2..count).step_by(7).map(|item| -f64::from(item))),
                "on {device:?}"
            );
            assert_eq!(call.join().unwrap().unwrap(), count);
        });
    }
}

#[test]
fn a_circuit_filters_an_item_in_each_cycle() {
    let (device, count) = (lineup::open("fpga,link=netlist"), 100_000);
    let (matches, found) = channel(count as usize);
    assert_eq!(filter::run(&device, filled((0..count).map(|item| (item, 1.0))), matches, 2).unwrap(), count);
    assert_eq!(found.iter().count(), (2..count).step_by(7).count());
    assert!(device.stats().cycles < u64::from(count) * 107 / 100, "{:?}", device.stats());
}

#[test]
fn the_host_and_a_kernel_take_turns() {
    #[kernel]
    fn serve(requests: Receiver<i8>, answers: Sender<i64>) {
        let mut total = 0;
        while let Some(request) = requests.recv() {
            total += i64::from(request);
            if !answers.send(total) {
                break;
            }
        }
    }
    for device in &*ALL {
        let ((ask, requests), (answers, hear)) = (channel(1), channel(1));
        thread::scope(|threads| {
            threads.spawn(|| serve::run(device, requests, answers).unwrap());
            for (request, total) in [(-5, -5), (100, 95), (1, 96)] {
                assert!(ask.send(request));
                assert_eq!(hear.recv(), Some(total), "on {device:?}");
            }
            drop(ask);
            assert_eq!(hear.recv(), None);
        });
    }
}

#[test]
fn a_borrowed_end_stays_open_and_keeps_its_items() {
    #[kernel]
    fn forward(from: &Receiver<u16>, to: &Sender<u16>, count: usize) {
        for item in from.iter().take(count) {
            to.send(item + 1);
        }
    }
    for device in &*ALL {
        let (from, (to, found)) = (filled(0..2000), channel(100));
        for count in [3, 0, 4] {
            forward::run(device, &from, &to, count).unwrap();
        }
        assert!(to.send(99));
        drop(to);
        assert_eq!(Vec::from_iter(found), [1, 2, 3, 4, 5, 6, 7, 99], "on {device:?}");
        assert!(from.into_iter().eq(7..2000), "on {device:?}");
    }
}

#[kernel]
fn sift(from: Receiver<u32>, to: Sender<u32>) {
    if let Some(prime) = from.recv() {
        to.send(prime);
        for number in from {
            if number % prime != 0 {
                to.send(number);
            }
        }
    }
}

#[test]
fn a_loop_builds_a_chain_of_tasks() {
    #[kernel]
    fn chain(limit: u32) -> u32 {
        scope(|tasks| {
            let (numbers, mut last) = channel::<u32>(2);
            tasks.spawn(move || {
                for number in 2..limit {
                    numbers.send(number);
                }
            });
            for stage in 0..3 {
                let (to, next) = channel(3);
                let from = last;
                tasks.spawn(move || {
                    for _ in 0..stage {
                        to.send(from.recv().unwrap());
                    }
                    sift(from, to)
                });
                last = next;
            }
            last.iter().fold(0, |hash: u32, number| hash.wrapping_mul(31).wrapping_add(number))
        })
    }
    for device in &*ALL {
        assert_eq!(chain::run(device, 60).unwrap(), chain(60), "on {device:?}");
    }
}

#[test]
fn an_end_closes_with_whatever_it_was_moved_into() {
    #[kernel]
    fn hang_up(_: Sender<u8>) {}

    /// Each sum would wait for ever for a sender that has stayed open.
    #[kernel]
    fn senders() -> [u8; 4] {
        let ((a, from_a), (b, from_b), (c, from_c), (d, from_d)) =
            (channel(4), channel(4), channel(4), channel(4));
        (1..4).for_each(move |item| _ = a.send(item));
        b.send(7);
        hang_up(b);
        let send = move |item: u8| c.send(item);
        _ = (send(4), send(5));
        drop(send);
        let sent = (0..9).map(move |item| d.send(item)).take(3).count() as u8;
        [from_a.iter().sum(), from_b.iter().sum(), from_c.iter().sum(), from_d.iter().sum::<u8>() + sent]
    }

    #[kernel]
    fn receivers() -> (u8, [bool; 4]) {
        let ((a, from_a), (b, from_b), (c, from_c)) = (channel::<u8>(4), channel::<u8>(4), channel::<u8>(4));
        _ = (a.send(1), b.send(2), c.send(3));
        let (mut sum, later) = (from_a.into_iter().take(1).sum::<u8>(), from_c.into_iter().take(1));
        for (weight, item) in (10..11).zip(from_b) {
            sum += weight * item;
        }
        let was_open = c.send(0);
        sum += later.sum::<u8>();
        (sum, [a.send(0), b.send(0), was_open, c.send(0)])
    }
    for device in &*ALL {
        assert_eq!(senders::run(device).unwrap(), [6, 7, 9, 6], "on {device:?}");
        assert_eq!(receivers::run(device).unwrap(), (24, [false, false, true, false]), "on {device:?}");
    }
}

#[test]
fn ends_that_change_places_or_are_borrowed_stay_open() {
    #[kernel]
    fn shuffled() -> [Option<u8>; 3] {
        let ((to_a, mut a), (to_b, mut b), (to_c, c)) = (channel(1), channel(1), channel(1));
        _ = (to_a.send(1), to_b.send(2));
        let send = &move || to_c.send(3);
        send();
        std::mem::swap(&mut a, &mut b);
        let mut c = std::mem::replace(&mut a, c);
        (b, c) = (c, b);
        [a.recv(), b.recv(), c.recv()]
    }
    for device in &*ALL {
        assert_eq!(shuffled::run(device).unwrap(), [Some(3), Some(2), Some(1)], "on {device:?}");
    }
}

#[test]
fn a_task_does_not_take_an_end_whose_name_it_hides() {
    #[kernel]
    fn hidden() -> (bool, Option<u8>) {
        let (to, from) = channel(1);
        scope(|tasks| tasks.spawn(move || (0..3).for_each(|to| assert!(to < 3))));
        (to.send(7), from.recv())
    }
    for device in &*ALL {
        assert_eq!(hidden::run(device).unwrap(), (true, Some(7)), "on {device:?}");
    }
}

#[test]
fn a_host_function_holds_an_end() {
    #[host]
    fn total(items: Receiver<u64>, sum: &mut [u64]) {
        sum[0] = items.into_iter().sum();
    }

    #[kernel]
    fn squares(count: u64, sum: &mut [u64]) {
        let (to, from) = channel(2);
        scope(|tasks| {
            tasks.spawn(|| total(from, sum));
            (0..count).for_each(|i| _ = to.send(i * i));
            drop(to);
        });
    }
    for device in &*ALL {
        let mut sum = [0];
        squares::run(device, 20, &mut sum).unwrap();
        assert_eq!(sum, [2470], "on {device:?}");
    }
}

#[test]
fn two_devices_talk() {
    for device in &*ALL {
        let (other, (to, between), (last, found)) = (lineup::open(CIRCUIT), channel(1), channel(50));
        thread::scope(|threads| {
            threads.spawn(|| sift::run(device, filled(2..30), to).unwrap());
            assert_eq!(between.recv(), Some(2));
            sift::run(&other, between, last).unwrap();
        });
        assert_eq!(Vec::from_iter(found), [3, 5, 7, 11, 13, 17, 19, 23, 25, 29], "on {device:?}");
    }
}

#[test]
fn a_fault_frees_all_who_wait() {
    #[kernel]
    fn fragile(items: Receiver<u32>, copies: Sender<u32>) {
        let (to, from) = channel::<u32>(1);
        scope(|tasks| {
            tasks.spawn(move || assert!(from.recv().is_some(), "this only follows from the other"));
            for item in &items {
                assert!(item != 5, "five");
                copies.send(item);
            }
            to.send(1);
        });
    }
    for device in &*ALL {
        let ((feed, items), (copies, found)) = (channel(9), channel(9));
        (1..=5).for_each(|item| assert!(feed.send(item)));
        let result = fragile::run(device, items, copies);
        assert!(
            matches!(&result, Err(Error::Fault { message, .. }) if message == "five"),
            "{result:?} on {device:?}"
        );
        assert_eq!(Vec::from_iter(found), [1, 2, 3, 4], "on {device:?}");
        assert!(!feed.send(6));
    }
}

#[test]
fn a_panic_on_the_host_comes_before_what_its_closed_ends_cause() {
    /// Holds the panic up until the kernel has failed.
    struct Linger(Receiver<u8>);

    impl Drop for Linger {
        fn drop(&mut self) {
            self.0.recv();
        }
    }

    #[host]
    fn source(to: Sender<u8>, failure: Receiver<u8>) {
        let (_linger, _to) = (Linger(failure), to);
        panic!("the source is dry");
    }

    #[kernel]
    fn drink() {
        let ((to, from), (alive, failure)) = (channel(1), channel(1));
        scope(|tasks| {
            tasks.spawn(move || source(to, failure));
            alive.send(from.recv().unwrap());
        });
    }
    for device in &*ALL {
        let result = drink::run(device);
        assert!(
            matches!(&result, Err(Error::Fault { message, .. }) if message == "the source is dry"),
            "{result:?} on {device:?}"
        );
    }
}

#[test]
fn interp_reports_a_deadlock() {
    #[kernel]
    fn stuck() {
        let ((to_a, a), (to_b, b)) = (channel::<u8>(1), channel::<u8>(1));
        scope(|tasks| {
            tasks.spawn(move || _ = to_b.send(a.recv().unwrap_or(0)));
            tasks.spawn(move || _ = to_a.send(b.recv().unwrap_or(0)));
        });
    }
    let text = stuck::run(&DEVICES[0]).unwrap_err().to_string();
    assert!(text.contains("deadlock") && text.contains("recv()"), "{text}");
}

#[test]
fn a_gpu_says_that_it_has_none() {
    for device in DEVICES.iter().filter(|device| !has_channels(device)) {
        let text = sift::run(device, filled(0..3), channel(1).0).unwrap_err().to_string();
        assert!(text.contains("has no channels") && text.contains("`cpu` or `fpga`"), "{text}");
    }
}
