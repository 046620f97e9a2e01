//! Counts what the process holds before and after much use.
#![allow(unsafe_code)]

use crate::{LARGE, devices, double, gather_sum, process::alone, through_temporary};
use std::{
    alloc::{GlobalAlloc, Layout, System},
    fs,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};
use trefoil::Device;

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

/// Bytes on the heap, open files, and bytes of executable memory.
fn holdings() -> [usize; 3] {
    let heap = HEAP_BYTES.load(Relaxed);
    let size = |line: &str| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        Some(usize::from_str_radix(end, 16).ok()? - usize::from_str_radix(start, 16).ok()?)
    };
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let code = maps.lines().filter(|line| line.contains(" r-xp ")).map(|line| size(line).unwrap()).sum();
    [heap, fs::read_dir("/proc/self/fd").unwrap().count(), code]
}

#[test]
fn a_hundred_thousand_calls_hold_no_more_than_the_first() {
    alone("leaks::a_hundred_thousand_calls_hold_no_more_than_the_first", || {
        for device in devices(",memory=1KiB") {
            let round = || {
                let (input, mut out) = (device.upload(&[1, 2]).unwrap(), [0; 2]);
                double::run(&device, &input, &mut out).unwrap();
                gather_sum::run(&device, &input, &[2]).unwrap_err();
                through_temporary::run(&device, 8, 7).unwrap();
                through_temporary::run(&device, 8, 8).unwrap_err();
            };
            round();
            let before = (holdings(), device.stats().peak_bytes, device.stats().compiles);
            (0..25_000).for_each(|_| round());
            assert_eq!(
                (holdings(), device.stats().peak_bytes, device.stats().compiles),
                before,
                "{device:?}"
            );
        }
    });
}

/// Each thread may keep a queue and its blocks. A leak of one byte a call would pass that.
const BYTES_FOR_EACH_THREAD: usize = 8 << 10;

#[test]
fn eight_threads_hold_no_more_after_a_hundred_thousand_calls() {
    alone("leaks::eight_threads_hold_no_more_after_a_hundred_thousand_calls", || {
        let auto = Device::open("auto,among=interp+cpu,memory=64KiB").unwrap();
        for device in devices(",memory=64KiB").into_iter().chain([auto]) {
            let round = || {
                let (input, mut out) = (device.upload(&[1, 2]).unwrap(), [0; 2]);
                double::run(&device, &input, &mut out).unwrap();
                assert_eq!((out, through_temporary::run(&device, 100, 7).unwrap()), ([2, 4], 49));
            };
            let calls = |count: usize| {
                thread::scope(|scope| {
                    let threads = [(); 8].map(|()| scope.spawn(|| (0..count / 16).for_each(|_| round())));
                    threads.into_iter().for_each(|thread| thread.join().unwrap());
                });
                (HEAP_BYTES.load(Relaxed), device.stats().peak_bytes)
            };
            let (before, _) = calls(20_000);
            let (after, peak_bytes) = calls(100_000);
            assert!(after <= before + 8 * BYTES_FOR_EACH_THREAD, "{device:?}: from {before} to {after}");
            assert!(peak_bytes <= 8 << 10, "{device:?}: {peak_bytes}");
        }
    });
}

#[test]
fn a_dropped_device_takes_its_threads_and_code_along() {
    alone("leaks::a_dropped_device_takes_its_threads_and_code_along", || {
        let indices = vec![0; LARGE];
        let round = || {
            let device = Device::open("cpu,threads=3").unwrap();
            gather_sum::run(&device, &[1], &indices).unwrap();
            gather_sum::run(&device, &[], &indices).unwrap_err();
        };
        round();
        let before = holdings();
        (0..20).for_each(|_| round());
        // A worker that lived on would hold its pool, which is on the heap.
        assert_eq!(holdings(), before);
    });
}
