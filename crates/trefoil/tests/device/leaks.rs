//! Counts what the process holds before and after much use.
#![allow(unsafe_code)]

use crate::{LARGE, devices, double, gather_sum, process::alone, through_temporary};
use std::{
    alloc::{GlobalAlloc, Layout, System},
    fs,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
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
